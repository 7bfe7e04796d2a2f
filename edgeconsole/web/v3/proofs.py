"""The steps that all routes with a proof of presence share."""

from collections.abc import Callable
from typing import Any, Literal

import msgspec

from edgeconsole import validation
from edgeconsole.authority import idempotency
from edgeconsole.errors import Conflict
from edgeconsole.web.calls import LEASE_HEADER, PRESENCE_HEADER, Call
from edgeconsole.web.routes import Query, Reply


class RevisionQuery(Query):
    expected_revision: validation.Version


class Deleted(validation.Record):
    status: Literal["deleted"]


# For Routes: a presence route checks its body's shape before the permission.
WITH_PRESENCE: dict[str, Any] = {"checks_permission": True, "headers": {PRESENCE_HEADER: False}}
DELETION: dict[str, Any] = {"replies": {200: Deleted}, "bad_query": "invalid_delete_query"}


def demand(call: Call, summary: Callable[[], list[str]]) -> None:
    """Spend the proof that was issued for exactly this request, or refuse with a challenge."""
    request = (call.method, call.path, call.query_text, call.json, call.header(LEASE_HEADER))
    call.services.presence.demand(call.caller, request, call.header(PRESENCE_HEADER), summary)


class Mutation:
    """A PUT's mutationId. The same request again gets its first reply, and needs no proof."""

    def __init__(self, call: Call, conflict_code: str) -> None:
        self._store, self._conflict_code = call.store, conflict_code
        self._key = (f"put {call.project}", call.body.mutation_id)
        self._request = (call.caller.credential_id, call.route.path, call.ids, call.json)
        self._first = idempotency.recall(self._store, *self._key, self._request)

    def replay(self) -> Reply | None:
        is_repeat = self._first is not None and self._first.is_same_request
        return Reply(200, self._first.body) if self._first and is_repeat else None

    def require_unused(self) -> None:
        if self._first is not None:
            raise Conflict(self._conflict_code, "that mutationId was used for another change; make a new one")

    def remember(self, status: int, body: msgspec.Struct) -> Reply:
        """Call it in the transaction of the change."""
        repeated = msgspec.json.encode(msgspec.structs.replace(body, status="existing"))
        idempotency.remember(self._store, *self._key, self._request, status, repeated)
        return Reply(status, body)
