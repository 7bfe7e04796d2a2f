import os
import pty
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing

import pytest

from edgeconsole.settings import SETTINGS
from tests.support.api import Api
from tests.support.waiting import wait_until


def runs_of(box, task_id):
    return box.json("task", "runs", task_id)


def test_a_second_server_on_one_folder_is_refused(box):
    first = box.serve("--runtime", box.root / "runtime")

    again = box.cli("serve", check=False)
    sharing = box.cli("serve", "--data", box.root / "other", "--runtime", box.root / "runtime", check=False)

    assert again.returncode == sharing.returncode == 1
    assert "already running" in again.stderr and "already running" in sharing.stderr
    assert first.api().get("/tasks").status == 200
    assert box.json("status")["server"]["pid"] == first.pid


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--profile", "cluster"], "means nothing on another node"),
        (["--listen", "127.0.0.1:0"], "add --console"),
        (["--console", "--listen", "5700"], "HOST:PORT"),
        (["--console", "--listen", "127.0.0.1:65536"], "HOST:PORT"),
        (
            ["--console", "--listen", "[2001:db8::1]:5700"],
            "[2001:db8::1]:5700: this machine has no such address",
        ),
        (["--doze-after", "soon"], "--doze-after must be"),
        (["--allow-host", "https://router.example"], "--allow-host must be"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_made(box, flags, cause):
    refused = box.cli("serve", *flags, check=False)

    assert refused.returncode == 1 and cause in refused.stderr
    assert not box.data.exists()


def test_an_address_in_use_is_named(box):
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert (
            f"{address}: address already in use"
            in box.cli("serve", "--console", "--listen", address, check=False).stderr
        )


def test_ipv6_loopback_works(box):
    """In a network namespace, which has IPv6 even where the machine's own interfaces do not."""
    script = 'ip link set lo up; exec "$@"'
    server = box.serve("--listen", "[::1]:5700", prefix=["unshare", "-rn", "sh", "-c", script, "sh"])
    fetch = "import urllib.request as u; print(u.build_opener(u.ProxyHandler({})).open(input()).status)"
    inside = [
        "nsenter",
        "-t",
        str(server.pid),
        "-U",
        "-n",
        "--preserve-credentials",
        sys.executable,
        "-c",
        fetch,
    ]

    assert server.url == "http://[::1]:5700"
    assert (
        subprocess.run(inside, input=server.url, capture_output=True, text=True, check=True).stdout == "200\n"
    )


def test_variables_give_settings_and_flags_win(box):
    env = {
        "EDGECONSOLE_CONSOLE": "1",
        "EDGECONSOLE_LISTEN": "127.0.0.1:0 127.0.0.2:0",
        "EDGECONSOLE_PROFILE": "cluster",
    }

    server = box.serve("--profile", "standalone", console=False, env=env)

    assert server.log().count("Console: ") == 2
    assert server.api().get("/api/v3/me")["profile"] == "standalone"


def test_the_manual_lists_every_setting(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "server.md").read_text()

    for setting in SETTINGS:
        assert re.search(
            rf"\| `{setting.flag}\b.*` \| `{setting.variable}` \| {re.escape(setting.meaning)}", manual
        )


def test_the_first_token_is_shown_on_a_terminal_and_never_in_a_log(box):
    logged = box.serve()
    assert "token create" in logged.log() and box.json("token", "list") == []
    logged.stop()
    ours, theirs = pty.openpty()
    command = [*box.command, "serve", "--console", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=theirs, env=box.env) as process, open(ours) as terminal:
        os.close(theirs)
        try:
            lines = [terminal.readline().split()[-1] for _ in range(4)]
            logged.url = lines[1].removesuffix("/")
            assert Api(logged, lines[3]).get("/api/v3/me")["projects"][0]["role"] == "owner"
        finally:
            process.terminate()


def test_a_headless_server_has_no_socket_and_loads_no_web_presence_or_lease_code(box):
    box.cli("task", "add", "a", "--cron", "* * * * * *", "--", "/bin/true")
    trace = box.root / "trace"
    server = box.serve(
        console=False, prefix=["strace", "-D", "-e", "trace=execve,openat,socket", "-o", trace]
    )

    wait_until(lambda: any(run["status"] == "succeeded" for run in runs_of(box, "a")))
    server.stop()

    calls = trace.read_text()
    assert "/runner/__pycache__/live_attempt" in calls or "/runner/live_attempt.py" in calls
    assert not re.findall(r"bottle|waitress|/web/|/presence\.|/leases\.|socket\(AF_INET", calls)


def test_a_stop_ends_running_commands_and_records_why(box):
    box.cli("task", "add", "a", "--shell", "trap '' TERM; echo $$; sleep 999")
    server = box.serve(console=False)
    box.cli("task", "run", "a")
    pid = int(wait_until(lambda: box.cli("task", "log", "a", check=False).stdout))

    assert server.stop() == 0

    [run] = runs_of(box, "a")
    assert (run["status"], run["cancelReason"]) == ("cancelled", "shutdown")
    assert not os.path.exists(f"/proc/{pid}")


@pytest.mark.parametrize("has_answered_before", [True, False])
def test_while_stopping_requests_are_told_so(box, has_answered_before):
    box.cli("task", "add", "a", "--shell", "trap 'echo stopping' TERM; echo ready; while :; do sleep 1; done")
    server = box.serve()
    api = server.api()
    assert api.start("a").status == 202 if has_answered_before else box.cli("task", "run", "a")
    wait_until(lambda: box.cli("task", "log", "a", check=False).stdout)

    server.process.terminate()

    wait_until(lambda: api.get("/tasks").refusal == (503, "server_draining"))


def test_under_nohup_a_hangup_is_ignored_but_not_by_commands(box):
    box.cli("task", "add", "a", "--", "/bin/grep", "Sig[IB]", "/proc/self/status")
    server = box.serve(console=False, doze_after=0, prefix=["nohup"])
    wait_until(server.is_dozing)

    server.process.send_signal(signal.SIGHUP)

    masks = box.cli("task", "run", "a", "--wait").stdout.split()[1::2]
    # glibc keeps signals 32 and 33 to itself, and its posix_spawn, which make uses, leaves them ignored.
    assert [int(mask, 16) & ~(0b11 << 31) for mask in masks] == [0, 0]
    assert server.process.poll() is None


def test_sockets_come_from_systemd(box):
    with (
        closing(socket.create_server(("127.0.0.1", 0))) as console,
        closing(socket.create_server(("127.0.0.1", 0))) as device,
    ):
        places = [f"127.0.0.1:{reserved.getsockname()[1]}" for reserved in (console, device)]
    activate = ["systemd-socket-activate", "-l", places[0], "-l", places[1], "--fdname=console:device"]
    command = [*activate, *box.command, "serve", "--data", box.data, "--doze-after", "0"]
    token = box.token()
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        try:
            assert b"Listening" in process.stderr.readline() and b"Listening" in process.stderr.readline()
            process.url = f"http://{places[0]}"
            assert Api(process, token).get("/tasks").status == 200
            wait_until(lambda: box.json("status")["server"]["state"] == "dozing")
            process.url = f"http://{places[1]}"
            assert Api(process, token).get("/tasks").status == 404
        finally:
            process.terminate()
