"""A person's judgement of each candidate: when one may be given, whether it is whole, and storing it."""

import msgspec
from msgspec import Struct

from edgeconsole import ids
from edgeconsole.authority import audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Unacceptable
from edgeconsole.orders import admin, cases, executions, history, reasons
from edgeconsole.orders.admin import Answer, IdempotencyKey
from edgeconsole.orders.cases import Case
from edgeconsole.orders.inputs import Choice, Rejection, ReviewItem, ShortChoice
from edgeconsole.orders.records import Judgement, Observation, Purchase, PurchaseStatus, Review, timestamp
from edgeconsole.store.database import Store


class Rejected(Struct):
    review: Review
    task_status: PurchaseStatus
    task_version: int


def require_latest(store: Store, case: Case, execution_id: str) -> None:
    if case.latest is not None and case.latest.id == execution_id:
        return
    earlier = store.row(
        "SELECT outcome FROM executions WHERE id = ? AND purchase_id = ?", execution_id, case.purchase.id
    )
    if earlier is None:
        raise cases.not_found("this purchase has no execution with that id")
    if earlier[0] == "EXPIRED":
        raise executions.expired()
    raise Conflict("stale_execution", "a newer search has replaced this one; read the purchase again")


def require_waiting(case: Case) -> None:
    if case.latest is not None and case.latest.outcome == "EXPIRED":
        raise executions.expired()
    if case.purchase.cancel_requested:
        raise Conflict("cancel_requested", "someone asked to cancel this purchase")
    if case.purchase.status != "WAITING_CONFIRMATION":
        raise Conflict("task_not_waiting", f"the purchase is {case.purchase.status}, not waiting for review")


def require_content(purchase: Purchase, content_sha256: str) -> None:
    if content_sha256 != purchase.content_sha256:
        raise Conflict("stale_content", "task_content_sha256 is not this purchase's; read it again")


def require_version(purchase: Purchase, version: int) -> None:
    if version != purchase.version:
        raise Conflict("stale_version", f"the purchase is now at version {purchase.version}; read it again")


def require_no_authorization(case: Case) -> None:
    if case.authorization is not None:
        message = "a candidate is already authorized; supersede or revoke that authorization"
        raise Conflict("authorization_exists", message)


def items_of(choice: Choice | ShortChoice, observations: list[Observation]) -> list[ReviewItem]:
    """One item for each candidate, however the choice was spelled."""
    if isinstance(choice, Choice):
        return choice.items
    rejecting = [] if choice.reject_reason_code is None else [choice.reject_reason_code]
    items = []
    for observation in observations:
        is_chosen = observation.candidate_key == choice.candidate_key
        codes = choice.accept_reason_codes if is_chosen else rejecting
        note = choice.note if "OTHER" in codes else ""
        primary = codes[0] if codes else ""
        items.append(
            ReviewItem(observation.candidate_key, "ACCEPT" if is_chosen else "REJECT", primary, codes, note)
        )
    return items


def judgements(chosen_key: str, items: list[ReviewItem], observations: list[Observation]) -> list[Judgement]:
    """Map the keys back to ordinals, and refuse a review that is not whole."""
    ordinals = {observation.candidate_key: observation.ordinal for observation in observations}
    keys = [item.candidate_key for item in items]
    if not ordinals.keys() >= {chosen_key, *keys}:
        raise Unacceptable("unknown_candidate", "a candidate_key is not one of this execution's")
    if sorted(keys) != sorted(ordinals):
        raise Unacceptable(
            "incomplete_review", "items must cover every candidate exactly once", field="items"
        )
    if [item.candidate_key for item in items if item.label == "ACCEPT"] != [chosen_key]:
        message = "items must accept the chosen candidate_key, and no other"
        raise Unacceptable("incomplete_review", message, field="items")
    judged = [
        Judgement(ordinal=ordinals[item.candidate_key], **msgspec.structs.asdict(item)) for item in items
    ]
    return sorted(judged, key=lambda judgement: judgement.ordinal)


def check_reasons(choice: Choice | ShortChoice, items: list[ReviewItem], purchase: Purchase) -> None:
    if choice.reason_schema_version != reasons.SCHEMA_VERSION:
        raise reasons.invalid("reason_schema_version", f"must be {reasons.SCHEMA_VERSION}")
    reasons.check("primary_reason_code", "selection", [choice.primary_reason_code], choice.note, purchase)
    if isinstance(choice, ShortChoice) and choice.reject_reason_code is not None:
        # With a single candidate, no item carries it.
        reasons.check("reject_reason_code", "reject", [choice.reject_reason_code], choice.note, purchase)
    for index, item in enumerate(items):
        if isinstance(choice, Choice):
            field = f"items[{index}].reason_codes"
        else:
            field = "accept_reason_codes" if item.label == "ACCEPT" else "reject_reason_code"
        reasons.check(field, item.label.lower(), item.reason_codes, item.note, purchase)
        if item.primary_reason_code not in item.reason_codes:
            raise reasons.invalid(field, "must include the item's primary_reason_code")


def add(
    store: Store,
    caller: Caller,
    case: Case,
    now_ms: int,
    *,
    candidate_key: str | None,
    primary_reason_code: str,
    note: str,
    items: list[Judgement],
) -> Review:
    purchase_id, execution_id = case.purchase.id, case.execution.id
    last_version = store.value(
        "SELECT max(version) FROM reviews WHERE purchase_id = ? AND execution_id = ?",
        purchase_id,
        execution_id,
    )
    review = Review(
        id=ids.new_uuid(),
        task_id=purchase_id,
        execution_id=execution_id,
        version=(last_version or 0) + 1,
        candidate_key=candidate_key,
        reason_schema_version=reasons.SCHEMA_VERSION,
        primary_reason_code=primary_reason_code,
        note=note,
        items=items,
        created_by=caller.user,
        created_at=timestamp(now_ms),
    )
    store.execute(
        "INSERT INTO reviews (purchase_id, execution_id, version, record) VALUES (?, ?, ?, ?)",
        purchase_id,
        execution_id,
        review.version,
        msgspec.json.encode(review),
    )
    return review


def reject_all(
    store: Store, caller: Caller, purchase_id: str, rejection: Rejection, once: IdempotencyKey | None = None
) -> Answer:
    def act(case: Case, now_ms: int) -> Rejected:
        require_latest(store, case, rejection.execution_id)
        require_waiting(case)
        require_version(case.purchase, rejection.expected_task_version)
        require_no_authorization(case)
        code, note = rejection.reject_reason_code, rejection.note
        reasons.check("reject_reason_code", "reject", [code], note, case.purchase)
        items = [
            Judgement(
                seen.candidate_key, seen.ordinal, "REJECT", code, [code], note if code == "OTHER" else ""
            )
            for seen in history.observations(store, case)
        ]
        review = add(
            store, caller, case, now_ms, candidate_key=None, primary_reason_code=code, note=note, items=items
        )
        facts = case.end_execution("REJECTED", "PENDING" if rejection.search_again else "NO_MATCH")
        cases.change(
            store, case, "CANDIDATES_REJECTED", caller.user, now_ms, {**facts, "review_id": review.id}
        )
        audit.record(store, caller, "order.reject", purchase_id, case.purchase.status)
        return Rejected(review, case.purchase.status, case.purchase.version)

    rejection.check()
    return admin.change(store, caller, "order.review", purchase_id, once, act)
