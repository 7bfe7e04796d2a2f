"""What counts as a failure, when it is raised, and what a success starts."""

from itertools import pairwise

import pytest

from edgeconsole.runner import steps
from edgeconsole.runner.launch import LAUNCHER
from edgeconsole.runner.records import Job
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import trigger_specs
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from edgeconsole.tasks.secrets import vault
from tests.support.rig import at, draft, secret_variable


@pytest.mark.parametrize(
    ("code", "status"), [(0, "failed"), (2, "succeeded"), (3, "succeeded"), (1, "failed")]
)
def test_the_owner_says_which_exit_codes_are_a_success(rig, code, status):
    rig.save("job", f"exit {code}", okExit=[2, 3])

    run = rig.run("job")

    assert (run.status, run.attempt.exit_code) == (status, code)


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ("echo all is well", None),
        ("echo ERROR: 坏 >&2", "fail_on"),
        ("printf ERR; sleep 0.1; printf 'OR: 坏'", "fail_on"),
        # In the middle that the log leaves out.
        ("head -c 2000000 /dev/zero; echo ERROR: 坏; head -c 100000 /dev/zero", "fail_on"),
    ],
)
def test_a_text_fails_a_run_wherever_it_is_printed(rig, script, error):
    rig.save("job", script, failOn=["denied", "ERROR: 坏"])

    run = rig.run("job")

    assert (run.status, run.attempt.error, run.attempt.exit_code) == (
        "failed" if error else "succeeded",
        error,
        0,
    )


def test_a_failure_is_raised_at_the_nth_in_a_row_and_a_recovery_only_after_that(rig):
    rig.save("alarm", on="run.failed")
    rig.save("relief", on="run.recovered")
    counts = []
    for script in ("false", "false", "true", "false", "false", "false", "false", "true"):
        rig.save("job", script, alertAfter=3)
        rig.run("job")
        # The count outlasts the server.
        rig.restart()
        counts.append((len(rig.runs("alarm")), len(rig.runs("relief"))))

    assert counts == [(0, 0)] * 5 + [(1, 0), (1, 0), (1, 1)]


@pytest.mark.parametrize(("script", "uploads"), [("true", [b"backup\n"]), ("false", [])])
def test_a_task_follows_another_only_when_that_succeeds(rig, script, uploads):
    rig.save("backup", script, cron="0 13 * * *")
    upload = draft("upload", "echo $EDGECONSOLE_EVENT_TASK_ID")
    upload.triggers = [TriggerEntry("upload:1", Spec(trigger_specs.AFTER_SCHEMA, {"taskId": "backup"}), True)]
    editing.save(rig.store, rig.owner, "upload", upload, None)

    rig.go_to("2027-03-01T13:00:00")

    assert [rig.log(run) for run in rig.runs("upload")] == uploads


def test_jitter_moves_the_start_to_the_time_that_is_shown_and_holds_no_process(rig):
    with rig.store.write():
        for number in range(5):
            rig.save(f"job{number}", cron="0 13 * * *", jitterMs=3_600_000)
    times = [rig.next_due(f"job{number}") for number in range(5)]
    assert len(set(times)) == 5 and all(0 <= each - at("2027-03-01T13:00:00") < 3_600_000 for each in times)

    rig.now_ms = times[0] - 1
    rig.settle()
    assert rig.runs("job0") == []
    rig.now_ms += 1
    rig.settle()

    assert (rig.statuses("job0"), rig.next_due("job0")) == (["succeeded"], times[0] + 86_400_000)


def test_adding_jitter_does_not_repeat_the_time_that_has_just_run(rig):
    rig.save("job", cron="0 13 * * *")
    rig.go_to("2027-03-01T13:00:00")
    rig.now_ms += 1

    rig.save("job", cron="0 13 * * *", jitterMs=3_600_000)
    rig.go_to("2027-03-01T14:00:00")

    assert len(rig.runs("job")) == 1 and rig.next_due("job") >= at("2027-03-02T13:00:00")


def test_a_clock_that_goes_back_during_a_run_gives_it_no_negative_duration(rig):
    rig.save("job", rig.held_until_release())
    rig.start("job")
    rig.turn()

    rig.now_ms -= 5000
    rig.release()
    rig.settle()

    assert rig.runner.queue.results["default", "job"].last_duration_ms == 0


@pytest.mark.parametrize(
    ("role", "keeps_trying", "outcome", "attempts"),
    [
        ("alert", True, {"exit_code": 75}, steps.MAX_ALERT_ATTEMPTS),
        ("alert", True, {"stop_reason": "timeout"}, steps.MAX_ALERT_ATTEMPTS),
        ("", True, {"stop_reason": "shutdown"}, steps.MAX_ATTEMPTS),
        ("", True, {"error": "interrupted"}, steps.MAX_ATTEMPTS),
        ("alert", True, {"exit_code": 1}, 11),
        ("alert", True, {"stop_reason": "user"}, 1),
        ("", False, {"exit_code": 75}, 11),
    ],
)
def test_only_trouble_that_may_pass_is_retried_for_a_week(role, keeps_trying, outcome, attempts):
    job = Job("default", "job", 1, "", 0, True, retries=10, keeps_trying=keeps_trying, role=role)
    run, times = steps.new_run(job, 0), []
    while run.finished_at_ms is None:
        times.append(run.retry_at_ms or 0)
        if role:
            steps.drop_last_attempt(run)
        steps.begin(run, times[-1])
        steps.finish(run, job, steps.Outcome(times[-1], **outcome))

    assert run.attempt_number == attempts and (times[-1] >= 7 * 86_400_000) == (attempts > 11)
    if role:
        assert (
            all(later - earlier <= 240_000 for earlier, later in pairwise(times)) and len(run.attempts) <= 12
        )


def test_a_destination_that_fails_is_a_concern_that_only_others_are_told_of_and_a_new_url_is_tried_at_once(
    rig,
):
    alert = {"kind": "argv", "file": LAUNCHER, "args": ["notify", "send", "webhook"]}
    vault.put(rig.store, rig.owner, "url", "no URL")
    rig.save("alert", command=alert, on="wan.up", retries=10, environment=[secret_variable("URL", "url")])
    rig.save("other", "echo $EDGECONSOLE_EVENT_KIND", on="concern.raised")
    run = rig.run("alert")
    for _ in range(2):
        rig.now_ms += 31_000
        rig.settle()

    assert [rig.log(each) for each in rig.runs("other")] == [b"alerts_undelivered\n"]
    assert [(each.id, len(each.attempts)) for each in rig.runs("alert")] == [(run.id, 3)]
    vault.put(rig.store, rig.owner, "url", "another")
    rig.settle()
    assert len(rig.reread(run).attempts) == 4
