"""One API request as its handler sees it, and what all requests share."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from edgeconsole.authority.access import Caller
from edgeconsole.authority.audit import RefusalLog
from edgeconsole.errors import Invalid
from edgeconsole.store.database import Store
from edgeconsole.web.replies import Reply

if TYPE_CHECKING:
    from edgeconsole.authority.leases import Leases
    from edgeconsole.authority.presence import Presence

PRESENCE_HEADER = "x-qinglong-local-presence"
LEASE_HEADER = "x-qinglong-task-authoring-lease"
IDEMPOTENCY_HEADER = "Idempotency-Key"


def environ_key(header: str) -> str:
    return "HTTP_" + header.upper().replace("-", "_")


class Services:
    """What lives in memory between requests. Presence and leases are loaded by the first edit."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.refusals = RefusalLog(store)
        self._expiring: list[Presence | Leases] = []

    @cached_property
    def presence(self) -> "Presence":
        from edgeconsole.authority.presence import Presence

        self._expiring.append(presence := Presence(self.store))
        return presence

    @cached_property
    def leases(self) -> "Leases":
        from edgeconsole.authority.leases import Leases

        self._expiring.append(leases := Leases(self.store.profile.lease_slots))
        return leases

    def live_until(self) -> float:
        """The monotonic time at which the last lease or challenge ends."""
        return max((table.live_until() for table in self._expiring), default=0.0)

    def close(self) -> None:
        for table in self._expiring:
            table.close()


class ApiRequest:
    # The route's path as the table has it, and the decoded ids that stood in it, but for the project's.
    route_path: str
    ids: tuple[str, ...]
    # Set once a Bearer token is accepted.
    caller: Caller
    # Instances of the route's `query` and `body`, and the body as plain JSON data.
    query: Any = None
    body: Any = None
    json: Any = None
    # Set by a route's own `admit`: whom it let in, and a function that signs each reply, refusals too.
    peer: Any = None
    seal: Callable[[Reply], None] | None = None

    def __init__(
        self, services: Services, environ: dict[str, Any], read_content: Callable[[], bytes]
    ) -> None:
        self.services = services
        self.store = services.store
        self.environ = environ
        self.method: str = environ["REQUEST_METHOD"]
        self.address: str = environ.get("REMOTE_ADDR", "")
        # Both as they were sent, still percent-encoded.
        self.path: str = environ["PATH_INFO"]
        self.query_text: str = environ["QUERY_STRING"]
        self._read_content = read_content

    @property
    def project(self) -> str:
        return self.caller.project

    @cached_property
    def content(self) -> bytes:
        """The body's bytes. One that the route does not take is refused."""
        return self._read_content()

    def header(self, name: str) -> str:
        """Empty if it is absent. The values of a repeated one are joined by ", "."""
        value: str = self.environ.get(environ_key(name), "")
        return value

    def idempotency_key(self) -> str | None:
        key = self.header(IDEMPOTENCY_HEADER)
        if len(key) > 128 or " " in key or not (key.isascii() and key.isprintable()):
            raise Invalid(IDEMPOTENCY_HEADER, "must be 1 to 128 visible ASCII characters", reason="pattern")
        return key or None
