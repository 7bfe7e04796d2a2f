"""The routes on which people file, review and authorize purchases."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta

from edgeconsole.authority import idempotency
from edgeconsole.errors import BadInput, Unacceptable
from edgeconsole.orders import (
    books,
    cases,
    devices,
    evidence,
    executions,
    granting,
    inputs,
    purchases,
    reviews,
    sheets,
    views,
)
from edgeconsole.orders.records import Purchase, PurchaseStatus
from edgeconsole.web.api_request import IDEMPOTENCY_HEADER, ApiRequest
from edgeconsole.web.routes import MAX_BODY_BYTES, Query, Reply, Routes

ROUTES = Routes("/api/v1/tasks", reply_cap=None, bad_body="invalid_request", bad_id="not_found")
# A read stores an expiry before it shows it.
_READ = {"permission": "order.read", "may_write": True}
_WRITE = {"headers": {IDEMPOTENCY_HEADER: True}, "body_cap": MAX_BODY_BYTES}
_FILE = {**_WRITE, "permission": "order.file"}
_REVIEW = {**_WRITE, "permission": "order.review"}
_NO_BODY = {"body": inputs.Nothing, "body_is_optional": True}
# The subject of a filing's reply, which is kept before its purchase has an id.
_PURCHASES = "purchases"


class PurchaseQuery(Query):
    status: PurchaseStatus | None = None
    needs: views.Need | None = None
    search: str = ""
    limit: Annotated[int, Meta(ge=1, le=100)] = 25
    cursor: str | None = None


class ExportQuery(Query):
    from_date: str | None = None
    to_date: str | None = None
    status: PurchaseStatus | None = None


@ROUTES.add("POST", "", "File a purchase", replies={201: Purchase}, body=inputs.NewPurchase, **_FILE)
def file_purchase(request: ApiRequest) -> Reply:
    return _once(
        request, 201, _PURCHASES, lambda: purchases.file(request.store, request.caller, request.body)
    )


@ROUTES.add(
    "POST",
    "/form",
    "File a purchase, with its budget as people write it",
    replies={201: Purchase},
    body=inputs.TypedPurchase,
    **_FILE,
)
def file_typed_purchase(request: ApiRequest) -> Reply:
    wanted = purchases.read_typed(request.body)
    return _once(request, 201, _PURCHASES, lambda: purchases.file(request.store, request.caller, wanted))


@ROUTES.add(
    "POST",
    "/import/preview",
    "Read a sheet of purchases, and file nothing",
    replies={200: sheets.Preview},
    body=inputs.Sheet,
    body_cap=MAX_BODY_BYTES,
    permission="order.file",
    is_a_read=True,
)
def preview_sheet(request: ApiRequest) -> sheets.Preview:
    return sheets.preview(request.store, request.body.csv, again=request.body.again)


@ROUTES.add(
    "POST",
    "/import",
    "File all new rows of a sheet, or none",
    replies={200: sheets.Imported},
    body=inputs.Sheet,
    **_FILE,
)
def import_sheet(request: ApiRequest) -> Reply:
    sheet = request.body
    return _once(
        request, 200, None, lambda: sheets.apply(request.store, request.caller, sheet.csv, again=sheet.again)
    )


@ROUTES.add(
    "GET",
    "/export",
    "Export purchases for the books",
    replies={200: ["text/csv"]},
    query=ExportQuery,
    **_READ,
)
def export_purchases(request: ApiRequest) -> Reply:
    query = request.query
    first, last = books.read_day("from_date", query.from_date), books.read_day("to_date", query.to_date)
    pieces = books.csv_pieces(books.entries(request.store, first, last, query.status))
    return Reply(
        200, pieces, {"Content-Disposition": 'attachment; filename="orders.csv"'}, "text/csv; charset=utf-8"
    )


@ROUTES.add("GET", "", "List purchases", replies={200: views.Page}, query=PurchaseQuery, **_READ)
def list_purchases(request: ApiRequest) -> views.Page:
    query = request.query
    return views.page(
        request.store, query.status, query.limit, query.cursor, needs=query.needs, search=query.search
    )


@ROUTES.add("GET", "/{taskId}", "Read a purchase and its history", replies={200: views.Detail}, **_READ)
def read_purchase(request: ApiRequest, purchase_id: str) -> views.Detail:
    return views.detail(request.store, request.caller, purchase_id)


@ROUTES.add(
    "GET",
    "/{taskId}/evidence/{sha256}",
    "Read a screenshot",
    replies={200: list(evidence.MEDIA_TYPES.values())},
    permission="order.read",
)
def read_screenshot(request: ApiRequest, purchase_id: str, sha256: str) -> Reply:
    image, media_type = evidence.read(request.store, purchase_id, sha256)
    return Reply(200, image, {"Content-Security-Policy": "default-src 'none'; sandbox"}, media_type)


@ROUTES.add(
    "GET",
    "/api/v1/reason-codes",
    "List the reasons that a review may give",
    replies={200: reviews.ReasonTable},
    permission="order.read",
)
def list_reasons(request: ApiRequest) -> reviews.ReasonTable:
    return reviews.REASONS


@ROUTES.add(
    "GET",
    "/api/v1/devices",
    "List the devices, and when each was last heard from",
    replies={200: devices.DeviceList},
    permission="order.read",
)
def list_devices(request: ApiRequest) -> devices.DeviceList:
    return devices.DeviceList(devices.list_devices(request.store))


@ROUTES.add("POST", "/{taskId}/cancel", "Cancel a purchase", replies={200: Purchase}, **_NO_BODY, **_FILE)
def cancel(request: ApiRequest, purchase_id: str) -> Reply:
    # A second cancel changes nothing. If its reply were kept for good, a loop of them would fill the disk.
    subject = None if cases.of_purchase(request.store, purchase_id).purchase.cancel_requested else purchase_id
    return _once(request, 200, subject, lambda: purchases.cancel(request.store, request.caller, purchase_id))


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
def authorize(request: ApiRequest, purchase_id: str) -> Reply:
    store, caller = request.store, request.caller
    return _once(
        request, 201, purchase_id, lambda: granting.authorize(store, caller, purchase_id, request.body)
    )


@ROUTES.add(
    "POST",
    "/{taskId}/order-authorizations/{authorizationId}/revoke",
    "Revoke an authorization that is not yet in use",
    replies={200: granting.Revoked},
    **_NO_BODY,
    **_REVIEW,
)
def revoke(request: ApiRequest, purchase_id: str, authorization_id: str) -> Reply:
    store, caller = request.store, request.caller
    return _once(
        request, 200, purchase_id, lambda: granting.revoke(store, caller, purchase_id, authorization_id)
    )


@ROUTES.add(
    "POST",
    "/{taskId}/reject",
    "Reject every candidate",
    replies={200: reviews.Rejected},
    body=inputs.Rejection,
    **_REVIEW,
)
def reject(request: ApiRequest, purchase_id: str) -> Reply:
    store, caller = request.store, request.caller
    return _once(
        request, 200, purchase_id, lambda: reviews.reject_all(store, caller, purchase_id, request.body)
    )


@ROUTES.add(
    "POST",
    "/{taskId}/resolve",
    "Settle a MANUAL_REQUIRED purchase by hand",
    replies={200: Purchase},
    body=inputs.Resolution,
    **_REVIEW,
)
def resolve(request: ApiRequest, purchase_id: str) -> Reply:
    store, caller = request.store, request.caller
    return _once(
        request, 200, purchase_id, lambda: purchases.resolve(store, caller, purchase_id, request.body)
    )


def _once(request: ApiRequest, status: int, subject: str | None, act: Callable[[], object]) -> Reply:
    value = request.idempotency_key()
    if value is None:
        message = "send an Idempotency-Key header: a new value, such as a UUID, for each new request"
        raise BadInput("idempotency_key_required", message)
    reused = Unacceptable(
        "idempotency_key_reused", "this Idempotency-Key was used for another request; send a new key"
    )
    key = idempotency.IdempotencyKey(
        f"orders {request.caller.user}", value, [request.path, request.json or {}], reused
    )
    # Before the transaction, so that an expiry stands even if `act` refuses.
    executions.store_expiries(request.store)
    return Reply(status, idempotency.once(request.store, key, act, subject=subject))
