"""One action on many tasks, under one approval that lists them all."""

import time
from collections.abc import Iterator
from contextlib import suppress
from graphlib import TopologicalSorter
from typing import Annotated, Literal

import apsw
from msgspec import Meta

from edgeconsole import validation
from edgeconsole.authority import access, idempotency
from edgeconsole.authority.access import Caller
from edgeconsole.authority.idempotency import Replay
from edgeconsole.authority.presence import Approval
from edgeconsole.errors import BadInput, Conflict, Invalid, NotFound, Refusal, Unavailable
from edgeconsole.store.database import Store, describe_failure, is_storage_failure
from edgeconsole.tasks import approved
from edgeconsole.tasks.definitions import catalog, editing
from edgeconsole.tasks.runs import control, direct, history
from edgeconsole.tasks.schedules import links, pauses, triggers

MAX_TASKS = 1000
# Tasks share a transaction for this long. One each wears the flash, and one for all stalls the loop.
_SECONDS_PER_TRANSACTION = 0.004
_PERMISSIONS = {"run": "run.start", "stop": "run.stop"}


class TaskBatch(validation.Request):
    action: Literal["run", "stop", "enable", "disable", "delete", "pause", "resume"]
    # Each task's id, and the revision that the caller saw.
    tasks: Annotated[dict[validation.Id, validation.Version], Meta(min_length=1, max_length=MAX_TASKS)]
    until_ms: validation.Count | None = None

    def __post_init__(self) -> None:
        if self.until_ms is not None and self.action != "pause":
            raise ValueError("untilMs goes only with the action pause")


class TaskResult(validation.Record):
    task_id: str
    status: Literal["done", "unchanged", "refused"]
    # The runs that were started or stopped.
    run_ids: list[str] = []
    code: str | None = None
    reason: str | None = None
    message: str | None = None


class BatchResults(validation.Record):
    results: list[TaskResult]


def carry_out(approval: Approval, batch: TaskBatch) -> Iterator[list[TaskResult]] | Replay:
    """The work is done as the results are taken. One task's refusal does not stop the others."""
    permission = _PERMISSIONS.get(batch.action, "task.update")
    return approval.change_in_steps(permission, lambda: _describe(approval, batch), _steps(approval, batch))


def _describe(approval: Approval, batch: TaskBatch) -> list[str]:
    store, count = approval.store, len(batch.tasks)
    pauses.check(batch.until_ms)
    end = f" {approved.describe_pause_end(batch.until_ms)}" if batch.action == "pause" else ""
    with store.read():
        tasks = [_current(store, approval.caller, batch, task_id) for task_id in sorted(batch.tasks)]
        if batch.action == "delete":
            links.check(store, approval.caller.project, dict.fromkeys(batch.tasks))
    return [
        f"{batch.action} {'this task' if count == 1 else f'these {count} tasks'}{end}:",
        *(f"  {task.task_id} {task.name!r}" for task in tasks),
    ]


def _steps(approval: Approval, batch: TaskBatch) -> Iterator[list[TaskResult]]:
    results: list[TaskResult] = []
    for step in _work(approval.store, approval.caller, batch):
        results += step
        yield step
    # The work is done, so its results are told even if they cannot be kept.
    with suppress(apsw.Error, Refusal):
        idempotency.once(approval.store, approval.key, lambda: BatchResults(results))


def _work(store: Store, caller: Caller, batch: TaskBatch) -> Iterator[list[TaskResult]]:
    waiting = sorted(batch.tasks)
    try:
        waiting = _in_order(store, caller.project, batch)
        while waiting:
            step = _one_transaction(store, caller, batch, waiting)
            del waiting[: len(step)]
            yield step
    except (apsw.Error, OSError, Unavailable) as error:
        # One at a time, so that the server empties its pipe in between.
        for task_id in waiting:
            yield [_after_failure(store, caller, batch, task_id, error)]


def _in_order(store: Store, project: str, batch: TaskBatch) -> list[str]:
    """A task can be deleted only after those that follow it."""
    order: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(sorted(batch.tasks), ()))
    for follower, leader in triggers.chains(store, project) if batch.action == "delete" else ():
        if follower in batch.tasks and leader in batch.tasks:
            order.add(leader, follower)
    return list(order.static_order())


def _one_transaction(store: Store, caller: Caller, batch: TaskBatch, waiting: list[str]) -> list[TaskResult]:
    results: list[TaskResult] = []
    until = time.monotonic() + _SECONDS_PER_TRANSACTION
    with store.write():
        for task_id in waiting:
            results.append(_result(store, caller, batch, task_id))
            if time.monotonic() >= until:
                break
    return results


def _after_failure(
    store: Store, caller: Caller, batch: TaskBatch, task_id: str, error: Exception
) -> TaskResult:
    """Runs start and stop while the database takes no writes. Every other action is refused."""
    if batch.action in ("run", "stop") and is_storage_failure(error):
        try:
            with suppress(apsw.Error):
                if result := _act_directly(store, caller, batch, _current(store, caller, batch, task_id)):
                    return result
        except Refusal as refusal:
            return _refused(task_id, refusal)
    if not isinstance(error, Unavailable):
        error = Unavailable("task_batch_unavailable", describe_failure(error), reason="storage")
    return _refused(task_id, error)


def _act_directly(store: Store, caller: Caller, batch: TaskBatch, task: catalog.Summary) -> TaskResult | None:
    """None if the request did not reach the runner."""
    access.confirm(store, caller, editing.CONFLICT)
    if batch.action == "run":
        run = direct.start(store.folder, caller, task.task_id, (task.revision, task.content_digest))
        return TaskResult(task.task_id, "done", [run.id]) if run else None
    live = history.live_of_task(store, caller.project, task.task_id)
    to_stop = [run for run in live if run.cancel_reason is None]
    if not all(direct.cancel(store.folder, caller, run) for run in to_stop):
        return None
    return TaskResult(task.task_id, "done" if to_stop else "unchanged", [run.id for run in to_stop])


def _result(store: Store, caller: Caller, batch: TaskBatch, task_id: str) -> TaskResult:
    try:
        return _act(store, caller, batch, _current(store, caller, batch, task_id))
    except Unavailable:
        raise
    except Refusal as refusal:
        return _refused(task_id, refusal)
    except Invalid as invalid:
        # The end of a pause may pass while the work goes on.
        return _refused(task_id, BadInput("invalid_task_batch", str(invalid), **invalid.details))


def _act(store: Store, caller: Caller, batch: TaskBatch, task: catalog.Summary) -> TaskResult:
    task_id = task.task_id
    match batch.action:
        case "run":
            return TaskResult(task_id, "done", [control.start(store, caller, task_id).id])
        case "stop":
            live = history.live_of_task(store, caller.project, task_id)
            stopped = [run.id for run in live if control.cancel(store, caller, run.id)[0] == "accepted"]
            return TaskResult(task_id, "done" if stopped else "unchanged", stopped)
        case "enable" | "disable":
            if task.enabled == (batch.action == "enable"):
                return TaskResult(task_id, "unchanged")
            editing.set_enabled(store, caller, task_id, not task.enabled)
        case "delete":
            editing.delete(store, caller, task_id)
        case "pause":
            pauses.pause(store, caller, task_id, batch.until_ms)
        case "resume":
            return TaskResult(task_id, "done" if pauses.resume(store, caller, task_id) else "unchanged")
    return TaskResult(task_id, "done")


def _current(store: Store, caller: Caller, batch: TaskBatch, task_id: str) -> catalog.Summary:
    task = catalog.find(store, caller.project, task_id)
    if task is None:
        raise NotFound(
            "task_not_found", f"task {task_id} no longer exists; list the tasks again", taskId=task_id
        )
    if task.revision != batch.tasks[task_id]:
        message = f"task {task_id} has changed; list the tasks again"
        raise Conflict(
            editing.CONFLICT, message, reason="revision_changed", taskId=task_id, revision=task.revision
        )
    return task


def _refused(task_id: str, refusal: Refusal) -> TaskResult:
    reason = refusal.details.get("reason")
    return TaskResult(task_id, "refused", [], refusal.code, str(reason) if reason else None, refusal.message)
