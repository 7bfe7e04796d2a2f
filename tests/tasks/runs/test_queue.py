"""Which runs wait, which are skipped, and which are tried again."""

import pytest

from edgeconsole.errors import Refusal
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.runs import control, lifecycle, views
from tests.support.rig import at, contents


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


def test_four_run_at_once_and_the_rest_are_not_lost(rig):
    rig.save("slow", rig.held_until_release(), overlap="allow")
    for _ in range(6):
        rig.start("slow")

    rig.turn()
    assert rig.statuses("slow") == ["running"] * 4 + ["queued"] * 2
    assert rig.turn() > 30
    rig.release()
    rig.settle()
    assert rig.statuses("slow") == ["succeeded"] * 6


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
        for _ in range(lifecycle.MAX_WAITING_PER_TASK):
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
        assert rig.scheduler.due_ms == run.retry_at_ms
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


def test_a_doze_is_told_which_step_back_makes_a_retry_due(rig):
    rig.save("flaky", "false", retries=1)
    run = rig.run("flaky")

    earliest_ms = rig.scheduler.earliest_clock_ms

    assert (lifecycle.is_ready(run, earliest_ms), lifecycle.is_ready(run, earliest_ms - 1)) == (False, True)
