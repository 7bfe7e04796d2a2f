"""One request on its way through a route, and what all requests share."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from edgeconsole.authority.access import Caller
from edgeconsole.authority.audit import RefusalLog
from edgeconsole.errors import BadInput
from edgeconsole.store.database import Store

if TYPE_CHECKING:
    from edgeconsole.authority.leases import Leases
    from edgeconsole.authority.presence import Presence
    from edgeconsole.web.routes import Reply, Route

PRESENCE_HEADER = "x-qinglong-local-presence"
LEASE_HEADER = "x-qinglong-task-authoring-lease"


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


class Call:
    route: "Route"
    # The ids in the path, decoded, but for the project's.
    ids: tuple[str, ...]
    # Set once a Bearer token is accepted.
    caller: Caller
    # Instances of the route's `query` and `body`, and the body as plain JSON data.
    query: Any = None
    body: Any = None
    json: Any = None
    # For a route with its own `admit`: whom that let in, and what finishes each reply, refusals too.
    peer: Any = None
    seal: "Callable[[Reply], None] | None" = None

    def __init__(self, services: Services, environ: dict[str, Any]) -> None:
        self.services = services
        self.store = services.store
        self.environ = environ
        self.method: str = environ["REQUEST_METHOD"]
        self.address: str = environ.get("REMOTE_ADDR", "")
        # As it was sent, still percent-encoded.
        self.path, self.query_mark, self.query_text = str(environ["REQUEST_URI"]).partition("?")

    @property
    def project(self) -> str:
        return self.caller.project

    @property
    def declared_bytes(self) -> int:
        return int(self.environ.get("CONTENT_LENGTH") or 0)

    def header(self, name: str) -> str:
        """Empty if it is absent. The values of a repeated one are joined by ", "."""
        value: str = self.environ.get("HTTP_" + name.upper().replace("-", "_"), "")
        return value

    @cached_property
    def content(self) -> bytes:
        """The body's bytes, within the route's cap."""
        route = self.route
        if "HTTP_TRANSFER_ENCODING" in self.environ:
            raise BadInput(route.bad_body, "send the body with content-length, not transfer-encoding")
        if route.body is None and self.declared_bytes:
            raise BadInput(route.bad_body, "this route takes no body; leave it out")
        if self.declared_bytes > route.body_cap:
            raise BadInput("request_body_too_large", f"the body must be at most {route.body_cap} bytes")
        content: bytes = self.environ["wsgi.input"].read(self.declared_bytes)
        return content
