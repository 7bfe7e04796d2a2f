"""Taking the runner's notes into the database. Any process may, inside its own write transaction."""

from __future__ import annotations

from functools import partial
from typing import Any

import msgspec

from edgeconsole.authority import audit
from edgeconsole.authority.access import Caller
from edgeconsole.runner import log_files, notes, steps
from edgeconsole.runner.records import Results, Run, TaskKey, run_from
from edgeconsole.store import events
from edgeconsole.store.database import Store
from edgeconsole.tasks.runs import history, noted, results

_WRITERS_KEPT = 16


def take_in(store: Store, pending: notes.Pending | None = None) -> None:
    """Without `pending`, the notes are read from their file."""
    if pending is None:
        pending = notes.read(store.folder.notes)
    pending, kept = notes.untaken(pending, noted.taken(store)), store.profile.runs_kept_per_task
    stored_ids = noted.stored_among(store, [subject for kind, subject in pending if kind == "run"])
    surplus = {run.id: run for run in notes.surplus_runs(pending, kept, stored_ids)}
    store.on_commit += [partial(log_files.remove, store.folder.logs, run) for run in surplus.values()]
    ended: dict[TaskKey, str] = {}
    last_numbers: dict[bytes, int] = {}
    for (kind, subject), (writer, number, content) in pending.items():
        last_numbers[writer] = max(number, last_numbers.get(writer, 0))
        if kind != "run":
            _take_other(store, kind, subject, content)
        elif subject not in surplus:
            _take_run(store, run := run_from(content))
            if run.finished_at_ms is not None:
                ended[run.key] = run.id
    for (project, task_id), run_id in ended.items():
        history.prune(store, project, task_id, kept, run_id)
    for writer, number in last_numbers.items():
        store.execute("DELETE FROM notes_taken WHERE writer = ?", writer)
        store.execute("INSERT INTO notes_taken (writer, number) VALUES (?, ?)", writer, number)
        store.execute("DELETE FROM notes_taken WHERE sequence <= last_insert_rowid() - ?", _WRITERS_KEPT)


def _take_run(store: Store, run: Run) -> None:
    stored = history.stored_copy(store, run.id)
    if stored is None:
        history.insert(store, run)
        return
    if stored.finished_at_ms is not None and run.attempt.error == "interrupted":
        # A power cut brought back an old note of it, while the database could not be read.
        return
    run.sequence = stored.sequence
    # A stop that the runner had not heard of yet still stands.
    if stored.cancel_reason is not None and run.cancel_reason is None and run.finished_at_ms is None:
        steps.request_cancel(run, stored.cancel_reason, stored.cancel_requested_at_ms or run.created_at_ms)
    history.update(store, run, stored.status)


def _take_other(store: Store, kind: str, subject: Any, content: Any) -> None:
    if kind == "results":
        results.save(store, subject, Results(*content))
    elif kind == "event":
        events.remove(store, subject, content)
    elif kind == "audit":
        caller, action, audited, detail = content
        audit.record(store, Caller(*caller), action, audited, detail)
    elif kind == "claim":
        store.execute("UPDATE scheduler SET claim = ?", msgspec.json.encode(content).decode())
    elif kind == "concerns":
        store.execute("UPDATE scheduler SET concerns = ?", msgspec.json.encode(content).decode())
