"""Pauses of the box and of one task."""

import pytest

from edgeconsole.runner.launch import LAUNCHER
from edgeconsole.tasks.definitions import catalog
from edgeconsole.tasks.runs import control
from edgeconsole.tasks.schedules import pauses
from tests.support.rig import at


@pytest.mark.parametrize("task_id", [None, "job"])
@pytest.mark.parametrize("until", [None, "2027-03-01T15:30:00"])
def test_schedules_and_events_rest_through_a_restart_and_nothing_is_missed(rig, task_id, until):
    rig.save("job", cron="0 * * * *", on="wan.up", catch_up=True)
    rig.settle()
    pauses.pause(rig.store, rig.owner, task_id, until and at(until))
    [item] = catalog.page(rig.store, "default", state="paused")
    assert (item.enabled, item.paused_until_ms) == (True, at(until) if until else 0)
    assert item.next_run_at_ms == (until and at("2027-03-01T16:00:00"))

    rig.go_to("2027-03-01T13:00:00")
    assert control.emit(rig.store, rig.owner, "wan.up") == 0
    rig.restart()
    rig.go_to("2027-03-01T15:00:00")
    rig.go_to("2027-03-01T15:40:00")
    assert pauses.resume(rig.store, rig.owner, task_id) == (until is None)
    rig.settle()
    assert rig.runs("job") == [] and "missed" not in rig.concerns()

    rig.go_to("2027-03-01T16:00:00")
    assert rig.statuses("job") == ["succeeded"]


def test_a_run_by_hand_and_a_heartbeat_go_on_in_the_boxs_pause_and_a_new_task_rests(rig):
    rig.save(
        "beat", cron="0 * * * *", command={"kind": "argv", "file": LAUNCHER, "args": ["notify", "heartbeat"]}
    )
    pauses.pause(rig.store, rig.owner, None, None)
    rig.save("job", cron="0 * * * *")

    rig.go_to("2027-03-01T13:00:00")

    assert (len(rig.started("beat")), rig.runs("job")) == (1, [])
    assert rig.run("job").status == "succeeded"


def test_resuming_the_box_leaves_a_tasks_own_pause_and_switch(rig):
    rig.save("paused", cron="0 * * * *")
    rig.save("disabled", cron="0 * * * *", enabled=False)
    pauses.pause(rig.store, rig.owner, "paused", None)
    pauses.pause(rig.store, rig.owner, None, None)

    pauses.resume(rig.store, rig.owner, None)

    items = [(item.enabled, item.paused_until_ms) for item in catalog.page(rig.store, "default")]
    assert items == [(False, None), (True, 0)]


def test_a_pause_that_ran_out_does_not_come_back_with_a_boot_on_an_early_clock(rig):
    rig.save("job", cron="0 * * * *")
    pauses.pause(rig.store, rig.owner, None, at("2027-03-01T12:30:00"))
    rig.settle()
    rig.pokes = False
    rig.go_to("2027-03-01T12:30:00")

    rig.restart()
    rig.go_to("2025-06-01T00:00:10")
    rig.go_to("2025-06-01T01:00:00")

    assert len(rig.started("job")) == 1


def test_the_commands_show_a_pause_everywhere_and_name_a_bad_value(box):
    box.cli("task", "add", "a", "--cron", "@daily", "--label", "team=net", "--", "/bin/true")
    before = box.contents()
    for flags, advice in ((["--for", "soon"], "such as 30m"), (["--until", "2001-01-01"], "in the future")):
        refusal = box.cli("pause", *flags, check=False).stderr
        assert flags[0] in refusal and advice in refusal
    assert box.contents() == before

    assert "Paused a until resumed" in box.cli("task", "pause", "--label", "team=net").stdout
    assert "Paused the box until" in box.cli("pause", "--until", "6:30").stdout

    assert 0 < box.json("status")["pausedUntilMs"] - box.json("status")["clock"]["nowMs"] <= 86_400_000
    assert "paused until resumed" in box.cli("task", "list", "--label", "team").stdout
    assert "Still paused by themselves: a" in box.cli("resume").stderr
    assert box.cli("task", "resume", "a").stdout == "Resumed a.\n"


def test_a_jittered_time_that_is_shown_after_a_resume_is_started(rig):
    rig.save("job", cron="0 13 * * *", jitterMs=3_600_000)
    pauses.pause(rig.store, rig.owner, None, None)
    rig.go_to("2027-03-01T13:00:00.001")
    pauses.resume(rig.store, rig.owner, None)

    rig.now_ms = rig.next_due("job")
    rig.settle()

    assert rig.statuses("job") == ["succeeded"]
