"""Which runs a wrong and stepped clock must and must not cause. It shares no code with the scheduler."""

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
_QUARTER = timedelta(minutes=15)


class Stretch(NamedTuple):
    """A time in which the server was up and the clock went steadily."""

    start: int
    end: int
    is_right: bool
    # The clock's reading at each start of a command, by task.
    runs: dict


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


def check(task, expression, zone, catches_up, stretches):
    since_correction, on_a_right_clock, ends = set(), set(), []
    highest = previous_end = stretches[0].start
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
        for due in due_between(expression, zone, max(passed, stretch.start + MINUTE), stretch.end):
            assert due in readings, f"a stall: {task} in {zone} at {datetime.fromtimestamp(due / 1000, zone)}"
        missed = latest_due(expression, zone, stretch.start)
        if catches_up and missed > max(passed, previous_end) and stretch.end - stretch.start > MINUTE:
            assert readings and readings[0] - stretch.start <= MINUTE, f"no catching up: {task} in {zone}"
        ends.append(stretch.end)
        highest, previous_end = max(highest, stretch.end), stretch.end
