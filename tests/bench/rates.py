"""The busiest routes and `task list`, against what the libraries alone can do."""

import json
import subprocess
import sys
from contextlib import ExitStack, closing

from edgeconsole.store.database import connect
from tests.bench import clients, report
from tests.bench.report import at_least, at_most
from tests.orders.actors import Deal, ServedSite, new_id
from tests.support import measures

BARE_ROUTE = """
import bottle, sys, waitress
app = bottle.Bottle()
app.get("/")(lambda: {"ok": True})
waitress.serve(app, listen=f"127.0.0.1:{sys.argv[1]}", threads=int(sys.argv[2]))
"""
_BARE_REQUEST = clients.http_request("GET", "/", {})


def measure(scratch):
    with ExitStack() as stack:
        bare_ports = [clients.free_port() for _ in range(2)]
        for threads, port in enumerate(bare_ports, 1):
            stack.enter_context(clients.running([sys.executable, "-c", BARE_ROUTE, str(port), str(threads)]))
            clients.first_reply(port, _BARE_REQUEST)
        boxes = {count: stack.enter_context(clients.new_box(scratch / str(count))) for count in (100, 10_000)}
        loads = {}
        for count, box in boxes.items():
            measures.add_tasks(box, count)
            measures.add_runs(box, 1)
            server = box.serve()
            loads[f"A page of tasks among {count:,}"] = clients.port_of(server), clients.listing(server.api())
        site = ServedSite(server)
        stack.enter_context(closing(site.store))
        admin, robot = site.admin(), site.robot()
        _authorization(scratch, server, admin, robot, bare_ports[0])
        execution_id = Deal(admin, robot).reach("RUNNING").execution_id
        method, path, content, headers = robot.signed(f"/executions/{execution_id}/heartbeat")
        loads["A heartbeat"] = clients.port_of(server), clients.http_request(method, path, headers, content)
        stamps = measures.file_stamps(box.data)
        _compare(scratch, bare_ports, loads)
        at_most(
            "Heartbeats and reads, writes",
            len(measures.file_stamps(box.data).items() - stamps.items()),
            0,
            "files",
        )
        _task_list(boxes[100])


def _compare(scratch, bare_ports, loads):
    def best(ports, request):
        return lambda: max(
            clients.rate(scratch, port, [request], count, 1) for port in ports for count in (1, 8)
        )

    actions = [best(bare_ports, _BARE_REQUEST), *(best([port], request) for port, request in loads.values())]
    bare, *ours = clients.medians(actions, 3)
    rows = [("A bare Bottle route on Waitress", f"{bare:,.0f}")]
    for name, rate in zip(loads, ours, strict=True):
        rows.append((name, f"{rate:,.0f}"))
        at_least(f"{name}, against the bare route", rate / bare, 0.5, "×")
    report.print_table("Rates", ["", "Requests a second"], rows)


def _authorization(scratch, server, admin, robot, bare_port):
    (scratch / "bare.db").touch()
    database = connect(str(scratch / "bare.db"))
    database.execute("CREATE TABLE numbers (number)")

    def authorize():
        deal = Deal(admin, robot).reach("WAITING")
        headers = {"Authorization": f"Bearer {admin.token}", "Content-Type": "application/json"}
        path, content = f"/api/v1/tasks/{deal.id}/order-authorizations", json.dumps(deal.choice()).encode()
        request = clients.http_request("POST", path, headers | {"Idempotency-Key": new_id()}, content)
        seconds, head, _ = clients.exchange(clients.port_of(server), request)
        assert b" 201 " in head, head
        deal.cancel()
        deal.on_execution("finish", {"outcome": "CANCELED"})
        return seconds

    def commit():
        return clients.seconds_of(
            lambda: database.execute("BEGIN IMMEDIATE; INSERT INTO numbers VALUES (1); COMMIT")
        )

    ours, *bare = clients.medians(
        [authorize, commit, lambda: clients.exchange(bare_port, _BARE_REQUEST)[0]], 101
    )
    at_most(
        f"An authorization ({ours * 1000:.1f} ms), against a commit plus a request", ours / sum(bare), 2, "×"
    )


def _task_list(box):
    def timed(*command):
        return lambda: clients.seconds_of(
            lambda: subprocess.run(command, env=box.env, capture_output=True, check=True)
        )

    actions = [timed(*box.command, "task", "list"), timed(sys.executable, "-c", "import apsw, msgspec")]
    ours, bare = clients.medians(actions, 31)
    at_most(
        f"`task list` of 100 ({ours * 1000:.0f} ms), against importing apsw and msgspec", ours / bare, 2, "×"
    )
