"""A schedule in words, from the values that its fields match.

cronsim's own `explain` reads the spelling instead, so it calls */90 "every 90th minute", which is hourly.
"""

from collections.abc import Callable, Iterable
from itertools import product

from cronsim import CronSim

MONTHS = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ORDINALS = {
    CronSim.LAST: "last",
    1: "first",
    2: "second",
    3: "third",
    4: "fourth",
    5: "fifth",
    6: "sixth",
    8: "eighth",
}
_LAST_DAYS = {CronSim.LAST: "the last day", CronSim.LAST_WEEKDAY: "the last weekday"}
_MAX_CLOCK_TIMES = 4
_MAX_STEPS_LISTED = 5


def describe(fields: CronSim) -> str:
    days = _days(fields)
    if len(fields.hours) * len(fields.minutes) * len(fields.seconds) <= _MAX_CLOCK_TIMES:
        return f"At {_clock_times(fields)} {days}"
    times = _times(fields)
    opening = f"E{times[1:]}" if times.startswith("every") else f"At {times}"
    return opening if days == "every day" else f"{opening}, {days}"


def _clock_times(fields: CronSim) -> str:
    times = sorted(product(fields.hours, fields.minutes, fields.seconds))
    length = len("00:00") if fields.seconds == {0} else len("00:00:00")
    return _join(f"{hour:02}:{minute:02}:{second:02}"[:length] for hour, minute, second in times)


def _times(fields: CronSim) -> str:
    units = [("second", fields.seconds, 60), ("minute", fields.minutes, 60), ("hour", fields.hours, 24)]
    parts, is_implied = [], False
    for name, values, cycle in units[1:] if fields.seconds == {0} else units:
        # "Every minute" needs no "of every hour".
        is_every = len(values) == cycle
        if not (is_every and is_implied):
            parts.append(_unit(name, values, cycle))
        is_implied = is_every
    return " of ".join(parts)


def _unit(name: str, values: set[int], cycle: int) -> str:
    step, rest = divmod(cycle, len(values))
    if step == 1 and not rest:
        return f"every {name}"
    if len(values) > 2 and not rest and values == set(range(0, cycle, step)):
        return f"every {_ORDINALS.get(step, f'{step}th')} {name}"
    return _counted(name, values)


def _days(fields: CronSim) -> str:
    dates, weekdays = _dates(fields.days), _weekdays(fields)
    if not fields.day_and and not (dates and weekdays):
        # Either field is enough, and one of them matches every day.
        dates = weekdays = ""
    months = _join(_runs(fields.months, lambda month: MONTHS[month - 1])) if len(fields.months) < 12 else ""
    if dates and not weekdays and len(fields.months) == len(fields.days) == 1 and min(fields.days) > 0:
        return f"on {months} {min(fields.days)}"
    if dates and weekdays:
        days = f"on {dates} if it is {weekdays}" if fields.day_and else f"on {dates} and also on {weekdays}"
    else:
        days = f"on {dates or weekdays}" if dates or weekdays else "every day"
    return f"{days} in {months}" if months else days


def _dates(days: set[int]) -> str:
    """Empty for all of them."""
    numbers = days - _LAST_DAYS.keys()
    if len(numbers) == 31:
        return ""
    parts = [_counted("day", numbers)] if numbers else []
    return f"{_join(parts + [words for day, words in _LAST_DAYS.items() if day in days])} of the month"


def _weekdays(fields: CronSim) -> str:
    """Empty for all of them. Here Monday is 0, while cron has Sunday as both 0 and 7."""
    weekly = {(item - 1) % 7 for item in fields.weekdays if isinstance(item, int)}
    if len(weekly) == 7:
        return ""
    monthly = {(item[1], (item[0] - 1) % 7) for item in fields.weekdays if isinstance(item, tuple)}
    parts = _runs(weekly, WEEKDAYS.__getitem__)
    parts += [
        f"the {_ORDINALS[week]} {WEEKDAYS[day]} of the month"
        for week, day in sorted(monthly)
        if day not in weekly
    ]
    return _join(parts)


def _counted(name: str, values: set[int]) -> str:
    return f"{name}{'s' if len(values) > 1 else ''} {_join(_runs(values, str))}"


def _runs(values: set[int], label: Callable[[int], str]) -> list[str]:
    ordered = sorted(values)
    if len(ordered) > _MAX_STEPS_LISTED:
        first, second, *_, last = ordered
        if second - first > 1 and ordered == list(range(first, last + 1, second - first)):
            return [f"{label(first)}, {label(second)} ... {label(last)}"]
    parts: list[str] = []
    for start in (value for value in ordered if value - 1 not in values):
        end = next(value for value in ordered if value >= start and value + 1 not in values)
        parts += (
            [f"{label(start)} through {label(end)}"] if end - start > 1 else map(label, range(start, end + 1))
        )
    return parts


def _join(parts: Iterable[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last
