"""Which runs wait, which are skipped, and which are tried again."""

import pytest

from edgeconsole.errors import Refusal
from edgeconsole.runner import run_queue, scheduler, watch
from edgeconsole.runner.launch import LAUNCHER
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.runs import control, views
from edgeconsole.tasks.schedules import groups, trigger_specs
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from tests.support.rig import at, contents, draft


def test_a_slow_job_never_overlaps_itself_and_its_skips_are_shown(rig):
    rig.save("slow", rig.held_until_release(), cron="0/5 * * * * *")
    for second in ("05", "10", "15"):
        rig.now_ms = at(f"2027-03-01T12:00:{second}")
        rig.turn()

    [only] = rig.runs("slow")
    assert (only.status, views.item(only).skipped_starts) == ("running", 2)
    rig.release()
    rig.settle()
    rig.go_to("2027-03-01T12:00:20")
    assert rig.statuses("slow") == ["succeeded", "succeeded"]


def test_with_overlap_allowed_every_live_run_can_be_stopped(rig):
    rig.save("slow", "sleep 60", cron="0/5 * * * * *", overlap="allow")
    for second in ("05", "10", "15"):
        rig.now_ms = at(f"2027-03-01T12:00:{second}")
        rig.turn()
    assert rig.statuses("slow") == ["running"] * 3

    for run in rig.runs("slow"):
        control.cancel(rig.store, rig.owner, run.id)
    rig.settle()

    assert rig.statuses("slow") == ["cancelled"] * 3


def test_a_manual_start_waits_behind_its_own_task_but_not_behind_another(rig):
    rig.save("slow", rig.held_until_release())
    rig.save("quick")
    for task_id in ("slow", "slow", "quick"):
        rig.start(task_id)

    rig.until(lambda: rig.statuses("quick") == ["succeeded"])
    assert rig.statuses("slow") == ["running", "queued"]
    rig.release()
    rig.settle()
    assert rig.statuses("slow") == ["succeeded", "succeeded"]


def test_two_hundred_jobs_start_together_whatever_else_hangs(rig):
    with rig.store.write():
        for number in range(200):
            rig.save(f"job{number}", "exec sleep 600", cron="0 13 * * *")
    rig.now_ms = at("2027-03-01T13:00:00")

    rig.turn()

    assert len(rig.runner.children.live) == 200
    assert {status for number in range(200) for status in rig.statuses(f"job{number}")} == {"running"}


def test_two_schedules_that_fall_due_together_make_one_run_and_no_skip(rig):
    wanted = draft("job", cron="0 13 * * *")
    wanted.triggers += [TriggerEntry("job:2", trigger_specs.cron("0 * * * *", "UTC"), True)]
    editing.save(rig.store, rig.owner, "job", wanted, None)

    rig.go_to("2027-03-01T13:00:00")

    assert [(run.status, run.skipped_starts) for run in rig.runs("job")] == [("succeeded", 0)]


def test_the_ceiling_on_copies_is_a_concern_and_its_missed_times_are_one_entry(rig, monkeypatch):
    for module in (run_queue, scheduler, watch):
        monkeypatch.setattr(module, "MAX_COPIES", 2)
    rig.save("hangs", rig.held_until_release(), cron="* * * * * *", overlap="allow")
    rig.save("other", cron="* * * * * *")
    for second in range(2, 7):
        rig.now_ms = at(f"2027-03-01T12:00:0{second}")
        rig.until(lambda: len(rig.started("other")) == second - 1 and "running" not in rig.statuses("other"))  # noqa: B023

    assert rig.statuses("hangs") == ["running", "running", "missed"]
    assert rig.runs("hangs")[-1].due_times[0] == 3 and "ceiling" in rig.concerns()
    rig.release()
    rig.settle()
    assert "ceiling" not in rig.concerns()


def test_at_the_boxs_ceiling_a_run_waits_and_says_so_but_an_alert_does_not(rig, monkeypatch):
    for module in (run_queue, watch):
        monkeypatch.setattr(module, "MAX_RUNNING", 2)
    rig.save("slow", rig.held_until_release(), overlap="allow")
    rig.save("alert", command={"kind": "argv", "file": LAUNCHER, "args": ["notify", "send", "webhook"]})
    waiting = [rig.start("slow") for _ in range(3)][-1]
    rig.until(rig.concerns)

    assert (views.item(rig.reread(waiting)).waiting_for, rig.concerns()) == ("ceiling", ["ceiling"])
    rig.now_ms += run_queue.BURST_PAUSE_MS
    rig.until(lambda: rig.runs("alert")[0].attempt.started_at_ms)
    rig.release()
    rig.settle()
    assert rig.statuses("slow") == ["succeeded"] * 3


def test_a_group_holds_back_only_its_own_tasks_and_only_once_it_has_a_limit(rig):
    for task_id in "abc":
        rig.save(task_id, rig.held_until_release(), cron="0 13 * * *", group="disk")
    rig.save("other", cron="0 13 * * *")
    groups.set_limit(rig.store, rig.owner, "disk", 2)
    rig.now_ms = at("2027-03-01T13:00:00")
    rig.until(lambda: rig.statuses("other") == ["succeeded"])

    states = [(run.status, run.waiting_for) for task_id in "abc" for run in rig.runs(task_id)]
    assert states == [("running", None), ("running", None), ("queued", "group:disk")]
    groups.set_limit(rig.store, rig.owner, "disk", None)
    rig.turn()
    assert rig.statuses("c") == ["running"]
    rig.release()


@pytest.mark.parametrize(("catch_up", "status"), [(False, "missed"), (True, "succeeded")])
@pytest.mark.parametrize("mishap", ["an hour passes", "the server is off for 70 s"])
def test_a_waiting_run_starts_long_after_its_time_only_if_it_catches_up(rig, mishap, catch_up, status):
    groups.set_limit(rig.store, rig.owner, "disk", 1)
    rig.save("first", rig.held_until_release(), group="disk")
    rig.save("daily", cron="0 13 * * *", group="disk", catch_up=catch_up)
    rig.start("first")
    rig.turn()
    rig.now_ms = at("2027-03-01T13:00:00")
    rig.turn()
    assert rig.statuses("daily") == ["queued"]

    if mishap == "an hour passes":
        rig.now_ms = at("2027-03-01T14:00:01")
        rig.turn()
    else:
        rig.close()
        rig.store = Store(rig.store.folder)
        rig.now_ms += 70_000
        rig.restart()
    rig.release()
    rig.settle()

    assert rig.statuses("daily") == [status]
    assert ("missed" in rig.concerns()) == (not catch_up)


def test_a_scheduled_run_that_waits_starts_the_edited_command(rig):
    groups.set_limit(rig.store, rig.owner, "disk", 1)
    rig.save("first", rig.held_until_release(), cron="0 13 * * *", group="disk")
    rig.save("second", "echo old", cron="0 13 * * *", group="disk")
    rig.now_ms = at("2027-03-01T13:00:00")
    rig.turn()

    rig.save("second", "echo new", cron="0 13 * * *", group="disk")
    rig.release()
    rig.settle()

    assert [(run.revision, rig.log(run)) for run in rig.runs("second")] == [(2, b"new\n")]


@pytest.mark.parametrize("change", ["delete", "disable"])
def test_waiting_runs_of_a_removed_task_are_dropped_and_say_so(rig, change):
    rig.save("slow", rig.held_until_release())
    for _ in range(3):
        rig.start("slow")
    rig.turn()

    if change == "delete":
        editing.delete(rig.store, rig.owner, "slow")
    else:
        editing.set_enabled(rig.store, rig.owner, "slow", False)
    rig.release()
    rig.settle()

    ends = [(run.status, run.cancel_reason) for run in rig.runs("slow")]
    assert ends == [("succeeded", None), ("cancelled", "policy"), ("cancelled", "policy")]


def test_a_full_queue_refuses_another_start(rig):
    rig.save("job")
    with rig.store.write():
        for _ in range(run_queue.MAX_UNFINISHED_PER_TASK):
            rig.start("job")
    before = contents(rig.store)

    with pytest.raises(Refusal, match="256 runs waiting"):
        rig.start("job")

    assert contents(rig.store) == before


@pytest.mark.parametrize(
    ("settings", "expected", "reason"),
    [({"enabled": False}, None, "task_disabled"), ({}, (1, "0" * 64), "definition_changed")],
)
def test_a_start_is_refused_with_its_reason(rig, settings, expected, reason):
    rig.save("job", **settings)
    before = contents(rig.store)

    with pytest.raises(Refusal) as refusal:
        control.start(rig.store, rig.owner, "job", expected)

    assert refusal.value.details == {"reason": reason}
    assert contents(rig.store) == before


def test_a_waiting_run_executes_the_revision_that_was_started(rig):
    rig.save("job", "echo first")
    started = rig.start("job")
    with rig.store.write():
        for number in range(60):
            rig.save("job", f"echo {number}")

    rig.settle()

    assert rig.log(started) == b"first\n"


def test_cancelling_says_whether_it_was_needed(rig):
    rig.save("slow", "sleep 60")
    run = rig.start("slow")
    rig.turn()

    answers = [control.cancel(rig.store, rig.owner, run.id)[0] for _ in range(2)]
    rig.settle()
    answers.append(control.cancel(rig.store, rig.owner, run.id)[0])

    assert answers == ["accepted", "already_requested", "already_terminal"]
    assert [(event.type, event.actor_type) for event in views.events(rig.reread(run))[-3:]] == [
        ("run.cancel_requested", "user"),
        ("attempt.cancelled", "reconciler"),
        ("run.cancelled", "reconciler"),
    ]


def test_a_failure_is_retried_with_a_growing_delay_until_the_retries_are_spent(rig):
    rig.save("flaky", "echo try $EDGECONSOLE_ATTEMPT; exit 3", retries=2)
    run, delays = rig.run("flaky"), []
    while run.status == "retry_wait":
        delays.append(run.retry_at_ms - rig.now_ms)
        assert rig.runner.due_ms == run.retry_at_ms
        rig.now_ms = run.retry_at_ms
        rig.settle()
        run = rig.reread(run)

    assert delays == [1000, 3000]
    assert (run.status, [attempt.exit_code for attempt in run.attempts]) == ("failed", [3, 3, 3])
    assert rig.log(run) == b"try 3\n"


def test_a_retry_that_succeeds_ends_the_run_and_raises_no_alarm(rig):
    rig.save("alarm", on="run.failed")
    rig.save("flaky", "[ $EDGECONSOLE_ATTEMPT = 2 ]", retries=5)
    run = rig.run("flaky")

    rig.now_ms += 1000
    rig.settle()

    assert [attempt.status for attempt in rig.reread(run).attempts] == ["failed", "succeeded"]
    assert rig.runs("alarm") == []


def test_a_run_that_waits_to_retry_can_be_stopped(rig):
    rig.save("flaky", "false", retries=5)
    run = rig.run("flaky")

    control.cancel(rig.store, rig.owner, run.id)
    rig.now_ms += 60_000
    rig.settle()

    assert (rig.reread(run).status, len(rig.reread(run).attempts)) == ("cancelled", 1)


def test_a_retry_is_not_put_off_for_months_by_a_clock_that_went_back(rig):
    rig.save("flaky", "false", retries=1)
    rig.run("flaky")

    rig.go_to("2025-06-01T00:00:00")

    assert rig.statuses("flaky") == ["failed"]


def test_a_new_task_with_a_deleted_ones_id_has_never_run(rig):
    rig.save("alarm", on="run.failed")
    rig.save("job", "echo broken; false")
    rig.run("job")
    editing.delete(rig.store, rig.owner, "job")
    rig.now_ms += 1

    rig.save("job", "false")

    assert rig.runs("job") == rig.log_files() == []
    rig.run("job")
    assert len(rig.runs("alarm")) == 2
