"""What people may do to runs: start one, stop one, or raise an event."""

import os
from contextlib import suppress

from edgeconsole import clock
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Refusal
from edgeconsole.runner import log_files, steps
from edgeconsole.runner.records import Job
from edgeconsole.runner.run_queue import MAX_UNFINISHED_PER_TASK
from edgeconsole.store import events
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.definitions import catalog, commands
from edgeconsole.tasks.runs import history, intake
from edgeconsole.tasks.runs.history import Run
from edgeconsole.tasks.schedules import jobs

START_CONFLICT = "task_start_fence_rejected"
CANCEL_CONFLICT = "run_cancellation_fence_rejected"


def start(store: Store, caller: Caller, task_id: str, expected: tuple[int, str] | None = None) -> Run:
    """Queue a run. `expected` is the revision and digest that the caller means to start."""
    with access.change(store, caller, "run.start", START_CONFLICT):
        job = _job_of(store, caller.project, task_id)
        check_start(job, expected)
        run = _enqueue(store, job)
        if run is None:
            message = f"task {task_id} has {MAX_UNFINISHED_PER_TASK} runs waiting; let some finish"
            raise start_refused("queue_full", message)
        audit.record(store, caller, "run.start", task_id, f"run {run.id}")
    return run


def check_start(job: Job, expected: tuple[int, str] | None) -> None:
    if expected not in (None, (job.revision, job.content_digest)):
        raise start_refused("definition_changed", f"task {job.task_id} has changed; read it again")
    if not job.is_enabled:
        raise start_refused("task_disabled", f"task {job.task_id} is disabled; enable it first")
    if not job.argv:
        raise start_refused("task_not_executable", f"only {commands.SCHEMA} commands can run here")


def start_refused(reason: str, message: str) -> Refusal:
    return Conflict(START_CONFLICT, message, reason=reason)


def cancel(store: Store, caller: Caller, run_id: str) -> tuple[str, Run]:
    """Give accepted, already_requested or already_terminal, and the run as it now stands."""
    with access.change(store, caller, "run.stop", CANCEL_CONFLICT):
        run = history.get(store, caller.project, run_id)
        if run.finished_at_ms is not None:
            return "already_terminal", run
        if run.cancel_reason is not None:
            return "already_requested", run
        intake.take_in(store)
        run = _request_cancel(store, run_id, "user", clock.now_ms())
        audit.record(store, caller, "run.stop", run.task_id, f"run {run.id}")
    return "accepted" if run.cancel_reason else "already_terminal", run


def emit(store: Store, caller: Caller, name: str) -> int:
    """Raise an event, and count the tasks that it queues. If none listens, nothing is written."""
    queued = 0
    with access.change(store, caller, "run.start", START_CONFLICT):
        for task_id, trigger_id in store.rows(
            "SELECT task_id, min(g.id) FROM triggers g INDEXED BY triggers_by_event"
            " JOIN tasks t ON t.project = g.project AND t.id = task_id, scheduler s"
            " WHERE event = ?1 AND g.project = ?2 AND g.enabled AND t.enabled"
            " AND coalesce(t.paused_until_ms, 0) <= ?3"
            " AND (ignores_box_pause OR coalesce(s.paused_until_ms, 0) <= ?3) GROUP BY task_id",
            name,
            caller.project,
            clock.now_ms(),
        ):
            job = _job_of(store, caller.project, task_id)
            queued += bool(job.argv and _enqueue(store, job, trigger_id, name))
        if queued:
            audit.record(store, caller, "event.emit", name, f"{queued} queued")
    return queued


def drop_waiting(store: Store, project: str, task_id: str, now_ms: int) -> None:
    """For a task that is being disabled or deleted."""
    if waiting := [run for run in history.live_of_task(store, project, task_id) if run.status != "running"]:
        intake.take_in(store)
        for run in waiting:
            _request_cancel(store, run.id, "policy", now_ms)


def abandon_all(store: Store, now_ms: int) -> None:
    """For a restored database: nothing that was under way or due when it was copied is carried on."""
    from edgeconsole.tasks.schedules import planning

    intake.take_in(store)
    for run in history.as_stored(store, []):
        status = run.status
        steps.request_cancel(run, "reconcile", now_ms)
        if status == "running":
            job = Job(*run.key, run.revision, run.content_digest, 0, False)
            steps.finish(run, job, steps.Outcome(now_ms, stop_reason="reconcile"))
        history.update(store, run, status)
    events.drop_due(store, now_ms)
    store.execute("UPDATE scheduler SET claim = json_array(0, 0, json_array(), claim ->> 3), concerns = '[]'")
    planning.plan_afresh(store, now_ms)


def remove_leftovers(folder: Folder) -> None:
    """The logs of a database that is being replaced. Files of other names are not ours."""
    with suppress(OSError):
        for name in filter(log_files.is_ours, os.listdir(folder.logs)):
            os.unlink(os.path.join(folder.logs, name))
    log_files.mark_retired(folder.logs)


def _job_of(store: Store, project: str, task_id: str) -> Job:
    job = jobs.of_task(store, project, task_id)
    if job is None:
        raise catalog.not_found(project, task_id)
    return job


def _enqueue(store: Store, job: Job, trigger_id: str | None = None, event: str | None = None) -> Run | None:
    if len(history.live_of_task(store, *job.key)) >= MAX_UNFINISHED_PER_TASK:
        return None
    intake.take_in(store)
    run = steps.new_run(job, clock.now_ms(), trigger_id, None if event is None else (event, {}))
    history.insert(store, run)
    return run


def _request_cancel(store: Store, run_id: str, reason: str, now_ms: int) -> Run:
    run = history.stored_copy(store, run_id)
    assert run is not None
    if run.finished_at_ms is None and run.cancel_reason is None:
        status = run.status
        steps.request_cancel(run, reason, now_ms)
        history.update(store, run, status)
        history.prune(store, *run.key, store.profile.runs_kept_per_task, run.id)
    return run
