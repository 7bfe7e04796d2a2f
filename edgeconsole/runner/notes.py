"""Notes: what the runner has done and the database has yet to take in.

They are kept in memory, and copied to a file that is never synced, for readers and for after a crash. A note
replaces an earlier one about the same thing. Its writer and number let anyone take it in exactly once.
"""

from __future__ import annotations

import os
from contextlib import suppress

from edgeconsole.errors import Refusal
from edgeconsole.runner import frames, log_files
from edgeconsole.runner.records import FAILURES, Places, Run, TaskKey, run_from
from edgeconsole.store import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container, Mapping, Sequence
    from typing import Any

    # By kind and subject: the writer, the number and the content.
    Pending = dict[tuple[str, Any], tuple[bytes, int, Any]]

_SLACK_BYTES = 256 * 1024


def read(paths: Sequence[str]) -> Pending:
    found: Pending = {}
    for path in paths:
        with suppress(OSError), open(path, "rb") as file:
            # Anyone may make a folder where the spare one goes.
            if os.fstat(file.fileno()).st_uid in (os.geteuid(), os.stat(os.path.dirname(paths[0])).st_uid):
                for record in frames.unpack(file.read())[0]:
                    found |= record
    return found


def untaken(pending: Pending, taken: Mapping[bytes, int]) -> Pending:
    return {key: note for key, note in pending.items() if note[1] > taken.get(note[0], 0)}


def surplus_runs(pending: Pending, kept: int, stored_ids: Container[str]) -> list[Run]:
    """The finished runs that newer ones would push out of the history. A task's last failure stays."""
    surplus = []
    counts: dict[TaskKey, int] = {}
    has_failed: set[TaskKey] = set()
    for (kind, _), note in reversed(pending.items()):
        if kind == "run" and (run := run_from(note[2])).finished_at_ms is not None:
            counts[run.key] = counts.get(run.key, 0) + 1
            if run.status in FAILURES and run.key not in has_failed:
                has_failed.add(run.key)
            elif counts[run.key] > kept and run.id not in stored_ids:
                surplus.append(run)
    return surplus


class Notes:
    def __init__(self, places: Places, is_folder_foreign: Callable[[], bool] = bool) -> None:
        self.pending = read(places.notes)
        self.is_folder_foreign = is_folder_foreign
        # Whether the file is in the runtime folder, as it should be.
        self.is_in_place = True
        # The runs that the database has as unfinished, and must be told the end of.
        self.stored_ids: set[str] = set()
        self._places = places
        self._writer, self._number = os.urandom(6), 0
        self._unwritten: Pending = {}
        # The file that holds all that is pending, and its size. Without one, the next flush writes one.
        self._file: tuple[str, int] | None = None
        self._rewrite_at_bytes = _SLACK_BYTES

    def add(self, kind: str, subject: Any, content: Any) -> None:
        self._number += 1
        self.pending[kind, subject] = self._unwritten[kind, subject] = (self._writer, self._number, content)

    def contents(self, kind: str) -> list[Any]:
        return [note[2] for key, note in self.pending.items() if key[0] == kind]

    def drop_taken(self, taken: Mapping[bytes, int]) -> None:
        if len(left := untaken(self.pending, taken)) < len(self.pending):
            self.pending = left
            self.rewrite()

    def flush(self) -> None:
        if self._unwritten and not self._append():
            self.rewrite()

    def rewrite(self) -> None:
        # The database would keep no more either, and it may be away for months.
        for run in surplus_runs(self.pending, self._places.runs_kept_per_task, self.stored_ids):
            del self.pending["run", run.id]
            log_files.remove(self._places.logs, run)
        content = frames.pack(self.pending) if self.pending else b""
        self._file, self._unwritten, self.is_in_place = None, {}, False
        self._rewrite_at_bytes = 2 * len(content) + _SLACK_BYTES
        usual, spare = self._places.notes
        is_unusable = os.path.dirname(usual) == self._places.data and self.is_folder_foreign()
        for path in (spare,) if is_unusable else (usual, spare):
            with suppress(OSError, Refusal):
                if path == spare:
                    files.make_private_folder(os.path.dirname(spare))
                files.replace_file(path, content, durable=False)
                self._file, self.is_in_place = (path, len(content)), path == usual
                break
        if self.is_in_place:
            with suppress(OSError):
                os.unlink(spare)
                os.rmdir(os.path.dirname(spare))

    def _append(self) -> bool:
        if self._file is None or self._file[1] > self._rewrite_at_bytes:
            return False
        path, size = self._file
        record = frames.pack(self._unwritten)
        with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_APPEND), "ab", buffering=0) as file:
            if file.tell() == size and file.write(record) == len(record):
                self._file, self._unwritten = (path, size + len(record)), {}
                return True
        return False
