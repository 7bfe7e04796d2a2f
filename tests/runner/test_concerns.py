"""What the runner notices, and that it says each thing once, and once more when it clears."""

import pytest

from edgeconsole.cron import schedule
from edgeconsole.health import concerns
from edgeconsole.runner import records
from edgeconsole.tasks.runs import control
from tests.support.rig import at

TELL = "echo $EDGECONSOLE_EVENT_KIND $EDGECONSOLE_EVENT_TASK_ID"


@pytest.fixture
def told(rig):
    """Gives what has been raised and what has been cleared, but for the steps of the rig's own clock."""
    rig.save("raised", TELL, on="concern.raised", overlap="allow")
    rig.save("cleared", TELL, on="concern.cleared", overlap="allow")

    def lines(task_id):
        rig.until(lambda: set(rig.statuses(task_id)) <= {"succeeded"} and not rig.runner.has_news)
        found = [rig.log(run).decode().strip() for run in rig.runs(task_id)]
        return [line for line in found if line != "clock_step"]

    return lambda: (lines("raised"), lines("cleared"))


def test_times_that_the_server_was_off_for_are_one_entry_and_one_alert_until_the_next_turn(rig, told):
    rig.save("job", cron="0 */2 * * *")
    rig.settle()

    rig.restart()
    rig.go_to("2027-03-01T18:30:00")
    rig.restart()

    [entry] = rig.runs("job")
    assert (entry.status, entry.attempt.error) == ("missed", "server_off")
    assert tuple(entry.due_times) == (3, at("2027-03-01T14:00:00"), at("2027-03-01T18:00:00"))
    assert told() == (["missed job"], [])
    [shown] = [concerns.view(each) for each in concerns.current(rig.store) if each.kind == "missed"]
    assert (shown.since_ms, shown.what) == (
        entry.due_times[1],
        "Due times of job were missed, since the server was off.",
    )
    rig.go_to("2027-03-01T20:00:00")
    assert told() == (["missed job"], ["missed job"])


def test_an_ordinary_reboot_is_in_the_history_and_is_no_concern(rig, told, monkeypatch):
    rig.save("job", cron="* * * * *")
    rig.go_to("2027-03-01T12:01:00")

    monkeypatch.setattr(records, "boot_id", lambda: "the next boot")
    rig.restart()
    rig.uptime_seconds = 40
    rig.go_to("2027-03-01T12:04:30")

    assert rig.statuses("job") == ["succeeded", "missed", "succeeded"]
    assert rig.runs("job")[1].due_times[0] == 2 and rig.concerns() == [] and told() == ([], [])


@pytest.mark.parametrize(("uptime", "kinds"), [(90, []), (86_400, ["clock_step", "missed"])])
def test_a_step_of_21_months_is_noted_and_is_a_concern_unless_the_box_is_booting(rig, capsys, uptime, kinds):
    rig.uptime_seconds = uptime
    rig.save("job", cron="* * * * *")
    rig.settle()

    rig.go_to("2028-12-01T12:00:30")

    missed, ran = rig.runs("job")
    assert (missed.attempt.error, missed.due_times[2], ran.status) == ("clock_step", None, "succeeded")
    assert rig.concerns() == kinds and "stepped forward by 641 days" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("usual_ms", "seconds", "is_stuck"),
    [
        (10, 59, False),
        (10, 61, True),
        (70_000, 690, False),
        (70_000, 710, True),
        (None, 3590, False),
        (None, 3610, True),
    ],
)
def test_a_run_is_stuck_once_it_has_blocked_its_schedule_for_long_by_its_own_standard(
    rig, told, usual_ms, seconds, is_stuck
):
    job = rig.save("job", "exec sleep 600", cron="* * * * * *")
    rig.turn()
    rig.runner.queue.results["default", "job"] = records.Results(job.created_at_ms, usual_ms=usual_ms)
    rig.now_ms += 1000
    rig.turn()
    [live] = rig.runner.children.live.values()

    rig.runner.watch.blocking_since[live.run.id] -= seconds
    rig.turn()

    assert told() == (["stuck job"] * is_stuck, [])
    control.cancel(rig.store, rig.owner, live.run.id)
    rig.settle()
    assert told() == (["stuck job"] * is_stuck, ["stuck job"] * is_stuck)


def test_a_run_that_waits_to_retry_is_stuck_too(rig):
    job = rig.save("job", "false", cron="* * * * * *", retries=10)
    rig.turn()
    rig.runner.queue.results["default", "job"] = records.Results(job.created_at_ms, usual_ms=10)
    for _ in range(3):
        rig.now_ms += 1000
        rig.settle()
    [run] = rig.runs("job")

    rig.runner.watch.blocking_since[run.id] -= 61
    rig.turn()

    assert (run.status, rig.concerns()) == ("retry_wait", ["stuck"])


def test_a_zone_that_cannot_be_loaded_for_a_while_is_a_concern_until_it_can(rig, monkeypatch):
    rig.save("job", cron="0 * * * *", zone="Asia/Tokyo")

    def missing(name):
        raise ValueError(f"time zone {name!r} is not known here")

    with monkeypatch.context() as patch:
        patch.setattr(schedule, "load_zone", missing)
        rig.settle()
        assert rig.concerns() == ["zone"]

    rig.settle()
    rig.go_to("2027-03-01T13:00:00")
    assert "zone" not in rig.concerns() and rig.statuses("job") == ["succeeded"]
