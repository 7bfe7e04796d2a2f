"""The `order.*` events that tell a person about a purchase. Alert tasks turn them into messages."""

import msgspec

from edgeconsole.authority.access import DEFAULT_PROJECT
from edgeconsole.orders.records import Execution, Purchase, PurchaseEvent
from edgeconsole.store import events
from edgeconsole.store.database import Store

HOUR_MS = 3_600_000
REMINDER_MS = 2 * HOUR_MS
# The longest that an alert waits for the rest of its sheet.
SHEET_WAIT_MS = 15 * 60_000
_TEXT_LENGTH = 200
_WHY_A_PERSON = {"EXECUTION_FINISHED": "device", "DEVICE_REVOKED": "device_revoked", "RESTORED": "restored"}
_SEARCH_RESULTS = ("CANDIDATES_READY", "EXECUTION_FINISHED")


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
    sheet_id = store.value("SELECT sheet_id FROM sheet_rows WHERE purchase_id = ?", purchase.id)
    if sheet_id is not None:
        _drop_held(store, purchase.id)
        if not _is_being_searched(store, sheet_id):
            _release_held(store, sheet_id, now_ms)
        elif alert is not None and change.type in _SEARCH_RESULTS and purchase.status != "MANUAL_REQUIRED":
            _hold(store, sheet_id, purchase.id, alert, now_ms)
            alert = None
    if alert is not None:
        events.add(store, DEFAULT_PROJECT, alert)
    # At an expiry the timer is due, and may not have been taken yet.
    if execution is not None and change.type != "EXECUTION_EXPIRED":
        set_timer(store, purchase, execution, now_ms, needs_review=needs_review)


def set_timer(
    store: Store, purchase: Purchase, execution: Execution, now_ms: int, *, needs_review: bool
) -> None:
    """Arrange the alert that goes out if nothing more happens. The server can doze until then."""
    key, deadline_ms = f"order-timer:{purchase.id}", execution.expires_at_ms
    # On the hour, so that purchases found within minutes of each other share one message.
    remind_at_ms = (deadline_ms - REMINDER_MS) // HOUR_MS * HOUR_MS
    if needs_review and remind_at_ms > now_ms:
        reminder = _event("order.deadline", purchase, execution, DEADLINE_MS=deadline_ms)
        events.add(store, DEFAULT_PROJECT, reminder, due_ms=remind_at_ms, key=key)
    elif purchase.status == "ORDERING":
        silence = _event("order.needs_person", purchase, execution, STATUS="MANUAL_REQUIRED", REASON="silent")
        events.add(store, DEFAULT_PROJECT, silence, due_ms=deadline_ms, key=key)
    else:
        events.withdraw(store, key)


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


def _is_being_searched(store: Store, sheet_id: str) -> bool:
    found = store.value(
        "SELECT 1 FROM purchases p CROSS JOIN sheet_rows r ON r.purchase_id = p.id"
        " WHERE p.status IN ('PENDING', 'RUNNING') AND NOT p.cancel_requested AND r.sheet_id = ? LIMIT 1",
        sheet_id,
    )
    return found is not None


def _hold(store: Store, sheet_id: str, purchase_id: str, alert: events.Event, now_ms: int) -> None:
    """The held alerts of a sheet share one due time, which counts if the search never ends."""
    due_ms = store.value(
        "SELECT held_until_ms FROM sheet_rows WHERE sheet_id = ? AND held_until_ms > ? LIMIT 1",
        sheet_id,
        now_ms,
    )
    due_ms = due_ms or now_ms + SHEET_WAIT_MS
    store.execute(
        "UPDATE sheet_rows SET held_alert = ?, held_until_ms = ? WHERE purchase_id = ?",
        msgspec.json.encode(alert),
        due_ms,
        purchase_id,
    )
    events.add(store, DEFAULT_PROJECT, alert, due_ms=due_ms, key=f"order-held:{purchase_id}")


def _drop_held(store: Store, purchase_id: str) -> None:
    if store.execute(
        "UPDATE sheet_rows SET held_alert = NULL, held_until_ms = NULL"
        " WHERE purchase_id = ? AND held_until_ms IS NOT NULL",
        purchase_id,
    ):
        events.withdraw(store, f"order-held:{purchase_id}")


def _release_held(store: Store, sheet_id: str, now_ms: int) -> None:
    for purchase_id, alert in store.rows(
        "SELECT purchase_id, held_alert FROM sheet_rows WHERE sheet_id = ? AND held_until_ms > ?",
        sheet_id,
        now_ms,
    ):
        _drop_held(store, purchase_id)
        events.add(store, DEFAULT_PROJECT, msgspec.json.decode(alert, type=events.Event))
