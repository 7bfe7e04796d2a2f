"""One running attempt: its process, its output, its timeout, and stopping it."""

from __future__ import annotations

import fcntl
import os
import time

from edgeconsole import clock
from edgeconsole.runner import launch, processes
from edgeconsole.runner.log_writer import LogWriter
from edgeconsole.runner.records import Job, Run
from edgeconsole.runner.signal_calls import signal
from edgeconsole.runner.steps import Outcome

GRACE_SECONDS = 5.0
# A process that waits for a dead disk outlives even KILL. Its run ends without it.
_GIVE_UP_SECONDS = 1.0
# Nothing announces that a stopped run's last process has ended, so they are looked for this often.
_CHECK_SECONDS = 0.05
_CHUNK_BYTES = 65536
_RETRY_AFTER = b"retry-after: "
_LET_GO = (
    b"edgeconsole: this run stops the service. It goes on, but its further output and result are not kept.\n"
)


class LiveAttempt:
    def __init__(self, run: Run, job: Job, pid: int, output: int, log: LogWriter) -> None:
        self.run, self.job, self.pid = run, job, pid
        self.output: int | None = output
        self.outcome: Outcome | None = None
        # From waitpid, with a signal as a negative number.
        self.status: int | None = None
        # The word of a child that could not become the command, or "status_lost".
        self.error: str | None = None
        self.started_at = self.heard_at = time.monotonic()
        self.stop_reason: str | None = None
        self._log, self._pipe = log, f"pipe:[{os.fstat(output).st_ino}]"
        self._timeout_at = self.started_at + job.timeout_ms / 1000 if job.timeout_ms else None
        self._stopped_at_ms = 0
        self._kill_at = self._check_at = 0.0
        self._left: dict[int, int] | None = None
        self._bad_texts = [text.encode() for text in job.fail_on]
        self._has_said_bad_text = False
        # Enough of the output to find a text that two reads divide.
        self._recent = b""

    def read_output(self) -> int:
        """Move one piece of output to the log, and give its size."""
        if self.output is None:
            return 0
        try:
            chunk = os.read(self.output, _CHUNK_BYTES)
        except BlockingIOError:
            return 0
        if not chunk:
            os.close(self.output)
            self.output = None
            return 0
        self.heard_at, joined = time.monotonic(), self._recent + chunk
        self._has_said_bad_text |= any(text in joined for text in self._bad_texts)
        self._recent = joined[-max([64, *map(len, self._bad_texts)]) :]
        self._log.write(chunk)
        return len(chunk)

    def stop(self, reason: str, grace_seconds: float = GRACE_SECONDS) -> None:
        """At the next `advance`, all that it started gets TERM, and what is left after the grace KILL."""
        kill_at = time.monotonic() + grace_seconds
        if self.stop_reason is not None:
            self._kill_at = min(self._kill_at, kill_at)
        elif self.status is None:
            self.stop_reason, self._stopped_at_ms = reason, clock.now_ms()
            self._timeout_at, self._kill_at = None, kill_at

    def next_deadline(self) -> float:
        """The monotonic time at which `advance` has something to do by itself."""
        if self.stop_reason is not None:
            return self._check_at
        return min(filter(None, (self._timeout_at, self._log.flush_at)), default=float("inf"))

    def advance(self, table: processes.Table) -> None:
        now = time.monotonic()
        if self._timeout_at is not None and now >= self._timeout_at:
            self.stop("timeout")
        if self._log.flush_at is not None and now >= self._log.flush_at:
            self._log.flush()
        if self.stop_reason is None:
            if self.status is not None:
                self._conclude()
        elif now >= self._check_at:
            self._check_at, is_first_look = now + _CHECK_SECONDS, self._left is None
            self._left = table.started_by(self.run, self._left or {}, self._pipe)
            is_shutdown = is_first_look and self.stop_reason == "shutdown"
            if is_shutdown and any(map(processes.is_stopping_the_service, self._left)):
                self._let_go()
                return
            if now >= self._kill_at:
                processes.send(self._left, signal.SIGKILL)
            elif is_first_look:
                processes.send(self._left, signal.SIGTERM, self.pid)
            if (self.status is not None and not self._left) or now >= self._kill_at + _GIVE_UP_SECONDS:
                self._conclude()

    def _let_go(self) -> None:
        """The run is what stops us, and must live to start the service again."""
        self.read_output()
        self._log.write(_LET_GO)
        self.stop_reason, self.error = None, "status_lost"
        self._conclude()

    def _conclude(self) -> None:
        # Whatever the command wrote fits in the pipe. Anything past that is from a child that it left.
        unread = 0 if self.output is None else fcntl.fcntl(self.output, fcntl.F_GETPIPE_SZ)
        while unread >= 0 and (size := self.read_output()):
            unread -= size
        if self.output is not None:
            launch.discard_from_now_on(self.output)
            self.output = None
        self._log.close()
        status = None if self.error else self.status
        is_bad_text_all = self._has_said_bad_text and status in self.job.ok_exit and not self.stop_reason
        wait = self._recent.rstrip().rpartition(b"\n")[2].partition(_RETRY_AFTER)[2]
        self.outcome = Outcome(
            finished_at_ms=clock.now_ms(),
            exit_code=status if status is not None and status >= 0 else None,
            signal=_signal_name(-status) if status is not None and status < 0 else None,
            error="fail_on" if is_bad_text_all else self.error,
            stop_reason=self.stop_reason,
            stopped_at_ms=self._stopped_at_ms,
            log_bytes=self._log.size,
            log_truncated=self._log.is_truncated,
            output_lost=self._log.has_lost_output,
            retry_after_ms=int(wait) * 1000 if wait.isdigit() and self.job.role == "alert" else 0,
        )

    @property
    def is_losing_output(self) -> bool:
        return self._log.has_lost_output


def _signal_name(number: int) -> str:
    from signal import Signals

    return next((known.name for known in Signals if known == number), f"SIG{number}")
