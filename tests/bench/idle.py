"""A server with next to nothing to do, with 100 tasks stored. The scenes mostly wait, so they run at once."""

import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from edgeconsole.web.v1.device_routes import IDLE_SECONDS
from tests.bench import clients, disks, report, usage
from tests.bench.report import at_most, mib
from tests.orders.actors import ServedSite
from tests.support import measures
from tests.support.waiting import wait_until

_KNOCKS = 60


def measure(scratch):
    def play(scene):
        with clients.new_box(scratch / scene.__name__) as box:
            measures.add_tasks(box, 100)
            return scene(box)

    scenes = (_doze_in_ash, _doze_in_bash, _silent_job, _polling_device, _empty_connections)
    with ThreadPoolExecutor(len(scenes)) as pool:
        rows = [row for found in pool.map(play, scenes) for row in found]
    report.print_table("With little to do", ["", "Mean memory, MiB", "CPU", "Files written on disk"], rows)


def _doze_in_ash(box):
    return _doze(box, "busybox", "ash")


def _doze_in_bash(box):
    return _doze(box, "bash", "bash")


def _doze(box, shell, name):
    limits = measures.budgets()["memory"]
    server = box.serve("--doze-shell", shutil.which(shell), doze_after=0)
    measures.await_doze(server)
    wakeups, watch = measures.wakeups(server.pid), _Watch(server)
    time.sleep(60)
    resident, private = server.memory()
    at_most(f"Dozing in {name}, RSS", mib(resident), mib(limits[f"dozing_rss_{name}"]), "MiB")
    at_most(f"Dozing in {name}, private", mib(private), mib(limits["dozing_private"]), "MiB")
    at_most(f"Dozing in {name}, wake-ups", measures.wakeups(server.pid) - wakeups, 4, "a minute")
    return [watch.row(f"Dozing in {name}", usage.held_bytes(server.pid), 1, "a minute")]


def _silent_job(box):
    box.cli("task", "add", "silent", "--shell", "echo begun; sleep 35; echo ending; exit 3")
    server = box.serve("--doze-shell", shutil.which("busybox"), console=False, doze_after=None)
    box.cli("task", "run", "silent")
    time.sleep(30)
    limit = measures.budgets()["memory"]["dozing_rss_ash"]
    at_most(
        "Beside a job that has been silent for 30 s", mib(usage.held_bytes(server.pid)), mib(limit), "MiB"
    )
    time.sleep(6)
    wait_until(lambda: box.json("task", "runs", "silent")[0]["status"] == "failed")
    assert box.cli("task", "log", "silent").stdout == "begun\nending\n"
    return []


def _polling_device(box):
    with disks.in_memory() as runtime:
        flags = ("--runtime", runtime, "--doze-shell", shutil.which("busybox"))
        server = box.serve(*flags, doze_after=None)
        site = ServedSite(server)
        with closing(site.store):
            robot = site.robot()
        # Its first poll of the day is noted on disk.
        robot.post("/claims")
        measures.await_doze(server)
        watch, began = _Watch(server), time.monotonic()
        assert robot.post("/claims").status == 204
        awake = usage.mean_memory([server.pid], lambda: _has_dozed_since(server, began))[server.pid]
        share = (time.monotonic() - began) / IDLE_SECONDS
        measures.await_doze(server)
        mean = awake * share + usage.held_bytes(server.pid) * (1 - share)
        row = watch.row(f"An idle device that polls every {IDLE_SECONDS} s", mean, 1, "a poll")
        server.stop()
    return [row]


def _empty_connections(box):
    server = box.serve("--doze-shell", shutil.which("busybox"), doze_after=None)

    def knock():
        socket.create_connection(("127.0.0.1", clients.port_of(server))).close()

    measures.await_doze(server)
    # Long enough for the first to count as coming alone.
    time.sleep(11)
    watch = _Watch(server)
    knock()
    time.sleep(0.5)
    measures.await_doze(server)
    rows = [watch.row("A lone connection that sends nothing", usage.held_bytes(server.pid), 1, "each")]
    watch, sizes = _Watch(server), []
    for _ in range(_KNOCKS):
        knock()
        next_at = time.monotonic() + 1
        sizes += usage.mean_memory([server.pid], lambda at=next_at: time.monotonic() >= at).values()
    return [*rows, watch.row("One a second, for a minute", sum(sizes) / _KNOCKS, _KNOCKS, "each")]


def _has_dozed_since(server, began):
    return time.monotonic() > began + 0.2 and server.is_dozing()


class _Watch:
    def __init__(self, server):
        self._server = server
        self._cpu, self._stamps = measures.own_cpu_seconds(server.pid), measures.file_stamps(server.box.data)

    def row(self, name, mean_bytes, count, unit):
        cpu = (measures.own_cpu_seconds(self._server.pid) - self._cpu) / count
        written = measures.file_stamps(self._server.box.data).items() - self._stamps.items()
        return name, f"{mib(mean_bytes):.1f}", f"{cpu * 1000:.1f} ms {unit}", len(written)
