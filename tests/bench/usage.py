"""Watching the memory and CPU of live processes, from outside."""

import os
import re
import signal
import statistics
import time
from contextlib import suppress
from pathlib import Path

from tests.support import measures
from tests.support.server import memory_of

_SAMPLE_SECONDS = 0.05


def held_bytes(pid):
    return memory_of(pid)[0] + measures.handover_bytes(pid)


def mean_memory(pids, is_over):
    """Of each process, from now until `is_over()`."""
    samples = {pid: [] for pid in pids}
    while not is_over():
        for pid in pids:
            # In the middle of an exec there is nothing to read.
            with suppress(ProcessLookupError):
                samples[pid].append(held_bytes(pid))
        time.sleep(_SAMPLE_SECONDS)
    return {pid: statistics.mean(sizes) for pid, sizes in samples.items()}


def disk_bytes(pid):
    """What it and its children have left for any disk to write. Files on tmpfs do not count."""
    return int(re.search(r"\nwrite_bytes: (\d+)", Path(f"/proc/{pid}/io").read_text())[1])


def kill_for_childrens_cpu(pid):
    """While a process lives, Linux gives its children's CPU only in ticks of 10 ms."""
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    own = measures.own_cpu_seconds(pid)
    used = os.wait4(pid, 0)[2]
    return used.ru_utime + used.ru_stime - own


def sleep_until(moment):
    time.sleep(max(0, moment - time.time()))
