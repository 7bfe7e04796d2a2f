"""What admins and devices may send. The types state most rules, and `check` the rest."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from edgeconsole import validation
from edgeconsole.errors import Invalid
from edgeconsole.validation import Count, Digest, Uuid

# With these two limits, a total is exact even in a JavaScript number.
Quantity = Annotated[int, Meta(ge=1, le=10_000)]
Price = Annotated[int, Meta(ge=0, le=10**11)]
Currency = Annotated[str, validation.matching("[A-Z]{3}", "three capital letters, such as USD")]
Note = Annotated[str, Meta(max_length=500)]
# Any short text passes here, so that a made-up key or code gets the refusal that names it.
Word = Annotated[str, Meta(max_length=128)]
Codes = Annotated[list[Word], Meta(max_length=16)]
MAX_CANDIDATES = 5


class Input(Struct, forbid_unknown_fields=True):
    def check(self) -> None:
        """The rules for text, which a type cannot state."""


class Nothing(Input):
    """For a route with no body, since many clients send `{}` with every POST."""


class NewPurchase(Input):
    title: str
    sku: str
    quantity: Quantity
    currency: Currency
    max_total_minor: Count | None
    description: str | None = None
    reference: str | None = None

    def check(self) -> None:
        _check_name("title", self.title)
        _check_name("sku", self.sku)
        _check_prose("description", self.description)
        _check_name("reference", self.reference)


class TypedPurchase(Input):
    """As a person types it. `purchases.read_typed` checks it."""

    title: str
    sku: str
    currency: str
    quantity: str = "1"
    budget: str = ""
    description: str = ""
    reference: str = ""


class Sheet(Input):
    csv: str
    again: bool = False


class ReviewItem(Input):
    candidate_key: Word
    label: Literal["ACCEPT", "REJECT"]
    primary_reason_code: Word
    reason_codes: Codes
    note: Note = ""


class _Choice(Input, kw_only=True):
    execution_id: Uuid
    task_content_sha256: Digest
    expected_task_version: validation.Version
    candidate_key: Word
    reason_schema_version: int
    primary_reason_code: Word
    note: Note = ""
    supersedes_authorization_id: Uuid | None = None
    # To accept a price that has risen. It must be the one that the device reported.
    new_unit_price_minor: Price | None = None

    def check(self) -> None:
        _check_prose("note", self.note)


class Choice(_Choice, kw_only=True):
    items: Annotated[list[ReviewItem], Meta(max_length=16)]

    def check(self) -> None:
        super().check()
        for index, item in enumerate(self.items):
            _check_prose(f"items[{index}].note", item.note)


class ShortChoice(_Choice, kw_only=True):
    accept_reason_codes: Codes
    reject_reason_code: Word | None = None


class Rejection(Input, kw_only=True):
    execution_id: Uuid
    expected_task_version: validation.Version
    reject_reason_code: Word
    note: Note = ""
    search_again: bool

    def check(self) -> None:
        _check_prose("note", self.note)


class Resolution(Input):
    order_reference: str | None
    note: Note = ""
    # An amount as people write it. Without one, it is the price at the go-ahead, if there was one.
    unit_price: str = ""
    expected_task_version: validation.Version | None = None

    def check(self) -> None:
        _check_name("order_reference", self.order_reference)
        _check_prose("note", self.note)


class CandidateFingerprints(Input):
    card_sha256: Digest | None = None
    detail_sha256: Digest | None = None
    detail_evidence_sha256: Digest | None = None
    specification_evidence_sha256: Digest | None = None


class Candidate(Input):
    title: str
    sku_summary: str
    unit_price_minor: Price
    fingerprints: CandidateFingerprints
    url: str | None = None
    model_reason: str | None = None


class Batch(Input):
    task_content_sha256: Digest
    candidates: Annotated[list[Candidate], Meta(max_length=MAX_CANDIDATES)]

    def check(self) -> None:
        for index, candidate in enumerate(self.candidates):
            _check_name(f"candidates[{index}].title", candidate.title)
            for name in ("sku_summary", "url", "model_reason"):
                _check_prose(f"candidates[{index}].{name}", getattr(candidate, name))


class Finish(Input):
    outcome: Literal["NO_MATCH", "MANUAL_REQUIRED", "FAILED", "CANCELED"]
    note: Note | None = None

    def check(self) -> None:
        _check_prose("note", self.note)


class OrderAttempt(Input):
    """The offer as the device sees it just before it would submit."""

    attempt_id: Uuid
    detail_sha256: Digest
    unit_price_minor: Count
    quantity: Count


class Result(Input):
    attempt_id: Uuid
    outcome: Literal["ORDER_CREATED", "FAILED"]
    order_reference: str | None = None
    note: Note | None = None

    def check(self) -> None:
        _check_name("order_reference", self.order_reference)
        _check_prose("note", self.note)


def _check_name(field: str, text: str | None) -> None:
    if text is not None:
        validation.check_text(field, text, 1024)
        if text.isspace():
            raise Invalid(field, "must not be blank")


def _check_prose(field: str, text: str | None) -> None:
    if text:
        validation.check_text(field, text, 4096)
