"""Which runs a wrong and stepped clock must and must not cause. It shares no code with the runner."""

from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
# Each schedule, whether it follows the clock through daylight saving, and the wall times that it names.
SCHEDULES = {
    "0 * * * *": (True, lambda wall: wall.minute == 0),
    "*/15 1-2 * * *": (True, lambda wall: wall.hour in (1, 2)),
    "30 2 * * *": (False, lambda wall: (wall.hour, wall.minute) == (2, 30)),
    "45 1,23 * * *": (False, lambda wall: wall.hour in (1, 23) and wall.minute == 45),
    "0 0 * * *": (False, lambda wall: (wall.hour, wall.minute) == (0, 0)),
    "15 2 * * SUN": (False, lambda wall: (wall.weekday(), wall.hour, wall.minute) == (6, 2, 15)),
}
# Of a longer row of missed times, the history need count only this many.
COUNTED = 60
_QUARTER = timedelta(minutes=15)


class Stretch(NamedTuple):
    """A time in which the server was up and the clock went steadily."""

    start: int
    # The clock's reading when the server first looked at it.
    noticed: int
    end: int
    is_right: bool
    # The clock's reading at each start of a command, by task.
    runs: dict
    # By task: how many due times its history gained as missed.
    missed: dict


@cache
def _due_on(expression, zone, day):
    """Found by walking through a UTC day in quarters of an hour."""
    follows_clock, names = SCHEDULES[expression]
    found = []
    for moment in range(day * DAY, (day + 1) * DAY, 15 * MINUTE):
        before, now = (datetime.fromtimestamp(at / 1000, zone) for at in (moment - 15 * MINUTE, moment))
        quarters = (now.replace(tzinfo=None) - before.replace(tzinfo=None)) // _QUARTER
        skipped = [now.replace(tzinfo=None) - back * _QUARTER for back in range(1, quarters)]
        if names(now) if follows_clock else (names(now) and not now.fold) or any(map(names, skipped)):
            found.append(moment)
    return found


def due_between(expression, zone, after, until):
    days = range(after // DAY, until // DAY + 1)
    return [due for day in days for due in _due_on(expression, zone, day) if after < due <= until]


def latest_due(expression, zone, reading):
    return next(
        due[-1] for days in (1, 8) if (due := due_between(expression, zone, reading - days * DAY, reading))
    )


def count_due(expression, zone, after, until):
    """Up to COUNTED."""
    found = []
    while after < until and len(found) < COUNTED:
        found += due_between(expression, zone, after, min(until, after + DAY))
        after += DAY
    return min(len(found), COUNTED)


def check(task, expression, zone, catches_up, stretches):
    """Fails at a wrong run. Gives the places where the history miscounts the times that were missed."""
    since_correction, on_a_right_clock, ends, miscounts = set(), set(), [], []
    highest = previous_end = right_end = stretches[0].start
    for stretch in stretches:
        if stretch.start < highest - 3 * HOUR:
            since_correction, highest = set(), stretch.start
        readings = stretch.runs.get(task, [])
        for reading in readings:
            due = latest_due(expression, zone, reading)
            where = f"{task} in {zone} at {datetime.fromtimestamp(reading / 1000, zone)}"
            assert due not in since_correction, f"a double run or a burst: {where}"
            assert not (stretch.is_right and due in on_a_right_clock), f"a double run: {where}"
            assert reading - due <= MINUTE or (catches_up and reading - stretch.start <= MINUTE), where
            since_correction.add(due)
            if stretch.is_right:
                on_a_right_clock.add(due)

        # What the clock has passed before is not owed again, unless it was then over three hours ahead.
        passed = max((end for end in ends if end <= stretch.start + 3 * HOUR), default=0)
        for due in due_between(expression, zone, max(passed, stretch.noticed), stretch.end):
            assert due in readings, f"a stall: {task} in {zone} at {datetime.fromtimestamp(due / 1000, zone)}"
        where = f"{task} in {zone} at {datetime.fromtimestamp(stretch.noticed / 1000, zone)}"
        owed_from, latest = max(passed, previous_end), latest_due(expression, zone, stretch.noticed)
        if latest > owed_from and (catches_up or stretch.noticed - latest <= MINUTE):
            assert stretch.noticed in readings, f"no catching up: {where}"
        # Times that only a wrong clock has passed before may be shown as missed, and need not be.
        fewest, most = (
            0 if catches_up else count_due(expression, zone, after, stretch.noticed - MINUTE - 1)
            for after in (owed_from, max(right_end, previous_end))
        )
        if not min(fewest, most) <= (shown := min(stretch.missed[task], COUNTED)) <= most:
            miscounts.append(f"{shown} shown as missed, and not {fewest} to {most}: {where}")
        right_end = stretch.end if stretch.is_right else right_end
        ends.append(stretch.end)
        highest, previous_end = max(highest, stretch.end), stretch.end
    return miscounts
