"""The routes that only LuCI's socket has: opening the console, and answering a request for approval."""

import time

from edgeconsole import validation
from edgeconsole.authority import approvals
from edgeconsole.luci import door
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.luci_app import SOCKET_KEY
from edgeconsole.web.routes import Routes
from edgeconsole.web.v3.account_routes import get_me
from edgeconsole.web.v3.overview_routes import OverviewQuery, list_overview
from edgeconsole.web.v3.status_routes import StatusQuery, get_status

ROUTES = Routes("", permission=None, reply_cap=None)
# As in static/tasks.js.
_PAGE_SIZE = 25


class Opening(validation.Record):
    # The folder of the page's files, under /luci-static/edgeconsole/.
    page: str
    # What the task list reads first, by the addresses that the page would ask.
    replies: dict[str, object]


class Waiting(validation.Record):
    summary: str
    request_digest: str
    expires_in_ms: int


class Answer(validation.Request):
    # Of the request that was shown.
    request_digest: validation.Digest
    approved: bool


@ROUTES.add("GET", "/api/luci/console", "Read what the console needs to open", replies={200: Opening})
def open_console(request: ApiRequest) -> Opening:
    replies: dict[str, object] = {"api/v3/me": get_me(request)}
    request.query = StatusQuery(request.project)
    replies[f"api/v3/status?project={request.project}"] = get_status(request)
    for failing in (1, 0):
        request.query = OverviewQuery(limit=_PAGE_SIZE, failing=failing)
        address = f"api/v3/projects/{request.project}/task-overview?limit={_PAGE_SIZE}&failing={failing}"
        replies[address] = list_overview(request)
    return Opening(door.page_name(request.environ[SOCKET_KEY]), replies)


@ROUTES.add("GET", "/api/luci/approvals/{code}", "Read a request that waits", replies={200: Waiting})
def read_request(request: ApiRequest, code: str) -> Waiting:
    request.caller.require_presence()
    waiting = approvals.find(request.store.folder, code, time.monotonic())
    left_ms = int((waiting.expires_at_monotonic - time.monotonic()) * 1000)
    return Waiting(waiting.summary, waiting.request_digest, left_ms)


@ROUTES.add("POST", "/api/luci/approvals/{code}", "Answer it", body=Answer, replies={200: Answer})
def answer_request(request: ApiRequest, code: str) -> Answer:
    answer: Answer = request.body
    request.services.presence.answer(request.caller, code, answer.request_digest, approved=answer.approved)
    return answer
