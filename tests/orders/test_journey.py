import os
import subprocess
import sys

from tests.orders import cut_links, journey
from tests.trials.sizes import FULL


def test_the_example_device_and_an_admin_go_from_a_purchase_to_an_order(box, server):
    journey.order_with_a_change_of_mind(box, server, server.url)

    box.cli("audit", "--verify")


def run_as_router(module, box, *more):
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-m", module.__name__]
    done = subprocess.run(
        [*command, box.root, os.readlink("/proc/self/ns/net"), *more],
        cwd=journey.EXAMPLE.parents[1],
        env=os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_so_they_do_when_the_device_reaches_only_the_device_listener(box):
    run_as_router(journey, box)

    assert [purchase["status"] for purchase in box.json("order", "list")] == ["SUCCEEDED"]


def test_a_cut_link_or_a_killed_device_never_orders_twice_and_the_record_matches_the_shop(box):
    steps = (*(cut_links.STEPS if FULL else ()), *cut_links.STEPS_WITH_A_GO_AHEAD)

    endings = [tuple(line.split(",")) for line in run_as_router(cut_links, box, *steps).splitlines()]

    # Only a mishap between the go-ahead and the submit costs the order.
    assert len(endings) == len(steps) * len(cut_links.MISHAPS)
    assert [ending for ending in endings if ending[2] != "ordered"] == [
        ("begin", "killed after", "needs_person"),
        ("begin", "reply lost", "failed"),
        ("order", "killed before", "failed"),
        ("order", "cut before", "failed"),
    ]
