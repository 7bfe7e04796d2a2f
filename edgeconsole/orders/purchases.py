"""Filing a purchase, cancelling it, and resolving by hand one that a device could not finish."""

import hashlib

from edgeconsole import clock, ids, validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Invalid
from edgeconsole.orders import cases, executions, history, inputs, money
from edgeconsole.orders.inputs import NewPurchase, Resolution, TypedPurchase
from edgeconsole.orders.records import Facts, Purchase, timestamp
from edgeconsole.store.database import Store

# For each user who files with a token. Purchases are never dropped, so these two protect the disk.
MAX_FILED_A_DAY = 1000
MAX_TEXT_BYTES_A_DAY = 256 * 1024
_DAY_MS = 24 * 60 * 60_000


def read_typed(typed: TypedPurchase) -> NewPurchase:
    """Check a purchase as a person typed it: in the form, on the command line or in a sheet."""
    currency, budget = typed.currency.strip().upper(), typed.budget.strip()
    money.check_currency("currency", currency)
    fields = {
        "title": typed.title.strip(),
        "sku": typed.sku.strip(),
        "quantity": money.read_count("quantity", typed.quantity),
        "currency": currency,
        "max_total_minor": money.read_amount("budget", budget, currency) if budget else None,
        "description": typed.description.strip() or None,
        "reference": typed.reference.strip() or None,
    }
    for name in ("title", "sku"):
        if not fields[name]:
            raise Invalid(name, "must not be blank", reason="blank")
    wanted = validation.convert(fields, NewPurchase)
    wanted.check()
    return wanted


def file(store: Store, caller: Caller, wanted: NewPurchase) -> Purchase:
    return file_all(store, caller, [wanted])[0]


def file_all(store: Store, caller: Caller, all_wanted: list[NewPurchase]) -> list[Purchase]:
    for wanted in all_wanted:
        wanted.check()
        money.check_currency("currency", wanted.currency)
    with access.change(store, caller, "order.file", executions.ROLE_CHANGED):
        now_ms = clock.now_ms()
        filed = [_insert(store, caller, wanted, now_ms) for wanted in all_wanted]
        if filed and not caller.is_local:
            _require_within_daily_limit(store, caller, now_ms)
        return filed


def copy(store: Store, caller: Caller, purchase_id: str) -> Purchase:
    """File an ended purchase again."""
    with executions.changing(store, caller, "order.file", purchase_id) as (case, _):
        status = case.purchase.status
        if status in (*cases.LIVE_STATUSES, "MANUAL_REQUIRED"):
            message = f"the purchase is still {status}, so a copy could be ordered as well; let it end first"
            raise Conflict("task_not_ended", message)
        return file(store, caller, validation.extend(case.purchase, NewPurchase))


def cancel(store: Store, caller: Caller, purchase_id: str) -> Purchase:
    with executions.changing(store, caller, "order.file", purchase_id) as (case, now_ms):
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


def resolve(store: Store, caller: Caller, purchase_id: str, resolution: Resolution) -> Purchase:
    resolution.check()
    with executions.changing(store, caller, "order.review", purchase_id) as (case, now_ms):
        purchase, reference = case.purchase, resolution.order_reference
        if purchase.status != "MANUAL_REQUIRED":
            message = f"only a MANUAL_REQUIRED purchase is resolved by hand; this one is {purchase.status}"
            raise Conflict("task_not_manual", message)
        if resolution.expected_task_version is not None:
            cases.require_version(purchase, resolution.expected_task_version)
        facts: Facts = {"order_reference": reference, "note": resolution.note}
        if reference is None:
            case.set_not_ordered("FAILED")
        else:
            price, ordered_at = history.go_ahead(store, purchase_id) or (None, timestamp(now_ms))
            if resolution.unit_price.strip():
                price = money.read_amount("unit_price", resolution.unit_price, purchase.currency)
                facts["unit_price_minor"] = validation.convert(price, inputs.Price, at="unit_price")
            case.set_ordered(reference, price, ordered_at)
        case.move_authorization("FAILED" if reference is None else "CONSUMED")
        cases.change(
            store, case, "TASK_RESOLVED", caller.user, now_ms, {"task_status": purchase.status, **facts}
        )
        audit.record(store, caller, "order.resolve", purchase_id, purchase.status)
        return purchase


def _insert(store: Store, caller: Caller, wanted: NewPurchase, now_ms: int) -> Purchase:
    purchase_id = ids.new_uuid()
    store.execute(
        "INSERT INTO purchases (id, title, sku, quantity, currency, max_total_minor, description, reference,"
        " content_sha256, created_by, created_at, status, version)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'PENDING', 0)",
        purchase_id,
        wanted.title,
        wanted.sku,
        wanted.quantity,
        wanted.currency,
        wanted.max_total_minor,
        wanted.description,
        wanted.reference,
        hashlib.sha256(validation.canonical_json([purchase_id, wanted])).hexdigest(),
        caller.user,
        timestamp(now_ms),
    )
    case = cases.of_purchase(store, purchase_id)
    cases.change(store, case, "TASK_CREATED", caller.user, now_ms, {})
    audit.record(store, caller, "order.file", purchase_id)
    return case.purchase


def _require_within_daily_limit(store: Store, caller: Caller, now_ms: int) -> None:
    count, text_bytes = store.row(
        "SELECT count(*), total(octet_length(title) + octet_length(sku)"
        " + coalesce(octet_length(description), 0) + coalesce(octet_length(reference), 0))"
        " FROM purchases WHERE created_by = ? AND created_at BETWEEN ? AND ?",
        caller.user,
        timestamp(now_ms - _DAY_MS),
        timestamp(now_ms),
    )
    if count > MAX_FILED_A_DAY or text_bytes > MAX_TEXT_BYTES_A_DAY:
        message = (
            f"a user may file {MAX_FILED_A_DAY:,} purchases, with {MAX_TEXT_BYTES_A_DAY // 1024} KiB of text,"
            " in 24 hours; wait, or file them with `edgeconsole order` on the box"
        )
        raise Conflict("too_many_purchases", message)
