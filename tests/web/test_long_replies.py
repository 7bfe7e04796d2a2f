"""Replies that are made in pieces, and failures that must end only their own request."""

import hashlib
import http.client
import json
import select
import socket
import sys
import time
import uuid
from contextlib import closing

import pytest

from edgeconsole import clock, device
from edgeconsole.authority import access
from edgeconsole.cron import zones
from edgeconsole.orders import devices
from edgeconsole.tasks import batches
from edgeconsole.tasks.definitions import catalog
from edgeconsole.web.server import channels
from edgeconsole.web.server.connections import Connections
from edgeconsole.web.server.origins import Origins
from tests.support.api import PRESENCE, Api, Response


class SteppedApi(Api):
    """Real connections, on a loop that the test turns by hand."""

    def __init__(self, box, store):
        super().__init__(self, box.token())
        self.box, self.store = box, store
        listener = socket.create_server(("127.0.0.1", 0))
        self._address = listener.getsockname()
        self.connections = Connections(store, {listener.detach(): False}, Origins([], []))

    def turn(self):
        self.connections.watch(poller := select.poll())
        self.connections.advance([ready for ready, _ in poller.poll(1)])
        assert not self.store.db.in_transaction

    def begin(self, method, path, content=None, headers=None):
        link = http.client.HTTPConnection(*self._address)
        link.request(method, path, content, {"authorization": f"Bearer {self.token}"} | (headers or {}))
        self.turn()
        return link

    def finish(self, link):
        with closing(link):
            while not select.select([link.sock], [], [], 0)[0]:
                self.turn()
            reply = link.getresponse()
            return Response(reply.status, reply.headers, reply.read())

    def send(self, *request):
        return self.finish(self.begin(*request))


@pytest.fixture
def stepped(box, monkeypatch):
    """Each turn takes one piece."""
    monkeypatch.setattr(channels, "SLICE_SECONDS", 0)
    monkeypatch.setattr(batches, "_SECONDS_PER_TRANSACTION", 0)
    with box.store() as store:
        yield SteppedApi(box, store)


def test_others_are_served_while_a_long_reply_is_made(stepped):
    slow = stepped.begin("GET", "/api/v3/zones")

    assert stepped.get("/tasks").status == 200
    assert not select.select([slow.sock], [], [], 0)[0] and not stepped.connections.is_idle
    assert len(stepped.finish(slow)["zones"]) == len(list(zones.available()))


def test_a_batch_is_finished_though_its_client_leaves_and_a_resend_then_gets_the_results(stepped):
    tasks = {stepped.create_task(f"job-{number}")["taskId"]: 1 for number in range(12)}
    body = {"action": "disable", "tasks": tasks}
    key = {"idempotency-key": str(uuid.uuid4()), "content-type": "application/json"}
    proof = {PRESENCE: stepped.proof_of(stepped.post("/task-batches", body, key))}

    stepped.begin("POST", "/api/v3/projects/default/task-batches", json.dumps(body), key | proof).close()

    assert stepped.post("/task-batches", body, key).refusal == (409, "request_in_progress")
    while not stepped.connections.is_idle:
        stepped.turn()
    assert [result["status"] for result in stepped.post("/task-batches", body, key)["results"]] == [
        "done"
    ] * 12
    assert {task["revision"] for task in stepped.get("/tasks")["tasks"]} == {2}


def out_of_memory(*_, **__):
    raise MemoryError


def out_of_memory_half_way():
    yield "UTC"
    raise MemoryError


@pytest.mark.parametrize(
    ("path", "spoil", "logged"),
    [
        (
            "/secrets",
            lambda patch: patch.setitem(sys.modules, "edgeconsole.web.v3.secret_routes", None),
            "loaded",
        ),
        ("/tasks", lambda patch: patch.setattr(catalog, "page", out_of_memory), "memory"),
        ("/api/v3/zones", lambda patch: patch.setattr(zones, "available", out_of_memory_half_way), "memory"),
    ],
    ids=["late import", "memory", "memory half way"],
)
def test_a_failure_ends_only_its_own_request(stepped, monkeypatch, capsys, path, spoil, logged):
    with monkeypatch.context() as patch:
        spoil(patch)
        assert stepped.get(path).refusal == (503, "request_unavailable")

    assert stepped.get(path).status == 200
    [line] = capsys.readouterr().err.splitlines()
    assert logged in line


def test_a_hashlib_that_was_loaded_without_its_hashes_is_loaded_again(stepped, monkeypatch):
    stepped.create_task("a")
    monkeypatch.delattr(hashlib, "sha256")

    assert stepped.proven("POST", "/tasks/a/authoring").status == 200


def test_a_device_that_is_told_there_is_no_work_does_not_keep_the_server_awake(stepped):
    device_id, key = devices.add(stepped.store, access.local_owner(), "robot")
    path = "/api/v1/device/claims"

    reply = stepped.post(path, None, device.sign_request(device_id, key, path, b"", clock.now_ms() // 1000))

    assert reply.status == 204 and stepped.connections.needed_until(3600) < time.monotonic()
