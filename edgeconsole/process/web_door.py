"""Loading the web code for the first connection, and answering for it while it cannot be loaded."""

from __future__ import annotations

import gc
import select
import time
from contextlib import closing, suppress

from edgeconsole import footprint
from edgeconsole.process.database import Database, explain
from edgeconsole.process.handover import Handover
from edgeconsole.text import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from edgeconsole.web.server.connections import Connections

# Stands before the path of LuCI's socket among the server's addresses.
LUCI_SCHEME = "luci:"
_RETRY_SECONDS = 0.5
# Clients wait this long for a failure to pass before they are turned away.
_PATIENCE_SECONDS = 3.0
_BODY = b'{"code":"request_unavailable","message":"the console cannot start; see `edgeconsole status`"}'
_REFUSAL = (
    b"HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json; charset=utf-8\r\n"
    b"Cache-Control: no-store\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s" % (len(_BODY), _BODY)
)


class WebDoor:
    def __init__(self, state: Handover, database: Database) -> None:
        self.connections: Connections | None = None
        self._state, self._database = state, database
        self._failed_at: float | None = None
        # The monotonic time of the next try, after one that failed.
        self.retry_at = 0.0

    def watch(self, poller: select.poll) -> float:
        """Register what to wait for, and give the monotonic time at which to stop waiting."""
        if self.connections is not None:
            return self.connections.watch(poller)
        if time.monotonic() < self.retry_at:
            return self.retry_at
        for descriptor in (*self._state.listeners, *self._state.connections):
            poller.register(descriptor, select.POLLIN)
        return float("inf")

    def advance(self, ready: list[int]) -> None:
        state = self._state
        if self.connections is None and any(
            each in state.listeners or each in state.connections for each in ready
        ):
            self.open()
        if self.connections is not None:
            self.connections.advance(ready)

    def open(self) -> None:
        gc.disable()
        try:
            self._load()
        except Exception as error:
            now = time.monotonic()
            if self._failed_at is None:
                warn(f"connections cannot be served for now: {explain(error)}")
            self._failed_at, self.retry_at = self._failed_at or now, now + _RETRY_SECONDS
            if now >= self._failed_at + _PATIENCE_SECONDS:
                self._turn_away()
        else:
            gc.freeze()
        finally:
            gc.enable()

    def _load(self) -> None:
        # First, so that clients can be turned away if memory runs out on the rest.
        import _socket  # noqa: F401

        store, state = self._database.open(), self._state
        footprint.load_web_libraries()
        from edgeconsole.web.server.connections import Connections
        from edgeconsole.web.server.origins import Origins

        origins = Origins(state.own_names, state.proxy_names)
        luci_socket = next(
            (each[len(LUCI_SCHEME) :] for each in state.addresses if each.startswith(LUCI_SCHEME)), ""
        )
        self.connections = Connections(store, state.listeners, origins, luci_socket)
        self.connections.adopt(state.connections)

    def _turn_away(self) -> None:
        with suppress(ImportError, MemoryError, OSError):
            import _socket

            while self._state.connections:
                _socket.close(self._state.connections.popitem()[0])
            for descriptor in self._state.listeners:
                with (
                    closing(_socket.socket(fileno=_socket.dup(descriptor))) as listener,
                    suppress(BlockingIOError),
                ):
                    while True:
                        client = listener._accept()[0]  # type: ignore[attr-defined]
                        with closing(_socket.socket(fileno=client)) as link, suppress(OSError):
                            link.send(_REFUSAL, _socket.MSG_DONTWAIT)
                            # Closing with its request unread would reset the connection before the reply.
                            link.recv(65536, _socket.MSG_DONTWAIT)
