"""The labels of a project's tasks."""

from edgeconsole import validation
from edgeconsole.tasks import approved
from edgeconsole.tasks.definitions.labels import Label
from edgeconsole.web import replies
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import PROJECT, Routes
from edgeconsole.web.v3 import proofs

ROUTES = Routes(PROJECT, permission="task.update", unavailable="task_list_unavailable")


class Labels(validation.Record):
    labels: list[Label]


@ROUTES.add(
    "POST",
    "/task-labels",
    "Read the tasks' labels, each with a handle by which /task-overview filters for this user",
    replies={200: Labels},
    reply_cap=None,
    **proofs.APPROVED,
)
def read_labels(request: ApiRequest) -> object:
    return replies.json_list("labels", approved.read_labels(proofs.approval(request)))
