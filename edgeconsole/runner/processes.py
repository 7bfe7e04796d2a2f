"""Finding all that an attempt has started, whichever group or session it has moved to."""

from __future__ import annotations

import os
from contextlib import suppress

from edgeconsole.runner.records import Plain, Run, boot_id
from edgeconsole.store import files


class Process(Plain):
    parent: int
    session: int
    started_at_tick: int


class Table:
    """The living processes of one moment. It is read on first use, and serves all the runs being stopped."""

    def __init__(self) -> None:
        self._all: dict[int, Process] | None = None
        self._variables: dict[int, set[bytes]] = {}

    def started_by(self, run: Run, known: dict[int, int], pipe: str = "") -> dict[int, int]:
        """Each id with its start time. `known` is an earlier answer, whose processes may be orphans now."""
        if self._all is None:
            pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()]
            self._all = {pid: process for pid in pids if pid != os.getpid() and (process := _read(pid))}
        leader, (boot, _, tick) = 0, (boot_id(), "", "0")
        if run.attempt.process is not None:
            leader, (boot, _, tick) = run.attempt.process[0], run.attempt.process[1].partition(" ")
        if boot != boot_id():
            return {}
        # Linux reuses no id while a session still has it, so a session without its leader is still ours.
        is_reused = leader in self._all and self._all[leader].started_at_tick != int(tick)
        marks = {f"EDGECONSOLE_RUN_ID={run.id}".encode(), b"EDGECONSOLE_ATTEMPT=%d" % run.attempt_number}
        found: dict[int, int] = {}
        # By age, so that a parent is judged before its children.
        for pid, process in sorted(self._all.items(), key=lambda item: (item[1].started_at_tick, item[0])):
            if process.started_at_tick >= int(tick) and (
                (leader and leader in (pid, process.session) and not is_reused)
                or known.get(pid) == process.started_at_tick
                or process.parent in found
                or marks <= self._variables_of(pid)
                or pipe in _outputs_of(pid)
            ):
                found[pid] = process.started_at_tick
        return found

    def _variables_of(self, pid: int) -> set[bytes]:
        if pid not in self._variables:
            self._variables[pid] = set()
            with suppress(OSError):
                self._variables[pid] = set(files.read_bytes(f"/proc/{pid}/environ").split(b"\0"))
        return self._variables[pid]


def identity(pid: int) -> tuple[int, str]:
    """What tells a child of ours from a later process with its id."""
    return pid, f"{boot_id()} {int(_fields(pid)[19])}"


def send(pids: dict[int, int], number: int, group: int | None = None) -> None:
    """`group` is signalled as a whole, which also reaches a process that is being forked just now."""
    if group is not None and pids:
        with suppress(OSError):
            os.killpg(group, number)
    for pid in pids:
        with suppress(OSError):
            if os.getpgid(pid) != group:
                os.kill(pid, number)


def is_stopping_the_service(pid: int) -> bool:
    """Whether it is OpenWrt's init script or systemctl, at work on edgeconsole."""
    with suppress(OSError):
        words = {os.path.basename(word) for word in files.read_bytes(f"/proc/{pid}/cmdline").split(b"\0")}
        return bool(words & {b"rc.common", b"systemctl"} and words & {b"edgeconsole", b"edgeconsole.service"})
    return False


def is_alive(process: tuple[int, str] | None) -> bool:
    with suppress(OSError):
        return process is not None and identity(process[0])[1] == process[1] and _read(process[0]) is not None
    return False


def _outputs_of(pid: int) -> list[str]:
    with suppress(OSError):
        return [os.readlink(f"/proc/{pid}/fd/{number}") for number in (1, 2)]
    return []


def _read(pid: int) -> Process | None:
    with suppress(OSError, IndexError):
        if (fields := _fields(pid))[0] != b"Z":
            return Process(int(fields[1]), int(fields[3]), int(fields[19]))
    return None


def _fields(pid: int) -> list[bytes]:
    return files.read_bytes(f"/proc/{pid}/stat").rpartition(b")")[2].split()
