"""A server that dies, and a database that cannot be written for a while."""

import os
import resource
import subprocess
from contextlib import contextmanager, suppress

import apsw
import pytest

from edgeconsole.runner import bookkeeping, records, steps
from edgeconsole.runner.runner import Runner
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog, editing
from edgeconsole.tasks.runs import history, noted
from edgeconsole.tasks.secrets import vault
from tests.support.rig import at, contents, is_alive, secret_variable, wait_for


@contextmanager
def database_held(rig, statement):
    """By another connection, which the runner waits for as briefly as it can."""
    rig.store.close()
    rig.store = Store(rig.store.folder, patience_seconds=0)
    other = apsw.Connection(rig.store.folder.database)
    other.execute(statement).fetchall()
    try:
        yield
    finally:
        other.close()


def lose_notes(rig):
    os.unlink(rig.runner.places.notes[0])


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
    with subprocess.Popen(
        ["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as stranger:
        with rig.store.write():
            steps.begin(run, rig.now_ms)
            run.attempt.process = (stranger.pid, f"{records.boot_id()} 1")
            history.update(rig.store, run, "queued")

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


@pytest.mark.parametrize("statement", ["BEGIN; SELECT * FROM tasks", "BEGIN EXCLUSIVE"])
def test_jobs_and_their_events_go_on_while_the_database_is_held_and_are_stored_afterwards(rig, statement):
    vault.put(rig.store, rig.owner, "word", "sesame")
    rig.save("due", "false", cron="0 13 * * *")
    rig.save(
        "alarm",
        f"echo $WORD >{rig.path}/rang",
        on="run.failed",
        environment=[secret_variable("WORD", "word")],
    )
    rig.settle()

    with database_held(rig, statement):
        rig.go_to("2027-03-01T13:00:00")
        assert (rig.path / "rang").read_text() == "sesame\n"
        assert rig.runner.books.trouble.may_pass

    rig.settle()
    stored = rig.store.rows("SELECT task_id, status FROM runs ORDER BY sequence")
    assert stored == [("due", "failed"), ("alarm", "succeeded")] and rig.runner.books.trouble is None


def test_a_server_that_starts_while_the_database_cannot_be_read_runs_what_was_acknowledged(rig):
    rig.save("edited", f"echo old >>{rig.path}/ledger", cron="0 13 * * *")
    rig.save("disabled", f"echo disabled >>{rig.path}/ledger", cron="0 13 * * *")
    rig.settle()
    rig.save("edited", f"echo new >>{rig.path}/ledger", cron="0 13 * * *")
    editing.set_enabled(rig.store, rig.owner, "disabled", False)

    with database_held(rig, "BEGIN EXCLUSIVE"):
        rig.restart()
        rig.settle()
        rig.go_to("2027-03-01T13:00:00")

    assert (rig.path / "ledger").read_text() == "new\n"


def test_a_lost_poke_starts_neither_the_old_command_nor_a_disabled_task(rig):
    rig.save("edited", "echo old", cron="0 13 * * *")
    rig.save("disabled", cron="0 13 * * *")
    rig.settle()
    rig.pokes = False

    rig.save("edited", "echo new", cron="0 13 * * *")
    editing.set_enabled(rig.store, rig.owner, "disabled", False)
    rig.go_to("2027-03-01T13:00:00")

    assert [rig.log(run) for run in rig.runs("edited")] == [b"new\n"] and rig.runs("disabled") == []


def test_a_change_that_is_refused_at_its_commit_never_reaches_a_run(rig):
    rig.save("job", "echo old", cron="0 13 * * *")
    plan = (rig.path / "data/plan").read_bytes()
    rig.store.db.set_commit_hook(lambda: True)

    with pytest.raises(apsw.ConstraintError):
        rig.save("job", "echo new", cron="0 13 * * *")

    rig.store.db.set_commit_hook(None)
    assert (rig.path / "data/plan").read_bytes() == plan


@pytest.mark.parametrize("damage", [b"", b"noise" * 100, None])
def test_a_plan_that_is_lost_or_damaged_is_made_again(rig, damage):
    rig.save("job", cron="0 13 * * *")
    plan = rig.path / "data/plan"
    plan.unlink() if damage is None else plan.write_bytes(damage)

    rig.restart()
    rig.go_to("2027-03-01T13:00:00")

    assert rig.statuses("job") == ["succeeded"] and b"job" in plan.read_bytes()


def test_the_plan_holds_no_secret_in_clear_and_levels_off(rig):
    vault.put(rig.store, rig.owner, "word", "open sesame")
    rig.store.db.execute("PRAGMA synchronous = OFF")
    for number in range(100):
        rig.save("job", f"echo {number} #{'x' * 1000}", environment=[secret_variable("WORD", "word")])

    plan = (rig.path / "data/plan").read_bytes()
    assert b"sesame" not in plan and len(plan) < 40_000
    assert rig.log(rig.run("job")) == b"99\n"


def test_a_routine_success_is_shown_at_once_and_stored_only_with_the_hours_others(rig):
    rig.save("job", "echo hi", cron="* * * * *")
    rig.settle()
    rig.pokes, before = False, contents(rig.store)

    for minute in (1, 2, 3):
        rig.go_to(f"2027-03-01T12:0{minute}:00")

    assert contents(rig.store) == before
    [item] = catalog.page(rig.store, "default")
    assert (item.last_run.id, item.next_run_at_ms) == (rig.runs("job")[-1].id, at("2027-03-01T12:04:00"))
    noted_runs = [run.row()[1:] for run in rig.runs("job")]
    rig.runner.books.store_at -= bookkeeping.STORE_EVERY_SECONDS
    rig.settle()
    assert rig.store.value("SELECT count(*) FROM runs WHERE status = 'succeeded'") == 3
    assert [run.id for run in rig.runs("job")] == [row[0] for row in noted_runs]


def test_a_run_by_hand_is_listed_after_the_scheduled_ones_that_are_only_noted(rig):
    rig.save("job", cron="* * * * *")
    rig.settle()
    rig.go_to("2027-03-01T12:01:00")

    rig.run("job")

    assert [run.is_scheduled for run in rig.runs("job")] == [True, False]


def test_after_a_power_cut_the_runs_whose_notes_are_lost_are_one_entry_and_are_not_repeated(rig):
    rig.save("alarm", on="run.failed")
    rig.save("job", cron="* * * * *")
    rig.settle()
    for minute in (1, 2, 3):
        rig.go_to(f"2027-03-01T12:0{minute}:00")

    lose_notes(rig)
    rig.restart()
    rig.go_to("2027-03-01T12:03:20")

    [entry] = rig.runs("job")
    assert (entry.status, tuple(entry.due_times)) == (
        "unknown",
        (3, at("2027-03-01T12:01:00"), at("2027-03-01T12:03:00")),
    )
    assert rig.runs("alarm") == []


@pytest.mark.parametrize(("uptime", "status"), [(599, "missed"), (600, "succeeded")])
def test_without_a_durable_claim_nothing_is_started_in_the_first_ten_minutes_of_a_boot(rig, uptime, status):
    rig.save("reboot", cron="0 13 * * *")
    (rig.path / "data/claims").mkdir()
    rig.uptime_seconds = uptime

    rig.go_to("2027-03-01T13:00:00")

    assert rig.statuses("reboot") == [status] and "claims" in rig.concerns()


def test_a_lone_run_leaves_schedules_events_and_other_runs_alone(rig):
    rig.save("due", cron="0 13 * * *", on="boot")
    rig.save("waiting")
    rig.save("wanted")
    rig.start("waiting")
    rig.now_ms = at("2027-03-01T13:00:00")

    rig.runner = Runner(noted.places_of(rig.store.folder), only_run=rig.start("wanted").id)
    rig.settle()

    everything = [(run.task_id, run.status) for run in history.latest(rig.store, "default", None, 9)[::-1]]
    assert everything == [("waiting", "queued"), ("wanted", "succeeded")]


def test_a_time_that_comes_while_there_are_no_descriptors_fails_its_run_and_no_other(rig):
    rig.save("job", cron="* * * * *")
    rig.go_to("2027-03-01T12:01:00")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    rig.now_ms = at("2027-03-01T12:02:00")

    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        with suppress(OSError):
            rig.turn()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    rig.settle()
    rig.go_to("2027-03-01T12:03:00")

    first, starved, last = rig.runs("job")
    assert first.status == last.status == "succeeded" and starved.attempt.error in (None, "start_failed")
