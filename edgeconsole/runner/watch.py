"""Finding the concerns that the runner can see from within."""

from __future__ import annotations

import fcntl
import os
import time
from contextlib import suppress

from edgeconsole import clock
from edgeconsole.runner import concerns
from edgeconsole.runner.concerns import Concern
from edgeconsole.runner.due_times import MISFIRE_MS
from edgeconsole.runner.log_writer import RESERVE_BYTES
from edgeconsole.runner.records import Run
from edgeconsole.runner.run_queue import MAX_COPIES, MAX_RUNNING
from edgeconsole.runner.scheduler import BOOT_SECONDS
from edgeconsole.store import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from edgeconsole.runner.runner import Runner
    from edgeconsole.runner.scheduler import Scheduler

# Less than this is a blip: a slow job, a backup that reads the database, a line that drops for a moment.
PATIENCE_SECONDS = 60
DATABASE_PATIENCE_SECONDS = 20
_SHOWN_FOR_MS = 3_600_000
_STUCK_FACTOR = 10
_STUCK_WITHOUT_HISTORY_SECONDS = 3600
FULL_DISK = "the disk that holds the data folder is full, read-only or gone"
# The bytes of its file that SQLite locks for reading and writing.
_SQLITE_LOCKS = (512, 0x40000000)


class Watch:
    def __init__(self) -> None:
        # The monotonic time at which something will have lasted long enough to be a concern.
        self.look_at = float("inf")
        # By run: when it first made its own schedule skip a time.
        self.blocking_since: dict[str, float] = {}
        self._is_data_disk_writable = self._is_runtime_disk_writable = True

    def check_surroundings(self, runner: Runner, scheduler: Scheduler) -> bool:
        """Says whether all is well. Routine runs seldom use the database, so its troubles are looked for."""
        places, notes = runner.places, runner.notes
        was_writable, self._is_data_disk_writable = (
            self._is_data_disk_writable,
            files.takes_writes(places.data),
        )
        if self._is_data_disk_writable and not was_writable:
            runner.books.notice_change()
        if scheduler.times.stalled:
            scheduler.times.follow_plan(clock.now_ms())
        self._is_runtime_disk_writable = places.runtime == places.data or files.takes_writes(places.runtime)
        if not scheduler.is_claim_durable:
            scheduler.claim()
        if not notes.is_in_place:
            notes.rewrite()
        runner.queue.must_store |= not scheduler.is_claim_durable or _is_in_doubt(places.database)
        is_writable = self._is_data_disk_writable and self._is_runtime_disk_writable
        return (
            is_writable and scheduler.is_claim_durable and notes.is_in_place and not scheduler.times.stalled
        )

    def note_output(self, runner: Runner, run: Run, is_lost: bool, *, is_written: bool) -> None:
        now_ms = clock.now_ms()
        if is_lost:
            runner.raised.hold(
                Concern("output_lost", now_ms, *run.key, run.id, until_ms=now_ms + _SHOWN_FOR_MS)
            )
        elif is_written and runner.raised.all:
            with suppress(OSError):
                if files.free_bytes(runner.places.logs) > 4 * RESERVE_BYTES:
                    runner.raised.release("output_lost")

    def find(self, runner: Runner, scheduler: Scheduler, now_ms: int) -> list[Concern]:
        self.look_at = float("inf")
        return [
            *self._storage(runner, scheduler, now_ms),
            *self._clock(runner, scheduler, now_ms),
            *self._runs(runner, now_ms),
            *self._stuck(runner, now_ms),
            *self._alerts(runner, now_ms),
        ]

    def _has_lasted(self, since: float, seconds: float) -> bool:
        if time.monotonic() >= since + seconds:
            return True
        self.look_at = min(self.look_at, since + seconds)
        return False

    def _storage(self, runner: Runner, scheduler: Scheduler, now_ms: int) -> Iterator[Concern]:
        trouble, places = runner.books.trouble, runner.places
        if trouble is not None and self._has_lasted(
            trouble.since, DATABASE_PATIENCE_SECONDS * trouble.may_pass
        ):
            yield Concern("database", _wall_ms(trouble.since, now_ms), detail=trouble.reason)
        elif not self._is_data_disk_writable:
            yield Concern("database", now_ms, detail=FULL_DISK)
        if not scheduler.is_claim_durable:
            yield Concern("claims", now_ms)
        if places.runtime != places.data and not (
            self._is_runtime_disk_writable and runner.notes.is_in_place
        ):
            yield Concern("runtime", now_ms)

    def _clock(self, runner: Runner, scheduler: Scheduler, now_ms: int) -> Iterator[Concern]:
        behind_ms = scheduler.times.claim.mark_ms - now_ms
        if behind_ms > MISFIRE_MS and self._has_lasted(
            time.monotonic() - clock.uptime_seconds(), BOOT_SECONDS
        ):
            self.look_at = min(self.look_at, time.monotonic() + PATIENCE_SECONDS)
            yield Concern("clock_behind", now_ms, detail=concerns.span(behind_ms))
        for schedule, reason in scheduler.times.stalled.items():
            for project, task_id in runner.plan.schedules.get(schedule, ()):
                yield Concern("zone", now_ms, project, task_id, detail=reason)

    def _runs(self, runner: Runner, now_ms: int) -> Iterator[Concern]:
        copies: dict[tuple[str, str], int] = {}
        for live in runner.children.live.values():
            run = live.run
            copies[run.key] = copies.get(run.key, 0) + 1
            if copies[run.key] == MAX_COPIES:
                yield Concern("ceiling", now_ms, *run.key, detail=f"{MAX_COPIES} copies at once")
            if live.is_losing_output:
                yield Concern("output_lost", now_ms, *run.key, run.id)
        if len(runner.children.live) >= MAX_RUNNING:
            busiest = max(copies, key=copies.__getitem__)
            yield Concern("ceiling", now_ms, *busiest, detail=f"{MAX_RUNNING} runs at once on this box")

    def _stuck(self, runner: Runner, now_ms: int) -> Iterator[Concern]:
        """Also a run that waits, for a retry or its group."""
        runs = runner.queue.runs
        self.blocking_since = {
            run_id: since for run_id, since in self.blocking_since.items() if run_id in runs
        }
        for run_id, since in self.blocking_since.items():
            results = runner.queue.results.get(runs[run_id].key)
            seconds: float = _STUCK_WITHOUT_HISTORY_SECONDS
            if results is not None and results.usual_ms is not None:
                seconds = max(PATIENCE_SECONDS, _STUCK_FACTOR * results.usual_ms / 1000)
            if self._has_lasted(since, seconds):
                yield Concern("stuck", _wall_ms(since, now_ms), *runs[run_id].key, run_id=run_id)

    def _alerts(self, runner: Runner, now_ms: int) -> Iterator[Concern]:
        for key in runner.plan.alerts:
            results, waiting = runner.queue.results.get(key), runner.queue.of_task(key)
            if waiting and (failed_ms := waiting[0].attempts[0].finished_at_ms) is not None:
                waited = (now_ms - failed_ms) / 1000
                if self._has_lasted(time.monotonic() - waited, PATIENCE_SECONDS):
                    yield Concern("alerts_undelivered", failed_ms, *key, run_id=waiting[0].id)
                    continue
            if results is not None and results.failures_in_a_row:
                yield Concern("alerts_undelivered", results.last_ended_ms, *key)


def _is_in_doubt(path: str) -> bool:
    """Whether it is held, gone or cut. Not for inside a transaction: closing the file drops our own locks."""
    try:
        with open(os.open(path, os.O_RDWR), "r+b", buffering=0) as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, *_SQLITE_LOCKS)
            return file.read(6) != b"SQLite"
    except OSError:
        return True


def _wall_ms(moment: float, now_ms: int) -> int:
    return now_ms - int((time.monotonic() - moment) * 1000)
