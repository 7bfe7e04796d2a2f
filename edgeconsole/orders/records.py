"""What is stored and shown of a purchase and its history, in the shapes that /api/v1 sends."""

import time
from typing import Literal

from msgspec import Struct

PurchaseStatus = Literal[
    "PENDING",
    "RUNNING",
    "WAITING_CONFIRMATION",
    "ORDERING",
    "SUCCEEDED",
    "NO_MATCH",
    "MANUAL_REQUIRED",
    "FAILED",
    "CANCELED",
]
AuthorizationStatus = Literal[
    "PENDING_DELIVERY",
    "DELIVERED",
    "ACKNOWLEDGED",
    "EXECUTING",
    "CONSUMED",
    "FAILED",
    "SUPERSEDED",
    "REVOKED",
]
Facts = dict[str, str | int | None]


def timestamp(at_ms: int) -> str:
    """RFC 3339, in UTC."""
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(at_ms // 1000))}.{at_ms % 1000:03}Z"


class Purchase(Struct, gc=False):
    id: str
    title: str
    sku: str
    quantity: int
    currency: str
    max_total_minor: int | None
    description: str | None
    content_sha256: str
    created_by: str
    created_at: str
    status: PurchaseStatus
    version: int
    cancel_requested: bool
    # The shop's.
    order_reference: str | None
    # The user's own.
    reference: str | None
    # What was ordered, which may be cheaper than what was authorized.
    ordered_unit_price_minor: int | None
    ordered_at: str | None

    @property
    def ordered_total_minor(self) -> int | None:
        return (
            None if self.ordered_unit_price_minor is None else self.ordered_unit_price_minor * self.quantity
        )


class Execution(Struct, gc=False):
    """One device's work on a purchase."""

    id: str
    device_id: str
    created_at: str
    expires_at_ms: int
    # None while it is live.
    outcome: str | None


class Fingerprints(Struct, gc=False):
    card_sha256: str | None
    detail_sha256: str | None
    detail_evidence_sha256: str | None
    specification_evidence_sha256: str | None


class Observation(Struct):
    candidate_key: str
    execution_id: str
    ordinal: int
    identity_complete: bool
    title: str
    sku_summary: str
    unit_price_minor: int
    url: str | None
    model_reason: str | None
    fingerprints: Fingerprints


class OfferChange(Struct):
    """What a device last found different about a candidate, just before it would have ordered."""

    candidate_key: str
    # detail_sha256, quantity or unit_price_minor, and the value that the device saw.
    changed: str
    seen: str | int | None
    created_at: str


class Judgement(Struct):
    """A review's verdict on one candidate."""

    candidate_key: str
    ordinal: int
    label: Literal["ACCEPT", "REJECT"]
    primary_reason_code: str
    reason_codes: list[str]
    note: str


class Review(Struct):
    id: str
    task_id: str
    execution_id: str
    version: int
    # Null where every candidate was rejected.
    candidate_key: str | None
    reason_schema_version: int
    primary_reason_code: str
    note: str
    items: list[Judgement]
    created_by: str
    created_at: str


class Authorization(Struct):
    """Permission to create one unpaid order. Only `status` and `attempt_id` ever change."""

    id: str
    task_id: str
    execution_id: str
    device_id: str
    version: int
    task_content_sha256: str
    candidate_key: str
    review_id: str
    review_version: int
    original_sku: str
    quantity: int
    candidate_sku: str
    unit_price_minor: int
    total_minor: int
    currency: str
    fingerprints: Fingerprints
    scope: Literal["CREATE_UNPAID_ORDER"]
    created_by: str
    created_at: str
    expires_at: str
    supersedes_authorization_id: str | None
    status: AuthorizationStatus
    attempt_id: str | None


class AuthorizationState(Struct, gc=False):
    """How far an authorization has come."""

    id: str
    status: AuthorizationStatus
    attempt_id: str | None


class PurchaseEvent(Struct):
    type: str
    task_version: int
    actor: str
    created_at: str
    data: Facts
