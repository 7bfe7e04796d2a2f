"""The example device and an admin, from a purchase to an order. As a program, it crosses a veth pair."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.orders.actors import Deal, ServedSite
from tests.support.box import Box
from tests.support.waiting import wait_until

EXAMPLE = Path(__file__).parents[2] / "examples" / "demo_device.py"
ROUTER, DEVICE = "192.0.2.1", "192.0.2.2"
PROBE = """
import http.client, sys
link = http.client.HTTPConnection(sys.argv[1], timeout=30)
try:
    link.request("GET", "/api/v1/tasks", headers={"authorization": "Bearer " + sys.stdin.read()})
    print(link.getresponse().status)
except ConnectionRefusedError:
    print("refused")
"""


def order_with_a_change_of_mind(box, server, device_url, prefix=()):
    (box.root / "demo.json").write_text(json.dumps(box.json("device", "add", "demo")))

    def let_device_work():
        command = [*prefix, sys.executable, EXAMPLE, device_url, "demo.json", "--until-idle"]
        subprocess.run(command, cwd=box.root, check=True, timeout=60)

    deal = Deal(ServedSite(server).admin("reviewer"), None)
    let_device_work()
    observations = deal.detail["observations"]
    deal.execution_id, deal.keys = (
        deal.detail["execution"]["id"],
        [seen["candidate_key"] for seen in observations],
    )
    picture = deal.admin.get(
        f"/{deal.id}/evidence/{observations[0]['fingerprints']['detail_evidence_sha256']}"
    )
    assert (deal.status, picture.headers["content-type"]) == ("WAITING_CONFIRMATION", "image/png")

    first = deal.authorize()["authorization"]
    deal.authorize(deal.choice(1, supersedes_authorization_id=first["id"]))
    let_device_work()
    let_device_work()

    assert (deal.status, deal.statuses) == ("SUCCEEDED", ["SUPERSEDED", "CONSUMED"])
    used = deal.detail["order_authorizations"][1]
    assert (used["candidate_key"], used["total_minor"]) == (deal.keys[1], 1298)
    orders = (box.root / "demo.state" / "orders.txt").read_text()
    assert orders == f"{deal.detail['task']['order_reference']} {used['attempt_id']}\n"


@contextmanager
def device_namespace(outer_namespace):
    """This process is the router, in a namespace that the test made. Yields the way into a second one."""
    assert os.readlink("/proc/self/ns/net") != outer_namespace, "the links must not be made on the host"
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE) as holder:
        wait_until(lambda: os.readlink(f"/proc/{holder.pid}/ns/net") != os.readlink("/proc/self/ns/net"))
        inside = ["nsenter", f"--target={holder.pid}", "--net"]
        for prefix, command in (
            ([], "link set lo up"),
            ([], f"link add name lan type veth peer name uplink netns {holder.pid}"),
            ([], f"address add {ROUTER}/24 dev lan"),
            ([], "link set lan up"),
            (inside, f"address add {DEVICE}/24 dev uplink"),
            (inside, "link set uplink up"),
        ):
            subprocess.run([*prefix, "ip", *command.split()], check=True)
        yield inside


def across_namespaces(box, outer_namespace):
    with device_namespace(outer_namespace) as inside:
        # Two addresses may be given the same free port, and the first probe would then reach the second.
        server = box.serve("--listen", "127.0.0.1:5700", "--device-listen", f"{ROUTER}:5701")

        def probe(url):
            command = [*inside, sys.executable, "-c", PROBE, f"{ROUTER}:{url.rpartition(':')[2]}"]
            return subprocess.check_output(command, input=box.token(), text=True).strip()

        answers = (probe(server.url), probe(server.device_url))
        assert answers == ("refused", "404"), answers
        order_with_a_change_of_mind(box, server, server.device_url, inside)


if __name__ == "__main__":
    own_box = Box(Path(sys.argv[1]))
    try:
        across_namespaces(own_box, sys.argv[2])
    finally:
        own_box.close()
