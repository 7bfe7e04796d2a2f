"""The Bottle plugin that makes every request pass its checks, in the contract's order."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import apsw
import bottle
import msgspec

from edgeconsole import validation
from edgeconsole.authority import credentials
from edgeconsole.authority.access import DEFAULT_PROJECT, Caller
from edgeconsole.authority.idempotency import Replay
from edgeconsole.errors import BadInput, Invalid, NotFound, Refusal, Unavailable
from edgeconsole.store.database import describe_failure
from edgeconsole.web import replies
from edgeconsole.web.api_request import LEASE_HEADER, PRESENCE_HEADER, ApiRequest, Services
from edgeconsole.web.replies import Reply
from edgeconsole.web.routes import Query, Route
from edgeconsole.web.server.origins import Origins
from edgeconsole.web.statuses import status_of

MAX_URL_BYTES = 512
_PROOF_HEADERS = ((PRESENCE_HEADER, "invalid_local_presence"), (LEASE_HEADER, "invalid_task_authoring_lease"))
_JSON_TYPES = ("application/json", "application/json;charset=utf-8", 'application/json;charset="utf-8"')
# The page words a storage failure from these.
_STORAGE_CAUSES = {
    apsw.FullError: "disk_full",
    apsw.ReadOnlyError: "read_only",
    apsw.BusyError: "busy",
    apsw.CorruptError: "damaged",
    apsw.NotADBError: "damaged",
    apsw.IOError: "io",
    apsw.CantOpenError: "io",
}

# Gives the caller, with their role in the project.
Authenticate = Callable[[ApiRequest, str], Caller]


class Checks:
    """A Bottle route with an `entry` from the route table is an API route. Any other is a page."""

    api = 2

    def __init__(self, services: Services, origins: Origins) -> None:
        self.is_draining = False
        self.authenticate: Authenticate = _by_token
        self._services, self._origins = services, origins

    def apply(self, callback: Callable[[], object], bottle_route: bottle.Route) -> Callable[..., object]:
        route: Route | None = bottle_route.config.get("entry")

        def checked(**ids: str) -> object:
            environ = bottle.request.environ
            try:
                self._check_sender(environ)
                if route is None:
                    return callback()
            except Refusal as refusal:
                return _send(replies.refused(refusal))
            request = ApiRequest(self._services, environ, lambda: _read_content(route, environ))
            return _send(_answer(route, request, ids, self.authenticate))

        return checked

    def _check_sender(self, environ: dict[str, Any]) -> None:
        if self.is_draining:
            raise Unavailable("server_draining", "the server is stopping; try again when it is back")
        self._origins.check_host(environ)
        # Any site may link to the page.
        if not is_page(environ["PATH_INFO"]):
            self._origins.check_origin(environ)


def is_page(path: str) -> bool:
    return not path.startswith(("/api/", "/metrics"))


def not_found(message: str = "there is no such route; check the method and the path") -> Refusal:
    return NotFound("route_not_found", message)


def _send(reply: Reply) -> object:
    response = bottle.response
    response.status = reply.status
    for name, value in reply.all_headers().items():
        response.set_header(name, value)
    return reply.body


def _by_token(request: ApiRequest, project: str) -> Caller:
    return credentials.authenticate(request.store, request.header("authorization"), project, request.address)


def _answer(route: Route, request: ApiRequest, ids: dict[str, str], authenticate: Authenticate) -> Reply:
    try:
        try:
            reply = _encode(route, _carry_out(route, request, ids, authenticate))
        except Refusal as refusal:
            _audit(route, request, refusal)
            raise
    except Refusal as refusal:
        reply = replies.refused(refusal)
    except Exception as error:
        reply = replies.failed(error)
    if request.seal is not None:
        request.seal(reply)
    return reply


def _carry_out(
    route: Route, request: ApiRequest, encoded_ids: dict[str, str], authenticate: Authenticate
) -> object:
    _check_url(route, request)
    ids = {name: unquote(value) for name, value in encoded_ids.items()}
    if not all(map(validation.is_id, ids.values())):
        raise NotFound(route.bad_id, "an id in the path is not a valid id; check it")
    _read_query(route, request)
    for name, code in _PROOF_HEADERS:
        if len(value := request.header(name)) > 160 or "," in value:
            raise BadInput(code, f"send {name} once, with at most 160 characters")
    try:
        if request.method != "GET" or route.may_write:
            return _admit_and_handle(route, request, ids, authenticate)
        with request.store.read():
            return _admit_and_handle(route, request, ids, authenticate)
    except credentials.JustExpired:
        credentials.note_expiries(request.store)
        raise
    except Invalid as invalid:
        raise _bad(route.bad_field, invalid, **route.bad_field_details) from None
    except RecursionError:
        raise BadInput(route.bad_body, "the JSON is nested too deeply") from None
    except (apsw.Error, OSError) as error:
        cause = "io" if isinstance(error, OSError) else _STORAGE_CAUSES.get(type(error), "other")
        message = f"storage failed: {describe_failure(error)}"
        raise Unavailable(route.unavailable, message, reason="storage", cause=cause) from None


def _check_url(route: Route, request: ApiRequest) -> None:
    url = request.environ["REQUEST_URI"]
    if len(url) > MAX_URL_BYTES or not url.isascii() or "#" in url or "?" in request.query_text:
        raise not_found(
            f"the URL must be at most {MAX_URL_BYTES} ASCII bytes, with no '#' and one '?' at most"
        )
    # Bottle offers a GET route for HEAD too.
    if request.method != route.method:
        raise not_found()


def _admit_and_handle(
    route: Route, request: ApiRequest, ids: dict[str, str], authenticate: Authenticate
) -> object:
    project = ids.pop("projectId", DEFAULT_PROJECT)
    if route.admit is not None:
        route.admit(request)
    else:
        request.caller = authenticate(request, project)
        if route.permission is not None and not route.checks_permission:
            request.caller.require(route.permission)
    _read_body(route, request)
    request.route_path, request.ids = route.path, tuple(ids.values())
    return route.handler(request, *request.ids)


def _read_query(route: Route, request: ApiRequest) -> None:
    has_query = "?" in request.environ["REQUEST_URI"]
    if route.query is None:
        if has_query:
            raise not_found("this route takes no query; remove it")
        return
    try:
        request.query = _parse_query(route.query, request.query_text if has_query else None)
    except Invalid as invalid:
        raise _bad(route.bad_query, invalid) from None


@lru_cache(maxsize=16)
def _parse_query(shape: type[Query], text: str | None) -> Query:
    """Cached, since a page that polls sends the same few queries, and parsing is a tenth of a listing."""
    given = {} if text is None else _parameters(text)
    query = validation.convert(given, shape, strict=False)
    for name, value in given.items():
        if str(getattr(query, name)) != value:
            raise Invalid(name, "must be a plain decimal number", reason="pattern")
    return query


def _parameters(text: str) -> dict[str, str]:
    try:
        pairs = list(bottle.BaseRequest({"QUERY_STRING": text}).query.decode().allitems())
    except UnicodeError:
        raise Invalid("the query", "must be UTF-8", reason="pattern") from None
    # Bottle passes over a bare '?' or '&'.
    if len(pairs) <= text.count("&"):
        raise Invalid("the query", "must have no empty parameter", reason="pattern")
    given: dict[str, str] = {}
    for name, value in pairs:
        if not value or name in given:
            raise Invalid(name or "the query", "must be given once, with a value", reason="pattern")
        given[name] = value
    return given


def _read_body(route: Route, request: ApiRequest) -> None:
    has_body = _declared_bytes(request.environ) > 0
    is_json = route.body not in (None, bytes) and (has_body or not route.body_is_optional)
    if is_json:
        media_type = request.environ.get("CONTENT_TYPE", "").lower().replace(" ", "")
        if media_type not in _JSON_TYPES or not has_body:
            message = "send a JSON body, with content-length and content-type: application/json"
            raise BadInput(route.bad_body, message)
    content = request.content
    if is_json:
        try:
            request.json = validation.parse_json(content)
        except Invalid as invalid:
            raise BadInput(route.bad_body, f"the body is refused: {invalid}") from None
        shape: Any = route.body
        request.body = validation.convert(request.json, shape)


def _read_content(route: Route, environ: dict[str, Any]) -> bytes:
    size = _declared_bytes(environ)
    if "HTTP_TRANSFER_ENCODING" in environ:
        raise BadInput(route.bad_body, "send the body with content-length, not transfer-encoding")
    if route.body is None and size:
        raise BadInput(route.bad_body, "this route takes no body; leave it out")
    if size > route.body_cap:
        message = f"the body must be at most {route.body_cap} bytes"
        raise BadInput("request_body_too_large", message, max=route.body_cap)
    content: bytes = environ["wsgi.input"].read(size)
    return content


def _declared_bytes(environ: dict[str, Any]) -> int:
    return int(environ.get("CONTENT_LENGTH") or 0)


def _bad(code: str, invalid: Invalid, **details: str) -> Refusal:
    field = {"field": invalid.field} if invalid.field else {}
    return BadInput(code, str(invalid), **invalid.details | details | field)


def _encode(route: Route, result: object) -> Reply:
    reply = result if isinstance(result, Reply) else Reply(200, result)
    if isinstance(reply.body, Replay):
        reply.body, reply.headers = reply.body.json, {**reply.headers, "Idempotent-Replayed": "true"}
    elif not isinstance(reply.body, bytes | Iterator):
        reply.body = msgspec.json.encode(reply.body)
        if route.reply_cap is not None and len(reply.body) > route.reply_cap:
            raise Unavailable("response_unavailable", "the reply would be too large; ask for a smaller limit")
    return reply


def _audit(route: Route, request: ApiRequest, refusal: Refusal) -> None:
    """A challenge is only a step, and a read that finds nothing is not worth a write to flash."""
    status = status_of(refusal)
    if not hasattr(request, "caller") or status == 428 or status >= 500:
        return
    if status == 403 or not (request.method == "GET" or route.is_a_read):
        subject = f"{request.method} {unquote(request.path)}"
        request.services.refusals.record(request.caller, route.permission or "request", subject, refusal.code)
