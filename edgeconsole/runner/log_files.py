"""The folder of logs: where each is, and which go when it is full."""

from __future__ import annotations

import os
from contextlib import suppress

from edgeconsole.runner.records import Attempt, Plain, Run

# Even a one-line log takes a whole block of flash or page of tmpfs.
_BLOCK_BYTES = 4096
# Touched whenever logs are dropped, or turn out to have gone with a reboot.
RETIRED_MARK = "retired"
# A task's prefix with this ending is a link to the log of its last failure.
_FAILURE_LINK = ".failure"
GAP_OPENING, GAP_CLOSING = b"\n[edgeconsole: ", b" bytes left out]\n"


class LogFile(Plain):
    name: str
    size: int
    written_at_ns: int

    @property
    def prefix(self) -> str:
        return self.name.partition("-")[0]


def name_of(run: Run, attempt: Attempt) -> str:
    return f"{run.log_prefix}-{attempt.id}.log"


def path_of(folder: str, run: Run, attempt: Attempt) -> str:
    return os.path.join(folder, name_of(run, attempt))


def gap_note(left_out: int) -> bytes:
    """What stands between the head and the tail of a log whose middle was not kept."""
    return b"%s%d%s" % (GAP_OPENING, left_out, GAP_CLOSING) if left_out else b""


def in_blocks(size: int) -> int:
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES


def remove(folder: str, run: Run, attempts: list[Attempt] | None = None) -> None:
    for attempt in attempts or run.attempts:
        # Whatever a read-only folder keeps now is counted, and dropped, by the budget later.
        with suppress(OSError):
            os.unlink(path_of(folder, run, attempt))


def keep_as_last_failure(folder: str, run: Run) -> None:
    link = os.path.join(folder, f"{run.log_prefix}{_FAILURE_LINK}")
    with suppress(OSError):
        os.unlink(link)
    with suppress(OSError):
        if run.attempt.log_bytes:
            os.symlink(name_of(run, run.attempt), link)


def is_ours(name: str) -> bool:
    is_numbered = name.replace(".", "-").partition("-")[0].isdecimal()
    return name == RETIRED_MARK or (is_numbered and name.endswith((".log", _FAILURE_LINK)))


def make_folder(folder: str) -> None:
    """Never the folder above it, which may be the mount point of a disk that is away."""
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)


def mark_retired(folder: str) -> None:
    with suppress(OSError), open(os.path.join(folder, RETIRED_MARK), "wb"):
        pass


def listing(folder: str) -> list[LogFile]:
    found = []
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".log") and is_ours(entry.name):
                with suppress(FileNotFoundError):
                    facts = entry.stat()
                    found.append(LogFile(entry.name, in_blocks(facts.st_size), facts.st_mtime_ns))
    return found


def drop(folder: str, logs: list[LogFile], excess: int, live_names: set[str]) -> int:
    """Free `excess` bytes if there are that many, and give how many were.

    The task that holds the most pays first, with its oldest log. Last failures go after all other logs.
    """
    held: dict[str, int] = {}
    candidates = []
    # Newest first, so that each log is ranked by what its task would still hold with it.
    for log in sorted(logs, key=lambda log: (log.name not in live_names, -log.written_at_ns)):
        held[log.prefix] = held.get(log.prefix, 0) + log.size
        if log.name not in live_names:
            candidates.append((-held[log.prefix], log.written_at_ns, log.name, log.size))
    failures = set()
    for prefix in held:
        with suppress(OSError):
            failures.add(os.readlink(os.path.join(folder, prefix + _FAILURE_LINK)))
    freed = 0
    for _, _, name, size in sorted(candidates, key=lambda candidate: (candidate[2] in failures, candidate)):
        if freed >= excess:
            break
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(folder, name))
        freed += size
    if freed:
        mark_retired(folder)
    return freed
