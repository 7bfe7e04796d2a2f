"""A device collecting and using an authorization. Nothing here can grant one, or change what it covers."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from edgeconsole.authority import audit
from edgeconsole.errors import Conflict
from edgeconsole.orders import cases, devices, executions, history, proposals, work
from edgeconsole.orders.cases import Case
from edgeconsole.orders.inputs import OrderAttempt, Result
from edgeconsole.orders.records import Authorization, AuthorizationStatus, Facts, PurchaseStatus
from edgeconsole.store.database import Store


class Delivered(Struct):
    authorization: Authorization


class GoAhead(Struct):
    # True in one reply only. False means: do not submit; check the shop's order list and report.
    proceed: bool
    authorization: Authorization


class Settled(Struct):
    authorization: Authorization
    task_status: PurchaseStatus


class _Held(Struct):
    """One of a device's authorizations, inside a write transaction."""

    store: Store
    case: Case
    authorization: Authorization
    now_ms: int

    def move(self, status: AuthorizationStatus, event_type: str, **facts: str | int | None) -> None:
        held = self.authorization
        held.status = status
        self.case.move_authorization(status, held.attempt_id)
        data: Facts = {"authorization_id": held.id, **facts}
        cases.change(self.store, self.case, event_type, devices.actor(held.device_id), self.now_ms, data)

    def audit(self, action: str) -> None:
        held = self.authorization
        detail = f"authorization {held.id} is {held.status}"
        audit.record(self.store, devices.as_caller(held.device_id), action, held.task_id, detail)


def collect(store: Store, device_id: str, authorization_id: str) -> Delivered:
    with _holding(store, device_id, authorization_id) as held:
        if held.authorization.status == "PENDING_DELIVERY":
            held.move("DELIVERED", "ORDER_AUTHORIZATION_DELIVERED")
    return Delivered(held.authorization)


def acknowledge(store: Store, device_id: str, authorization_id: str) -> Delivered:
    with _holding(store, device_id, authorization_id) as held:
        if held.authorization.status == "PENDING_DELIVERY":
            raise Conflict("authorization_not_delivered", "collect the authorization first")
        if held.authorization.status == "DELIVERED":
            held.move("ACKNOWLEDGED", "ORDER_AUTHORIZATION_ACKNOWLEDGED")
    return Delivered(held.authorization)


def begin(store: Store, device_id: str, authorization_id: str, attempt: OrderAttempt) -> GoAhead:
    with _holding(store, device_id, authorization_id) as held:
        authorization, case = held.authorization, held.case
        if authorization.attempt_id is not None:
            _require_same_attempt(authorization, attempt.attempt_id)
            return GoAhead(False, authorization)
        if authorization.status != "ACKNOWLEDGED":
            raise Conflict(
                "authorization_not_acknowledged", "collect and acknowledge the authorization first"
            )
        changed = _changed_term(authorization, attempt)
        if changed is None:
            authorization.attempt_id, case.purchase.status = attempt.attempt_id, "ORDERING"
            case.execution.expires_at_ms = held.now_ms + executions.WORKING_MS
            held.move(
                "EXECUTING",
                "ORDER_BEGUN",
                attempt_id=attempt.attempt_id,
                unit_price_minor=attempt.unit_price_minor,
            )
            held.audit("order.begin")
            return GoAhead(True, authorization)
        held.move("REVOKED", "OFFER_CHANGED", changed=changed, seen=getattr(attempt, changed))
        held.audit("order.offer_changed")
        proposals.call_for_review(store, case)
    # Raised once the revocation is committed.
    message = f"{changed} is not what was authorized, so the authorization is revoked; do not order"
    raise Conflict("offer_changed", message, field=changed)


def report(store: Store, device_id: str, authorization_id: str, result: Result) -> Settled:
    """Also after the execution ran out: a late result settles a MANUAL_REQUIRED purchase."""
    result.check()
    was_ordered = result.outcome == "ORDER_CREATED"
    status: AuthorizationStatus = "CONSUMED" if was_ordered else "FAILED"
    reference = result.order_reference if was_ordered else None
    with _holding(store, device_id, authorization_id) as held:
        authorization, purchase, execution = held.authorization, held.case.purchase, held.case.execution
        if authorization.attempt_id is None:
            raise Conflict(
                "authorization_not_begun", "there is no result before begin has given the go-ahead"
            )
        _require_same_attempt(authorization, result.attempt_id)
        if authorization.status == "EXECUTING":
            purchase.status, purchase.order_reference = "SUCCEEDED" if was_ordered else "FAILED", reference
            execution.outcome = execution.outcome or "REPORTED"
            event_type = "ORDER_CREATED" if was_ordered else "ORDER_FAILED"
            held.move(status, event_type, order_reference=result.order_reference, note=result.note)
            held.audit("order.result")
        elif authorization.status != status or reference not in (None, purchase.order_reference):
            message = f"the purchase was already settled otherwise, as {purchase.status}; tell its admin"
            raise Conflict("result_conflict", message)
    return Settled(authorization, purchase.status)


@contextmanager
def _holding(store: Store, device_id: str, authorization_id: str) -> Iterator[_Held]:
    seen = _own(store, device_id, authorization_id)
    with work.changing(store, device_id, seen.execution_id) as (case, now_ms):
        # Read again: only now can nobody else move it.
        authorization = _own(store, device_id, authorization_id)
        if authorization.status in ("SUPERSEDED", "REVOKED"):
            message = f"this authorization is {authorization.status}; do not order, and claim again"
            raise Conflict("authorization_ended", message)
        yield _Held(store, case, authorization, now_ms)


def _own(store: Store, device_id: str, authorization_id: str) -> Authorization:
    found = history.authorization(store, authorization_id)
    if found is None or found.device_id != device_id:
        raise cases.not_found("this device has no authorization with that id")
    return found


def _require_same_attempt(authorization: Authorization, attempt_id: str) -> None:
    if authorization.attempt_id != attempt_id:
        raise Conflict("authorization_used", "another attempt has used this authorization; do not order")


def _changed_term(authorization: Authorization, attempt: OrderAttempt) -> str | None:
    if attempt.detail_sha256 != authorization.fingerprints.detail_sha256:
        return "detail_sha256"
    if attempt.quantity != authorization.quantity:
        return "quantity"
    return "unit_price_minor" if attempt.unit_price_minor > authorization.unit_price_minor else None
