"""Purchases through a real shop, with the device killed or its link cut at each step. Run as a program."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

from tests.orders import journey, shop, stages
from tests.orders.actors import Deal, ServedSite
from tests.support.box import Box

STEPS = ("claims", "search", "heartbeat", "evidence", "candidates", "collect", "acknowledge", "look")
STEPS_WITH_A_GO_AHEAD = ("begin", "order", "result")
SHOP_STEPS = ("search", "look", "order")
MISHAPS = ("killed before", "killed after", "cut before", "reply lost")


class Trial:
    def __init__(self, box, inside):
        self.box, self.inside = box, inside
        self.server = box.serve("--device-listen", f"{journey.ROUTER}:0")
        site = ServedSite(self.server)
        self.admin, self.robot = site.admin(), site.robot()
        self.shop = shop.ShopServer(journey.ROUTER)
        threading.Thread(target=self.shop.serve_forever, daemon=True).start()
        # The step and the mishap, until it has happened.
        self.planned = None

    def buy(self, step, mishap):
        """Returns the stage that the purchase ends in."""
        deal, self.planned = Deal(self.admin, None), (step, mishap)
        for _ in range(20):
            is_idle = self.run_device()
            self.set_link("up")
            detail = self.check(deal)
            stage = detail["summary"]["stage"]
            deal.execution_id = detail["execution"] and detail["execution"]["id"]
            if stage == "review":
                deal.keys = [seen["candidate_key"] for seen in detail["observations"]]
                assert deal.authorize().status == 201
            elif stage == "ordering" and mishap.startswith("killed"):
                stages.let_happen(deal, "expire")
                assert self.check(deal)["summary"]["stage"] == "needs_person"
            elif is_idle:
                assert self.planned is None, f"the device never came to {step}"
                return stage
        raise AssertionError(f"the purchase is still {stage}")

    def check(self, deal):
        detail = deal.detail
        task, stage = detail["task"], detail["summary"]["stage"]
        held = [
            (order["reference"], order["price"]) for order in self.shop.orders if order["purchase"] == deal.id
        ]
        assert len(held) <= 1, held
        if stage not in ("ordering", "needs_person"):
            said = [(task["order_reference"], task["ordered_unit_price_minor"])] if stage == "ordered" else []
            assert said == held, (stage, held)
        return detail

    def run_device(self):
        """Until it has nothing to do, which is returned, or meets the mishap."""
        with subprocess.Popen(
            [*self.inside, sys.executable, shop.__file__],
            cwd=self.box.root,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        ) as device:
            shop_address = f"{journey.ROUTER}:{self.shop.server_port}"
            print(
                self.server.device_url, self.robot.id, self.robot.printed_key, shop_address, file=device.stdin
            )
            for line in device.stdout:
                moment, step = line.split()
                answer = self.strike(step, moment) if self.planned and self.planned[0] == step else ""
                if answer == "kill":
                    device.kill()
                else:
                    print(answer, file=device.stdin)
        assert device.returncode in (0, 75, -signal.SIGKILL)
        return device.returncode == 0

    def strike(self, step, moment):
        match self.planned[1], moment:
            case ("killed before", "before") | ("killed after", "answered"):
                self.planned = None
                return "kill"
            case "cut before", "before":
                self.planned = None
                self.set_link("down")
            case "reply lost", "before":
                self.stall(step, True)
            case "reply lost", "sent":
                # The request has arrived, and is carried out once its reply can no longer get back.
                self.planned = None
                self.set_link("down")
                self.stall(step, False)
                return "impatient"
        return ""

    def stall(self, step, is_stalled):
        if step not in SHOP_STEPS:
            os.kill(self.server.pid, signal.SIGSTOP if is_stalled else signal.SIGCONT)
        elif is_stalled:
            self.shop.stalled.acquire()
        else:
            self.shop.stalled.release()

    def set_link(self, state):
        subprocess.run([*self.inside, "ip", "link", "set", "uplink", state], check=True)


if __name__ == "__main__":
    root, outer_namespace, *chosen_steps = sys.argv[1:]
    own_box = Box(Path(root))
    try:
        with journey.device_namespace(outer_namespace) as prefix:
            trial = Trial(own_box, prefix)
            for each_step in chosen_steps:
                for each_mishap in MISHAPS:
                    print(each_step, each_mishap, trial.buy(each_step, each_mishap), sep=",", flush=True)
    finally:
        own_box.close()
