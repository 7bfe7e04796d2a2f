"""What an import would store, worked out before anything is written."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

BOOT = "@reboot"


class Skipped(Struct, omit_defaults=True):
    """Something that is not carried over: a crontab's `line`, or a named `item`."""

    line: int | None
    reason: str
    item: str | None = None


class ImportedJob(Struct, kw_only=True):
    """A job, converted but not yet stored. `key` identifies it in a later import of the same source."""

    key: str
    # The task's id, but for a number that makes it unique.
    stem: str
    name: str
    description: str
    command: str
    config: dict[str, Any]
    schedules: list[str]
    labels: dict[str, str] = {}
    paused: bool = False
    notes: list[str] = []
    lacks: list[str] = []
    line: int | None = None
    taken: bool = False
    # Filled in once the job has been compared with what is stored.
    task_id: str = ""
    status: str = "new"
    enabled: bool = False
    # It is paused in the source, but the owner has put it back on schedule here.
    resumed: bool = False


class Preview(Struct):
    source: str
    zone: str
    jobs: list[ImportedJob] = []
    skipped: list[Skipped] = []
    warnings: list[str] = []
    # The keys of jobs that the source has, but that this import leaves out.
    passed_over: set[str] = set()
    # For a panel: the folder that its tasks name, and that a restore may have moved.
    home: str = ""

    def leave_out(self, job: ImportedJob, reason: str) -> None:
        self.passed_over.add(job.key)
        self.skipped.append(Skipped(job.line, reason, None if job.line else f"job {job.name or job.stem}"))


def shell_command(text: str, shell: str) -> dict[str, Any]:
    if shell in ("/bin/sh", "/bin/bash"):
        return {"kind": "shell", "command": text, "shell": shell}
    if shell.startswith("/"):
        return {"kind": "argv", "file": shell, "args": ["-c", text]}
    return {"kind": "argv", "file": "/usr/bin/env", "args": [shell, "-c", text]}


def public_variables(values: dict[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "kind": "public", "value": value} for name, value in values.items()]


def slug(text: str) -> str:
    """The part of a program's or job's name that can stand in a task id."""
    return re.sub(r"[^a-z0-9._]+", "-", text.lower())[:48].strip("._-")


def spell_ranges(numbers: Iterable[int]) -> str:
    """Such as `4,7-9`."""
    values = set(numbers)
    starts = sorted(value for value in values if value - 1 not in values)
    ends = sorted(value for value in values if value + 1 not in values)
    return ",".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))


def one_line(text: str, most_bytes: int) -> str:
    """Foreign text cut down to what a name or label may hold."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(printable.split()).encode()[:most_bytes].decode(errors="ignore").strip()
