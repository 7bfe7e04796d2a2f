"""Triggers: stored beside their task, changed one at a time or all together with it."""

import msgspec

from edgeconsole import clock, validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Invalid, NotFound, Refusal
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import timetable, trigger_specs
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry

CONFLICT = "trigger_fence_rejected"
MAX_PER_TASK = 32
_SELECT = (
    "SELECT g.id, g.revision, task_id, t.revision, t.content_digest, spec, g.enabled, g.created_at_ms,"
    " g.updated_at_ms, next_due_ms FROM triggers g JOIN tasks t ON t.project = g.project AND t.id = task_id"
)


class Trigger(validation.Record):
    trigger_id: str
    revision: int
    task_id: str
    task_revision: int
    task_content_digest: str
    spec: Spec
    enabled: bool
    content_digest: str
    created_at_ms: int
    updated_at_ms: int
    next_run_at_ms: int | None = None


class Change(validation.Request, kw_only=True):
    expected_revision: validation.Version | None
    task_id: validation.Id
    task_revision: validation.Version
    task_content_digest: validation.Digest
    spec: Spec
    enabled: bool


def find(store: Store, project: str, trigger_id: str) -> Trigger | None:
    found = _select(store, "g.project = ? AND g.id = ?", project, trigger_id)
    return found[0] if found else None


def get(store: Store, project: str, trigger_id: str) -> Trigger:
    found = find(store, project, trigger_id)
    if found is None:
        raise NotFound("trigger_not_found", f"project {project} has no trigger {trigger_id}")
    return found


def page(store: Store, project: str, after: str, limit: int) -> list[Trigger]:
    return _select(store, "g.project = ? AND g.id > ? ORDER BY g.id LIMIT ?", project, after, limit)


def of_task(store: Store, project: str, task_id: str) -> list[TriggerEntry]:
    rows = store.rows(
        "SELECT id, spec, enabled FROM triggers INDEXED BY triggers_by_task"
        " WHERE project = ? AND task_id = ? ORDER BY id",
        *(project, task_id),
    )
    return [
        TriggerEntry(found, msgspec.json.decode(spec, type=Spec), bool(enabled))
        for found, spec, enabled in rows
    ]


def fingerprint(store: Store, project: str, task_id: str) -> str:
    """Differs after any change to a task's triggers."""
    rows = store.rows(
        "SELECT id, revision, created_at_ms, spec, enabled FROM triggers INDEXED BY triggers_by_task"
        " WHERE project = ? AND task_id = ? ORDER BY id",
        *(project, task_id),
    )
    return store.digest("triggers", msgspec.json.encode(rows))


def normalize_all(entries: list[TriggerEntry]) -> list[TriggerEntry]:
    if len(entries) > MAX_PER_TASK:
        raise Invalid("triggers", f"must be at most {MAX_PER_TASK}")
    normalized: dict[str, TriggerEntry] = {}
    for index, entry in enumerate(entries):
        try:
            if validation.check_id("triggerId", entry.trigger_id) in normalized:
                raise Invalid("triggerId", "is repeated; give each trigger its own id")
            spec = trigger_specs.normalize(entry.spec)
        except Invalid as invalid:
            raise invalid.within(f"triggers[{index}]") from None
        normalized[entry.trigger_id] = TriggerEntry(entry.trigger_id, spec, entry.enabled)
    return [normalized[trigger_id] for trigger_id in sorted(normalized)]


def owner_of(store: Store, project: str, trigger_id: str) -> str | None:
    found: str | None = store.value(
        "SELECT task_id FROM triggers WHERE project = ? AND id = ?", project, trigger_id
    )
    return found


def replace_all(store: Store, project: str, task_id: str, entries: list[TriggerEntry], now_ms: int) -> None:
    """Make the task's triggers these. One that stays the same keeps its revision and its due time."""
    stored = {entry.trigger_id: entry for entry in of_task(store, project, task_id)}
    for entry in entries:
        if stored.pop(entry.trigger_id, None) != entry:
            _write(store, project, task_id, entry, now_ms)
    for trigger_id in stored:
        store.execute("DELETE FROM triggers WHERE project = ? AND id = ?", project, trigger_id)


def check_put(store: Store, project: str, trigger_id: str, change: Change) -> TriggerEntry:
    entry = TriggerEntry(trigger_id, trigger_specs.normalize(change.spec), change.enabled)
    stored = find(store, project, trigger_id)
    _require_revision(trigger_id, stored, change.expected_revision)
    if stored is not None and stored.task_id != change.task_id:
        raise _conflict(f"trigger {trigger_id} belongs to task {stored.task_id}; use another trigger id")
    task = catalog.find(store, project, change.task_id)
    if task is None or (task.revision, task.content_digest) != (
        change.task_revision,
        change.task_content_digest,
    ):
        raise _conflict(f"name the current revision and digest of task {change.task_id}; read it again")
    if change.enabled and not task.enabled:
        raise _conflict(f"task {task.task_id} is disabled; enable it first, or save the trigger disabled")
    if stored is None and len(of_task(store, project, task.task_id)) >= MAX_PER_TASK:
        raise Invalid("taskId", f"names a task that has {MAX_PER_TASK} triggers already; delete one")
    return entry


def put(store: Store, caller: Caller, trigger_id: str, change: Change) -> Trigger:
    project, now_ms = caller.project, clock.now_ms()
    with access.change(store, caller, "task.update", CONFLICT):
        _write(store, project, change.task_id, check_put(store, project, trigger_id, change), now_ms)
        timetable.plan_task(store, project, change.task_id, now_ms)
        saved = get(store, project, trigger_id)
        audit.record(
            store, caller, "trigger.put", trigger_id, f"revision {saved.revision} on {saved.task_id}"
        )
    return saved


def check_delete(store: Store, project: str, trigger_id: str, expected_revision: int) -> Trigger:
    stored = get(store, project, trigger_id)
    _require_revision(trigger_id, stored, expected_revision)
    return stored


def delete(store: Store, caller: Caller, trigger_id: str, expected_revision: int) -> None:
    with access.change(store, caller, "task.update", CONFLICT):
        stored = check_delete(store, caller.project, trigger_id, expected_revision)
        store.execute("DELETE FROM triggers WHERE project = ? AND id = ?", caller.project, trigger_id)
        timetable.plan_task(store, caller.project, stored.task_id, clock.now_ms())
        audit.record(store, caller, "trigger.delete", trigger_id, f"on {stored.task_id}")


def _write(store: Store, project: str, task_id: str, entry: TriggerEntry, now_ms: int) -> None:
    config = trigger_specs.parse(entry.spec)
    event = None if isinstance(config, trigger_specs.Cron) else config.event
    store.execute(
        "INSERT INTO triggers"
        " (project, id, task_id, revision, spec, event, enabled, created_at_ms, updated_at_ms)"
        " VALUES (?1, ?2, ?3, 1, ?4, ?5, ?6, ?7, ?7) ON CONFLICT DO UPDATE SET revision = revision + 1,"
        " spec = ?4, event = ?5, enabled = ?6, updated_at_ms = ?7, next_due_ms = NULL",
        *(
            project,
            entry.trigger_id,
            task_id,
            validation.canonical_json(entry.spec),
            event,
            entry.enabled,
            now_ms,
        ),
    )


def _select(store: Store, condition: str, *values: object) -> list[Trigger]:
    found = []
    for row in store.rows(f"{_SELECT} WHERE {condition}", *values):
        trigger_id, revision, task_id, task_revision, task_digest, spec, enabled, *times = row
        digest = store.digest(
            "trigger", f"{values[0]} {trigger_id} {revision} {task_id} {enabled} ".encode() + spec
        )
        spec = msgspec.json.decode(spec, type=Spec)
        found.append(
            Trigger(
                trigger_id, revision, task_id, task_revision, task_digest, spec, bool(enabled), digest, *times
            )
        )
    return found


def _require_revision(trigger_id: str, stored: Trigger | None, expected: int | None) -> None:
    if (None if stored is None else stored.revision) != expected:
        state = "does not exist" if stored is None else f"exists at revision {stored.revision}"
        raise _conflict(f"trigger {trigger_id} {state}; read it again, and send that expectedRevision")


def _conflict(message: str) -> Refusal:
    return Conflict(CONFLICT, message)
