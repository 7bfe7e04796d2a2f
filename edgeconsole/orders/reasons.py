"""The reasons that a review may give, and the rules for giving them."""

from msgspec import Struct

from edgeconsole.errors import Refusal, Unacceptable
from edgeconsole.orders.records import Purchase

SCHEMA_VERSION = 1
CODES = {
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


TABLE = ReasonTable(SCHEMA_VERSION, price_codes=PRICE_CODES, **CODES)


def check(field: str, kind: str, codes: list[str], note: str, purchase: Purchase) -> None:
    if not codes:
        raise invalid(field, "needs at least one reason")
    if len(set(codes)) < len(codes):
        raise invalid(field, "gives a reason twice")
    for code in codes:
        if code not in CODES[kind]:
            raise invalid(field, f"takes only the {kind} reasons: {', '.join(CODES[kind])}")
        if code == "OTHER" and not note.strip():
            raise invalid(field, "gives OTHER, which needs a note")
        if code in PRICE_CODES and purchase.max_total_minor is None:
            raise invalid(field, f"gives {code}, but the purchase has no budget to judge a price by")


def invalid(field: str, problem: str) -> Refusal:
    return Unacceptable("invalid_reason", f"{field} {problem}", field=field)
