"""Starting, stopping and reading runs."""

from typing import Literal

from edgeconsole import validation
from edgeconsole.authority.idempotency import IdempotencyKey
from edgeconsole.tasks.definitions import catalog
from edgeconsole.tasks.runs import control, history, requested, views
from edgeconsole.web import replies
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import PROJECT, Limit, Query, Reply, Routes, require_pair

ROUTES = Routes(PROJECT, permission="run.read")

StartSchema = Literal["qinglong/task-start@v1"]
CancelSchema = Literal["qinglong/run-cancellation@v1"]


class StartPost(validation.Request):
    schema: StartSchema
    mutation_id: validation.Uuid
    expected_revision: validation.Version
    expected_content_digest: validation.Digest


class Started(validation.Record, kw_only=True):
    schema: StartSchema
    status: Literal["accepted", "existing"]
    project_id: str
    task_id: str
    task_revision: int
    task_content_digest: str
    run_id: str
    attempt_id: str
    run_status: str
    run_version: int
    event_sequence: int
    executor_type: Literal["local_process"]
    execution_revision_digest: str
    created_at_ms: int


class CancelPost(validation.Request):
    schema: CancelSchema
    mutation_id: validation.Id


class Cancellation(validation.Record, kw_only=True):
    schema: CancelSchema
    status: str
    project_id: str
    run_id: str
    run_status: str
    run_version: int
    event_sequence: int
    cancel_requested_at_ms: int | None = None
    cancel_reason: str | None = None


class RunQuery(Query):
    limit: Limit = 32
    after_created_at_ms: validation.Count | None = None
    after_run_id: validation.Id | None = None
    task_id: validation.Id | None = None

    def __post_init__(self) -> None:
        require_pair(self, "after_created_at_ms", "after_run_id")


class RunCursor(validation.Record):
    created_at_ms: int
    run_id: str


class RunPage(validation.Record):
    runs: list[views.RunView]
    has_more: bool
    # By id, for those of the runs' tasks that still exist.
    task_names: dict[str, str]
    next: RunCursor | None = None


class OneRun(validation.Record):
    run: views.RunDetail


class EventQuery(Query):
    limit: Limit = 32
    after_sequence: validation.Count = 0


class EventPage(validation.Record):
    events: list[views.TransitionView]
    has_more: bool
    next_after_sequence: int


class StepQuery(Query):
    limit: Limit = 32
    after_step_key: validation.Id | None = None
    after_step_run_id: validation.Id | None = None

    def __post_init__(self) -> None:
        require_pair(self, "after_step_key", "after_step_run_id")


class StepPage(validation.Record):
    steps: list[dict[str, object]]
    has_more: bool
    next: None


@ROUTES.add(
    "POST",
    "/tasks/{taskId}/runs",
    "Start a task",
    permission="run.start",
    body=StartPost,
    replies={200: Started, 202: Started},
    bad_field="invalid_task_start_request",
    bad_field_details={"schema": "qinglong/task-start@v1"},
    unavailable="task_start_unavailable",
)
def start_task(request: ApiRequest, task_id: str) -> Reply:
    store, caller = request.store, request.caller
    body: StartPost = request.body
    reused = control.start_refused("mutation_conflict", "that mutationId is used; make a new one")
    key = IdempotencyKey(
        f"start {request.project}", body.mutation_id, (caller.user, task_id, request.json), reused
    )

    def describe(run: history.Run) -> Started:
        return Started(
            schema=body.schema,
            status="accepted",
            project_id=run.project,
            task_id=task_id,
            task_revision=run.revision,
            task_content_digest=run.content_digest,
            run_id=run.id,
            attempt_id=run.attempt.id,
            run_status=run.status,
            run_version=len(run.transitions),
            event_sequence=len(run.transitions),
            executor_type="local_process",
            execution_revision_digest=store.digest("execution", run.content_digest.encode()),
            created_at_ms=run.created_at_ms,
        )

    expected = (body.expected_revision, body.expected_content_digest)
    return replies.of_mutation(202, requested.start(store, caller, task_id, expected, key, describe))


@ROUTES.add(
    "POST",
    "/runs/{runId}/cancellation",
    "Stop a run",
    permission="run.stop",
    body=CancelPost,
    replies={200: Cancellation, 202: Cancellation},
    bad_field="invalid_run_cancellation_request",
    bad_field_details={"schema": "qinglong/run-cancellation@v1"},
    unavailable="run_cancellation_unavailable",
)
def cancel_run(request: ApiRequest, run_id: str) -> Reply:
    status, run = requested.cancel(request.store, request.caller, run_id)
    cancellation = Cancellation(
        schema=request.body.schema,
        status=status,
        project_id=run.project,
        run_id=run.id,
        run_status=run.status,
        run_version=len(run.transitions),
        event_sequence=len(run.transitions),
        cancel_requested_at_ms=run.cancel_requested_at_ms,
        cancel_reason=run.cancel_reason,
    )
    return Reply(202 if status == "accepted" else 200, cancellation)


@ROUTES.add(
    "GET",
    "/runs",
    "List runs, newest first",
    query=RunQuery,
    replies={200: RunPage},
    bad_query="invalid_run_list_query",
    unavailable="run_list_unavailable",
)
def list_runs(request: ApiRequest) -> RunPage:
    query = request.query
    before = (query.after_created_at_ms, query.after_run_id) if query.after_run_id else (2**62, "")
    found = history.page(request.store, request.project, query.task_id, before, query.limit + 1)
    items = [views.item(run) for run in found[: query.limit]]
    has_more = len(found) > query.limit
    task_ids = sorted({item.task_id for item in items})
    tasks = (catalog.find(request.store, request.project, task_id) for task_id in task_ids)
    names = {task.task_id: task.name for task in tasks if task is not None}
    cursor = RunCursor(items[-1].created_at_ms, items[-1].id) if has_more else None
    return RunPage(items, has_more, names, cursor)


@ROUTES.add("GET", "/runs/{runId}", "Read a run", replies={200: OneRun}, unavailable="run_query_unavailable")
def get_run(request: ApiRequest, run_id: str) -> OneRun:
    return OneRun(views.detail(history.get(request.store, request.project, run_id)))


@ROUTES.add(
    "GET",
    "/runs/{runId}/events",
    "List a run's events",
    query=EventQuery,
    replies={200: EventPage},
    bad_query="invalid_run_event_list_query",
    unavailable="run_event_list_unavailable",
)
def list_events(request: ApiRequest, run_id: str) -> EventPage:
    after, limit = request.query.after_sequence, request.query.limit
    later = views.events(history.get(request.store, request.project, run_id))[after:]
    return EventPage(later[:limit], len(later) > limit, after + len(later[:limit]))


@ROUTES.add(
    "GET",
    "/runs/{runId}/steps",
    "List a workflow run's steps; a command has none",
    query=StepQuery,
    replies={200: StepPage},
    bad_query="invalid_run_step_list_query",
    unavailable="run_step_list_unavailable",
)
def list_steps(request: ApiRequest, run_id: str) -> StepPage:
    history.get(request.store, request.project, run_id)
    return StepPage([], False, None)
