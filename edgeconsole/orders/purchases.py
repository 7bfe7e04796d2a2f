"""Filing a purchase, cancelling it, and resolving by hand one that a device could not finish."""

import hashlib

import msgspec

from edgeconsole import clock, ids, validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Invalid
from edgeconsole.orders import cases, executions, history, inputs, money
from edgeconsole.orders.inputs import NewPurchase, Resolution, TypedPurchase
from edgeconsole.orders.records import Facts, Purchase, PurchaseEvent, timestamp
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
    wanted.check()
    money.check_currency("currency", wanted.currency)
    with access.change(store, caller, "order.file", executions.ROLE_CHANGED):
        [purchase_id] = insert_all(store, caller, [wanted])
        audit.record(store, caller, "order.file", purchase_id)
        return cases.of_purchase(store, purchase_id).purchase


def insert_all(store: Store, caller: Caller, all_wanted: list[NewPurchase]) -> list[str]:
    """Store checked purchases inside the caller's change, which audits them. Gives their ids."""
    now_ms = clock.now_ms()
    if not caller.is_local:
        _count_against_daily_limit(store, caller.user, all_wanted, now_ms)
    created_at = timestamp(now_ms)
    # Ids in order go into the indexes with few page writes.
    purchase_ids = sorted(ids.new_uuid() for _ in all_wanted)
    store.db.executemany(
        "INSERT INTO purchases (id, title, sku, quantity, currency, max_total_minor, description, reference,"
        " content_sha256, created_by, created_at, status, version)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'PENDING', 1)",
        (
            (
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
                created_at,
            )
            for purchase_id, wanted in zip(purchase_ids, all_wanted, strict=True)
        ),
    )
    event = msgspec.json.encode(PurchaseEvent("TASK_CREATED", 1, caller.user, created_at, {}))
    store.db.executemany(
        "INSERT INTO purchase_events (purchase_id, version, record) VALUES (?, 1, ?)",
        ((purchase_id, event) for purchase_id in purchase_ids),
    )
    return purchase_ids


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


def _count_against_daily_limit(store: Store, user: str, all_wanted: list[NewPurchase], now_ms: int) -> None:
    """A user's day starts with their first filing after the last day has ended."""
    since_ms, count, text_bytes = store.row(
        "SELECT since_ms, count, text_bytes FROM filing_days WHERE user = ? AND since_ms BETWEEN ? AND ?",
        user,
        now_ms - _DAY_MS,
        now_ms + _DAY_MS,
    ) or (now_ms, 0, 0)
    count += len(all_wanted)
    text_bytes += sum(
        len(f"{each.title}{each.sku}{each.description or ''}{each.reference or ''}".encode())
        for each in all_wanted
    )
    if count > MAX_FILED_A_DAY or text_bytes > MAX_TEXT_BYTES_A_DAY:
        message = (
            f"a user may file {MAX_FILED_A_DAY:,} purchases, with {MAX_TEXT_BYTES_A_DAY // 1024} KiB of text,"
            " in a day; wait, or file them with `edgeconsole order` on the box"
        )
        raise Conflict("too_many_purchases", message)
    store.execute(
        "INSERT OR REPLACE INTO filing_days (user, since_ms, count, text_bytes) VALUES (?, ?, ?, ?)",
        user,
        since_ms,
        count,
        text_bytes,
    )
