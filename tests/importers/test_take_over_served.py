"""A take-over that is killed between the crontab and the database, with a real server."""

import subprocess
import sys

import pytest

from tests.support.waiting import wait_until

KILLED_AFTER_THE_REWRITE = """
import os, sys
from edgeconsole.cli.main import main
from edgeconsole.importers.crontab import moves
rewrite = moves.rewrite
moves.rewrite = lambda *arguments: (rewrite(*arguments), os.kill(os.getpid(), 9))
moves.quiet_wait = lambda now, tasks: 0
main(["import", "crontab", sys.argv[1], "--dialect", "debian", "--take-over"])
"""


@pytest.mark.parametrize("state", ["stopped", "awake", "dozing"])
def test_the_server_finishes_a_take_over_that_was_killed(box, state):
    crontab = box.root / "jobs"
    crontab.write_text("@yearly /bin/true\n")
    if state != "stopped":
        server = box.serve(console=False, doze_after="never" if state == "awake" else None)
        wait_until(lambda: state == "awake" or server.is_dozing())

    cut = subprocess.run([sys.executable, "-c", KILLED_AFTER_THE_REWRITE, crontab], env=box.env)

    assert (cut.returncode, crontab.read_text()) == (-9, "#edgeconsole# @yearly /bin/true\n")
    if state == "stopped":
        assert not box.json("task", "list")[0]["enabled"]
        box.serve(console=False)
    wait_until(lambda: box.json("task", "list")[0].get("nextRunAtMs"))
