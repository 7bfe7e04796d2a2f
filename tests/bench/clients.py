"""Clients that cost little themselves: wrk for rates, and a bare socket for single requests."""

import re
import socket
import statistics
import subprocess
import sys
import time
from contextlib import closing, contextmanager

from tests.support.box import Box

INSTALLED = f"{sys.prefix}/bin/edgeconsole"


def http_request(method, path, headers, content=b""):
    lines = [
        f"{method} {path} HTTP/1.1",
        "Host: 127.0.0.1",
        *(f"{name}: {value}" for name, value in headers.items()),
    ]
    if content:
        lines.append(f"Content-Length: {len(content)}")
    return "\r\n".join([*lines, "", ""]).encode() + content


def listing(api, query=""):
    return http_request(
        "GET", f"/api/v3/projects/default/tasks{query}", {"Authorization": f"Bearer {api.token}"}
    )


def port_of(server):
    return int(server.url.rpartition(":")[2])


def free_port():
    with closing(socket.create_server(("127.0.0.1", 0))) as reserved:
        return reserved.getsockname()[1]


def exchange(port, request):
    """One request on a new connection. Gives the seconds that it took, the head and the body."""
    began = time.perf_counter()
    with closing(socket.create_connection(("127.0.0.1", port))) as link, link.makefile("rb") as replies:
        link.sendall(request)
        head = b"".join(iter(lambda: replies.readline() or b"\r\n", b"\r\n"))
        length = re.search(rb"(?i)content-length: (\d+)", head)
        body = replies.read(int(length[1])) if length else b""
        return time.perf_counter() - began, head, body


def first_reply(port, request):
    """Ask until a server that is starting answers."""
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        try:
            if b" 200 " in exchange(port, request)[1]:
                return
        except ConnectionError:
            time.sleep(0.001)
    raise TimeoutError("the server never answered")


def rate(scratch, port, requests, connections, seconds=2):
    """Requests a second, as wrk sends `requests` in turn."""
    quoted = ", ".join('"' + "".join(f"\\{byte:03}" for byte in request) + '"' for request in requests)
    script = scratch / "requests.lua"
    script.write_text(f"all, n = {{{quoted}}}, 0\nfunction request() n = n % #all + 1; return all[n] end\n")
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script, f"http://127.0.0.1:{port}"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in printed, printed
    return float(re.search(r"Requests/sec: +([\d.]+)", printed)[1])


def seconds_of(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def medians(actions, rounds):
    """Each action gives its own figure. They take turns, so that a busy moment hits all alike."""
    samples = [[action() for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


@contextmanager
def running(command, **options):
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def new_box(root):
    """It runs the installed command, as users do. Use it in a `with`."""
    root.mkdir()
    return closing(Box(root, [INSTALLED]))
