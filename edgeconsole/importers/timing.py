"""Schedules as other crons read them, respelled so that they fall due at the same times here.

Each reader returns the expression and notes for the preview, or raises ValueError to leave the job behind.
"""

import re
from typing import NamedTuple

from edgeconsole.cron.schedule import describe, normalize
from edgeconsole.importers.preview import spell_ranges

_TERM = re.compile(r"(?:\*|([0-9a-z]+)(?:-([0-9a-z]+))?)(?:/([0-9]+))?", re.IGNORECASE | re.ASCII)


class Field(NamedTuple):
    name: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def number(self, word: str) -> int | None:
        if word.lower() in self.names:
            return self.low + self.names.index(word.lower())
        return int(word) if word.isdigit() and len(word) < 10 else None

    def everything(self) -> set[int]:
        return set(range(self.low, self.high + 1))

    def complaint(self, text: str) -> str:
        return f"the {self.name} field cannot be {text!r}: use {self.low}-{self.high}, *, a list or a range"


MINUTE = Field("minute", 0, 59)
HOUR = Field("hour", 0, 23)
DAY = Field("day", 1, 31)
MONTH = Field(
    "month", 1, 12, ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
)
WEEKDAY = Field("weekday", 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "sat"))
FIELDS = (MINUTE, HOUR, DAY, MONTH, WEEKDAY)


def debian_schedule(texts: list[str]) -> tuple[str, list[str]]:
    """Debian agrees with us, except that it passes over falling ranges and junk at the end of a field."""
    kept = [",".join(debian_terms(field, text)) for field, text in zip(FIELDS, texts, strict=True)]
    if (kept[2] or kept[4]) and "*" not in (texts[2][0], texts[4][0]):
        # Either day field may match, so one that never does leaves the other to decide.
        kept[2], kept[4] = (
            "*" if not text else f"{field.low},{text}" if text.startswith("*") else text
            for field, text in ((DAY, kept[2]), (WEEKDAY, kept[4]))
        )
    if "" in kept:
        raise ValueError(
            f"cron never matches the falling range {texts[kept.index('')]!r}: write two rising ones"
        )
    expression = normalize(" ".join(kept))
    return expression, [] if kept == texts else [_reading("Debian's cron", texts, expression)]


def debian_terms(field: Field, text: str) -> list[str]:
    """The terms of a list that take effect. Raises ValueError exactly where Debian's cron finds an error."""
    terms = []
    for term in text.split(","):
        match = _TERM.match(term)
        values = _term_values(field, match[0]) if match else None
        if match is None or values is None:
            raise ValueError(field.complaint(text))
        # Junk after a term ends the list, unless cron takes it for the start of a step or a range.
        misread = "[A-Za-z]" if match[3] else "[-/]" if match[1] and not match[2] else "/"
        if re.match(misread, term[match.end() :]):
            raise ValueError(field.complaint(text))
        if values:
            terms.append(match[0])
        if match[0] != term:
            break
    return terms


def busybox_schedule(texts: list[str]) -> tuple[str, list[str]]:
    """Keeps what BusyBox really did, except for weekday 7, where everyone who writes it means Sunday."""
    ran, meant = [], []
    for field, text in zip(FIELDS, texts, strict=True):
        ran.append(_busybox_values(field, text, forgiving=False))
        meant.append(_busybox_values(field, text, forgiving=True))
        if ran[-1] != meant[-1] and not (field is WEEKDAY and plain_values(field, text)):
            raise ValueError(
                f"{field.complaint(text)} (BusyBox overruns the field, matching more than it says)"
            )
        if not meant[-1] and field not in (DAY, WEEKDAY):
            raise ValueError(field.complaint(text))

    expression = normalize(_spell_busybox(texts, meant))
    if ran != meant:
        return expression, [
            f"BusyBox has no weekday 7, so by mistake this ran {_english(_spell_busybox(texts, ran))}; "
            f"7 now means Sunday: {_english(expression)}"
        ]
    return expression, [] if expression.split() == texts else [_reading("BusyBox", texts, expression)]


def plain_values(field: Field, text: str) -> set[int] | None:
    """What a field matches here, or None unless it keeps to the syntax that every cron shares."""
    terms = [_term_values(field, term) for term in text.split(",")]
    return {value for term in terms for value in term or ()} if all(terms) else None


def _term_values(field: Field, term: str) -> set[int] | None:
    match = _TERM.fullmatch(term)
    if match is None or (match[1] and match[3] and not match[2]):
        return None
    high = 7 if field is WEEKDAY else field.high
    first = field.number(match[1]) if match[1] else field.low
    last = field.number(match[2] or match[1]) if match[1] else high
    step = field.number(match[3] or "1")
    if first is None or last is None or not step or min(first, last) < field.low or max(first, last) > high:
        return None
    return {value % 7 if field is WEEKDAY else value for value in range(first, last + 1, step)}


def _busybox_values(field: Field, text: str, forgiving: bool) -> set[int]:
    """BusyBox walks round a ring of slots from a range's start until it lands on the end.

    The ring of days has a slot 0, which shifts `*/n`. An end that is off the ring is never met, so the walk
    goes on for 1,024 steps and the rest of the field is lost; `forgiving` stops where the writer meant it to.
    """
    base = 1 if field is MONTH else 0
    size = field.high + 1 - base
    word = "|".join(("[0-9]{1,9}", *field.names))
    pattern = re.compile(rf"(?:\*|({word})(?:-({word}|\*))?)(?:/([0-9]{{0,9}}))?", re.IGNORECASE | re.ASCII)
    values: set[int] = set()
    for term in text.split(","):
        match = pattern.match(term)
        if match is None or (match[1] and not match[2] and term[match.end(1) :].startswith("-")):
            break
        first, last = 0, size - 1
        if match[1] and match[2] != "*":
            first, last = ((field.number(end) or 0) - base for end in (match[1], match[2] or match[1]))
        if min(first, last) < 0:
            raise ValueError(field.complaint(text))
        overruns = last >= size and not forgiving
        length = (
            1024
            if overruns
            else min(last - first, 1023) + 1
            if last >= max(size, first)
            else (last - first) % size + 1
        )
        step = 1 if match[3] is None else int(match[3] or 0) or length
        values.update((first + distance) % size + base for distance in range(0, length, step))
        if overruns or match[0] != term:
            break
    return values


def _spell_busybox(texts: list[str], values: list[set[int]]) -> str:
    minute, hour, day, month, weekday = (
        _spell(field, text, each & field.everything())
        for field, text, each in zip(FIELDS, texts, values, strict=True)
    )
    # A day field whose whole ring is set drops out. If neither does, a match of either is enough.
    days, weekdays = values[2] - {0}, values[4]
    every_day, every_weekday = len(values[2]) == 32, len(weekdays) == 7
    if not (every_day or days) and (every_weekday or not weekdays):
        raise ValueError(f"BusyBox never runs this line: {DAY.complaint(texts[2])}")
    if every_day and not weekdays:
        raise ValueError(f"BusyBox never runs this line: {WEEKDAY.complaint(texts[4])}")

    if every_day or every_weekday:
        # Here the two fields narrow each other only if one starts with a star.
        if not (day.startswith("*") or weekday.startswith("*")):
            day, weekday = "*" if every_day else day, "*" if every_weekday else weekday
    elif days and weekdays:
        day = _list(days) if day.startswith("*") else day
        weekday = _list(weekdays) if weekday.startswith("*") else weekday
    else:
        day, weekday = day or "*", weekday or "*"
    return f"{minute} {hour} {day} {month} {weekday}"


def _spell(field: Field, text: str, values: set[int]) -> str:
    if plain_values(field, text) == values:
        return text
    return "*" if values == field.everything() else _list(values)


def _list(values: set[int]) -> str:
    ordered = sorted(values)
    if len(ordered) > 3 and ordered == list(range(ordered[0], ordered[-1] + 1, ordered[1] - ordered[0])):
        return f"{ordered[0]}-{ordered[-1]}/{ordered[1] - ordered[0]}".removesuffix("/1")
    return spell_ranges(values)


def _reading(cron: str, texts: list[str], expression: str) -> str:
    return f"{cron} runs '{' '.join(texts)}' {_english(expression)}; '{expression}' keeps that"


def _english(expression: str) -> str:
    text = describe(expression)
    return text[0].lower() + text[1:]
