"""The runs that have not ended: which join the queue, which may begin, and what each end leads to."""

from __future__ import annotations

import os

from edgeconsole.runner import log_files, steps
from edgeconsole.runner.due_times import MISFIRE_MS
from edgeconsole.runner.notes import Notes
from edgeconsole.runner.plan import BOX, SECRETS, Plan
from edgeconsole.runner.records import FAILURES, Event, Job, Places, Results, Run, TaskKey

# Far above real use. They keep runs that hang from using up the box's memory and our 1,024 descriptors.
MAX_RUNNING = 768
MAX_COPIES = 100
MAX_UNFINISHED_PER_TASK = 256
# How long a scheduled run waits for its group, unless it catches up.
LONGEST_GROUP_WAIT_MS = 3_600_000
# An alert waits until no event has come for the first of these, but no longer than the second.
BURST_PAUSE_MS, LONGEST_BURST_MS = 2000, 30_000
# All of an alert's events travel in one variable, which Linux limits to 128 KiB.
_MAX_JOINED_CHARACTERS = 100_000


class RunQueue:
    def __init__(self, places: Places, plan: Plan, notes: Notes) -> None:
        self.runs: dict[str, Run] = {}
        self.jobs: dict[str, Job] = {}
        self.results: dict[TaskKey, Results] = {}
        # Set by anything but a routine success, and cleared once the database has taken the notes in.
        self.must_store = False
        self.has_new_results = False
        self._places, self._plan, self._notes = places, plan, notes
        self._of_task: dict[TaskKey, list[Run]] = {}
        # A task's entry for missed times, while nothing has run since.
        self._missed: dict[TaskKey, Run] = {}

    def of_task(self, key: TaskKey) -> list[Run]:
        return self._of_task.get(key, [])

    def hold(self, run: Run, job: Job) -> None:
        self.runs[run.id], self.jobs[run.id] = run, job
        self._of_task.setdefault(run.key, []).append(run)

    def save(self, run: Run, *, at_once: bool = False) -> None:
        """Note the run as it stands, and let go of it if it has ended."""
        self._notes.add("run", run.id, run.row())
        self.must_store |= at_once
        if run.finished_at_ms is not None:
            self.let_go(run)

    def let_go(self, run: Run) -> None:
        if self.runs.pop(run.id, None) is not None:
            del self.jobs[run.id]
            self._of_task[run.key].remove(run)
            if not self._of_task[run.key]:
                del self._of_task[run.key]

    def fire(self, job: Job, trigger_id: str, now_ms: int, event: Event | None = None) -> Run | None:
        """Queue a run for a trigger. If it has to be skipped, give the run that is in its way.

        A schedule never queues behind its own task, as its next time will come. An event does.
        """
        earlier = self.of_task(job.key)
        if event is not None and job.role == "alert" and earlier and self._join(earlier[-1], event, now_ms):
            return None
        if len(earlier) >= (MAX_UNFINISHED_PER_TASK if event or job.may_overlap else 1):
            earlier[0].skipped_starts += 1
            self.save(earlier[0])
            return earlier[0]
        run = steps.new_run(job, now_ms, trigger_id, event)
        if event is not None and job.role == "alert":
            run.retry_at_ms = now_ms + BURST_PAUSE_MS
        self.hold(run, job)
        self.save(run, at_once=not is_routine(run))
        return None

    def raise_event(self, project: str | None, event: Event, now_ms: int) -> None:
        for key, trigger_id in self._plan.listeners(project, event[0]).items():
            job = self._plan.job(key)
            # The outage is over by the time that it could tell of it.
            is_about_itself = event[1].get("KIND") == "alerts_undelivered" and event[1]["TASK_ID"] == key[1]
            if job is not None and job.paused_until_ms <= now_ms and not is_about_itself:
                self.fire(job, trigger_id, now_ms, event)

    def record_unstarted(
        self, job: Job, trigger_id: str, times: tuple[int, int, int | None], cause: str, now_ms: int
    ) -> None:
        """One entry in the task's history for due times that have no run."""
        entry = self._missed.get(job.key)
        if entry is not None and entry.due_times is not None and entry.attempt.error == cause:
            count, first_ms, last_ms = entry.due_times
            entry.due_times, entry.finished_at_ms = (count + times[0], first_ms, last_ms and times[2]), now_ms
            self.save(entry)
            return
        entry = self._missed[job.key] = steps.new_run(job, now_ms, trigger_id)
        entry.due_times = times
        steps.close_unstarted(entry, "unknown" if cause == "power_cut" else "missed", cause, now_ms)
        self.save(entry, at_once=True)

    def cancel(self, run: Run, reason: str, now_ms: int) -> None:
        if run.cancel_reason is None:
            steps.request_cancel(run, reason, now_ms)
            self.save(run, at_once=True)

    def follow_plan(self, changed: set[TaskKey], now_ms: int) -> None:
        for key in changed | self._of_task.keys() if BOX in changed else changed:
            job = self._plan.job(key)
            if key in self.results and (job is None or job.created_at_ms != self.results[key].created_at_ms):
                del self.results[key]
            self._missed.pop(key, None)
            for run in [run for run in self.of_task(key) if run.status != "running"]:
                if job is None or not job.is_enabled or not job.argv:
                    self.cancel(run, "policy", now_ms)
                elif run.status == "queued" and run.trigger_id is not None:
                    if job.paused_until_ms > now_ms:
                        self.cancel(run, "policy", now_ms)
                    else:
                        self.renew(run, job)
        for key in self._plan.alerts:
            # A new URL need not sit out the wait that the old one's service asked for.
            for run in self.of_task(key) if (key[0], SECRETS) in changed else ():
                if run.status == "retry_wait":
                    run.retry_at_ms = now_ms
        self.has_new_results = True

    def begin_ready(self, now_ms: int, only_run: str | None) -> tuple[list[Run], list[Run]]:
        """Begin the waiting runs that may, oldest first. Gives those, and those that waited too long."""
        running = [run for run in self.runs.values() if run.status == "running"]
        in_group: dict[tuple[str, str], int] = {}
        copies: dict[TaskKey, int] = {}

        def count(run: Run) -> None:
            group = (run.project, self.jobs[run.id].group)
            in_group[group], copies[run.key] = in_group.get(group, 0) + 1, copies.get(run.key, 0) + 1

        for run in running:
            count(run)
        begun: list[Run] = []
        missed = []
        for run in [run for run in self.runs.values() if run.status != "running"]:
            job = self.jobs[run.id]
            if only_run not in (None, run.id) or not steps.is_ready(run, now_ms):
                continue
            if (give_up_ms := self._give_up_ms(run)) is not None and now_ms > give_up_ms:
                cause = {"ceiling": "ceiling", None: "stalled"}.get(run.waiting_for, "waited_too_long")
                missed.append(self.miss(run, cause, now_ms))
                continue
            limit = self._plan.entry("group", run.project, job.group) if job.group else None
            obstacle = None
            if not (only_run or run.may_overlap or self.of_task(run.key)[0] is run):
                obstacle = "task"
            elif limit is not None and in_group.get((run.project, job.group), 0) >= limit:
                obstacle = f"group:{job.group}"
            elif copies.get(run.key, 0) >= MAX_COPIES or (
                len(running) + len(begun) >= MAX_RUNNING and not job.role
            ):
                obstacle = "ceiling"
            if obstacle is None:
                self._begin(run, job, now_ms)
                begun.append(run)
                count(run)
            elif obstacle != run.waiting_for:
                run.waiting_for = obstacle
                self.save(run)
        return begun, missed

    def miss(self, run: Run, cause: str, now_ms: int) -> Run:
        steps.close_unstarted(run, "missed", cause, now_ms)
        self.save(run, at_once=True)
        return run

    def may_be_missed(self, run: Run) -> bool:
        catches_up = any(
            catches_up
            for _, trigger_id, _, catches_up in self.jobs[run.id].schedules
            if trigger_id == run.trigger_id
        )
        return run.is_scheduled and run.status == "queued" and not catches_up

    def next_ms(self, now_ms: int) -> int | None:
        """When a waiting run next needs looking at."""
        waiting = [run for run in self.runs.values() if run.status != "running"]
        times = [run.retry_at_ms for run in waiting if not steps.is_ready(run, now_ms)]
        times += [at_ms + 1 for at_ms in map(self._give_up_ms, waiting) if at_ms is not None]
        return min(filter(None, times), default=None)

    def finish(self, run: Run, outcome: steps.Outcome) -> None:
        job = self.jobs[run.id]
        steps.finish(run, job, outcome)
        can_wait = run.status == "succeeded" and is_routine(run) and run.id not in self._notes.stored_ids
        # A week of an alert's retries is not worth a write to flash each.
        is_yet_another_wait = run.status == "retry_wait" and run.attempts_dropped > 0
        self.save(run, at_once=not (can_wait or is_yet_another_wait))
        current = self._plan.job(run.key)
        if run.status == "retry_wait" and (current is None or not current.is_enabled):
            self.cancel(run, "policy", outcome.finished_at_ms)
        is_same_task = current is not None and current.created_at_ms == job.created_at_ms
        if is_same_task and run.status in ("succeeded", *FAILURES):
            self._follow_result(run, job, outcome.finished_at_ms)

    def _begin(self, run: Run, job: Job, now_ms: int) -> None:
        if job.role == "alert" and (dropped := steps.drop_last_attempt(run)) is not None:
            log_files.remove(self._places.logs, run, [dropped])
        steps.begin(run, now_ms)
        self._missed.pop(run.key, None)
        self.save(
            run,
            at_once=(run.id in self._notes.stored_ids or not is_routine(run)) and not run.attempts_dropped,
        )

    def renew(self, run: Run, job: Job) -> None:
        """A trigger starts the current revision. A person's run, and a retry, keep their own."""
        run.revision, run.content_digest, run.may_overlap = job.revision, job.content_digest, job.may_overlap
        self.jobs[run.id] = job
        self.save(run)

    def _give_up_ms(self, run: Run) -> int | None:
        if not self.may_be_missed(run):
            return None
        waits_for_group = (run.waiting_for or "").startswith("group:")
        return run.created_at_ms + (LONGEST_GROUP_WAIT_MS if waits_for_group else MISFIRE_MS)

    def _join(self, alert: Run, event: Event, now_ms: int) -> bool:
        joined = [*alert.joined_events, (event, now_ms)]
        is_full = (
            len(joined) >= MAX_UNFINISHED_PER_TASK or len(repr(joined).encode()) > _MAX_JOINED_CHARACTERS
        )
        if alert.status == "running" or alert.event is None or is_full:
            return False
        alert.joined_events = joined
        if alert.status == "queued":
            alert.retry_at_ms = min(now_ms + BURST_PAUSE_MS, alert.created_at_ms + LONGEST_BURST_MS)
        self.save(alert, at_once=True)
        return True

    def _follow_result(self, run: Run, job: Job, now_ms: int) -> None:
        results, attempt = self.results.setdefault(run.key, Results(job.created_at_ms)), run.attempt
        # The clock may have been stepped back during the run.
        took_ms = max(0, now_ms - (attempt.started_at_ms or now_ms))
        results.last_duration_ms, results.last_ended_ms = took_ms, now_ms
        if attempt.exit_code is not None:
            usual_ms = took_ms if results.usual_ms is None else results.usual_ms
            # One run that hung for a day must not excuse the next.
            results.usual_ms = (3 * usual_ms + min(took_ms, 10 * usual_ms + 60_000)) // 4
        names = []
        if run.status in FAILURES:
            results.failures_in_a_row += 1
            log_files.keep_as_last_failure(self._places.logs, run)
            # An alert that fails must not raise another alert.
            is_alarm = job.role == "alert" or (run.event or ("",))[0].startswith(("run.", "concern."))
            if results.failures_in_a_row >= job.alert_after and not (results.has_raised_failure or is_alarm):
                results.has_raised_failure, names = True, ["run.failed"]
        else:
            self.must_store |= results.failures_in_a_row > 0
            names = [f"after:{run.task_id}", *["run.recovered"] * results.has_raised_failure]
            results.failures_in_a_row, results.has_raised_failure = 0, False
        self._notes.add("results", run.key, results.row())
        self.has_new_results = True
        facts = {
            "TASK_ID": run.task_id,
            "RUN_ID": run.id,
            "STATUS": run.status,
            "EXIT_CODE": "" if attempt.exit_code is None else str(attempt.exit_code),
            "ERROR": attempt.error or attempt.signal or "",
            "LOG": log_files.path_of(self._places.logs, run, attempt) if attempt.log_bytes else os.devnull,
        }
        for name in names:
            self.raise_event(run.project, (name, facts), now_ms)


def is_routine(run: Run) -> bool:
    """Whether its success can wait in the notes: a schedule started it, or another run's success."""
    return run.is_scheduled or (run.event is not None and run.event[0].startswith("after:"))
