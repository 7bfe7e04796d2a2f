"""A task's earlier versions: who saved them, what they held, and going back to one."""

from edgeconsole import validation
from edgeconsole.tasks import approved
from edgeconsole.tasks.definitions import catalog, revisions
from edgeconsole.web import replies
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import PROJECT, Routes
from edgeconsole.web.v3 import proofs

ROUTES = Routes(
    PROJECT + "/tasks/{taskId}",
    permission="task.update",
    bad_field="invalid_task_definition",
    unavailable="task_definition_unavailable",
)


class RevisionList(validation.Record):
    revisions: list[revisions.Author]


class TaskHistory(validation.Record):
    revisions: list[approved.SavedVersion]


class RollbackPost(validation.Request):
    revision: validation.Version
    expected_revision: validation.Version
    amendment: validation.Count = 0


@ROUTES.add(
    "GET",
    "/revisions",
    "List who saved a task and when, newest first",
    permission="task.read",
    replies={200: RevisionList},
)
def list_revisions(request: ApiRequest, task_id: str) -> RevisionList:
    catalog.get(request.store, request.project, task_id)
    return RevisionList(revisions.authors(request.store, request.project, task_id))


@ROUTES.add(
    "POST",
    "/history",
    "Read a task's saved versions, newest first",
    replies={200: TaskHistory},
    **proofs.APPROVED,
)
def read_history(request: ApiRequest, task_id: str) -> object:
    return replies.json_list("revisions", approved.read_history(proofs.approval(request), task_id))


@ROUTES.add(
    "POST",
    "/rollback",
    "Save an earlier version of a task as its next revision",
    body=RollbackPost,
    replies={200: approved.TaskSaved},
    **proofs.REPEATABLE,
)
def roll_back(request: ApiRequest, task_id: str) -> object:
    body: RollbackPost = request.body
    version = revisions.Version(body.revision, body.amendment)
    return approved.roll_back(proofs.approval(request), task_id, version, body.expected_revision)
