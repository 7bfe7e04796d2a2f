"""The reference client against a real server, with crashes, lost replies and a wrong clock."""

import ast
import http.client
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from edgeconsole import device
from edgeconsole.device import Client, Device, Refused, Unreachable
from edgeconsole.profiles import MIB
from examples.demo_device import MadeUpShop
from tests.orders.actors import PNG, Deal, ServedSite

# Dies at the nth of the moments just before and after each request, journal entry and order.
CRASHING_DEVICE = """
import os, signal, sys
from pathlib import Path
from edgeconsole.device import Client, Device
from examples.demo_device import MadeUpShop

url, device_id, state, moments = *sys.argv[1:4], [int(sys.argv[4])]

def moment():
    moments[0] -= 1
    if moments[0] < 0:
        os.kill(os.getpid(), signal.SIGKILL)

def watch(function):
    return lambda *args: (moment(), function(*args), moment())[1]

with Device(Client(url, device_id, input()), state) as device:
    Client.post, Path.replace = watch(Client.post), watch(Path.replace)
    MadeUpShop.order = watch(MadeUpShop.order)
    device.step(MadeUpShop(Path(state, "orders.txt")))
"""


class Bench:
    def __init__(self, box, server, site):
        self.url, self.admin, self.robot = server.url, site.admin(), site.robot()
        self.state = box.root / "state"
        self.shop = MadeUpShop(self.state / "orders.txt")

    def client(self):
        return Client(self.url, self.robot.id, self.robot.printed_key, pauses=(0, 0))

    def work(self):
        with Device(self.client(), self.state) as running:
            for _ in range(10):
                if not running.step(self.shop):
                    return
        raise AssertionError("the device never ran out of work")

    def authorized(self):
        deal = Deal(self.admin, self.robot)
        self.work()
        detail = deal.detail
        deal.execution_id = detail["execution"]["id"]
        deal.keys = [seen["candidate_key"] for seen in detail["observations"]]
        assert deal.authorize().status == 201
        return deal

    def take_orders(self):
        order_list = self.state / "orders.txt"
        order_list.touch()
        references = order_list.read_text().split()[::2]
        order_list.unlink()
        return references


@pytest.fixture
def bench(box, server, served):
    return Bench(box, server, served)


def test_a_device_killed_at_any_moment_never_orders_twice_and_reports_the_truth(bench):
    outcomes = []
    while len(outcomes) < 50:
        deal = bench.authorized()
        arguments = [bench.url, bench.robot.id, bench.state, str(len(outcomes))]
        crashed = subprocess.run(
            [sys.executable, "-c", CRASHING_DEVICE, *arguments],
            input=bench.robot.printed_key,
            text=True,
            cwd=Path(__file__).parents[2],
        )
        bench.work()

        task = deal.detail["task"]
        assert bench.take_orders() == {"SUCCEEDED": [task["order_reference"]], "FAILED": []}[task["status"]]
        outcomes.append(task["status"])
        if crashed.returncode == 0:
            break
        assert crashed.returncode == -signal.SIGKILL
    # Only a crash between the go-ahead and the order costs the purchase.
    assert "".join(outcome[0] for outcome in outcomes) == "S" * 7 + "F" * 4 + "S" * 8


def test_submitting_is_on_disk_before_the_shop_is_touched(bench, monkeypatch):
    deal, synced, fsync = bench.authorized(), [], os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda fd: (synced.append(os.readlink(f"/proc/self/fd/{fd}")), fsync(fd))
    )

    def order(authorization, attempt_id):
        assert synced[-2:] == [str(bench.state / "draft"), str(bench.state)]
        assert attempt_id in (bench.state / f"{authorization['id']}.submitting").read_text()
        return "A-1"

    bench.shop.order = order
    bench.work()
    assert deal.detail["task"]["order_reference"] == "A-1"


@pytest.mark.parametrize(
    ("action", "status"),
    [("candidates", "SUCCEEDED"), ("collect", "SUCCEEDED"), ("begin", "FAILED"), ("result", "SUCCEEDED")],
)
def test_a_lost_reply_is_asked_for_again_and_a_repeated_go_ahead_orders_nothing(
    bench, monkeypatch, action, status
):
    exchange, lost = Client._exchange, []

    def lose_one(client, route, *rest):
        reply = exchange(client, route, *rest)
        if route.endswith(action) and not lost:
            lost.append(route)
            raise ConnectionResetError
        return reply

    monkeypatch.setattr(Client, "_exchange", lose_one)
    deal = bench.authorized()
    bench.work()

    assert (len(lost), deal.status, len(bench.take_orders())) == (1, status, status == "SUCCEEDED")


def test_an_altered_reply_is_never_believed(bench, monkeypatch):
    deal, read = bench.authorized(), http.client.HTTPResponse.read
    with monkeypatch.context() as patch, pytest.raises(Unreachable, match="unsigned"):
        patch.setattr(
            http.client.HTTPResponse, "read", lambda *a: read(*a).replace(b'"quantity":2', b'"quantity":9')
        )
        bench.work()

    assert (deal.statuses, bench.take_orders()) == (["PENDING_DELIVERY"], [])


def test_a_device_that_boots_in_1970_corrects_its_clock(bench, monkeypatch):
    monkeypatch.setattr(device, "time", SimpleNamespace(time=time.monotonic, sleep=time.sleep))
    deal = bench.authorized()
    bench.work()
    assert deal.status == "SUCCEEDED"


def test_a_server_whose_data_was_rolled_back_does_not_get_a_second_order(box, server, bench):
    deal = bench.authorized()
    shutil.copy(box.data / "edgeconsole.db", box.root / "copy.db")
    bench.work()
    server.stop()
    shutil.copy(box.root / "copy.db", box.data / "edgeconsole.db")
    bench.url = box.serve().url

    bench.work()

    assert len(bench.take_orders()) == 1
    assert box.json("order", "show", deal.id)["task"]["status"] == "MANUAL_REQUIRED"


def test_an_order_that_raises_is_looked_up_and_not_tried_again(bench):
    def order(*arguments):
        MadeUpShop.order(bench.shop, *arguments)
        raise TimeoutError

    deal, bench.shop.order = bench.authorized(), order
    with pytest.raises(TimeoutError):
        bench.work()
    bench.work()

    assert bench.take_orders() == [deal.detail["task"]["order_reference"]]


def test_an_item_that_is_gone_goes_back_to_the_admin(bench):
    deal, bench.shop.look = bench.authorized(), lambda authorization: None
    bench.work()
    assert (deal.status, deal.statuses, bench.take_orders()) == ("WAITING_CONFIRMATION", ["REVOKED"], [])


def test_a_search_ends_as_no_match_or_when_it_is_cancelled(bench):
    empty, cancelled, told = Deal(bench.admin, None), Deal(bench.admin, None), []

    def search(purchase, keep_going):
        if purchase["id"] == cancelled.id:
            cancelled.cancel()
        told.append(keep_going())
        return []

    bench.shop.search = search
    bench.work()
    assert (empty.status, cancelled.status, told) == ("NO_MATCH", "CANCELED", [True, False])


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ({"title": "Cable\x1b"}, "candidates[0].title"),
        ({"detail_screenshot": b"GIF89a"}, "PNG, JPEG or WebP"),
        ({"detail_screenshot": PNG + bytes(MIB)}, "request_body_too_large"),
    ],
    ids=["text", "not an image", "too large"],
)
def test_a_candidate_that_is_refused_fails_its_purchase_and_does_not_hold_up_the_next(bench, flaw, cause):
    spoiled, sound, search = Deal(bench.admin, None), Deal(bench.admin, None), bench.shop.search
    bench.shop.search = lambda purchase, keep_going: [
        replace(found, **flaw) if purchase["id"] == spoiled.id else found
        for found in search(purchase, keep_going)
    ]
    with pytest.raises(Refused):
        bench.work()
    bench.work()

    assert (spoiled.status, sound.status) == ("FAILED", "WAITING_CONFIRMATION")
    assert cause in spoiled.detail["events"][-1]["data"]["note"]


def test_a_search_that_met_a_full_quota_is_sent_later_and_not_made_again(box):
    server = box.serve("--evidence-quota-mib", "3")
    with closing((site := ServedSite(server)).store):
        bench = Bench(box, server, site)
    first, second, search = Deal(bench.admin, None), Deal(bench.admin, None), bench.shop.search

    def search_with_new_pictures(purchase, keep_going):
        # Two of the second purchase's fit beside the first's three. With three more, it would never fit.
        size = MIB // 2 if purchase["id"] == first.id else MIB * 7 // 10
        return [
            replace(found, detail_screenshot=PNG + os.urandom(size)) for found in search(purchase, keep_going)
        ]

    bench.shop.search = search_with_new_pictures
    with Device(bench.client(), bench.state) as running:
        running.step(bench.shop)
        with pytest.raises(Refused, match="evidence_full"):
            running.step(bench.shop)
        first.execution_id = first.detail["execution"]["id"]
        first.reject(search_again=False)
        running.step(bench.shop)

    assert second.status == "WAITING_CONFIRMATION"


@pytest.mark.parametrize(
    ("given", "kept"),
    [(20270104, "20270104"), ("A-1\0", "A-1"), (" ", None), ("单" * 400, "单" * 341)],
    ids=["number", "control", "blank", "long"],
)
def test_an_order_is_reported_however_odd_its_reference(bench, given, kept):
    deal, bench.shop.order = bench.authorized(), lambda *_: given
    bench.work()
    assert (deal.status, deal.detail["task"]["order_reference"]) == ("SUCCEEDED", kept)


def test_errors_name_their_cause(bench):
    with pytest.raises(Refused, match="404 not_found"):
        bench.client().post("/executions/none/heartbeat")
    with pytest.raises(Unreachable, match="invalid_signature"):
        Client(bench.url, bench.robot.id, "A" * 43 + "=", pauses=()).post("/claims")
    with Device(bench.client(), bench.state), pytest.raises(RuntimeError, match="another process"):
        Device(bench.client(), bench.state)


def test_the_client_imports_only_the_standard_library():
    nodes = list(ast.walk(ast.parse(Path(device.__file__).read_text())))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert {module.partition(".")[0] for module in modules} <= sys.stdlib_module_names
