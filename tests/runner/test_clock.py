"""Due times on a router's clock, which boots wrong and is stepped."""

import pytest

from edgeconsole.cron import zones
from edgeconsole.tasks.definitions import editing
from tests.support.rig import at, contents


def test_a_schedule_runs_at_its_time_and_not_before(rig):
    rig.save("job", cron="30 4 * * *")

    rig.go_to("2027-03-02T04:29:59.999")
    assert rig.statuses("job") == []
    rig.go_to("2027-03-02T04:30:00")

    assert rig.statuses("job") == ["succeeded"]
    assert rig.next_due("job") == at("2027-03-03T04:30:00")


def test_a_zone_without_zone_files_is_followed(rig):
    rig.save("job", cron="0 7 * * *", zone="CST-8")

    assert rig.next_due("job") == at("2027-03-01T23:00:00")


@pytest.mark.parametrize(
    ("now", "catch_up", "count"),
    [("04:31:00", False, 1), ("04:31:01", False, 0), ("04:31:01", True, 1)],
)
def test_a_time_missed_by_over_a_minute_follows_the_misfire_policy(rig, now, catch_up, count):
    rig.save("job", cron="30 4 * * *", catch_up=catch_up)

    rig.go_to(f"2027-03-02T{now}")

    assert len(rig.started("job")) == count
    assert rig.next_due("job") == at("2027-03-03T04:30:00")


def test_a_reboot_task_does_not_fire_again_when_the_clock_comes_back_a_little_early(rig):
    rig.save("nightly", cron="30 4 * * *")
    rig.go_to("2027-03-02T04:30:00")

    rig.restart()
    for now in ("04:29:30", "04:30:00", "04:30:30"):
        rig.go_to(f"2027-03-02T{now}")

    assert len(rig.started("nightly")) == 1


@pytest.mark.parametrize("catch_up", [False, True])
@pytest.mark.parametrize("boot_clock", ["2027-03-01T20:00:00", "2025-06-01T00:00:00", "1970-01-01T00:00:20"])
@pytest.mark.parametrize("true_time", ["04:30:45", "04:33:00"])
def test_a_reboot_task_does_not_fire_again_when_a_far_wrong_clock_is_set_right(
    rig, boot_clock, true_time, catch_up
):
    rig.save("nightly", cron="30 4 * * *", catch_up=catch_up)
    rig.go_to("2027-03-02T04:30:00")

    rig.restart()
    rig.go_to(boot_clock)
    rig.go_to(f"2027-03-02T{true_time}")

    assert len(rig.started("nightly")) == 1
    assert rig.next_due("nightly") == at("2027-03-03T04:30:00")


@pytest.mark.parametrize("true_time", ["04:30:45", "04:33:00"])
def test_a_clock_that_was_once_years_ahead_does_not_bring_the_reboot_loop_back(rig, true_time):
    rig.save("nightly", cron="30 4 * * *", catch_up=True)
    for now in ("2036-02-07T06:28:16", "2027-03-01T13:00:00", "2027-03-02T04:30:00"):
        rig.go_to(now)
    assert len(rig.started("nightly")) == 2

    rig.restart()
    rig.go_to("2027-03-01T20:00:00")
    rig.go_to(f"2027-03-02T{true_time}")

    assert len(rig.started("nightly")) == 2


def test_editing_or_re_enabling_a_task_while_the_clock_is_early_does_not_repeat_a_time(rig):
    rig.save("nightly", cron="30 4 * * *")
    rig.go_to("2027-03-02T04:30:00")
    rig.go_to("2027-03-02T04:29:00")

    editing.set_enabled(rig.store, rig.owner, "nightly", False)
    rig.save("nightly", cron="30 4 * * 0-6")
    rig.go_to("2027-03-02T04:30:00")

    assert len(rig.started("nightly")) == 1


def test_a_step_of_21_months_forward_makes_no_burst(rig):
    rig.save("skips", cron="*/5 * * * *")
    rig.save("catches-up", cron="*/5 * * * *", catch_up=True)
    rig.restart()
    rig.go_to("2025-06-01T00:00:10")

    rig.go_to("2027-03-01T12:42:00")

    assert (len(rig.started("skips")), len(rig.started("catches-up"))) == (0, 1)
    assert rig.next_due("skips") == rig.next_due("catches-up") == at("2027-03-01T12:45:00")


def test_a_small_step_back_repeats_nothing(rig):
    rig.save("hourly", cron="0 * * * *")
    for hour in (13, 14, 15):
        rig.go_to(f"2027-03-01T{hour}:00:00")

    for now in ("12:30", "13:00", "14:00", "15:00"):
        rig.go_to(f"2027-03-01T{now}:00")

    assert len(rig.started("hourly")) == 3
    assert rig.next_due("hourly") == at("2027-03-01T16:00:00")


def test_after_a_correction_of_over_three_hours_every_time_runs_as_it_comes(rig):
    rig.save("hourly", cron="0 * * * *", catch_up=True)
    rig.go_to("2027-03-01T20:00:00")

    rig.go_to("2027-03-01T12:30:00")
    for hour in range(13, 22):
        rig.go_to(f"2027-03-01T{hour}:00:00.020")

    assert len(rig.started("hourly")) == 1 + 9


@pytest.mark.parametrize("now", ["2027-03-01T10:00:00", "1970-01-01T00:00:00"])
def test_a_clock_that_is_behind_neither_spins_nor_keeps_writing(rig, now):
    rig.save("yearly", cron="0 0 1 6 *")
    rig.go_to(now)
    before = contents(rig.store)

    assert rig.turn() > 30
    assert not rig.runner.has_news
    assert contents(rig.store) == before


def test_a_new_system_zone_moves_local_schedules_only(rig, monkeypatch):
    rig.save("local", cron="0 7 * * *", zone=zones.LOCAL)
    rig.save("fixed", cron="0 7 * * *")
    rig.settle()

    monkeypatch.setenv("TZ", "CST-8")
    rig.settle()

    assert rig.next_due("local") == at("2027-03-01T23:00:00")
    assert rig.next_due("fixed") == at("2027-03-02T07:00:00")


def test_a_task_saved_under_another_tz_is_planned_in_the_schedulers_zone(rig, monkeypatch):
    rig.settle()

    monkeypatch.setenv("TZ", "CST-8")
    rig.save("local", cron="0 7 * * *", zone=zones.LOCAL)

    assert rig.next_due("local") == at("2027-03-02T07:00:00")


def test_an_edit_keeps_the_due_time_and_the_schedule_runs_the_new_command(rig):
    rig.save("job", "echo old", cron="0 13 * * *")
    rig.now_ms = at("2027-03-01T13:00:00.5")

    rig.save("job", "echo new", cron="0 13 * * *")
    rig.settle()

    assert [rig.log(run) for run in rig.started("job")] == [b"new\n"]


def test_a_disabled_task_has_no_due_time_and_does_not_catch_up_when_enabled(rig):
    rig.save("job", cron="0 * * * *", catch_up=True)
    editing.set_enabled(rig.store, rig.owner, "job", False)
    assert rig.next_due("job") is None

    rig.go_to("2027-03-01T15:10:00")
    editing.set_enabled(rig.store, rig.owner, "job", True)
    rig.settle()

    assert rig.started("job") == []
    assert rig.next_due("job") == at("2027-03-01T16:00:00")


def test_many_schedules_that_are_due_together_all_run_once(rig):
    with rig.store.write():
        for number in range(70):
            rig.save(f"job{number}", cron="0 13 * * *")

    rig.go_to("2027-03-01T13:00:00")

    assert [rig.statuses(f"job{number}") for number in range(70)] == [["succeeded"]] * 70
