"""Runs as the API and the CLI show them."""

from edgeconsole import validation
from edgeconsole.runner import records
from edgeconsole.tasks.runs import history


class AttemptView(validation.Record):
    id: str
    attempt: int
    status: str
    log_available: bool
    created_at_ms: int
    started_at_ms: int | None = None
    finished_at_ms: int | None = None
    exit_code: int | None = None
    signal: str | None = None
    error: str | None = None
    output_lost: bool | None = None


class RunView(validation.Record):
    id: str
    task_id: str
    task_revision: str
    status: str
    version: int
    event_sequence: int
    priority: int
    execution_origin: str
    execution_owner: str
    created_at_ms: int
    queued_at_ms: int
    started_at_ms: int | None = None
    finished_at_ms: int | None = None
    trigger_id: str | None = None
    event: str | None = None
    exit_code: int | None = None
    error: str | None = None
    cancel_reason: str | None = None
    skipped_starts: int | None = None
    signal: str | None = None
    output_lost: bool | None = None
    waiting_for: str | None = None
    # For an entry that stands for due times. Without the last, there were more than `count`.
    count: int | None = None
    first_due_at_ms: int | None = None
    last_due_at_ms: int | None = None


class RunDetail(RunView, kw_only=True):
    project_id: str
    latest_attempt: AttemptView
    attempts: list[AttemptView]


class TransitionView(validation.Record):
    sequence: int
    type: str
    actor_type: str
    created_at_ms: int


def item(run: history.Run) -> RunView:
    count, first_due_at_ms, last_due_at_ms = run.due_times or (None, None, None)
    return RunView(
        id=run.id,
        task_id=run.task_id,
        task_revision=f"qltd:v1:{run.revision}:{run.content_digest}",
        status=run.status,
        version=len(run.transitions),
        event_sequence=len(run.transitions),
        priority=0,
        execution_origin="manual" if run.trigger_id is None else "scheduled_system",
        execution_owner="runtime",
        created_at_ms=run.created_at_ms,
        queued_at_ms=run.created_at_ms,
        started_at_ms=run.attempts[0].started_at_ms,
        finished_at_ms=run.finished_at_ms,
        trigger_id=run.trigger_id,
        event=run.event[0] if run.event else None,
        exit_code=run.attempt.exit_code,
        error=run.attempt.error,
        cancel_reason=run.cancel_reason,
        skipped_starts=run.skipped_starts or None,
        signal=run.attempt.signal,
        output_lost=run.attempt.output_lost or None,
        waiting_for=run.waiting_for,
        count=count,
        first_due_at_ms=first_due_at_ms,
        last_due_at_ms=last_due_at_ms,
    )


def detail(run: history.Run) -> RunDetail:
    attempts = [_attempt(number, attempt) for number, attempt in enumerate(run.attempts, 1)]
    attempts[-1].attempt = run.attempt_number
    return validation.extend(
        item(run), RunDetail, project_id=run.project, latest_attempt=attempts[-1], attempts=attempts
    )


def events(run: history.Run) -> list[TransitionView]:
    return [
        TransitionView(
            sequence, records.TRANSITIONS[kind], records.ACTORS[actor], run.created_at_ms + offset_ms
        )
        for sequence, (kind, actor, offset_ms) in enumerate(run.transitions, 1)
    ]


def _attempt(number: int, attempt: history.Attempt) -> AttemptView:
    return AttemptView(
        id=attempt.id,
        attempt=number,
        status=attempt.status,
        log_available=attempt.started_at_ms is not None,
        created_at_ms=attempt.created_at_ms,
        started_at_ms=attempt.started_at_ms,
        finished_at_ms=attempt.finished_at_ms,
        exit_code=attempt.exit_code,
        signal=attempt.signal,
        error=attempt.error,
        output_lost=attempt.output_lost or None,
    )
