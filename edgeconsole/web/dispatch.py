"""The checks that every API request passes, in the contract's order, and turning failures into replies."""

from typing import Any
from urllib.parse import unquote_plus

import apsw
import msgspec

from edgeconsole import validation
from edgeconsole.authority import credentials
from edgeconsole.authority.access import DEFAULT_PROJECT
from edgeconsole.errors import BadInput, Invalid, Refusal, Unavailable
from edgeconsole.faults import describe_fault
from edgeconsole.store.database import describe_failure
from edgeconsole.text import warn
from edgeconsole.web import areas
from edgeconsole.web.calls import LEASE_HEADER, PRESENCE_HEADER, Call
from edgeconsole.web.routes import Reply
from edgeconsole.web.statuses import status_of

MAX_URL_BYTES = 512
_PROOF_HEADERS = ((PRESENCE_HEADER, "invalid_local_presence"), (LEASE_HEADER, "invalid_task_authoring_lease"))
_JSON_TYPES = ("application/json", "application/json;charset=utf-8", 'application/json;charset="utf-8"')


def answer(call: Call) -> Reply:
    """Always gives a reply whose body is bytes."""
    try:
        try:
            reply = _encode(call, _carry_out(call))
        except Refusal as refusal:
            _audit(call, refusal)
            raise
    except Refusal as refusal:
        reply = refuse(refusal)
    except Exception as error:
        warn(describe_fault(error))
        reply = refuse(Unavailable("request_unavailable", "the request failed; see the server's log"))
    if call.seal is not None:
        call.seal(reply)
    return reply


def refuse(refusal: Refusal) -> Reply:
    body = msgspec.json.encode({"code": refusal.code, "message": refusal.message, **refusal.details})
    is_challenge = refusal.code == "authentication_required"
    return Reply(status_of(refusal), body, {"WWW-Authenticate": "Bearer"} if is_challenge else {})


def _carry_out(call: Call) -> object:
    url = call.environ["REQUEST_URI"]
    if len(url) > MAX_URL_BYTES or "#" in url or "?" in call.query_text:
        raise areas.not_found(
            f"the URL must be at most {MAX_URL_BYTES} bytes, with no '#' and one '?' at most"
        )
    route, ids = areas.find(call.method, call.path.split("/"))
    call.route = route
    _read_query(call)
    for name, code in _PROOF_HEADERS:
        if len(value := call.header(name)) > 160 or "," in value:
            raise BadInput(code, f"send {name} once, with at most 160 characters")
    try:
        if call.method != "GET":
            return _admit_and_handle(call, ids)
        with call.store.read():
            return _admit_and_handle(call, ids)
    except Invalid as invalid:
        raise _bad(route.bad_field, invalid, **route.bad_field_details) from None
    except RecursionError:
        raise BadInput(route.bad_body, "the JSON is nested too deeply") from None
    except (apsw.Error, OSError) as error:
        raise Unavailable(route.unavailable, f"storage failed: {describe_failure(error)}") from None


def _admit_and_handle(call: Call, ids: dict[str, str]) -> object:
    route = call.route
    project = ids.pop("projectId", DEFAULT_PROJECT)
    if route.admit is not None:
        route.admit(call)
    else:
        call.caller = credentials.authenticate(
            call.store, call.header("authorization"), project, call.address
        )
        if route.permission is not None and not route.checks_permission:
            call.caller.require(route.permission)
    _read_body(call)
    call.ids = tuple(ids.values())
    return route.handler(call, *call.ids)


def _read_query(call: Call) -> None:
    route = call.route
    if route.query is None:
        if call.query_mark:
            raise areas.not_found("this route takes no query; remove it")
        return
    given: dict[str, str] = {}
    try:
        for pair in call.query_text.split("&") if call.query_mark else ():
            name, _, value = map(unquote_plus, pair.partition("="))
            if not value or name in given:
                raise Invalid(name or "the query", "must be given once, with a value")
            given[name] = value
        call.query = validation.convert(given, route.query, strict=False)
        for name, value in given.items():
            if str(getattr(call.query, name)) != value:
                raise Invalid(name, "must be a plain decimal number")
    except Invalid as invalid:
        raise _bad(route.bad_query, invalid) from None


def _read_body(call: Call) -> None:
    route = call.route
    is_json = route.body not in (None, bytes) and (call.declared_bytes or not route.body_is_optional)
    if is_json:
        media_type = call.environ.get("CONTENT_TYPE", "").lower().replace(" ", "")
        if media_type not in _JSON_TYPES or not call.declared_bytes:
            message = "send a JSON body, with content-length and content-type: application/json"
            raise BadInput(route.bad_body, message)
    content = call.content
    if is_json:
        try:
            call.json = validation.parse_json(content)
        except Invalid as invalid:
            raise BadInput(route.bad_body, f"the body is refused: {invalid}") from None
        shape: Any = route.body
        call.body = validation.convert(call.json, shape)


def _bad(code: str, invalid: Invalid, **details: str) -> Refusal:
    return BadInput(
        code,
        str(invalid),
        **invalid.details,
        **details,
        **({"field": invalid.field} if invalid.field else {}),
    )


def _encode(call: Call, result: object) -> Reply:
    reply = result if isinstance(result, Reply) else Reply(200, result)
    if not isinstance(reply.body, bytes):
        reply.body = msgspec.json.encode(reply.body)
        if call.route.reply_cap is not None and len(reply.body) > call.route.reply_cap:
            raise Unavailable("response_unavailable", "the reply would be too large; ask for a smaller limit")
    return reply


def _audit(call: Call, refusal: Refusal) -> None:
    """A challenge is a step, not a refusal, and a read that finds nothing is not worth a write to flash."""
    if not hasattr(call, "caller") or status_of(refusal) == 428 or status_of(refusal) >= 500:
        return
    if status_of(refusal) == 403 or not (call.method == "GET" or call.route.is_a_read):
        action = call.route.permission or "request"
        call.services.refusals.record(call.caller, action, f"{call.method} {call.path}", refusal.code)
