"""A case: a purchase with one of its executions and the active authorization, read and saved as one."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from edgeconsole.errors import NotFound, Refusal
from edgeconsole.orders.records import (
    AuthorizationStatus,
    Facts,
    Purchase,
    PurchaseEvent,
    PurchaseState,
    PurchaseStatus,
    timestamp,
)
from edgeconsole.store.database import Store

# Word for word the condition of the index authorizations_one_active, or SQLite would not use it.
IS_ACTIVE = "a.status IN ('PENDING_DELIVERY', 'DELIVERED', 'ACKNOWLEDGED', 'EXECUTING')"
LIVE_STATUSES = ("PENDING", "RUNNING", "WAITING_CONFIRMATION", "ORDERING")

_SELECT = (
    "SELECT p.sequence, p.id, p.title, p.sku, p.quantity, p.currency, p.max_total_minor, p.description,"
    " p.content_sha256, p.created_by, p.created_at, p.status, p.version, p.cancel_requested,"
    " p.order_reference, e.id, e.device_id, e.created_at, e.expires_at_ms, e.outcome,"
    " a.id, a.status, a.attempt_id FROM "
)
_WITH_AUTHORIZATION = f" LEFT JOIN authorizations a ON a.execution_id = e.id AND {IS_ACTIVE} WHERE "
# What `find` starts from. CROSS JOIN fixes the order, so that a search costs what its small side does.
PURCHASES = _SELECT + "purchases p LEFT JOIN executions e ON e.id = p.execution_id" + _WITH_AUTHORIZATION
EXECUTIONS = _SELECT + "executions e CROSS JOIN purchases p ON p.id = e.purchase_id" + _WITH_AUTHORIZATION
AUTHORIZED = (
    _SELECT + "authorizations a INDEXED BY authorizations_one_active"
    " CROSS JOIN executions e ON e.id = a.execution_id CROSS JOIN purchases p ON p.id = e.purchase_id"
    f" WHERE {IS_ACTIVE} AND "
)
_OF_DEVICE = (
    EXECUTIONS + "e.id = ? AND e.device_id = (SELECT id FROM devices WHERE id = ? AND revoked_at IS NULL)"
)


class Execution(Struct, gc=False):
    id: str
    device_id: str
    created_at: str
    expires_at_ms: int
    # None while it is live.
    outcome: str | None


class Case(Struct):
    """Its methods change only this copy. A read shows the copy, and a write goes on to `save` it."""

    sequence: int
    purchase: Purchase
    latest: Execution | None
    authorization: PurchaseState | None
    unsaved_moves: list[PurchaseState] = []

    @property
    def execution(self) -> Execution:
        if self.latest is None:
            raise LookupError("no device has claimed the purchase")
        return self.latest

    @property
    def is_live(self) -> bool:
        return self.latest is not None and self.latest.outcome is None

    def move_authorization(self, status: AuthorizationStatus, attempt_id: str | None = None) -> None:
        if self.authorization is not None:
            moved = PurchaseState(self.authorization.id, status, attempt_id or self.authorization.attempt_id)
            self.unsaved_moves.append(moved)
            self.authorization = moved if status in ("DELIVERED", "ACKNOWLEDGED", "EXECUTING") else None

    def revoke_unused(self) -> Facts:
        """Revoke the authorization unless the go-ahead was given. Gives what an event should say of it."""
        if self.authorization is None or self.authorization.status == "EXECUTING":
            return {}
        facts: Facts = {"revoked_authorization_id": self.authorization.id}
        self.move_authorization("REVOKED")
        return facts

    def end_execution(self, outcome: str, status: PurchaseStatus) -> Facts:
        self.execution.outcome = outcome
        self.purchase.status = status
        return {"execution_id": self.execution.id, "task_status": status, **self.revoke_unused()}

    def advance(self, event_type: str, actor: str, at_ms: int, facts: Facts) -> PurchaseEvent:
        self.purchase.version += 1
        return PurchaseEvent(event_type, self.purchase.version, actor, timestamp(at_ms), facts)


def find(store: Store, query: str, *values: Any) -> Iterator[Case]:
    """`query` is PURCHASES, EXECUTIONS or AUTHORIZED, and a condition."""
    return map(_case, store.db.execute(query, values))


def first(store: Store, query: str, *values: Any) -> Case | None:
    row = store.row(query, *values)
    return None if row is None else _case(row)


def of_purchase(store: Store, purchase_id: str) -> Case:
    """The purchase, with its latest execution."""
    case = first(store, PURCHASES + "p.id = ?", purchase_id)
    if case is None:
        raise not_found("there is no purchase with that id")
    return case


def of_execution(store: Store, device_id: str, execution_id: str) -> Case:
    case = first(store, _OF_DEVICE, execution_id, device_id)
    if case is None:
        raise not_found("this device has no execution with that id")
    return case


def not_found(message: str) -> Refusal:
    return NotFound("not_found", message)


def change(store: Store, case: Case, event_type: str, actor: str, at_ms: int, facts: Facts) -> None:
    """Store the case as its next version, with the event that says why."""
    save(store, case, case.advance(event_type, actor, at_ms, facts))


def save(store: Store, case: Case, event: PurchaseEvent) -> None:
    purchase, execution = case.purchase, case.latest
    save_moves(store, case)
    # SQLite rewrites an index entry whenever its column is assigned, so unchanged ones are left out.
    store.execute("UPDATE purchases SET version = ? WHERE sequence = ?", purchase.version, case.sequence)
    store.execute(
        "UPDATE purchases SET (status, cancel_requested, order_reference, execution_id) = (?1, ?2, ?3, ?4)"
        " WHERE sequence = ?5"
        " AND (status, cancel_requested, order_reference, execution_id) IS NOT (?1, ?2, ?3, ?4)",
        purchase.status,
        purchase.cancel_requested,
        purchase.order_reference,
        execution and execution.id,
        case.sequence,
    )
    if execution is not None:
        save_execution(store, execution)
    store.execute(
        "INSERT INTO purchase_events (purchase_id, version, record) VALUES (?, ?, ?)",
        purchase.id,
        event.task_version,
        msgspec.json.encode(event),
    )


def save_moves(store: Store, case: Case) -> None:
    for moved in case.unsaved_moves:
        store.execute(
            "UPDATE authorizations SET status = ?, attempt_id = ? WHERE id = ?",
            moved.status,
            moved.attempt_id,
            moved.id,
        )
    case.unsaved_moves.clear()


def save_execution(store: Store, execution: Execution) -> None:
    store.execute(
        "UPDATE executions SET (expires_at_ms, outcome) = (?1, ?2)"
        " WHERE id = ?3 AND (expires_at_ms, outcome) IS NOT (?1, ?2)",
        execution.expires_at_ms,
        execution.outcome,
        execution.id,
    )


def _case(row: Any) -> Case:
    purchase = Purchase(*row[1:15])
    purchase.cancel_requested = bool(purchase.cancel_requested)
    execution = None if row[15] is None else Execution(*row[15:20])
    return Case(row[0], purchase, execution, None if row[20] is None else PurchaseState(*row[20:]))
