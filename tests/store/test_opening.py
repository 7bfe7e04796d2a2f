"""A data folder is made on first use. A damaged one is refused, and never started afresh."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import apsw
import pytest

from edgeconsole.errors import Refusal
from edgeconsole.store.database import PAGE_BYTES, Store
from edgeconsole.store.folder import Folder, SavedSettings


def snapshot(folder):
    return {path.name: path.read_bytes() for path in Path(folder.data).iterdir()}


def test_a_new_folder_and_its_files_are_private_whatever_the_umask(folder):
    umask = os.umask(0)
    try:
        store = Store(folder)
        with store.write():
            store.execute("UPDATE scheduler SET planned_at_ms = 1")
    finally:
        os.umask(umask)

    assert stat.S_IMODE(os.stat(folder.data).st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path(folder.data).iterdir()} == {0o600}


def test_an_empty_folder_is_closed_but_one_that_holds_other_things_is_refused(tmp_path):
    for name in ("empty", "home"):
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(0o755)
    (tmp_path / "home" / "notes").touch()

    Store(Folder(str(tmp_path / "empty"))).close()
    with pytest.raises(Refusal, match="must have mode 0700"):
        Store(Folder(str(tmp_path / "home")))

    assert stat.S_IMODE((tmp_path / "empty").stat().st_mode) == 0o700
    assert os.listdir(tmp_path / "home") == ["notes"]


def test_processes_that_race_to_first_use_share_one_database_and_key(folder):
    script = (
        "import sys; from edgeconsole.store.database import Store, Folder\n"
        "print(flush=True); sys.stdin.read(); store = Store(Folder(sys.argv[1]))\n"
        "with store.write(): store.execute('UPDATE scheduler SET planned_at_ms = planned_at_ms + 1')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    racers = [subprocess.Popen([sys.executable, "-c", script, folder.data], **pipes) for _ in range(6)]
    for racer in racers:
        with racer.stdout:
            racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()

    assert [racer.wait() for racer in racers] == [0] * 6
    assert Store(folder).value("SELECT planned_at_ms FROM scheduler") == 6


def foreign_database(path):
    os.unlink(path)
    db = apsw.Connection(path)
    db.execute("PRAGMA journal_mode = WAL; CREATE TABLE theirs (x)").fetchall()
    db.close()


DAMAGE = {
    "emptied": lambda folder: os.truncate(folder.database, 0),
    "cut to one byte": lambda folder: os.truncate(folder.database, 1),
    "cut in the header": lambda folder: os.truncate(folder.database, 50),
    "cut at a page": lambda folder: os.truncate(folder.database, 8 * PAGE_BYTES),
    "one byte short": lambda folder: os.truncate(folder.database, os.path.getsize(folder.database) - 1),
    "overwritten": lambda folder: Path(folder.database).write_bytes(b"\xff" * 4096),
    "another program's": lambda folder: foreign_database(folder.database),
    "key missing": lambda folder: os.unlink(folder.key),
    "key emptied": lambda folder: os.truncate(folder.key, 0),
    "another key": lambda folder: Path(folder.key).write_bytes(bytes(32)),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_store_is_refused_and_left_untouched_and_the_message_names_restore(folder, kind):
    Store(folder).close()
    DAMAGE[kind](folder)
    before = snapshot(folder)

    with pytest.raises(Refusal, match=r"is damaged.*edgeconsole restore"):
        Store(folder)

    assert snapshot(folder) == before


def test_damage_deep_in_the_file_is_found_by_the_integrity_check(folder):
    store = Store(folder)
    store.check_integrity()
    page = store.value("SELECT rootpage FROM sqlite_schema WHERE name = 'runs'")
    store.close()
    with open(folder.database, "r+b") as file:
        file.seek((page - 1) * PAGE_BYTES)
        file.write(b"\xff" * PAGE_BYTES)

    with pytest.raises(Refusal, match="is damaged"):
        Store(folder).check_integrity()


def test_a_newer_format_is_refused_and_left_untouched(folder, store):
    store.db.execute("PRAGMA user_version = 999")
    before = snapshot(folder)

    with pytest.raises(Refusal, match="format 999, newer than"):
        Store(folder)

    assert snapshot(folder) == before


def test_the_servers_settings_reach_a_later_command(folder, store):
    Folder(folder.data, SavedSettings(profile="standalone", runtime="/run/elsewhere")).save_note()

    later = Folder(folder.data)

    assert (later.profile.connections, later.logs) == (128, "/run/elsewhere/logs")


def test_only_one_holder_has_the_lock_until_it_lets_go(folder, store):
    lock = folder.lock()
    with pytest.raises(Refusal, match="already running"):
        folder.lock()

    os.close(lock)
    os.close(folder.lock())


def test_keyed_hashes_differ_by_purpose_and_by_folder(store, tmp_path):
    other = Store(Folder(str(tmp_path / "other")))

    assert len({store.digest("a", b"x"), store.digest("b", b"x"), other.digest("a", b"x")}) == 3
    assert Store(store.folder).digest("a", b"x") == store.digest("a", b"x")
