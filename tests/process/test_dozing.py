import http.client
import random
import shutil
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import pytest

from edgeconsole.authority import access
from edgeconsole.tasks.runs import control
from tests.support.api import PRESENCE, start_body
from tests.support.waiting import wait_until
from tests.trials.sizes import size

SHELLS = pytest.mark.parametrize("shell", ["busybox", "bash"])
_BRIEF_FIRST_LINGER = (
    "import sys; del sys.argv[1:4]; from edgeconsole import settings; settings.DEFAULT_LINGER_SECONDS = 0;"
    "import edgeconsole.__main__"
)


def dozing_server(box, shell="busybox", **options):
    server = box.serve("--doze-shell", shutil.which(shell), doze_after=0, **options)
    wait_until(server.is_dozing)
    return server


def stays_awake(server):
    """A server that was free to doze would have done so many times over."""
    time.sleep(0.5)
    return not server.is_dozing()


@SHELLS
def test_a_doze_keeps_the_pid_the_lock_and_the_listener(box, shell):
    server = dozing_server(box, shell)

    assert "already running" in box.cli("serve", check=False).stderr
    assert box.json("status")["server"] | {"rssBytes": 0} == {
        "state": "dozing",
        "pid": server.pid,
        "rssBytes": 0,
        "dozing": "on",
        "dozeAfterSeconds": 0,
    }
    assert server.api().get("/api/v3/status")["server"]["pid"] == server.pid
    wait_until(server.is_dozing)


@SHELLS
def test_a_poke_and_a_due_time_each_wake_a_headless_server(box, shell):
    server = dozing_server(box, shell, console=False)
    second = int(time.time() + 8) % 60
    box.cli("task", "add", "a", "--cron", f"{second} * * * * *", "--", "/bin/echo", "hello")

    assert box.cli("task", "run", "a", "--wait").stdout == "hello\n"
    wait_until(server.is_dozing)
    wait_until(lambda: [run["status"] for run in box.json("task", "runs", "a")] == ["succeeded"] * 2, 90, 0.5)
    wait_until(server.is_dozing)


def test_by_default_a_headless_server_dozes_at_once_and_a_console_lingers(box):
    headless = box.serve(console=False, doze_after=None)
    wait_until(headless.is_dozing)
    headless.stop()

    console = box.serve(doze_after=None)

    assert stays_awake(console) and box.json("status")["server"]["dozeAfterSeconds"] == 30


def test_it_does_not_doze_during_a_challenge_a_lease_a_run_or_a_request(box):
    server = dozing_server(box)
    api = server.api()
    api.create_task("a", "sleep 999")

    challenge = api.post("/tasks/a/authoring")
    assert stays_awake(server)
    api.delete(f"/presence/{challenge['authorizationId']}", {PRESENCE: challenge["ticket"]})
    wait_until(server.is_dozing)

    lease = api.open_task("a")
    assert stays_awake(server)
    api.delete("/tasks/a/authoring", lease)
    wait_until(server.is_dozing)

    api.start("a")
    assert stays_awake(server)
    box.cli("task", "stop", "a")
    wait_until(server.is_dozing)

    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as link:
        link.send(b"GET / HTTP/1.1\r\n")
        wait_until(lambda: not server.is_dozing())
        assert stays_awake(server)


@SHELLS
def test_term_ends_it_whenever_it_comes(box, shell):
    chance = random.Random(5)
    for _ in range(8):
        server = dozing_server(box, shell, console=False)
        with box.store() as store:
            store.folder.poke()
        # A wake and the next doze take about this long, so the signal lands in each stage of them.
        time.sleep(chance.uniform(0, 0.08))

        assert server.stop() in (0, -signal.SIGTERM)


def test_a_shell_that_cannot_wait_is_given_up_and_status_says_so(box):
    server = box.serve("--doze-shell", "/bin/dash", doze_after=0)

    wait_until(lambda: box.json("status")["server"].get("dozing") == "unavailable")

    assert "staying in memory" in server.log()
    assert server.api().get("/tasks").status == 200 and stays_awake(server)


def test_a_missing_shell_leaves_the_server_resident_and_working(box):
    server = box.serve("--doze-shell", box.root / "absent", doze_after=0)

    wait_until(lambda: "No such file" in server.log())

    assert server.api().get("/tasks").status == 200 and server.stop() == 0


def test_while_the_database_cannot_be_opened_a_request_fails_and_the_server_goes_on(box):
    box.cli("task", "add", "a", "--cron", "*/8 * * * * *", "--shell", f"echo >>{box.root}/ledger")
    server = dozing_server(box)
    api = server.api()
    wait_until(lambda: api.get("/tasks") and wait_until(server.is_dozing))
    (box.data / "master.key").rename(box.root / "key")

    refused = api.get("/tasks")

    assert (refused.status, refused["code"]) == (503, "request_unavailable")
    (box.root / "ledger").unlink(missing_ok=True)
    wait_until((box.root / "ledger").exists)
    assert "master.key is damaged: it is missing" in server.log()
    assert box.json("status")["concerns"][0]["kind"] == "database"
    (box.root / "key").rename(box.data / "master.key")
    assert api.get("/tasks").status == 200


def test_beside_silent_runs_it_dozes_and_still_handles_output_exits_and_timeouts(box):
    held = f"until [ -e {box.root}/%s ]; do sleep 0.2; done"
    box.cli("task", "add", "exits", "--shell", f"{held % 'go'}; exit 7")
    box.cli("task", "add", "talks", "--shell", f"{held % 'talk'}; echo hello; exec sleep 600")
    box.cli("task", "add", "hangs", "--timeout", 20, "--", "/bin/sleep", "600")
    server = dozing_server(box, console=False)
    box.cli("task", "run", "exits", "talks", "hangs")

    def latest(task_id):
        return box.json("task", "runs", task_id)[0]

    wait_until(lambda: latest("hangs")["status"] == "running" and server.is_dozing(), pause=0.3)
    (box.root / "go").touch()
    wait_until(lambda: latest("exits").get("exitCode") == 7, pause=0.3)
    wait_until(lambda: latest("hangs")["status"] == "timed_out" and server.is_dozing(), pause=0.5)
    (box.root / "talk").touch()
    wait_until(lambda: box.cli("task", "log", "talks").stdout == "hello\n", pause=0.3)
    wait_until(server.is_dozing)
    assert server.stop() == 0 and latest("talks")["cancelReason"] == "shutdown"


@SHELLS
def test_term_in_a_doze_stores_the_runs_that_are_only_noted(box, shell):
    box.cli("task", "add", "a", "--cron", "*/6 * * * * *", "--", "/bin/true")
    server = dozing_server(box, shell, console=False)
    wait_until(lambda: box.json("task", "runs") and server.is_dozing(), pause=0.2)
    listed = [run["id"] for run in box.json("task", "runs")]

    assert server.stop() == 0

    with box.store() as store:
        assert {run_id for (run_id,) in store.rows("SELECT id FROM runs")} >= set(listed)


def test_connections_that_send_nothing_and_come_thick_keep_it_awake(box):
    server = box.serve(
        "--device-listen",
        "127.0.0.1:0",
        console=False,
        doze_after=None,
        prefix=[sys.executable, "-c", _BRIEF_FIRST_LINGER],
    )
    address = server.device_url.removeprefix("http://").split(":")
    wait_until(server.is_dozing)

    socket.create_connection((address[0], int(address[1]))).close()

    wait_until(lambda: not server.is_dozing())
    assert stays_awake(server)
    wait_until(server.is_dozing)


@SHELLS
def test_many_dozes_under_random_clients_lose_nothing_and_leak_nothing(box, shell):
    box.cli("task", "add", "posted", "--", "/bin/true")
    box.cli("task", "add", "poked", "--", "/bin/true")
    server = dozing_server(box, shell)
    api = server.api()
    task = api.get("/tasks/posted")["task"]
    wait_until(server.is_dozing)
    baseline = len(server.descriptors())
    kept_alive = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=60)

    def fresh():
        assert api.get("/tasks").status == 200

    def kept():
        kept_alive.request("GET", "/api/v3/me", headers={"authorization": f"Bearer {api.token}"})
        assert b"credentialId" in kept_alive.getresponse().read()

    def post():
        return api.post("/tasks/posted/runs", start_body(task))["runId"]

    def poke():
        with box.store() as store:
            return control.start(store, access.local_owner(), "poked").id

    def harmless_signal():
        server.process.send_signal(signal.SIGCHLD)

    chance, started, dozes = random.Random(shell), 0, size(20, 200)
    for _ in range(dozes):
        kept()
        # Each follow-up comes while the server is on its way back into the shell.
        for action in chance.sample([fresh, kept, post, poke, harmless_signal], 2):
            time.sleep(chance.uniform(0, 0.004))
            if run_id := action():
                started += 1
                await_success(box, run_id)
        wait_until(server.is_dozing, pause=0.002)
    kept_alive.close()

    wait_until(lambda: server.is_dozing() and len(server.descriptors()) == baseline)
    assert started > dozes // 2 and server.log().count("\n") == 3


def await_success(box, run_id):
    """Read the file, since asking the server would wake it and hide a lost poke."""
    with box.store() as store:
        wait_until(
            lambda: store.value("SELECT status FROM runs WHERE id = ?", run_id) == "succeeded", pause=0.005
        )


def test_no_due_run_is_lost_while_clients_wake_it_at_random(box):
    box.cli("task", "add", "a", "--cron", "*/6 * * * * *", "--", "/bin/true")
    server = dozing_server(box)
    api, chance, done = server.api(), random.Random(1), threading.Event()

    def disturb():
        while not done.wait(chance.uniform(0, 1)):
            assert api.get("/tasks").status == 200

    with ThreadPoolExecutor(1) as pool:
        disturbing = pool.submit(disturb)
        try:
            runs = wait_until(lambda: len(found := box.json("task", "runs", "a")) >= 3 and found, 60, 1)
        finally:
            done.set()
        disturbing.result()

    periods = [run["createdAtMs"] // 6000 for run in runs]
    assert [abs(one - other) for one, other in pairwise(periods)] == [1] * (len(runs) - 1)
