"""Where a purchase stands: one word for each state, cancel request and ending, and the sentence for it."""

from edgeconsole.orders import history
from edgeconsole.orders.cases import Case
from edgeconsole.store.database import Store

# What has happened, what still can, and what the user must do. The page and the manual say the same.
SENTENCES = {
    "queued": "Nothing is ordered. It waits for a device to search for it.",
    "expired": "Time ran out, and nothing was ordered. A device will search again.",
    "searching": "Nothing is ordered. A device is searching, and its candidates will need a review.",
    "review": "Nothing is ordered. Choose a candidate before the deadline, or reject them all.",
    "offer_changed": "The shop's offer changed, so nothing was ordered. Choose again, or reject all.",
    "authorized": "Authorized, but not ordered yet. You can change the choice until the device collects it.",
    "collected": "The device has the authorization and may order at any moment. Revoke it to stop that.",
    "cancelling": "Cancelled, and nothing will be ordered. It closes when its device next calls.",
    "ordering": "The device is creating the order. It is too late to change or stop it.",
    "cancel_too_late": "The cancel came too late: the order may go through. If so, cancel it in the shop.",
    "ordered": "The order was created, unpaid. Pay for it in the shop.",
    "ordered_despite_cancel": "The order was created despite the cancel. Cancel it in the shop, or pay.",
    "needs_person": "An order may exist. Look in the shop's order list, then resolve this purchase.",
    "disputed": "The device's late report differs from this record. Look in the shop, then resolve it.",
    "no_match": "The device found no match, and nothing was ordered. Copy the purchase to try again.",
    "rejected": "Every candidate was rejected, and nothing was ordered. Copy the purchase to try again.",
    "failed": "The device failed, and reported no order. Copy the purchase to try again.",
    "resolved_no_order": "A person found no order in the shop. Copy the purchase to try again.",
    "cancelled": "Cancelled, and nothing was ordered.",
}


def stage_of(store: Store, case: Case) -> str:
    """A key of SENTENCES."""
    purchase, outcome = case.purchase, case.latest and case.latest.outcome

    def last_event() -> str | None:
        return history.event_type(store, purchase.id, purchase.version)

    match purchase.status:
        case "PENDING":
            return "expired" if outcome == "EXPIRED" else "queued"
        case "RUNNING" | "WAITING_CONFIRMATION" if purchase.cancel_requested:
            return "cancelling"
        case "RUNNING":
            return "searching"
        case "WAITING_CONFIRMATION":
            if case.authorization is None:
                return "offer_changed" if last_event() == "OFFER_CHANGED" else "review"
            return "authorized" if case.authorization.status == "PENDING_DELIVERY" else "collected"
        case "ORDERING":
            return "cancel_too_late" if purchase.cancel_requested else "ordering"
        case "SUCCEEDED":
            return "ordered_despite_cancel" if purchase.cancel_requested else "ordered"
        case "MANUAL_REQUIRED":
            return "disputed" if last_event() == "LATE_REPORT" else "needs_person"
        case "NO_MATCH":
            return "rejected" if outcome == "REJECTED" else "no_match"
        case "FAILED":
            return "resolved_no_order" if last_event() in ("TASK_RESOLVED", "LATE_REPORT") else "failed"
        case "CANCELED":
            return "cancelled"
