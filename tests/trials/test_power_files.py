"""Power cuts around the files beside the database: each leaves the old state or the new one."""

import os
import subprocess
from contextlib import closing

import pytest

from edgeconsole.authority import credentials
from edgeconsole.backup import archive, sealed
from edgeconsole.cli.main import main
from edgeconsole.errors import Refusal
from edgeconsole.importers.crontab import moves
from edgeconsole.orders import evidence, proposals
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder, SavedSettings
from edgeconsole.tasks.secrets import vault
from tests.backup.backups import bring_back, take, tree
from tests.importers.qinglong_folder import QingLong
from tests.orders.actors import PNG, Deal, Site, sha256
from tests.support import sample
from tests.support.box import Box
from tests.support.sample import OWNER
from tests.trials.power_trial import cut_everywhere
from tests.trials.soundness import all_rows, check_database

CRONTAB = "# Lights\n0 22 * * * /srv/off.sh\n0 6 * * * /srv/on.sh\n"
TAKEN_OVER = CRONTAB.replace("\n0", "\n#edgeconsole# 0")


@pytest.fixture
def flashed(tmp_path, monkeypatch):
    """A box whose whole root is on the flash. What a test keeps beside it is safe from the cuts."""
    monkeypatch.setattr(sealed, "MEMORY_BYTES", 8192)
    monkeypatch.setattr(sealed, "PASSES", 1)
    monkeypatch.setattr(moves, "quiet_wait", lambda now, tasks: 0)
    (tmp_path / "flash").mkdir()
    return Box(tmp_path / "flash")


@pytest.fixture
def command(flashed, capsys):
    def run(*words):
        earlier = capsys.readouterr().out
        status = main(["--data", str(flashed.data), *map(str, words)])
        errors = capsys.readouterr().err
        print(earlier, end="")
        assert status == 0, errors

    return run


def reopen(box):
    with box.store():
        pass


def cut_first_use(box):
    box.data, tokens = box.root / "home/.local/state/edgeconsole", []

    def first_use(promise):
        with box.store() as store:
            tokens.append(credentials.create(store, OWNER, "ana", "owner")[0])
            promise()
            vault.put(store, OWNER, "key", "hunter2")
            promise()
        Folder(str(box.data), SavedSettings("standalone")).save_note()
        promise()

    def check(promises):
        with box.store() as store:
            check_database(store)
            assert promises < 1 or len(credentials.list_tokens(store)) == 1, "the token was lost"
            assert promises < 1 or credentials.authenticate(store, f"Bearer {tokens[0]}", "default", "")
            assert promises < 2 or vault.reveal(store, "default", "key") == "hunter2"
            assert promises < 3 or store.profile.name == "standalone", "the settings were lost"
        assert {path.stat().st_mode & 0o077 for path in (box.data, *box.data.iterdir())} == {0}

    cut_everywhere("first use and the key", box.root, first_use, lambda: reopen(box), check)


def test_the_first_use_of_a_folder(flashed):
    cut_first_use(flashed)


def test_the_trial_fails_if_folders_are_not_synced(flashed, monkeypatch):
    monkeypatch.setattr(files, "sync_folder", lambda path: None)

    with pytest.raises((AssertionError, Refusal), match=r"was lost|is damaged"):
        cut_first_use(flashed)


@pytest.mark.parametrize("place", ["", "usb/shop/screenshots"])
def test_screenshots(flashed, place):
    note = SavedSettings(evidence=place and str(flashed.root / place))
    images = [PNG + bytes([number]) * 3000 for number in range(2)]
    site = Site(flashed.data, note)
    deal = Deal(site.admin(), site.robot()).reach("RUNNING")
    site.store.close()

    def opened():
        return closing(Store(Folder(str(flashed.data), note)))

    def upload(promise):
        with opened() as store:
            for image in images:
                proposals.upload(store, deal.robot.id, deal.execution_id, image)
                promise()

    def check(promises):
        with opened() as store:
            kept = [
                image for image in images if evidence.was_uploaded(store, deal.execution_id, sha256(image))
            ]
            assert kept in (images[:promises], images[: promises + 1])
            assert [evidence.read(store, deal.id, sha256(image))[0] for image in kept] == kept
        upload(int)
        assert sorted(os.listdir(store.folder.evidence)) == sorted(f"{sha256(each)}.png" for each in images)

    name = "screenshots in a folder of their own" if place else "screenshots"
    cut_everywhere(name, flashed.root, upload, lambda: reopen(flashed), check)


def test_taking_a_crontab_over_and_handing_it_back(flashed, command):
    crontab, listed = flashed.root / "etc/crontabs/root", flashed.data / "taken-over"
    crontab.parent.mkdir(parents=True)
    crontab.write_text(CRONTAB)
    crontab.chmod(0o640)
    reopen(flashed)

    def move(promise):
        for flag in ("--take-over", "--undo"):
            command("import", "crontab", crontab, flag)
            promise()

    def running_here(store):
        return store.value("SELECT count(*) FROM tasks WHERE enabled")

    def recover():
        with flashed.store() as store:
            if crontab.read_text() == TAKEN_OVER:
                assert str(crontab) in listed.read_text(), "an uninstall would miss the lines"
            else:
                assert running_here(store) == 0, "a job would run twice"
            moves.recover(store)

    def check(promises):
        with flashed.store() as store:
            check_database(store)
            state = crontab.read_text(), running_here(store)
        assert state in [(CRONTAB, 0), (TAKEN_OVER, 2), (CRONTAB, 0)][promises : promises + 2]
        assert crontab.stat().st_mode & 0o777 == 0o640, "cron may refuse the file"

    cut_everywhere("a crontab", flashed.root, move, recover, check)


def test_importing_scripts(flashed, command, tmp_path):
    panel, scripts = QingLong(tmp_path / "ql"), flashed.data / "qinglong/default/scripts"
    wanted = {name: f"echo {name}\n" * 200 for name in ("a.sh", "shop/b.sh")}
    for name, text in wanted.items():
        panel.write(f"scripts/{name}", text)
        panel.job(name, f"task {name}")
    panel.db.close()
    reopen(flashed)

    def bring_in(promise):
        command("import", "qinglong", panel.folder, "--apply")
        promise()

    def check(promises):
        with flashed.store() as store:
            tasks = store.value("SELECT count(*) FROM tasks")
        assert tasks == 2 or (tasks, promises) == (0, 0)
        if not tasks:
            bring_in(int)
        assert {name: (scripts / name).read_text() for name in wanted} == wanted
        assert not [name for name in os.listdir(scripts.parent) if "unfinished" in name]
        task = subprocess.run([scripts.parent / "ql/bin/task", "shop/b.sh"], capture_output=True, check=True)
        assert task.stdout == b"shop/b.sh\n" * 200

    cut_everywhere("a QingLong import", flashed.root, bring_in, lambda: reopen(flashed), check)


def test_a_backup_over_an_earlier_one(flashed):
    path = take(flashed)
    earlier = path.read_bytes()

    def save(promise):
        take(flashed)
        promise()

    def check(promises):
        assert (not promises and path.read_bytes() == earlier) or is_whole_and_new()

    def is_whole_and_new():
        with open(path, "rb") as file:
            envelope = sealed.Envelope(file, path.name)
            envelope.unlock(sample.PASSPHRASE)
            return len(list(envelope.frames())) > 3 and path.read_bytes() != earlier

    cut_everywhere("a backup", flashed.root, save, lambda: reopen(flashed), check)


@pytest.mark.parametrize("is_used", [True, False])
def test_a_restore(flashed, box, is_used):
    with box.store() as store:
        known = sample.populate(store)
        archive.save(store, str(path := box.root / "sample.backup"), sample.PASSPHRASE)
    if is_used:
        with flashed.store() as store:
            vault.put(store, OWNER, "token", "the old one")
            old_rows = all_rows(store)
        (flashed.data / "qinglong").mkdir()
        (flashed.data / "qinglong/old.sh").write_text("old")
        old_tree = tree(flashed.data)
    else:
        flashed.data = flashed.root / "home/.local/state/edgeconsole"

    def restore(promise):
        bring_back(flashed.data, path)
        promise()

    def check(promises):
        with flashed.store() as store:
            check_database(store)
            if store.value("SELECT count(*) FROM tasks"):
                assert vault.reveal(store, "default", "token") == sample.SECRET
                assert evidence.read(store, known["purchase_id"], sha256(sample.IMAGE))[0] == sample.IMAGE
                assert (flashed.data / "qinglong/default/scripts/link.sh").read_bytes() == sample.SCRIPT
                assert store.value("SELECT status FROM authorizations") == "REVOKED"
                assert not is_used or tree(flashed.data / "replaced-1") == old_tree
            else:
                assert not promises, "the restore was lost"
                assert not is_used or all_rows(store) == old_rows
                assert not is_used or tree(flashed.data).items() >= old_tree.items()

    name = "a restore over old data" if is_used else "a restore on a new box"
    cut_everywhere(name, flashed.root, restore, lambda: reopen(flashed), check)
