"""A router's day, beside BusyBox crond and supervisor.

Ordinary time, the backup and a visit are each lived for two real minutes, side by side, and are then
weighted by their shares of the day.
"""

import getpass
import shlex
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from edgeconsole.tasks.runs import history
from edgeconsole.tasks.schedules import trigger_specs
from tests.bench import clients, disks, report, supervisord, usage
from tests.bench.report import mib
from tests.support import measures, quick_hour, sample

_WINDOW_SECONDS = 120
_DAY_SECONDS = 86_400
_BACKUP_SECONDS = 40 * 60
# Two visits of five minutes, and the half minute for which the server stays after each.
_VISIT_SECONDS = 2 * 330
_REFRESH_SECONDS = 5
_SETUP_SECONDS = 15
# crond is late by the fraction of a second at which it was started, so these start evenly over one second.
_CRONDS = 20


class Use(NamedTuple):
    mean_bytes: float
    cpu_seconds: float
    written_bytes: float


def _crontab(start):
    """1,440 runs of the watchdog and 723 others. The two minutes from `start` have two and one."""
    minute, hour = int(start // 60) + 1, time.gmtime(start).tm_hour
    return {
        "watchdog": "* * * * *",
        "ddns": f"{minute % 5}-59/5 * * * *",
        "wifi-statistics": f"{(minute + 2) % 5}-59/5 * * * *",
        "traffic-totals": f"{(minute + 3) % 15}-59/15 * * * *",
        "time-check": f"{(minute + 7) % 60} * * * *",
        "leases": f"{(minute + 22) % 60} * * * *",
        "blocklists": f"10 {(hour + 10) % 24} * * *",
        "certificates": f"20 {(hour + 11) % 24} * * *",
        "backup": f"30 {(hour + 12) % 24} * * *",
    }


def _job(stamps):
    """Every job only notes when it ran, so that what is measured is the scheduler."""
    return f"/bin/date -u -Ins >> {stamps}"


def _lateness(stamps):
    return [float(line[17:29].replace(",", ".")) for line in stamps.read_text().split()]


def measure(scratch):
    if (second := time.time() % 60) > 55 - _SETUP_SECONDS:
        time.sleep(61 - second)
    start = int(time.time()) + _SETUP_SECONDS
    with ExitStack() as stack:
        ram = Path(stack.enter_context(disks.in_memory()))
        servers = {
            kind: _edgeconsole(stack, scratch, ram, kind, start) for kind in ("plain", "backup", "visit")
        }
        supervisors = {
            kind: _supervisor(stack, ram / f"supervisor-{kind}", start) for kind in ("plain", "visit")
        }
        crond = _cronds(stack, scratch, ram, start)
        errands = [partial(_start_programs, port, start) for _, port in supervisors.values()]
        errands += [partial(_visit_console, servers["visit"].api(), start)]
        errands += [partial(_visit_supervisor, supervisors["visit"][1], start)]
        pids = [
            crond,
            *(server.pid for server in servers.values()),
            *(pid for pid, _ in supervisors.values()),
        ]
        used = _live(pids, errands, start)
        _check_runs(servers)
        late = {
            "edgeconsole": [each for kind in servers for each in _lateness(ram / f"{kind}.stamps")],
            "BusyBox crond": _lateness(ram / "crond.stamps"),
        }
        assert len(late["BusyBox crond"]) == 3 * _CRONDS
        assert all(len(_lateness(ram / f"supervisor-{kind}/stamps")) == 3 for kind in supervisors)
    ours = {kind: used[server.pid] for kind, server in servers.items()}
    theirs = {kind: used[pid] for kind, (pid, _) in supervisors.items()}
    days = {
        "edgeconsole": _with_history(scratch, _day(**ours)),
        "BusyBox crond": _day(used[crond]),
        "supervisor": _day(**theirs),
    }
    _print(days, late, ours)


def _add_crontab(box, crontab, stamps):
    with box.store() as store:
        for name, cron in crontab.items():
            sample.add_task(store, name, _job(stamps), triggers=[trigger_specs.cron(cron, "UTC")])
    measures.add_runs(box, 50)


def _edgeconsole(stack, scratch, ram, kind, start):
    box = stack.enter_context(clients.new_box(scratch / kind))
    _add_crontab(box, _crontab(start), ram / f"{kind}.stamps")
    if kind == "backup":
        once = trigger_specs.cron(time.strftime("%S %M %H * * *", time.gmtime(start + 1)), "UTC")
        with box.store() as store:
            sample.add_task(store, "long", f"echo copying; exec sleep {_WINDOW_SECONDS + 1}", triggers=[once])
    flags = ("--runtime", ram / kind, "--doze-shell", shutil.which("busybox"))
    # By default, a console would stay awake for half a minute after its first start.
    return box.serve(*flags, doze_after=None if kind == "visit" else 0)


def _supervisor(stack, folder, start):
    folder.mkdir()
    port, line = clients.free_port(), shlex.join(["/bin/sh", "-c", _job(folder / "stamps")])
    command = supervisord.command(folder, port, dict.fromkeys(_crontab(start), line))
    process = stack.enter_context(clients.running(command, cwd=folder))
    clients.first_reply(port, supervisord.request("getAllProcessInfo"))
    return process.pid, port


def _cronds(stack, scratch, ram, start):
    """Gives the id of one."""
    (scratch / "crontabs").mkdir()
    lines = [f"{cron} {_job(ram / 'crond.stamps')}\n" for cron in _crontab(start).values()]
    (scratch / "crontabs" / getpass.getuser()).write_text("".join(lines))
    command, began = ["busybox", "crond", "-f", "-L", "/dev/null", "-c", scratch / "crontabs"], time.time()
    for number in range(_CRONDS):
        usage.sleep_until(began + number / _CRONDS)
        process = stack.enter_context(clients.running(command, env={"TZ": "UTC", "PATH": "/usr/bin:/bin"}))
    return process.pid


def _start_programs(port, start):
    """supervisor has no schedules, so it is told when to start each job. The telling is not charged to it."""
    for minute, names in enumerate([("watchdog", "ddns"), ("watchdog",)], start // 60 + 1):
        # Clear of the others' runs.
        usage.sleep_until(minute * 60 + 2)
        for name in names:
            clients.exchange(port, supervisord.request("startProcess", name, False))


def _visit_console(api, start):
    measures.load_console(api)
    for moment in range(start, start + _WINDOW_SECONDS, _REFRESH_SECONDS):
        usage.sleep_until(moment)
        assert all(api.get(path).status == 200 for path in measures.FIRST_SCREEN)


def _visit_supervisor(port, start):
    for moment in range(start, start + _WINDOW_SECONDS, _REFRESH_SECONDS):
        usage.sleep_until(moment)
        assert b" 200 " in clients.exchange(port, supervisord.request("getAllProcessInfo"))[1]


def _live(pids, errands, start):
    """What each process uses in the window, at whose end it is killed."""
    assert time.time() < start, "this machine is too busy: setting up took too long"
    usage.sleep_until(start)
    before = {pid: (measures.own_cpu_seconds(pid), usage.disk_bytes(pid)) for pid in pids}
    with ThreadPoolExecutor(len(errands)) as pool:
        under_way = [pool.submit(errand) for errand in errands]
        memory = usage.mean_memory(pids, lambda: time.time() >= start + _WINDOW_SECONDS)
    for errand in under_way:
        errand.result()
    used = {}
    for pid, (cpu, written) in before.items():
        cpu, written = measures.own_cpu_seconds(pid) - cpu, usage.disk_bytes(pid) - written
        used[pid] = Use(memory[pid], cpu + usage.kill_for_childrens_cpu(pid), written)
    return used


def _check_runs(servers):
    for kind, server in servers.items():
        with server.box.store() as store:
            runs = [run for run in history.latest(store, "default", None, 10) if run.trigger_id != "earlier"]
        wanted = ["running"] * (kind == "backup") + ["succeeded"] * 3
        assert sorted(run.status for run in runs) == wanted, kind


def _day(plain, backup=None, visit=None):
    parts = [(backup or plain, _BACKUP_SECONDS), (visit or plain, _VISIT_SECONDS)]
    parts.append((plain, _DAY_SECONDS - _BACKUP_SECONDS - _VISIT_SECONDS))
    memory, cpu, written = (sum(use[index] * seconds for use, seconds in parts) for index in range(3))
    return Use(memory / _DAY_SECONDS, cpu / _WINDOW_SECONDS, written / _WINDOW_SECONDS)


def _with_history(scratch, day):
    """The hourly intake's CPU, and all writes, come from a whole hour of the same crontab."""
    with clients.new_box(scratch / "hour") as box, disks.in_memory() as ram:
        _add_crontab(box, _crontab(time.time()), f"{ram}/stamps")
        wakes = quick_hour.measure(box, "--runtime", f"{ram}/runtime")
    intake = max(wakes)
    # The backup is stored twice: once it has lasted five minutes, and at its end.
    written = 24 * quick_hour.total(wakes).written + 2 * intake.written
    return Use(day.mean_bytes, day.cpu_seconds + (24 + 2) * intake.cpu_seconds, written)


def _print(days, late, ours):
    def lateness(name):
        times = late.get(name)
        return f"{statistics.median(times) * 1000:.0f}, {max(times) * 1000:.0f}" if times else ""

    header = ["", "Mean memory, MiB", "CPU, seconds", "Written, MiB", "Lateness: median and worst, ms"]
    rows = [
        (name, f"{mib(memory):.1f}", f"{cpu:.1f}", f"{mib(written):.1f}", lateness(name))
        for name, (memory, cpu, written) in days.items()
    ]
    report.print_table("A router's day", header, rows)
    names = {"plain": "Ordinary", "backup": "With the backup running", "visit": "During a visit"}
    rows = [
        (names[kind], f"{mib(use.mean_bytes):.1f}", f"{use.cpu_seconds * 1000:.0f}")
        for kind, use in ours.items()
    ]
    report.print_table("Two minutes of that day", ["", "Mean memory, MiB", "CPU, ms"], rows)
