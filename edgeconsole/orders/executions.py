"""How long an execution lives, and what becomes of a purchase whose device is no longer heard from."""

from collections.abc import Iterator
from contextlib import contextmanager

import apsw

from edgeconsole import clock
from edgeconsole.authority import access
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Refusal
from edgeconsole.orders import cases
from edgeconsole.orders.cases import Case
from edgeconsole.orders.records import PurchaseEvent, PurchaseStatus
from edgeconsole.store.database import Store

WORKING_MS = 30 * 60_000
WAITING_MS = 24 * 60 * 60_000
SERVER = "server"
ROLE_CHANGED = "role_changed"


def has_lapsed(case: Case, now_ms: int) -> bool:
    return case.is_live and case.execution.expires_at_ms <= now_ms


def lapse(case: Case, now_ms: int) -> PurchaseEvent | None:
    """Apply an expiry that is due to this copy of the case. It reads the same whenever it is committed."""
    if not has_lapsed(case, now_ms):
        return None
    facts = case.end_execution("EXPIRED", _status_without_device(case))
    return case.advance("EXECUTION_EXPIRED", SERVER, case.execution.expires_at_ms, facts)


def expire(store: Store, case: Case, now_ms: int) -> bool:
    """Store an expiry that is due, and say whether there was one."""
    event = lapse(case, now_ms)
    if event is not None:
        cases.save(store, case, event, now_ms)
    return event is not None


def lapsed_purchase_ids(store: Store, now_ms: int) -> list[str]:
    rows = store.rows(
        "SELECT purchase_id FROM executions WHERE outcome IS NULL AND expires_at_ms <= ?", now_ms
    )
    return [purchase_id for (purchase_id,) in rows]


def expire_all(store: Store, now_ms: int) -> None:
    for purchase_id in lapsed_purchase_ids(store, now_ms):
        expire(store, cases.of_purchase(store, purchase_id), now_ms)


def store_expiries(store: Store) -> bool:
    """Make due expiries final before anyone sees them, so that setting the clock back cannot undo them.

    Says whether all are stored. Reading must go on while the disk takes no writes, and the reader then
    applies `lapse` to its own copy.
    """
    if store.db.in_transaction:
        return False
    if lapsed_purchase_ids(store, clock.now_ms()):
        try:
            with store.write():
                expire_all(store, clock.now_ms())
        except apsw.Error:
            return False
    return True


@contextmanager
def changing(store: Store, caller: Caller, permission: str, purchase_id: str) -> Iterator[tuple[Case, int]]:
    """A person's write transaction on one purchase, with the case and the time."""
    store_expiries(store)
    with access.change(store, caller, permission, ROLE_CHANGED):
        case, now_ms = cases.of_purchase(store, purchase_id), clock.now_ms()
        expire(store, case, now_ms)
        yield case, now_ms


def end_all_of_device(store: Store, device_id: str, actor: str) -> None:
    now_ms = clock.now_ms()
    held = store.rows("SELECT purchase_id FROM executions WHERE outcome IS NULL AND device_id = ?", device_id)
    for (purchase_id,) in held:
        case = cases.of_purchase(store, purchase_id)
        if not expire(store, case, now_ms):
            facts = case.end_execution("DEVICE_REVOKED", _status_without_device(case))
            cases.change(store, case, "DEVICE_REVOKED", actor, now_ms, facts)


def end_all_after_restore(store: Store) -> int:
    """A backup may predate an order, so what was live in it, however long ago, goes to a person."""
    with store.write():
        live = store.rows("SELECT purchase_id FROM executions WHERE outcome IS NULL")
        for (purchase_id,) in live:
            case = cases.of_purchase(store, purchase_id)
            facts = case.end_execution("RESTORED", "MANUAL_REQUIRED")
            cases.change(store, case, "RESTORED", SERVER, clock.now_ms(), facts)
    return len(live)


def require_live(case: Case) -> None:
    if case.execution.outcome == "EXPIRED":
        raise expired()
    if not case.is_live:
        raise Conflict("execution_ended", f"this execution has ended ({case.execution.outcome}); claim again")


def expired() -> Refusal:
    return Conflict("execution_expired", "this execution ran out of time, so its candidates no longer count")


def _status_without_device(case: Case) -> PurchaseStatus:
    if case.purchase.status == "ORDERING":
        return "MANUAL_REQUIRED"
    return "CANCELED" if case.purchase.cancel_requested else "PENDING"
