"""One harmless crontab under both BusyBox crond and edgeconsole, seen only from outside."""

import fcntl
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import sysconfig
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager

import edgeconsole
from tests.support.box import Box
from tests.support.waiting import wait_until
from tests.trials.dead_mount import dead_mount
from tests.trials.disk_mounts import Disk

OURS, CROND = "ours", "crond"
# Waits for as long as the trial holds the gate, and so never outlives it.
HANG = "flock -s {root}/gate true"


def sleep_until(moment):
    time.sleep(max(0, moment - time.time()))


class Pair:
    """`jobs` maps names to commands. Each job is due every minute, and first marks its start in a ledger."""

    def __init__(self, root, jobs, *, runtime_elsewhere=False, from_a_copy=False):
        root.mkdir()
        self.root, self.disk, self.ledger = root, Disk(root / "disk"), root / "ledger"
        self.box = Box(root)
        self.box.data = self.disk.path / "data"
        self.box.env["EDGECONSOLE_DATA"] = str(self.box.data)
        self._flags = ("--runtime", root / "runtime") if runtime_elsewhere else ()
        self._server_command = self.box.command
        self._crond = None
        if from_a_copy:
            shutil.copytree(os.path.dirname(edgeconsole.__file__), root / "library/edgeconsole")
            # Without `site`, or the server would fall back on the installed package.
            search_path = f"PYTHONPATH={root / 'library'}:{sysconfig.get_path('platlib')}"
            self._server_command = ["env", search_path, sys.executable, "-S", "-m", "edgeconsole"]
        for side in (OURS, CROND):
            (self.ledger / side).mkdir(parents=True)
        (root / "gate").touch()
        (root / "nas").mkdir()

        side = f'side={CROND}; [ -z "$EDGECONSOLE_RUN_ID" ] || side={OURS}'
        text = "".join(
            f"* * * * * {side}; : >{self.ledger}/$side/{name}.$$; {command.format(root=root)}\n"
            for name, command in jobs.items()
        )
        (self.disk.path / "crontabs").mkdir()
        (self.disk.path / "crontabs/root").write_text(text)
        (root / "crontab").write_text(text)
        report = self.box.json("import", "crontab", root / "crontab", "--dialect", "busybox", "--apply")
        self.task_ids = dict(zip(jobs, (task["taskId"] for task in report["tasks"]), strict=True))
        self.box.cli("task", "enable", "--all")

    def start(self):
        usual, self.box.command = self.box.command, self._server_command
        self.server = self.box.serve(*self._flags, console=False, doze_after=None)
        self.box.command = usual
        command = ["busybox", "crond", "-f", "-L", os.devnull, "-c", self.disk.path / "crontabs"]
        self._crond = subprocess.Popen(
            command, env={"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}, stdout=subprocess.DEVNULL
        )

    def stop(self):
        if self._crond:
            self._crond.kill()
            self._crond.wait()
        self.box.close()

    def starts(self, side, since):
        """How often each job started in each minute, counted from the moment `since`."""
        marks = ((mark.stem, mark.stat().st_mtime) for mark in (self.ledger / side).iterdir())
        # A file's time is read from a coarser clock, and may be a few milliseconds early.
        return Counter((name, int(at + 0.1 - since) // 60) for name, at in marks if at + 0.1 >= since)

    def concerns(self):
        report = json.loads(self.box.cli("status", "--json", check=False).stdout)
        return {concern["kind"] for concern in report.get("concerns", [])}

    # The mishaps. Each lasts for a `with` block.

    @contextmanager
    def jobs_hanging(self):
        with open(self.root / "gate") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            yield

    def mount_dead(self):
        return dead_mount(self.root / "nas")

    @contextmanager
    def disk_harmed(self, harm):
        # A file system that has a file open for writing cannot be made read-only.
        wait_until(self.server.is_dozing)
        with self.disk.harmed(harm):
            yield

    @contextmanager
    def database_held(self, begin):
        with closing(sqlite3.connect(self.box.data / "edgeconsole.db", timeout=30)) as connection:
            connection.execute(begin)
            connection.execute("SELECT count(*) FROM tasks").fetchall()
            yield

    @contextmanager
    def frozen(self):
        with ExitStack() as thaw:
            for process in (self.server.process, self._crond):
                process.send_signal(signal.SIGSTOP)
                thaw.callback(process.send_signal, signal.SIGCONT)
            yield

    @contextmanager
    def switched_off(self):
        self.stop()
        yield
        self.start()

    @contextmanager
    def package_missing(self):
        wait_until(self.server.is_dozing)
        (self.root / "library").rename(self.root / "away")
        yield
        (self.root / "away").rename(self.root / "library")
