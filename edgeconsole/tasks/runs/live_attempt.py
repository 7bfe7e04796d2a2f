"""One running attempt: its process, its output, its timeout, and stopping it."""

import fcntl
import os
import signal
import subprocess
import time
from contextlib import suppress

import apsw

from edgeconsole import clock
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, revisions
from edgeconsole.tasks.runs import launch, leftovers, logs
from edgeconsole.tasks.runs.history import Run
from edgeconsole.tasks.runs.lifecycle import Outcome
from edgeconsole.tasks.runs.log_writer import Budget, LogWriter
from edgeconsole.tasks.runs.masking import Masker

GRACE_SECONDS = 5.0
# Nothing announces that a process group has emptied, so a stopping one is looked at this often.
_GROUP_CHECK_SECONDS = 0.02
_CHUNK_BYTES = 65536


class LiveAttempt:
    def __init__(self, store: Store, run: Run, budget: Budget) -> None:
        self.run = run
        self.outcome: Outcome | None = None
        self.output: int | None = None
        self.process: subprocess.Popen[bytes] | None = None
        self._folder = store.folder
        self._retries = 0
        self._timeout_at: float | None = None
        self._kill_at: float | None = None
        self._stop_reason: str | None = None
        self._stopped_at_ms = 0
        try:
            self._start(store, budget)
        except (launch.LaunchError, OSError, apsw.Error) as error:
            word = error.args[0] if isinstance(error, launch.LaunchError) else "start_failed"
            self.outcome = Outcome(error=word, retries=self._retries, finished_at_ms=clock.now_ms())

    def _start(self, store: Store, budget: Budget) -> None:
        run = self.run
        definition = revisions.get(store, run.project, run.task_id, run.revision).definition
        config = commands.parse(definition.spec.config)
        self._retries = config.retries
        variables, hidden = launch.task_variables(store, run.project, config)
        ours, theirs = os.pipe()
        try:
            self.process = launch.start(run, config, variables, theirs)
        except launch.LaunchError:
            os.close(ours)
            raise
        finally:
            os.close(theirs)
        os.set_blocking(ours, False)
        self.output = ours
        self._log = LogWriter(logs.path_of(self._folder, run, run.attempt), budget, Masker(hidden))
        if config.timeout_ms:
            self._timeout_at = time.monotonic() + config.timeout_ms / 1000
        leftovers.remember(self._folder, run, self.process.pid)

    def read_output(self) -> int:
        """Move one piece of output to the log, and give its size."""
        if self.output is None:
            return 0
        try:
            chunk = os.read(self.output, _CHUNK_BYTES)
        except BlockingIOError:
            return 0
        if chunk:
            self._log.write(chunk)
        else:
            os.close(self.output)
            self.output = None
        return len(chunk)

    def stop(self, reason: str, grace_seconds: float = GRACE_SECONDS) -> None:
        """Send TERM to the group now, and KILL to what is left of it after the grace."""
        if self.outcome is not None or self.process is None:
            return
        kill_at = time.monotonic() + grace_seconds
        if self._stop_reason is not None:
            self._kill_at = self._kill_at and min(self._kill_at, kill_at)
        elif self.process.returncode is None:
            self._stop_reason, self._stopped_at_ms = reason, clock.now_ms()
            self._timeout_at, self._kill_at = None, kill_at
            self._signal_group(signal.SIGTERM)

    def next_deadline(self) -> float | None:
        """The monotonic time at which `advance` has something to do by itself."""
        if self.outcome is not None or self.process is None:
            return None
        if self.process.returncode is not None:
            return time.monotonic() + _GROUP_CHECK_SECONDS
        return min(filter(None, (self._timeout_at, self._kill_at, self._log.flush_at)), default=None)

    def advance(self) -> None:
        if self.outcome is not None or self.process is None:
            return
        now = time.monotonic()
        if self._timeout_at is not None and now >= self._timeout_at:
            self.stop("timeout")
        if self._kill_at is not None and now >= self._kill_at:
            self._kill_at = None
            self._signal_group(signal.SIGKILL)
        if self._log.flush_at is not None and now >= self._log.flush_at:
            self._log.flush()
        status = self.process.returncode
        if status is not None and (self._kill_at is None or not self._signal_group(0)):
            self._conclude(status)

    def _conclude(self, status: int) -> None:
        # Whatever the command wrote fits in the pipe. Anything past that is from a child that it left.
        unread = 0 if self.output is None else fcntl.fcntl(self.output, fcntl.F_GETPIPE_SZ)
        while unread >= 0 and (size := self.read_output()):
            unread -= size
        if self.output is not None:
            _discard_from_now_on(self.output)
            self.output = None
        self._log.close()
        leftovers.forget(self._folder, self.run)
        self.outcome = Outcome(
            exit_code=status if status >= 0 else None,
            signal=_signal_name(-status) if status < 0 else None,
            stop_reason=self._stop_reason,
            stopped_at_ms=self._stopped_at_ms,
            log_bytes=self._log.size,
            log_truncated=self._log.is_truncated,
            retries=self._retries,
            finished_at_ms=clock.now_ms(),
        )

    def _signal_group(self, number: int) -> bool:
        assert self.process is not None
        try:
            os.killpg(self.process.pid, number)
        except OSError:
            return False
        return True


def _discard_from_now_on(pipe: int) -> None:
    """A service that the command left may hold the pipe. A closed one would kill it, a full one block it."""
    os.set_blocking(pipe, True)
    nowhere = subprocess.DEVNULL
    with suppress(OSError):
        sink = subprocess.Popen(
            ["/bin/cat"], stdin=pipe, stdout=nowhere, stderr=nowhere, cwd="/", env={}, start_new_session=True
        )
        # The scheduler reaps it. Without a status, Popen would go on waiting for an id that gets reused.
        sink.returncode = 0
    os.close(pipe)


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"SIG{number}")
