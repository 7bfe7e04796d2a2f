"""The runner: one turn of it, and what it is told by the database and by commands."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from edgeconsole import clock
from edgeconsole.runner import bookkeeping, concerns, steps, watch
from edgeconsole.runner.children import Children
from edgeconsole.runner.due_times import MISFIRE_MS, STEP_MS
from edgeconsole.runner.live_attempt import LiveAttempt
from edgeconsole.runner.notes import Notes
from edgeconsole.runner.plan import Entries, Plan
from edgeconsole.runner.records import Event, Job, Places, Run, TaskKey, run_from
from edgeconsole.runner.recovery import Recovery
from edgeconsole.runner.run_queue import MAX_UNFINISHED_PER_TASK, RunQueue, is_routine
from edgeconsole.runner.scheduler import Scheduler
from edgeconsole.store import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Protocol

    class Database(Protocol):
        """Each raises bookkeeping.DatabaseError."""

        def read(self, runner: Runner) -> None: ...
        def write(self, runner: Runner) -> None: ...


# The longest that a step of the clock, or a change of the system's zone, goes unnoticed.
CLOCK_CHECK_SECONDS = 55.0
_DISK_RECHECK_SECONDS = 30.0


class Runner:
    """With `only_run`, it executes that one run and leaves schedules and events alone."""

    def __init__(self, places: Places, only_run: str | None = None) -> None:
        self.places, self.only_run = places, only_run
        self.plan, self.notes = Plan(places.plan), Notes(places, self.is_folder_foreign)
        self.queue = RunQueue(places, self.plan, self.notes)
        self.children = Children(places, self.plan)
        self.books, self.raised = bookkeeping.Books(), concerns.Raised()
        self.scheduler: Scheduler | None = None
        # Set while another process may be running this folder's tasks, and while stopping.
        self.is_halted = False
        # When `advance` is next needed, by the wall clock and by the monotonic one.
        self.due_ms: int | None = None
        self.deadline = 0.0
        self.watch = watch.Watch()
        self.has_news = True
        self._look_at = 0.0
        self._disks_at = 0.0
        self._seen_ms = clock.now_ms()
        self._begun: list[Run] = []
        self.recovery = Recovery(self)

    @property
    def earliest_clock_ms(self) -> int:
        """A clock that reads earlier has gone back, and the due times must be worked out again."""
        return self._seen_ms - MISFIRE_MS

    def is_folder_foreign(self) -> bool:
        """As when a command has made an empty folder on the mount point of a disk that is away."""
        with suppress(OSError):
            return bool(self.plan.tasks) and self.children.master_key not in (
                b"",
                files.read_bytes(self.places.key),
            )
        return False

    def notice_change(self) -> None:
        self.has_news, self._disks_at = True, 0.0
        self.books.notice_change()

    def notice_children(self) -> None:
        self.children.reap()
        self.has_news = True

    def read_output(self, live: LiveAttempt) -> None:
        live.read_output()
        self.deadline = min(self.deadline, live.next_deadline())

    def stop_all(self, grace_seconds: float) -> None:
        self.is_halted = self.has_news = self.queue.must_store = True
        self.books.notice_change()
        for live in self.children.live.values():
            live.stop("shutdown", grace_seconds)

    def advance(self, database: Database) -> float:
        """Do what is due, and give the seconds until it should be called again."""
        now_ms = clock.now_ms()
        is_due = (self.due_ms is not None and now_ms >= self.due_ms) or now_ms < self._seen_ms - STEP_MS
        if self.has_news or is_due or time.monotonic() >= min(self.deadline, self._look_at):
            self.has_news, self._look_at = False, time.monotonic() + CLOCK_CHECK_SECONDS
            try:
                self._turn(database)
            except BaseException:
                self.has_news = True
                raise
        seconds = min(self.deadline, self._look_at) - time.monotonic()
        if self.due_ms is not None:
            seconds = min(seconds, (self.due_ms - clock.now_ms()) / 1000)
        return 0.0 if self.has_news else max(0.0, seconds)

    def obey(self, request: Sequence[Any]) -> None:
        """Carry out what a person asked for while the database took no writes."""
        action, subject, audit_entry = request
        now_ms, self.has_news = clock.now_ms(), True
        self.follow_plan()
        if action == "start":
            run = run_from(subject)
            job = self.plan.job(run.key)
            is_known = run.id in self.queue.runs or ("run", run.id) in self.notes.pending
            if is_known or job is None or len(self.queue.of_task(run.key)) >= MAX_UNFINISHED_PER_TASK:
                return
            self.queue.hold(run, job)
            self.queue.save(run, at_once=True)
            if job.revision != run.revision:
                self.queue.cancel(run, "policy", now_ms)
        elif action == "stop":
            for run in [run for run in self.queue.runs.values() if subject in (run.id, run.key)]:
                self.queue.cancel(run, "user", now_ms)
        elif action == "emit":
            self.queue.raise_event(subject[0], (subject[1], {}), now_ms)
        self.notes.add("audit", os.urandom(8), audit_entry)

    def follow_plan(self) -> bool:
        """Says whether the file has changed."""
        self._follow_changes(changed := self.plan.reread(self.is_folder_foreign))
        return changed is not None

    def use_plan(self, entries: Entries, generation: bytes) -> None:
        self._follow_changes(self.plan.replace(entries, generation))

    def follow_stored(self, stored: list[Run], job_of: Callable[[Run], Job | None]) -> None:
        """`stored` is the database's copy of each run that it has as unfinished, or that we do."""
        now_ms = clock.now_ms()
        self.recovery.adopt_noted(job_of)
        for copy in stored:
            if (run := self.queue.runs.get(copy.id)) is not None:
                if copy.cancel_reason is not None:
                    self.queue.cancel(run, copy.cancel_reason, copy.cancel_requested_at_ms or now_ms)
            elif ("run", copy.id) not in self.notes.pending and copy.finished_at_ms is None:
                self.recovery.adopt(copy, job_of(copy))
        self.notes.stored_ids = {copy.id for copy in stored}

    def take_event(self, sequence: int, stored: bytes, project: str, event: Event) -> None:
        """The event leaves the database in the transaction that stores its runs."""
        if ("event", sequence) in self.notes.pending or self.is_halted or self.only_run:
            return
        if self.recovery.may_repeat_at_every_boot():
            self.books.store_at = 0.0
        else:
            self.queue.raise_event(project, event, clock.now_ms())
            self.notes.add("event", sequence, stored)
            self.queue.must_store = True

    def _turn(self, database: Database) -> None:
        queue, books = self.queue, self.books
        if self.follow_plan():
            books.notice_change()
        if books.recheck_ms is not None and clock.now_ms() >= books.recheck_ms:
            books.recheck_ms, books.must_read, queue.must_store = None, True, True
        books.read(lambda: database.read(self))
        self.recovery.adopt_noted(lambda run: self.plan.job(run.key))
        for run, outcome in self.children.advance():
            self.finish(run, outcome)
        self._seen_ms = clock.now_ms()
        if not self.is_halted:
            self._schedule(self._seen_ms)
            self._start_ready()
        self._review(clock.now_ms())
        self._store(database)
        # They were not live yet when the concerns were reviewed.
        self.has_news |= bool(self._begun)
        self._launch(self._begun)
        self.notes.flush()
        self._set_deadlines()

    def _follow_changes(self, changed: set[TaskKey] | None) -> None:
        if changed:
            # Once a schedule has changed, a power cut could no longer be shown to have taken its runs.
            self.queue.must_store |= any(run_from(row).key in changed for row in self.notes.contents("run"))
            self.queue.follow_plan(changed, clock.now_ms())
            if self.scheduler is not None:
                self.scheduler.times.follow_plan(clock.now_ms())

    def _schedule(self, now_ms: int) -> None:
        if self.only_run is not None or self.plan.generation is None:
            return
        is_first = self.scheduler is None
        if self.scheduler is None:
            self.scheduler = Scheduler(
                self.places, self.plan, self.notes, self.queue, self.raised, self.recovery.claim()
            )
            self.scheduler.times.follow(now_ms)
            self.notes.add("zone", None, self.scheduler.times.zone)
            self.queue.must_store = True
            self.recovery.record_lost_runs()
            self.recovery.miss_stale_runs(self.scheduler, now_ms)
        was_due, in_the_way = self.scheduler.advance(now_ms)
        for run in in_the_way:
            self.watch.blocking_since.setdefault(run.id, time.monotonic())
        if was_due or is_first:
            self._disks_at = 0.0

    def _start_ready(self) -> None:
        now_ms = clock.now_ms()
        begun, missed = self.queue.begin_ready(now_ms, self.only_run)
        # Any other is first stored as running, so that no power cut can have it started twice.
        claimed = [run for run in begun if is_routine(run) and run.id not in self.notes.stored_ids]
        self._begun += [run for run in begun if not is_routine(run) or run.id in self.notes.stored_ids]
        self._launch(claimed)
        if missed and self.scheduler is not None:
            cause = missed[0].attempt.error or ""
            self.scheduler.report_missed([run.key for run in missed], cause, missed[0].created_at_ms, now_ms)

    def _launch(self, runs: list[Run]) -> None:
        kinds = ",".join(sorted({concern.kind for concern in self.raised.all.values()}))
        while runs:
            run = runs.pop(0)
            job = self.queue.jobs[run.id]
            if run.cancel_reason is not None:
                self.finish(run, steps.Outcome(clock.now_ms(), stop_reason=run.cancel_reason))
            elif (failure := self.children.launch(run, job, kinds)) is not None:
                self.finish(run, failure)
            else:
                self.queue.save(run)
            self.has_news |= run.status != "running"

    def finish(self, run: Run, outcome: steps.Outcome) -> None:
        if run.status == "running":
            self.queue.finish(run, outcome)
        self.children.live.pop(run.id, None)
        self.books.store_soon()
        if run.trigger_id is None and run.status == "succeeded":
            self.raised.release("missed", run.key)
        self.watch.note_output(self, run, outcome.output_lost, is_written=outcome.log_bytes > 0)

    def _review(self, now_ms: int) -> None:
        if self.scheduler is None or self.is_halted:
            return
        if time.monotonic() >= self._disks_at:
            is_well = self.watch.check_surroundings(self, self.scheduler)
            self._disks_at = float("inf") if is_well else time.monotonic() + _DISK_RECHECK_SECONDS
        before = [concern.row() for concern in self.raised.all.values()]
        new, cleared = self.raised.update(self.watch.find(self, self.scheduler, now_ms), now_ms)
        if (rows := [concern.row() for concern in self.raised.all.values()]) != before:
            self.notes.add("concerns", None, rows)
        for name, found in (("concern.raised", new), ("concern.cleared", cleared)):
            for concern in found:
                self.queue.raise_event(concern.project, concern.event(name), now_ms)
                self.has_news = self.queue.must_store = self.queue.has_new_results = True

    def _store_at(self) -> float:
        """The monotonic time at which the database should take the notes in."""
        unstored = [live for live in self.children.live.values() if live.run.id not in self.notes.stored_ids]
        starts = [live.started_at for live in unstored]
        if self.books.store_at == 0 or not starts:
            return self.books.store_at
        # It waits for the runs under way, which would otherwise be stored twice, unless they prove long.
        return min(self.books.store_at, *starts) + bookkeeping.LONG_RUN_SECONDS

    def _store(self, database: Database) -> None:
        queue, books = self.queue, self.books
        is_urgent = queue.must_store or len(self.notes.pending) >= bookkeeping.MAX_NOTES
        if is_urgent or time.monotonic() >= self._store_at():
            books.store_at, queue.must_store = 0.0, False
            # The database may keep us waiting, and readers should not have to.
            self.notes.flush()
            had_trouble = books.trouble is not None
            books.write(lambda: database.write(self))
            self.has_news |= had_trouble != (books.trouble is not None) or queue.must_store

    def _set_deadlines(self) -> None:
        now_ms, lives = clock.now_ms(), self.children.live.values()
        times = [self.books.recheck_ms]
        if not self.is_halted:
            times += [self.queue.next_ms(now_ms), self.scheduler.times.next_ms if self.scheduler else None]
        deadlines = [self.books.next_deadline(self._store_at()), *(live.next_deadline() for live in lives)]
        if self.scheduler is not None and not self.is_halted:
            times += [concern.until_ms for concern in self.raised.all.values()]
            deadlines += [self.watch.look_at, self._disks_at]
        self.due_ms = min((at_ms for at_ms in times if at_ms is not None), default=None)
        self.deadline = min(deadlines)
