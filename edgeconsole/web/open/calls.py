"""One call by an application, and the refusals that its handlers share."""

import time
from typing import Any, TypeVar

import bottle
import msgspec

from edgeconsole import validation
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Forbidden, Invalid, NotFound, Refusal
from edgeconsole.store.database import Store
from edgeconsole.tasks.secrets.apps import App
from edgeconsole.web.routes import MAX_BODY_BYTES

T = TypeVar("T")


class Call(msgspec.Struct):
    store: Store
    app: App
    caller: Caller
    method: str
    # The path's words after /open/AREA.
    words: list[str]

    def body(self, shape: type[T]) -> T:
        """As in QingLong, a number may be sent as text, and an object as a form."""
        request = bottle.request
        if "HTTP_TRANSFER_ENCODING" in request.environ:
            raise Invalid("the body", "must be sent with Content-Length, not in chunks")
        if request.content_length > MAX_BODY_BYTES:
            raise Invalid("the body", f"must be at most {MAX_BODY_BYTES} bytes")
        if request.content_type.startswith("application/x-www-form-urlencoded"):
            given = _fields("the form", request.forms)
        else:
            given = validation.parse_json(request.environ["wsgi.input"].read(max(0, request.content_length)))
        return validation.convert(given, shape, strict=False)


def query(shape: type[T]) -> T:
    """Empty parameters count as absent. Unknown ones pass, as tools add `t=` to defeat caches."""
    given = {name: value for name, value in _fields("the query", bottle.request.query).items() if value}
    return validation.convert(given, shape, strict=False)


def number(word: str) -> int:
    if not (word.isascii() and word.isdecimal() and len(word) <= 15):
        raise Invalid("id", "must be a number")
    return int(word)


def iso_time(at_ms: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(at_ms // 1000)) + f".{at_ms % 1000:03}Z"


def forbidden(message: str) -> Refusal:
    return Forbidden("forbidden", message)


def no_route() -> Refusal:
    return NotFound("route_not_found", "there is no such route; check the method and the path")


def _fields(what: str, parsed: Any) -> dict[str, str]:
    try:
        return dict(parsed.decode())
    except UnicodeError:
        raise Invalid(what, "must be UTF-8") from None
