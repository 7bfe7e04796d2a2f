"""What the runner has noted and the database has not taken in. Readers lay it over what is stored."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any, cast

import msgspec

from edgeconsole.runner import frames, notes
from edgeconsole.runner.records import Places, Results, Run, TaskKey, run_from
from edgeconsole.store.database import Store
from edgeconsole.store.folder import CLAIMS_NAME, Folder


class Noted(msgspec.Struct):
    # By id: all noted runs, oldest first.
    runs: dict[str, Run] = {}
    # Those that the database does not have at all, which are newer than any that it has.
    fresh: dict[TaskKey, list[Run]] = {}
    fresh_ids: set[str] = set()
    results: dict[TaskKey, Results] = {}
    # The runner's claim, concerns and zone, by kind.
    state: dict[str, Any] = {}


def places_of(folder: Folder) -> Places:
    return Places(
        data=folder.data,
        runtime=folder.runtime,
        database=folder.database,
        key=folder.key,
        plan=folder.plan,
        claims=os.path.join(folder.data, CLAIMS_NAME),
        logs=folder.logs,
        notes=folder.notes,
        log_head_bytes=folder.profile.log_head_bytes,
        all_logs_bytes=folder.profile.all_logs_bytes,
        runs_kept_per_task=folder.profile.runs_kept_per_task,
    )


def taken(store: Store) -> dict[bytes, int]:
    return dict(store.rows("SELECT writer, number FROM notes_taken"))


def current(store: Store) -> Noted:
    """Call it inside the read whose rows it is laid over. The runs are shared, so change none."""
    if store.read_cache and "notes" in store.read_cache:
        return cast(Noted, store.read_cache["notes"])
    # First, since the lock that this takes keeps the notes from being taken in and emptied meanwhile.
    stamps: list[object] = [already_taken := taken(store)]
    paths = store.folder.notes
    for path in paths:
        # The spare is hardly ever there, and a failed stat costs an exception.
        if os.access(path, os.F_OK):
            with suppress(OSError):
                found = os.stat(path)
                stamps.append((found.st_ino, found.st_size, found.st_mtime_ns))
    if store.cache.get("notes", (None,))[0] != stamps:
        store.cache["notes"] = (stamps, _sorted(store, notes.untaken(notes.read(paths), already_taken)))
    result: Noted = store.cache["notes"][1]
    if store.read_cache is not None:
        store.read_cache["notes"] = result
    return result


def concerns(store: Store) -> list[list[Any]]:
    rows: list[list[Any]] | None = current(store).state.get("concerns")
    return msgspec.json.decode(store.value("SELECT concerns FROM scheduler")) if rows is None else rows


def for_backup(store: Store) -> bytes:
    """The content of a notes file. Call it inside the read in which the database is copied."""
    return frames.pack(notes.read(store.folder.notes))


def stored_among(store: Store, run_ids: list[str]) -> set[str]:
    sql = (
        "SELECT r.id FROM json_each(?) j CROSS JOIN runs r"
        " ON substr(r.id, 25) = substr(j.value, 25) AND r.id = j.value"
    )
    return (
        {run_id for (run_id,) in store.rows(sql, msgspec.json.encode(run_ids).decode())} if run_ids else set()
    )


def _sorted(store: Store, pending: notes.Pending) -> Noted:
    found = Noted()
    for (kind, subject), (_, _, content) in pending.items():
        if kind == "run":
            found.runs[subject] = run_from(content)
        elif kind == "results":
            found.results[subject] = Results(*content)
        elif subject is None:
            found.state[kind] = content
    found.fresh_ids = found.runs.keys() - stored_among(store, list(found.runs))
    for run in found.runs.values():
        if run.id in found.fresh_ids:
            found.fresh.setdefault(run.key, []).append(run)
    return found
