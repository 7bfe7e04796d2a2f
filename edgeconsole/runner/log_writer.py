"""Writing an attempt's output: its start and its end are kept, and a full disk never stops it."""

from __future__ import annotations

import errno
import os
import time

from edgeconsole.runner import log_files
from edgeconsole.runner.masking import Masker
from edgeconsole.runner.records import Places
from edgeconsole.store import files

TAIL_BYTES = 16384
# Past the head, the end is rewritten in place. This spares the flash under a flood of output.
TAIL_FLUSH_SECONDS = 2.0
# The database may be on the same disk.
RESERVE_BYTES = 256 * 1024


class Budget:
    """Keeps all logs together within the profile's limit, and keeps them from filling their disk."""

    def __init__(self, places: Places) -> None:
        self.places = places
        # The size of each log that is being written.
        self.live: dict[str, int] = {}
        self._used: int | None = None

    def has_share_left(self, name: str) -> bool:
        """A live log cannot be dropped, so the copies of one task might otherwise push out all others'."""
        prefix = name.partition("-")[0] + "-"
        held = sum(size for other, size in self.live.items() if other.startswith(prefix))
        return held < max(self.places.all_logs_bytes // 4, self.places.log_head_bytes)

    def spend(self, size: int, keep_free: int) -> None:
        """Make room by dropping old logs. Raises OSError if less than `keep_free` would be left."""
        folder, limit = self.places.logs, self.places.all_logs_bytes
        lacking = size + keep_free - files.free_bytes(folder, with_reserve=True)
        if self._used is None or self._used + size > limit or lacking > 0:
            logs = log_files.listing(folder)
            self._used = sum(log.size for log in logs)
            # Going well below the limit means that the folder is not listed again for each run.
            excess = self._used + size - limit * 9 // 10 if self._used + size > limit else 0
            # Logs that cannot make up for a disk that something else has filled are not given up in vain.
            is_hopeless = lacking > sum(log.size for log in logs if log.name not in self.live)
            excess = max(excess, 0 if is_hopeless else lacking)
            if excess > 0:
                self._used -= log_files.drop(folder, logs, excess, set(self.live))
            if lacking > 0 and size + keep_free > files.free_bytes(folder, with_reserve=True):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._used += size


class LogWriter:
    def __init__(self, name: str, budget: Budget, masker: Masker) -> None:
        self.size = 0
        self.flush_at: float | None = None
        self._name, self._budget, self._masker = name, budget, masker
        self._head_limit = budget.places.log_head_bytes
        self._head_bytes = 0
        self._tail = b""
        self._left_out = 0
        self._is_head_cut = self._is_tail_unwritten = False

    @property
    def is_truncated(self) -> bool:
        return self._left_out > 0 or self._is_tail_unwritten

    @property
    def has_lost_output(self) -> bool:
        """Through a disk that took no writes, and not through the limit on a log's size."""
        return self._is_tail_unwritten or (self._is_head_cut and self._left_out > 0)

    def write(self, chunk: bytes, *, is_last: bool = False) -> None:
        data = self._masker.feed(chunk, is_last=is_last)
        if self._head_bytes and not self._budget.has_share_left(self._name):
            self._head_limit = self._head_bytes
        head = data[: self._head_limit - self._head_bytes]
        if head:
            if self._put(head, self._head_bytes, RESERVE_BYTES + 2 * TAIL_BYTES):
                self._head_bytes += len(head)
                data = data[len(head) :]
            else:
                # The disk is as good as full. The end stays in memory, as there may be room for that.
                self._head_limit, self._is_head_cut = self._head_bytes, True
        if data:
            joined = self._tail + data
            self._tail = joined[-TAIL_BYTES:]
            self._left_out += len(joined) - len(self._tail)
            self.flush_at = self.flush_at or time.monotonic() + TAIL_FLUSH_SECONDS

    def flush(self) -> None:
        self.flush_at = None
        if self._tail:
            ending = log_files.gap_note(self._left_out) + self._tail
            self._is_tail_unwritten = not self._put(ending, self._head_bytes, RESERVE_BYTES)

    def close(self) -> None:
        self.write(b"", is_last=True)
        self.flush()
        self._budget.live.pop(self._name, None)

    def _put(self, data: bytes, offset: int, keep_free: int) -> bool:
        """The file is opened each time, so that a run holds no descriptor but its pipe."""
        folder = self._budget.places.logs
        try:
            if not self.size:
                log_files.make_folder(folder)
            if (growth := log_files.in_blocks(offset + len(data)) - log_files.in_blocks(self.size)) > 0:
                self._budget.spend(growth, keep_free)
            descriptor = os.open(os.path.join(folder, self._name), os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                written = os.pwrite(descriptor, data, offset)
                if offset + written < self.size:
                    # The rest is from a write that a full disk cut short.
                    os.ftruncate(descriptor, offset + written)
            finally:
                os.close(descriptor)
        except OSError:
            return False
        self.size = self._budget.live[self._name] = offset + written
        return written == len(data)
