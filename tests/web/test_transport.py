import json
import re
import select
import socket
import time
from contextlib import ExitStack, closing

import pytest

from edgeconsole.web.server.connections import Connections
from edgeconsole.web.server.origins import Origins
from tests.support.api import LEASE, PRESENCE, Api, task_body
from tests.support.waiting import wait_until

TASKS = "/api/v3/projects/default/tasks"


def connect(server):
    host, port = server.url.removeprefix("http://").split(":")
    return socket.create_connection((host, int(port)), timeout=30)


def exchange(server, request):
    """Send raw bytes, and give the statuses and the last body of all that comes back before the close."""
    with closing(connect(server)) as link:
        link.sendall(request)
        received = link.makefile("rb").read()
    return [int(code) for code in re.findall(rb"HTTP/1\.\d (\d+)", received)], json.loads(
        received.rpartition(b"\r\n\r\n")[2]
    )


def head(api, line, *headers):
    lines = [f"{line} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {api.token}", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def test_every_reply_is_uncached_json_with_a_fresh_request_id(api):
    replies = [api.get("/tasks"), api.get("/nothing"), api.get("/tasks", {"authorization": None})]

    assert [reply.status for reply in replies] == [200, 404, 401]
    for reply in replies:
        assert reply.headers["content-type"] == "application/json; charset=utf-8"
        assert reply.headers["cache-control"] == "no-store"
        assert reply.headers["x-content-type-options"] == "nosniff"
        assert re.fullmatch(r"local:[0-9a-f-]{14}4[0-9a-f-]{21}", reply.headers["x-request-id"])
        assert not [
            name for name in reply.headers if name.lower().startswith(("set-cookie", "access-control"))
        ]
    assert len({reply.headers["x-request-id"] for reply in replies}) == 3


def test_bad_urls_and_headers_are_refused_before_the_token_is_looked_at(server):
    stranger = Api(server, None)
    not_found, bad_query = (404, "route_not_found"), (400, "invalid_task_list_query")
    cases = [
        ("GET", "/tasks", {"host": "evil.example"}, (421, "host_not_allowed")),
        ("GET", "/tasks", {"host": "127.0.0.1.evil.example"}, (421, "host_not_allowed")),
        ("GET", "/tasks", {"origin": "http://evil.example"}, (403, "forbidden")),
        ("GET", "/tasks", {"origin": "http://127.0.0.1:1"}, (403, "forbidden")),
        ("GET", "/tasks", {"origin": "null"}, (403, "forbidden")),
        ("GET", "/tasks", {"sec-fetch-site": "cross-site"}, (403, "forbidden")),
        ("PATCH", "/tasks", {}, not_found),
        ("OPTIONS", "/tasks", {}, not_found),
        ("GET", "/tasks/", {}, not_found),
        ("GET", "/tasks/-x", {}, not_found),
        ("GET", "/tasks/a%2Fb", {}, not_found),
        ("GET", "/tasks/a%0A", {}, not_found),
        ("GET", "/tasks/%ff", {}, not_found),
        ("GET", "/tasks/a?limit=1", {}, not_found),
        ("GET", "/tasks?limit=1?", {}, not_found),
        ("GET", "/tasks?limit=1#", {}, not_found),
        ("GET", "/tasks?after_task_id=" + "a" * 512, {}, not_found),
        ("GET", "/api/v3/capabilities", {}, not_found),
        *(
            ("GET", f"/tasks?{query}", {}, bad_query)
            for query in (
                *("", "limit", "limit=", "limit=0", "limit=65", "limit=01", "limit=1.0", "limit=1e1"),
                *("limit=1&limit=1", "limit=1&", "other=1", "after_task_id=%20"),
            )
        ),
        ("GET", "/runs?after_run_id=a", {}, (400, "invalid_run_list_query")),
        ("GET", "/runs?after_created_at_ms=null", {}, (400, "invalid_run_list_query")),
        ("GET", "/secrets?after=%2B", {}, (400, "invalid_secret_list_query")),
        ("DELETE", "/tasks/a", {}, (400, "invalid_delete_query")),
        ("GET", "/tasks", {PRESENCE: "p" * 161, LEASE: "a, b"}, (400, "invalid_local_presence")),
        ("GET", "/tasks", {LEASE: "a, b"}, (400, "invalid_task_authoring_lease")),
        ("GET", "/tasks", {"origin": server.url}, (401, "authentication_required")),
        ("GET", "/tasks/a%3Ab", {"host": "[::1]:5700"}, (401, "authentication_required")),
    ]
    before = server.box.contents(without=())

    got = [stranger.request(method, path, None, headers).refusal for method, path, headers, _ in cases]

    assert list(zip(cases, got, strict=True)) == [(case, case[3]) for case in cases]
    assert server.box.contents(without=()) == before


def test_a_token_must_be_exact(api):
    wrong = [
        api.token.upper(),
        api.token[:-1],
        f"{api.token}x",
        f" {api.token}",
        f"{api.token}, Bearer x",
        "ql3c_",
    ]
    headers = [f"bearer {api.token}", api.token, *(f"Bearer {token}" for token in wrong)]

    assert {api.get("/tasks", {"authorization": header}).status for header in headers} == {401}


def test_bad_bodies_are_refused_and_change_nothing(api, box):
    good = json.dumps(task_body()).encode()
    bad_body = (400, "invalid_request_body")
    before = box.contents()

    assert api.post("/tasks/a/authoring", b"{}").refusal == bad_body
    assert api.put("/tasks/a").refusal == bad_body
    assert api.put("/tasks/a", good, {"content-type": "text/plain"}).refusal == bad_body
    for content in (good[:-1], b'{"name": "\xff"}', b"[" * 60000, b'{"name": "\\ud800"}'):
        assert api.put("/tasks/a", content).refusal == bad_body
    for size in (72 * 1024 + 1, 3_000_000):
        assert api.put("/tasks/a", b" " * size).refusal == (413, "request_body_too_large")
    assert api.put("/tasks/a", b"[]").refusal == (400, "invalid_task_definition")
    assert api.put("/tasks/a", good, {"content-type": "Application/JSON; Charset=UTF-8"}).status == 428
    assert box.contents() == before


@pytest.mark.parametrize(
    ("header", "status", "code"),
    [
        ("Transfer-Encoding: chunked", 400, "invalid_request_body"),
        ("Transfer-Encoding: gzip", 400, "invalid_request_body"),
        ("Content-Length: 99999999999", 413, "request_body_too_large"),
        ("Content-Length: -1", 400, "invalid_request"),
        ("Content-Length: " + "9" * 5000, 400, "invalid_request"),
        ("X-Padding: " + "x" * 8192, 431, "request_headers_too_large"),
    ],
    ids=lambda value: str(value)[:28],
)
def test_a_body_that_cannot_be_taken_is_refused_without_waiting_for_it(api, server, header, status, code):
    statuses, body = exchange(server, head(api, f"PUT {TASKS}/a", "Content-Type: application/json", header))

    assert (statuses, body["code"]) == ([status], code)


def test_pipelined_requests_are_answered_in_order(api, server):
    requests = head(api, f"GET {TASKS}") * 20 + head(api, f"GET {TASKS}/a", "Connection: close")

    assert exchange(server, requests)[0] == [200] * 20 + [404]


def test_a_client_that_expects_a_go_ahead_gets_one(api, server):
    body = json.dumps(task_body()).encode()
    headers = ("Content-Type: application/json", f"Content-Length: {len(body)}", "Expect: 100-continue")
    with closing(connect(server)) as link:
        link.sendall(head(api, f"PUT {TASKS}/a", *headers))
        assert link.recv(100).startswith(b"HTTP/1.1 100")
        link.sendall(body)
        assert link.recv(100).startswith(b"HTTP/1.1 428")


def test_idle_connections_give_way_and_then_time_out(api, server):
    assert api.get("/tasks").status == 200
    baseline = len(server.descriptors())
    with ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(closing(connect(server))).sendall(b"GET / HT")

        assert api.get("/tasks").status == 200
        assert baseline < len(server.descriptors()) <= baseline + 32
        wait_until(lambda: len(server.descriptors()) <= baseline)


def test_a_proxy_name_is_accepted_as_host_and_as_origin(box):
    api = box.serve("--allow-host", "Router.Example.org").api()

    assert (
        api.get("/tasks", {"host": "router.example.org", "origin": "https://router.example.org"}).status
        == 200
    )
    assert api.get("/tasks", {"origin": "https://router.example.org:8443"}).status == 200
    assert api.get("/tasks", {"host": "example.org"}).status == 421


def test_the_device_address_serves_nothing_else(box):
    server = box.serve("--device-listen", "127.0.0.1:0")
    api = server.api()
    server.url = server.device_url

    assert api.get("/tasks").refusal == api.send("GET", "/", None, {}).refusal == (404, "route_not_found")
    assert api.post("/api/v1/device/claims").refusal == (401, "invalid_signature")


def test_the_page_too_is_kept_from_a_foreign_host_name(api):
    assert api.send("GET", "/", None, {}).status == 200
    assert api.send("GET", "/", None, {"host": "evil.example"}).refusal == (421, "host_not_allowed")
    assert api.send("GET", "/nothing", None, {}).refusal == (404, "route_not_found")


def test_refusals_are_audited_at_a_limited_rate_and_reads_are_not(server, box):
    viewer = server.api("viewer")
    before = len(box.contents(without=())["audit"])

    assert viewer.get("/tasks/absent").status == 404
    assert len(box.contents(without=())["audit"]) == before
    assert {viewer.get("/secrets").status for _ in range(50)} == {403}
    assert 20 <= len(box.contents(without=())["audit"]) - before < 25


def test_a_device_that_polls_keeps_the_server_awake_for_less_than_a_person_does(box):
    listener = socket.create_server(("127.0.0.1", 0))
    with box.store() as store, closing(socket.create_connection(listener.getsockname())) as link:
        descriptor = listener.detach()
        connections = Connections(store, {descriptor: False}, Origins([], []))

        def awake_seconds_after(line):
            link.sendall(f"{line} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            while not select.select([link], [], [], 0)[0]:
                connections.watch(poller := select.poll())
                connections.advance([ready for ready, _ in poller.poll(10)])
            assert link.recv(4096).startswith(b"HTTP/1.1 401")
            return connections.needed_until(3600) - time.monotonic()

        assert awake_seconds_after("POST /api/v1/device/claims") <= 5
        assert awake_seconds_after(f"GET {TASKS}") > 3000
