"""Pausing and resuming the box, or one task."""

from edgeconsole import validation
from edgeconsole.tasks import approved
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import PROJECT, Routes
from edgeconsole.web.v3 import proofs


class PausePost(validation.Request):
    paused: bool
    # Without it, the pause lasts until it is lifted.
    until_ms: validation.Count | None = None

    def __post_init__(self) -> None:
        if self.until_ms is not None and not self.paused:
            raise ValueError("untilMs goes only with paused: true")


ROUTES = Routes(
    PROJECT,
    permission="task.update",
    body=PausePost,
    replies={200: approved.PauseSet},
    bad_field="invalid_pause",
    unavailable="task_definition_unavailable",
    **proofs.REPEATABLE,
)


@ROUTES.add("POST", "/api/v3/pause", "Pause or resume all projects; the role in project default counts")
@ROUTES.add("POST", "/tasks/{taskId}/pause", "Pause or resume a task")
def set_paused(request: ApiRequest, task_id: str | None = None) -> object:
    return approved.set_paused(proofs.approval(request), task_id, request.body.paused, request.body.until_ms)
