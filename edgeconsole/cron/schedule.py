"""Cron expressions: checking them, reading them aloud, and finding when they are next due.

cronsim matches wall-clock times only. Daylight saving is applied here, because cronsim keeps Debian's rule to
five-field expressions and can answer with a past time from inside a repeated hour.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

from edgeconsole.cron.zones import load_zone

NAMED = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_FIELD_VALUES = {
    "second": "0-59",
    "minute": "0-59",
    "hour": "0-23",
    "day-of-month": "1-31, L or LW",
    "month": "1-12 or JAN-DEC",
    "day-of-week": "0-7 or SUN-SAT",
}
# The lowest and highest value of each field.
_FIELD_ENDS = ((0, 59), (0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
_FIELD_CHARACTERS = frozenset("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz*?,/#-")
_MAX_FIELD_LENGTH = 128
_EPOCH = datetime(1970, 1, 1)
_SECOND = timedelta(seconds=1)


@lru_cache(maxsize=64)
def normalize(expression: str) -> str:
    """The spelling of an expression to store. Raises ValueError if it is malformed or never due."""
    from cronsim import CronSim, CronSimError

    text = " ".join(expression.split())
    if text.startswith("@"):
        if text.lower() in NAMED:
            return text.lower()
        if text.lower() in ("@reboot", "@boot"):
            raise ValueError(f"{text} is not a time: use the event boot instead (--on boot)")
        raise ValueError(f"unknown schedule {text[:40]!r}: the names are {', '.join(NAMED)}")

    text = _with_sunday_last(text)
    fields = _fields(text)
    if len(fields) != 6:
        raise ValueError(
            "a schedule has 5 fields (minute hour day month weekday), or 6 with seconds first, "
            f"as in '30 4 * * *'; this one has {len(fields)}"
        )
    # One at a time, so that the message can quote the field at fault.
    for position, ((name, values), field) in enumerate(zip(_FIELD_VALUES.items(), fields, strict=True)):
        if len(field) > _MAX_FIELD_LENGTH:
            raise ValueError(f"the {name} field is over {_MAX_FIELD_LENGTH} characters: use ranges")
        if not _is_valid(position, field):
            rising = ",".join(_rising(position, term) for term in field.split(","))
            advice = (
                f"a range must rise, so write {rising}"
                if _is_valid(position, rising)
                else f"use {values}, *, a list (1,5), a rising range (1-5) or a step (*/5)"
            )
            raise ValueError(f"the {name} field cannot be {field!r}: {advice}")
    try:
        next(CronSim(" ".join(fields), _EPOCH))
    except (CronSimError, StopIteration):
        raise ValueError(f"{text!r} is never due: no date fits its day, month and weekday fields") from None
    return text


def describe(expression: str) -> str:
    """The expression in English."""
    from cronsim import CronSim

    from edgeconsole.cron import english

    return english.describe(CronSim(" ".join(_fields(normalize(expression))), _EPOCH))


def next_due(expression: str, zone: str, after_ms: int) -> int | None:
    """The first due time strictly after `after_ms`, in epoch milliseconds, or None if there is none.

    Debian's daylight-saving rule: a schedule whose minute or hour starts with `*` follows the clock
    wherever it goes. Any other runs once in a repeated hour, and at the change if its time is skipped.
    """
    fields = _fields(expression)
    rules = load_zone(zone)
    after = after_ms // 1000
    follows_clock = fields[1].startswith("*") or fields[2].startswith("*")
    now = datetime.fromtimestamp(after, rules)

    if follows_clock and (repeat := int(now.replace(fold=1).timestamp())) > after:
        # The clock is about to go back, so wall times that have passed will come again.
        change = _change_between(after, repeat, rules)
        due = _first_due(fields, rules, now, after, follows_clock)
        if due is None or due >= change:
            restart = datetime.fromtimestamp(change, rules) - _SECOND
            due = _first_due(fields, rules, restart, change - 1, follows_clock)
    else:
        due = _first_due(fields, rules, now, after, follows_clock)
    return None if due is None else due * 1000


def _fields(expression: str) -> list[str]:
    """Six fields as cronsim reads them: seconds first, and `?` spelled as `*`."""
    fields = NAMED.get(expression, expression).split()
    if len(fields) == 5:
        fields.insert(0, "0")
    return ["*" if field == "?" and index in (3, 5) else field for index, field in enumerate(fields)]


def _with_sunday_last(text: str) -> str:
    """SAT-SUN as SAT-7, since SUN is 0 and a range must rise."""
    import re

    others, space, weekdays = text.rpartition(" ")
    return others + space + re.sub(r"(?i)\b([1-6]|MON|TUE|WED|THU|FRI|SAT)-(SUN|0)\b", r"\1-7", weekdays)


@lru_cache(maxsize=256)
def _is_valid(position: int, field: str) -> bool:
    from cronsim import CronSim, CronSimError

    fields = ["0", "0", "0", "*", "*", "*"]
    fields[position] = field
    try:
        CronSim(" ".join(fields), _EPOCH)
    except CronSimError:
        return False
    return _FIELD_CHARACTERS.issuperset(field)


def _rising(position: int, term: str) -> str:
    """A range that wraps round, such as 22-2, as two that do not."""
    start, dash, end = term.partition("-")
    if not (dash and start.isalnum() and end.isalnum()) or _is_valid(position, term):
        return term
    lowest, highest = _FIELD_ENDS[position]
    return f"{start}-{highest},{lowest}-{end}"


def _first_due(
    fields: list[str], rules: tzinfo, start: datetime, after: int, follows_clock: bool
) -> int | None:
    walls = _wall_times(fields, start)
    # The last year ends the search for a schedule that names nothing but times which daylight saving skips.
    while (wall := next(walls, None)) and wall.year <= start.year + 50:
        first = int(wall.replace(tzinfo=rules).timestamp())
        second = int(wall.replace(tzinfo=rules, fold=1).timestamp())
        if second < first:  # PEP 495: this wall time is skipped
            change = _change_between(second, first, rules)
            moments = [] if follows_clock else [change]
            # So are all up to the end of the gap, and there may be one for each second.
            walls = _wall_times(fields, max(wall, _wall(datetime.fromtimestamp(change, rules)) - _SECOND))
        else:
            moments = [first, second] if follows_clock else [first]
        for moment in moments:
            if moment > after:
                return moment
    return None


def _wall(moment: datetime) -> datetime:
    return moment.replace(tzinfo=None, fold=0)


def _wall_times(fields: list[str], start: datetime) -> Iterator[datetime]:
    from cronsim import CronSim, CronSimError

    try:
        yield from CronSim(" ".join(fields), _wall(start))
    except OverflowError:
        return  # The calendar ends with the year 9999.
    except CronSimError as error:
        raise ValueError(f"the schedule is not valid: {error}") from None


def _change_between(early: int, late: int, rules: tzinfo) -> int:
    """The first second after `early` that has the UTC offset of `late`."""
    offset = datetime.fromtimestamp(late, rules).utcoffset()
    while late - early > 1:
        middle = (early + late) // 2
        if datetime.fromtimestamp(middle, rules).utcoffset() == offset:
            late = middle
        else:
            early = middle
    return late
