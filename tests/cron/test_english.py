import calendar
import random
import re
from bisect import bisect
from datetime import UTC, date, datetime, timedelta
from functools import cache
from itertools import product

import pytest

from edgeconsole.cron.schedule import describe, next_due, normalize

NUMBERS = {name: number for number, name in enumerate(calendar.month_name) if name}
NUMBERS |= {name: number for number, name in enumerate(calendar.day_name)}
ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8}


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("0 0 8 1/1 * MON", "At 08:00 every day"),
        ("0 0 1 * 0-6", "At 00:00 every day"),
        ("*/90 * * * *", "At minute 0 of every hour"),
        ("0 0 * * 0,7", "At 00:00 on Sunday"),
        ("*/5 * * * *", "Every fifth minute of every hour"),
        ("*/7 * * * *", "At minutes 0, 7 ... 56 of every hour"),
        ("* * * * *", "Every minute"),
        ("*/10 * * * * *", "Every 10th second of every minute"),
        ("*/15 9-17 * * 1-5", "Every 15th minute of hours 9 through 17, on Monday through Friday"),
        ("0 6,18 1,L * *", "At 06:00 and 18:00 on day 1 and the last day of the month"),
        ("0 0 21 * MON", "At 00:00 on day 21 of the month and also on Monday"),
        ("0 0 */2 * MON", "At 00:00 on days 1, 3 ... 31 of the month if it is Monday"),
        ("0 0 * 6-8 5L", "At 00:00 on the last Friday of the month in June through August"),
    ],
)
def test_a_schedule_is_read_by_what_it_matches(expression, words):
    assert describe(expression) == words


@cache
def values_in(words):
    """The numbers that "1, 3 ... 9" or "Monday through Friday and Sunday" stands for."""
    text = re.sub("[A-Z][a-z]+", lambda name: str(NUMBERS[name[0]]), words)
    values = set(map(int, re.findall(r"\d+", text)))
    for first, last in re.findall(r"(\d+) through (\d+)", text):
        values.update(range(int(first), int(last)))
    for first, second, last in re.findall(r"(\d+), (\d+) \.\.\. (\d+)", text):
        values.update(range(int(first), int(last), int(second) - int(first)))
    return values


def times_in(words):
    if clock_times := re.findall(r"(\d\d):(\d\d)(?::(\d\d))?", words):
        return sorted(tuple(int(part or 0) for part in time) for time in clock_times)
    units = {}
    for part in words.lower().removeprefix("at ").split(" of "):
        if match := re.fullmatch(r"every (?:(\w+) )?(\w+)", part):
            step = ORDINALS.get(match[1]) or int((match[1] or "1").removesuffix("th"))
            units[match[2]] = range(0, 24 if match[2] == "hour" else 60, step)
        else:
            units[part.split()[0].removesuffix("s")] = sorted(values_in(part))
    return list(
        product(units.get("hour", range(24)), units.get("minute", range(60)), units.get("second", [0]))
    )


@cache
def days_of_kind(year, month, kind):
    weekdays = {"day": range(7), "weekday": range(5)}.get(kind) or [NUMBERS[kind]]
    days = (date(year, month, number + 1) for number in range(calendar.monthrange(year, month)[1]))
    return [day for day in days if day.weekday() in weekdays]


def is_day_in(words, day):
    if match := re.fullmatch(r"on ([A-Z]\w+) (\d+)", words):
        return (day.month, day.day) == (NUMBERS[match[1]], int(match[2]))
    words, _, months = words.partition(" in ")
    if months and day.month not in values_in(months):
        return False
    if " if it is " in words:
        return all(is_day_in(part, day) for part in words.split(" if it is "))
    if " and also " in words:
        return any(is_day_in(part, day) for part in words.split(" and also "))
    for place, kind in re.findall(r"the (\w+) (\w*day)", words):
        among = days_of_kind(day.year, day.month, kind)
        if day in (among[-1:] if place == "last" else among[ORDINALS[place] - 1 :][:1]):
            return True
    values = values_in(re.sub(r"the \w+ \w*day", "", words))
    return (
        words in ("", "every day")
        or (day.day if re.search(r"\bdays? \d", words) else day.weekday()) in values
    )


def random_field(chance, lowest, highest, specials=()):
    def term():
        start, end = sorted(chance.randint(lowest, highest) for _ in range(2))
        step = chance.choice([1, 2, 3, 5, 7, 15, 90])
        whole = f"{lowest}-{highest}"
        return chance.choice(
            [
                start,
                start,
                f"{start}-{end}",
                f"{start}-{end}/{step}",
                f"{start}/{step}",
                f"*/{step}",
                whole,
                *specials,
            ]
        )

    return (
        "*" if chance.random() < 0.3 else ",".join(str(term()) for _ in range(chance.choice([1, 1, 1, 2, 3])))
    )


def test_the_words_name_the_times_at_which_it_is_due():
    chance, checked = random.Random(14), 0
    while checked < 400:
        fields = [
            chance.choice(["0", random_field(chance, 0, 59)]),
            random_field(chance, 0, 59),
            random_field(chance, 0, 23),
        ]
        fields += [random_field(chance, 1, 31, ["L", "LW"]), random_field(chance, 1, 12)]
        fields += [random_field(chance, 0, 7, ["5L", "0#1", "7#5", "2#2"])]
        try:
            expression = normalize(" ".join(fields))
        except ValueError:
            continue
        checked += 1
        time_words, *day_words = re.split(r",? (?=on |every day)", describe(expression), maxsplit=1)
        times, moment = times_in(time_words), datetime(2027, 1, 1, tzinfo=UTC)
        for _ in range(6):
            moment += timedelta(seconds=chance.choice([1, 1000, 50_000, 900_000]))
            day, later = moment.date(), times[bisect(times, moment.timetuple()[3:6]) :]
            while not (later and is_day_in("".join(day_words), day)):
                day, later = day + timedelta(days=1), times
                assert day < date(2400, 1, 1), expression
            due_ms = next_due(expression, "UTC", int(moment.timestamp() * 1000))
            moment = datetime(day.year, day.month, day.day, *later[0], tzinfo=UTC)
            assert due_ms == moment.timestamp() * 1000, (expression, describe(expression))
