"""Who a token is, and what has been done in a project."""

from datetime import datetime
from typing import Literal

from edgeconsole import validation
from edgeconsole.authority import audit_search, credentials
from edgeconsole.authority.access import PERMISSIONS
from edgeconsole.cron import zones
from edgeconsole.health import status
from edgeconsole.tasks.definitions import catalog
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import PROJECT, Limit, Query, Routes

ROUTES = Routes(PROJECT)


class Membership(validation.Record):
    project_id: str
    role: str
    permissions: list[str]


class Me(validation.Record, kw_only=True):
    user: str
    credential_id: str
    projects: list[Membership]
    profile: str
    server_time_ms: int
    timezone: str
    utc_offset_minutes: int
    clock_behind_ms: int
    # The box's pause. 0 stands for one that lasts until it is lifted.
    paused_until_ms: int | None = None


class AuditQuery(Query):
    limit: Limit = 32
    after_sequence: validation.Count = 0
    before_sequence: validation.Count | None = None
    task_id: validation.Id | None = None
    user: str | None = None
    action: validation.Id | None = None
    outcome: Literal["allowed", "refused"] | None = None
    from_ms: validation.Count | None = None
    until_ms: validation.Count | None = None

    def __post_init__(self) -> None:
        if self.after_sequence and self.before_sequence is not None:
            raise ValueError("give after_sequence or before_sequence, not both")


class AuditPage(validation.Record):
    entries: list[audit_search.AuditEntry]
    has_more: bool
    next_after_sequence: int | None = None
    next_before_sequence: int | None = None


@ROUTES.add(
    "GET",
    "/api/v3/me",
    "Read this token's user and roles, and the server's clock",
    permission=None,
    replies={200: Me},
)
def get_me(request: ApiRequest) -> Me:
    store, caller, clock = request.store, request.caller, status.clock_state(request.store)
    roles = credentials.roles_of_caller(store, caller)
    offset = datetime.fromtimestamp(clock.now_ms // 1000, zones.load_zone(clock.timezone)).utcoffset()
    return Me(
        user=caller.user,
        credential_id=caller.credential_id or "",
        projects=[Membership(project, role, list(PERMISSIONS[role])) for project, role in roles.items()],
        profile=store.profile.name,
        server_time_ms=clock.now_ms,
        timezone=clock.timezone,
        utc_offset_minutes=int(offset.total_seconds()) // 60 if offset else 0,
        clock_behind_ms=clock.behind_ms,
        paused_until_ms=catalog.box_pause_end(store),
    )


@ROUTES.add(
    "GET",
    "/audit",
    "Read the audit log: oldest first, or with before_sequence newest first",
    permission="audit.read",
    query=AuditQuery,
    replies={200: AuditPage},
    bad_query="invalid_audit_list_query",
    unavailable="security_audit_unavailable",
    reply_cap=None,
)
def list_audit(request: ApiRequest) -> AuditPage:
    limit, after, before = request.query.limit, request.query.after_sequence, request.query.before_sequence
    filters = validation.extend(request.query, audit_search.Filters, project=request.project)
    found = audit_search.entries(request.store, filters, limit + 1, after=after, before=before)
    for entry in found:
        if entry.task_id and (task := catalog.find(request.store, request.project, entry.task_id)):
            entry.task_name = task.name
    page = AuditPage(found[:limit], len(found) > limit)
    if before is None:
        page.next_after_sequence = page.entries[-1].sequence if found else after
    else:
        page.next_before_sequence = page.entries[-1].sequence if found else before
    return page


@ROUTES.add(
    "GET",
    "/audit/filters",
    "List the users and actions that occur in the audit log",
    permission="audit.read",
    replies={200: audit_search.AuditChoices},
    unavailable="security_audit_unavailable",
)
def list_audit_filters(request: ApiRequest) -> audit_search.AuditChoices:
    return audit_search.choices(request.store, request.project)
