"""What one routine run costs in writes, CPU and memory, with 100 tasks and their history stored."""

import os
import shutil
import statistics
import sys
import time
from contextlib import ExitStack

from edgeconsole.tasks.runs import history
from tests.bench import clients, disks, report, usage
from tests.bench.report import at_most, kib, mib
from tests.support import measures, quick_hour

_PERIOD_SECONDS = 3
_TIMED_RUNS = 10
_CHATTY = ("/bin/echo", "the line is up")


def measure(scratch):
    _writes(scratch)
    with clients.new_box(scratch / "memory") as box:
        measures.add_tasks(box, 100)
        measures.add_runs(box, 10)
        limit = measures.budgets()["memory"]["rss_running_a_job"]
        at_most("RSS while a scheduled job runs", mib(measures.running_bytes(box)), mib(limit), "MiB")
    with clients.new_box(scratch / "cpu") as box, disks.in_memory() as runtime:
        _cpu(box, runtime)


def _writes(scratch):
    cases = {
        "Runtime folder on tmpfs, as on OpenWrt": (True, _CHATTY),
        "Runtime folder in the data folder, a silent job": (False, ("/bin/true",)),
        "The same, and the job prints a line": (False, _CHATTY),
    }
    rows, limits = [], measures.budgets()["writes"]
    for number, (name, (is_on_tmpfs, command)) in enumerate(cases.items()):
        with ExitStack() as stack:
            box = stack.enter_context(clients.new_box(scratch / f"hour-{number}"))
            device_bytes = stack.enter_context(disks.ext4(box.data))
            flags = ("--runtime", stack.enter_context(disks.in_memory())) if is_on_tmpfs else ()
            measures.fill_for_routine(box, command=command)
            wakes = quick_hour.measure(box, *flags, device_bytes=device_bytes)
        written, syncs, blocks, device, _ = (each / 60 for each in quick_hour.total(wakes))
        intake = max(wakes)
        rows.append(
            (
                name,
                *(f"{kib(written):.2f}", f"{syncs:.2f}", f"{kib(blocks):.1f}", f"{kib(device):.1f}"),
                f"{kib(intake.written):.0f} KiB, {intake.syncs} syncs",
            )
        )
        if is_on_tmpfs:
            at_most(
                "Written to the data disk for a routine success",
                kib(written),
                kib(limits["bytes_per_run"]),
                "KiB",
            )
            at_most("Syncs for it", syncs, limits["syncs_per_run"], "syncs")
            block_limit = kib(limits["ext4_block_bytes_per_run"])
            at_most("The same in blocks on ext4, as charged to the server", kib(blocks), block_limit, "KiB")
            at_most("The same at the device, with ext4's own journal", kib(device), block_limit, "KiB")
    header = ["For each run of an hour", "KiB", "Syncs", "KiB of ext4 blocks", "KiB at the device"]
    header.append("The hourly intake, included")
    report.print_table("Written to the data disk", header, rows)


def _cpu(box, runtime):
    """The job's own CPU is counted too. Bare starts take turns with the runs."""
    measures.fill_for_routine(box, cron=f"*/{_PERIOD_SECONDS} * * * * *")
    server = box.serve(
        "--runtime", runtime, "--doze-shell", shutil.which("busybox"), console=False, doze_after=None
    )
    measures.await_doze(server)

    def await_next_run():
        time.sleep(_PERIOD_SECONDS + 0.2 - time.time() % _PERIOD_SECONDS)
        measures.await_doze(server)

    await_next_run()
    began, before, bare = time.time(), measures.own_cpu_seconds(server.pid), []
    for _ in range(_TIMED_RUNS):
        bare += [_bare_start_seconds(), _bare_start_seconds()]
        await_next_run()
    own = (measures.own_cpu_seconds(server.pid) - before) / round((time.time() - began) / _PERIOD_SECONDS)
    children = usage.kill_for_childrens_cpu(server.pid)
    with box.store() as store:
        runs = sum(run.trigger_id != "earlier" for run in history.latest(store, "default", "watchdog", -1))
    ours, bare = own + children / runs, statistics.mean(bare)
    name = f"CPU of a run from doze to doze ({ours * 1000:.1f} ms), against `python -I -S -c pass`"
    at_most(name, ours / bare, 3, "×")


def _bare_start_seconds():
    """After a pause, as a wake is: a start straight after another finds the processor's caches warm."""
    time.sleep(0.5)
    child = os.posix_spawn(sys.executable, [sys.executable, "-I", "-S", "-c", "pass"], {"LC_ALL": "C"})
    used = os.wait4(child, 0)[2]
    return used.ru_utime + used.ru_stime
