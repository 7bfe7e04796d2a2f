"""History is pruned as part of ordinary writes, so a box levels off."""

import gc
import os
import tracemalloc

import pytest

from edgeconsole.authority import audit
from edgeconsole.tasks.definitions import deletions, editing, revisions
from edgeconsole.tasks.runs import control


@pytest.fixture(autouse=True)
def unsynced(rig):
    """Thousands of synced commits would make these tests wait for the disk."""
    rig.store.db.execute("PRAGMA synchronous = OFF")


def test_the_newest_fifty_runs_and_the_last_failure_are_kept_with_their_logs(rig):
    rig.save("job", "echo broken; false")
    failures = [rig.run("job") for _ in range(2)]
    rig.save("job", "echo fine")

    for _ in range(55):
        rig.run("job")

    assert rig.statuses("job") == ["failed"] + ["succeeded"] * 50
    assert rig.log(failures[1]) == b"broken\n"
    assert len(rig.log_files()) == 51


def test_a_long_queue_does_not_push_runs_out_of_the_history_as_they_end(rig):
    rig.save("job", "echo hi")
    first, *_ = [rig.start("job") for _ in range(80)]

    rig.until(lambda: "succeeded" in rig.statuses("job") or len(rig.runs("job")) < 80)

    assert rig.log(first) == b"hi\n"


def test_a_run_that_outlasted_fifty_newer_ones_can_still_be_read_when_it_ends(rig):
    rig.save("job", f"{rig.held_until_release()}; echo done")
    slow = rig.start("job")
    rig.turn()
    for _ in range(60):
        control.cancel(rig.store, rig.owner, rig.start("job").id)

    rig.release()
    rig.settle()

    assert rig.log(slow) == b"done\n"


def test_the_newest_fifty_revisions_are_kept(rig):
    for number in range(60):
        rig.save("job", f"echo {number}")

    assert [found.revision for found in revisions.of_task(rig.store, "default", "job")] == list(range(11, 61))


def test_only_the_latest_deleted_tasks_keep_their_history_but_any_can_be_brought_back(rig, monkeypatch):
    monkeypatch.setattr(deletions, "HISTORIES_KEPT", 2)
    names = ["revived", "old", "running", "recent", "latest"]
    for name in names:
        rig.save(name, "echo first")
        rig.run(name)
        rig.save(name, rig.held_until_release())
    rig.start("running")
    rig.turn()

    for name in names:
        rig.save(name, "echo last")
        editing.delete(rig.store, rig.owner, name)
        if name == "revived":
            rig.save(name)
    rig.release()
    rig.settle()

    assert [len(rig.runs(name)) for name in names] == [0, 0, 1, 1, 1]
    assert [len(revisions.of_task(rig.store, "default", name)) for name in names] == [4, 1, 2, 3, 3]
    assert len(rig.log_files()) == 2
    assert editing.roll_back(rig.store, rig.owner, "old", 3).revision == 4


def test_a_thousand_runs_some_hanging_leave_memory_descriptors_and_files_flat(rig, monkeypatch):
    monkeypatch.setattr(audit, "ENTRIES_KEPT", 100)
    every_second = {"cron": "* * * * * *"}
    rig.save("works", "echo hi", **every_second)
    rig.save("fails", "echo no; false", **every_second)
    rig.save("hangs", "exec sleep 60", timeoutMs=1, **every_second)
    rig.save("missing", command={"kind": "argv", "file": "/no/such/file", "args": []}, **every_second)

    def footprint_after(seconds):
        for _ in range(seconds):
            rig.now_ms += 1000
            rig.settle()
        gc.collect()
        folder = rig.store.folder
        counts = len(os.listdir("/proc/self/fd")), len(os.listdir(folder.logs))
        return counts, os.path.getsize(folder.database), tracemalloc.get_traced_memory()[0]

    footprint_after(80)
    tracemalloc.start()
    try:
        early, late = footprint_after(70), footprint_after(100)
    finally:
        tracemalloc.stop()

    assert rig.store.value("SELECT max(sequence) FROM runs") == 1000
    assert late[0] == early[0]
    assert late[1] <= early[1] * 1.1
    assert late[2] - early[2] < 30_000
