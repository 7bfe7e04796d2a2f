"""Taking up what the last server left: its claim, its results and concerns, and its unfinished runs."""

from __future__ import annotations

import os
from contextlib import suppress

from edgeconsole import clock
from edgeconsole.runner import claims, log_files, processes, steps
from edgeconsole.runner.claims import Claim
from edgeconsole.runner.concerns import Concern
from edgeconsole.runner.due_times import MISFIRE_MS
from edgeconsole.runner.records import Job, Results, Run, TaskKey, run_from
from edgeconsole.runner.scheduler import BOOT_SECONDS, Scheduler
from edgeconsole.runner.signal_calls import signal
from edgeconsole.store import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from edgeconsole.runner.runner import Runner


class Recovery:
    """It begins with the files, since the database may be unreadable for a long time."""

    def __init__(self, runner: Runner) -> None:
        self.has_read_database = False
        self._runner, notes = runner, runner.notes
        self._has_adopted_notes = False
        # The claim in its file, and the last one whose runs are on record.
        self._claimed = claims.read(runner.places.claims) or Claim()
        self._recorded = next((Claim(*row) for row in notes.contents("claim")), None)
        runner.queue.results = {
            key[1]: Results(*note[2]) for key, note in notes.pending.items() if key[0] == "results"
        }
        self._restore_concerns(*notes.contents("concerns"))

    def resume(self, claim: Claim, raised: list[list[Any]], results: dict[TaskKey, Results]) -> None:
        """Add what the database knows. The notes, if any are left, are newer."""
        self.has_read_database, queue = True, self._runner.queue
        queue.results = results | queue.results
        if not self._runner.notes.contents("concerns"):
            self._restore_concerns(raised)
        # After a power cut, notes on flash may be older than what the database has taken from them.
        if self._recorded is None or self._recorded.number < claim.number:
            self._recorded = claim
        self.record_lost_runs()

    def claim(self) -> Claim:
        """The one to go on from. A claim that could not be made durable is on record only."""
        is_recorded = self._recorded is not None and self._recorded.number >= self._claimed.number
        return Claim(*(self._recorded if self._recorded and is_recorded else self._claimed).row())

    def record_lost_runs(self) -> None:
        scheduler, recorded = self._runner.scheduler, self._recorded
        if scheduler and self.has_read_database and recorded and recorded.number < self._claimed.number:
            self._recorded = self._claimed
            scheduler.record_lost(recorded.mark_ms, self._claimed.mark_ms, clock.now_ms())

    def miss_stale_runs(self, scheduler: Scheduler, now_ms: int) -> None:
        """Those that were waiting when the last server stopped."""
        queue = self._runner.queue
        waiting = filter(queue.may_be_missed, queue.runs.values())
        if stale := [run for run in waiting if now_ms - run.created_at_ms > MISFIRE_MS]:
            keys = [queue.miss(run, "server_off", now_ms).key for run in stale]
            scheduler.report_missed(keys, "server_off", stale[0].created_at_ms, now_ms)

    def adopt_noted(self, job_of: Callable[[Run], Job | None]) -> None:
        runner = self._runner
        if not self._has_adopted_notes and runner.plan.generation is not None:
            self._has_adopted_notes = True
            for run in map(run_from, runner.notes.contents("run")):
                if run.finished_at_ms is None and run.id not in runner.queue.runs:
                    self.adopt(run, job_of(run))

    def adopt(self, run: Run, job: Job | None) -> None:
        """Take on a run that a command queued, or that the last server left."""
        runner = self._runner
        queue, now_ms, current = runner.queue, clock.now_ms(), runner.plan.job(run.key)
        is_left_over = runner.scheduler is None and runner.only_run is None
        queue.hold(run, job or Job(*run.key, run.revision, run.content_digest, 0, False))
        if run.status == "running":
            runner.finish(run, self._interrupt(run, now_ms))
        elif job is None or not job.argv or current is None or not current.is_enabled:
            queue.cancel(run, "policy", now_ms)
        elif job.role != "alert" and is_left_over and self.may_repeat_at_every_boot():
            queue.cancel(run, "reconcile", now_ms)
        elif run.status == "queued" and run.trigger_id is not None and run.revision != current.revision:
            queue.renew(run, current)

    def may_repeat_at_every_boot(self) -> bool:
        """The last server may have started what is stored, and been unable to say so. It may be a reboot."""
        is_booting = clock.uptime_seconds() < BOOT_SECONDS
        return is_booting and not files.takes_writes(self._runner.places.data, doubt_below_bytes=1 << 20)

    def _interrupt(self, run: Run, now_ms: int) -> steps.Outcome:
        # If it ended by itself meanwhile, what it left may be a service.
        with suppress(OSError):
            if run.attempt.process is None or processes.is_alive(run.attempt.process):
                processes.send(processes.Table().started_by(run, {}), signal.SIGKILL)
        outcome = steps.Outcome(now_ms, error="interrupted")
        with suppress(OSError):
            outcome.log_bytes = os.path.getsize(log_files.path_of(self._runner.places.logs, run, run.attempt))
        return outcome

    def _restore_concerns(self, rows: Sequence[list[Any]] = ()) -> None:
        self._runner.raised.all |= {concern.key: concern for concern in (Concern(*row) for row in rows)}
