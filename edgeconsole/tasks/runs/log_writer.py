"""Writing an attempt's output: its start and its end are kept, and a full disk never stops it."""

import errno
import os
import time
from contextlib import suppress

from edgeconsole.store.folder import Folder
from edgeconsole.tasks.runs import logs
from edgeconsole.tasks.runs.masking import Masker

TAIL_BYTES = 16384
# Past the head, the end is rewritten in place. This spares the flash under a flood of output.
TAIL_FLUSH_SECONDS = 2.0
# The database may be on the same disk, and no run can start or end unless it can be written.
RESERVE_BYTES = 256 * 1024


class Budget:
    """Keeps all logs together within the profile's limit, and keeps them from filling their disk."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.live_paths: set[str] = set()
        self._used: int | None = None

    def spend(self, size: int, keep_free: int) -> None:
        """Make room by dropping old logs. Raises OSError if less than `keep_free` would be left."""
        if (lacking := size + keep_free - self._free_bytes()) > 0:
            self._used = logs.drop_oldest(
                self.folder, logs.used_bytes(self.folder) - lacking, self.live_paths
            )
            if size + keep_free > self._free_bytes():
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        limit = self.folder.profile.all_logs_bytes
        if self._used is None:
            self._used = logs.used_bytes(self.folder)
        if self._used + size > limit:
            # Going well below the limit means that the folder is not listed again for each run.
            self._used = logs.drop_oldest(self.folder, limit * 9 // 10 - size, self.live_paths)
        self._used += size

    def _free_bytes(self) -> int:
        disk = os.statvfs(self.folder.logs)
        blocks = disk.f_bavail if os.geteuid() else disk.f_bfree
        # ramfs has no size to report.
        return blocks * disk.f_frsize if disk.f_blocks else 1 << 62


class LogWriter:
    def __init__(self, path: str, budget: Budget, masker: Masker) -> None:
        self._path, self._budget, self._masker = path, budget, masker
        self._head_limit = budget.folder.profile.log_head_bytes
        self._descriptor: int | None = None
        self._head_bytes = 0
        self._tail = b""
        self._left_out = 0
        self._has_failed = False
        self.size = 0
        self.flush_at: float | None = None
        budget.live_paths.add(path)

    @property
    def is_truncated(self) -> bool:
        return self._left_out > 0 or self._has_failed

    def write(self, chunk: bytes, *, is_last: bool = False) -> None:
        data = self._masker.feed(chunk, is_last=is_last)
        head = data[: self._head_limit - self._head_bytes]
        if head:
            if self._put(head, self._head_bytes, RESERVE_BYTES + 2 * TAIL_BYTES):
                self._head_bytes += len(head)
                data = data[len(head) :]
            else:
                # The disk is as good as full. The end stays in memory, as there may be room for that.
                self._head_limit = self._head_bytes
        if data:
            joined = self._tail + data
            self._tail = joined[-TAIL_BYTES:]
            self._left_out += len(joined) - len(self._tail)
            self.flush_at = self.flush_at or time.monotonic() + TAIL_FLUSH_SECONDS

    def flush(self) -> None:
        self.flush_at = None
        if self._tail:
            self._has_failed = not self._put(
                logs.gap_note(self._left_out) + self._tail, self._head_bytes, RESERVE_BYTES
            )

    def close(self) -> None:
        self.write(b"", is_last=True)
        self.flush()
        self._budget.live_paths.discard(self._path)
        if self._descriptor is not None:
            with suppress(OSError):
                os.close(self._descriptor)

    def _put(self, data: bytes, offset: int, keep_free: int) -> bool:
        try:
            if self._descriptor is None:
                logs.make_folder(self._budget.folder)
            if (growth := logs.in_blocks(offset + len(data)) - logs.in_blocks(self.size)) > 0:
                self._budget.spend(growth, keep_free)
            if self._descriptor is None:
                self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
            written = os.pwrite(self._descriptor, data, offset)
            if offset + written < self.size:
                # The rest is from a write that a full disk cut short.
                os.ftruncate(self._descriptor, offset + written)
        except OSError:
            return False
        self.size = offset + written
        return written == len(data)
