"""What a request is answered with."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec
from msgspec import Struct

from edgeconsole import ids
from edgeconsole.authority.idempotency import Replay
from edgeconsole.errors import Refusal, Unavailable
from edgeconsole.faults import describe_fault
from edgeconsole.store.database import describe_failure
from edgeconsole.text import warn
from edgeconsole.web.statuses import status_of

JSON = "application/json; charset=utf-8"
# A piece that JSON ignores. Bottle would pass over empty ones at the start of a reply, without a pause.
PAUSE = b" "


class Reply(Struct, gc=False):
    """A handler gives this, or just the record of a 200.

    The body is a record, bytes, a Replay, or an iterator of bytes. An iterator is for long work: the
    server's loop goes on between its pieces, so it must hold no transaction when it yields.
    """

    status: int
    body: object = b""
    headers: dict[str, str] = {}
    content_type: str = JSON

    def all_headers(self) -> dict[str, str]:
        return {
            "Content-Type": self.content_type,
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
            "X-Request-Id": f"local:{ids.new_uuid()}",
            **self.headers,
        }


def refused(refusal: Refusal) -> Reply:
    body = msgspec.json.encode({"code": refusal.code, "message": refusal.message, **refusal.details})
    is_challenge = refusal.code == "authentication_required"
    return Reply(status_of(refusal), body, {"WWW-Authenticate": "Bearer"} if is_challenge else {})


def failed(error: Exception) -> Reply:
    """For an error that no check foresaw. It is logged, and the client is told nothing of it."""
    log_failure(error)
    return refused(Unavailable("request_unavailable", "the request failed; see the server's log"))


def log_failure(error: Exception) -> None:
    if isinstance(error, MemoryError):
        warn("a request failed for want of memory")
    elif isinstance(error, ImportError):
        warn(f"a request failed, because the module {error.name} cannot be loaded now")
    elif isinstance(error, OSError):
        warn(f"a request failed: {describe_failure(error)}")
    else:
        warn(describe_fault(error))


def of_mutation(status: int, result: object) -> Reply:
    """On /api/v3, a request whose mutationId is known gets a 200, with "existing" in its first reply."""
    if isinstance(result, Replay):
        return Reply(200, msgspec.json.decode(result.json) | {"status": "existing"})
    return Reply(status, result)


def json_list(key: str, parts: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """The pieces of {key: [...]}, one for each part of the list."""
    yield b'{"%s":[' % key.encode()
    separator = b""
    for part in parts:
        yield separator + msgspec.json.encode(part)[1:-1] if part else b""
        separator = b"," if part else separator
    yield b"]}"
