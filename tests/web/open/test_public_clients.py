"""Two clients from PyPI, unchanged."""

import json
import subprocess
import sys
from urllib.parse import urlsplit

from qinglongsdk import qlenv, qltask

from tests.support.waiting import wait_until
from tests.web.open.tools import fill_panel

# The client waits five seconds between polls. Here it says so, and waits for the test's word instead.
MCP_SERVER = """
import server, sys, time
time.sleep = lambda seconds: (print("waits", flush=True), sys.stdin.readline())
server.main()
"""


def test_qinglongsdk_keeps_cookies_and_runs_a_job(server, box, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    fill_panel(box)
    key = box.json("app", "add", "sdk", "--variable", "COOKIE", "--run")
    login = ("127.0.0.1", urlsplit(server.url).port, key["client_id"], key["client_secret"])
    box.cli("task", "add", "job", "--bundle", "qinglong", "--shell", f'echo "$COOKIE" > {box.root}/seen')
    envs, tasks = qlenv(*login), qltask(*login)

    [ben] = envs.search("ben-key")
    assert envs.update("renewed", "COOKIE", str(ben["id"]), "本")["code"] == 200
    [cat] = envs.add("COOKIE", "cats-cookie", "Cat")["data"]
    assert envs.disable([7, cat["id"]]) == envs.enable([cat["id"]]) == envs.delete("7") == {"code": 200}
    assert envs.rename([9], "PATH")["code"] == 401
    assert [row["remarks"] for row in envs.list()["data"]] == ["本", "Cat"]
    assert envs.get_by_id(9)["data"]["value"] == "renewed"

    [job] = tasks.s.get(f"{tasks.url}/open/crons").json()["data"]["data"]
    assert tasks.task_run([job["id"]]) == 200
    seen = box.root / "seen"
    assert wait_until(lambda: seen.exists() and seen.read_text()) == "renewed&cats-cookie\n"
    for refused in (tasks.add("id", "* * * * *", "mine"), tasks.delete(job["id"])):
        assert refused["code"] == 401 and "never see or change a command" in refused["data"]


def test_qinglong_mcp_server_runs_a_job_and_reads_its_log(server, box, api):
    key = box.json("app", "add", "assistant", "--run")
    api.create_task("job", f"echo 签到成功; until [ -e {box.root}/done ]; do sleep 0.05; done")
    settings = {
        "QINGLONG_URL": server.url,
        "CLIENT_ID": key["client_id"],
        "CLIENT_SECRET": key["client_secret"],
    }
    # It writes a file of defaults into the home folder, over which these settings win.
    with subprocess.Popen(
        [sys.executable, "-c", MCP_SERVER],
        env=settings | {"HOME": str(box.root), "PYTHONUTF8": "1"},
        cwd=box.root,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as client:

        def say(line=""):
            print(line, file=client.stdin, flush=True)
            return client.stdout.readline()

        def call(name, **arguments):
            return say(
                json.dumps(
                    {"id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
                )
            )

        def text_of(answer):
            return json.loads(answer)["result"]["content"][0]["text"]

        def await_status(status):
            wait_until(lambda: api.get("/runs")["runs"][0]["status"] == status)

        listed = text_of(call("list_qinglong_tasks"))
        number = int(listed.partition("ID: ")[2].split()[0])
        assert "名称: Hello" in listed and "echo" not in listed

        assert call("run_task", task_id=number) == say() == "waits\n"
        await_status("running")
        assert say() == "waits\n"
        (box.root / "done").touch()
        await_status("succeeded")
        assert text_of(say()) == "签到成功\n"

        assert "签到成功" in text_of(call("get_task_logs", task_id=number))
        assert "空闲" in text_of(call("get_task_status", task_id=number))
        assert "only its variables" in json.loads(call("list_subscriptions"))["error"]["message"]
