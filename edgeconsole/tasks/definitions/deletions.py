"""What stays of deleted tasks: the whole history of the latest, and one revision of each of the others."""

from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import revisions
from edgeconsole.tasks.runs import history, logs

HISTORIES_KEPT = 20


def note(store: Store, project: str, task_id: str) -> None:
    store.execute("INSERT INTO deletions (project, task_id) VALUES (?, ?)", project, task_id)
    for older in store.rows(
        "SELECT project, task_id FROM deletions ORDER BY sequence DESC LIMIT -1 OFFSET ?", HISTORIES_KEPT
    ):
        _drop_history(store, *older)


def forget(store: Store, project: str, task_id: str) -> None:
    store.execute("DELETE FROM deletions WHERE project = ? AND task_id = ?", project, task_id)


def _drop_history(store: Store, project: str, task_id: str) -> None:
    # The last revision carries on the numbers, can be rolled back, and keeps an import from reviving the job.
    revisions.prune(store, project, task_id, 1)
    for run in history.latest_of_task(store, project, task_id, -1):
        if run.finished_at_ms is not None:
            store.execute("DELETE FROM runs WHERE sequence = ?", run.sequence)
            logs.remove(store.folder, run)
    forget(store, project, task_id)
