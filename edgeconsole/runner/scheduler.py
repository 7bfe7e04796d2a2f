"""Turning the times that the clock passes into runs, or into entries that say why there were none."""

from __future__ import annotations

import time

from edgeconsole import clock
from edgeconsole.runner import claims, concerns, records
from edgeconsole.runner.claims import Claim
from edgeconsole.runner.concerns import Concern
from edgeconsole.runner.due_times import MISFIRE_MS, DueTimes, Passed
from edgeconsole.runner.notes import Notes
from edgeconsole.runner.plan import Plan
from edgeconsole.runner.records import Job, Places, Run, TaskKey
from edgeconsole.runner.run_queue import MAX_COPIES, RunQueue
from edgeconsole.text import warn

# A clock that is set, or a server that is away, for no longer than this around a boot is nothing to report.
# For as long, no due time is started unless its claim is durable.
BOOT_SECONDS = 600
_SHOWN_FOR_MS = 3_600_000


class Scheduler:
    def __init__(
        self, places: Places, plan: Plan, notes: Notes, queue: RunQueue, raised: concerns.Raised, claim: Claim
    ) -> None:
        now_ms = clock.now_ms()
        self.times = DueTimes(plan, claim, now_ms)
        self.is_claim_durable = True
        self._places, self._plan, self._notes, self._queue, self._raised = places, plan, notes, queue, raised
        self._looked_at = time.monotonic()
        self._boot_id = records.boot_id()
        self._is_new_boot = claim.boot_id != self._boot_id
        # Times that have been passed, kept in case a want of memory or descriptors cuts the turn short.
        self._unfired: list[Passed] = []
        self._is_first_look = True

    def advance(self, now_ms: int) -> tuple[bool, list[Run]]:
        """Queue what is due. Says whether anything was, and which runs made their own schedule skip."""
        times, cause = self.times, self._notice_step(now_ms)
        mark_ms = times.claim.mark_ms
        if times.follow(now_ms):
            self._notes.add("zone", None, times.zone)
            self._queue.must_store = True
        self._unfired += times.take(now_ms)
        due = [awaited for each in self._unfired for awaited in self._awaited(each, now_ms)]
        if due:
            times.claim.mark_ms = max(times.claim.mark_ms, now_ms)
        raises_boot = self._is_first_look and self._is_new_boot
        if due or self._is_first_look or times.claim.mark_ms != mark_ms:
            times.claim.boot_id = self._boot_id
            self.claim()
        self._is_first_look = False
        if raises_boot:
            self._queue.raise_event(None, ("boot", {}), now_ms)
        return bool(due), self._fire(due, cause, now_ms)

    def claim(self) -> None:
        self.is_claim_durable = not self._notes.is_folder_foreign() and claims.write(
            self._places.claims, self.times.claim
        )
        self._notes.add("claim", None, self.times.claim.row())

    def record_lost(self, after_ms: int, until_ms: int, now_ms: int) -> None:
        """For times that were claimed, and of whose runs no note is left."""
        for schedule in self._plan.schedules:
            # Just after a boot the clock may be far behind, so it cannot judge when a schedule began.
            for passed, job in self._awaited(self.times.between(schedule, after_ms, until_ms), 1 << 62):
                self._record(passed, job, passed.times_ms, "power_cut", now_ms)

    def report_missed(self, keys: list[TaskKey], cause: str, first_ms: int, now_ms: int) -> None:
        is_booting = clock.uptime_seconds() < BOOT_SECONDS
        is_short_reboot = (
            self._is_new_boot and cause == "server_off" and now_ms - first_ms < BOOT_SECONDS * 1000
        )
        if is_short_reboot or (is_booting and cause == "clock_step"):
            return
        # A heartbeat's monitor has told of those already.
        keys = [key for key in keys if (job := self._plan.job(key)) is not None and job.role != "heartbeat"]
        for project in {project for project, _ in keys}:
            own = sorted({key for key in keys if key[0] == project})
            # It is shown until they have had their next turn.
            schedules = {each[0] for key in own if (job := self._plan.job(key)) for each in job.schedules}
            next_ms = max(filter(None, map(self.times.next_of, schedules)), default=0)
            until_ms = min(max(next_ms, now_ms + _SHOWN_FOR_MS), now_ms + concerns.LONGEST_HOLD_MS)
            reason = concerns.MISS_REASONS[cause]
            self._raised.hold(
                Concern("missed", first_ms, project, own[0][1], None, len(own), reason, until_ms)
            )

    def _notice_step(self, now_ms: int) -> str:
        """Give what is to blame if a time has been missed."""
        looked_at, self._looked_at = self._looked_at, time.monotonic()
        step_ms = now_ms - self.times.seen_ms - (self._looked_at - looked_at) * 1000
        if abs(step_ms) <= MISFIRE_MS:
            return "server_off" if self._is_first_look else "stalled"
        detail = f"{'forward' if step_ms > 0 else 'back'} by {concerns.span(step_ms)}"
        warn(f"the clock was stepped {detail}")
        if clock.uptime_seconds() >= BOOT_SECONDS:
            self._raised.hold(Concern("clock_step", now_ms, detail=detail, until_ms=now_ms + _SHOWN_FOR_MS))
        return "clock_step"

    def _awaited(self, passed: Passed, now_ms: int) -> list[tuple[Passed, Job]]:
        """Each task with the times that it was waiting for: it was neither paused, nor scheduled later."""
        found = []
        for key, (_, since_ms, _) in self._plan.schedules.get(passed.schedule, {}).items():
            job = self._plan.job(key)
            assert job is not None
            # A later time than now was read from a wrong clock.
            counts_from_ms = since_ms + passed.schedule[2] if since_ms <= now_ms else 0
            resumed_at_ms = job.resumed_at_ms if job.resumed_at_ms <= now_ms else 0
            own = self.times.narrowed(passed, max(job.paused_until_ms, counts_from_ms, resumed_at_ms))
            if own.times_ms:
                found.append((own, job))
        return found

    def _fire(self, due: list[tuple[Passed, Job]], cause: str, now_ms: int) -> list[Run]:
        if not due:
            self._unfired = []
            return []
        may_start = self.is_claim_durable or clock.uptime_seconds() >= BOOT_SECONDS
        missed: dict[str, list[tuple[int, TaskKey]]] = {}
        # By task, so that two schedules that fall due together make one run.
        starting: dict[TaskKey, tuple[Job, str]] = {}
        for passed, job in due:
            trigger_id, _, catches_up = self._plan.schedules[passed.schedule][job.key]
            times, reason = passed.times_ms, cause
            copies = sum(run.status == "running" for run in self._queue.of_task(job.key))
            if not may_start or copies >= MAX_COPIES:
                reason = "ceiling" if may_start else "no_claim"
            elif catches_up or passed.may_start(now_ms):
                starting.setdefault(job.key, (job, trigger_id))
                times = [] if catches_up else [at_ms for at_ms in times if at_ms < now_ms - MISFIRE_MS]
            if times:
                self._record(passed, job, times, reason, now_ms)
                missed.setdefault(reason, []).append((times[0], job.key))
        for reason, found in missed.items():
            self.report_missed([key for _, key in found], reason, min(found)[0], now_ms)
        self._unfired = []
        in_the_way = [self._queue.fire(job, trigger_id, now_ms) for job, trigger_id in starting.values()]
        return list(filter(None, in_the_way))

    def _record(self, passed: Passed, job: Job, times: list[int], cause: str, now_ms: int) -> None:
        trigger_id = self._plan.schedules[passed.schedule][job.key][0]
        folded = (len(times), times[0], times[-1] if passed.is_whole else None)
        self._queue.record_unstarted(job, trigger_id, folded, cause, now_ms)
