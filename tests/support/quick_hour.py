"""What a real server writes in an hour, learnt in seconds: whenever it dozes, its clocks are moved on."""

import os
import re
import select
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tests.support import measures

# The server's own script runs in it. Each wait of that script is handed to us.
_SHELL = """#!/bin/bash
read() {{
    if [ "$1" != -t ] || [ "$2" = 0 ]; then builtin read "$@"; return; fi
    echo "$2" >"{waits}"
    builtin read _ <"{resumes}"
}}
script=$2
shift 3
eval "$script"
"""
_WRITES = ("write", "pwrite64", "writev", "pwritev", "pwritev2")
_SYNCS = ("fsync", "fdatasync", "sync_file_range", "syncfs")
_CALL = re.compile(r"^\d+ +(\w+)\(\d+<([^>]*)>.* = (\d+)$", re.MULTILINE)


class Cost(NamedTuple):
    """Of one wake. The bytes and syncs are those in the data folder."""

    written: int
    syncs: int
    # As the kernel charges them to the server, and as they reach the device with the file system's own.
    block_bytes: int
    device_bytes: int
    cpu_seconds: float


def total(costs):
    return Cost(*map(sum, zip(*costs, strict=True)))


class _QuickServer:
    def __init__(self, box, flags):
        self._clock, self._trace = box.root / "clock", box.root / "trace"
        self._offset = 0.0
        self._clock.write_text("+0\n")
        pipes = {name: box.root / name for name in ("waits", "resumes")}
        for path in pipes.values():
            os.mkfifo(path)
        self._waits, self._resumes = (os.open(path, os.O_RDWR) for path in pipes.values())
        shell = box.root / "quick-shell"
        shell.write_text(_SHELL.format_map(pipes))
        shell.chmod(0o755)
        [library] = Path("/usr/lib").glob("*/faketime/libfaketime.so.1")
        # With -D, the process that we start is still the server.
        prefix = ["strace", "-Dfy", "--seccomp-bpf", "-s0", "-o", self._trace, "-e", "signal=none"]
        prefix += ["-e", "trace=" + ",".join(_WRITES + _SYNCS), "env", f"LD_PRELOAD={library}"]
        prefix += [f"FAKETIME_TIMESTAMP_FILE={self._clock}", "FAKETIME_NO_CACHE=1", "NO_FAKE_STAT=1"]
        self._server = box.serve("--doze-shell", shell, *flags, console=False, doze_after=None, prefix=prefix)
        self._data, self._read_bytes = box.data.resolve(), 0
        self._await_doze()

    @property
    def now(self):
        return time.time() + self._offset

    def skip_wait(self):
        """To late in the wait's last second, which the server would otherwise spend awake."""
        self._offset = int(self.now) + self._wait_seconds + 0.95 - time.time()
        self._clock.write_text(f"+{self._offset:.3f}\n")
        os.write(self._resumes, b"\n")
        self._await_doze()

    def new_calls(self):
        """The bytes written and the syncs made in the data folder since the last time."""
        text = self._trace.read_text()[self._read_bytes :]
        self._read_bytes += len(text)
        calls = [
            (name, int(size))
            for name, path, size in _CALL.findall(text)
            if Path(path).is_relative_to(self._data)
        ]
        return sum(size for name, size in calls if name in _WRITES), sum(name in _SYNCS for name, _ in calls)

    def block_bytes(self):
        return int(re.search(r"\nwrite_bytes: (\d+)", Path(f"/proc/{self._server.pid}/io").read_text())[1])

    def cpu_seconds(self):
        return measures.own_cpu_seconds(self._server.pid)

    def close(self):
        self._server.kill()
        os.close(self._waits)
        os.close(self._resumes)
        # libfaketime cleans up at exit, and so never in a process that execs.
        for name in ("faketime_shm", "sem.faketime_sem"):
            Path(f"/dev/shm/{name}_{self._server.pid}").unlink(missing_ok=True)

    def _await_doze(self):
        assert select.select([self._waits], [], [], 60)[0], self._server.log()
        self._wait_seconds = int(os.read(self._waits, 100))


def measure(box, *flags, device_bytes=lambda: 0):
    """The cost of each wake. `box` has a task for every minute. `device_bytes` reads the disk's counter."""
    with closing(_QuickServer(box, flags)) as server:
        # Past the first start's work.
        began = (server.now // 60 + 2) * 60
        _wakes_until(server, began, device_bytes)
        wakes = _wakes_until(server, began + 3600, device_bytes)
        with box.store() as store:
            newest_stored_ms = store.value("SELECT max(created_at_ms) FROM runs")
            failures = store.value("SELECT count(*) FROM runs WHERE status != 'succeeded'")
    assert newest_stored_ms > began * 1000, "the database never took the runs in"
    assert not failures
    return wakes


def _wakes_until(server, last_due, device_bytes):
    wakes = []
    while server.now < last_due:
        blocks, device, cpu = server.block_bytes(), device_bytes(), server.cpu_seconds()
        server.skip_wait()
        spent = (server.block_bytes() - blocks, device_bytes() - device, server.cpu_seconds() - cpu)
        wakes.append(Cost(*server.new_calls(), *spent))
    return wakes
