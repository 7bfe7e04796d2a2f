"""Through each mishap, edgeconsole makes every start that BusyBox crond makes, and `status` names the mishap.

Each has its own box and crond, and all pass through the same real minutes. The quick size lasts for one
due time, so it asks only for the concerns that need no patience.
"""

import ctypes
import subprocess
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from typing import NamedTuple

from tests.support.waiting import wait_until
from tests.trials.beside_crond import CROND, HANG, OURS, Pair, sleep_until
from tests.trials.disk_mounts import in_own_mounts
from tests.trials.sizes import FULL, size

MINUTES = size(1, 4)
# A mishap begins this long before the first due time.
LEAD_SECONDS = 4
NAMED_WITHIN_SECONDS = 120
# The failure is stored at once, so that a database in trouble is noticed.
EVERYDAY_JOBS = {"tick": "true", "talk": "echo fine", "fail": "echo broken; exit 3"}
CLONE_NEWTIME = 0x80


class Mishap(NamedTuple):
    harm: Callable
    # One of these kinds of concern must name it. With none, there is nothing to tell.
    named_by: tuple[str, ...] = ()
    is_named_at_once: bool = False
    # Seconds from the first due time until there is something to name.
    onset: int = -LEAD_SECONDS
    # Seconds from the first due time, for a mishap that ends before the trial does.
    ends: int | None = None
    named_afterwards: str | None = None
    jobs: dict[str, str] = {}
    options: dict[str, bool] = {}
    # For a job that should work in the folder on which a mount will die.
    on_the_mount: str | None = None


DISK = ("database", "claims", "runtime")
ELSEWHERE = {"runtime_elsewhere": True}
MISHAPS = {
    "hogs": Mishap(Pair.jobs_hanging, jobs={f"hog-{n}": HANG for n in range(20)}),
    "crowd": Mishap(lambda pair: nullcontext(), jobs={f"job-{n}": "exec sleep 6" for n in range(200)}),
    "dead-mount": Mishap(
        Pair.mount_dead, ("stuck",), onset=60, jobs={"nas": "cd {root}/nas && ls"}, on_the_mount="nas"
    ),
    "full": Mishap(lambda pair: pair.disk_harmed("crammed"), DISK, True),
    "read-only": Mishap(lambda pair: pair.disk_harmed("read-only"), DISK, True),
    "reader": Mishap(lambda pair: pair.database_held("BEGIN"), ("database",)),
    "writer": Mishap(lambda pair: pair.database_held("BEGIN EXCLUSIVE"), ("database",)),
    "frozen": Mishap(Pair.frozen, ("overdue",), ends=size(2, 100), named_afterwards="missed"),
    "off": Mishap(Pair.switched_off, ("server_stopped",), True, ends=size(2, 100), named_afterwards="missed"),
    "no-package": Mishap(Pair.package_missing, ends=2, options={"from_a_copy": True}),
}
if FULL:
    MISHAPS |= {
        "hung": Mishap(Pair.jobs_hanging, ("stuck",), onset=60, jobs={"hung": HANG}),
        "full-with-runtime-elsewhere": MISHAPS["full"]._replace(options=ELSEWHERE),
        "read-only-with-runtime-elsewhere": MISHAPS["read-only"]._replace(options=ELSEWHERE),
    }


class Minutes:
    """Gives every box the same first due time, once all of them are ready."""

    def __init__(self):
        self._ready = threading.Barrier(len(MISHAPS), self._choose)

    def await_first(self):
        self._ready.wait()
        sleep_until(self._first - LEAD_SECONDS)
        return self._first

    def call_off(self):
        self._ready.abort()

    def _choose(self):
        self._first = (int(time.time()) + LEAD_SECONDS + 60) // 60 * 60


@in_own_mounts
def test_every_start_of_crond_is_made_and_every_mishap_is_named(tmp_path):
    # crond writes its process id there.
    subprocess.run(["mount", "-t", "tmpfs", "run", "/run"], check=True)
    seem_long_booted()
    minutes = Minutes()

    with ThreadPoolExecutor(len(MISHAPS)) as pool:
        trials = {
            name: pool.submit(run, tmp_path / name, mishap, minutes) for name, mishap in MISHAPS.items()
        }

    faults = []
    for name, trial in trials.items():
        if error := trial.exception():
            faults.append(f"{name}: {''.join(traceback.format_exception(error, limit=-2))}")
        else:
            print(f"{name}: {trial.result()}")
    assert not faults, "\n".join(faults)


def seem_long_booted():
    """With no disk to record a due time on, nothing starts in the first ten minutes after a boot."""
    if ctypes.CDLL(None).unshare(CLONE_NEWTIME) == 0:
        with open("/proc/self/timens_offsets", "w") as offsets:
            offsets.write("monotonic 3600 0\nboottime 3600 0\n")


def run(root, mishap, minutes):
    with ExitStack() as cleanup:
        try:
            pair = prepare(root, mishap, cleanup)
        except BaseException:
            minutes.call_off()
            raise
        first = minutes.await_first()
        last = first + (MINUTES - 1) * 60
        with ExitStack() as harm:
            harm.enter_context(mishap.harm(pair))
            if mishap.ends is None:
                named_after = await_concern(pair, mishap, first)
            else:
                named_after = await_concern(pair, mishap, first, first + mishap.ends)
                sleep_until(first + mishap.ends)
                harm.close()
            sleep_until(last + 2)
            starts = compare_starts(pair, mishap, first)
        if FULL and mishap.named_afterwards:
            assert mishap.named_afterwards in pair.concerns()
        if mishap is MISHAPS["crowd"]:
            assert pair.concerns() == set()
        check_history(pair, first)
    return f"{starts} starts" + (f"; named after {named_after:.0f} s" if named_after else "")


def prepare(root, mishap, cleanup):
    pair = Pair(root, mishap.jobs | EVERYDAY_JOBS, **mishap.options)
    cleanup.callback(pair.stop)
    if mishap.on_the_mount:
        pair.box.cli("task", "edit", pair.task_ids[mishap.on_the_mount], "--workdir", root / "nas")
    pair.start()
    if FULL and "stuck" in mishap.named_by:
        for name in mishap.jobs:
            # One run gives the job a usual duration.
            pair.box.cli("task", "run", pair.task_ids[name], "--wait")
    return pair


def await_concern(pair, mishap, first, give_up=float("inf")):
    """Gives the seconds that it took."""
    if not mishap.named_by or not (FULL or mishap.is_named_at_once):
        return None
    onset = first + mishap.onset
    sleep_until(max(onset, first + 1))
    while not (kinds := pair.concerns()).intersection(mishap.named_by):
        assert time.time() < min(give_up, onset + NAMED_WITHIN_SECONDS), f"status names only {kinds}"
        time.sleep(3)
    return time.time() - onset


def compare_starts(pair, mishap, first):
    """Gives the number of starts that crond made."""
    if mishap.harm is not Pair.switched_off or FULL:
        # Otherwise a crond that did nothing would be easy to match.
        jobs = {*mishap.jobs, *EVERYDAY_JOBS}
        wait_until(lambda: {name for name, _ in pair.starts(CROND, first)} == jobs, pause=0.5)
        wait_until(lambda: ("tick", MINUTES - 1) in pair.starts(CROND, first), pause=0.5)

    def lacking():
        # There crond hangs in the job's `cd`, and our run before its shell starts.
        return [
            start
            for start in pair.starts(CROND, first) - pair.starts(OURS, first)
            if start[0] != mishap.on_the_mount
        ]

    with suppress(AssertionError):
        wait_until(lambda: not lacking(), pause=0.5)
    assert not lacking(), f"{len(lacking())} starts were not made, such as {lacking()[:3]}"
    assert max(pair.starts(OURS, first).values(), default=1) == 1, "a job started twice in one minute"
    return pair.starts(CROND, first).total()


def check_history(pair, first):
    """What ran during the mishap is on record once it is over."""
    started = sum(count for (name, _), count in pair.starts(OURS, first).items() if name == "tick")

    def recorded():
        runs = pair.box.json("task", "runs", pair.task_ids["tick"])
        return sum(run["status"] == "succeeded" and run["createdAtMs"] >= first * 1000 for run in runs)

    wait_until(lambda: recorded() >= started, seconds=60, pause=2)
