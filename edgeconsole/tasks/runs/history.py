"""The table of runs. Every reading includes the runs that are only in the runner's notes so far."""

from collections.abc import Callable
from functools import partial

import msgspec

from edgeconsole.errors import NotFound
from edgeconsole.runner import log_files
from edgeconsole.runner.records import Attempt as Attempt
from edgeconsole.runner.records import Run as Run
from edgeconsole.runner.records import run_from
from edgeconsole.store.database import Store
from edgeconsole.tasks.runs import noted


def find(store: Store, project: str, run_id: str) -> Run | None:
    found = _read(
        store,
        lambda run: run.id == run_id and run.project == project,
        "SELECT state FROM runs WHERE substr(id, 25) = substr(?1, 25) AND id = ?1 AND +project = ?2",
        run_id,
        project,
    )
    return found[0] if found else None


def get(store: Store, project: str, run_id: str) -> Run:
    found = find(store, project, run_id)
    if found is None:
        raise NotFound("run_not_found", "there is no such run; old ones are pruned from the history")
    return found


def latest_of_task(store: Store, project: str, task_id: str, limit: int) -> list[Run]:
    """A limit of -1 means all."""
    with store.read():
        notes = noted.current(store)
        sql = "SELECT state FROM runs WHERE project = ? AND task_id = ? ORDER BY sequence DESC LIMIT ?"
        older = [notes.runs.get(run.id, run) for run in _stored(store, sql, project, task_id, limit)]
    return (notes.fresh.get((project, task_id), [])[::-1] + older)[: None if limit < 0 else limit]


def latest(store: Store, project: str, task_id: str | None, limit: int) -> list[Run]:
    """Newest first, in the order that they were made, whatever the clock said."""
    if task_id is not None:
        return latest_of_task(store, project, task_id, limit)
    sql = "SELECT state FROM runs WHERE +project = ? ORDER BY sequence DESC LIMIT ?"
    return _read(store, lambda run: run.project == project, sql, project, limit)[:limit]


def with_id_prefix(store: Store, project: str, prefix: str) -> list[Run]:
    sql = "SELECT state FROM runs WHERE id >= ?1 AND id < ?1 || '~' AND +project = ?2"
    return _read(
        store, lambda run: run.project == project and run.id.startswith(prefix), sql, prefix, project
    )


def live_of_task(store: Store, project: str, task_id: str) -> list[Run]:
    """Oldest first."""
    found = _read(
        store,
        lambda run: run.key == (project, task_id),
        "SELECT state FROM runs INDEXED BY runs_by_task WHERE project = ? AND task_id = ?"
        " AND finished_at_ms IS NULL ORDER BY sequence DESC",
        project,
        task_id,
    )
    return [run for run in reversed(found) if run.finished_at_ms is None]


def live(store: Store) -> list[Run]:
    """Of all projects, oldest first."""
    sql = "SELECT state FROM runs WHERE finished_at_ms IS NULL ORDER BY sequence DESC"
    return [run for run in reversed(_read(store, lambda _: True, sql)) if run.finished_at_ms is None]


def page(store: Store, project: str, task_id: str | None, before: tuple[int, str], limit: int) -> list[Run]:
    """Newest first, below the pair `before` of creation time and id."""

    def belongs(run: Run) -> bool:
        return (
            run.project == project and task_id in (None, run.task_id) and (run.created_at_ms, run.id) < before
        )

    if task_id is None:
        sql = (
            "SELECT state FROM runs INDEXED BY runs_by_time WHERE project = ?1 AND ?2 IS NULL"
            " AND created_at_ms <= ?3 AND (created_at_ms < ?3 OR id < ?4)"
            " ORDER BY created_at_ms DESC, id DESC LIMIT ?5"
        )
    else:
        sql = (
            "SELECT state FROM runs INDEXED BY runs_by_task WHERE project = ?1 AND task_id = ?2"
            " AND (created_at_ms, id) < (?3, ?4) ORDER BY created_at_ms DESC, id DESC LIMIT ?5"
        )
    found = _read(store, belongs, sql, project, task_id, *before, limit)
    return sorted(found, key=lambda run: (run.created_at_ms, run.id), reverse=True)[:limit]


def as_stored(store: Store, run_ids: list[str]) -> list[Run]:
    """The database's own copies of these runs and of all that it has as unfinished, oldest first."""
    return _stored(
        store,
        "SELECT state FROM runs WHERE sequence IN (SELECT sequence FROM runs WHERE finished_at_ms IS NULL"
        " UNION ALL SELECT sequence FROM json_each(?) j CROSS JOIN runs r"
        " ON substr(r.id, 25) = substr(j.value, 25) AND r.id = j.value) ORDER BY sequence",
        msgspec.json.encode(run_ids).decode(),
    )


def stored_copy(store: Store, run_id: str) -> Run | None:
    return next(
        iter(
            _stored(store, "SELECT state FROM runs WHERE substr(id, 25) = substr(?1, 25) AND id = ?1", run_id)
        ),
        None,
    )


def insert(store: Store, run: Run) -> None:
    """The notes must have been taken in, or the run would seem older than theirs."""
    run.sequence = (store.value("SELECT max(sequence) FROM runs") or 0) + 1
    store.execute(
        "INSERT INTO runs (sequence, id, project, task_id, created_at_ms, status, exit_code,"
        " finished_at_ms, state)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        run.sequence,
        run.id,
        run.project,
        run.task_id,
        run.created_at_ms,
        run.status,
        run.attempt.exit_code,
        run.finished_at_ms,
        msgspec.msgpack.encode(run.row()),
    )


def update(store: Store, run: Run, expected_status: str) -> None:
    if not store.execute(
        "UPDATE runs SET status = ?, exit_code = ?, finished_at_ms = ?, state = ?"
        " WHERE sequence = ? AND status = ?",
        run.status,
        run.attempt.exit_code,
        run.finished_at_ms,
        msgspec.msgpack.encode(run.row()),
        run.sequence,
        expected_status,
    ):
        raise RuntimeError("a run changed while the database was ours")


def prune(store: Store, project: str, task_id: str, kept: int, ended_id: str) -> None:
    """Delete a task's oldest finished runs, but not its last failure, or the one that has just ended."""
    surplus = _stored(
        store,
        "SELECT state FROM runs WHERE sequence IN ("
        " SELECT sequence FROM runs INDEXED BY runs_by_task WHERE project = ?1 AND task_id = ?2"
        " AND finished_at_ms IS NOT NULL AND id != ?4 ORDER BY sequence DESC LIMIT -1 OFFSET ?3 - 1"
        ") AND sequence IS NOT (SELECT max(sequence) FROM runs INDEXED BY runs_by_task"
        " WHERE project = ?1 AND task_id = ?2 AND status IN ('failed', 'timed_out'))",
        project,
        task_id,
        kept,
        ended_id,
    )
    _delete(store, surplus)


def drop_finished(store: Store, project: str, task_id: str) -> None:
    sql = "SELECT state FROM runs WHERE project = ? AND task_id = ? AND finished_at_ms IS NOT NULL"
    _delete(store, _stored(store, sql, project, task_id))


def disown(store: Store, project: str, task_id: str) -> None:
    """Keep a deleted task's runs from being listed under a new one. A live one can be found by id."""
    for owner in (task_id, ""):
        drop_finished(store, project, owner)
    store.execute("UPDATE runs SET task_id = '' WHERE project = ? AND task_id = ?", project, task_id)


def _delete(store: Store, runs: list[Run]) -> None:
    for run in runs:
        store.execute("DELETE FROM runs WHERE sequence = ?", run.sequence)
        store.on_commit.append(partial(log_files.remove, store.folder.logs, run))


def _stored(store: Store, sql: str, *values: object) -> list[Run]:
    return [run_from(msgspec.msgpack.decode(state)) for (state,) in store.rows(sql, *values)]


def _read(store: Store, belongs: Callable[[Run], bool], sql: str, *values: object) -> list[Run]:
    """The noted runs that belong, newest first, and then the stored ones as they now stand."""
    with store.read():
        notes = noted.current(store)
        older = [notes.runs.get(run.id, run) for run in _stored(store, sql, *values)]
    return [
        run for run in reversed(notes.runs.values()) if run.id in notes.fresh_ids and belongs(run)
    ] + older
