"""The application behind LuCI's socket: the console's APIs, for the LuCI user whom the CGI script names."""

from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import parse_qsl

from edgeconsole.authority.access import Caller
from edgeconsole.luci.visitors import caller_of, read_visitor
from edgeconsole.web import areas
from edgeconsole.web.api_request import (
    IDEMPOTENCY_HEADER,
    LEASE_HEADER,
    PRESENCE_HEADER,
    ApiRequest,
    Services,
    environ_key,
)
from edgeconsole.web.app import App
from edgeconsole.web.server.origins import Origins

SOCKET_KEY = "edgeconsole.luci_socket"
_TUNNELLED = {name.lower() for name in (PRESENCE_HEADER, LEASE_HEADER, IDEMPOTENCY_HEADER)}


class LuciApp(App):
    def __init__(self, services: Services, socket_path: str) -> None:
        super().__init__(services, Origins([], []), devices_only=False)
        self.checks.authenticate = _authenticate
        self._socket_path = socket_path

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., object]) -> Iterable[bytes]:
        environ[SOCKET_KEY] = self._socket_path
        # uhttpd gives a CGI script no header of ours, so they come as `Authorization: LuCI SESSION a=1&b=2`.
        session, _, headers = environ.get("HTTP_AUTHORIZATION", "").removeprefix("LuCI ").partition(" ")
        environ["HTTP_AUTHORIZATION"] = session
        for name, value in parse_qsl(headers):
            if name.lower() in _TUNNELLED:
                environ[environ_key(name)] = value
        return super().__call__(environ, start_response)

    def _names_to_try(self, path: str) -> tuple[str, ...]:
        if path.startswith("/api/luci/"):
            return ("luci",)
        is_console = path.startswith("/api/") and not path.startswith(f"/api/{areas.DEVICE_AREA}/")
        return areas.tables_for(path) if is_console else ()


def _authenticate(request: ApiRequest, project: str) -> Caller:
    visitor = read_visitor(request.header("x-luci-visitor").encode("latin-1"))
    # Leases and tickets belong to one LuCI session. Its id is a secret, and the audit log shows this.
    digest = request.store.digest("luci", request.header("authorization").encode())
    return caller_of(visitor, project, f"luci-{digest[:12]}")
