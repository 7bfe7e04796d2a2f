"""The main job, from a wheel that is installed outside the checkout."""

import subprocess
import sys

import pytest

from tests.support.api import LEASE, PRESENCE, Api, cron_spec, task_body
from tests.support.box import Box
from tests.support.waiting import wait_until


@pytest.fixture
def installed(tmp_path, pytestconfig):
    def run(*command):
        subprocess.run(list(map(str, command)), check=True, cwd=tmp_path)

    pip = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
    run(*pip, "wheel", "--no-deps", pytestconfig.rootpath)
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(*pip, "--python", "venv/bin/python", "install", *tmp_path.glob("*.whl"))
    box = Box(tmp_path, [str(tmp_path / "venv" / "bin" / "edgeconsole")])
    yield box
    box.close()


def approved(box, api, method, path, body=None, headers=None):
    challenge = api.request(method, path, body, headers)
    box.cli("approve", challenge["approvalCode"], "--yes")
    return api.request(method, path, body, (headers or {}) | {PRESENCE: challenge["ticket"]})


def scheduled_output(api, revision):
    def finished():
        runs = api.get("/runs")["runs"]
        return [
            run for run in runs if run["status"] == "succeeded" and f":v1:{revision}:" in run["taskRevision"]
        ]

    run = api.get(f"/runs/{wait_until(finished, 90, 0.2)[0]['id']}")["run"]
    assert run["executionOrigin"] == "scheduled_system"
    return api.output(run)


def test_a_crontab_comes_in_runs_on_schedule_and_is_edited_under_a_lease_and_two_proofs(installed):
    box, crontab = installed, installed.root / "crontab"
    crontab.write_text("# Say hello\n* * * * * echo from cron\n")
    [imported] = box.json("import", "crontab", crontab, "--dialect", "busybox", "--take-over")["tasks"]
    path = f"/tasks/{imported['taskId']}"
    server = box.serve(doze_after=None)
    api = Api(server, box.json("token", "create", "ana", "--role", "admin")["token"])
    assert b"<!doctype html>" in api.send("GET", "/", None, {}).content.lower()
    revision = api.get(path)["task"]["revision"]
    assert scheduled_output(api, revision) == "from cron\n"

    opened = approved(box, api, "POST", f"{path}/authoring")
    assert opened["task"]["spec"]["config"]["command"]["command"] == "echo from cron"
    lease = {LEASE: opened["authoring"]["lease"]}
    triggers = [opened["triggers"][0] | {"spec": cron_spec("* * * * * *")}]
    saved = approved(
        box, api, "PUT", path, task_body("echo edited", expectedRevision=revision, triggers=triggers), lease
    )

    assert saved["task"]["revision"] == revision + 1
    assert "spec" not in api.get(path)["task"]
    assert api.put(path, task_body(expectedRevision=revision + 1), lease).refusal == (
        409,
        "task_authoring_lease_rejected",
    )
    assert scheduled_output(api, revision + 1) == "edited\n"
