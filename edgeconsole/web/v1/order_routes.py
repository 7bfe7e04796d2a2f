"""The routes on which people file, review and authorize purchases."""

from typing import Annotated

from msgspec import Meta

from edgeconsole.errors import BadInput, Invalid
from edgeconsole.orders import evidence, granting, inputs, purchases, reasons, reviews, views
from edgeconsole.orders.admin import Answer, IdempotencyKey
from edgeconsole.orders.records import Purchase, PurchaseStatus
from edgeconsole.web.calls import Call
from edgeconsole.web.routes import MAX_BODY_BYTES, Query, Reply, Routes

ROUTES = Routes("/api/v1/tasks", reply_cap=None, bad_body="invalid_request", bad_id="not_found")
_WRITE = {"headers": {"Idempotency-Key": True}, "body_cap": MAX_BODY_BYTES}
_FILE = {**_WRITE, "permission": "order.file"}
_REVIEW = {**_WRITE, "permission": "order.review"}
_NO_BODY = {"body": inputs.Nothing, "body_is_optional": True}


class PurchaseQuery(Query):
    status: PurchaseStatus | None = None
    limit: Annotated[int, Meta(ge=1, le=100)] = 25
    cursor: str | None = None


@ROUTES.add("POST", "", "File a purchase", replies={201: Purchase}, body=inputs.NewPurchase, **_FILE)
def file_purchase(call: Call) -> Reply:
    return _reply(purchases.file(call.store, call.caller, call.body, _once(call)))


@ROUTES.add(
    "GET", "", "List purchases", replies={200: views.Page}, permission="order.read", query=PurchaseQuery
)
def list_purchases(call: Call) -> views.Page:
    return views.page(call.store, call.query.status, call.query.limit, call.query.cursor)


@ROUTES.add(
    "GET",
    "/{taskId}",
    "Read a purchase and its history",
    replies={200: views.Detail},
    permission="order.read",
)
def read_purchase(call: Call, purchase_id: str) -> views.Detail:
    return views.detail(call.store, call.caller, purchase_id)


@ROUTES.add(
    "GET",
    "/{taskId}/evidence/{sha256}",
    "Read a screenshot",
    replies={200: list(evidence.MEDIA_TYPES.values())},
    permission="order.read",
)
def read_screenshot(call: Call, purchase_id: str, sha256: str) -> Reply:
    image, media_type = evidence.read(call.store, purchase_id, sha256)
    return Reply(200, image, {"Content-Security-Policy": "default-src 'none'; sandbox"}, media_type)


@ROUTES.add(
    "GET",
    "/api/v1/reason-codes",
    "List the reasons that a review may give",
    replies={200: reasons.ReasonTable},
    permission="order.read",
)
def list_reasons(call: Call) -> reasons.ReasonTable:
    return reasons.TABLE


@ROUTES.add("POST", "/{taskId}/cancel", "Cancel a purchase", replies={200: Purchase}, **_NO_BODY, **_FILE)
def cancel(call: Call, purchase_id: str) -> Reply:
    return _reply(purchases.cancel(call.store, call.caller, purchase_id, _once(call)))


@ROUTES.add(
    "POST",
    "/{taskId}/order-authorizations/form",
    "Authorize one unpaid order, with one reason for all the other candidates",
    replies={201: granting.Granted},
    body=inputs.ShortChoice,
    **_REVIEW,
)
@ROUTES.add(
    "POST",
    "/{taskId}/order-authorizations",
    "Authorize one unpaid order",
    replies={201: granting.Granted},
    body=inputs.Choice,
    **_REVIEW,
)
def authorize(call: Call, purchase_id: str) -> Reply:
    return _reply(granting.authorize(call.store, call.caller, purchase_id, call.body, _once(call)))


@ROUTES.add(
    "POST",
    "/{taskId}/order-authorizations/{authorizationId}/revoke",
    "Revoke an authorization that is not yet in use",
    replies={200: granting.Revoked},
    **_NO_BODY,
    **_REVIEW,
)
def revoke(call: Call, purchase_id: str, authorization_id: str) -> Reply:
    return _reply(granting.revoke(call.store, call.caller, purchase_id, authorization_id, _once(call)))


@ROUTES.add(
    "POST",
    "/{taskId}/reject",
    "Reject every candidate",
    replies={200: reviews.Rejected},
    body=inputs.Rejection,
    **_REVIEW,
)
def reject(call: Call, purchase_id: str) -> Reply:
    return _reply(reviews.reject_all(call.store, call.caller, purchase_id, call.body, _once(call)))


@ROUTES.add(
    "POST",
    "/{taskId}/resolve",
    "Settle a MANUAL_REQUIRED purchase by hand",
    replies={200: Purchase},
    body=inputs.Resolution,
    **_REVIEW,
)
def resolve(call: Call, purchase_id: str) -> Reply:
    return _reply(purchases.resolve(call.store, call.caller, purchase_id, call.body, _once(call)))


def _once(call: Call) -> IdempotencyKey:
    key = call.header("idempotency-key")
    if not key:
        message = "send an Idempotency-Key header: a new value, such as a UUID, for each new request"
        raise BadInput("idempotency_key_required", message)
    if len(key) > 128 or " " in key or not (key.isascii() and key.isprintable()):
        raise Invalid("Idempotency-Key", "must be 1 to 128 visible ASCII characters")
    return IdempotencyKey(key, [call.path, call.json or {}])


def _reply(answer: Answer) -> Reply:
    return Reply(answer.status, answer.body, {"Idempotent-Replayed": "true"} if answer.is_replay else {})
