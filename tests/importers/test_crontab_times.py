import os
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeconsole.cron.schedule import next_due
from edgeconsole.importers.crontab.lines import parse
from edgeconsole.importers.timing import busybox_schedule, debian_schedule
from tests.importers import oracles

MARCH = [datetime(2027, 3, 1, tzinfo=UTC) + timedelta(minutes=count) for count in range(31 * 24 * 60)]
MIDNIGHTS = [datetime(2027, 1, 1, tzinfo=UTC) + timedelta(days=count) for count in range(365)]
SPELLED_OUT = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0"}


def due_times(expression, moments):
    found, due = [], int(moments[0].timestamp()) * 1000 - 1
    while (due := next_due(expression, "UTC", due)) and due <= moments[-1].timestamp() * 1000:
        found.append(datetime.fromtimestamp(due / 1000, UTC))
    return found


@pytest.mark.parametrize(
    ("dialect", "cron", "count"),
    [("busybox", oracles.busybox, 12), ("debian", oracles.debian, 9), ("system", oracles.debian, 4)],
)
def test_every_job_fires_through_a_month_exactly_as_its_own_cron_would(dialect, cron, count):
    with open(os.path.join(os.path.dirname(__file__), "crontabs", f"{dialect}.crontab")) as file:
        text = file.read()
    jobs, skipped = parse(text, dialect)

    assert (len(jobs), skipped) == (count, [])
    for job in jobs:
        words = text.splitlines()[job.line.numbers[0] - 1].split()
        runs = cron(*(SPELLED_OUT[words[0]].split() if words[0] in SPELLED_OUT else words[:5]))
        expected = [moment for moment in MARCH if runs(moment)]
        assert expected
        assert due_times(job.schedule, MARCH) == expected, words


def fields(low, high, names=()):
    value = st.sampled_from([*map(str, range(low, high + 1)), *names])
    span = st.one_of(st.just("*"), value, st.tuples(value, value).map("-".join))
    term = st.tuples(span, st.sampled_from(["", "", "", "", "/1", "/2", "/5", "/0", "%"])).map("".join)
    return st.one_of(st.just("*"), st.lists(term, min_size=1, max_size=2).map(",".join))


@pytest.mark.parametrize(
    ("read", "cron"), [(busybox_schedule, oracles.busybox), (debian_schedule, oracles.debian)]
)
@settings(derandomize=True, deadline=None, max_examples=250)
@given(
    day=fields(1, 31, ["?"]), month=fields(1, 12, ["Feb", "oct"]), weekday=fields(0, 6, ["sun", "FRI", "?"])
)
def test_any_date_fields_keep_their_dates_or_are_refused_because_they_had_none(
    read, cron, day, month, weekday
):
    texts = ["0", "0", day, month, weekday]
    try:
        expected = list(filter(cron(*texts), MIDNIGHTS))
    except ValueError:
        expected = []
    try:
        found = due_times(read(texts)[0], MIDNIGHTS)
    except ValueError:
        found = []

    assert found == expected


@pytest.mark.parametrize(
    ("written", "stored", "note"),
    [
        ("*/5 */8 */1 * *", "*/5 */8 */1 * *", None),
        ("0 3 * * 1-7", "0 3 * * 1-7", None),
        ("5 4 */5 * *", "5 4 5-30/5 * *", "BusyBox runs '5 4 */5 * *'"),
        ("0 4 * * 7", "0 4 * * 7", "ran at 04:00 every day; 7 now means Sunday"),
        ("0 4 * * 6,7", "0 4 * * 6,7", "no weekday 7"),
        ("5/10 22-2 * * *", "5 0-2,22-23 * * *", "keeps that"),
        ("*/0 0-24 * * *", "0 * * * *", "keeps that"),
        ("0 0 * * 5L", "0 0 * * 5", "on Friday"),
    ],
)
def test_a_busybox_schedule_is_respelled_only_where_it_differs_and_says_so(written, stored, note):
    expression, notes = busybox_schedule(written.split())

    assert expression == stored
    assert [note in each for each in notes] == ([True] if note else [])


@pytest.mark.parametrize(
    "written",
    ["60 * * * *", "0 24 * * *", "0 8-24 * * *", "0 0 L * *", "0 0 * * ?", "0 0 31 2 *", "0 0 * 0 *"],
)
def test_a_broken_busybox_schedule_is_not_imported(written):
    with pytest.raises(ValueError, match=r"field cannot be|never due"):
        busybox_schedule(written.split())
