"""A server that dies, and a database that cannot be written for a while."""

import os
import subprocess

from edgeconsole.tasks.runs.scheduler import Scheduler

from edgeconsole.tasks.runs import history, leftovers, lifecycle
from tests.support.rig import at, is_alive, wait_for


def test_a_run_that_a_crash_interrupted_is_recorded_killed_and_never_repeated(rig):
    rig.save("alarm", on="run.failed")
    rig.save("job", "sleep 999 & echo $$ $!; wait", cron="0 13 * * *", retries=3)
    rig.now_ms = at("2027-03-01T13:00:00")
    rig.turn()
    [run] = rig.runs("job")
    pids = [int(pid) for pid in rig.first_line(run).split()]

    rig.restart()
    rig.settle()
    rig.go_to("2027-03-01T13:00:30")

    [run] = rig.runs("job")
    assert (run.status, run.attempt.error, len(run.attempts)) == ("failed", "interrupted", 1)
    assert rig.log(run) == f"{pids[0]} {pids[1]}\n".encode()
    assert len(rig.runs("alarm")) == 1
    wait_for(lambda: not any(map(is_alive, pids)))


def test_a_process_that_only_has_the_old_id_is_left_alone(rig):
    rig.settle()
    rig.save("job")
    run = rig.start("job")
    with rig.store.write():
        lifecycle.begin(rig.store, run, rig.now_ms)
    with subprocess.Popen(
        ["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
    ) as stranger:
        with open(os.path.join(rig.store.folder.logs, f"{run.sequence}.pid"), "w") as file:
            file.write(f"{stranger.pid} {leftovers.boot_id()} 1")

        rig.restart()
        rig.settle()

        assert rig.reread(run).attempt.error == "interrupted"
        assert stranger.communicate(b"alive")[0] == b"alive"


def test_waiting_runs_and_retries_survive_a_restart(rig):
    rig.save("flaky", "[ $EDGECONSOLE_ATTEMPT = 2 ]", retries=1)
    rig.save("job")
    rig.run("flaky")
    rig.start("job")

    rig.restart()
    rig.now_ms += 1000
    rig.settle()

    assert rig.statuses("flaky") == rig.statuses("job") == ["succeeded"]


def test_nothing_starts_unclaimed_and_no_result_is_lost_while_the_database_refuses_writes(rig, capsys):
    rig.save("slow", rig.held_until_release())
    rig.save("due", f"touch {rig.path}/ran", cron="0 13 * * *")
    rig.start("slow")
    rig.turn()

    rig.store.db.execute("PRAGMA query_only = ON")
    rig.now_ms = at("2027-03-01T13:00:00")
    rig.release()
    rig.until(lambda: rig.scheduler.live_attempts[0].outcome)
    assert not (rig.path / "ran").exists()
    assert not rig.scheduler.is_idle
    assert capsys.readouterr().err.count("read-only") == 1

    rig.store.db.execute("PRAGMA query_only = OFF")
    rig.settle()
    assert rig.statuses("slow") == rig.statuses("due") == ["succeeded"]
    assert "can be written again" in capsys.readouterr().err


def test_a_lone_run_leaves_schedules_events_and_other_runs_alone(rig):
    rig.save("due", cron="0 13 * * *", on="boot")
    rig.save("waiting")
    rig.save("wanted")
    rig.start("waiting")
    rig.now_ms = at("2027-03-01T13:00:00")

    rig.scheduler = Scheduler(rig.store, is_first_start=True, only_run=rig.start("wanted").id)
    rig.settle()

    everything = [(run.task_id, run.status) for run in history.select(rig.store, "ORDER BY sequence")]
    assert everything == [("waiting", "queued"), ("wanted", "succeeded")]
