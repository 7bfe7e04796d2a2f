"""GET /metrics, in Prometheus' text format."""

from edgeconsole.authority import credentials
from edgeconsole.health import metrics
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import Reply, Routes

ROUTES = Routes("")
TEXT = "text/plain; version=0.0.4; charset=utf-8"


@ROUTES.add(
    "GET",
    "/metrics",
    "Read each task's last result and the number of waiting orders, for Prometheus",
    permission="task.read",
    checks_permission=True,
    replies={200: [TEXT]},
)
def read_metrics(request: ApiRequest) -> Reply:
    """One scrape covers every project whose tasks the caller may read."""
    projects = credentials.projects_with(request.store, request.caller, "task.read")
    if not projects:
        request.caller.require("task.read")
    pieces = metrics.pieces(request.store, projects, with_orders=request.caller.may("order.read"))
    return Reply(200, pieces, content_type=TEXT)
