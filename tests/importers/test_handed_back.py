"""Lines that the kit's shell script gave to cron for a while, and a server that takes them again."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from edgeconsole.health import concerns
from edgeconsole.importers.crontab import doubles, lending, moves
from edgeconsole.process.take_over import take_up_duty
from edgeconsole.store import folder as layout
from tests.importers.conftest import Owner
from tests.importers.test_take_over import TAKEN_OVER
from tests.support.rig import at

SCRIPT = Path(__file__).parents[2] / "packaging/kit/system/common/usr/lib/edgeconsole/crontabs.sh"


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "HANDED_BACK", str(tmp_path / "handed-back"))
    return tmp_path / "handed-back"


def hand_back(data):
    script = '. "$1"; sync() { :; }; switched_off() { :; }; '
    script += ' HANDED_BACK=$2; SERVICE_CRONTABS=; hand_back_for_now "$3" why'
    subprocess.run(["sh", "-c", script, "-", SCRIPT, layout.HANDED_BACK, data], check=True)


def start_a_server(owner):
    store = owner.store()
    take_up_duty(store.folder, store)


@pytest.fixture
def handed_back(owner, crontab):
    before = crontab.read_text()
    owner.run("import", "crontab", crontab, "--take-over")
    hand_back(owner.data)
    assert crontab.read_text() == before


@pytest.mark.parametrize(
    "text",
    [
        b"# \xb1\xb8\n0 4 * * * echo 'a\\tb'\t$HOME &\n0 5 * * * left\n",
        b"0 4 * * * echo same\n0 4 * * * echo same\n",
        b"0 4 * * * echo a\r\n0 5 * * * left\r\n",
    ],
)
def test_exactly_the_lines_that_were_taken_are_taken_again(owner, crontab, notes, text):
    crontab.write_bytes(text)
    owner.run("import", "crontab", crontab, "--take-over", "--skip", str(text.count(b"\n")))
    taken = crontab.read_bytes()
    hand_back(owner.data)
    assert crontab.read_bytes() == text != taken
    kept_notes = notes.read_bytes()

    start_a_server(owner)
    assert crontab.read_bytes() == taken and not notes.exists()

    # As after a power cut between the two steps.
    notes.write_bytes(kept_notes)
    start_a_server(owner)
    assert crontab.read_bytes() == taken


@pytest.mark.parametrize("line", ["0 23 * * * /srv/off.sh", "# 0 22 * * * /srv/off.sh", ""])
def test_a_line_that_was_changed_or_deleted_meanwhile_is_left_so_and_its_task_goes_off(
    owner, crontab, handed_back, capfd, line
):
    crontab.write_text(crontab.read_text().replace("0 22 * * * /srv/off.sh", line))
    start_a_server(owner)
    assert "task off is disabled, as its line" in capfd.readouterr().err
    assert crontab.read_text() == TAKEN_OVER.replace("#edgeconsole# 0 22 * * * /srv/off.sh", line)
    assert owner.enabled() == {"off": False, "trim": True, "filter": True}


def test_doctor_does_not_take_lines_that_cron_has_for_now_for_doubles(
    owner, crontab, handed_back, monkeypatch
):
    monkeypatch.setattr(doubles, "_PLACES", (str(crontab),))
    said = owner.attempt("doctor").out
    assert "until the service starts" in said and "twice" not in said


def test_a_server_that_was_started_by_hand_warns_of_its_stop(owner, handed_back, capfd):
    start_a_server(owner)
    assert "nothing will run them once it stops" in capfd.readouterr().err


def test_notes_where_the_last_release_left_them_count_too(owner, crontab, handed_back, notes):
    notes.rename(owner.data / "handed-back")
    start_a_server(owner)
    assert crontab.read_text() == TAKEN_OVER and not (owner.data / "handed-back").exists()


def test_a_server_whose_database_is_unreadable_takes_them_too(owner, crontab, handed_back):
    take_up_duty(layout.Folder(str(owner.data)), None)
    assert crontab.read_text() == TAKEN_OVER


def test_so_does_one_that_was_restored_without_the_list(owner, crontab, handed_back):
    (owner.data / layout.TAKEN_OVER_NAME).unlink()
    start_a_server(owner)
    assert crontab.read_text() == TAKEN_OVER and moves.listed(owner.store().folder) == {bytes(crontab)}


def test_another_data_folder_takes_only_what_is_taken_over_into_it(crontab, handed_back, tmp_path, capfd):
    other, before = Owner(tmp_path / "other", capfd), crontab.read_text()
    other.run("import", "crontab", crontab, "--apply")
    start_a_server(other)
    assert crontab.read_text() == before

    other.run("import", "crontab", crontab, "--take-over", "--skip", "6")
    start_a_server(other)
    assert crontab.read_text() == TAKEN_OVER.replace("#edgeconsole# 0 6", "0 6")


def test_an_undo_meanwhile_leaves_cron_the_lines_that_it_covers(owner, crontab, handed_back):
    owner.run("import", "crontab", crontab, "--undo", "--skip", "4")
    start_a_server(owner)
    assert crontab.read_text() == TAKEN_OVER.replace("#edgeconsole# 0 ", "0 ")
    assert owner.enabled() == {"off": False, "trim": True, "filter": False}


def test_a_crontab_that_is_gone_or_cannot_be_rewritten_does_not_stop_the_start(
    owner, crontab, handed_back, notes, capfd
):
    (crontab.parent / "..root.edgeconsole.new").mkdir()
    start_a_server(owner)
    assert "cron may still run the taken-over lines" in capfd.readouterr().err and notes.exists()

    shutil.rmtree(crontab.parent)
    start_a_server(owner)
    assert not notes.exists()


def test_what_cron_ran_is_not_run_again_and_what_nobody_ran_is_missed(
    rig, crontab, notes, capfd, monkeypatch
):
    monkeypatch.setattr(moves, "quiet_wait", lambda now, tasks: 0)
    crontab.write_text("* * * * * true\n2 12 * * * echo daily\n")
    Owner(rig.path / "data", capfd).run("import", "crontab", crontab, "--take-over")
    rig.go_to("2027-03-01T12:01:00")
    hand_back(rig.path / "data")
    os.utime(notes, (at("2027-03-01T12:02:10") / 1000,) * 2)
    rig.now_ms = at("2027-03-01T12:30:20")

    take_up_duty(rig.store.folder, rig.store)
    rig.restart()
    rig.settle()
    rig.go_to("2027-03-01T12:31:00")

    assert [run.status for run in rig.runs("true")] == ["succeeded", "succeeded"]
    assert [run.status for run in rig.runs("echo")] == ["missed"]


def test_the_lines_of_tasks_that_are_switched_off_are_known(owner, crontab):
    owner.run("import", "crontab", crontab, "--take-over")

    def lines_after(*command):
        owner.run(*command)
        return lending.switched_off_lines(str(owner.data), str(crontab))

    assert lines_after("task", "disable", "trim") == [4, 5]
    assert lines_after("pause") == [2, 4, 5, 6]
    assert lines_after("resume") == [4, 5]
    assert lines_after("task", "pause", "filter") == [4, 5, 6]
    assert lines_after("task", "resume", "filter") == [4, 5]
    assert lines_after("task", "delete", "off") == [2, 4, 5]


@pytest.mark.parametrize("is_lent", [False, True])
def test_a_restore_gives_cron_the_lines_that_were_taken_over_after_the_backup(
    owner, crontab, quick_keys, monkeypatch, is_lent
):
    monkeypatch.setenv("EDGECONSOLE_BACKUP_PASSPHRASE", "a long enough passphrase")
    owner.run("import", "crontab", crontab, "--apply")
    owner.run("import", "crontab", crontab, "--take-over", "--skip", "6")
    owner.run("backup", crontab.parent.parent / "backup")
    owner.run("import", "crontab", crontab, "--take-over")
    if is_lent:
        hand_back(owner.data)

    told = owner.run("restore", crontab.parent.parent / "backup", "--replace").err
    start_a_server(owner)

    assert crontab.read_text() == TAKEN_OVER.replace("#edgeconsole# 0 6", "0 6")
    assert is_lent or "the backup lacks their tasks: 6." in told


def test_a_line_that_is_uncommented_again_is_a_concern_until_its_task_is_off(owner, crontab, monkeypatch):
    monkeypatch.setattr(doubles, "_PLACES", (str(crontab),))
    owner.run("import", "crontab", crontab, "--take-over")
    store = owner.store()
    with open(store.folder.open_poke_pipe()[1]):
        assert concerns.current(store) == []

        crontab.write_text(TAKEN_OVER.replace("#edgeconsole# 0 6", "0 6"))
        os.utime(crontab, (time.time() + 1,) * 2)
        [concern] = concerns.current(store)
        assert concern.sentences()[0] == f"Task filter runs twice, as it is also line 6 of {crontab}."

        owner.run("task", "disable", "filter")
        assert concerns.current(store) == []


def test_doctor_names_a_crontab_that_another_folder_took_over(owner, crontab, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(doubles, "_PLACES", (str(crontab),))
    owner.run("import", "crontab", crontab, "--take-over")
    other = Owner(tmp_path / "other", capfd)
    other.run("task", "list")

    assert "another data folder" not in owner.attempt("doctor").out
    assert f"lines of {crontab} were taken over by another data folder" in other.attempt("doctor").out
