"""What people may do to runs: start one, stop one, or raise an event."""

from edgeconsole import clock
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Refusal
from edgeconsole.store import events
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog, commands
from edgeconsole.tasks.runs import history, lifecycle

START_CONFLICT = "task_start_fence_rejected"
CANCEL_CONFLICT = "run_cancellation_fence_rejected"


def start(store: Store, caller: Caller, task_id: str, expected: tuple[int, str] | None = None) -> history.Run:
    """Queue a run. `expected` is the revision and digest that the caller means to start."""
    with access.change(store, caller, "run.start", START_CONFLICT):
        task = catalog.get(store, caller.project, task_id)
        if expected not in (None, (task.revision, task.content_digest)):
            raise start_refused("definition_changed", f"task {task_id} has changed; read it again")
        if not task.enabled:
            raise start_refused("task_disabled", f"task {task_id} is disabled; enable it first")
        if not commands.is_runnable(task.kind, task.spec_schema):
            raise start_refused("task_not_executable", f"only {commands.SCHEMA} commands can run here")
        run = lifecycle.enqueue(store, caller.project, task, clock.now_ms())
        if run is None:
            message = f"task {task_id} has {lifecycle.MAX_WAITING_PER_TASK} runs waiting; let some finish"
            raise start_refused("queue_full", message)
        audit.record(store, caller, "run.start", task_id, f"run {run.id}")
    return run


def start_refused(reason: str, message: str) -> Refusal:
    return Conflict(START_CONFLICT, message, reason=reason)


def cancel(store: Store, caller: Caller, run_id: str) -> tuple[str, history.Run]:
    """Give accepted, already_requested or already_terminal, and the run as it now stands."""
    with access.change(store, caller, "run.stop", CANCEL_CONFLICT):
        run = history.get(store, caller.project, run_id)
        if run.finished_at_ms is not None:
            return "already_terminal", run
        if run.cancel_reason is not None:
            return "already_requested", run
        lifecycle.request_cancel(store, run, "user", clock.now_ms())
        audit.record(store, caller, "run.stop", run.task_id, f"run {run.id}")
    return "accepted", run


def emit(store: Store, caller: Caller, name: str) -> int:
    """Raise an event, and count the tasks that it queues. If none listens, nothing is written."""
    events.check_name("the event", name)
    with access.change(store, caller, "run.start", START_CONFLICT):
        before = history.last_sequence(store)
        lifecycle.fire_event(store, caller.project, events.Event(name), clock.now_ms())
        queued = history.last_sequence(store) - before
        if queued:
            audit.record(store, caller, "event.emit", name, f"{queued} queued")
    return queued
