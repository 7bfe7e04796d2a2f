import json
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import apsw
import pytest

from tests.orders.actors import Deal, new_id

RACERS = 16
# Each racer is a process with a connection of its own. They all start when the pipe closes.
FORKED_RACE = """
import json, os, sys
from edgeconsole import validation
from edgeconsole.authority.access import local_owner
from edgeconsole.errors import Refusal
from edgeconsole.orders import delivery, granting, inputs, work
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder

data, action, racers = json.load(sys.stdin)
(gate, gate_end), (ready, ready_end) = os.pipe(), os.pipe()
for who, target, body in racers:
    if os.fork() == 0:
        os.close(gate_end)
        store = Store(Folder(data))
        os.close(ready_end)
        os.read(gate, 1)
        try:
            if action == "authorize":
                choice = validation.convert(body, inputs.Choice)
                word = granting.authorize(store, local_owner(), target, choice).review.version
            elif action == "begin":
                attempt = validation.convert(body, inputs.OrderAttempt)
                word = delivery.begin(store, who, target, attempt).proceed
            else:
                word = work.claim(store, who) is not None
        except Refusal as refusal:
            word = refusal.code
        os.write(1, f"{word}\\n".encode())
        os._exit(0)
os.close(ready_end)
os.read(ready, 1)
os.close(gate_end)
for _ in racers:
    os.wait()
"""


def race_processes(site, action, racers):
    plan = json.dumps([site.store.folder.data, action, racers])
    printed = subprocess.check_output([sys.executable, "-c", FORKED_RACE], input=plan, text=True, timeout=120)
    return Counter(printed.split())


def race_requests(send):
    gate = threading.Barrier(RACERS)
    with ThreadPoolExecutor(RACERS) as pool:
        return list(pool.map(lambda number: (gate.wait(), send(number))[1], range(RACERS)))


def test_of_sixteen_racing_requests_one_authorizes_and_one_begins(served):
    deal = Deal(served.admin(), served.robot()).reach("WAITING")
    choices = [deal.choice(0), deal.choice(1)]

    granted = race_requests(lambda number: deal.authorize(choices[number % 2]))
    deal.collect()
    deal.acknowledge()
    begun = race_requests(lambda _: deal.begin(attempt_id=new_id()))

    assert Counter(reply.refusal for reply in granted) == {(201, None): 1, (409, "stale_version"): 15}
    assert Counter(reply.refusal for reply in begun) == {(200, None): 1, (409, "authorization_used"): 15}
    assert (deal.statuses, len(deal.detail["reviews"])) == (["EXECUTING"], 1)


def test_sixteen_copies_of_one_request_make_one_authorization(served):
    deal = Deal(served.admin(), served.robot()).reach("WAITING")
    choice = deal.choice()

    replies = race_requests(lambda _: deal.authorize(choice, key="same"))

    assert len({(reply.status, reply.content) for reply in replies}) == 1
    assert Counter(reply.headers["idempotent-replayed"] for reply in replies) == {None: 1, "true": 15}
    assert deal.statuses == ["PENDING_DELIVERY"]


def test_of_sixteen_processes_one_authorizes(site, deal):
    deal.reach("WAITING")
    racers = [(None, deal.id, deal.choice(number % 2)) for number in range(RACERS)]

    assert race_processes(site, "authorize", racers) == {"1": 1, "stale_version": 15}
    assert (deal.statuses, len(deal.detail["reviews"])) == (["PENDING_DELIVERY"], 1)


@pytest.mark.parametrize(("attempt_ids", "losers"), [(16, "authorization_used"), (1, "False")])
def test_of_sixteen_processes_one_gets_the_go_ahead(site, deal, attempt_ids, losers):
    deal.reach("ACKNOWLEDGED")
    attempts = [deal.attempt(attempt_id=new_id()) for _ in range(attempt_ids)] * (RACERS // attempt_ids)
    racers = [(deal.robot.id, deal.granted["id"], attempt) for attempt in attempts]

    assert race_processes(site, "begin", racers) == {"True": 1, losers: 15}
    assert deal.events.count("ORDER_BEGUN") == 1


def test_of_sixteen_devices_one_claims_the_purchase(site, deal):
    racers = [(site.robot(f"device {number}").id, None, None) for number in range(RACERS)]
    assert race_processes(site, "claim", racers) == {"True": 1, "False": 15}


def fail_each_statement(site, send):
    """Keep sending, failing one statement later each time. Gives the failed ones, and the last reply."""
    failed, before = [], site.contents()
    while True:
        seen, position = [], len(failed)

        def trace(cursor, sql, values, seen=seen, position=position):
            seen.append(sql)
            if len(seen) == position + 1:
                failed.append(sql)
                raise apsw.IOError("injected")
            return True

        site.store.db.exec_trace = trace
        reply = send()
        site.store.db.exec_trace = None
        if len(failed) == position:
            return failed, reply
        assert (reply.status, site.store.db.in_transaction) == (503, False), failed[-1]
        assert site.contents() == before, failed[-1]


def test_a_failure_at_any_statement_of_an_authorization_leaves_no_trace(site, deal):
    choice = deal.reach("GRANTED").choice(1, supersedes_authorization_id=deal.granted["id"])

    failed, reply = fail_each_statement(site, lambda: deal.authorize(choice, key="same"))

    for statement in (
        "BEGIN IMMEDIATE",
        "INSERT INTO reviews",
        "UPDATE authorizations",
        "INSERT INTO authorizations",
        "UPDATE purchases",
        "INSERT INTO purchase_events",
        "INSERT INTO audit",
        "INSERT INTO idempotency",
        "COMMIT",
    ):
        assert any(sql.startswith(statement) for sql in failed), statement
    assert (reply.status, reply.headers["Idempotent-Replayed"]) == (201, None)
    assert deal.statuses == ["SUPERSEDED", "PENDING_DELIVERY"]


def test_nor_does_one_in_a_batch_a_go_ahead_or_a_result(site, deal):
    def survives(route, body):
        failed, reply = fail_each_statement(site, lambda: site.request(*deal.robot.signed(route, body)))
        assert (failed[-1], reply.status) == ("COMMIT", 200)
        return reply

    batch = deal.reach("RUNNING").batch()
    survives(f"/executions/{deal.execution_id}/candidates", batch)
    route = f"/authorizations/{deal.reach('ACKNOWLEDGED').granted['id']}"
    assert survives(f"{route}/begin", deal.attempt())["proceed"] is True
    survives(f"{route}/result", {"attempt_id": deal.attempt_id, "outcome": "ORDER_CREATED"})
    assert (deal.status, len(deal.events)) == ("SUCCEEDED", 8)
