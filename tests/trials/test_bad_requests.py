"""Spoiled requests, and clients that stall or hoard, against a server that is capped at 64 MiB."""

import runpy
import threading
import time
from contextlib import ExitStack, closing, suppress

import pytest
import waitress.parser

from edgeconsole.authority.audit import REFUSAL_BURST
from edgeconsole.profiles import PROFILES
from edgeconsole.web.routes import MAX_UPLOAD_BYTES
from edgeconsole.web.server import channels
from tests.orders.actors import PNG, Deal
from tests.support.waiting import wait_until
from tests.trials.barrage import capped_server, connect, exchange, figure, withstand_bad_requests
from tests.trials.scene import Request, Scene
from tests.trials.sizes import size
from tests.trials.spoiling import on_the_wire

SLOTS = PROFILES["edge"].connections
UPLOAD = on_the_wire(Request("POST", "/api/v1/device/executions/a/evidence", bytes(MAX_UPLOAD_BYTES), {}))


def test_spoiled_requests_get_clear_refusals_and_a_stranger_writes_nothing(box):
    withstand_bad_requests(box, size(4000, 100_000), "glibc")


def cpu_nanoseconds(server, wire, times=20):
    with open(f"/proc/{server.pid}/schedstat") as before:
        began = int(before.read().split()[0])
    for _ in range(times):
        assert exchange(server, wire)
    with open(f"/proc/{server.pid}/schedstat") as after:
        return int(after.read().split()[0]) - began


@pytest.mark.parametrize(
    "head",
    [b"GET / HTTP/1.1\r\nA:" + b" " * 8000 + b"a", b"GET a://" + b"1" * 8000 + b" a"],
    ids=["blanks before a value", "a long authority"],
)
def test_no_header_costs_the_square_of_its_length(server, head):
    plain = b"GET / HTTP/1.1\r\nA:" + b"a" * 8000 + b"\r\n\r\n"
    exchange(server, plain)

    # Processor time, as a ratio. The square would make it over a thousand.
    assert cpu_nanoseconds(server, head + b"\r\n\r\n") < 50 * cpu_nanoseconds(server, plain)


def test_our_patterns_accept_the_same_lines_as_those_of_waitress_that_they_replace():
    theirs = runpy.run_path(waitress.parser.__file__)
    ours = vars(channels.waitress.parser)
    lines = [b"a: b  c\t", b"a:", b"a : b", b"GET a://b:1/c HTTP/1.1", b"GET /", b"GET  / HTTP/1.1"]
    # Waitress refuses a line that holds a line feed before it tries a pattern.
    extras = [b"", *(bytes([byte]) for byte in range(256) if byte != 10)]
    cuts = [(line[:at], line[at:]) for line in lines for at in range(len(line) + 1)]

    for line in (start + extra + end for start, end in cuts for extra in extras):
        for name in ("first_line_re", "HEADER_FIELD_RE"):
            found = [side[name].fullmatch(line) for side in (ours, theirs)]
            parts = [match and [(part or b"").strip(b" \t") for part in match.groups()] for match in found]
            assert parts[0] == parts[1], line


def test_a_malformed_request_is_not_invited_to_send_its_body(server):
    wire = b"PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: x\r\n\r\n"

    assert [status for status, _ in exchange(server, wire)] == [400]


def test_a_stranger_who_wakes_the_server_causes_no_write(box):
    box.cli("task", "add", "job", "--cron", "7 3 29 2 *", "--", "/bin/true")
    server = box.serve(doze_after=0)

    def files_once_dozing():
        wait_until(server.is_dozing)
        return {path: path.stat().st_mtime_ns for path in (box.data, *box.data.rglob("*"))}

    before = files_once_dozing()
    assert exchange(server, on_the_wire(Request("GET", "/api/v3/me", None, {})))[0][0] == 401
    assert files_once_dozing() == before


def test_a_doze_does_not_renew_the_allowance_for_writing_refusals(box):
    server = box.serve(doze_after=0)
    viewer, before = server.api("viewer"), len(box.contents(without=())["audit"])
    refused = on_the_wire(
        Request("GET", "/api/v3/projects/default/secrets", None, {}).with_token(viewer.token)
    )

    for _ in range(3):
        wait_until(server.is_dozing)
        assert [status for status, _ in exchange(server, refused * REFUSAL_BURST)] == [403] * REFUSAL_BURST

    assert REFUSAL_BURST <= len(box.contents(without=())["audit"]) - before < REFUSAL_BURST + 5


STALLS = {
    "silence": (b"", b""),
    "blank lines": (b"", b"\r\n\r\n"),
    "a header by the byte": (b"GET / HTTP/1.1\r\nA: ", b"a"),
    "a body by the byte": (b"PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 9999\r\n\r\n", b"a"),
    "an upload by the byte": (UPLOAD[:500], b"a"),
    "bytes after a refusal": (b"?\r\n\r\n", b"a"),
    "replies never read": (b"", b"GET /app.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20),
}


def stall(server, opening, drip, count, are_in, stop):
    """Hold `count` connections, and open another for each that is closed."""
    links = [None] * count
    try:
        while not stop.wait(0.1):
            for index, link in enumerate(links):
                try:
                    if link is None:
                        links[index] = link = connect(server, receive_bytes=1024)
                        link.setblocking(False)
                        link.send(opening)
                    link.send(drip)
                except BlockingIOError:
                    continue
                except OSError:
                    link.close()
                    links[index] = None
            are_in.set()
    finally:
        for link in filter(None, links):
            link.close()


def test_clients_that_stall_in_every_slot_cannot_shut_the_owner_out(box):
    server = capped_server(box)
    api, waits = server.api(), {}
    for name, (opening, drip) in STALLS.items():
        are_in, stop = threading.Event(), threading.Event()
        crowd = threading.Thread(target=stall, args=(server, opening, drip, size(40, 200), are_in, stop))
        crowd.start()
        try:
            assert are_in.wait(60)
            began = time.monotonic()
            # Shut out, it would wait until the client gives up.
            assert api.get("/tasks").status == 200, name
            waits[name] = time.monotonic() - began
        finally:
            stop.set()
            crowd.join()
    print(f"\nstalling clients: {len(waits)} kinds, the owner waited at most {max(waits.values()):.1f} s")


def test_clients_that_hoard_in_every_slot_do_not_exhaust_memory(box):
    server = capped_server(box)
    scene = Scene(server)
    deal = Deal(scene.deal.admin, scene.robot)
    scene.deal.on_execution("finish", {"outcome": "FAILED"})
    screenshot = deal.reach("RUNNING").on_execution("evidence", PNG.ljust(MAX_UPLOAD_BYTES))["sha256"]
    download = Request("GET", f"/api/v1/tasks/{deal.id}/evidence/{screenshot}", None, {})
    hoards = {
        "unfinished uploads": UPLOAD[:-1],
        "unfinished bodies": on_the_wire(Request("PUT", "/", bytes(80 << 10), {}))[:-1],
        "tiny malformed requests": b"?\r\n\r\n" * 20_000,
        "tiny requests": b"A /\r\n\r\n" * 20_000,
        "screenshots never read": on_the_wire(download.with_token(scene.owner.token)) * 20,
    }
    greeting, baseline = server.log(), len(server.descriptors())

    for name, wire in hoards.items():
        with ExitStack() as stack:
            links = [stack.enter_context(closing(connect(server, 1024))) for _ in range(SLOTS - 1)]
            wait_until(lambda: len(server.descriptors()) >= baseline + SLOTS - 2)
            unsent = dict.fromkeys(links, wire)
            for _ in range(8):
                for link in links:
                    link.setblocking(False)
                    with suppress(OSError):
                        unsent[link] = unsent[link][link.send(unsent[link]) :]
                assert scene.owner.get("/tasks").status == 200, name
        wait_until(lambda: len(server.descriptors()) <= baseline)
        assert server.log() == greeting, name

    print(f"\nhoarding clients: {len(hoards)} kinds, peak {figure(server, 'status', 'VmHWM') / 1024:.1f} MiB")
