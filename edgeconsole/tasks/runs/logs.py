"""The folder of log files: where each is, how one is read, and which go when it is full."""

import os
from collections.abc import Container
from contextlib import suppress

from msgspec import Struct

from edgeconsole import clock
from edgeconsole.store import files
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.runs.history import Attempt, Run

# Even a one-line log takes a whole block of flash or page of tmpfs.
_BLOCK_BYTES = 4096
# Holds the sequence number of the newest run whose log was dropped, and when that was.
_RETIRED_MARK = "retired"
_GAP_OPENING, _GAP_CLOSING = b"\n[edgeconsole: ", b" bytes left out]\n"


class Slice(Struct):
    start: int
    content: bytes
    total_bytes: int


class Retired(Struct):
    at_ms: int


def path_of(folder: Folder, run: Run, attempt: Attempt) -> str:
    return os.path.join(folder.logs, f"{run.sequence}-{attempt.id}.log")


def read(folder: Folder, run: Run, attempt: Attempt, offset: int, length: int) -> Slice | Retired:
    """Raises FileNotFoundError for a log that should exist, and was not dropped on purpose."""
    try:
        with open(path_of(folder, run, attempt), "rb", buffering=0) as file:
            total_bytes = os.fstat(file.fileno()).st_size
            start = min(offset, total_bytes)
            return Slice(start, os.pread(file.fileno(), min(length, total_bytes - start), start), total_bytes)
    except FileNotFoundError:
        # A run that prints nothing never makes a file.
        if not attempt.log_bytes:
            return Slice(0, b"", 0)
        mark = _read_mark(folder)
        if mark is not None and mark[0] < run.sequence:
            raise
        return Retired(clock.now_ms() if mark is None else mark[1])


def gap_note(left_out: int) -> bytes:
    """What stands between the head and the tail of a log whose middle was not kept."""
    return b"%s%d%s" % (_GAP_OPENING, left_out, _GAP_CLOSING) if left_out else b""


def split_tail(past_head: bytes) -> tuple[int, bytes]:
    """How many bytes were left out after a log's head, and the output that followed them."""
    number, closing, tail = past_head.removeprefix(_GAP_OPENING).partition(_GAP_CLOSING)
    if past_head.startswith(_GAP_OPENING) and closing and number.isdigit() and len(number) < 20:
        return int(number), tail
    return 0, past_head


def remove(folder: Folder, run: Run) -> None:
    for attempt in run.attempts:
        # Whatever a read-only folder keeps now is counted, and dropped, by the budget later.
        with suppress(OSError):
            os.unlink(path_of(folder, run, attempt))


def make_folder(folder: Folder) -> None:
    # One at a time, because makedirs gives its mode to the last folder only.
    for path in (folder.runtime, folder.logs):
        os.makedirs(path, 0o700, exist_ok=True)


def remove_all(folder: Folder) -> None:
    """Afterwards every log counts as retired. Files of other names are not ours."""
    for path in [*(path for _, path, _ in _listing(folder)), os.path.join(folder.logs, _RETIRED_MARK)]:
        with suppress(OSError):
            os.unlink(path)


def prepare(folder: Folder, last_sequence: int) -> None:
    """Make the folder. If it is new, as on tmpfs after a reboot, every earlier log counts as retired."""
    with suppress(OSError):
        make_folder(folder)
        if _read_mark(folder) is None:
            _write_mark(folder, last_sequence)


def used_bytes(folder: Folder) -> int:
    return sum(size for _, _, size in _listing(folder))


def drop_oldest(folder: Folder, down_to_bytes: int, live_paths: Container[str]) -> int:
    """Give how many bytes are in use afterwards."""
    listing = sorted(_listing(folder))
    used, newest_dropped = sum(size for _, _, size in listing), 0
    for sequence, path, size in listing:
        if used > down_to_bytes and path not in live_paths:
            files.remove(path)
            used, newest_dropped = used - size, sequence
    if newest_dropped:
        _write_mark(folder, max(newest_dropped, (_read_mark(folder) or (0, 0))[0]))
    return used


def in_blocks(size: int) -> int:
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES


def _listing(folder: Folder) -> list[tuple[int, str, int]]:
    found = []
    with suppress(FileNotFoundError), os.scandir(folder.logs) as entries:
        for entry in entries:
            sequence = entry.name.partition("-")[0]
            if entry.name.endswith(".log") and sequence.isdecimal():
                with suppress(FileNotFoundError):
                    found.append((int(sequence), entry.path, in_blocks(entry.stat().st_size)))
    return found


def _read_mark(folder: Folder) -> tuple[int, int] | None:
    try:
        sequence, at_ms = files.read_bytes(os.path.join(folder.logs, _RETIRED_MARK)).split()
        return int(sequence), int(at_ms)
    except (FileNotFoundError, ValueError):
        return None


def _write_mark(folder: Folder, sequence: int) -> None:
    content = f"{sequence} {clock.now_ms()}\n".encode()
    files.replace_file(os.path.join(folder.logs, _RETIRED_MARK), content, durable=False)
