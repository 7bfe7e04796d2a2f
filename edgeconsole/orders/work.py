"""A device's work: claiming a purchase, staying alive, and giving up. Each step is safe to repeat."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from msgspec import Struct

from edgeconsole import clock, ids
from edgeconsole.errors import Conflict, Refusal
from edgeconsole.orders import cases, devices, evidence, executions, notices
from edgeconsole.orders.cases import Case
from edgeconsole.orders.executions import WORKING_MS
from edgeconsole.orders.inputs import Finish
from edgeconsole.orders.records import AuthorizationState, Execution, Purchase, timestamp
from edgeconsole.store.database import Store

Directive = Literal["SEARCH", "WAIT", "COLLECT", "VERIFY", "REPORT", "STOP"]

# A device's own executions that need it, most urgent first: authorized, to stop, to search. None of these
# walks the purchases that only wait for review. CROSS JOIN fixes the order in which SQLite joins.
_OWN_WORK = (
    "SELECT p.id FROM authorizations a INDEXED BY authorizations_one_active"
    " CROSS JOIN executions e ON e.id = a.execution_id CROSS JOIN purchases p ON p.id = e.purchase_id"
    " WHERE a.status IN ('PENDING_DELIVERY', 'DELIVERED', 'ACKNOWLEDGED', 'EXECUTING')"
    " AND e.device_id = ? AND e.outcome IS NULL ORDER BY p.sequence LIMIT 1",
    "SELECT p.id FROM purchases p INDEXED BY purchases_to_stop"
    " CROSS JOIN executions e ON e.id = p.execution_id"
    " WHERE p.cancel_requested AND p.status IN ('RUNNING', 'WAITING_CONFIRMATION')"
    " AND e.device_id = ? AND e.outcome IS NULL ORDER BY p.sequence LIMIT 1",
    "SELECT p.id FROM purchases p CROSS JOIN executions e ON e.id = p.execution_id"
    " WHERE p.status = 'RUNNING' AND e.device_id = ? AND e.outcome IS NULL ORDER BY p.sequence LIMIT 1",
)


class Assignment(Struct, gc=False):
    id: str
    expires_at: str


class Work(Struct, gc=False):
    """All that a restarted device needs."""

    execution: Assignment
    task: Purchase
    directive: Directive
    authorization: AuthorizationState | None


def describe(case: Case) -> Work:
    assignment = Assignment(case.execution.id, timestamp(case.execution.expires_at_ms))
    return Work(assignment, case.purchase, _directive(case), case.authorization)


@contextmanager
def changing(store: Store, device_id: str, execution_id: str) -> Iterator[tuple[Case, int]]:
    """A write transaction on one of the device's executions, with the case and the time."""
    while True:
        with store.write():
            devices.require_active(store, device_id)
            case, now_ms = cases.of_execution(store, device_id, execution_id), clock.now_ms()
            # An expiry commits by itself, so that it stands even if the request is then refused.
            if not executions.expire(store, case, now_ms):
                yield case, now_ms
                return


def claim(store: Store, device_id: str) -> tuple[Work, bool] | None:
    """The device's next work, and whether it is a new execution."""
    # Most polls find nothing to do, and take no write lock.
    with store.read():
        if not executions.lapsed_purchase_ids(store, clock.now_ms()) and not _next_purchase(store, device_id):
            return None
    with store.write():
        devices.require_active(store, device_id)
        now_ms = clock.now_ms()
        executions.expire_all(store, now_ms)
        if (purchase_id := _next_purchase(store, device_id)) is None:
            return None
        case = cases.of_purchase(store, purchase_id)
        if case.is_live:
            return describe(case), False
        if evidence.lacks_room(store):
            return None
        execution = Execution(ids.new_uuid(), device_id, timestamp(now_ms), now_ms + WORKING_MS, None)
        store.execute(
            "INSERT INTO executions (id, purchase_id, device_id, created_at, expires_at_ms)"
            " VALUES (?, ?, ?, ?, ?)",
            execution.id,
            case.purchase.id,
            device_id,
            execution.created_at,
            execution.expires_at_ms,
        )
        case.latest, case.purchase.status = execution, "RUNNING"
        cases.change(
            store, case, "TASK_CLAIMED", devices.actor(device_id), now_ms, {"execution_id": execution.id}
        )
        return describe(case), True


def heartbeat(store: Store, device_id: str, execution_id: str) -> Work:
    """No write, unless the execution has run out or spent half of its time."""
    case, now_ms = cases.of_execution(store, device_id, execution_id), clock.now_ms()
    if executions.has_lapsed(case, now_ms) or _needs_renewal(case, now_ms):
        with changing(store, device_id, execution_id) as (case, now_ms):
            if _needs_renewal(case, now_ms):
                case.execution.expires_at_ms = now_ms + WORKING_MS
                cases.save_execution(store, case.execution)
                notices.set_timer(store, case.purchase, case.execution, now_ms, needs_review=False)
    return describe(case)


def finish(store: Store, device_id: str, execution_id: str, report: Finish) -> Work:
    report.check()
    with changing(store, device_id, execution_id) as (case, now_ms):
        if case.execution.outcome == report.outcome:
            return describe(case)
        executions.require_live(case)
        if case.purchase.status == "ORDERING":
            raise Conflict("authorization_used", "the go-ahead was given; report its result instead")
        if report.outcome == "NO_MATCH" and case.purchase.status != "RUNNING":
            raise already_saved()
        facts = {**case.end_execution(report.outcome, report.outcome), "note": report.note}
        cases.change(store, case, "EXECUTION_FINISHED", devices.actor(device_id), now_ms, facts)
        return describe(case)


def already_saved() -> Refusal:
    return Conflict("candidates_already_saved", "this execution has sent its candidates, and they are final")


def _next_purchase(store: Store, device_id: str) -> str | None:
    for query in _OWN_WORK:
        if (purchase_id := store.value(query, device_id)) is not None:
            return str(purchase_id)
    oldest: str | None = store.value(
        "SELECT id FROM purchases WHERE status = 'PENDING' ORDER BY sequence LIMIT 1"
    )
    return oldest


def _needs_renewal(case: Case, now_ms: int) -> bool:
    if not case.is_live or case.purchase.status == "WAITING_CONFIRMATION":
        return False
    # More than the whole time is left only after the clock was set back.
    return not WORKING_MS // 2 < case.execution.expires_at_ms - now_ms <= WORKING_MS


def _directive(case: Case) -> Directive:
    if not case.is_live:
        return "STOP"
    if case.purchase.status == "ORDERING":
        return "REPORT"
    if case.purchase.cancel_requested:
        return "STOP"
    if case.purchase.status == "RUNNING":
        return "SEARCH"
    if case.authorization is None:
        return "WAIT"
    return "VERIFY" if case.authorization.status == "ACKNOWLEDGED" else "COLLECT"
