import os
import subprocess
import sys

from tests.orders import journey


def test_the_example_device_and_an_admin_go_from_a_purchase_to_an_order(box, server):
    journey.order_with_a_change_of_mind(box, server, server.url)

    box.cli("audit", "--verify")


def test_so_they_do_when_the_device_reaches_only_the_device_listener(box):
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-m", journey.__name__]
    done = subprocess.run(
        [*command, box.root, os.readlink("/proc/self/ns/net")],
        cwd=journey.EXAMPLE.parents[1],
        env=os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"},
        capture_output=True,
        text=True,
        timeout=120,
    )

    assert done.returncode == 0, done.stderr
    assert [purchase["status"] for purchase in box.json("order", "list")] == ["SUCCEEDED"]
