"""The list and the detail of purchases. Both show an expiry that is due as done, and write nothing."""

import heapq
from collections.abc import Iterator

from msgspec import Struct

from edgeconsole import clock, validation
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Invalid
from edgeconsole.orders import cases, executions, granting, history
from edgeconsole.orders.cases import Case
from edgeconsole.orders.records import Authorization, Observation, Purchase, PurchaseEvent, Review, timestamp
from edgeconsole.store.database import Store


class ListedPurchase(Purchase):
    authorized: bool


class Page(Struct):
    tasks: list[ListedPurchase]
    next_cursor: str | None


class ExecutionView(Struct):
    id: str
    device_id: str
    created_at: str
    expires_at: str
    # Null while it is live.
    outcome: str | None


class Detail(Struct):
    task: Purchase
    execution: ExecutionView | None
    # Those of `execution`, the only ones that can be chosen.
    observations: list[Observation]
    earlier_observations: list[Observation]
    reviews: list[Review]
    order_authorizations: list[Authorization]
    events: list[PurchaseEvent]
    can_authorize: bool
    blocked_reason: str | None


def page(store: Store, status: str | None, limit: int, cursor: str | None = None) -> Page:
    """Newest first. The cursor is the id of the last purchase of the page before."""
    now_ms = clock.now_ms()
    with store.read():
        below = (
            2**62 if cursor is None else store.value("SELECT sequence FROM purchases WHERE id = ?", cursor)
        )
        if below is None:
            raise Invalid("cursor", "must be the next_cursor of an earlier page")
        matching = _matching(store, status, below, limit + 1, now_ms)
        found = heapq.nlargest(limit + 1, matching, key=lambda case: case.sequence)
    tasks = [
        validation.extend(case.purchase, ListedPurchase, authorized=case.authorization is not None)
        for case in found[:limit]
    ]
    return Page(tasks, tasks[-1].id if len(found) > limit else None)


def detail(store: Store, caller: Caller, purchase_id: str) -> Detail:
    with store.read():
        case = cases.of_purchase(store, purchase_id)
        observations = history.observations(store, case)
        earlier = history.earlier_observations(store, case)
        reviews = history.reviews(store, purchase_id)
        authorizations = history.authorizations(store, purchase_id)
        events = history.events(store, purchase_id)
    if (expiry := executions.lapse(case, clock.now_ms())) is not None:
        events.append(expiry)
        moved = {move.id: move.status for move in case.unsaved_moves}
        for authorization in authorizations:
            authorization.status = moved.get(authorization.id, authorization.status)
    execution = None
    if case.latest is not None:
        execution = validation.extend(
            case.latest, ExecutionView, expires_at=timestamp(case.latest.expires_at_ms)
        )
    obstacle = granting.obstacle(caller, case, observations)
    return Detail(
        case.purchase,
        execution,
        observations,
        earlier,
        reviews,
        authorizations,
        events,
        not obstacle,
        obstacle,
    )


def _matching(store: Store, status: str | None, below: int, count: int, now_ms: int) -> Iterator[Case]:
    """At least the newest `count` cases that have `status` once expiry is applied."""
    newest = "p.sequence < ? ORDER BY p.sequence DESC LIMIT ?"
    if status is None:
        for case in cases.find(store, cases.PURCHASES + newest, below, count):
            executions.lapse(case, now_ms)
            yield case
        return
    unexpired = "p.status = ? AND (e.id IS NULL OR e.outcome IS NOT NULL OR e.expires_at_ms > ?) AND "
    yield from cases.find(store, cases.PURCHASES + unexpired + newest, status, now_ms, below, count)
    for case in cases.find(store, executions.LAPSED, now_ms):
        executions.lapse(case, now_ms)
        if case.purchase.status == status and case.sequence < below:
            yield case
