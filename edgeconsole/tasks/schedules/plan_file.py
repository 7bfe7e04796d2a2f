"""Keeping the runner's plan in step: each change adds its entries to the file before it commits."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

import apsw

from edgeconsole.runner import frames, plan
from edgeconsole.runner.plan import Entries, EntryKey
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.tasks.schedules import jobs
from edgeconsole.tasks.secrets import details, refs

_GENERATION_BYTES = 8
_ENTRIES_PER_RECORD = 64
# The file is written afresh once it is twice the size that it then had, and this much more.
_SLACK_BYTES = 32768


class _Changes:
    """The entries that a transaction has touched. Calling it publishes them."""

    def __init__(self, store: Store) -> None:
        self.keys: set[EntryKey] = set()
        self._store = store

    def __call__(self) -> None:
        _publish(self._store, self.keys)


def touch(store: Store, kind: str, project: str, name: str) -> None:
    """Have the plan's entry for a task, a secret, a group or the box follow this transaction."""
    changes = store.before_commit.setdefault("plan", _Changes(store))
    assert isinstance(changes, _Changes)
    changes.keys.add((kind, project, name))


def all_entries(store: Store) -> Entries:
    return {key: _entry(store, *key) for key in _all_keys(store)}


def repair(store: Store) -> None:
    """Inside a write that changes no entry: write the file again if it is lost, or ahead of the database."""
    generation = store.value("SELECT plan_generation FROM scheduler")
    if _size_at(store.folder.plan, generation) is None:
        _write_whole(store, _records(store, _all_keys(store), generation))


def _publish(store: Store, keys: set[EntryKey]) -> None:
    path, generation = store.folder.plan, os.urandom(_GENERATION_BYTES)
    last_generation, whole_bytes = store.row("SELECT plan_generation, plan_bytes FROM scheduler")
    size = _size_at(path, last_generation)
    store.execute("UPDATE scheduler SET plan_generation = ?", generation)
    # This takes the exclusive lock and the room on disk, so the commit that follows can hardly fail.
    store.db.cache_flush()
    store.on_rollback.append(partial(_withdraw, path, generation, size))
    if size is None:
        _write_whole(store, _records(store, _all_keys(store), generation))
    else:
        with open(path, "ab") as file:
            file.writelines(_records(store, list(keys), generation))
            file.flush()
            os.fdatasync(file.fileno())
            if file.tell() > 2 * whole_bytes + _SLACK_BYTES:
                store.on_commit.append(partial(_compact, store))
    # Before the commit too, so that a crash just after it cannot leave a dozing server untold.
    store.folder.poke()


def _records(store: Store, keys: list[EntryKey], generation: bytes) -> Iterator[bytes]:
    """A few entries at a time, so that a change to thousands of tasks needs little memory."""
    for start in range(0, len(keys), _ENTRIES_PER_RECORD):
        entries = {key: _entry(store, *key) for key in keys[start : start + _ENTRIES_PER_RECORD]}
        is_last = start + _ENTRIES_PER_RECORD >= len(keys)
        yield frames.pack((entries, generation if is_last else os.urandom(_GENERATION_BYTES)))


def _write_whole(store: Store, records: Iterable[bytes]) -> None:
    files.replace_file(store.folder.plan, records)
    store.execute("UPDATE scheduler SET plan_bytes = ?", os.path.getsize(store.folder.plan))


def _compact(store: Store) -> None:
    # The longer file serves as well, and the change that made it so is committed.
    with suppress(OSError, MemoryError, apsw.Error), store.write():
        records, _ = frames.unpack(files.read_bytes(store.folder.plan))
        if records and records[-1][1] == store.value("SELECT plan_generation FROM scheduler"):
            kept = {key: entry for key, entry in plan.merged(records).items() if entry is not None}
            _write_whole(store, [frames.pack((kept, records[-1][1]))])


def _withdraw(path: str, generation: bytes, size_before: int | None) -> None:
    with suppress(OSError):
        if size_before is not None:
            os.truncate(path, size_before)
        elif _size_at(path, generation) is not None:
            os.unlink(path)


def _size_at(path: str, generation: bytes) -> int | None:
    """None unless the file's last record is of this generation."""
    with suppress(OSError), open(path, "rb") as file:
        start = file.seek(-_GENERATION_BYTES, os.SEEK_END)
        if file.read() == generation:
            return start + _GENERATION_BYTES
    return None


def _all_keys(store: Store) -> list[EntryKey]:
    return store.rows(
        "SELECT 'task', project, id FROM tasks UNION ALL SELECT 'group', project, name FROM run_groups"
        " UNION ALL SELECT DISTINCT 'secret', project, name FROM secrets UNION ALL SELECT 'box', '', ''"
    )


def _entry(store: Store, kind: str, project: str, name: str) -> bytes | None:
    content: object
    if kind == "task":
        content = (job := jobs.of_task(store, project, name)) and job.row()
    elif kind == "box":
        content = store.row("SELECT coalesce(paused_until_ms, 0), resumed_at_ms FROM scheduler")
    elif kind == "group":
        content = store.value(
            "SELECT run_limit FROM run_groups WHERE project = ? AND name = ?", project, name
        )
    else:
        content = _secret(store, project, name)
    return frames.encode(content) if content else None


def _secret(store: Store, project: str, name: str) -> object:
    """As runner/sealing.py reads it. One that is switched off is left out of the plan."""
    part = details.find(store, project, name)
    if part is None or not part.enabled:
        return None
    rows = store.rows("SELECT version, sealed FROM secrets WHERE project = ? AND name = ?", project, name)
    versions = {version: (sealed, refs.spell(project, name, version).encode()) for version, sealed in rows}
    return part.order, part.is_setting, versions
