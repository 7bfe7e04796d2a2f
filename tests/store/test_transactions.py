"""A write happens whole or not at all, and what was acknowledged is on the disk."""

import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import apsw
import pytest

from edgeconsole.store import database, events
from edgeconsole.store.database import Store, describe_failure


def add(store, name, size=0):
    events.add(store, "default", events.Event(name, {"FILL": "x" * size}))


def names(store):
    return [name for (name,) in store.rows("SELECT CAST(event AS TEXT) ->> 0 FROM events ORDER BY sequence")]


def test_a_failed_write_leaves_nothing_and_a_failed_inner_one_spares_the_outer(store):
    with pytest.raises(KeyError), store.write():
        add(store, "lost")
        raise KeyError
    with store.write():
        add(store, "kept")
        with pytest.raises(KeyError), store.write():
            add(store, "lost too")
            raise KeyError

    assert names(Store(store.folder)) == ["kept"]


def test_a_write_holds_the_lock_from_its_start(store):
    other = Store(store.folder)
    other.db.set_busy_timeout(0)

    with store.write(), pytest.raises(apsw.BusyError), other.write():
        pytest.fail("two writers were let in")


def test_a_write_that_would_be_lost_is_a_fault_and_not_a_silent_one(store):
    with pytest.raises(RuntimeError):
        add(store, "outside")
    with store.read(), pytest.raises(RuntimeError):
        add(store, "in a read")
    with store.read(), pytest.raises(RuntimeError), store.write():
        pass

    assert names(store) == []


def test_a_server_is_told_of_a_change_but_not_of_a_question_or_an_empty_write(folder, store):
    assert not folder.is_served()
    _, pipe = folder.open_poke_pipe()

    with store.write():
        assert folder.is_served()
    assert select.select([pipe], [], [], 0)[0] == []
    with store.write():
        add(store, "change")
    assert os.read(pipe, 9) == b"."

    os.close(pipe)
    assert not folder.is_served()


def test_opening_reading_and_an_empty_write_touch_no_file(folder, store):
    with store.write():
        add(store, "first")
    for path in Path(folder.data).iterdir():
        os.utime(path, ns=(0, 0))

    again = Store(folder)
    with again.write():
        assert names(again) == ["first"]
    again.close()

    assert {path.stat().st_mtime_ns for path in Path(folder.data).iterdir()} == {0}


def test_on_a_full_database_a_write_is_refused_by_name_reads_work_and_it_recovers(store):
    with store.write():
        add(store, "before")
    store.rows(f"PRAGMA max_page_count = {store.value('PRAGMA page_count')}")

    with pytest.raises(apsw.Error) as failure, store.write(), store.write():
        add(store, "too big", 50_000)
    assert "is full" in describe_failure(failure.value)
    assert names(store) == ["before"]

    store.rows("PRAGMA max_page_count = 1000000")
    with store.write():
        add(store, "after", 50_000)
    assert names(store) == ["before", "after"]


def test_a_writer_killed_in_mid_transaction_leaves_the_last_commit(folder, store):
    with store.write():
        add(store, "acknowledged")
    size = os.path.getsize(folder.database)
    script = (
        "import os, sys; from edgeconsole.store.database import Store, Folder\n"
        "store = Store(Folder(sys.argv[1]))\n"
        "with store.write():\n"
        "    store.execute('UPDATE events SET event = zeroblob(2000000)'); os.kill(os.getpid(), 9)"
    )

    assert subprocess.run([sys.executable, "-c", script, folder.data]).returncode == -signal.SIGKILL

    assert os.path.getsize(folder.database) > size
    reopened = Store(folder)
    reopened.check_integrity()
    assert names(reopened) == ["acknowledged"]


class SyncedOnly(apsw.VFS):
    """Keeps a copy of each file as of its last sync: all that a power cut is sure to leave."""

    def __init__(self):
        self.synced = {}
        super().__init__("synced-only", "")

    def xOpen(self, name, flags):
        synced, path = self.synced, name if isinstance(name, str) else name.filename()

        class File(apsw.VFSFile):
            def xSync(self, flags):
                synced[os.path.basename(path)] = self.xRead(self.xFileSize(), 0)

        return File("", name, flags)


def test_every_acknowledged_commit_survives_a_power_cut(folder, store, tmp_path, monkeypatch):
    disk, connection = SyncedOnly(), apsw.Connection
    with monkeypatch.context() as patch:
        patch.setattr(apsw, "Connection", lambda path, flags, **_: connection(path, flags, "synced-only"))
        store.db = database.connect(folder.database)

    for count in range(1, 11):
        with store.write():
            add(store, "entry", 700)
        for name, content in disk.synced.items():
            (tmp_path / name).write_bytes(content)
        survivor = connection(str(tmp_path / "edgeconsole.db"))
        assert survivor.execute("SELECT count(*) FROM events").get == count
        survivor.close()
    store.close()


def test_events_that_no_scheduler_takes_are_bounded_and_the_newest_stay(store):
    with store.write():
        for number in range(events.MAX_WAITING + 5):
            add(store, str(number))

    assert names(store) == [str(number + 5) for number in range(events.MAX_WAITING)]
