"""The state of the server, its storage and its clock."""

from edgeconsole import validation
from edgeconsole.authority import credentials
from edgeconsole.health import status
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import Query, Routes

ROUTES = Routes("")


class StatusQuery(Query):
    project: validation.Id | None = None


@ROUTES.add(
    "GET",
    "/api/v3/status",
    "Read the server's memory, storage, clock and counts",
    permission=None,
    query=StatusQuery,
    replies={200: status.Report},
)
def get_status(request: ApiRequest) -> status.Report:
    """Unless a project is named, it is the first whose tasks the caller may read, `default` before all."""
    readable = credentials.projects_with(request.store, request.caller, "task.read")
    project = request.query.project or (
        request.project if request.project in readable else min(readable, default="")
    )
    with_orders = request.caller.may("order.read")
    return status.report(request.store, project if project in readable else "", with_orders=with_orders)
