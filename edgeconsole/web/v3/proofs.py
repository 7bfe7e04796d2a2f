"""Turning a request into an Approval."""

from typing import Any

from edgeconsole import validation
from edgeconsole.authority.idempotency import IdempotencyKey
from edgeconsole.authority.presence import Approval
from edgeconsole.errors import Conflict, Unacceptable
from edgeconsole.web.api_request import IDEMPOTENCY_HEADER, LEASE_HEADER, PRESENCE_HEADER, ApiRequest
from edgeconsole.web.routes import Query


class RevisionQuery(Query):
    expected_revision: validation.Version


# Fields of Route. A route that needs approval checks its body's shape before the permission.
APPROVED: dict[str, Any] = {"checks_permission": True, "headers": {PRESENCE_HEADER: False}}
# For a change whose body has no mutationId.
REPEATABLE: dict[str, Any] = APPROVED | {"headers": {PRESENCE_HEADER: False, IDEMPOTENCY_HEADER: False}}


def approval(request: ApiRequest) -> Approval:
    """With an Idempotency-Key, the change can be sent again."""
    key = None
    if value := request.idempotency_key():
        message = f"this {IDEMPOTENCY_HEADER} was used for another request; send a new key"
        reused = Unacceptable("idempotency_key_reused", message)
        key = IdempotencyKey(f"approved {request.caller.credential_id}", value, _content(request), reused)
    return _approval(request, key)


def approval_of_put(request: ApiRequest, conflict_code: str) -> Approval:
    """The body's mutationId is the key."""
    message = "that mutationId was used for another change; make a new one"
    reused = Conflict(conflict_code, message, reason="mutation_conflict")
    content = (request.caller.credential_id, request.route_path, request.ids, request.json)
    return _approval(
        request, IdempotencyKey(f"put {request.project}", request.body.mutation_id, content, reused)
    )


def _approval(request: ApiRequest, key: IdempotencyKey | None) -> Approval:
    bound_to = (*_content(request), request.header(LEASE_HEADER))
    shown = request.header(PRESENCE_HEADER)
    return Approval(request.store, request.services.presence, request.caller, bound_to, shown, key)


def _content(request: ApiRequest) -> tuple[object, ...]:
    return request.method, request.path, request.query_text, request.json
