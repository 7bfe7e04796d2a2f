"""Finding, after a crash, the processes of the runs that it interrupted."""

import os
import signal
from contextlib import suppress

from edgeconsole.store import files
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.runs.history import Run


def boot_id() -> str:
    return files.read_bytes("/proc/sys/kernel/random/boot_id").decode().strip()


def remember(folder: Folder, run: Run, pid: int) -> None:
    # Not in the database: it matters only until the next boot, so it is not worth a synced write.
    with suppress(OSError), open(_path(folder, run), "w") as file:
        file.write(f"{pid} {boot_id()} {_started_at(pid)}")


def forget(folder: Folder, run: Run) -> None:
    with suppress(OSError):
        os.unlink(_path(folder, run))


def kill(folder: Folder, run: Run) -> None:
    """End the run's process group, which nobody watches any more, unless its id is now someone else's."""
    with suppress(OSError, ValueError):
        pid, boot, started_at = files.read_bytes(_path(folder, run)).decode().split()
        # Linux reuses no id while a group still has it, so a group without its leader is still ours.
        if boot == boot_id() and _started_at(int(pid)) in (started_at, None):
            os.killpg(int(pid), signal.SIGKILL)
    forget(folder, run)


def _started_at(pid: int) -> str | None:
    try:
        return files.read_bytes(f"/proc/{pid}/stat").rpartition(b")")[2].split()[19].decode()
    except (FileNotFoundError, ProcessLookupError):
        return None


def _path(folder: Folder, run: Run) -> str:
    return os.path.join(folder.logs, f"{run.sequence}.pid")
