"""Schedules as QingLong's own scheduler reads them (node-schedule 2.1.1), respelled to fall due alike here.

The two agree on every field but the days. There, node-schedule takes a field for `*` if it lists as many
values as the field has, repeats included, and takes a match of either field if neither is `*`.
"""

import re
from contextlib import suppress

from edgeconsole.cron.schedule import normalize

_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY_NAMES = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MONTH_LENGTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_TERM = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?(?:/([0-9]{1,9}))?")


def node_schedule(text: str) -> list[str]:
    """Several expressions if the days' rule depends on the month's length. Raises ValueError.

    One that node-schedule refuses, such as a range SAT-SUN, is read as any schedule here is.
    """
    fields = [f"*{field}" if field.startswith("/") else field for field in text.split()]
    if len(fields) not in (5, 6):
        return [normalize(text)]
    *times, day, month, weekday = fields
    plain_weekday, _, nth = weekday.partition("#")
    try:
        days, months = _values(day, 1, 31), _values(month, 1, 12, _MONTH_NAMES)
        weekdays = _values(plain_weekday, 0, 7, _WEEKDAY_NAMES)
    except ValueError:
        return [normalize(" ".join(fields))]
    if len(months) == 1:
        days = [each for each in days if each == "L" or int(each) <= _MONTH_LENGTHS[int(months[0]) - 1]]

    if nth and "L" in days:
        raise ValueError("the day field cannot be L while the weekday field has #: use one of the two")

    is_any_weekday = len(weekdays) == 8
    if weekday not in ("*", "?") and not re.fullmatch(r"[^*/]*[^*/7]", weekday):
        # A range that ends at 7 takes in Sunday, even if its step passes over it.
        weekday = ",".join(sorted({each if "L" in each else str(int(each) % 7) for each in weekdays}))
    rules: dict[tuple[str, str], list[str]] = {}
    for number in dict.fromkeys(months):
        if is_any_weekday:
            rule = (day, weekday if weekday == "?" else "*")
        elif len(days) >= _MONTH_LENGTHS[int(number) - 1]:
            rule = (day if day == "?" else "*", weekday)
        else:
            rule = (day.replace("*", "1-31"), weekday)
        if nth and rule[0] not in ("*", "?"):
            # The week of the month narrows the days too.
            in_week = [each for each in days if str((int(each) + 6) // 7) == nth]
            rule = (",".join(dict.fromkeys(in_week)) or "*", rule[1])
        rules.setdefault(rule, []).append(number)

    spelled = [
        " ".join([*times, rule[0], month if len(rules) == 1 else ",".join(numbers), rule[1]])
        for rule, numbers in rules.items()
    ]
    expressions = []
    for expression in spelled:
        with suppress(ValueError):
            expressions.append(normalize(expression))
    return expressions or [normalize(spelled[0])]


def _values(field: str, low: int, high: int, names: tuple[str, ...] = ()) -> list[str]:
    """With repeats."""
    for number, name in enumerate(names, low):
        field = re.sub(name, str(number), field, flags=re.IGNORECASE)
    values: list[str] = []
    for term in re.sub(r"[*?]", f"{low}-{high}", field).split(","):
        if re.fullmatch("[0-7]L" if low == 0 else "L" if high == 31 else "$.", term):
            values.append(term)
            continue
        match = _TERM.fullmatch(term)
        if match is None:
            raise ValueError(term)
        is_range = bool(match[2] or match[3])
        first, last = int(match[1]), int(match[2] or high) if is_range else int(match[1])
        if not low <= first <= last <= high:
            raise ValueError(term)
        numbers = list(range(first, last + 1, int(match[3] or 1)))
        if low == 0 and is_range and last == 7 and first:
            numbers.append(0)
        values += map(str, numbers)
    return values
