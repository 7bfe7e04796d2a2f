"""Printing a run's output as it grows: unchanged to a pipe, and harmless on a terminal."""

import codecs
import os
import re
import sys

from edgeconsole.cli import output, phrases
from edgeconsole.runner import concerns, log_files
from edgeconsole.store.database import Store
from edgeconsole.tasks.runs import history, logs
from edgeconsole.tasks.runs.history import Attempt, Run
from edgeconsole.text import visible

_CHUNK_BYTES = 65536
_ERRORS = {
    "file_not_found": "the program, or the interpreter on its #! line, was not found",
    "permission_denied": "permission to run the program was denied",
    "not_executable": "the file is not a program; a script needs a #! line",
    "directory_not_found": "the working directory was not found",
    "user_not_found": "the account to run it as was not found",
    "secret_unavailable": "one of its secrets is gone or unreadable",
    "environment_too_large": "its variables and arguments are too large",
    "start_failed": "the system could not start it",
    "interrupted": "interrupted by a crash, reboot or power cut",
    "fail_on": "it printed a text that --fail-on names",
    "status_lost": "its exit status is not known",
}
_OBSTACLES = {"task": "its task's earlier run", "ceiling": "other runs to end, as a ceiling is reached"}
_CANCELLATIONS = {"policy": "the task was disabled, paused or deleted", "shutdown": "edgeconsole was stopped"}
# A colour, which is kept, or a character that could move the cursor, retitle the window or reorder a line.
_SPECIAL = r"(\x1b\[[0-9;]{0,64}m)|[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]"
_UNFINISHED = r"(?:\r|\x1b(?:\[[0-9;]{0,64})?)\Z"


def describe_result(run: Run) -> str:
    attempt, obstacle = run.attempt, run.waiting_for or ""
    if run.due_times is not None:
        count, first_ms, last_ms = run.due_times
        times = (
            f"{phrases.counted(count, 'due time')}{' or more' * (last_ms is None)} from"
            if count > 1
            else "due"
        )
        reason = concerns.MISS_REASONS[attempt.error or ""]
        return f"{run.status} ({times} {output.local_time(first_ms)}; {reason})"
    details = [
        obstacle and f"waits for {_OBSTACLES.get(obstacle, obstacle.replace(':', ' '))}",
        _ERRORS.get(attempt.error, attempt.error) if attempt.error else "",
        f"exit {attempt.exit_code}" if attempt.exit_code else "",
        attempt.signal if run.status == "failed" else "",
        _CANCELLATIONS.get(run.cancel_reason or ""),
        f"attempt {run.attempt_number}" if len(run.attempts) > 1 else "",
        f"{phrases.counted(run.skipped_starts, 'start')} skipped meanwhile" if run.skipped_starts else "",
    ]
    status = "waiting to retry" if run.status == "retry_wait" else run.status.replace("_", " ")
    return f"{status} ({'; '.join(filter(None, details))})" if any(details) else status


class TerminalText:
    """Turns pieces of output into text that can do nothing to a terminal but colour it."""

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")("backslashreplace").decode
        self._held = ""
        self._is_coloured = False
        self._is_mid_line = False

    def feed(self, chunk: bytes, *, is_last: bool = False) -> str:
        text = self._held + self._decode(chunk, is_last)
        unfinished = None if is_last else re.search(_UNFINISHED, text)
        self._held = unfinished[0] if unfinished else ""
        # A progress bar's returns become lines, so that no output can cover an earlier one.
        text = text.removesuffix(self._held).replace("\r\n", "\n").replace("\r", "\n")
        if plain := re.sub(_SPECIAL, lambda found: "" if found[1] else "?", text):
            self._is_mid_line = not plain.endswith("\n")
        text = re.sub(_SPECIAL, self._replacement, text)
        if is_last:
            text += "\x1b[0m" * self._is_coloured + "\n" * self._is_mid_line
            self._is_coloured = self._is_mid_line = False
        return text

    def _replacement(self, found: re.Match[str]) -> str:
        self._is_coloured |= bool(found[1])
        return found[1] or visible(found[0])


class LogPrinter:
    """With `outlives_reader`, a closed pipe ends the printing only."""

    def __init__(self, store: Store, run: Run, *, outlives_reader: bool = False) -> None:
        self.run = run
        self._store = store
        self._outlives_reader = outlives_reader
        self._terminal = TerminalText() if sys.stdout.isatty() else None
        self._attempts_done = 0
        # How much of the attempt's output has been printed or passed over.
        self._position = 0

    def print_news(self) -> Run:
        """Print what the logs have gained, and give the run as it stood just before."""
        self.run = history.get(self._store, self.run.project, self.run.id)
        for attempt in self.run.attempts[self._attempts_done :]:
            self._print_attempt(attempt)
            if attempt.finished_at_ms is None:
                break
            self.end_output()
            if attempt.output_lost:
                output.hint("[some output is missing: the disk for logs was nearly full, or read-only]")
            self._attempts_done, self._position = self._attempts_done + 1, 0
            if attempt is not self.run.attempt or self.run.status == "retry_wait":
                output.hint(f"[attempt {self._attempts_done} failed; the run is tried again]")
        return self.run

    def end_output(self) -> None:
        self._write(b"", is_last=True)

    def _print_attempt(self, attempt: Attempt) -> None:
        head_bytes = self._store.profile.log_head_bytes
        is_plain_copy = attempt.finished_at_ms is not None and self._position <= head_bytes
        while is_plain_copy or self._position < head_bytes:
            length = _CHUNK_BYTES if is_plain_copy else min(_CHUNK_BYTES, head_bytes - self._position)
            chunk = self._read(attempt, self._position, length)
            if not chunk:
                return
            self._write(chunk)
            self._position += len(chunk)
        # Past its head, a live log holds only the latest output, rewritten in place.
        left_out, tail = logs.split_tail(self._read(attempt, head_bytes, _CHUNK_BYTES))
        missed = head_bytes + left_out - self._position
        self._write(log_files.gap_note(missed) + tail if missed > 0 else tail[-missed:])
        self._position = max(self._position, head_bytes + left_out + len(tail))

    def _read(self, attempt: Attempt, offset: int, length: int) -> bytes:
        try:
            found = logs.read(self._store.folder, self.run, attempt, offset, length)
        except FileNotFoundError:
            output.hint("[this log is gone: its file was deleted]")
            return b""
        if isinstance(found, logs.Retired):
            output.hint("[this log is gone: it was dropped to make room, or lost with a reboot]")
            return b""
        return found.content

    def _write(self, chunk: bytes, *, is_last: bool = False) -> None:
        if self._terminal is not None:
            chunk = self._terminal.feed(chunk, is_last=is_last).encode()
        try:
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            if not self._outlives_reader:
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
