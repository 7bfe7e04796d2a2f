"""The plan: a file with all that is needed to start any task, kept in step with the database.

Each change appends to it before it commits, so the plan is never behind what was acknowledged. A record is a
dict of entries and a random generation. The database stores the last of those in the same transaction.
"""

from __future__ import annotations

import marshal
import os

from edgeconsole.runner import frames
from edgeconsole.runner.records import Job, TaskKey

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# "task", "secret", "group" or "box"; a project; and a name. An entry of None deletes.
EntryKey = tuple[str, str, str]
Entries = dict[EntryKey, bytes | None]
# An expression, a zone, and the jitter in ms.
Schedule = tuple[str, str, int]
# Stands for the box's pause among the entries, and among the tasks that have changed.
BOX = ("", "")
# Stands for a project's secrets among the tasks that have changed.
SECRETS = "/secrets"
# Every alert task gets the events whose names start so, whatever its triggers.
_FOR_ALL_ALERTS = ("concern.", "order.", "subscription.waiting")


def merged(records: list[tuple[Entries, bytes]]) -> Entries:
    return {key: entry for entries, _ in records for key, entry in entries.items()}


class Plan:
    def __init__(self, path: str) -> None:
        self.generation: bytes | None = None
        self.tasks: dict[TaskKey, bytes] = {}
        # For each task: a trigger's id, since when it counts, and whether it catches up.
        self.schedules: dict[Schedule, dict[TaskKey, tuple[str, int, bool]]] = {}
        self.disabled: set[TaskKey] = set()
        self.alerts: set[TaskKey] = set()
        self._listeners: dict[str, dict[TaskKey, str]] = {}
        self._others: dict[EntryKey, bytes] = {}
        self._path = path
        self._stamp: tuple[int, int, int] | None = None
        self._bytes_read = 0

    def job(self, key: TaskKey) -> Job | None:
        if key not in self.tasks:
            return None
        job = Job(*marshal.loads(self.tasks[key]))
        if not job.role:
            box_pause_ms, job.resumed_at_ms = self.entry("box", *BOX) or (0, 0)
            job.paused_until_ms = max(job.paused_until_ms, box_pause_ms)
        return job

    def entry(self, kind: str, project: str, name: str) -> Any:
        """A group's limit, a secret's sealed versions or the box's pause. None if there is no such thing."""
        found = self._others.get((kind, project, name))
        return None if found is None else marshal.loads(found)

    def secret_names(self, project: str, prefix: str) -> list[str]:
        return sorted(
            name for *place, name in self._others if place == ["secret", project] and name.startswith(prefix)
        )

    def listeners(self, project: str | None, event_name: str) -> dict[TaskKey, str]:
        """The tasks that an event starts, each with its trigger's id. No project means all of them."""
        alerts = self.alerts if event_name.startswith(_FOR_ALL_ALERTS) else ()
        found = {key: key[1] for key in alerts} | self._listeners.get(event_name, {})
        return {key: trigger_id for key, trigger_id in found.items() if project in (None, key[0])}

    def reread(self, is_foreign: Callable[[], bool] = bool) -> set[TaskKey] | None:
        """Take in what the file has gained, and give the tasks that changed. None if nothing did.

        A file that is gone or unreadable changes nothing, as no change can have been acknowledged.
        """
        try:
            found = os.stat(self._path)
            if (stamp := (found.st_ino, found.st_size, found.st_mtime_ns)) == self._stamp or is_foreign():
                return None
            with open(self._path, "rb") as file:
                start = self._bytes_read if self._continues_in(file.fileno()) else 0
                file.seek(start)
                records, size = frames.unpack(file.read())
        except OSError:
            return None
        changed: set[TaskKey] = set()
        if records:
            changed = (self._apply if start else self.replace)(merged(records), records[-1][1])
        self._stamp, self._bytes_read = stamp, start + size
        return changed

    def replace(self, entries: Entries, generation: bytes) -> set[TaskKey]:
        gone: Entries = dict.fromkeys([*self._others, *(("task", *key) for key in self.tasks)])
        self._bytes_read = 0
        return self._apply(gone | entries, generation)

    def _continues_in(self, descriptor: int) -> bool:
        # A record ends in its generation.
        size = len(self.generation or b"")
        return (
            self._bytes_read > size and os.pread(descriptor, size, self._bytes_read - size) == self.generation
        )

    def _apply(self, entries: Entries, generation: bytes) -> set[TaskKey]:
        changed = set()
        for (kind, project, name), entry in entries.items():
            if kind != "task":
                if kind != "group" and entry != self._others.get((kind, project, name)):
                    changed.add(BOX if kind == "box" else (project, SECRETS))
                self._others.pop((kind, project, name), None)
                self._others |= {} if entry is None else {(kind, project, name): entry}
            elif entry != self.tasks.get(key := (project, name)):
                self._remove(key)
                if entry is not None:
                    self._add(key, entry)
                changed.add(key)
        self.generation = generation
        return changed

    def _add(self, key: TaskKey, entry: bytes) -> None:
        self.tasks[key], job = entry, Job(*marshal.loads(entry))
        for schedule, trigger_id, since_ms, catches_up in job.schedules:
            self.schedules.setdefault(schedule, {})[key] = (trigger_id, since_ms, catches_up)
        for name, trigger_id in job.events:
            self._listeners.setdefault(name, {}).setdefault(key, trigger_id)
        if not job.is_enabled:
            self.disabled.add(key)
        elif job.role == "alert":
            self.alerts.add(key)

    def _remove(self, key: TaskKey) -> None:
        job = self.job(key)
        if job is None:
            return
        for schedule in {schedule for schedule, *_ in job.schedules}:
            del self.schedules[schedule][key]
            if not self.schedules[schedule]:
                del self.schedules[schedule]
        for name, _ in job.events:
            self._listeners[name].pop(key, None)
        self.alerts.discard(key)
        self.disabled.discard(key)
        del self.tasks[key]
