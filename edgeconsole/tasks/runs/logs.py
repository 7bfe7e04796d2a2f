"""Reading an attempt's log."""

import os

from msgspec import Struct

from edgeconsole import clock
from edgeconsole.runner import log_files
from edgeconsole.runner.records import Attempt, Run
from edgeconsole.store.folder import Folder


class Slice(Struct):
    start: int
    content: bytes
    total_bytes: int


class Retired(Struct):
    at_ms: int


def path_of(folder: Folder, run: Run, attempt: Attempt) -> str:
    return log_files.path_of(folder.logs, run, attempt)


def read(folder: Folder, run: Run, attempt: Attempt, offset: int, length: int) -> Slice | Retired:
    """Raises FileNotFoundError for a log that should exist, and was not dropped on purpose."""
    try:
        with open(path_of(folder, run, attempt), "rb", buffering=0) as file:
            total_bytes = os.fstat(file.fileno()).st_size
            start = min(offset, total_bytes)
            return Slice(start, os.pread(file.fileno(), min(length, total_bytes - start), start), total_bytes)
    except (FileNotFoundError, NotADirectoryError):
        # A run that prints nothing never makes a file.
        if not attempt.log_bytes:
            return Slice(0, b"", 0)
        if not os.path.isdir(folder.logs):
            return Retired(clock.now_ms())
        return Retired(os.stat(os.path.join(folder.logs, log_files.RETIRED_MARK)).st_mtime_ns // 1_000_000)


def split_tail(past_head: bytes) -> tuple[int, bytes]:
    """How many bytes were left out after a log's head, and the output that followed them."""
    number, closing, tail = past_head.removeprefix(log_files.GAP_OPENING).partition(log_files.GAP_CLOSING)
    if past_head.startswith(log_files.GAP_OPENING) and closing and number.isdigit() and len(number) < 20:
        return int(number), tail
    return 0, past_head


def used_bytes(folder: Folder) -> int:
    return sum(log.size for log in log_files.listing(folder.logs))
