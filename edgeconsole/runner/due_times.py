"""Which schedules are due, on a clock that may be wrong and may be stepped."""

from __future__ import annotations

import os
from contextlib import suppress

from edgeconsole.runner.claims import Claim
from edgeconsole.runner.plan import Plan, Schedule
from edgeconsole.runner.records import Plain

# A due time is started up to this late.
MISFIRE_MS = 60_000
# A due time that the clock walks up to is claimed sooner than this. A later one was reached by a step.
STEP_MS = 2000
# A clock that goes back by more than this was wrong before, so its times are not waited for again.
CORRECTION_MS = 3 * 3_600_000
_EARLIER_MARKS_KEPT = 8
# Times are worked out ahead, so that most wakes need no cron library.
_AHEAD_MS = 2 * 3_600_000
_MAX_AHEAD = 128
# Shared among the schedules, so that a step of years is not counted out minute by minute.
_MAX_COUNTED = 2000


class Passed(Plain):
    """A schedule's times that the clock has passed, oldest first."""

    schedule: Schedule
    times_ms: list[int]
    # If not, there were more than could be counted.
    is_whole: bool
    until_ms: int
    # Whether one of those that were not counted is recent enough to start.
    has_recent: bool = False

    def may_start(self, now_ms: int) -> bool:
        return (self.until_ms if self.has_recent else self.times_ms[-1]) >= now_ms - MISFIRE_MS


def next_time(schedule: Schedule, local_zone: str, after_ms: int) -> int | None:
    """Raises ValueError if the zone cannot be loaded."""
    from edgeconsole.cron.schedule import next_due

    expression, zone, jitter_ms = schedule
    found = next_due(expression, local_zone if zone == "local" else zone, after_ms - jitter_ms)
    return None if found is None else found + jitter_ms


class DueTimes:
    def __init__(self, plan: Plan, claim: Claim, now_ms: int) -> None:
        from edgeconsole.cron import zones

        self.claim = claim
        self.next_ms: int | None = None
        # The clock's reading at the last look.
        self.seen_ms = now_ms
        self.zone = ""
        self.zone_files = (zones.TZ_FILE, zones.LOCALTIME_FILE)
        self.zone_signs: tuple[object, ...] = ()
        # Schedules whose zone cannot be loaded, and why.
        self.stalled: dict[Schedule, str] = {}
        self._plan = plan
        self._ahead: dict[Schedule, list[int]] = {}

    def follow(self, now_ms: int) -> bool:
        """Follow the system's zone, and a clock that went back. Says whether either moved the times."""
        claim, has_moved = self.claim, now_ms < self.seen_ms - STEP_MS
        if now_ms < claim.mark_ms - CORRECTION_MS:
            claim.earlier_marks_ms = [*claim.earlier_marks_ms, claim.mark_ms][-_EARLIER_MARKS_KEPT:]
            claim.mark_ms, has_moved = now_ms, True
        if has_moved:
            self._ahead = {schedule: self._times_after(schedule, now_ms - 1) for schedule in self._ahead}
        signs = self.zone_signs
        # A want of descriptors is no change of zone.
        with suppress(OSError):
            signs = self._read_zone_signs()
        if signs != self.zone_signs:
            from edgeconsole.cron import zones

            if (zone := zones.local_zone_name()) != self.zone:
                self.zone, has_moved = zone, True
                for schedule, times in self._ahead.items():
                    if schedule[1] == "local":
                        # A time that is already due stays due.
                        times[:] = [at for at in times if at <= now_ms] + self._times_after(schedule, now_ms)
            self.zone_signs = signs
        self.seen_ms = now_ms
        if has_moved:
            self.follow_plan(now_ms)
        return has_moved

    def follow_plan(self, now_ms: int) -> None:
        """Work out the schedules that are new, and try the stalled ones again."""
        schedules = self._plan.schedules
        for schedule in self._ahead.keys() - schedules.keys() | self.stalled.keys():
            self._ahead.pop(schedule, None)
            self.stalled.pop(schedule, None)
        for schedule in schedules.keys() - self._ahead.keys():
            self._ahead[schedule] = self._times_after(schedule, min(self._since_ms(schedule), now_ms) - 1)
        self._find_next()

    def take(self, now_ms: int) -> list[Passed]:
        """Move on past `now_ms`. Claim that before starting anything."""
        if self.next_ms is None or self.next_ms > now_ms:
            return []
        self._resume_from_earlier_mark(self.next_ms, now_ms)
        due = {schedule: times for schedule, times in self._ahead.items() if times and times[0] <= now_ms}
        found, moved = [], {}
        for schedule, times in due.items():
            moved[schedule] = [at for at in times if at > now_ms] or self._times_after(schedule, now_ms)
            passed = Passed(schedule, [at for at in times if at <= now_ms], True, now_ms)
            if times[-1] < now_ms:
                self._count_on(passed, max(10, _MAX_COUNTED // len(due)))
            found.append(passed)
        # Only now, so that a failure above loses no time.
        self._ahead |= moved
        self._find_next()
        return found

    def next_of(self, schedule: Schedule) -> int | None:
        return next(iter(self._ahead.get(schedule, ())), None)

    def between(self, schedule: Schedule, after_ms: int, until_ms: int) -> Passed:
        """A schedule's times in a stretch that is over."""
        passed = Passed(schedule, [after_ms], True, until_ms)
        self._count_on(passed, max(10, _MAX_COUNTED // len(self._plan.tasks)))
        del passed.times_ms[0]
        return passed

    def narrowed(self, passed: Passed, earliest_ms: int) -> Passed:
        """Without the times before `earliest_ms`."""
        times = [at_ms for at_ms in passed.times_ms if at_ms >= earliest_ms]
        if not (times or passed.is_whole):
            return self.between(passed.schedule, min(earliest_ms - 1, passed.until_ms), passed.until_ms)
        return Passed(passed.schedule, times, passed.is_whole, passed.until_ms, passed.has_recent)

    def _since_ms(self, schedule: Schedule) -> int:
        return min(since_ms for _, since_ms, _ in self._plan.schedules[schedule].values()) + schedule[2]

    def _count_on(self, passed: Passed, limit: int) -> None:
        times, until_ms = passed.times_ms, passed.until_ms
        while (found := self._next(passed.schedule, times[-1])) is not None and found <= until_ms:
            if len(times) >= limit:
                recent_ms = self._next(passed.schedule, until_ms - MISFIRE_MS - 1)
                passed.is_whole, passed.has_recent = False, recent_ms is not None and recent_ms <= until_ms
                return
            times.append(found)

    def _resume_from_earlier_mark(self, due_ms: int, now_ms: int) -> None:
        """The clock was far behind and is right again, as when the last run rebooted the box."""
        if now_ms - due_ms <= STEP_MS:
            return
        latest_ms = now_ms + (CORRECTION_MS if now_ms - due_ms > MISFIRE_MS else 0)
        claim = self.claim
        if marks := [mark for mark in claim.earlier_marks_ms if due_ms <= mark <= latest_ms]:
            claim.mark_ms = max(marks)
            claim.earlier_marks_ms = [mark for mark in claim.earlier_marks_ms if mark not in marks]
            self._ahead = {schedule: self._times_after(schedule, 0) for schedule in self._ahead}

    def _times_after(self, schedule: Schedule, after_ms: int) -> list[int]:
        times = [after_ms := max(after_ms, self.claim.mark_ms)]
        limit = max(2, min(_MAX_AHEAD, 8 * _MAX_AHEAD // (len(self._plan.schedules) or 1)))
        while len(times) <= limit and (len(times) < 3 or times[-1] < after_ms + _AHEAD_MS):
            if (found := self._next(schedule, times[-1])) is None:
                break
            times.append(found)
        return times[1:]

    def _next(self, schedule: Schedule, after_ms: int) -> int | None:
        try:
            return next_time(schedule, self.zone, after_ms)
        except ValueError as error:
            self.stalled[schedule] = str(error)
            return None

    def _find_next(self) -> None:
        self.next_ms = min((times[0] for times in self._ahead.values() if times), default=None)

    def _read_zone_signs(self) -> tuple[object, ...]:
        """What changes when the system's zone does: /etc/TZ's line, and which file /etc/localtime is."""
        line, stamp = b"", None
        with (
            suppress(FileNotFoundError, PermissionError, IsADirectoryError),
            open(self.zone_files[0], "rb") as file,
        ):
            line = file.readline().rstrip(b"\n").replace(b"\0", b"")
        with suppress(OSError):
            found = os.stat(self.zone_files[1])
            stamp = (found.st_ino, found.st_mtime_ns)
        # Following the link is slow, and it leads where it did as long as it leads to the same file.
        is_same_file = stamp is not None and stamp in self.zone_signs
        target = self.zone_signs[1] if is_same_file else os.path.realpath(self.zone_files[1])
        return os.fsdecode(line), target, stamp, os.environ.get("TZ")
