from datetime import UTC, datetime

import pytest
from cronsim import CronSim
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeconsole.cron.schedule import describe, next_due, normalize
from edgeconsole.cron.zones import load_zone

BERLIN_RULE = "CET-1CEST,M3.5.0,M10.5.0/3"


def times(expression, zone, start, count):
    moment = int(datetime.fromisoformat(start).timestamp() * 1000)
    found = []
    for _ in range(count):
        moment = next_due(normalize(expression), zone, moment)
        found.append(datetime.fromtimestamp(moment / 1000, load_zone(zone)).isoformat())
    return found


def test_an_hourly_schedule_steps_over_the_hour_that_spring_skips():
    assert times("0 * * * *", "America/Los_Angeles", "2021-03-14T00:30-08:00", 3) == [
        "2021-03-14T01:00:00-08:00",
        "2021-03-14T03:00:00-07:00",
        "2021-03-14T04:00:00-07:00",
    ]


@pytest.mark.parametrize("zone", ["Europe/Berlin", BERLIN_RULE])
@pytest.mark.parametrize("expression", ["30 2 * * *", "0 30 2 * * *"])
class TestAFixedTime:
    def test_runs_at_the_change_when_spring_skips_it(self, expression, zone):
        assert times(expression, zone, "2027-03-28T00:00+01:00", 2) == [
            "2027-03-28T03:00:00+02:00",
            "2027-03-29T02:30:00+02:00",
        ]

    def test_runs_once_when_autumn_repeats_it(self, expression, zone):
        assert times(expression, zone, "2027-10-31T00:00+02:00", 2) == [
            "2027-10-31T02:30:00+02:00",
            "2027-11-01T02:30:00+01:00",
        ]

    def test_is_not_due_again_from_inside_the_repeated_hour(self, expression, zone):
        assert times(expression, zone, "2027-10-31T02:10+01:00", 1) == ["2027-11-01T02:30:00+01:00"]


def test_a_wildcard_schedule_runs_through_both_copies_of_the_repeated_hour():
    assert times("*/30 2 * * *", "Europe/Berlin", "2027-10-31T00:00+02:00", 5) == [
        "2027-10-31T02:00:00+02:00",
        "2027-10-31T02:30:00+02:00",
        "2027-10-31T02:00:00+01:00",
        "2027-10-31T02:30:00+01:00",
        "2027-11-01T02:00:00+01:00",
    ]


def test_a_schedule_of_only_skipped_times_has_no_next_time():
    assert next_due("*/30 2 25-31 3 */7", "Europe/Berlin", 1_800_000_000_000) is None


def test_skipped_hours_are_stepped_over_and_not_searched_second_by_second(monkeypatch):
    steps, step = [], CronSim.__next__
    monkeypatch.setattr(CronSim, "__next__", lambda self: steps.append(1) or step(self))

    assert next_due("* * 0-9 1 3 *", "AAA0BBB-10,J60/0,J300", 1_800_000_000_000) is None
    assert 0 < len(steps) < 100


@pytest.mark.parametrize(("after", "due"), [(59_999, 60_000), (60_000, 120_000), (60_001, 120_000)])
def test_the_next_time_is_strictly_later(after, due):
    assert next_due("* * * * *", "UTC", after) == due


CHANGES = [
    ("Europe/Berlin", "2027-03-28T01:00Z"),
    (BERLIN_RULE, "2027-10-31T01:00Z"),
    ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
    ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
    ("America/Havana", "2027-03-14T05:00Z"),
    ("America/Havana", "2027-11-07T05:00Z"),
]
MINUTES = {"*/20": {0, 20, 40}, "0": {0}, "15,45": {15, 45}, "59": {59}}
HOURS = {"*": range(24), "*/2": range(0, 24, 2), "0": {0}, "1": {1}, "2": {2}, "0-3": range(4)}


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(CHANGES),
    st.sampled_from(list(MINUTES)),
    st.sampled_from(list(HOURS)),
    st.integers(-150, 150),
)
def test_it_agrees_with_a_daemon_that_looks_at_the_clock_every_minute(change, minute, hour, shift):
    zone, when = change
    start = int(datetime.fromisoformat(when).timestamp()) // 60 + shift

    def wall(tick):
        shown = datetime.fromtimestamp(tick * 60, load_zone(zone))
        return int(shown.replace(tzinfo=UTC).timestamp()) // 60

    tick, latest = start, max(wall(earlier) for earlier in range(start - 90, start + 1))
    while True:
        tick += 1
        seen = [wall(tick)] if "*" in minute + hour else range(latest + 1, wall(tick) + 1)
        latest = max(latest, wall(tick))
        if any(each % 60 in MINUTES[minute] and each // 60 % 24 in HOURS[hour] for each in seen):
            break

    assert next_due(f"{minute} {hour} * * *", zone, start * 60_000) == tick * 60_000


@pytest.mark.parametrize(
    ("given_as", "stored", "english"),
    [
        (" 30\t4  * * * ", "30 4 * * *", "At 04:30 every day"),
        ("@Daily", "@daily", "At 00:00 every day"),
        ("0 0 12 ? * mon", "0 0 12 ? * mon", "At 12:00 on Monday"),
        ("0 0 29 2 *", "0 0 29 2 *", "At 00:00 on February 29"),
        ("0 12 * * SAT-SUN", "0 12 * * SAT-7", "At 12:00 on Saturday and Sunday"),
        ("0 12 * * 2,5-0", "0 12 * * 2,5-7", "At 12:00 on Tuesday and Friday through Sunday"),
    ],
)
def test_an_expression_is_tidied_and_read_in_english(given_as, stored, english):
    assert normalize(given_as) == stored
    assert describe(given_as) == english


@pytest.mark.parametrize(
    ("expression", "complaint"),
    [
        ("", "this one has 0"),
        ("* * * *", "this one has 4"),
        ("60 * * * *", "minute field cannot be '60': use 0-59"),
        ("0 12,22-2 * * *", "hour field .* write 12,22-23,0-2$"),
        ("0 0 * NOV-FEB *", "write NOV-12,1-FEB$"),
        ("0 0 * * FRI-MON", "write FRI-7,0-MON$"),
        ("0 22-2/2 * * *", "use 0-23"),
        ("0 25-2 * * *", "use 0-23"),
        ("*/0 * * * *", "minute field"),
        ("? * * * *", "minute field"),
        ("0 0 * * ſun", "day-of-week field"),
        ("1," * 70 + "1 * * * *", "over 128 characters"),
        ("0 0 30 2 *", "never due"),
        ("0 0 */31 * 1#3", "never due"),
        ("@reboot", "--on boot"),
        ("@often", "@hourly"),
    ],
)
def test_a_bad_expression_is_refused_with_the_fix(expression, complaint):
    with pytest.raises(ValueError, match=complaint):
        normalize(expression)
