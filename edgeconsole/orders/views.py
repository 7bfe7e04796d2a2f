"""The list and the detail of purchases. Neither ever shows an execution that has run out as live."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from edgeconsole import clock
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Invalid
from edgeconsole.orders import cases, devices, executions, granting, history, money, stages
from edgeconsole.orders.cases import Case
from edgeconsole.orders.records import (
    Authorization,
    Observation,
    OfferChange,
    Purchase,
    PurchaseEvent,
    Review,
    timestamp,
)
from edgeconsole.store.database import Store

Need = Literal["review", "person", "nothing"]
MAX_SEARCH_LENGTH = 100
_STATUS_OF_NEED = {"review": "WAITING_CONFIRMATION", "person": "MANUAL_REQUIRED"}


class ListedPurchase(Purchase):
    authorized: bool
    stage: str
    # When its candidates and any authorization run out.
    deadline: str | None
    decimals: int


class Page(Struct):
    tasks: list[ListedPurchase]
    next_cursor: str | None


class ExecutionView(Struct):
    id: str
    device_id: str
    device_name: str
    created_at: str
    expires_at: str
    # Null while it is live.
    outcome: str | None


class Summary(Struct):
    """Where the purchase stands, from the server's records alone."""

    stage: str
    sentence: str
    deadline: str | None
    decimals: int
    # The authorization that is active or was used, and the candidate that it is for.
    authorization: Authorization | None
    item: Observation | None
    ordered_total_minor: int | None


class Detail(Struct):
    task: Purchase
    summary: Summary
    execution: ExecutionView | None
    # Those of `execution`, the only ones that can be chosen.
    observations: list[Observation]
    offer_changes: list[OfferChange]
    earlier_observations: list[Observation]
    reviews: list[Review]
    order_authorizations: list[Authorization]
    events: list[PurchaseEvent]
    can_authorize: bool
    blocked_reason: str | None


def page(
    store: Store,
    status: str | None,
    limit: int,
    cursor: str | None = None,
    *,
    needs: Need | None = None,
    search: str = "",
) -> Page:
    """Newest first. The cursor is the id of the last purchase of the page before."""
    if len(search) > MAX_SEARCH_LENGTH:
        raise Invalid("search", f"must be at most {MAX_SEARCH_LENGTH} characters")
    needed_status = _STATUS_OF_NEED.get(needs or "")
    if status and needed_status and status != needed_status:
        return Page([], None)
    now_ms = clock.now_ms()
    # An expiry that could not be stored changes the status that is shown.
    stored_status = (status or needed_status) if executions.store_expiries(store) else None
    with store.read():
        below = (
            2**62 if cursor is None else store.value("SELECT sequence FROM purchases WHERE id = ?", cursor)
        )
        if below is None:
            raise Invalid("cursor", "must be the next_cursor of an earlier page")
        found: list[Case] = []
        for case in cases.newest_first(store, stored_status, _pattern(search), below):
            executions.lapse(case, now_ms)
            if status in (None, case.purchase.status) and (needs is None or needs == _need_of(case)):
                found.append(case)
                if len(found) > limit:
                    break
        tasks = [_listed(store, case) for case in found[:limit]]
    return Page(tasks, tasks[-1].id if len(found) > limit else None)


def detail(store: Store, caller: Caller, purchase_id: str) -> Detail:
    found, shows_expiry = _detail(store, caller, purchase_id)
    if shows_expiry and executions.store_expiries(store):
        # The device may have reported just before the expiry was stored.
        found, _ = _detail(store, caller, purchase_id)
    return found


def _detail(store: Store, caller: Caller, purchase_id: str) -> tuple[Detail, bool]:
    """Also whether it shows an expiry that is not stored yet."""
    with store.read():
        case = cases.of_purchase(store, purchase_id)
        events = history.events(store, purchase_id)
        authorizations = history.authorizations(store, purchase_id)
        if (expiry := executions.lapse(case, clock.now_ms())) is not None:
            events.append(expiry)
            moved = {move.new.id: move.new.status for move in case.unsaved_moves}
            for authorization in authorizations:
                authorization.status = moved.get(authorization.id, authorization.status)
        observations, earlier_observations = history.all_observations(store, case)
        obstacle = granting.obstacle(caller, case, observations)
        found = Detail(
            task=case.purchase,
            summary=_summary(store, case, observations, authorizations),
            execution=_execution_view(store, case),
            observations=observations,
            offer_changes=history.offer_changes(case, events, authorizations),
            earlier_observations=earlier_observations,
            reviews=history.reviews(store, purchase_id),
            order_authorizations=authorizations,
            events=events,
            can_authorize=not obstacle,
            blocked_reason=obstacle,
        )
    return found, expiry is not None


def _summary(
    store: Store, case: Case, observations: list[Observation], authorizations: list[Authorization]
) -> Summary:
    stage, granted = stages.stage_of(store, case), history.standing(authorizations)
    chosen_key = granted and granted.candidate_key
    return Summary(
        stage=stage,
        sentence=stages.SENTENCES[stage],
        deadline=_deadline(case),
        decimals=money.decimals(case.purchase.currency),
        authorization=granted,
        item=next((seen for seen in observations if seen.candidate_key == chosen_key), None),
        ordered_total_minor=case.purchase.ordered_total_minor,
    )


def _execution_view(store: Store, case: Case) -> ExecutionView | None:
    if (execution := case.latest) is None:
        return None
    return ExecutionView(
        id=execution.id,
        device_id=execution.device_id,
        device_name=devices.name_of(store, execution.device_id),
        created_at=execution.created_at,
        expires_at=timestamp(execution.expires_at_ms),
        outcome=execution.outcome,
    )


def _listed(store: Store, case: Case) -> ListedPurchase:
    return ListedPurchase(
        **asdict(case.purchase),
        authorized=case.authorization is not None,
        stage=stages.stage_of(store, case),
        deadline=_deadline(case),
        decimals=money.decimals(case.purchase.currency),
    )


def _deadline(case: Case) -> str | None:
    has_one = case.purchase.status == "WAITING_CONFIRMATION" and not case.purchase.cancel_requested
    return timestamp(case.execution.expires_at_ms) if has_one else None


def _need_of(case: Case) -> Need:
    if case.needs_review:
        return "review"
    return "person" if case.purchase.status == "MANUAL_REQUIRED" else "nothing"


def _pattern(search: str) -> str | None:
    """For GLOB, which can ignore the case of any letter. LIKE does so only for ASCII."""

    def either_case(character: str) -> str:
        spellings = {spelling for spelling in (character.lower(), character.upper()) if len(spelling) == 1}
        spellings.add(character)
        return f"[{''.join(spellings)}]" if len(spellings) > 1 or character in "*?[" else character

    return f"*{''.join(map(either_case, search.strip()))}*" if search.strip() else None
