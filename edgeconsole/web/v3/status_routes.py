"""The state of the server, its storage and its clock."""

from edgeconsole.authority import credentials
from edgeconsole.authority.access import PERMISSIONS
from edgeconsole.health import status
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import Routes

ROUTES = Routes("")


@ROUTES.add(
    "GET",
    "/api/v3/status",
    "Read the server's memory, storage, clock and counts",
    permission=None,
    replies={200: status.Report},
)
def get_status(request: ApiRequest) -> status.Report:
    """The counts are those of the first project whose tasks the caller may read, `default` before all."""
    roles = credentials.roles_of(request.store, request.caller.user)
    readable = [project for project, role in roles.items() if "task.read" in PERMISSIONS[role]]
    report = status.report(
        request.store, request.project if request.project in readable else min(readable, default="")
    )
    if not request.caller.may("order.read"):
        report.orders.waiting = 0
    return report
