"""Triggers, and the preview of a schedule."""

from collections.abc import Iterator
from datetime import datetime

import msgspec

from edgeconsole import clock, validation
from edgeconsole.cron import schedule, zones
from edgeconsole.tasks import approved
from edgeconsole.tasks.approved import Deleted, TriggerSaved
from edgeconsole.tasks.definitions import trigger_edits
from edgeconsole.tasks.schedules import trigger_specs, triggers
from edgeconsole.web import replies
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import PROJECT, Limit, Query, Reply, Routes
from edgeconsole.web.v3 import proofs

ROUTES = Routes(PROJECT, permission="task.read", unavailable="trigger_query_unavailable")
_CHANGE = {"permission": "task.update", "unavailable": "trigger_unavailable"}
_PREVIEWED_TIMES = 5


class TriggerQuery(Query):
    limit: Limit = 0
    after_trigger_id: validation.Id = ""


class TriggerItem(validation.Record):
    trigger_id: str
    revision: int
    task_id: str
    task_revision: int
    spec_schema: str
    enabled: bool
    content_digest: str
    created_at_ms: int
    updated_at_ms: int
    next_run_at_ms: int | None = None


class TriggerCursor(validation.Record):
    trigger_id: str


class TriggerPage(validation.Record):
    triggers: list[TriggerItem]
    truncated: bool
    next: TriggerCursor | None


class TriggerDetail(triggers.Trigger, kw_only=True):
    project_id: str
    spec_schema: str


class OneTrigger(validation.Record):
    trigger: TriggerDetail


class TriggerPut(trigger_edits.Change, kw_only=True):
    mutation_id: validation.Uuid4
    occurred_at_ms: validation.Count


class Zones(validation.Record):
    # What the zone `local` means now.
    local: str
    zones: list[str]


class PreviewPost(validation.Request):
    expression: str
    timezone: str


class DueTime(validation.Record):
    at_ms: int
    local: str


class Preview(validation.Record):
    expression: str
    timezone: str
    description: str
    next: list[DueTime]


@ROUTES.add(
    "GET",
    "/triggers",
    "List triggers by id",
    query=TriggerQuery,
    replies={200: TriggerPage},
    bad_query="invalid_trigger_list_query",
)
def list_triggers(request: ApiRequest) -> TriggerPage:
    limit = request.query.limit or request.store.profile.small_page
    found = triggers.page(request.store, request.project, request.query.after_trigger_id, limit + 1)
    items = [
        validation.extend(trigger, TriggerItem, spec_schema=trigger.spec.schema) for trigger in found[:limit]
    ]
    has_more = len(found) > limit
    return TriggerPage(items, has_more, TriggerCursor(items[-1].trigger_id) if has_more else None)


@ROUTES.add("GET", "/triggers/{triggerId}", "Read a trigger", replies={200: OneTrigger})
def get_trigger(request: ApiRequest, trigger_id: str) -> OneTrigger:
    found = triggers.get(request.store, request.project, trigger_id)
    return OneTrigger(
        validation.extend(found, TriggerDetail, project_id=request.project, spec_schema=found.spec.schema)
    )


@ROUTES.add(
    "PUT",
    "/triggers/{triggerId}",
    "Create or replace a trigger",
    body=TriggerPut,
    body_cap=20 * 1024,
    replies={200: TriggerSaved, 201: TriggerSaved},
    bad_field="invalid_trigger",
    **_CHANGE,
    **proofs.APPROVED,
)
def put_trigger(request: ApiRequest, trigger_id: str) -> Reply:
    body: TriggerPut = request.body
    saved = approved.save_trigger(proofs.approval_of_put(request, trigger_edits.CONFLICT), trigger_id, body)
    return replies.of_mutation(201 if body.expected_revision is None else 200, saved)


@ROUTES.add(
    "DELETE",
    "/triggers/{triggerId}",
    "Delete a trigger",
    query=proofs.RevisionQuery,
    replies={200: Deleted},
    bad_query="invalid_delete_query",
    **_CHANGE,
    **proofs.REPEATABLE,
)
def delete_trigger(request: ApiRequest, trigger_id: str) -> object:
    return approved.delete_trigger(proofs.approval(request), trigger_id, request.query.expected_revision)


@ROUTES.add(
    "POST",
    "/api/v3/schedule-preview",
    "Read a cron expression, and give its next times",
    permission=None,
    body=PreviewPost,
    replies={200: Preview},
    bad_field="invalid_schedule_preview",
    unavailable="request_unavailable",
    is_a_read=True,
)
def preview_schedule(request: ApiRequest) -> Preview:
    expression, timezone = trigger_specs.normalize_schedule(request.body.expression, request.body.timezone)
    times: list[DueTime] = []
    at_ms: int | None = clock.now_ms()
    while at_ms and len(times) < _PREVIEWED_TIMES:
        if at_ms := schedule.next_due(expression, timezone, at_ms):
            times.append(
                DueTime(at_ms, datetime.fromtimestamp(at_ms // 1000, zones.load_zone(timezone)).isoformat())
            )
    return Preview(expression, timezone, schedule.describe(expression), times)


@ROUTES.add(
    "GET",
    "/api/v3/zones",
    "List the time zones that this box can load",
    permission=None,
    replies={200: Zones},
)
def list_zones(request: ApiRequest) -> Iterator[bytes]:
    """In pieces, since it walks through hundreds of files."""
    yield b'{"local":%s,"zones":' % msgspec.json.encode(zones.local_zone_name())
    names = []
    for name in zones.available():
        names.append(name)
        yield b""
    yield msgspec.json.encode(sorted(names, key=lambda name: (name != "UTC", name))) + b"}"
