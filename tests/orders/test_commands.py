import base64

import pytest

from tests.orders.actors import Deal, Robot, ServedSite
from tests.support.api import Api
from tests.support.waiting import wait_until

ADD = ("order", "add", "Cable", "--sku", "2 m", "--currency", "usd")


def test_a_device_is_added_listed_without_its_key_and_revoked(box, site):
    added = box.json("device", "add", "phone")
    robot = Robot(site, added["device_id"], base64.b64decode(added["key"]))
    assert (len(robot.key), robot.post("/claims").status) == (32, 204)
    assert "revoke it" in box.cli("device", "add", "phone", check=False).stderr
    listed = box.cli("device", "list", "--json").stdout
    assert robot.id in listed and added["key"] not in listed

    box.cli("device", "revoke", "phone")

    assert robot.post("/claims").status == 401
    assert "revoked" in box.cli("device", "list").stdout
    assert box.json("device", "add", "phone")["key"] != added["key"]


def test_a_purchase_is_filed_listed_shown_and_cancelled(box):
    purchase_id = box.cli(*ADD, "--quantity", "3", "--max-total-minor", "2500").stdout.strip()

    assert purchase_id in box.cli("order", "list", "--status", "pending").stdout
    assert "25.00 USD" in box.cli("order", "show", purchase_id).stdout
    assert box.json("order", "cancel", purchase_id)["status"] == "CANCELED"
    assert box.json("order", "list", "--status", "PENDING") == []


def test_only_an_ended_purchase_is_copied(box):
    first = box.json(*ADD, "--budget", "12,50", "--reference", "PO-1")
    assert "let it end first" in box.cli("order", "copy", first["id"], check=False).stderr
    box.cli("order", "cancel", first["id"])

    copy = box.json("order", "copy", first["id"])

    assert copy["id"] != first["id"]
    assert (copy["status"], copy["max_total_minor"], copy["reference"]) == ("PENDING", 1250, "PO-1")


def test_the_ordered_total_is_shown_beside_the_authorized_one(box, deal):
    deal.reach("ACKNOWLEDGED").begin(unit_price_minor=949)
    deal.result()

    shown = box.cli("order", "show", deal.id).stdout

    assert "Authorized:   2 x 10.00 = 20.00 USD, by admin" in shown
    assert "Ordered:      2 x 9.49 = 18.98 USD" in shown


def test_a_shops_text_cannot_drive_the_terminal(box, deal):
    batch = deal.reach("RUNNING").batch()
    batch["candidates"][0]["title"] = "Cable\u202e\nStatus: fine"
    deal.keys = deal.on_execution("candidates", batch)["candidate_keys"]
    deal.authorize()

    shown = box.cli("order", "show", deal.id).stdout

    assert "Cable\\u202e\\nStatus: fine" in shown and "PENDING_DELIVERY" in shown


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((*ADD, "--quantity", "0"), "--quantity"),
        ((*ADD, "--budget", "1,250"), "--budget is ambiguous"),
        ((*ADD, "--budget", ""), "leave it out"),
        ((*ADD, "--currency", "rmb"), "such as CNY"),
        (("order", "export", "--from", "1/2/2027"), "--from must be a date such as"),
        ((*ADD, "--project", "home"), "--project"),
        (("order", "cancel", "nothing"), "no purchase"),
        (("device", "revoke", "nobody"), "no such device"),
        (("device", "add", " "), "blank"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(box, words, cause):
    before = box.contents(without=())
    done = box.cli(*words, check=False)
    assert (done.returncode, cause in done.stderr, box.contents(without=())) == (1, True, before)


def test_a_headless_server_wakes_for_a_device_and_runs_the_task_that_waits_for_orders(box):
    mark = box.root / "told"
    script = f'echo "$EDGECONSOLE_EVENT_ORDER_ID" > {mark}'
    box.cli("task", "add", "tell", "--on", "order.waiting", "--", "/bin/sh", "-c", script)
    purchase = box.json(*ADD)
    server = box.serve("--device-listen", "127.0.0.1:0", console=False, doze_after=0)
    server.url = server.device_url
    robot = ServedSite(server).robot()
    wait_until(server.is_dozing)

    execution_id = robot.post("/claims")["execution"]["id"]
    candidate = {"title": "Cable", "sku_summary": "", "unit_price_minor": 1, "fingerprints": {}}
    batch = {"task_content_sha256": purchase["content_sha256"], "candidates": [candidate]}
    robot.post(f"/executions/{execution_id}/candidates", batch)

    wait_until(lambda: mark.exists() and mark.read_text() == f"{purchase['id']}\n")
    assert Api(server, box.token()).get("/api/v1/tasks").status == 404


def test_a_full_sized_screenshot_crosses_a_real_socket_and_a_larger_one_is_refused(served):
    deal = Deal(served.admin(), served.robot()).reach("RUNNING")
    image = b"\xff\xd8\xff".ljust(1 << 20, b"x")

    digest = deal.on_execution("evidence", image)["sha256"]

    assert deal.admin.get(f"/{deal.id}/evidence/{digest}").content == image
    assert served.refusal(lambda: deal.on_execution("evidence", image + b"x")) == (
        413,
        "request_body_too_large",
    )
