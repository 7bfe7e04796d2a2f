"""The task list with each task's triggers and recent runs, for the page."""

from edgeconsole import validation
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog
from edgeconsole.tasks.runs import history, noted
from edgeconsole.tasks.schedules import triggers
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry

RECENT_RUNS = 10


class RecentRun(validation.Record):
    id: str
    status: str
    created_at_ms: int
    started_at_ms: int | None = None
    finished_at_ms: int | None = None
    exit_code: int | None = None
    skipped_starts: int | None = None
    error: str | None = None
    signal: str | None = None
    cancel_reason: str | None = None
    waiting_for: str | None = None
    count: int | None = None


class Overview(catalog.Item, kw_only=True):
    content_digest: str
    failing: bool
    triggers: list[TriggerEntry]
    recent_runs: list[RecentRun]


def of_task(store: Store, project: str, item: catalog.Item) -> Overview:
    task_id = item.task_id
    digest, failing = store.row(
        "SELECT content_digest, failing FROM tasks WHERE project = ? AND id = ?", project, task_id
    )
    if (newer := noted.current(store).results.get((project, task_id))) is not None:
        failing = newer.failures_in_a_row
    entries = triggers.of_task(store, project, task_id)
    for entry in entries:
        # Anyone's own keys could make one task outgrow a whole reply.
        entry.spec.config = {
            key: value for key, value in entry.spec.config.items() if not key.startswith("x-")
        }
    recent = [
        RecentRun(
            run.id,
            run.status,
            run.created_at_ms,
            run.attempts[0].started_at_ms,
            run.finished_at_ms,
            run.attempt.exit_code,
            run.skipped_starts or None,
            run.attempt.error,
            run.attempt.signal,
            run.cancel_reason,
            run.waiting_for,
            run.due_times[0] if run.due_times else None,
        )
        for run in _recent_and_live(store, project, task_id)
    ]
    return validation.extend(
        item, Overview, content_digest=digest, failing=bool(failing), triggers=entries, recent_runs=recent
    )


def _recent_and_live(store: Store, project: str, task_id: str) -> list[history.Run]:
    """Newest first. A run that goes on must not drop out of sight behind newer ones."""
    latest = history.latest_of_task(store, project, task_id, RECENT_RUNS)
    if len(latest) < RECENT_RUNS:
        return latest
    shown = {run.id for run in latest}
    older = [run for run in history.live_of_task(store, project, task_id) if run.id not in shown]
    # The oldest are those that run. All 256 that may wait would outgrow a reply.
    return latest + older[:RECENT_RUNS][::-1]
