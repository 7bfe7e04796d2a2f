"""The route table's entries. The server, the OpenAPI document and the role tests all read them."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct

from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.replies import Reply as Reply

PROJECT = "/api/v3/projects/{projectId}"
# Beyond these, no body is even received. Only a path that ends in /evidence takes an upload.
MAX_BODY_BYTES = 80 * 1024
MAX_UPLOAD_BYTES = 1 << 20
MAX_REPLY_BYTES = 80 * 1024

Limit = Annotated[int, Meta(ge=1, le=64)]
Handler = TypeVar("Handler", bound=Callable[..., object])


class Query(Struct, forbid_unknown_fields=True):
    """Parameters, each an int or a str. A ValueError from __post_init__ refuses a combination.

    Requests with the same query share one instance, so a handler must not change it.
    """


def require_pair(query: Query, first: str, second: str) -> None:
    if (getattr(query, first) is None) != (getattr(query, second) is None):
        raise ValueError(f"give {first} and {second} together")


class Route(Struct, kw_only=True):
    method: str
    # Each {name} is an id. All but {projectId} are passed to the handler, in order, after the request.
    path: str
    handler: Callable[..., object]
    summary: str
    # For each status that is not an error: a record type, a list of media types, or None for no body.
    replies: dict[int, Any]
    # None admits any token.
    permission: str | None
    # Whether the handler itself checks the permission, since the contract orders other checks before it.
    checks_permission: bool = False
    # In place of the Bearer token. It runs before the body is parsed, and may set `request.seal`.
    admit: Callable[[ApiRequest], None] | None = None
    # Request headers that the route reads, and whether each is required.
    headers: dict[str, bool] = {}
    query: type[Query] | None = None
    # A record type for JSON; `bytes` for an upload, which the handler takes from `request.content`.
    body: type | None = None
    body_is_optional: bool = False
    body_cap: int = 512
    reply_cap: int | None = MAX_REPLY_BYTES
    # A POST that changes nothing. Like a GET, it is not audited when its input is refused.
    is_a_read: bool = False
    # A GET runs inside one read transaction, unless it has this.
    may_write: bool = False
    # Error codes: for a bad query, for a body that is not JSON, for a bad field, and for failed storage.
    bad_query: str = "invalid_request"
    bad_body: str = "invalid_request_body"
    bad_field: str = "invalid_request"
    bad_field_details: dict[str, str] = {}
    unavailable: str = "request_unavailable"
    # For a path id that is not an id.
    bad_id: str = "route_not_found"


class Routes(list[Route]):
    """One module's routes. `shared` fields of Route apply to each, unless it gives its own."""

    def __init__(self, prefix: str, **shared: Any) -> None:
        self._prefix, self._shared = prefix, shared

    def add(self, method: str, path: str, summary: str, **fields: Any) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            whole_path = path if path.startswith("/api/") else self._prefix + path
            self.append(
                Route(
                    method=method, path=whole_path, summary=summary, handler=handler, **self._shared | fields
                )
            )
            return handler

        return register
