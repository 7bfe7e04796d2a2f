"""The scheduler: it claims what is due in the database, and only then starts it."""

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import apsw

from edgeconsole import clock
from edgeconsole.store import events
from edgeconsole.store.database import Store, describe_failure
from edgeconsole.tasks.runs import history, leftovers, lifecycle, logs
from edgeconsole.tasks.schedules import timetable
from edgeconsole.text import warn

if TYPE_CHECKING:
    from edgeconsole.tasks.runs.live_attempt import LiveAttempt
    from edgeconsole.tasks.runs.log_writer import Budget

# The longest that a step of the clock, or a change of the system's zone, goes unnoticed.
CLOCK_CHECK_SECONDS = 55.0
WARM_UP_MS = 3000
_LONGEST_BACKOFF_SECONDS = 30.0


class Scheduler:
    """With `only_run`, it executes that one run and leaves schedules and events alone."""

    def __init__(self, store: Store, *, is_first_start: bool, only_run: str | None = None) -> None:
        self.live_attempts: list[LiveAttempt] = []
        self.due_ms: int | None = None
        self.earliest_clock_ms = 0
        self._store, self._only_run = store, only_run
        self._must_recover = is_first_start
        self._is_stale = True
        self._is_stopping = False
        self._is_warm = False
        self._budget: Budget | None = None
        self._check_at = 0.0
        self._backoff_seconds = 0.0

    @property
    def is_idle(self) -> bool:
        return not (self.live_attempts or self._is_stale or self._backoff_seconds)

    def notice_change(self) -> None:
        self._is_stale = True

    def reap(self) -> None:
        """Collect every child that has ended, also those handed down from before a doze."""
        by_pid = {item.process.pid: item.process for item in self.live_attempts if item.process is not None}
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] in by_pid:
                    by_pid[ended[0]].returncode = os.waitstatus_to_exitcode(ended[1])

    def stop_all(self, grace_seconds: float) -> None:
        self._is_stopping = True
        for attempt in self.live_attempts:
            attempt.stop("shutdown", grace_seconds)

    def advance(self) -> float:
        """Do what is due, and give the seconds until it should be called again."""
        for attempt in self.live_attempts:
            attempt.advance()
        if time.monotonic() >= self._check_at or (not self._backoff_seconds and self._has_work()):
            self._try_sync()
        now = time.monotonic()
        deadlines = [self._check_at, *filter(None, (item.next_deadline() for item in self.live_attempts))]
        if not self._backoff_seconds:
            if self._has_work():
                return 0.0
            if self.due_ms is not None:
                deadlines.append(now + self._ms_until_needed(self.due_ms) / 1000)
        return max(0.0, min(deadlines) - now)

    def _has_work(self) -> bool:
        now_ms = clock.now_ms()
        return (
            self._is_stale
            or (self.due_ms is not None and now_ms >= self.due_ms)
            or now_ms < self.earliest_clock_ms
            or any(attempt.outcome is not None for attempt in self.live_attempts)
        )

    def _ms_until_needed(self, due_ms: int) -> float:
        if not self._is_warm:
            if due_ms - clock.now_ms() > WARM_UP_MS:
                return due_ms - clock.now_ms() - WARM_UP_MS
            self._is_warm = True
            __import__("edgeconsole.tasks.runs.live_attempt")
            with suppress(apsw.Error):
                timetable.warm_up(self._store)
        return due_ms - time.time() * 1000

    def _try_sync(self) -> None:
        try:
            self._sync()
        except apsw.Error as error:
            if not self._backoff_seconds:
                warn(f"no run can be started or recorded for now: {describe_failure(error)}")
            self._backoff_seconds = min(self._backoff_seconds * 2 or 0.5, _LONGEST_BACKOFF_SECONDS)
            self._check_at = time.monotonic() + self._backoff_seconds
        else:
            if self._backoff_seconds:
                warn("the database can be written again")
            self._backoff_seconds = 0.0
            self._check_at = time.monotonic() + CLOCK_CHECK_SECONDS

    def _sync(self) -> None:
        """One transaction records what ended and claims what starts."""
        store = self._store
        with store.write():
            now_ms = clock.now_ms()
            if self._must_recover:
                self._recover(now_ms)
            for attempt in self.live_attempts:
                run = history.get(store, attempt.run.project, attempt.run.id)
                if attempt.outcome is not None:
                    lifecycle.finish(store, run, attempt.outcome)
                elif run.cancel_reason is not None:
                    attempt.stop(run.cancel_reason)
            running = [attempt for attempt in self.live_attempts if attempt.outcome is None]
            due_times = []
            starting = []
            earliest_clock_ms = 0
            if not self._is_stopping:
                starting = self._claim(store.profile.parallel_runs - len(running), now_ms)
                waiting = history.live_with_status(store, "retry_wait")
                due_times = [run.retry_at_ms for run in waiting if not lifecycle.is_ready(run, now_ms)]
                # A retry is due at once if the clock goes back by more than any delay.
                earliest_clock_ms = max(filter(None, due_times), default=0) - lifecycle.LONGEST_RETRY_DELAY_MS
                if self._only_run is None:
                    due_times.append(timetable.next_due_ms(store))
                    corrected_ms = timetable.planned_at_ms(store) - timetable.CORRECTION_MS
                    earliest_clock_ms = max(earliest_clock_ms, corrected_ms)
        self.due_ms = min(filter(None, due_times), default=None)
        self.earliest_clock_ms = earliest_clock_ms
        self._is_stale = self._must_recover = False
        self.live_attempts = running
        for run in starting:
            self._execute(run)

    def _claim(self, free_slots: int, now_ms: int) -> list[history.Run]:
        store = self._store
        if self._only_run is not None:
            own = history.select(store, "WHERE id = ? AND status IN ('queued', 'retry_wait')", self._only_run)
            ready = [run for run in own if lifecycle.is_ready(run, now_ms)]
            for run in ready:
                lifecycle.begin(store, run, now_ms)
            return ready
        timetable.follow_clock(store, now_ms)
        for due in timetable.claim_due(store, now_ms):
            lifecycle.fire(store, due.project, due.task_id, due.trigger_id, now_ms)
        for project, event in events.take_all(store):
            lifecycle.fire_event(store, project, event, now_ms)
        return lifecycle.claim_startable(store, free_slots, now_ms)

    def _execute(self, run: history.Run) -> None:
        # A wake that only answers a request never needs these.
        from edgeconsole.tasks.runs.live_attempt import LiveAttempt
        from edgeconsole.tasks.runs.log_writer import Budget

        self._budget = self._budget or Budget(self._store.folder)
        self.live_attempts.append(LiveAttempt(self._store, run, self._budget))

    def _recover(self, now_ms: int) -> None:
        """Settle what the last server left. An interrupted run is never retried: it may be a reboot."""
        store, folder = self._store, self._store.folder
        for run in history.live_with_status(store, "running"):
            leftovers.kill(folder, run)
            path = logs.path_of(folder, run, run.attempt)
            size = os.path.getsize(path) if os.path.exists(path) else 0
            outcome = lifecycle.Outcome(error="interrupted", log_bytes=size, finished_at_ms=now_ms)
            lifecycle.finish(store, run, outcome)
        waiting = [run.sequence for run in history.live_with_status(store, "queued")]
        logs.prepare(folder, min(waiting, default=history.last_sequence(store) + 1) - 1)
        if self._only_run is None:
            timetable.plan_stalled(store, now_ms)
            if store.execute(
                "UPDATE scheduler SET boot_id = ?1 WHERE boot_id IS NOT ?1", leftovers.boot_id()
            ):
                lifecycle.fire_event(store, None, events.Event("boot"), now_ms)
