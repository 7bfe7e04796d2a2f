"""Granting and revoking authorizations. Collecting and using one is in `delivery`."""

import msgspec
from msgspec import Struct

from edgeconsole import ids
from edgeconsole.authority import audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Refusal, Unacceptable
from edgeconsole.orders import cases, executions, history, reviews
from edgeconsole.orders.cases import Case
from edgeconsole.orders.inputs import Choice, ShortChoice
from edgeconsole.orders.records import (
    Authorization,
    AuthorizationState,
    Facts,
    Observation,
    Purchase,
    Review,
    timestamp,
)
from edgeconsole.store.database import Store

# For one search. Authorizations are never dropped, so changing one's mind has a limit.
MAX_AUTHORIZATIONS = 50


class Granted(Struct):
    authorization: Authorization
    review: Review
    task_version: int


class Revoked(Struct):
    authorization: Authorization
    task_version: int


def authorize(store: Store, caller: Caller, purchase_id: str, choice: Choice | ShortChoice) -> Granted:
    choice.check()
    with executions.changing(store, caller, "order.review", purchase_id) as (case, now_ms):
        purchase = case.purchase
        reviews.require_latest(store, case, choice.execution_id)
        reviews.require_waiting(case)
        cases.require_content(purchase, choice.task_content_sha256)
        cases.require_version(purchase, choice.expected_task_version)
        _require_supersedable(case, choice.supersedes_authorization_id)
        observations = history.observations(store, case)
        items = reviews.items_of(choice, observations)
        judgements = reviews.judgements(choice.candidate_key, items, observations)
        chosen = next(seen for seen in observations if seen.candidate_key == choice.candidate_key)
        _require_identity(chosen)
        if choice.new_unit_price_minor is not None:
            chosen = _at_new_price(store, case, chosen, choice.new_unit_price_minor)
        reviews.check_reasons(choice, items, purchase)
        _require_budget(chosen, purchase)

        review = reviews.add(
            store,
            caller,
            case,
            now_ms,
            candidate_key=chosen.candidate_key,
            primary_reason_code=choice.primary_reason_code,
            note=choice.note,
            items=judgements,
        )
        granted = _grant(store, case, chosen, review)
        facts: Facts = {
            "authorization_id": granted.id,
            "authorization_version": granted.version,
            "candidate_key_prefix": granted.candidate_key[:8],
        }
        cases.change(store, case, "ORDER_AUTHORIZATION_CREATED", caller.user, now_ms, facts)
        audit.record(store, caller, "order.authorize", purchase_id, f"authorization {granted.id}")
        return Granted(granted, review, purchase.version)


def revoke(store: Store, caller: Caller, purchase_id: str, authorization_id: str) -> Revoked:
    with executions.changing(store, caller, "order.review", purchase_id) as (case, now_ms):
        found = history.authorization(store, authorization_id)
        if found is None or found.task_id != purchase_id:
            raise cases.not_found("this purchase has no authorization with that id")
        if found.attempt_id is not None:
            message = "the device was given the go-ahead, so an order may exist; cancel it in the shop"
            raise Conflict("authorization_used", message)
        if case.authorization is None or case.authorization.id != found.id:
            raise Conflict("authorization_ended", f"this authorization is already {found.status}")
        cases.change(store, case, "ORDER_AUTHORIZATION_REVOKED", caller.user, now_ms, case.revoke_unused())
        audit.record(store, caller, "order.revoke", purchase_id, f"authorization {found.id}")
        found.status = "REVOKED"
        return Revoked(found, case.purchase.version)


def obstacle(caller: Caller, case: Case, observations: list[Observation]) -> str | None:
    """The code that even a faultless request to authorize would be refused with."""
    try:
        caller.require("order.review")
        reviews.require_waiting(case)
        _require_supersedable(case, None if case.authorization is None else case.authorization.id)
        # If the cheapest of the complete candidates cannot be chosen, none can.
        best = min(observations, key=lambda seen: (not seen.identity_complete, seen.unit_price_minor))
        _require_identity(best)
        _require_budget(best, case.purchase)
    except Refusal as refusal:
        return refusal.code
    return None


def _require_supersedable(case: Case, named_id: str | None) -> None:
    if named_id is None:
        reviews.require_no_authorization(case)
    elif case.authorization is None or case.authorization.id != named_id:
        message = "supersedes_authorization_id is not the active authorization; read the purchase again"
        raise Conflict("stale_supersedes", message)
    elif case.authorization.status != "PENDING_DELIVERY":
        message = "the device has collected the authorization; revoke it to choose again"
        raise Conflict("authorization_locked", message)


def _require_identity(chosen: Observation) -> None:
    if not chosen.identity_complete:
        raise Unacceptable(
            "incomplete_identity", "this candidate lacks a fingerprint, so it cannot be chosen"
        )


def _at_new_price(store: Store, case: Case, chosen: Observation, price: int) -> Observation:
    """The candidate at the price that its device last reported, which the reviewer must have seen."""
    purchase_id = case.purchase.id
    past, granted = history.events(store, purchase_id), history.authorizations(store, purchase_id)
    for change in history.offer_changes(case, past, granted):
        if (change.candidate_key, change.changed, change.seen) == (
            chosen.candidate_key,
            "unit_price_minor",
            price,
        ):
            return msgspec.structs.replace(chosen, unit_price_minor=price)
    message = "new_unit_price_minor is not the price that the device last saw; read the purchase again"
    raise Conflict("stale_price", message)


def _require_budget(chosen: Observation, purchase: Purchase) -> None:
    total, budget = chosen.unit_price_minor * purchase.quantity, purchase.max_total_minor
    if budget is not None and total > budget:
        raise Unacceptable("over_budget", f"the total of {total} minor units is over the budget of {budget}")


def _grant(store: Store, case: Case, chosen: Observation, review: Review) -> Authorization:
    """Made from stored records alone, so that a request cannot set its terms."""
    purchase, execution = case.purchase, case.execution
    last_version = store.value(
        "SELECT max(version) FROM authorizations WHERE purchase_id = ? AND execution_id = ?",
        purchase.id,
        execution.id,
    )
    if (last_version or 0) >= MAX_AUTHORIZATIONS:
        message = f"one search allows {MAX_AUTHORIZATIONS} authorizations; reject all and search again"
        raise Conflict("too_many_authorizations", message)
    granted = Authorization(
        id=ids.new_uuid(),
        task_id=purchase.id,
        execution_id=execution.id,
        device_id=execution.device_id,
        version=(last_version or 0) + 1,
        task_content_sha256=purchase.content_sha256,
        candidate_key=chosen.candidate_key,
        review_id=review.id,
        review_version=review.version,
        original_sku=purchase.sku,
        quantity=purchase.quantity,
        candidate_sku=chosen.sku_summary,
        unit_price_minor=chosen.unit_price_minor,
        total_minor=chosen.unit_price_minor * purchase.quantity,
        currency=purchase.currency,
        fingerprints=chosen.fingerprints,
        scope="CREATE_UNPAID_ORDER",
        created_by=review.created_by,
        created_at=review.created_at,
        expires_at=timestamp(execution.expires_at_ms),
        supersedes_authorization_id=None if case.authorization is None else case.authorization.id,
        status="PENDING_DELIVERY",
        attempt_id=None,
    )
    case.move_authorization("SUPERSEDED")
    cases.save_moves(store, case)
    store.execute(
        "INSERT INTO authorizations (id, purchase_id, execution_id, version, review_version, status,"
        " snapshot) VALUES (?, ?, ?, ?, ?, ?, ?)",
        granted.id,
        purchase.id,
        execution.id,
        granted.version,
        review.version,
        granted.status,
        msgspec.json.encode(granted),
    )
    case.authorization = AuthorizationState(granted.id, granted.status, None)
    return granted
