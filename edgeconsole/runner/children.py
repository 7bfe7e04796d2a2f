"""The runner's child processes: launching an attempt, and collecting its end."""

from __future__ import annotations

import os
from contextlib import suppress

from edgeconsole import clock
from edgeconsole.faults import describe_fault
from edgeconsole.runner import launch, log_files, processes
from edgeconsole.runner.live_attempt import LiveAttempt
from edgeconsole.runner.log_writer import Budget, LogWriter
from edgeconsole.runner.masking import Masker
from edgeconsole.runner.plan import Plan
from edgeconsole.runner.records import Job, Places, Run
from edgeconsole.runner.steps import Outcome
from edgeconsole.store import files
from edgeconsole.text import warn


class Children:
    def __init__(self, places: Places, plan: Plan) -> None:
        self.live: dict[str, LiveAttempt] = {}
        # Kept, so that secrets still open while the data folder's disk is away.
        self.master_key = b""
        with suppress(OSError):
            self.master_key = files.read_bytes(places.key)
        self._plan, self._budget = plan, Budget(places)
        # Children that cannot become their command say why here.
        self._reports = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)

    @property
    def outputs(self) -> dict[int, LiveAttempt]:
        return {each.output: each for each in self.live.values() if each.output is not None}

    @property
    def descriptors(self) -> list[int]:
        return [*self._reports, *self.outputs]

    def launch(self, run: Run, job: Job, concern_kinds: str) -> Outcome | None:
        """Whatever goes wrong fails this run alone, with the outcome that is given."""
        try:
            self._launch(run, job, concern_kinds)
        except launch.LaunchError as error:
            return Outcome(clock.now_ms(), error=error.args[0])
        except Exception as error:
            if not isinstance(error, (OSError, MemoryError, ImportError)):
                warn(describe_fault(error))
            return Outcome(clock.now_ms(), error="start_failed")
        return None

    def reap(self) -> None:
        """Collect every child that has ended."""
        by_pid = {each.pid: each for each in self.live.values() if each.status is None}
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] in by_pid:
                    by_pid[ended[0]].status = os.waitstatus_to_exitcode(ended[1])
        with suppress(BlockingIOError):
            for pid, word in map(bytes.split, os.read(self._reports[0], 65536).splitlines()):
                if int(pid) in by_pid:
                    by_pid[int(pid)].error = word.decode()

    def notice_lost(self) -> bool:
        """After a doze: says whether the shell collected a child, and so lost its exit status."""
        self.reap()
        lost = False
        for each in self.live.values():
            try:
                if each.status is None:
                    os.waitid(os.P_PID, each.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            except ChildProcessError:
                each.status, each.error, lost = 0, "status_lost", True
        return lost

    def advance(self) -> list[tuple[Run, Outcome]]:
        """Give those that have ended. They stay in `live` until the caller has dealt with them."""
        table = processes.Table()
        for each in self.live.values():
            if each.run.cancel_reason is not None:
                each.stop(each.run.cancel_reason)
            if each.outcome is None:
                each.advance(table)
        return [(each.run, each.outcome) for each in self.live.values() if each.outcome is not None]

    def _launch(self, run: Run, job: Job, concern_kinds: str) -> None:
        variables, hidden = launch.variables_of(run, job, self._plan, self.master_key, concern_kinds)
        log = LogWriter(log_files.name_of(run, run.attempt), self._budget, Masker(hidden))
        ours, theirs = os.pipe()
        try:
            pid = launch.start(job, variables, theirs, self._reports[1])
        except BaseException:
            os.close(ours)
            raise
        finally:
            os.close(theirs)
        os.set_blocking(ours, False)
        self.live[run.id] = LiveAttempt(run, job, pid, ours, log)
        with suppress(OSError):
            run.attempt.process = processes.identity(pid)
