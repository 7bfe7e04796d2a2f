"""A purchase with one of its executions and the active authorization, read and saved together as a `Case`."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from edgeconsole.errors import Conflict, NotFound, Refusal
from edgeconsole.orders import notices
from edgeconsole.orders.records import (
    AuthorizationState,
    AuthorizationStatus,
    Execution,
    Facts,
    Purchase,
    PurchaseEvent,
    PurchaseStatus,
    timestamp,
)
from edgeconsole.store.database import Store

LIVE_STATUSES = ("PENDING", "RUNNING", "WAITING_CONFIRMATION", "ORDERING")
# What `_case` takes, from authorizations a, executions e and purchases p.
_COLUMNS = (
    "a.id, a.status, a.attempt_id, e.id, e.device_id, e.created_at, e.expires_at_ms, e.outcome,"
    " p.id, p.title, p.sku, p.quantity, p.currency, p.max_total_minor, p.description, p.content_sha256,"
    " p.created_by, p.created_at, p.status, p.version, p.cancel_requested, p.order_reference,"
    " p.reference, p.ordered_unit_price_minor, p.ordered_at"
)
# Each list of statuses must match the index authorizations_one_active word for word, or SQLite ignores it.
_OF_PURCHASE = f"""
    SELECT {_COLUMNS} FROM purchases p LEFT JOIN executions e ON e.id = p.execution_id
    LEFT JOIN authorizations a ON a.execution_id = e.id
        AND a.status IN ('PENDING_DELIVERY', 'DELIVERED', 'ACKNOWLEDGED', 'EXECUTING')
    WHERE p.id = ?"""
_OF_EXECUTION = f"""
    SELECT {_COLUMNS} FROM executions e JOIN purchases p ON p.id = e.purchase_id
    LEFT JOIN authorizations a ON a.execution_id = e.id
        AND a.status IN ('PENDING_DELIVERY', 'DELIVERED', 'ACKNOWLEDGED', 'EXECUTING')
    WHERE e.id = ? AND e.device_id = ?"""
_NEWEST = f"""
    SELECT {_COLUMNS} FROM purchases p LEFT JOIN executions e ON e.id = p.execution_id
    LEFT JOIN authorizations a ON a.execution_id = e.id
        AND a.status IN ('PENDING_DELIVERY', 'DELIVERED', 'ACKNOWLEDGED', 'EXECUTING')
    WHERE p.sequence < :below AND (:pattern IS NULL
        OR concat_ws(' ', p.title, p.sku, p.reference, p.order_reference, p.description) GLOB :pattern)
    ORDER BY p.sequence DESC"""
_NEWEST_OF_STATUS = f"""
    SELECT {_COLUMNS} FROM purchases p LEFT JOIN executions e ON e.id = p.execution_id
    LEFT JOIN authorizations a ON a.execution_id = e.id
        AND a.status IN ('PENDING_DELIVERY', 'DELIVERED', 'ACKNOWLEDGED', 'EXECUTING')
    WHERE p.status = :status AND p.sequence < :below AND (:pattern IS NULL
        OR concat_ws(' ', p.title, p.sku, p.reference, p.order_reference, p.description) GLOB :pattern)
    ORDER BY p.sequence DESC"""


class Move(Struct):
    """A change of an authorization that is yet to be saved."""

    old_status: AuthorizationStatus
    new: AuthorizationState


class Case(Struct):
    """Its methods change only this copy. A read shows the copy, and a write goes on to `save` it."""

    purchase: Purchase
    latest: Execution | None
    authorization: AuthorizationState | None
    unsaved_moves: list[Move] = []

    @property
    def execution(self) -> Execution:
        if self.latest is None:
            raise LookupError("no device has claimed the purchase")
        return self.latest

    @property
    def is_live(self) -> bool:
        return self.latest is not None and self.latest.outcome is None

    @property
    def needs_review(self) -> bool:
        is_waiting = self.purchase.status == "WAITING_CONFIRMATION"
        return is_waiting and not self.purchase.cancel_requested and self.authorization is None

    def move_authorization(self, status: AuthorizationStatus, attempt_id: str | None = None) -> None:
        if (old := self.authorization) is not None:
            moved = AuthorizationState(old.id, status, attempt_id or old.attempt_id)
            self.unsaved_moves.append(Move(old.status, moved))
            self.authorization = moved if status in ("DELIVERED", "ACKNOWLEDGED", "EXECUTING") else None

    def revoke_unused(self) -> Facts:
        """Revoke the authorization unless the go-ahead was given. Returns the facts for the event."""
        if self.authorization is None or self.authorization.status == "EXECUTING":
            return {}
        facts: Facts = {"revoked_authorization_id": self.authorization.id}
        self.move_authorization("REVOKED")
        return facts

    def end_execution(self, outcome: str, status: PurchaseStatus) -> Facts:
        self.execution.outcome = outcome
        self.purchase.status = status
        return {"execution_id": self.execution.id, "task_status": status, **self.revoke_unused()}

    def set_ordered(self, reference: str | None, unit_price_minor: int | None, at: str) -> None:
        purchase = self.purchase
        purchase.status, purchase.order_reference = "SUCCEEDED", reference
        purchase.ordered_unit_price_minor, purchase.ordered_at = unit_price_minor, at

    def set_not_ordered(self, status: PurchaseStatus) -> None:
        purchase = self.purchase
        purchase.status = status
        purchase.order_reference = purchase.ordered_unit_price_minor = purchase.ordered_at = None

    def advance(self, event_type: str, actor: str, at_ms: int, facts: Facts) -> PurchaseEvent:
        self.purchase.version += 1
        return PurchaseEvent(event_type, self.purchase.version, actor, timestamp(at_ms), facts)


def of_purchase(store: Store, purchase_id: str) -> Case:
    """The purchase, with its latest execution."""
    row = store.row(_OF_PURCHASE, purchase_id)
    if row is None:
        raise not_found("there is no purchase with that id")
    return _case(*row)


def of_execution(store: Store, device_id: str, execution_id: str) -> Case:
    row = store.row(_OF_EXECUTION, execution_id, device_id)
    if row is None:
        raise not_found("this device has no execution with that id")
    return _case(*row)


def newest_first(store: Store, status: str | None, pattern: str | None, below: int) -> Iterator[Case]:
    """Those before the sequence number `below` whose text matches a GLOB pattern. Read as they are taken."""
    statement = _NEWEST if status is None else _NEWEST_OF_STATUS
    for row in store.db.execute(statement, {"status": status, "pattern": pattern, "below": below}):
        yield _case(*row)


def not_found(message: str) -> Refusal:
    return NotFound("not_found", message)


def require_content(purchase: Purchase, content_sha256: str) -> None:
    if content_sha256 != purchase.content_sha256:
        raise Conflict("stale_content", "task_content_sha256 is not this purchase's; read it again")


def require_version(purchase: Purchase, version: int) -> None:
    if version != purchase.version:
        raise Conflict("stale_version", f"the purchase is now at version {purchase.version}; read it again")


def change(store: Store, case: Case, event_type: str, actor: str, at_ms: int, facts: Facts) -> None:
    """Store the case as its next version, with the event that says why."""
    save(store, case, case.advance(event_type, actor, at_ms, facts), at_ms)


def save(store: Store, case: Case, event: PurchaseEvent, now_ms: int) -> None:
    purchase, execution = case.purchase, case.latest
    save_moves(store, case)
    _expect_one(
        store.execute(
            "UPDATE purchases SET version = ?1, order_reference = ?2, ordered_unit_price_minor = ?3,"
            " ordered_at = ?4, execution_id = ?5 WHERE id = ?6 AND version = ?1 - 1",
            purchase.version,
            purchase.order_reference,
            purchase.ordered_unit_price_minor,
            purchase.ordered_at,
            execution and execution.id,
            purchase.id,
        )
    )
    # SQLite rewrites an index entry whenever its column is assigned, so these are set only when they differ.
    store.execute(
        "UPDATE purchases SET (status, cancel_requested) = (?1, ?2)"
        " WHERE id = ?3 AND (status, cancel_requested) != (?1, ?2)",
        purchase.status,
        purchase.cancel_requested,
        purchase.id,
    )
    if execution is not None:
        save_execution(store, execution)
    store.execute(
        "INSERT INTO purchase_events (purchase_id, version, record) VALUES (?, ?, ?)",
        purchase.id,
        event.task_version,
        msgspec.json.encode(event),
    )
    notices.after_change(store, purchase, execution, event, now_ms, needs_review=case.needs_review)


def save_moves(store: Store, case: Case) -> None:
    for move in case.unsaved_moves:
        _expect_one(
            store.execute(
                "UPDATE authorizations SET status = ?, attempt_id = ? WHERE id = ? AND status = ?",
                move.new.status,
                move.new.attempt_id,
                move.new.id,
                move.old_status,
            )
        )
    case.unsaved_moves.clear()


def save_execution(store: Store, execution: Execution) -> None:
    """Only a live execution changes."""
    store.execute(
        "UPDATE executions SET (expires_at_ms, outcome) = (?1, ?2)"
        " WHERE id = ?3 AND outcome IS NULL AND (expires_at_ms, outcome) IS NOT (?1, ?2)",
        execution.expires_at_ms,
        execution.outcome,
        execution.id,
    )


def _expect_one(changed_rows: int) -> None:
    if changed_rows != 1:
        raise RuntimeError("the purchase was read outside the transaction that changes it")


def _case(
    authorization_id: str | None,
    authorization_status: AuthorizationStatus,
    attempt_id: str | None,
    execution_id: str | None,
    device_id: str,
    claimed_at: str,
    expires_at_ms: int,
    outcome: str | None,
    *purchase_fields: Any,
) -> Case:
    case = Case(Purchase(*purchase_fields), None, None)
    case.purchase.cancel_requested = bool(case.purchase.cancel_requested)
    if execution_id is not None:
        case.latest = Execution(execution_id, device_id, claimed_at, expires_at_ms, outcome)
    if authorization_id is not None:
        case.authorization = AuthorizationState(authorization_id, authorization_status, attempt_id)
    return case
