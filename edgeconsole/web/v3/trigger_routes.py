"""Triggers, and the preview of a schedule."""

from datetime import datetime
from typing import Literal

from edgeconsole import clock, validation
from edgeconsole.cron import schedule, zones
from edgeconsole.tasks.definitions import editing, summaries
from edgeconsole.tasks.schedules import trigger_specs, triggers
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from edgeconsole.web.calls import Call
from edgeconsole.web.routes import PROJECT, Limit, Query, Reply, Routes
from edgeconsole.web.v3 import proofs

ROUTES = Routes(PROJECT, permission="task.read", unavailable="trigger_query_unavailable")
_CHANGE = {"permission": "task.update", "unavailable": "trigger_unavailable", **proofs.WITH_PRESENCE}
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


class TriggerPut(triggers.Change, kw_only=True):
    mutation_id: validation.Uuid4
    occurred_at_ms: validation.Count


class TriggerSaved(validation.Record):
    status: Literal["created", "updated", "existing"]
    trigger: triggers.Trigger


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
def list_triggers(call: Call) -> TriggerPage:
    limit = call.query.limit or call.store.profile.small_page
    found = triggers.page(call.store, call.project, call.query.after_trigger_id, limit + 1)
    items = [
        validation.extend(trigger, TriggerItem, spec_schema=trigger.spec.schema) for trigger in found[:limit]
    ]
    has_more = len(found) > limit
    return TriggerPage(items, has_more, TriggerCursor(items[-1].trigger_id) if has_more else None)


@ROUTES.add("GET", "/triggers/{triggerId}", "Read a trigger", replies={200: OneTrigger})
def get_trigger(call: Call, trigger_id: str) -> OneTrigger:
    found = triggers.get(call.store, call.project, trigger_id)
    return OneTrigger(
        validation.extend(found, TriggerDetail, project_id=call.project, spec_schema=found.spec.schema)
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
)
def put_trigger(call: Call, trigger_id: str) -> Reply:
    store = call.store
    body: TriggerPut = call.body
    call.caller.require("task.update")
    mutation = proofs.Mutation(call, triggers.CONFLICT)
    if replay := mutation.replay():
        return replay
    mutation.require_unused()
    entry = triggers.check_put(store, call.project, trigger_id, body)
    proofs.demand(call, lambda: _describe(call, body.task_id, trigger_id, entry))
    with store.write():
        saved = triggers.put(store, call.caller, trigger_id, body)
        if body.expected_revision is None:
            return mutation.remember(201, TriggerSaved("created", saved))
        return mutation.remember(200, TriggerSaved("updated", saved))


@ROUTES.add(
    "DELETE",
    "/triggers/{triggerId}",
    "Delete a trigger",
    query=proofs.RevisionQuery,
    **proofs.DELETION,
    **_CHANGE,
)
def delete_trigger(call: Call, trigger_id: str) -> proofs.Deleted:
    call.caller.require("task.update")
    stored = triggers.check_delete(call.store, call.project, trigger_id, call.query.expected_revision)
    proofs.demand(call, lambda: _describe(call, stored.task_id, trigger_id, None))
    triggers.delete(call.store, call.caller, trigger_id, call.query.expected_revision)
    return proofs.Deleted("deleted")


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
def preview_schedule(call: Call) -> Preview:
    expression, timezone = trigger_specs.normalize_schedule(call.body.expression, call.body.timezone)
    times: list[DueTime] = []
    at_ms: int | None = clock.now_ms()
    while at_ms and len(times) < _PREVIEWED_TIMES:
        if at_ms := schedule.next_due(expression, timezone, at_ms):
            times.append(
                DueTime(at_ms, datetime.fromtimestamp(at_ms // 1000, zones.load_zone(timezone)).isoformat())
            )
    return Preview(expression, timezone, schedule.describe(expression), times)


def _describe(call: Call, task_id: str, trigger_id: str, entry: TriggerEntry | None) -> list[str]:
    """The whole task, since a schedule is only as harmless as the command that it starts."""
    task = editing.get(call.store, call.project, task_id)
    others = [other for other in task.triggers if other.trigger_id != trigger_id]
    after = sorted([*others, entry] if entry else others, key=lambda item: item.trigger_id)
    changes = summaries.difference(
        *(summaries.describe(task.definition, side) for side in (task.triggers, after))
    )
    return [f"{'save' if entry else 'delete'} trigger {trigger_id} of task {task_id}", *changes]
