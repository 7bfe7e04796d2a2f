"""Reading what a purchase has gathered: observations, reviews, authorizations and events, oldest first."""

import msgspec

from edgeconsole.orders.cases import Case
from edgeconsole.orders.records import Authorization, AuthorizationStatus, Observation, PurchaseEvent, Review
from edgeconsole.store.database import Store


def observations(store: Store, case: Case) -> list[Observation]:
    """Those of the case's own execution."""
    rows = store.rows(
        "SELECT record FROM observations WHERE purchase_id = ? AND execution_id = ? ORDER BY ordinal",
        case.purchase.id,
        case.latest and case.latest.id,
    )
    return [msgspec.json.decode(record, type=Observation) for (record,) in rows]


def earlier_observations(store: Store, case: Case) -> list[Observation]:
    rows = store.rows(
        "SELECT record FROM observations WHERE purchase_id = ? AND execution_id != ? ORDER BY sequence",
        case.purchase.id,
        case.latest and case.latest.id,
    )
    return [msgspec.json.decode(record, type=Observation) for (record,) in rows]


def reviews(store: Store, purchase_id: str) -> list[Review]:
    rows = store.rows("SELECT record FROM reviews WHERE purchase_id = ? ORDER BY sequence", purchase_id)
    return [msgspec.json.decode(record, type=Review) for (record,) in rows]


def events(store: Store, purchase_id: str) -> list[PurchaseEvent]:
    rows = store.rows(
        "SELECT record FROM purchase_events WHERE purchase_id = ? ORDER BY version", purchase_id
    )
    return [msgspec.json.decode(record, type=PurchaseEvent) for (record,) in rows]


def authorizations(store: Store, purchase_id: str) -> list[Authorization]:
    rows = store.rows(
        "SELECT snapshot, status, attempt_id FROM authorizations WHERE purchase_id = ? ORDER BY sequence",
        purchase_id,
    )
    return [_authorization(*row) for row in rows]


def authorization(store: Store, authorization_id: str) -> Authorization | None:
    row = store.row("SELECT snapshot, status, attempt_id FROM authorizations WHERE id = ?", authorization_id)
    return None if row is None else _authorization(*row)


def _authorization(snapshot: bytes, status: AuthorizationStatus, attempt_id: str | None) -> Authorization:
    found = msgspec.json.decode(snapshot, type=Authorization)
    found.status, found.attempt_id = status, attempt_id
    return found
