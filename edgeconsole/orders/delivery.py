"""A device collecting and using an authorization. Nothing here can grant one, or change what it covers."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from edgeconsole.authority import audit
from edgeconsole.errors import Conflict
from edgeconsole.orders import cases, devices, executions, history, work
from edgeconsole.orders.cases import Case
from edgeconsole.orders.inputs import OrderAttempt, Result
from edgeconsole.orders.records import Authorization, AuthorizationStatus, Facts, PurchaseStatus, timestamp
from edgeconsole.store.database import Store

# A clock that is set back by more than this would prolong an authorization too much.
_CLOCK_SLACK_MS = 5 * 60_000
_REPORTS = ("ORDER_CREATED", "ORDER_FAILED", "LATE_REPORT")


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
        self.authorization.status = status
        self.case.move_authorization(status, self.authorization.attempt_id)
        self.record(event_type, **facts)

    def record(self, event_type: str, **facts: str | int | None) -> None:
        held = self.authorization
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
        if timestamp(held.now_ms + _CLOCK_SLACK_MS) < authorization.created_at:
            held.move("REVOKED", "CLOCK_SET_BACK")
            held.audit("order.revoke")
            message = "the server's clock was set back, so the authorization is revoked; do not order"
            refusal = Conflict("authorization_ended", message)
        elif (changed := _changed_term(authorization, attempt)) is not None:
            held.move("REVOKED", "OFFER_CHANGED", changed=changed, seen=getattr(attempt, changed))
            held.audit("order.offer_changed")
            message = f"{changed} is not what was authorized, so the authorization is revoked; do not order"
            refusal = Conflict("offer_changed", message, field=changed)
        else:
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
    # Raised only now, since the revocation must commit.
    raise refusal


def report(store: Store, device_id: str, authorization_id: str, result: Result) -> Settled:
    """Take a device's result, however late. One that contradicts a person is kept, and then refused."""
    result.check()
    with _holding(store, device_id, authorization_id, also_if_restored=True) as held:
        authorization = held.authorization
        if authorization.status != "REVOKED":
            if authorization.attempt_id is None:
                message = "there is no result before begin has given the go-ahead"
                raise Conflict("authorization_not_begun", message)
            _require_same_attempt(authorization, result.attempt_id)
        if authorization.status == "EXECUTING":
            _settle(held, result)
        elif not any(event.type in _REPORTS for event in history.events(store, authorization.task_id)):
            _keep_late_report(held, result)
        agrees = _agrees(held.case, result)
    if not agrees:
        message = (
            "the purchase was settled otherwise, or restored from a backup; a person must check the shop"
        )
        raise Conflict("result_conflict", message)
    return Settled(authorization, held.case.purchase.status)


def _settle(held: _Held, result: Result) -> None:
    case, was_ordered = held.case, result.outcome == "ORDER_CREATED"
    case.execution.outcome = case.execution.outcome or "REPORTED"
    if was_ordered:
        go_ahead = history.go_ahead(held.store, case.purchase.id)
        assert go_ahead is not None
        price, ordered_at = go_ahead
        case.set_ordered(result.order_reference, price, ordered_at)
        held.move("CONSUMED", "ORDER_CREATED", order_reference=result.order_reference, note=result.note)
    else:
        case.set_not_ordered("FAILED")
        held.move("FAILED", "ORDER_FAILED", order_reference=result.order_reference, note=result.note)
    held.audit("order.result")


def _keep_late_report(held: _Held, result: Result) -> None:
    """If it differs from what a person recorded, one of the two is wrong, and a person must look again."""
    if not _agrees(held.case, result):
        held.case.set_not_ordered("MANUAL_REQUIRED")
    held.record(
        "LATE_REPORT",
        outcome=result.outcome,
        order_reference=result.order_reference,
        note=result.note,
        attempt_id=result.attempt_id,
        task_status=held.case.purchase.status,
    )
    held.audit("order.result")


def _agrees(case: Case, result: Result) -> bool:
    purchase = case.purchase
    if result.outcome == "FAILED":
        return purchase.status == "FAILED"
    return purchase.status == "SUCCEEDED" and result.order_reference in (None, purchase.order_reference)


@contextmanager
def _holding(
    store: Store, device_id: str, authorization_id: str, *, also_if_restored: bool = False
) -> Iterator[_Held]:
    """A restore revokes authorizations that were unused in the backup, but may have been used since."""
    seen = _own(store, device_id, authorization_id)
    with work.changing(store, device_id, seen.execution_id) as (case, now_ms):
        # Read again: only now can nobody else move it.
        authorization = _own(store, device_id, authorization_id)
        was_restored = authorization.status == "REVOKED" and case.execution.outcome == "RESTORED"
        if authorization.status in ("SUPERSEDED", "REVOKED") and not (also_if_restored and was_restored):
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
