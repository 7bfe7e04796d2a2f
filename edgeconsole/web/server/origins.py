"""Keeping out other sites' pages: by the Host that they used, and by the Origin that they come from."""

import socket
from collections.abc import Iterable
from typing import Any

from edgeconsole.errors import BadInput, Forbidden


class Origins:
    """`own_names` are the box's. `proxy_names` may also stand in Origin when a proxy has rewritten Host."""

    def __init__(self, own_names: Iterable[str], proxy_names: Iterable[str]) -> None:
        self._proxy_names = set(proxy_names)
        self._names = {"localhost", *own_names, *self._proxy_names}
        self._last_accepted: str | None = None

    def check_host(self, environ: dict[str, Any]) -> None:
        """Against DNS rebinding: a stranger can point a name of their own at this box."""
        host = environ.get("HTTP_HOST", "")
        if host != self._last_accepted:
            name = _name_of(host)
            if name not in self._names and not _is_address(name):
                message = "open the console by its IP address, or start it with --allow-host and this name"
                raise BadInput("host_not_allowed", message)
            self._last_accepted = host

    def check_origin(self, environ: dict[str, Any]) -> None:
        origin = environ.get("HTTP_ORIGIN")
        is_foreign = environ.get("HTTP_SEC_FETCH_SITE") == "cross-site"
        if origin is not None and not is_foreign:
            scheme, _, host = origin.lower().partition("://")
            is_ours = host == environ["HTTP_HOST"].lower() or _name_of(host) in self._proxy_names
            is_foreign = scheme not in ("http", "https") or not is_ours
        if is_foreign:
            message = "requests from another site's page are refused; behind a proxy, use --allow-host NAME"
            raise Forbidden("forbidden", message, reason="foreign_origin")


def _name_of(host: str) -> str:
    name, colon, port = host.lower().rpartition(":")
    return (name if colon and port.isdecimal() else host.lower()).removesuffix(".")


def _is_address(name: str) -> bool:
    try:
        if name.startswith("[") and name.endswith("]"):
            socket.inet_pton(socket.AF_INET6, name[1:-1])
        else:
            socket.inet_pton(socket.AF_INET, name)
    except (OSError, ValueError):
        return False
    return True
