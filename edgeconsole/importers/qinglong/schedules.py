"""A job's schedules, read as the scheduler that ran them reads them: BusyBox's crond, or the panel's own."""

import re
from contextlib import suppress

from msgspec import Struct

from edgeconsole.cron.schedule import describe, next_due
from edgeconsole.importers.preview import BOOT
from edgeconsole.importers.qinglong.database import Row
from edgeconsole.importers.qinglong.panel import json_column, text_column
from edgeconsole.importers.timing import busybox_schedule
from edgeconsole.qinglong.schedules import node_schedule

# How many due times are compared, to tell whether two readings of a schedule differ.
_COMPARED_TIMES = 64


class _Extra(Struct):
    schedule: str


def schedules_of(row: Row, has_crond: bool, notes: list[str]) -> list[str]:
    """Adds to `notes`."""
    main = text_column(row, "schedule") or "@once"
    extras = [extra.schedule.strip() for extra in json_column(row, "extra_schedules", list[_Extra]) or ()]
    if extras and main.startswith(("@once", "@boot")):
        notes.append(f"QingLong ignored its extra schedules, because of {main}; here they count")
    schedules = []
    for text in [main, *extras]:
        try:
            if text.startswith("@boot"):
                schedules.append(BOOT)
            elif text.startswith("@once"):
                continue
            elif has_crond and len(text.split()) == 5 and not extras:
                schedules += _crond_schedule(text, notes)
            else:
                schedules += _own_schedule(text, notes)
        except ValueError as error:
            notes.append(f"the schedule '{text}' is left out: {error}")
    return list(dict.fromkeys(schedules))


def _own_schedule(text: str, notes: list[str]) -> list[str]:
    expressions = node_schedule(text)
    if expressions != [" ".join(text.split())]:
        notes.append(f"QingLong's scheduler runs '{text}' {_in_words(expressions)}; that is kept")
    return expressions


def _crond_schedule(text: str, notes: list[str]) -> list[str]:
    """In the standard image, BusyBox runs a lone schedule of five fields."""
    if re.search(r"[?#]|(?<![uU])[lL]|(^|\s)/", text):
        notes.append(f"the crond of QingLong's standard image cannot read '{text}'; here it runs as written")
        return node_schedule(text)
    expression, differences = busybox_schedule(text.split())
    notes += differences
    with suppress(ValueError):
        others = node_schedule(text)
        if others != [expression] and _due_times(others) != _due_times([expression]):
            notes.append(
                f"QingLong's Debian image runs '{text}' {_in_words(others)}: for that, add --image debian"
            )
    return [expression]


def _due_times(expressions: list[str]) -> list[int]:
    """From a fixed moment, so that a preview says the same on every day."""
    times = set()
    for expression in expressions:
        due_ms = 0
        for _ in range(_COMPARED_TIMES):
            times.add(due_ms := next_due(expression, "UTC", due_ms) or due_ms)
    return sorted(times)[:_COMPARED_TIMES]


def _in_words(expressions: list[str]) -> str:
    return ", and ".join(words[0].lower() + words[1:] for words in map(describe, expressions))
