"""POSIX TZ strings, such as CST-8 and CET-1CEST,M3.5.0,M10.5.0/3.

`zoneinfo` can read them, but it is slow to import, and is a day off for some rules that count days.
"""

import re
from datetime import date, datetime, timedelta, timezone, tzinfo

_ABBREVIATION = r"[A-Za-z]{3,}|<[A-Za-z0-9+-]{3,}>"
_MINUTES = r"(?::[0-5][0-9]){0,2}"
_OFFSET = rf"[+-]?(?:[01]?[0-9]|2[0-3]){_MINUTES}"
_CHANGE = rf"(?:M[0-9]{{1,2}}\.[1-5]\.[0-6]|J?[0-9]{{1,3}})(?:/[+-]?[0-9]{{1,3}}{_MINUTES})?"
_STANDARD = f"(?P<name>{_ABBREVIATION})(?P<offset>{_OFFSET})"
_SUMMER = (
    f"(?P<summer_name>{_ABBREVIATION})(?P<summer_offset>{_OFFSET})?,(?P<start>{_CHANGE}),(?P<end>{_CHANGE})"
)
_DAY_SECONDS = 86_400
_EPOCH = datetime(1970, 1, 1)
_SECOND = timedelta(seconds=1)
# Well-known abbreviations, by how many whole hours they are west and east of UTC.
_WESTERN = {
    3: "ADT ART BRT NST",
    4: "AST EDT",
    5: "CDT EST",
    6: "CST MDT",
    7: "MST PDT",
    8: "PST",
    9: "AKST",
    10: "HST",
}
_EASTERN = {
    1: "BST CET WAT",
    2: "CAT CEST EET SAST",
    3: "EAT EEST MSK",
    5: "IST PKT",
    7: "ICT WIB",
    8: "AWST CST HKT MYT PHT PST SGT",
    9: "ACST JST KST",
    10: "AEST",
    12: "NZST",
}


def parse(rule: str) -> tzinfo | None:
    """None unless `rule` is such a string, and a usable one."""
    match = _match(rule)
    if match is None:
        return None
    offset = -_seconds(match["offset"])
    standard = timezone(offset * _SECOND, match["name"].strip("<>"))
    if not match["summer_name"]:
        return standard
    summer_offset = -_seconds(match["summer_offset"]) if match["summer_offset"] else offset + 3600
    try:
        summer = timezone(summer_offset * _SECOND, match["summer_name"].strip("<>"))
        zone = _SeasonalZone(standard, summer, match["start"], match["end"])
        zone.utcoffset(_EPOCH)
    except ValueError:
        return None
    return zone


def check_sign(rule: str) -> None:
    """Raises ValueError for a string whose writer may have counted eastwards, as people do."""
    match = _match(rule)
    if match is None or not _is_sign_doubtful(match["name"].upper(), match["offset"]):
        return
    name, written, size = match["name"], match["offset"], match["offset"].lstrip("+-")
    hours, _, minutes = size.partition(":")
    digits = f"{int(hours):02}{minutes[:2]}"
    # The rules of summer time stay. An offset of its own would have the same doubt.
    summer = f"{match['summer_name']},{match['start']},{match['end']}" if match["summer_name"] else ""
    east = name if _is_known(_EASTERN, name.upper(), size) else f"<+{digits}>"
    west = name if _is_known(_WESTERN, name.upper(), size) else f"<-{digits}>"
    side = "east" if written.startswith("-") else "west"
    raise ValueError(
        f"time zone {rule!r} is ambiguous, as POSIX takes {written} to be {side} of UTC (China is CST-8): "
        f"write '{east}-{size}{summer}' for UTC+{size}, "
        f"'{west}{size}{summer}' for UTC-{size}, or a name such as Asia/Shanghai"
    )


def _match(rule: str) -> re.Match[str] | None:
    return re.fullmatch(f"{_STANDARD}(?:{_SUMMER})?", rule) if len(rule) <= 128 else None


def _is_sign_doubtful(name: str, offset: str) -> bool:
    if not _seconds(offset):
        return False
    if name in ("UTC", "GMT"):
        return True
    is_west = not offset.startswith("-")
    if name.startswith(("<+", "<-")):
        return is_west == name.startswith("<+")
    this_side, other_side = (_WESTERN, _EASTERN) if is_west else (_EASTERN, _WESTERN)
    if _is_known(this_side, name, offset):
        return False
    return offset.startswith("+") or _is_known(other_side, name, offset)


def _is_known(side: dict[int, str], name: str, offset: str) -> bool:
    return name in side.get(abs(_seconds(offset)) // 3600, "").split()


def _seconds(text: str) -> int:
    """Of [+-]HH[:MM[:SS]]."""
    size = sum(
        int(part) * unit for part, unit in zip(text.lstrip("+-").split(":"), (3600, 60, 1), strict=False)
    )
    return -size if text.startswith("-") else size


class _SeasonalZone(tzinfo):
    def __init__(self, standard: timezone, summer: timezone, start: str, end: str) -> None:
        self._standard, self._summer = standard, summer
        self._start, self._end = start, end
        self._changes: dict[int, list[tuple[int, bool]]] = {}

    def utcoffset(self, moment: datetime | None) -> timedelta | None:
        return None if moment is None else self._at_wall_time(moment).utcoffset(None)

    def dst(self, moment: datetime | None) -> timedelta | None:
        offset = self.utcoffset(moment)
        return None if offset is None else offset - self._standard.utcoffset(None)

    def tzname(self, moment: datetime | None) -> str | None:
        return None if moment is None else self._at_wall_time(moment).tzname(None)

    def fromutc(self, moment: datetime) -> datetime:
        season = self._at(_epoch_seconds(moment), moment.year)
        local = moment + season.utcoffset(None)
        return local if self._at_wall_time(local) is season else local.replace(fold=1)

    def _at_wall_time(self, moment: datetime) -> timezone:
        """PEP 495: around a change, fold 0 means the season before it, and fold 1 the one after."""
        offsets = _offset_seconds(self._standard), _offset_seconds(self._summer)
        return self._at(_epoch_seconds(moment) - (min(offsets) if moment.fold else max(offsets)), moment.year)

    def _at(self, seconds: int, year: int) -> timezone:
        if year not in self._changes:
            # A change near New Year may belong to a neighbouring year's rule.
            years = range(max(year - 1, 1), min(year + 1, 9999) + 1)
            starts = [
                (_wall_seconds(self._start, each) - _offset_seconds(self._standard), True) for each in years
            ]
            ends = [(_wall_seconds(self._end, each) - _offset_seconds(self._summer), False) for each in years]
            self._changes = {year: sorted(starts + ends)}
        changes = self._changes[year]
        is_summer = next((starts for at, starts in reversed(changes) if at <= seconds), not changes[0][1])
        return self._summer if is_summer else self._standard


def _wall_seconds(change: str, year: int) -> int:
    """When a change such as M3.5.0/3 happens, by the clock before it. Raises ValueError for a bad one."""
    day, _, time = change.partition("/")
    seconds = _seconds(time or "2")
    if abs(seconds) >= 7 * _DAY_SECONDS:
        raise ValueError(change)
    return (_ordinal(day, year) - _EPOCH.toordinal()) * _DAY_SECONDS + seconds


def _ordinal(day: str, year: int) -> int:
    if day.startswith("M"):
        month, week, weekday = map(int, day[1:].split("."))
        first = date(year, month, 1).toordinal()
        # Ordinals are 0 modulo 7 on Sundays. Week 5 is the last, which may be the fourth.
        found = first + (weekday - first) % 7 + 7 * (week - 1)
        last = date(year, 12, 31).toordinal() if month == 12 else date(year, month + 1, 1).toordinal() - 1
        return found - 7 if found > last else found
    number = int(day.removeprefix("J"))
    if number > 365 or (day.startswith("J") and not number):
        raise ValueError(day)
    if day.startswith("J"):
        # Counts from 1 and never counts February 29, so it is the same date in every year.
        return (date(2001, 1, 1) + timedelta(days=number - 1)).replace(year=year).toordinal()
    return date(year, 1, 1).toordinal() + number


def _epoch_seconds(moment: datetime) -> int:
    return (moment.replace(tzinfo=None) - _EPOCH) // _SECOND


def _offset_seconds(season: timezone) -> int:
    return season.utcoffset(None) // _SECOND
