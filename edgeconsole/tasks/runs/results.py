"""The table of how each task has fared: its failures in a row, and its last and usual duration."""

from collections.abc import Iterator

from edgeconsole.runner.metrics import TaskRow
from edgeconsole.runner.records import Results, TaskKey
from edgeconsole.store.database import Store
from edgeconsole.tasks.runs import noted

_BATCH = 200


def all_stored(store: Store) -> dict[TaskKey, Results]:
    rows = store.rows(
        "SELECT project, task_id, created_at_ms, failures_in_a_row, has_raised_failure, usual_ms,"
        " last_duration_ms, last_ended_ms FROM task_results JOIN tasks USING (project) WHERE id = task_id"
    )
    return {(project, task_id): Results(*values) for project, task_id, *values in rows}


def batches(store: Store, projects: list[str]) -> Iterator[list[TaskRow]]:
    """Every task of these projects. No lock is held from one batch to the next."""
    for project in projects:
        after = ""
        while batch := _batch(store, project, after):
            yield batch
            (_, after), _, _ = batch[-1]


def save(store: Store, key: TaskKey, results: Results) -> None:
    """Unless the task has been deleted since."""
    if (
        store.value("SELECT created_at_ms FROM tasks WHERE project = ? AND id = ?", *key)
        != results.created_at_ms
    ):
        return
    sql = "UPDATE tasks SET failing = ?3 WHERE project = ?1 AND id = ?2 AND failing != ?3"
    store.execute(sql, *key, results.failures_in_a_row > 0)
    store.execute(
        "INSERT OR REPLACE INTO task_results (project, task_id, failures_in_a_row, has_raised_failure,"
        " usual_ms,"
        " last_duration_ms, last_ended_ms) VALUES (?, ?, ?, ?, ?, ?, ?)",
        *key,
        results.failures_in_a_row,
        results.has_raised_failure,
        results.usual_ms,
        results.last_duration_ms,
        results.last_ended_ms,
    )


def failing(store: Store, project: str | None) -> list[TaskKey]:
    """The enabled tasks whose last result was a failure, in one project or in all."""
    with store.read():
        newer = noted.current(store).results
        sql = "SELECT project, id FROM tasks WHERE failing AND enabled AND project = coalesce(?, project)"
        found = {key for key in store.rows(sql, project) if key not in newer}
        for key, results in newer.items():
            if results.failures_in_a_row and project in (None, key[0]):
                found.update(
                    store.rows("SELECT project, id FROM tasks WHERE project = ? AND id = ? AND enabled", *key)
                )
    return sorted(found)


def _batch(store: Store, project: str, after: str) -> list[TaskRow]:
    with store.read():
        newer = noted.current(store).results
        rows = store.rows(
            "SELECT id, enabled, created_at_ms, failures_in_a_row, has_raised_failure, usual_ms,"
            " last_duration_ms,"
            " last_ended_ms FROM tasks t LEFT JOIN task_results r ON r.project = t.project AND task_id = id"
            " WHERE t.project = ? AND id > ? ORDER BY id LIMIT ?",
            project,
            after,
            _BATCH,
        )
    return [
        ((project, task_id), enabled, newer.get((project, task_id)) or Results(*values))
        for task_id, enabled, *values in rows
    ]
