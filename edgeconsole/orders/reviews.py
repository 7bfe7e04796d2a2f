"""A person's judgement of each candidate: the reasons, the rules for giving them, and storing it."""

import msgspec
from msgspec import Struct

from edgeconsole import ids
from edgeconsole.authority import audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Refusal, Unacceptable
from edgeconsole.orders import cases, executions, history
from edgeconsole.orders.cases import Case
from edgeconsole.orders.inputs import Choice, Rejection, ReviewItem, ShortChoice
from edgeconsole.orders.records import Judgement, Observation, Purchase, PurchaseStatus, Review, timestamp
from edgeconsole.store.database import Store

SCHEMA_VERSION = 1
_CODES = {
    "selection": ["SELECTED_BEST_MATCH", "SELECTED_ONLY_MATCH", "SELECTED_BEST_PRICE", "OTHER"],
    "accept": ["SKU_MATCH", "IMAGE_MATCH", "TITLE_MATCH", "PRICE_ACCEPTABLE", "OTHER"],
    "reject": [
        "NOT_BEST_MATCH",
        "SKU_MISMATCH",
        "IMAGE_MISMATCH",
        "OUT_OF_STOCK",
        "EVIDENCE_INSUFFICIENT",
        "PRICE_TOO_HIGH",
        "OTHER",
    ],
}
PRICE_CODES = ["SELECTED_BEST_PRICE", "PRICE_ACCEPTABLE", "PRICE_TOO_HIGH"]


class ReasonTable(Struct):
    reason_schema_version: int
    selection: list[str]
    accept: list[str]
    reject: list[str]
    price_codes: list[str]


REASONS = ReasonTable(SCHEMA_VERSION, price_codes=PRICE_CODES, **_CODES)


class Rejected(Struct):
    review: Review
    task_status: PurchaseStatus
    task_version: int


def require_latest(store: Store, case: Case, execution_id: str) -> None:
    if case.latest is not None and case.latest.id == execution_id:
        return
    outcome = store.value(
        "SELECT outcome FROM executions WHERE id = ? AND purchase_id = ?", execution_id, case.purchase.id
    )
    if outcome is None:
        raise cases.not_found("this purchase has no execution with that id")
    if outcome == "EXPIRED":
        raise executions.expired()
    raise Conflict("stale_execution", "a newer search has replaced this one; read the purchase again")


def require_waiting(case: Case) -> None:
    if case.latest is not None and case.latest.outcome == "EXPIRED":
        raise executions.expired()
    if case.purchase.cancel_requested:
        raise Conflict("cancel_requested", "someone asked to cancel this purchase")
    if case.purchase.status != "WAITING_CONFIRMATION":
        raise Conflict("task_not_waiting", f"the purchase is {case.purchase.status}, not waiting for review")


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
    if choice.reason_schema_version != SCHEMA_VERSION:
        raise _invalid("reason_schema_version", f"must be {SCHEMA_VERSION}")
    _check_codes("primary_reason_code", "selection", [choice.primary_reason_code], choice.note, purchase)
    if isinstance(choice, ShortChoice) and choice.reject_reason_code is not None:
        # With a single candidate, no item carries it.
        _check_codes("reject_reason_code", "reject", [choice.reject_reason_code], choice.note, purchase)
    for index, item in enumerate(items):
        if isinstance(choice, Choice):
            field = f"items[{index}].reason_codes"
        else:
            field = "accept_reason_codes" if item.label == "ACCEPT" else "reject_reason_code"
        _check_codes(field, item.label.lower(), item.reason_codes, item.note, purchase)
        if item.primary_reason_code not in item.reason_codes:
            raise _invalid(field, "must include the item's primary_reason_code")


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
        reason_schema_version=SCHEMA_VERSION,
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


def reject_all(store: Store, caller: Caller, purchase_id: str, rejection: Rejection) -> Rejected:
    rejection.check()
    with executions.changing(store, caller, "order.review", purchase_id) as (case, now_ms):
        require_latest(store, case, rejection.execution_id)
        require_waiting(case)
        cases.require_version(case.purchase, rejection.expected_task_version)
        require_no_authorization(case)
        code, note = rejection.reject_reason_code, rejection.note
        _check_codes("reject_reason_code", "reject", [code], note, case.purchase)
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


def _check_codes(field: str, kind: str, codes: list[str], note: str, purchase: Purchase) -> None:
    if not codes:
        raise _invalid(field, "needs at least one reason")
    if len(set(codes)) < len(codes):
        raise _invalid(field, "gives a reason twice")
    for code in codes:
        if code not in _CODES[kind]:
            raise _invalid(field, f"takes only the {kind} reasons: {', '.join(_CODES[kind])}")
        if code == "OTHER" and not note.strip():
            raise _invalid(field, "gives OTHER, which needs a note")
        if code in PRICE_CODES and purchase.max_total_minor is None:
            raise _invalid(field, f"gives {code}, but the purchase has no budget to judge a price by")


def _invalid(field: str, problem: str) -> Refusal:
    return Unacceptable("invalid_reason", f"{field} {problem}", field=field)
