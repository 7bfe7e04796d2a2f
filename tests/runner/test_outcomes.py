"""What counts as a failure, when it is raised, and what a success starts."""

import pytest

from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import trigger_specs
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from tests.support.rig import at, draft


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
