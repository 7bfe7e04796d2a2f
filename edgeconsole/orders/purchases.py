"""Filing a purchase, cancelling it, and settling by hand one that a device could not."""

import hashlib

from edgeconsole import clock, ids, validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict
from edgeconsole.orders import admin, cases
from edgeconsole.orders.admin import Answer, IdempotencyKey
from edgeconsole.orders.cases import Case
from edgeconsole.orders.inputs import NewPurchase, Resolution
from edgeconsole.orders.records import Facts, Purchase, timestamp
from edgeconsole.store.database import Store


def file(store: Store, caller: Caller, wanted: NewPurchase, once: IdempotencyKey | None = None) -> Answer:
    wanted.check()
    with access.change(store, caller, "order.file", admin.ROLE_CHANGED):
        if (replay := admin.recall(store, caller, once)) is not None:
            return replay
        purchase_id, now_ms = ids.new_uuid(), clock.now_ms()
        store.execute(
            "INSERT INTO purchases (id, title, sku, quantity, currency, max_total_minor, description,"
            " content_sha256, created_by, created_at, status, version)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'PENDING', 0)",
            purchase_id,
            wanted.title,
            wanted.sku,
            wanted.quantity,
            wanted.currency,
            wanted.max_total_minor,
            wanted.description,
            hashlib.sha256(validation.canonical_json([purchase_id, wanted])).hexdigest(),
            caller.user,
            timestamp(now_ms),
        )
        case = cases.of_purchase(store, purchase_id)
        cases.change(store, case, "TASK_CREATED", caller.user, now_ms, {})
        audit.record(store, caller, "order.file", purchase_id)
        return admin.remember(store, caller, once, purchase_id, 201, case.purchase)


def cancel(store: Store, caller: Caller, purchase_id: str, once: IdempotencyKey | None = None) -> Answer:
    def act(case: Case, now_ms: int) -> Purchase:
        purchase = case.purchase
        if purchase.status not in cases.LIVE_STATUSES:
            raise Conflict("task_ended", f"the purchase has already ended as {purchase.status}")
        if not purchase.cancel_requested:
            purchase.cancel_requested = True
            if purchase.status == "PENDING":
                purchase.status = "CANCELED"
            event_type = "CANCEL_REQUESTED" if case.is_live else "TASK_CANCELED"
            cases.change(store, case, event_type, caller.user, now_ms, case.revoke_unused())
            audit.record(store, caller, "order.cancel", purchase_id)
        return purchase

    return admin.change(store, caller, "order.file", purchase_id, once, act)


def resolve(
    store: Store, caller: Caller, purchase_id: str, resolution: Resolution, once: IdempotencyKey | None = None
) -> Answer:
    def act(case: Case, now_ms: int) -> Purchase:
        purchase, reference = case.purchase, resolution.order_reference
        if purchase.status != "MANUAL_REQUIRED":
            message = f"only a MANUAL_REQUIRED purchase is resolved by hand; this one is {purchase.status}"
            raise Conflict("task_not_manual", message)
        purchase.status, purchase.order_reference = "SUCCEEDED" if reference else "FAILED", reference
        case.move_authorization("CONSUMED" if reference else "FAILED")
        facts: Facts = {"task_status": purchase.status, "order_reference": reference, "note": resolution.note}
        cases.change(store, case, "TASK_RESOLVED", caller.user, now_ms, facts)
        audit.record(store, caller, "order.resolve", purchase_id, purchase.status)
        return purchase

    resolution.check()
    return admin.change(store, caller, "order.review", purchase_id, once, act)
