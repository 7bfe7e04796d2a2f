"""How long an execution lives, and what becomes of a purchase whose device is no longer heard from."""

from edgeconsole import clock
from edgeconsole.errors import Conflict, Refusal
from edgeconsole.orders import cases
from edgeconsole.orders.cases import Case
from edgeconsole.orders.records import PurchaseEvent, PurchaseStatus
from edgeconsole.store.database import Store

WORKING_MS = 30 * 60_000
WAITING_MS = 24 * 60 * 60_000
SERVER = "server"
LAPSED = cases.EXECUTIONS + "e.outcome IS NULL AND e.expires_at_ms <= ?"
_LIVE = cases.EXECUTIONS + "e.outcome IS NULL"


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
        cases.save(store, case, event)
    return event is not None


def expire_all(store: Store, now_ms: int) -> None:
    while (case := cases.first(store, LAPSED + " LIMIT 1", now_ms)) is not None:
        expire(store, case, now_ms)


def end_all_of_device(store: Store, device_id: str, actor: str) -> None:
    now_ms = clock.now_ms()
    for case in list(cases.find(store, _LIVE + " AND e.device_id = ?", device_id)):
        if not expire(store, case, now_ms):
            facts = case.end_execution("DEVICE_REVOKED", _status_without_device(case))
            cases.change(store, case, "DEVICE_REVOKED", actor, now_ms, facts)


def end_all_after_restore(store: Store) -> int:
    """A backup may predate an order, so what was live in it, however long ago, goes to a person."""
    with store.write():
        live = list(cases.find(store, _LIVE))
        for case in live:
            facts = case.end_execution("RESTORED", "MANUAL_REQUIRED")
            cases.change(store, case, "RESTORED", SERVER, clock.now_ms(), facts)
    return len(live)


def require_live(case: Case) -> None:
    if case.execution.outcome == "EXPIRED":
        raise expired()
    if not case.is_live:
        raise Conflict("execution_ended", f"this execution has ended ({case.execution.outcome}); claim again")


def expired() -> Refusal:
    return Conflict("execution_expired", "this execution ran out of time, and its candidates with it")


def _status_without_device(case: Case) -> PurchaseStatus:
    if case.purchase.status == "ORDERING":
        return "MANUAL_REQUIRED"
    return "CANCELED" if case.purchase.cancel_requested else "PENDING"
