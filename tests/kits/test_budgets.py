"""Modules and memory of a server that runs from an unpacked kit, with 100 tasks. `-s` prints the figures."""

import re
import shutil
import subprocess

import pytest

from tests.kits.artifacts import BUDGETS, unpack
from tests.kits.unpacked import box_of, python_for
from tests.support import measures
from tests.support.waiting import wait_until

# Source is found before bytecode, so this runs in place of the package's __init__.pyc, and then runs that.
COUNT_MODULES = """
import atexit, marshal, sys
exec(marshal.loads(open(__file__ + "c", "rb").read()[16:]))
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
    measures.add_tasks(made, 100)
    yield made
    made.close()


@pytest.fixture
def hold_to(target):
    def check(section, name, measured):
        print(f"\n{target} {section}.{name} = {measured:,} of {BUDGETS[section][name]:,}")
        assert measured <= BUDGETS[section][name]

    return check


@pytest.mark.parametrize("mode", ["headless", "console"])
def test_modules_loaded_while_a_job_runs(box, kit, hold_to, mode):
    (kit / "lib/edgeconsole/__init__.py").write_text(COUNT_MODULES)
    box.cli("task", "add", "job", "--cron", "* * * * * *", "--shell", f": >{box.root}/started; exec sleep 99")
    server = box.serve(console=mode == "console")
    wait_until((box.root / "started").exists)
    if mode == "console":
        measures.load_console(server.api())
    assert server.stop() == 0
    modules = server.log().partition("modules:")[2].split()
    assert "edgeconsole.runner.scheduler" in modules and ("bottle" in modules) == (mode == "console")
    assert not [name for name in modules if name.startswith(("edgeconsole.cli", "edgeconsole.alerts"))]
    hold_to("modules", mode, len(modules))


def test_a_headless_server_running_a_job(box, hold_to):
    hold_to("memory", "rss_running_a_job", measures.running_bytes(box))


@pytest.mark.parametrize("shell", ["ash", "bash"])
def test_a_dozing_console(box, hold_to, shell):
    server = box.serve("--doze-shell", shutil.which("busybox" if shell == "ash" else shell), doze_after=0)
    measures.load_console(server.api())
    measures.await_doze(server)
    resident, private = server.memory()
    hold_to("memory", f"dozing_rss_{shell}", resident)
    hold_to("memory", "dozing_private", private)


def test_loading_the_console(box, target, hold_to):
    probe = [python_for(target), "-I", "-S", "-c", "print(open('/proc/self/smaps_rollup').read())"]
    bare = int(re.search(r"Rss: +(\d+)", subprocess.check_output(probe, text=True))[1]) * 1024
    server = box.serve()
    measures.load_console(server.api())
    hold_to("memory", "console_rss_above_bare_interpreter", server.memory()[0] - bare)


def test_the_console_after_50_000_requests(box, hold_to):
    server = box.serve()
    api = server.api()
    measures.load_console(api)
    measures.repeat_request(api, "/tasks", 50_000)
    hold_to("memory", "awake_rss_after_load", server.memory()[0])
