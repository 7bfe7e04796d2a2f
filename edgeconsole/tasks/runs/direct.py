"""Starting, stopping and raising events while the database takes no writes.

The request goes down the server's pipe, with the audit entry that is stored once the database is back. Each
function gives None, and does nothing, if no server can be reached.
"""

from collections.abc import Callable
from typing import TypeVar

import apsw
import msgspec

from edgeconsole import clock
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Unavailable
from edgeconsole.runner import frames, steps
from edgeconsole.runner.plan import Plan
from edgeconsole.runner.records import Run, run_from
from edgeconsole.store.database import PATIENCE_SECONDS, Store, is_storage_failure
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.runs import control

T = TypeVar("T")
# A hotplug script should not be kept waiting when there is another way.
_PATIENCE_SECONDS = 2.0
# An action, what it acts on, and its audit entry.
Request = tuple[str, object, tuple[object, ...]]


def or_else(folder: Folder, stored: Callable[[Store], T], instead: Callable[[], T | None]) -> T:
    """Do something through the database or, if its disk or another process is in the way, without it."""
    try:
        return stored(
            Store(folder, patience_seconds=_PATIENCE_SECONDS if folder.is_served() else PATIENCE_SECONDS)
        )
    except (apsw.Error, Unavailable) as error:
        is_damaged = isinstance(error, Unavailable) and error.code == "store_damaged"
        if not (is_damaged or is_storage_failure(error)) or (result := instead()) is None:
            raise
        return result


def start_request(
    folder: Folder, caller: Caller, task_id: str, expected: tuple[int, str] | None = None
) -> tuple[Run, Request] | None:
    caller.require("run.start")
    job = _plan_of(folder).job((caller.project, task_id))
    if job is None:
        return None
    control.check_start(job, expected)
    run = steps.new_run(job, clock.now_ms())
    return run, _start_request(caller, run)


def start(
    folder: Folder, caller: Caller, task_id: str, expected: tuple[int, str] | None = None, run_id: str = ""
) -> Run | None:
    """A request that is repeated with the same `run_id` starts one run."""
    if (found := start_request(folder, caller, task_id, expected)) is None:
        return None
    run = found[0]
    if run_id:
        run.id = run.attempt.id = run_id
    return run if send(folder, _start_request(caller, run)) else None


def cancel(folder: Folder, caller: Caller, run: Run) -> Run | None:
    """Gives the unfinished `run` as it will stand."""
    caller.require("run.stop")
    if not send(folder, ("stop", run.id, _audit_entry(caller, "run.stop", run.task_id, f"run {run.id}"))):
        return None
    stopped = run_from(run.row())
    steps.request_cancel(stopped, "user", clock.now_ms())
    return stopped


def cancel_all(folder: Folder, caller: Caller, task_id: str) -> bool:
    """For when not even the runs can be read. Says whether the server was told."""
    caller.require("run.stop")
    key = (caller.project, task_id)
    return key in _plan_of(folder).tasks and send(
        folder, ("stop", key, _audit_entry(caller, "run.stop", task_id, ""))
    )


def emit(folder: Folder, caller: Caller, name: str) -> int | None:
    """Counts the tasks that it queues."""
    caller.require("run.start")
    plan = _plan_of(folder)
    jobs = filter(None, map(plan.job, plan.listeners(caller.project, name)))
    queued = sum(job.paused_until_ms <= clock.now_ms() for job in jobs)
    request = ("emit", (caller.project, name), _audit_entry(caller, "event.emit", name, f"{queued} queued"))
    return queued if plan.generation and (not queued or send(folder, request)) else None


def _start_request(caller: Caller, run: Run) -> Request:
    return "start", run.row(), _audit_entry(caller, "run.start", run.task_id, f"run {run.id}")


def _audit_entry(caller: Caller, action: str, subject: str, detail: str) -> tuple[object, ...]:
    return msgspec.structs.astuple(caller), action, subject, detail


def _plan_of(folder: Folder) -> Plan:
    plan = Plan(folder.plan)
    plan.reread()
    return plan


def send(folder: Folder, request: Request) -> bool:
    return folder.send(frames.pack(request))
