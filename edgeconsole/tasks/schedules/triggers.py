"""The triggers table: the triggers of each task's current version, for finding them by id, time or event."""

import msgspec

from edgeconsole import validation
from edgeconsole.errors import Invalid, NotFound
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import timetable, trigger_specs
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry

MAX_PER_TASK = 32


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


def find(store: Store, project: str, trigger_id: str) -> Trigger | None:
    row = store.row(
        "SELECT g.revision, task_id, t.revision, t.content_digest, spec, g.enabled, g.created_at_ms,"
        " g.updated_at_ms, next_due_ms FROM triggers g JOIN tasks t ON t.project = g.project"
        " AND t.id = task_id WHERE g.project = ? AND g.id = ?",
        project,
        trigger_id,
    )
    if row is None:
        return None
    revision, task_id, task_revision, task_digest, spec, enabled, created_at_ms, updated_at_ms, due_ms = row
    content = f"{project} {trigger_id} {revision} {task_id} {enabled} ".encode() + spec
    return Trigger(
        trigger_id=trigger_id,
        revision=revision,
        task_id=task_id,
        task_revision=task_revision,
        task_content_digest=task_digest,
        spec=msgspec.json.decode(spec, type=Spec),
        enabled=bool(enabled),
        content_digest=store.digest("trigger", content),
        created_at_ms=created_at_ms,
        updated_at_ms=updated_at_ms,
        next_run_at_ms=due_ms and timetable.next_due_of_triggers(store, project, task_id).get(trigger_id),
    )


def get(store: Store, project: str, trigger_id: str) -> Trigger:
    found = find(store, project, trigger_id)
    if found is None:
        raise NotFound("trigger_not_found", f"project {project} has no trigger {trigger_id}")
    return found


def page(store: Store, project: str, after: str, limit: int) -> list[Trigger]:
    with store.read():
        rows = store.rows(
            "SELECT id FROM triggers WHERE project = ? AND id > ? ORDER BY id LIMIT ?", project, after, limit
        )
        return [get(store, project, trigger_id) for (trigger_id,) in rows]


def of_task(store: Store, project: str, task_id: str) -> list[TriggerEntry]:
    rows = store.rows(
        "SELECT id, spec, enabled FROM triggers INDEXED BY triggers_by_task"
        " WHERE project = ? AND task_id = ? ORDER BY id",
        project,
        task_id,
    )
    return [
        TriggerEntry(trigger_id, msgspec.json.decode(spec, type=Spec), bool(enabled))
        for trigger_id, spec, enabled in rows
    ]


def owner_of(store: Store, project: str, trigger_id: str) -> str | None:
    found: str | None = store.value(
        "SELECT task_id FROM triggers WHERE project = ? AND id = ?", project, trigger_id
    )
    return found


def followers_of(store: Store, project: str, task_id: str) -> list[str]:
    rows = store.rows(
        "SELECT DISTINCT task_id FROM triggers INDEXED BY triggers_by_event"
        " WHERE event = ? AND project = ? ORDER BY task_id",
        trigger_specs.After(task_id).event,
        project,
    )
    return [follower for (follower,) in rows]


def chains(store: Store, project: str) -> list[tuple[str, str]]:
    """Each task that follows another, with that other."""
    return store.rows(
        "SELECT task_id, substr(event, length('after:') + 1) FROM triggers INDEXED BY triggers_by_event"
        " WHERE event > 'after:' AND event < 'after;' AND project = ?",
        project,
    )


def normalize_all(
    entries: list[TriggerEntry], stored: list[TriggerEntry] | None = None
) -> list[TriggerEntry]:
    """Check a task's triggers, and give them as they are stored. A spec that is `stored` already may stay."""
    if len(entries) > MAX_PER_TASK:
        raise Invalid("triggers", f"must be at most {MAX_PER_TASK}", reason="too_many", max=MAX_PER_TASK)
    accepted = [entry.spec for entry in stored or ()]
    normalized: dict[str, TriggerEntry] = {}
    for index, entry in enumerate(entries):
        try:
            if validation.check_id("triggerId", entry.trigger_id) in normalized:
                problem = "is repeated; give each trigger its own id"
                raise Invalid("triggerId", problem, reason="repeated", name=entry.trigger_id)
            spec = entry.spec if entry.spec in accepted else trigger_specs.normalize(entry.spec)
        except Invalid as invalid:
            raise invalid.within(f"triggers[{index}]") from None
        normalized[entry.trigger_id] = TriggerEntry(entry.trigger_id, spec, entry.enabled)
    return [normalized[trigger_id] for trigger_id in sorted(normalized)]


def replace_all(store: Store, project: str, task_id: str, entries: list[TriggerEntry], now_ms: int) -> None:
    """Make the task's triggers these. One that stays the same keeps its revision and its due time."""
    stored = {entry.trigger_id: entry for entry in of_task(store, project, task_id)}
    for entry in entries:
        if stored.pop(entry.trigger_id, None) != entry:
            write(store, project, task_id, entry, now_ms)
    for trigger_id in stored:
        store.execute("DELETE FROM triggers WHERE project = ? AND id = ?", project, trigger_id)


def write(store: Store, project: str, task_id: str, entry: TriggerEntry, now_ms: int) -> None:
    config = trigger_specs.parse(entry.spec)
    # A fleet file may move an id here from a task whose turn has not come yet.
    store.execute(
        "DELETE FROM triggers WHERE project = ? AND id = ? AND task_id != ?",
        project,
        entry.trigger_id,
        task_id,
    )
    store.execute(
        "INSERT INTO triggers"
        " (project, id, task_id, revision, spec, event, enabled, created_at_ms, updated_at_ms)"
        " VALUES (?1, ?2, ?3, 1, ?4, ?5, ?6, ?7, ?7) ON CONFLICT DO UPDATE SET revision = revision + 1,"
        " spec = ?4, event = ?5, enabled = ?6, updated_at_ms = ?7, next_due_ms = NULL",
        project,
        entry.trigger_id,
        task_id,
        validation.canonical_json(entry.spec),
        None if isinstance(config, trigger_specs.Cron) else config.event,
        entry.enabled,
        now_ms,
    )
