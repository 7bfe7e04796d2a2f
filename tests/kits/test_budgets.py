"""Modules and memory of a server that runs from an unpacked kit, with 100 tasks. `-s` prints the figures."""

import http.client
import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.kits.artifacts import BUDGETS, tool, unpack
from tests.kits.unpacked import box_of, python_for
from tests.support.waiting import wait_until

# Source is found before bytecode, so this runs in place of the package's __init__.pyc, and then runs that.
COUNT_MODULES = """
import atexit, marshal, sys
exec(marshal.loads(open(__file__ + "c", "rb").read()[16:]))
sys.dont_write_bytecode = True
atexit.register(lambda: print("modules:", *(name for name, module in sys.modules.items() if module)))
"""


@pytest.fixture(params=["amd64-glibc-py3.11", "amd64-musl-py3.11"])
def target(request):
    return request.param


@pytest.fixture
def kit(target, tmp_path):
    return unpack(target, tmp_path)


@pytest.fixture
def box(kit, target, tmp_path):
    made = box_of(kit, target, tmp_path)
    (tmp_path / "jobs").write_text("".join(f"{n % 60} 4 29 2 * echo {n}\n" for n in range(99)))
    made.cli("import", "crontab", "jobs", "--dialect", "busybox", "--apply")
    made.cli("task", "enable", "--all")
    made.cli("task", "add", "hold", "--", "/bin/sh", "-c", f": >{tmp_path}/started; exec sleep 120")
    yield made
    made.close()


@pytest.fixture
def hold_to(target):
    def check(section, name, measured):
        print(f"\n{target} {section}.{name} = {measured:,} of {BUDGETS[section][name]:,}")
        assert measured <= BUDGETS[section][name]

    return check


def start_a_job(box):
    box.cli("task", "run", "hold")
    wait_until((box.root / "started").exists)


def browse(server):
    """The requests of the console's first screen. Gives the owner's client."""
    api = server.api()
    for path in ("/api/v3/me", "/tasks", "/task-overview", "/runs", "/api/v1/tasks"):
        assert api.get(path).status == 200
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as link:
        link.request("GET", "/", headers={"accept-encoding": "gzip"})
        assert link.getresponse().status == 200
    return api


@pytest.mark.parametrize("mode", ["headless", "console"])
def test_modules_loaded(box, kit, hold_to, mode):
    (kit / "lib/edgeconsole/__init__.py").write_text(COUNT_MODULES)
    server = box.serve(console=mode == "console")
    start_a_job(box)
    if mode == "console":
        browse(server)
    assert server.stop() == 0
    modules = server.log().partition("modules:")[2].split()
    assert "edgeconsole.tasks.scheduler" in modules and ("bottle" in modules) == (mode == "console")
    hold_to("modules", mode, len(modules))


def test_a_headless_server_running_a_job(box, hold_to):
    server = box.serve(console=False, doze_after=None)
    start_a_job(box)
    hold_to("memory", "headless_rss_running_a_job", server.memory()[0])


@pytest.mark.parametrize("shell", ["ash", "bash"])
def test_a_dozing_console(box, hold_to, shell):
    server = box.serve("--doze-shell", tool("busybox") if shell == "ash" else "/bin/bash", doze_after=0)
    browse(server)
    wait_until(lambda: server.is_dozing() and ") S " in Path(f"/proc/{server.pid}/stat").read_text())
    resident, private = server.memory()
    hold_to("memory", f"dozing_rss_{shell}", resident)
    hold_to("memory", "dozing_private", private)


def test_the_console_when_loaded_and_after_50_000_requests(box, target, hold_to):
    probe = [python_for(target), "-I", "-S", "-c", "print(open('/proc/self/smaps_rollup').read())"]
    bare = int(re.search(r"Rss: +(\d+)", subprocess.check_output(probe, text=True))[1]) * 1024
    server = box.serve()
    api = browse(server)
    hold_to("memory", "console_rss_above_bare_interpreter", server.memory()[0] - bare)

    paths = [f"/api/v3/projects/default/{path}" for path in ("tasks", "tasks/hold", "runs", "triggers")]
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as link:
        for count in range(50_000):
            link.request("GET", paths[count % len(paths)], headers={"authorization": f"Bearer {api.token}"})
            reply = link.getresponse()
            assert reply.read() and reply.status == 200
    hold_to("memory", "awake_rss_after_load", server.memory()[0])
