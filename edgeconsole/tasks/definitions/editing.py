"""Creating, replacing, enabling, deleting and rolling back tasks."""

import msgspec

from edgeconsole import clock, ids, validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Invalid, NotFound
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog, commands, deletions, revisions, specs
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.runs import lifecycle
from edgeconsole.tasks.schedules import timetable, triggers
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from edgeconsole.tasks.secrets import vault

CONFLICT = "task_definition_fence_rejected"
_BOUNDS = specs.Bounds(values=1024, depth=12, members=256, string_bytes=16384, total_bytes=65536)
_LABEL_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789._-"


class Task(msgspec.Struct):
    """All of a task. Over HTTP, only an authoring read may show it."""

    summary: catalog.Summary
    definition: Definition
    triggers: list[TriggerEntry]


class Document(msgspec.Struct):
    """What a task should become. With no `triggers`, those that it has stay."""

    definition: Definition
    triggers: list[TriggerEntry] | None = None


def find(store: Store, project: str, task_id: str) -> Task | None:
    with store.read():
        summary = catalog.find(store, project, task_id)
        if summary is None:
            return None
        definition = revisions.get(store, project, task_id, summary.revision).definition
        return Task(summary, definition, triggers.of_task(store, project, task_id))


def get(store: Store, project: str, task_id: str) -> Task:
    with store.read():
        catalog.get(store, project, task_id)
        task = find(store, project, task_id)
    assert task is not None
    return task


def content_state(store: Store, project: str, task_id: str) -> tuple[int, str, str] | None:
    """The revision, digest and triggers that a lease is bound to."""
    with store.read():
        summary = catalog.find(store, project, task_id)
        if summary is None:
            return None
        return summary.revision, summary.content_digest, triggers.fingerprint(store, project, task_id)


def permission_to_save(expected_revision: int | None) -> str:
    return "task.create" if expected_revision is None else "task.update"


def check_shape(definition: Definition) -> None:
    """The rules that need no stored data."""
    validation.check_text("name", definition.name, 255)
    if definition.description:
        validation.check_text("description", definition.description, 4096)
    if len(definition.labels) > 32:
        raise Invalid("labels", "must be at most 32")
    for key, value in definition.labels.items():
        if key.count("/") > 1 or not all(map(_is_label_part, key.split("/"))):
            rule = "lower-case letters, digits, '.', '_' and '-' (1 to 63 of them), with at most one '/'"
            raise Invalid("labels", f"must have keys of {rule}, not {key[:128]!r}")
        validation.check_text(f"labels.{key}", value, 256)
    specs.check_bounds(definition.spec, _BOUNDS)


def check_save(
    store: Store, caller: Caller, task_id: str, draft: Document, expected_revision: int | None
) -> Document:
    """Refuse whatever `save` would refuse, and give the draft as it would be stored."""
    project, definition = caller.project, draft.definition
    validation.check_id("the task id", task_id)
    check_shape(definition)
    stored = find(store, project, task_id)
    # First, or the refusals of a create, which needs no lease, would test guesses at the stored definition.
    _require_revision(task_id, stored.summary if stored else None, expected_revision)
    if _is_runnable(definition):
        kept = stored.definition.spec.config if stored and _is_runnable(stored.definition) else None
        spec = specs.Spec(commands.SCHEMA, commands.normalize(definition.spec.config, kept))
        # The defaults count too, or a spec that was stored could not be sent back.
        specs.check_bounds(spec, _BOUNDS)
        definition = msgspec.structs.replace(definition, spec=spec)
        vault.check_uses(store, caller, task_id, commands.secret_uses(commands.parse(spec.config)))
    elif not caller.is_local:
        field, only = (
            ("spec.schema", commands.SCHEMA) if definition.kind == commands.KIND else ("kind", "command")
        )
        raise Invalid(field, f"must be {only}; only `edgeconsole task edit` stores others")
    entries = None if draft.triggers is None else triggers.normalize_all(draft.triggers)
    for entry in entries or ():
        owner = triggers.owner_of(store, project, entry.trigger_id)
        if owner not in (None, task_id):
            raise Conflict(CONFLICT, f"trigger {entry.trigger_id} belongs to task {owner}; use another id")
    return Document(definition, entries)


def save(
    store: Store,
    caller: Caller,
    task_id: str,
    draft: Document,
    expected_revision: int | None,
    mutation_id: str = "",
) -> catalog.Summary:
    """Create the task if `expected_revision` is None, else replace that revision of it."""
    permission = permission_to_save(expected_revision)
    with access.change(store, caller, permission, CONFLICT):
        draft = check_save(store, caller, task_id, draft, expected_revision)
        return _write(store, caller, task_id, draft, permission, mutation_id)


def get_at(store: Store, project: str, task_id: str, expected_revision: int | None) -> Task:
    """The task, provided that it is at `expected_revision`. None accepts any."""
    task = get(store, project, task_id)
    _require_revision(task_id, task.summary, expected_revision or task.summary.revision)
    return task


def set_enabled(
    store: Store, caller: Caller, task_id: str, enabled: bool, expected_revision: int | None = None
) -> catalog.Summary:
    with access.change(store, caller, "task.update", CONFLICT):
        task = get_at(store, caller.project, task_id, expected_revision)
        draft = Document(msgspec.structs.replace(task.definition, enabled=enabled))
        return _write(store, caller, task_id, draft, "task.enable" if enabled else "task.disable")


def delete(store: Store, caller: Caller, task_id: str, expected_revision: int | None = None) -> None:
    project = caller.project
    with access.change(store, caller, "task.update", CONFLICT):
        task = get_at(store, project, task_id, expected_revision)
        revisions.retire(store, project, task_id, task.summary.revision, task.triggers)
        lifecycle.drop_waiting(store, project, task_id, clock.now_ms())
        store.execute("DELETE FROM tasks WHERE project = ? AND id = ?", project, task_id)
        timetable.plan_task(store, project, task_id, clock.now_ms())
        deletions.note(store, project, task_id)
        audit.record(store, caller, "task.delete", task_id, f"revision {task.summary.revision}")


def as_it_was(store: Store, project: str, task_id: str, revision: int) -> Document:
    """A revision, with the triggers that it has or last had."""
    with store.read():
        definition = revisions.get(store, project, task_id, revision).definition
        retired = revisions.retired_triggers(store, project, task_id, revision)
        if retired is None:
            return Document(definition, triggers.of_task(store, project, task_id))
    return Document(definition, msgspec.json.decode(retired, type=list[TriggerEntry]))


def revision_to_undo_to(store: Store, project: str, task_id: str) -> int:
    """A deleted task's last revision, else the latest that differs by more than being enabled."""
    numbers = [revision.revision for revision in revisions.of_task(store, project, task_id)]
    if numbers and catalog.find(store, project, task_id) is None:
        return numbers[-1]
    current = get(store, project, task_id)
    for number in reversed(numbers):
        draft = as_it_was(store, project, task_id, number)
        draft.definition.enabled = current.definition.enabled
        if draft != Document(current.definition, current.triggers):
            return number
    raise NotFound("revision_not_found", f"task {task_id} has no earlier edit to go back to")


def roll_back(store: Store, caller: Caller, task_id: str, revision: int) -> catalog.Summary:
    """Save an earlier revision and its triggers as the next one. It brings back a deleted task too."""
    with store.write():
        draft = as_it_was(store, caller.project, task_id, revision)
        current = catalog.find(store, caller.project, task_id)
        if current is not None:
            draft.definition.enabled = current.enabled
        return save(store, caller, task_id, draft, current.revision if current else None)


def _write(
    store: Store, caller: Caller, task_id: str, draft: Document, action: str, mutation_id: str = ""
) -> catalog.Summary:
    project, definition, now_ms = caller.project, draft.definition, clock.now_ms()
    number = revisions.latest_number(store, project, task_id) + 1
    if catalog.find(store, project, task_id) is not None:
        revisions.retire(store, project, task_id, number - 1, triggers.of_task(store, project, task_id))
        if not definition.enabled:
            lifecycle.drop_waiting(store, project, task_id, now_ms)
    else:
        deletions.forget(store, project, task_id)
    revision = revisions.Revision(number, now_ms, caller.user, mutation_id or ids.new_uuid(), definition)
    revisions.append(store, project, task_id, revision)
    config = commands.parse(definition.spec.config) if _is_runnable(definition) else None
    digest = store.digest("task", validation.canonical_json((project, task_id, number, definition)))
    store.execute(
        "INSERT INTO tasks (project, id, revision, name, kind, spec_schema, enabled, content_digest,"
        " created_at_ms, updated_at_ms, may_overlap) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?9, ?10)"
        " ON CONFLICT DO UPDATE SET revision = ?3, name = ?4, kind = ?5, spec_schema = ?6, enabled = ?7,"
        " content_digest = ?8, updated_at_ms = ?9, may_overlap = ?10",
        *(project, task_id, number, definition.name, definition.kind, definition.spec.schema),
        *(definition.enabled, digest, now_ms, config is not None and config.overlap == "allow"),
    )
    vault.record_uses(store, project, task_id, commands.secret_uses(config) if config else [])
    if draft.triggers is not None:
        triggers.replace_all(store, project, task_id, draft.triggers, now_ms)
    timetable.plan_task(store, project, task_id, now_ms)
    audit.record(store, caller, action, task_id, f"revision {number}")
    return catalog.get(store, project, task_id)


def _require_revision(task_id: str, stored: catalog.Summary | None, expected: int | None) -> None:
    if stored is None and expected is not None:
        raise Conflict(CONFLICT, f"task {task_id} no longer exists; create it again")
    if stored is not None and expected is None:
        raise Conflict(CONFLICT, f"task {task_id} already exists; edit it, or choose another id")
    if stored is not None and stored.revision != expected:
        message = f"task {task_id} is at revision {stored.revision}, not {expected}; read it again"
        raise Conflict(CONFLICT, message)


def _is_runnable(definition: Definition) -> bool:
    return commands.is_runnable(definition.kind, definition.spec.schema)


def _is_label_part(part: str) -> bool:
    return 0 < len(part) <= 63 and not part.strip(_LABEL_CHARACTERS) and part.strip("._-") == part
