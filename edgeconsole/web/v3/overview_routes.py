"""The task list as the page shows it, with triggers and recent runs."""

from collections.abc import Iterator
from typing import Annotated

import msgspec

from edgeconsole import validation
from edgeconsole.tasks.definitions import catalog, overview
from edgeconsole.web import replies
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import MAX_REPLY_BYTES, PROJECT, Routes
from edgeconsole.web.v3.task_routes import TaskCursor, TaskQuery

ROUTES = Routes(PROJECT)


class OverviewQuery(TaskQuery):
    task_id: validation.Id | None = None
    search: str | None = None
    failing: Annotated[int, msgspec.Meta(ge=0, le=1)] | None = None
    label: Annotated[str, msgspec.Meta(description="a handle from POST /task-labels")] | None = None


class OverviewPage(validation.Record):
    tasks: list[overview.Overview]
    has_more: bool
    next: TaskCursor | None = None


@ROUTES.add(
    "GET",
    "/task-overview",
    "List tasks with their triggers and recent runs; a page may be shorter than its limit",
    permission="task.read",
    query=OverviewQuery,
    replies={200: OverviewPage},
    bad_query="invalid_task_list_query",
    unavailable="task_list_unavailable",
)
def list_overview(request: ApiRequest) -> OverviewPage | Iterator[bytes]:
    return _by_label(request) if request.query.label else _page(request, None)


def _by_label(request: ApiRequest) -> Iterator[bytes]:
    from edgeconsole.tasks.definitions import labels

    among: list[str] = []
    for found in labels.task_ids(request.store, request.caller, request.query.label):
        among += found
        yield replies.PAUSE
    with request.store.read():
        page = _page(request, among)
    yield msgspec.json.encode(page)


def _page(request: ApiRequest, among: list[str] | None) -> OverviewPage:
    query, limit = request.query, request.query.limit
    filters = {
        "only_id": query.task_id,
        "search": query.search,
        "failing": query.failing,
        "state": query.state,
        "among": among,
    }
    items = catalog.page(request.store, request.project, query.after_task_id, limit + 1, **filters)
    page: list[overview.Overview] = []
    room = MAX_REPLY_BYTES - 1024
    for item in items[:limit]:
        task = overview.of_task(request.store, request.project, item)
        room -= len(msgspec.json.encode(task)) + 1
        if room < 0 and page:
            break
        page.append(task)
    has_more = len(items) > len(page)
    return OverviewPage(page, has_more, TaskCursor(page[-1].task_id) if has_more else None)
