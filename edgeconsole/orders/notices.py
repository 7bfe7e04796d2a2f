"""The `order.*` events that tell a person about a purchase. Alert tasks turn them into messages."""

from edgeconsole.authority.access import DEFAULT_PROJECT
from edgeconsole.orders.records import Execution, Purchase, PurchaseEvent
from edgeconsole.store import events
from edgeconsole.store.database import Store

_TEXT_LENGTH = 200
_WHY_A_PERSON = {"EXECUTION_FINISHED": "device", "DEVICE_REVOKED": "device_revoked", "RESTORED": "restored"}


def after_change(
    store: Store,
    purchase: Purchase,
    execution: Execution | None,
    change: PurchaseEvent,
    now_ms: int,
    *,
    needs_review: bool,
) -> None:
    """Call in the transaction that saves `change`."""
    alert = None if execution is None else _alert_for(purchase, execution, change)
    if alert is not None:
        events.add(store, DEFAULT_PROJECT, alert)


def _alert_for(purchase: Purchase, execution: Execution, change: PurchaseEvent) -> events.Event | None:
    note = change.data.get("note")
    if change.type in ("CANDIDATES_READY", "OFFER_CHANGED", "CLOCK_SET_BACK"):
        reason = None if change.type == "CANDIDATES_READY" else change.type.lower()
        return _event(
            "order.waiting", purchase, execution, DEADLINE_MS=execution.expires_at_ms, REASON=reason
        )
    if change.type == "LATE_REPORT":
        outcome, reference = change.data["outcome"], change.data["order_reference"]
        return _event("order.late_report", purchase, execution, OUTCOME=outcome, ORDER_REFERENCE=reference)
    if purchase.status == "MANUAL_REQUIRED" and change.type in _WHY_A_PERSON:
        return _event("order.needs_person", purchase, execution, REASON=_WHY_A_PERSON[change.type], NOTE=note)
    if change.type in ("ORDER_FAILED", "EXECUTION_FINISHED") and purchase.status in ("FAILED", "NO_MATCH"):
        return _event(f"order.{purchase.status.lower()}", purchase, execution, NOTE=note)
    return None


def _event(name: str, purchase: Purchase, execution: Execution, **more: str | int | None) -> events.Event:
    facts = {
        "ORDER_ID": purchase.id,
        "EXECUTION_ID": execution.id,
        "STATUS": purchase.status,
        "TITLE": purchase.title,
        "SKU": purchase.sku,
        "QUANTITY": purchase.quantity,
        **more,
    }
    return events.Event(name, {fact: str(value)[:_TEXT_LENGTH] for fact, value in facts.items() if value})
