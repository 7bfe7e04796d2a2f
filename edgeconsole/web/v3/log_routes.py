"""Reading an attempt's output."""

import base64
from typing import Annotated, Literal

from msgspec import Meta

from edgeconsole import validation
from edgeconsole.errors import NotFound
from edgeconsole.tasks.runs import history, log_search, logs
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import PROJECT, Limit, Query, Reply, Routes

ROUTES = Routes(
    PROJECT,
    permission="artifact.read",
    checks_permission=True,
    bad_query="invalid_run_log_read_query",
    unavailable="artifact_unavailable",
)


class LogQuery(Query):
    offset: validation.Count = 0
    length: Annotated[int, Meta(ge=1, le=32768)] = 0


class MatchQuery(Query):
    text: str
    offset: validation.Count = 0
    limit: Limit = 32


class LogState(validation.Record):
    schema: Literal["qinglong/run-attempt-log-read-result@v1"]
    status: Literal["pending", "retired", "available"]
    project_id: str
    run_id: str
    attempt_id: str


class Truncation(validation.Record):
    truncated: bool | Literal["unknown"]
    maximum_bytes: int | None = None


class RetiredLog(LogState):
    retired_at_ms: int
    byte_length: int
    truncation: Truncation


class LogRange(validation.Record):
    start: int
    end_exclusive: int
    total_bytes: int
    next_offset: int | None = None


class LogSlice(LogState):
    range: LogRange
    encoding: Literal["base64"]
    content: str
    truncation: Truncation


@ROUTES.add(
    "GET",
    "/runs/{runId}/attempts/{attemptId}/log",
    "Read a piece of an attempt's output",
    query=LogQuery,
    replies={200: LogSlice, 202: LogState, 410: RetiredLog},
)
def read_log(request: ApiRequest, run_id: str, attempt_id: str) -> Reply:
    store = request.store
    run, attempt = _find(request, run_id, attempt_id)
    state = LogState(
        "qinglong/run-attempt-log-read-result@v1", "pending", request.project, run_id, attempt_id
    )
    is_over = attempt.finished_at_ms is not None
    found = logs.read(
        store.folder, run, attempt, request.query.offset, request.query.length or store.profile.log_read_bytes
    )
    truncation = Truncation(attempt.log_truncated if is_over else "unknown")
    if attempt.log_truncated:
        truncation.maximum_bytes = store.profile.log_head_bytes
    if isinstance(found, logs.Retired):
        facts = {"retired_at_ms": found.at_ms, "byte_length": attempt.log_bytes, "truncation": truncation}
        return Reply(410, validation.extend(state, RetiredLog, status="retired", **facts))
    if not (is_over or found.total_bytes):
        return Reply(202, state)
    end = found.start + len(found.content)
    piece = {
        "range": LogRange(found.start, end, found.total_bytes, end if end < found.total_bytes else None),
        "encoding": "base64",
        "content": base64.b64encode(found.content).decode(),
    }
    return Reply(200, validation.extend(state, LogSlice, status="available", truncation=truncation, **piece))


@ROUTES.add(
    "GET",
    "/runs/{runId}/attempts/{attemptId}/log/matches",
    "Find the lines of an attempt's output that hold a text; go on from nextOffset while there is one",
    query=MatchQuery,
    replies={200: log_search.LogMatches},
    reply_cap=None,
)
def search_log(request: ApiRequest, run_id: str, attempt_id: str) -> log_search.LogMatches:
    query: MatchQuery = request.query
    run, attempt = _find(request, run_id, attempt_id)
    found = logs.read(request.store.folder, run, attempt, query.offset, log_search.WINDOW_BYTES)
    if isinstance(found, logs.Retired):
        raise NotFound("artifact_not_found", "this log is no longer kept", reason="retired")
    return log_search.search(found.content, found.start, found.total_bytes, query.text, query.limit)


def _find(request: ApiRequest, run_id: str, attempt_id: str) -> tuple[history.Run, history.Attempt]:
    """A caller who may not read logs is told no more than one who names a wrong id."""
    if request.caller.may("artifact.read") and (run := history.find(request.store, request.project, run_id)):
        for attempt in run.attempts:
            if attempt.id == attempt_id:
                return run, attempt
    raise NotFound("artifact_not_found", "there is no such log; check the run and attempt ids")
