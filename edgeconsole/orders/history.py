"""Reading what a purchase has gathered: observations, reviews, authorizations and events, oldest first."""

import msgspec

from edgeconsole.orders.cases import Case
from edgeconsole.orders.records import (
    Authorization,
    AuthorizationStatus,
    Observation,
    OfferChange,
    PurchaseEvent,
    Review,
)
from edgeconsole.store.database import Store


def observations(store: Store, case: Case) -> list[Observation]:
    """Those of the case's own execution."""
    rows = store.rows(
        "SELECT record FROM observations WHERE purchase_id = ? AND execution_id = ? ORDER BY ordinal",
        case.purchase.id,
        case.latest and case.latest.id,
    )
    return [msgspec.json.decode(record, type=Observation) for (record,) in rows]


def all_observations(store: Store, case: Case) -> tuple[list[Observation], list[Observation]]:
    """Those of the case's own execution, and those of earlier ones."""
    rows = store.rows(
        "SELECT record FROM observations WHERE purchase_id = ? ORDER BY sequence", case.purchase.id
    )
    own: list[Observation] = []
    earlier: list[Observation] = []
    for (record,) in rows:
        seen = msgspec.json.decode(record, type=Observation)
        (own if seen.execution_id == case.execution.id else earlier).append(seen)
    return own, earlier


def reviews(store: Store, purchase_id: str) -> list[Review]:
    rows = store.rows("SELECT record FROM reviews WHERE purchase_id = ? ORDER BY sequence", purchase_id)
    return [msgspec.json.decode(record, type=Review) for (record,) in rows]


def events(store: Store, purchase_id: str) -> list[PurchaseEvent]:
    rows = store.rows(
        "SELECT record FROM purchase_events WHERE purchase_id = ? ORDER BY version", purchase_id
    )
    return [msgspec.json.decode(record, type=PurchaseEvent) for (record,) in rows]


def event_type(store: Store, purchase_id: str, version: int) -> str | None:
    record = store.value(
        "SELECT record FROM purchase_events WHERE purchase_id = ? AND version = ?", purchase_id, version
    )
    return None if record is None else msgspec.json.decode(record, type=PurchaseEvent).type


def go_ahead(store: Store, purchase_id: str) -> tuple[int, str] | None:
    """The unit price that the device saw when it got the go-ahead, and the time. An order has both."""
    for event in events(store, purchase_id):
        if event.type == "ORDER_BEGUN":
            return int(event.data["unit_price_minor"] or 0), event.created_at
    return None


def offer_changes(case: Case, past: list[PurchaseEvent], granted: list[Authorization]) -> list[OfferChange]:
    """For each candidate of the case's own execution, the last rise in price and any other change since."""
    execution_id = case.latest and case.latest.id
    keys = {each.id: each.candidate_key for each in granted if each.execution_id == execution_id}
    rises: dict[str, OfferChange] = {}
    others: dict[str, OfferChange] = {}
    for event in past:
        if event.type == "OFFER_CHANGED" and (key := keys.get(str(event.data["authorization_id"]))):
            change = OfferChange(key, str(event.data["changed"]), event.data["seen"], event.created_at)
            if change.changed == "unit_price_minor":
                rises[key] = change
                others.pop(key, None)
            else:
                others[key] = change
    return [*rises.values(), *others.values()]


def standing(granted: list[Authorization]) -> Authorization | None:
    """The one of a purchase's authorizations that is active or was used. It can only be the last."""
    return granted[-1] if granted and granted[-1].status not in ("SUPERSEDED", "REVOKED") else None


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
