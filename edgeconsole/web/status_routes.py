"""The state of the server, its storage and its clock."""

from edgeconsole.upkeep import status
from edgeconsole.web.calls import Call
from edgeconsole.web.routes import Routes

ROUTES = Routes("")


@ROUTES.add(
    "GET",
    "/api/v3/status",
    "Read the server's memory, storage, clock and counts",
    permission=None,
    replies={200: status.Report},
)
def get_status(call: Call) -> status.Report:
    return status.report(call.store, call.project)
