"""What an owner does, from each unpacked kit. The arm64 kits run under qemu."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.kits.artifacts import PROJECT, unpack
from tests.kits.unpacked import TARGETS, box_of
from tests.support.api import LEASE, PRESENCE, Api, cron_spec, task_body
from tests.support.waiting import wait_until

PATIENCE = 120


@pytest.fixture(params=TARGETS)
def target(request):
    return request.param


@pytest.fixture
def box(target, tmp_path):
    made = box_of(unpack(target, tmp_path), target, tmp_path)
    yield made
    made.close()


def owner_of(server):
    return Api(server, server.box.json("token", "create", "ana", "--role", "owner")["token"])


def approved(api, method, path, body=None, headers=None):
    challenge = api.request(method, path, body, headers)
    assert challenge.refusal == (428, "local_presence_required")
    api.server.box.cli("approve", challenge["approvalCode"], "--yes")
    return api.request(method, path, body, (headers or {}) | {PRESENCE: challenge["ticket"]})


def test_a_scheduled_task_is_edited_between_two_dozes(box, target):
    box.cli("secret", "set", "PASSWORD", input="open sesame")
    script = 'echo "$0 $PASSWORD ${#PASSWORD}"'
    schedule = ("--cron", "0 4 29 2 *", "--tz", "CET-1CEST,M3.5.0,M10.5.0/3")
    box.cli(
        "task", "add", "wan", *schedule, "--secret", "PASSWORD=PASSWORD", "--", "/bin/sh", "-c", script, "old"
    )
    server = box.serve(doze_after=0.5)
    api = owner_of(server)
    wait_until(server.is_dozing, PATIENCE)

    read = approved(api, "POST", "/tasks/wan/authoring")
    native = [line for line in Path(f"/proc/{server.pid}/maps").read_text().splitlines() if "/apsw/" in line]
    assert native and all(target in line for line in native)
    config = read["task"]["spec"]["config"]
    config["command"]["args"][-1] = "new"
    triggers = [{"triggerId": "often", "spec": cron_spec("* * * * * *"), "enabled": True}]
    body = task_body(config=config, expectedRevision=1, triggers=triggers)
    assert approved(api, "PUT", "/tasks/wan", body, {LEASE: read["authoring"]["lease"]}).status == 200

    run = api.finished(wait_until(lambda: api.get("/runs")["runs"], PATIENCE)[-1]["id"])
    assert (run["status"], run["executionOrigin"]) == ("succeeded", "scheduled_system")
    assert api.output(run).split()[::2] == ["new", "11"] and "sesame" not in api.output(run)
    box.cli("task", "disable", "wan")
    wait_until(server.is_dozing, PATIENCE)
    assert api.get("/tasks/wan")["task"]["revision"] == 3


def test_an_order_is_authorized_and_placed_once_across_a_doze(box):
    credentials, state = box.root / "device.json", box.root / "device.state"
    credentials.write_text(json.dumps(box.json("device", "add", "phone")))
    server = box.serve("--device-listen", "127.0.0.1:0", doze_after=0.5)
    api = owner_of(server)
    device = [
        sys.executable,
        PROJECT / "examples/demo_device.py",
        "--until-idle",
        server.device_url,
        credentials,
    ]
    wanted = {"title": "Cable", "sku": "CAT6", "quantity": 2, "currency": "EUR", "max_total_minor": 2000}
    path = "/api/v1/tasks/" + api.post("/api/v1/tasks", wanted, {"idempotency-key": "file"})["id"]
    subprocess.run(device, check=True, timeout=PATIENCE)
    wait_until(server.is_dozing, PATIENCE)

    waiting = api.get(path)
    assert waiting["task"]["status"] == "WAITING_CONFIRMATION" and not (state / "orders.txt").exists()
    choice = {
        "execution_id": waiting["execution"]["id"],
        "task_content_sha256": waiting["task"]["content_sha256"],
        "expected_task_version": waiting["task"]["version"],
        "candidate_key": waiting["observations"][1]["candidate_key"],
        "reason_schema_version": 1,
        "primary_reason_code": "SELECTED_BEST_MATCH",
        "note": "",
        "supersedes_authorization_id": None,
        "accept_reason_codes": ["SKU_MATCH"],
        "reject_reason_code": "NOT_BEST_MATCH",
    }
    granted = api.post(f"{path}/order-authorizations/form", choice, {"idempotency-key": "choose"})
    assert granted["authorization"]["total_minor"] == 2 * 649
    for _ in range(2):
        subprocess.run(device, check=True, timeout=PATIENCE)
    assert api.get(path)["task"]["status"] == "SUCCEEDED"
    assert len((state / "orders.txt").read_text().splitlines()) == 1


def test_a_backup_that_a_kit_makes_restores_with_its_secrets(box):
    box.cli("secret", "set", "WORD", input="12345")
    box.cli("task", "add", "count", "--secret", "WORD=WORD", "--", "/bin/sh", "-c", "echo ${#WORD}")
    box.cli("backup", "saved", "--passphrase-stdin", input="a long enough passphrase")
    box.cli("restore", "saved", "--data", "new", "--passphrase-stdin", input="a long enough passphrase")
    assert box.cli("task", "run", "count", "--wait", "--data", "new").stdout == "5\n"


@pytest.mark.parametrize("target", ["amd64-glibc-py3.11", "amd64-musl-py3.11"])
def test_a_due_time_wakes_a_headless_kit(box):
    marks = box.root / "marks"
    marks.touch()
    box.cli("task", "add", "mark", "--cron", "*/10 * * * * *", "--", "/bin/sh", "-c", f"echo >>{marks}")
    server = box.serve(console=False, doze_after=None)
    wait_until(server.is_dozing, PATIENCE)
    before = marks.read_text()
    wait_until(lambda: marks.read_text() != before, PATIENCE)


@pytest.mark.parametrize("target", ["amd64-musl-py3.11", "amd64-musl-py3.13"])
def test_deep_nesting_does_not_overflow_musls_small_stacks(box):
    api = owner_of(box.serve())
    assert api.put("/tasks/deep", b"[" * 60_000).refusal == (400, "invalid_request_body")
    assert api.get("/tasks")["tasks"] == []
