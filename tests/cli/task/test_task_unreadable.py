"""Starting and stopping by hand while the database cannot even be read."""

import os
from contextlib import closing

import apsw
import pytest

from edgeconsole.cli.task import runs
from edgeconsole.store.database import Store
from edgeconsole.tasks.runs import direct
from tests.cli.driving import in_process
from tests.support.waiting import wait_until


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(direct, "_PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(runs, "Store", lambda folder: Store(folder, patience_seconds=0.1))


def test_a_stop_reaches_the_server_and_a_refused_wait_starts_nothing(box, server, impatient, capfd):
    pid_file, mark = box.root / "pid", box.root / "mark"
    box.cli("task", "add", "long", "--shell", f"echo $$ >{pid_file}; exec sleep 60")
    box.cli("task", "add", "once", "--shell", f"touch {mark}")
    box.cli("task", "run", "long")
    pid = wait_until(lambda: pid_file.exists() and pid_file.read_text().strip())

    with closing(apsw.Connection(str(box.data / "edgeconsole.db"))) as holder:
        holder.set_busy_timeout(10_000)
        holder.execute("BEGIN EXCLUSIVE")
        refused = in_process(box, capfd)("task", "run", "once", "--wait")
        stopped = in_process(box, capfd)("task", "stop", "long")
        wait_until(lambda: not os.path.exists(f"/proc/{pid}"))

    assert (stopped.returncode, "told to stop any run of long" in stopped.stdout) == (0, True)
    assert refused.returncode == 1 and not mark.exists()
    assert box.cli("task", "runs", "once", "--json").stdout.strip() == "[]"
