"""The steps of a run, from queued to final. Each is called inside a write transaction."""

import os

from msgspec import Struct

from edgeconsole import ids
from edgeconsole.store import events
from edgeconsole.store.database import Store
from edgeconsole.store.events import Event
from edgeconsole.tasks.definitions import catalog, commands, revisions
from edgeconsole.tasks.runs import history, logs
from edgeconsole.tasks.runs.history import Attempt, Run

MAX_WAITING_PER_TASK = 256
LONGEST_RETRY_DELAY_MS = 3_600_000
# Hourly from the ninth on, which comes to a week.
MAX_ATTEMPTS = 177


class Outcome(Struct, kw_only=True):
    exit_code: int | None = None
    signal: str | None = None
    error: str | None = None
    # Set if we ended it: user, timeout or shutdown.
    stop_reason: str | None = None
    stopped_at_ms: int = 0
    log_bytes: int = 0
    log_truncated: bool = False
    retries: int = 0
    finished_at_ms: int


def enqueue(
    store: Store,
    project: str,
    task: catalog.Summary,
    now_ms: int,
    trigger_id: str | None = None,
    event: Event | None = None,
) -> Run | None:
    """Queue a run of the task's current revision, unless it must be skipped.

    A schedule never queues behind its own task, as its next time will come. A person or an event does.
    """
    task_id = task.task_id
    may_overlap = bool(
        store.value("SELECT may_overlap FROM tasks WHERE project = ? AND id = ?", project, task_id)
    )
    live = history.live_of_task(store, project, task_id)
    is_scheduled = trigger_id is not None and event is None
    if len(live) >= (1 if is_scheduled and not may_overlap else MAX_WAITING_PER_TASK):
        if trigger_id is not None:
            live[0].skipped_starts += 1
            history.update(store, live[0])
        return None
    run = Run(
        sequence=history.last_sequence(store) + 1,
        id=ids.new_uuid(),
        project=project,
        task_id=task_id,
        revision=task.revision,
        content_digest=task.content_digest,
        may_overlap=may_overlap,
        created_at_ms=now_ms,
        attempts=[Attempt(ids.new_uuid(), now_ms)],
        trigger_id=trigger_id,
        event=event,
    )
    for event_type in ("run.created", "run.queued"):
        run.note(event_type, "user" if trigger_id is None else "scheduler", now_ms)
    history.insert(store, run)
    return run


def fire(
    store: Store, project: str, task_id: str, trigger_id: str, now_ms: int, event: Event | None = None
) -> None:
    task = catalog.get(store, project, task_id)
    if task.enabled and commands.is_runnable(task.kind, task.spec_schema):
        enqueue(store, project, task, now_ms, trigger_id, event)


def fire_event(store: Store, project: str | None, event: Event, now_ms: int) -> None:
    """Queue one run of each task that listens for the event. No project means all of them."""
    for listener in store.rows(
        "SELECT project, task_id, min(id) FROM triggers INDEXED BY triggers_by_event"
        " WHERE event = ? AND enabled AND project = coalesce(?, project) GROUP BY project, task_id",
        *(event.name, project),
    ):
        fire(store, listener[0], listener[1], listener[2], now_ms, event)


def claim_startable(store: Store, free_slots: int, now_ms: int) -> list[Run]:
    """Mark as running the oldest waiting runs that may start. Commit before starting them."""
    chosen: list[Run] = []
    busy_tasks = set()
    live = store.db.execute(
        "SELECT sequence, project, task_id, status FROM runs WHERE finished_at_ms IS NULL ORDER BY sequence"
    )
    for sequence, project, task_id, status in live:
        if len(chosen) >= free_slots:
            live.close(True)
            break
        if status != "running":
            [run] = history.select(store, "WHERE sequence = ?", sequence)
            if is_ready(run, now_ms) and (run.may_overlap or (project, task_id) not in busy_tasks):
                chosen.append(run)
        busy_tasks.add((project, task_id))
    for run in chosen:
        begin(store, run, now_ms)
    return chosen


def is_ready(run: Run, now_ms: int) -> bool:
    # A wait longer than any delay means that the clock has gone back since.
    return run.retry_at_ms is None or not 0 < run.retry_at_ms - now_ms <= LONGEST_RETRY_DELAY_MS


def begin(store: Store, run: Run, now_ms: int) -> None:
    if run.status == "retry_wait":
        run.attempts.append(Attempt(ids.new_uuid(), now_ms))
    run.status = run.attempt.status = "running"
    run.attempt.started_at_ms, run.retry_at_ms = now_ms, None
    run.note("run.dispatching", "scheduler", now_ms)
    run.note("attempt.starting", "worker", now_ms)
    run.note("attempt.running", "executor", now_ms)
    run.note("run.running", "executor", now_ms)
    history.update(store, run)


def request_cancel(store: Store, run: Run, reason: str, now_ms: int) -> None:
    """A waiting run ends here. A running one is stopped by the scheduler, which then calls `finish`."""
    _note_cancel(run, reason, now_ms)
    if run.status == "running":
        history.update(store, run)
        return
    if run.status == "queued":
        run.attempt.status, run.attempt.finished_at_ms = "cancelled", now_ms
        run.note("attempt.cancelled", "reconciler", now_ms)
    _close(store, run, "cancelled", "reconciler", now_ms)


def drop_waiting(store: Store, project: str, task_id: str, now_ms: int) -> None:
    for run in history.live_of_task(store, project, task_id):
        if run.status != "running":
            request_cancel(store, run, "policy", now_ms)


def finish(store: Store, run: Run, outcome: Outcome) -> None:
    """Record how the running attempt ended, and then either the wait for a retry or the run's end."""
    now_ms, attempt = outcome.finished_at_ms, run.attempt
    keeps_trying = _must_keep_trying(store, run, outcome)
    if outcome.stop_reason is None or keeps_trying:
        status = "succeeded" if outcome.exit_code == 0 else "failed"
    else:
        status = "timed_out" if outcome.stop_reason == "timeout" else "cancelled"
        if run.cancel_reason is None:
            _note_cancel(run, outcome.stop_reason, outcome.stopped_at_ms)
    actor = "reconciler" if outcome.stop_reason or outcome.error == "interrupted" else "executor"
    attempt.status, attempt.finished_at_ms = status, now_ms
    attempt.exit_code, attempt.signal, attempt.error = outcome.exit_code, outcome.signal, outcome.error
    attempt.log_bytes, attempt.log_truncated = outcome.log_bytes, outcome.log_truncated
    run.note(f"attempt.{status}", actor, now_ms)
    may_retry = keeps_trying or len(run.attempts) <= outcome.retries
    if status == "failed" and may_retry and run.cancel_reason is None:
        task = catalog.find(store, run.project, run.task_id)
        if task is not None and task.enabled:
            run.status = "retry_wait"
            run.retry_at_ms = now_ms + min(1000 * 3 ** (len(run.attempts) - 1), LONGEST_RETRY_DELAY_MS)
            run.note("run.retry_wait", actor, now_ms)
            history.update(store, run)
            return
    _close(store, run, status, actor, now_ms)


def _must_keep_trying(store: Store, run: Run, outcome: Outcome) -> bool:
    """With keepTrying, an attempt that was cut short or asks for another is not limited by `retries`."""
    is_cut_short = outcome.stop_reason in ("timeout", "shutdown") or outcome.error == "interrupted"
    is_wanted = is_cut_short or (outcome.stop_reason is None and outcome.exit_code == os.EX_TEMPFAIL)
    if not is_wanted or run.cancel_reason is not None or len(run.attempts) >= MAX_ATTEMPTS:
        return False
    definition = revisions.get(store, run.project, run.task_id, run.revision).definition
    return commands.parse(definition.spec.config).keep_trying


def _note_cancel(run: Run, reason: str, now_ms: int) -> None:
    run.cancel_reason, run.cancel_requested_at_ms = reason, now_ms
    run.note("run.cancel_requested", "user" if reason == "user" else "reconciler", now_ms)


def _close(store: Store, run: Run, status: str, actor: str, now_ms: int) -> None:
    run.status, run.finished_at_ms, run.retry_at_ms = status, now_ms, None
    run.note(f"run.{status}", actor, now_ms)
    history.update(store, run)
    if status != "cancelled":
        _follow_streak(store, run)
    for pruned in history.prune(store, run):
        logs.remove(store.folder, pruned)


def _follow_streak(store: Store, run: Run) -> None:
    failing = run.status in history.FAILURES
    has_turned = store.execute(
        "UPDATE tasks SET failing = ?3 WHERE project = ?1 AND id = ?2 AND failing != ?3",
        *(run.project, run.task_id, failing),
    )
    # An alert that fails must not raise another alert.
    if has_turned and not (run.event and run.event.name.startswith("run.")):
        facts = {
            "TASK_ID": run.task_id,
            "RUN_ID": run.id,
            "STATUS": run.status,
            "EXIT_CODE": "" if run.attempt.exit_code is None else str(run.attempt.exit_code),
            "ERROR": run.attempt.error or run.attempt.signal or "",
            "LOG": logs.path_of(store.folder, run, run.attempt) if run.attempt.log_bytes else "/dev/null",
        }
        events.add(store, run.project, Event("run.failed" if failing else "run.recovered", facts))
