"""What stays of deleted tasks: the whole history of the latest, and one revision of each of the others."""

from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import revisions
from edgeconsole.tasks.runs import history, intake

HISTORIES_KEPT = 20


def note(store: Store, project: str, task_id: str) -> None:
    store.execute("INSERT INTO deletions (project, task_id) VALUES (?, ?)", project, task_id)
    for older in store.rows(
        "SELECT project, task_id FROM deletions ORDER BY sequence DESC LIMIT -1 OFFSET ?", HISTORIES_KEPT
    ):
        _drop_history(store, *older)


def forget(store: Store, project: str, task_id: str) -> None:
    store.execute("DELETE FROM deletions WHERE project = ? AND task_id = ?", project, task_id)


def forget_runs(store: Store, project: str, task_id: str) -> None:
    """A new task with a deleted one's id has never run."""
    if history.latest_of_task(store, project, task_id, 1):
        intake.take_in(store)
        history.disown(store, project, task_id)


def _drop_history(store: Store, project: str, task_id: str) -> None:
    # The last revision carries on the numbers, can be rolled back, and keeps an import from reviving the job.
    revisions.prune(store, project, task_id, 1)
    history.drop_finished(store, project, task_id)
    forget(store, project, task_id)
