"""Listing tasks: what a token alone may see of them."""

from edgeconsole import validation
from edgeconsole.tasks.definitions import catalog
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import PROJECT, Limit, Query, Routes

ROUTES = Routes(PROJECT, permission="task.read")


class TaskQuery(Query):
    limit: Limit = 32
    after_task_id: validation.Id = ""
    state: catalog.State | None = None


class TaskCursor(validation.Record):
    task_id: str


class TaskPage(validation.Record):
    tasks: list[catalog.Item]
    has_more: bool
    next: TaskCursor | None = None


class OneTask(validation.Record):
    task: catalog.Summary


@ROUTES.add(
    "GET",
    "/tasks",
    "List tasks by id",
    query=TaskQuery,
    replies={200: TaskPage},
    bad_query="invalid_task_list_query",
    unavailable="task_list_unavailable",
)
def list_tasks(request: ApiRequest) -> TaskPage:
    query, limit = request.query, request.query.limit
    found = catalog.page(request.store, request.project, query.after_task_id, limit + 1, state=query.state)
    has_more = len(found) > limit
    return TaskPage(found[:limit], has_more, TaskCursor(found[limit - 1].task_id) if has_more else None)


@ROUTES.add(
    "GET",
    "/tasks/{taskId}",
    "Read a task, without its definition",
    replies={200: OneTask},
    unavailable="task_query_unavailable",
)
def get_task(request: ApiRequest, task_id: str) -> OneTask:
    return OneTask(catalog.get(request.store, request.project, task_id))
