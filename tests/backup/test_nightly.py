import io
import os
import sys

import pytest

from edgeconsole import clock
from edgeconsole.backup import nightly
from edgeconsole.tasks.definitions import editing
from tests.backup.backups import bring_back, tree, with_passphrase
from tests.importers.conftest import Owner
from tests.support.sample import PASSPHRASE
from tests.trials.disk_mounts import Disk, in_own_mounts

pytestmark = pytest.mark.usefixtures("quick_keys")


@pytest.fixture
def usb(box):
    (box.root / "usb").mkdir()
    return box.root / "usb"


@pytest.fixture
def backup(box, capfd, monkeypatch):
    """`edgeconsole backup`, in this process."""
    owner = Owner(box.data, capfd)
    owner.run("task", "add", "mine", "--", "/bin/true")

    def attempt(*words, passphrase=PASSPHRASE):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(passphrase.encode())))
        return owner.attempt("backup", *words, "--passphrase-stdin")

    return attempt


def numbers_in(folder):
    return [int(path.name.split("-")[2]) for path in sorted(folder.glob("edgeconsole-*.backup"))]


def stored_task(box):
    with box.store() as store:
        task = editing.get(store, "default", nightly.TASK_ID)
    return task.definition.spec.config, [trigger.spec.config["expression"] for trigger in task.triggers]


def test_one_command_sets_up_a_task_whose_backups_restore_and_go_on_elsewhere(box, other_box, usb):
    box.cli("task", "list")
    del box.env["EDGECONSOLE_DATA"]
    box.command += ["--data", str(box.data)]

    with_passphrase(box, "backup", "usb", "--nightly", "--keep", "2", passphrase="très secret\n")
    box.cli("task", "run", nightly.TASK_ID, "--wait")

    assert numbers_in(usb) == [1, 2]
    assert "très" not in box.cli("export").stdout
    with_passphrase(other_box, "restore", max(usb.iterdir()), passphrase="très secret")
    box.data.rename(box.root / "gone")
    other_box.cli("task", "run", nightly.TASK_ID, "--wait")
    assert numbers_in(usb) == [2, 3]


def test_only_this_boxs_oldest_backups_are_deleted_whatever_the_clock_says(backup, usb, monkeypatch):
    others = {"router.backup", "edgeconsole-ffffff-0001-2020-01-01.backup"}
    for name in others:
        (usb / name).write_text("not ours")
    for year in (2030, 2031, 1971, 1972):
        monkeypatch.setattr(clock, "now_ms", lambda year=year: (year - 1970) * 31_600_000_000)
        assert backup(usb, "--keep", "2").status == 0

    assert sorted(name[-22:-13] for name in set(os.listdir(usb)) - others) == ["0003-1971", "0004-1972"]
    assert others < set(os.listdir(usb))


def test_setting_it_up_again_changes_only_what_is_given(box, backup, usb):
    assert "Added task" in backup(usb, "--nightly", "--keep", "30", "--at", "4:05").out
    box.cli("task", "edit", nightly.TASK_ID, "--retries", "2")

    again = backup(usb, "--nightly", passphrase="another")

    config, schedules = stored_task(box)
    assert (config["command"]["args"][2:4], config["retries"], schedules) == (
        ["--keep", "30"],
        2,
        ["5 4 * * *"],
    )
    assert "earlier backups still need the old one" in again.err and "same disk" in again.err
    assert bring_back(box.root / "fresh", max(usb.iterdir()), "another").tasks == 2


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["usb", "--nightly", "--keep", "0"], "--keep must be a number from 1"),
        (["usb", "--nightly", "--at", "3pm"], "--at must be a time of day such as 03:30"),
        (["usb", "--keep", "3", "--at", "03:00"], "add --nightly"),
        (["-", "--nightly"], "name a folder"),
        (["away", "--nightly"], "does not exist"),
        (["data/master.key", "--keep", "3"], "name a folder"),
        (["/sys", "--nightly"], "/sys: "),
    ],
)
def test_a_bad_set_up_is_refused_and_stores_nothing(box, backup, usb, monkeypatch, words, complaint):
    monkeypatch.chdir(box.root)
    before = tree(box.root)

    done = backup(*words)

    assert (done.status, tree(box.root)) == (1, before) and complaint in done.err


def test_an_owners_task_of_the_same_name_is_not_replaced(box, backup, usb):
    box.cli("task", "add", nightly.TASK_ID, "--shell", "rsync -a /etc nas:")
    before = box.contents()

    assert "is not the one that --nightly makes" in backup(usb, "--nightly").err
    assert box.contents() == before


@in_own_mounts
def test_a_disk_that_is_full_or_away_fails_the_backup_and_costs_no_earlier_one(box, backup):
    disk = Disk(box.root / "usb")
    assert backup(disk.path, "--nightly", "--keep", "1").status == 0
    arguments = stored_task(box)[0]["command"]["args"][1:]

    with disk.harmed("full"):
        assert "No space left" in backup(*arguments).err
    assert (numbers_in(disk.path), len(os.listdir(disk.path))) == ([1], 1)

    assert os.system(f"umount {disk.path}") == 0
    assert "no disk is mounted" in backup(*arguments).err
    assert os.listdir(disk.path) == []
