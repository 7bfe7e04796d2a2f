"""Logs: their two ends are kept, their folder has a limit, and a full disk stops no run."""

import os
import resource
import shutil
import tracemalloc
from contextlib import contextmanager

import pytest

from edgeconsole.profiles import MIB
from edgeconsole.runner import log_files
from edgeconsole.runner.log_writer import RESERVE_BYTES, TAIL_BYTES, Budget, LogWriter
from edgeconsole.runner.masking import Masker
from edgeconsole.store import files
from edgeconsole.store.folder import SavedSettings
from edgeconsole.tasks.runs import logs
from tests.support.rig import Rig


def test_a_gigabyte_of_output_keeps_its_start_and_end_in_flat_memory(rig):
    rig.save("warm-up")
    rig.run("warm-up")
    rig.save("flood", "echo first; head -c 1000000000 /dev/zero; echo last")
    run = rig.start("flood")
    rig.turn()
    [attempt] = rig.runner.children.live.values()
    os.set_blocking(attempt.output, True)

    tracemalloc.start()
    while attempt.read_output():
        pass
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    rig.settle()

    left_out = 1_000_000_011 - MIB - TAIL_BYTES
    gap = f"\n[edgeconsole: {left_out} bytes left out]\n".encode()
    assert rig.log(run) == b"first\n".ljust(MIB, b"\0") + gap + b"last\n".rjust(TAIL_BYTES, b"\0")
    assert rig.reread(run).attempt.log_truncated
    assert peak_bytes < MIB


@pytest.mark.parametrize(("extra", "is_truncated"), [(0, False), (1, True)])
def test_output_is_whole_up_to_exactly_the_head_and_the_tail(rig, extra, is_truncated):
    rig.save("job", f"head -c {MIB + TAIL_BYTES + extra} /dev/zero")

    run = rig.run("job")

    assert (run.attempt.log_truncated, b"left out" in rig.log(run)) == (is_truncated, is_truncated)
    assert rig.log(run).count(0) == MIB + TAIL_BYTES


def test_a_silent_run_makes_no_file(rig):
    rig.save("job")

    assert (rig.log(rig.run("job")), rig.log_files()) == (b"", [])


def test_the_oldest_logs_go_when_all_together_pass_the_limit(rig):
    rig.save("big", f"head -c {MIB} /dev/zero")
    finished = [rig.run("big") for _ in range(12)]

    folder = rig.store.folder
    kept = [isinstance(logs.read(folder, run, run.attempt, 0, 1), logs.Slice) for run in finished]
    assert kept == sorted(kept)
    assert 6 <= sum(kept) <= 8
    assert logs.used_bytes(folder) <= 8 * MIB


def test_a_log_that_vanished_for_no_known_reason_is_not_called_retired(rig):
    rig.settle()
    rig.save("job", "echo hi")
    run = rig.run("job")

    os.unlink(logs.path_of(rig.store.folder, run, run.attempt))

    with pytest.raises(FileNotFoundError):
        rig.log(run)


def test_logs_lost_with_a_reboot_count_as_retired_and_their_folder_comes_back_private(tmp_path, monkeypatch):
    (tmp_path / "tmpfs").mkdir()
    rig = Rig(tmp_path, monkeypatch, SavedSettings(runtime=str(tmp_path / "tmpfs")))
    rig.save("job", "echo hi")
    old = rig.run("job")

    shutil.rmtree(tmp_path / "tmpfs/logs")
    rig.restart()
    new = rig.run("job")

    assert isinstance(logs.read(rig.store.folder, old, old.attempt, 0, 1), logs.Retired)
    assert rig.log(new) == b"hi\n"
    files.require_private_folder(str(tmp_path / "tmpfs/logs"))


def test_a_run_goes_on_when_its_log_meets_a_full_disk_and_the_next_is_logged_again(rig):
    rig.settle()
    rig.save("job", f"head -c 500000 /dev/zero && touch {rig.path}/finished; echo end")
    run = rig.start("job")
    os.symlink("/dev/full", logs.path_of(rig.store.folder, run, run.attempt))

    rig.settle()

    run = rig.reread(run)
    assert (run.status, run.attempt.output_lost, rig.concerns()) == ("succeeded", True, ["output_lost"])
    assert (rig.path / "finished").exists()
    assert rig.log(rig.run("job")).endswith(b"end\n") and rig.concerns() == []


def test_logs_leave_room_for_the_database_on_a_small_disk_and_still_keep_their_ends(rig, monkeypatch):
    rig.settle()
    folder, disk_bytes = rig.store.folder, 600 * 1024

    def small_disk(_path):
        free = (disk_bytes - logs.used_bytes(folder)) // 4096
        return os.statvfs_result((4096, 4096, disk_bytes // 4096, free, free, 0, 0, 0, 0, 255))

    monkeypatch.setattr(os, "statvfs", small_disk)
    rig.save("chatty", "seq 300000")
    first, second = rig.run("chatty"), rig.run("chatty")

    assert disk_bytes - logs.used_bytes(folder) >= RESERVE_BYTES
    assert isinstance(logs.read(folder, first, first.attempt, 0, 1), logs.Retired)
    assert rig.log(second).startswith(b"1\n2\n") and rig.log(second).endswith(b"\n300000\n")


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_write_that_half_fitted_leaves_nothing_stale_after_the_end(rig):
    path = rig.path / "data/logs/1-a.log"
    writer = LogWriter(path.name, Budget(rig.runner.places), Masker([]))
    writer.write(b"start\n")
    with files_limited_to(40_000):
        writer.write(b"x" * 60_000)

    writer.write(b"end\n")
    writer.close()

    tail = b"end\n".rjust(TAIL_BYTES, b"x")
    assert path.read_bytes() == b"start\n" + log_files.gap_note(60_004 - TAIL_BYTES) + tail
    assert writer.size == path.stat().st_size


def test_live_logs_are_never_dropped_for_room(rig):
    rig.runner.places.all_logs_bytes = 16384
    rig.save("slow", f"echo alive; {rig.held_until_release()}")
    rig.save("chatty", "echo hi")
    slow = rig.start("slow")
    rig.first_line(slow)

    for _ in range(8):
        rig.start("chatty")
    rig.until(lambda: rig.statuses("chatty") == ["succeeded"] * 8)

    assert rig.log(slow) == b"alive\n"
    assert len(rig.log_files()) <= 4


def test_a_last_failures_log_outlives_every_success_and_a_chatty_task_pays_for_itself(rig):
    rig.save("broken", "echo why; false")
    rig.save("quiet", "echo fine")
    rig.save("chatty", f"head -c {MIB} /dev/zero")
    failure, quiet = rig.run("broken"), rig.run("quiet")

    for _ in range(12):
        rig.run("chatty")
    assert (rig.log(failure), rig.log(quiet)) == (b"why\n", b"fine\n")

    rig.runner.places.all_logs_bytes = 3 * 4096
    for task_id in ("a", "b", "c", "d"):
        rig.save(task_id, "echo fine")
        rig.run(task_id)
    assert rig.log(failure) == b"why\n" and len(rig.log_files()) <= 3


def test_the_live_copies_of_one_task_do_not_push_out_other_logs(rig):
    rig.save("quiet", "echo fine")
    quiet = rig.run("quiet")
    rig.save("chatty", f"head -c {MIB} /dev/zero; echo end; {rig.held_until_release()}", overlap="allow")
    copies = [rig.start("chatty") for _ in range(10)]
    rig.until(lambda: logs.used_bytes(rig.store.folder) >= 2 * MIB)

    rig.release()
    rig.settle()

    assert rig.log(quiet) == b"fine\n"
    assert all(rig.log(run).endswith(b"end\n") for run in copies)
