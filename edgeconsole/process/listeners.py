"""Listening sockets: our own, and those that systemd passes in."""

import errno
import os
import socket

from edgeconsole.errors import BadInput, Refusal

_BACKLOG = 256
_FIRST_SYSTEMD_DESCRIPTOR = 3


def bind(address: str) -> list[socket.socket]:
    """Listen on HOST:PORT, at each address that the host has."""
    host, _, port = address.rpartition(":")
    if not host or not (port.isascii() and port.isdecimal() and len(port) <= 5 and int(port) < 65536):
        raise _refused(address, "write it as HOST:PORT, such as 127.0.0.1:5700 or [::1]:5700")
    try:
        found = socket.getaddrinfo(host.strip("[]").encode(), int(port), type=socket.SOCK_STREAM)
    except socket.gaierror:
        raise _refused(address, "that host name is not known; give an IP address") from None
    bound, reason = [], ""
    for family, place in dict.fromkeys((entry[0], entry[4]) for entry in found):
        try:
            bound.append(socket.create_server(place, family=family, backlog=_BACKLOG))
        except OSError as error:
            if error.errno not in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL):
                raise _refused(address, os.strerror(error.errno or 0).lower()) from None
            reason = "this machine has no such address" + (", or IPv6 is off" * (family == socket.AF_INET6))
    if not bound:
        raise _refused(address, reason)
    return bound


def from_systemd() -> list[tuple[socket.socket, bool]]:
    """Each socket, and whether its unit named it `device`."""
    if os.environ.pop("LISTEN_PID", "") != str(os.getpid()):
        return []
    count, names = int(os.environ.pop("LISTEN_FDS", 0)), os.environ.pop("LISTEN_FDNAMES", "").split(":")
    return [
        (socket.socket(fileno=_FIRST_SYSTEMD_DESCRIPTOR + index), names[index : index + 1] == ["device"])
        for index in range(count)
    ]


def address_of(listener: socket.socket) -> str:
    if listener.family == socket.AF_UNIX:
        return f"unix:{listener.getsockname()}"
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if listener.family == socket.AF_INET6 else f"http://{host}:{port}"


def is_loopback(address: str) -> bool:
    return address.startswith(("http://127.", "http://[::1]", "unix:"))


def _refused(address: str, reason: str) -> Refusal:
    return BadInput("cannot_listen", f"cannot listen on {address}: {reason}")
