"""Spoiled requests by the thousand, and what must hold of every answer."""

import json
import random
import re
import socket
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from tests.support.api import PRESENCE
from tests.trials import spoiling
from tests.trials.scene import ROUTES, Request, Scene, is_for_devices

CAP_BYTES = 64 << 20
PAGES = [Request("GET", path, None, {}) for path in ("/", "/app.js", "/?base.css")]


def capped_server(box, **options):
    """The cap is on address space, which is stricter than one on resident memory."""
    return box.serve(prefix=("prlimit", f"--as={CAP_BYTES}"), **options)


def connect(server, receive_bytes=None):
    link = socket.socket()
    if receive_bytes:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_bytes)
    link.settimeout(60)
    link.connect(("127.0.0.1", int(server.url.rpartition(":")[2])))
    return link


def figure(server, file, name):
    return int(re.search(rf"^{name}:\s+(\d+)", Path(f"/proc/{server.pid}/{file}").read_text(), re.M)[1])


def exchange(server, wire):
    """Each reply to these bytes, as a status and a body."""
    with closing(connect(server)) as link:
        link.sendall(wire)
        link.shutdown(socket.SHUT_WR)
        received = b""
        # A server that closes after its reply, with more of our bytes unread, resets the connection.
        with suppress(ConnectionResetError):
            while piece := link.recv(65536):
                received += piece
    replies = []
    while received:
        head, _, rest = received.partition(b"\r\n\r\n")
        assert re.match(rb"HTTP/1\.[01] \d{3} ", head), (wire[:300], received[:300])
        length = re.search(rb"\r\nContent-Length: (\d+)", head)
        is_bare = not length or (wire.lstrip().startswith(b"HEAD ") and not rest.startswith(b"{"))
        size = 0 if is_bare else int(length[1])
        replies.append((int(head[9:12]), rest[:size]))
        received = rest[size:]
    return replies


class Barrage:
    def __init__(self, server, seed=1):
        self.server, self.scene, self.random = server, Scene(server), random.Random(seed)
        self.statuses = Counter()

    def from_strangers(self, count):
        """Nothing may be written, not even a line of the server's log."""
        scene = self.scene
        forged = scene.owner.token[:-43] + "A" * 43
        disguises = [
            lambda request, route: request,
            lambda request, route: request.with_token(forged),
            lambda request, route: request.signed(scene.robot.id, bytes(32)),
        ]
        files = self._files()
        # In a checkout, Python writes the bytecode of a module when it first loads it.
        for request in (*PAGES, *map(scene.request, ROUTES)):
            scene.send(request)
        # It counts what is written to files of any kind, but not what is sent to sockets.
        written = figure(self.server, "io", "wchar")
        for _ in range(count):
            wire = self._spoiled(self.random.choice(disguises))[1]
            for status, body in self._answers(wire):
                assert status >= 400 or b" /api/" not in wire[:20] or status == 100, (wire[:300], body[:300])
        assert (figure(self.server, "io", "wchar"), self._files()) == (written, files), self.server.log()

    def from_insiders(self, count):
        """With the owner's token or the device's key, so that the spoiled part is really looked at."""
        scene, token = self.scene, self.scene.owner.token

        def admit(request, route):
            is_signed = route and is_for_devices(route)
            return request.signed(scene.robot.id, scene.robot.key) if is_signed else request.with_token(token)

        for _ in range(count):
            request, wire = self._spoiled(admit)
            for status, body in self._answers(wire):
                if status == 428 and b"ticket" in body:
                    self._settle(request, json.loads(body))

    def summary(self):
        refused = sum(count for status, count in self.statuses.items() if status >= 400)
        peak = figure(self.server, "status", "VmHWM") / 1024
        return f"{refused:,} refusals, {len(self.statuses)} kinds of status, peak {peak:.1f} MiB resident"

    def _spoiled(self, authorize):
        route = self.random.choice([*ROUTES, *(route for route in ROUTES if route.body), *[None] * 6])
        request = self.scene.request(route) if route else self.random.choice(PAGES)
        if self.random.random() < 0.4:
            return None, spoiling.spoil_wire(self.random, authorize(request, route))
        parameters = route.query.__struct_fields__ if route and route.query else ()
        request = authorize(spoiling.spoil_request(self.random, request, parameters), route)
        return request, spoiling.on_the_wire(request)

    def _answers(self, wire):
        replies = exchange(self.server, wire)
        for status, body in replies:
            self.statuses[status] += 1
            assert status < 500, (wire[:1500], body, self.server.log()[-2000:])
            if status >= 400 and (body or not wire.lstrip().startswith(b"HEAD ")):
                assert json.loads(body).keys() >= {"code", "message"}, (wire[:300], body)
        return replies

    def _settle(self, request, challenge):
        """An odd PUT that passed every check is sometimes approved, so that it must also be stored."""
        if request and request.method == "PUT" and self.random.random() < 0.2:
            proof = json.loads(
                (self.server.box.data / "console-presence" / challenge["proofFileName"]).read_text()
            )
            wire = spoiling.on_the_wire(request.with_headers({PRESENCE: proof["proof"]}))
            assert self._answers(wire)[0][0] in (200, 201), wire[:1500]
        else:
            self.scene.withdraw(challenge, self.scene.owner.token)

    def _files(self):
        return {path: path.stat().st_mtime_ns for path in self.server.box.data.rglob("*")}


def withstand_bad_requests(box, count, label):
    server = capped_server(box)
    barrage, greeting = Barrage(server), server.log()

    barrage.from_strangers(count * 2 // 5)
    barrage.from_insiders(count * 3 // 5)

    assert server.log() == greeting
    assert barrage.statuses.keys() >= {200, 201, 400, 401, 403, 404, 409, 413, 421, 428, 431}
    assert barrage.scene.owner.get("/tasks/job")["task"] == barrage.scene.task
    box.cli("audit", "--verify")
    print(f"\nbad requests, {label}: {count:,} sent, {barrage.summary()}, no 5xx, no write by a stranger")
