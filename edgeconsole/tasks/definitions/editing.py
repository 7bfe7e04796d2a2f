"""The one way to read and change a task: a document of its definition and its triggers, with one version."""

from collections.abc import Iterator

import msgspec

from edgeconsole import clock, ids, validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Invalid, NotFound
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog, commands, deletions, labels, revisions, specs
from edgeconsole.tasks.definitions.revisions import Definition, Version
from edgeconsole.tasks.runs import control
from edgeconsole.tasks.schedules import links, planning, triggers
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from edgeconsole.tasks.secrets import vault

CONFLICT = revisions.CONFLICT
_BOUNDS = specs.Bounds(values=1024, depth=12, members=256, string_bytes=16384, total_bytes=65536)
_MAX_LABELS = 32


class Document(msgspec.Struct):
    """What a task is, or should become. Saved without `triggers`, it keeps those that it has."""

    definition: Definition
    triggers: list[TriggerEntry] | None = None


class Task(msgspec.Struct):
    """A task as it is stored now. Over HTTP, only an authoring read may show it."""

    summary: catalog.Summary
    definition: Definition
    triggers: list[TriggerEntry]
    amendment: int = 0

    @property
    def version(self) -> Version:
        return Version(self.summary.revision, self.amendment)

    @property
    def document(self) -> Document:
        return Document(self.definition, self.triggers)


def find(store: Store, project: str, task_id: str) -> Task | None:
    with store.read():
        summary = catalog.find(store, project, task_id)
        return _load(store, project, summary) if summary else None


def get(store: Store, project: str, task_id: str) -> Task:
    with store.read():
        return _load(store, project, catalog.get(store, project, task_id))


def get_at(store: Store, project: str, task_id: str, expected_revision: int | None) -> Task:
    """The task, provided that it is at `expected_revision`. None accepts any."""
    task = get(store, project, task_id)
    _require_revision(task_id, task, expected_revision or task.summary.revision)
    return task


def task_ids(store: Store, project: str, after: str = "", limit: int = -1) -> list[str]:
    """A limit of -1 means all."""
    sql = "SELECT id FROM tasks WHERE project = ? AND id > ? ORDER BY id LIMIT ?"
    return [found for (found,) in store.rows(sql, project, after, limit)]


def tasks_of(store: Store, project: str) -> Iterator[Task]:
    """One at a time, so that few are in memory. Use it inside a read."""
    return (get(store, project, task_id) for task_id in task_ids(store, project))


def every_task(store: Store) -> Iterator[tuple[str, Task]]:
    """Of all projects, each with its project, and one at a time. Use it inside a transaction."""
    for project, task_id in store.rows("SELECT project, id FROM tasks ORDER BY project, id"):
        yield project, get(store, project, task_id)


def content_state(store: Store, project: str, task_id: str) -> tuple[int, int, str] | None:
    """The revision, amendment and digest that a lease is bound to."""
    task = find(store, project, task_id)
    return (task.summary.revision, task.amendment, task.summary.content_digest) if task else None


def is_same(one: Document, other: Document) -> bool:
    """Compared as JSON, since Python takes 1, 1.0 and true to be equal."""
    return validation.canonical_json(one) == validation.canonical_json(other)


def switched_on(document: Document) -> Document:
    """A copy in which the task and all its triggers are enabled."""
    entries = [msgspec.structs.replace(entry, enabled=True) for entry in document.triggers or ()]
    return Document(msgspec.structs.replace(document.definition, enabled=True), entries)


def permission_to_save(expected_revision: int | None) -> str:
    return "task.create" if expected_revision is None else "task.update"


def check_shape(definition: Definition) -> None:
    """The rules that need no stored data."""
    validation.check_text("name", definition.name, 255)
    if definition.description:
        validation.check_text("description", definition.description, 4096)
    if len(definition.labels) > _MAX_LABELS:
        raise Invalid("labels", f"must be at most {_MAX_LABELS}", reason="too_many", max=_MAX_LABELS)
    for key, value in definition.labels.items():
        if not labels.is_key(key):
            rule = "lower-case letters, digits, '.', '_' and '-' (1 to 63 of them), with at most one '/'"
            problem = f"must have keys of {rule}, such as team or net/wan, not {key[:128]!r}"
            raise Invalid("labels", problem, reason="bad_label", name=key[:128])
        validation.check_text(f"labels.{key}", value, 256)
    specs.check_bounds(definition.spec, _BOUNDS)


def normalize(store: Store, caller: Caller, task_id: str, wanted: Document, stored: Task | None) -> Document:
    """Check all of a document but its links to other tasks, and give it as it would be stored."""
    definition = wanted.definition
    check_shape(definition)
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
        raise Invalid(field, f"must be {only}; only `edgeconsole task edit` stores others", reason="choice")
    current = stored.triggers if stored else []
    entries = current if wanted.triggers is None else triggers.normalize_all(wanted.triggers, current)
    return Document(definition, entries)


def check_save(
    store: Store, caller: Caller, task_id: str, wanted: Document, expected_revision: int | None
) -> Document:
    """Refuse whatever `save` would refuse, and give the document as it would be stored."""
    validation.check_id("the task id", task_id)
    stored = find(store, caller.project, task_id)
    # First, or the refusals of a create, which needs no lease, would test guesses at the stored definition.
    _require_revision(task_id, stored, expected_revision)
    checked = normalize(store, caller, task_id, wanted, stored)
    if wanted.triggers is not None:
        links.check(store, caller.project, {task_id: links.of(wanted.triggers)})
    if stored and _quotes_old_command(checked.definition, stored.definition):
        origin = checked.definition.description.partition(": ")[0]
        checked.definition = msgspec.structs.replace(checked.definition, description=origin)
    return checked


def save(
    store: Store,
    caller: Caller,
    task_id: str,
    wanted: Document,
    expected_revision: int | None,
    mutation_id: str = "",
) -> catalog.Summary:
    """Create the task if `expected_revision` is None, else replace that revision of it."""
    with access.change(store, caller, permission_to_save(expected_revision), CONFLICT):
        checked = check_save(store, caller, task_id, wanted, expected_revision)
        return save_checked(store, caller, task_id, checked, mutation_id)


def save_checked(
    store: Store, caller: Caller, task_id: str, checked: Document, mutation_id: str = ""
) -> catalog.Summary:
    """For a document that passed `normalize` and `links.check` in this transaction."""
    stored = find(store, caller.project, task_id)
    action = "task.update" if stored else "task.create"
    if stored is None:
        deletions.forget_runs(store, caller.project, task_id)
    return _write(store, caller, task_id, stored, checked, action, mutation_id)


def set_enabled(
    store: Store, caller: Caller, task_id: str, enabled: bool, expected_revision: int | None = None
) -> catalog.Summary:
    with access.change(store, caller, "task.update", CONFLICT):
        task = get_at(store, caller.project, task_id, expected_revision)
        switched = Document(msgspec.structs.replace(task.definition, enabled=enabled), task.triggers)
        return _write(store, caller, task_id, task, switched, "task.enable" if enabled else "task.disable")


def amend(store: Store, caller: Caller, task: Task, entries: list[TriggerEntry]) -> None:
    """Give a task other triggers, checked in this transaction, within its current revision."""
    task_id, revision = task.summary.task_id, task.summary.revision
    mutation_id = revisions.get(store, caller.project, task_id, revision).mutation_id
    version = Version(revision, task.amendment + 1)
    _record(store, caller, task_id, task, Document(task.definition, entries), version, mutation_id)


def check_delete(store: Store, project: str, task_id: str, expected_revision: int | None) -> Task:
    task = get_at(store, project, task_id, expected_revision)
    links.check(store, project, {task_id: None})
    return task


def delete(store: Store, caller: Caller, task_id: str, expected_revision: int | None = None) -> None:
    with access.change(store, caller, "task.update", CONFLICT):
        delete_checked(store, caller, check_delete(store, caller.project, task_id, expected_revision))


def delete_checked(store: Store, caller: Caller, task: Task) -> None:
    """For a deletion that passed `links.check` in this transaction."""
    project, task_id, now_ms = caller.project, task.summary.task_id, clock.now_ms()
    revisions.note_deletion(store, project, task_id, task.version, caller.user, now_ms)
    control.drop_waiting(store, project, task_id, now_ms)
    store.execute("DELETE FROM tasks WHERE project = ? AND id = ?", project, task_id)
    planning.plan_task(store, project, task_id, now_ms)
    deletions.note(store, project, task_id)
    audit.record(store, caller, "task.delete", task_id, f"revision {task.summary.revision}")


def as_it_was(store: Store, project: str, task_id: str, revision: int, amendment: int = 0) -> Document:
    saved = revisions.get(store, project, task_id, revision, amendment)
    return Document(saved.definition, saved.triggers)


def version_to_undo_to(store: Store, project: str, task_id: str) -> Version:
    """A deleted task's last version, else the latest that differs by more than the task's own switch."""
    versions = [author.version for author in revisions.authors(store, project, task_id)]
    if versions and catalog.find(store, project, task_id) is None:
        return versions[0]
    current = get(store, project, task_id)
    for version in versions:
        earlier = as_it_was(store, project, task_id, version.revision, version.amendment)
        earlier.definition.enabled = current.definition.enabled
        if not is_same(earlier, current.document):
            return version
    raise NotFound("revision_not_found", f"task {task_id} has no earlier edit to go back to")


def roll_back(
    store: Store, caller: Caller, task_id: str, revision: int, amendment: int = 0
) -> catalog.Summary:
    """Save an earlier version as the next revision. It brings back a deleted task too."""
    with store.write():
        earlier = as_it_was(store, caller.project, task_id, revision, amendment)
        stored = find(store, caller.project, task_id)
        if stored is not None:
            earlier.definition.enabled = stored.summary.enabled
        expected_revision = stored.summary.revision if stored else None
        action = permission_to_save(expected_revision)
        with access.change(store, caller, action, CONFLICT):
            # Its triggers were good when they were saved, but the tasks around it may have changed.
            checked = check_save(store, caller, task_id, Document(earlier.definition), expected_revision)
            checked.triggers = earlier.triggers or []
            links.check(store, caller.project, {task_id: links.of(checked.triggers)})
            return _write(store, caller, task_id, stored, checked, action)


def _load(store: Store, project: str, summary: catalog.Summary) -> Task:
    saved = revisions.get(store, project, summary.task_id, summary.revision)
    return Task(summary, saved.definition, saved.triggers, saved.amendment)


def _write(
    store: Store,
    caller: Caller,
    task_id: str,
    stored: Task | None,
    document: Document,
    action: str,
    mutation_id: str = "",
) -> catalog.Summary:
    project, definition, now_ms = caller.project, document.definition, clock.now_ms()
    if stored is None:
        deletions.forget(store, project, task_id)
    elif not definition.enabled:
        control.drop_waiting(store, project, task_id, now_ms)
    revision = revisions.latest_number(store, project, task_id) + 1
    config = commands.of_definition(definition)
    store.execute(
        "INSERT INTO tasks (project, id, revision, name, kind, spec_schema, enabled, content_digest,"
        " created_at_ms, updated_at_ms, may_overlap) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?9, ?10)"
        " ON CONFLICT DO UPDATE SET revision = ?3, name = ?4, kind = ?5, spec_schema = ?6, enabled = ?7,"
        " content_digest = ?8, updated_at_ms = ?9, may_overlap = ?10",
        project,
        task_id,
        revision,
        definition.name,
        definition.kind,
        definition.spec.schema,
        definition.enabled,
        store.digest("task", validation.canonical_json((project, task_id, revision, definition))),
        now_ms,
        config is not None and config.overlap == "allow",
    )
    vault.record_uses(store, project, task_id, commands.secret_uses(config) if config else [])
    _record(store, caller, task_id, stored, document, Version(revision), mutation_id or ids.new_uuid())
    audit.record(store, caller, action, task_id, f"revision {revision}")
    return catalog.get(store, project, task_id)


def _record(
    store: Store,
    caller: Caller,
    task_id: str,
    stored: Task | None,
    document: Document,
    version: Version,
    mutation_id: str,
) -> None:
    """Add the version to the history, and put its triggers into effect."""
    project, now_ms = caller.project, clock.now_ms()
    saved = revisions.Revision(
        revision=version.revision,
        amendment=version.amendment,
        saved_at_ms=now_ms,
        saved_by=caller.user,
        mutation_id=mutation_id,
        definition=document.definition,
        triggers=document.triggers or [],
    )
    is_edit = stored is None or not is_same(switched_on(stored.document), switched_on(document))
    revisions.append(store, project, task_id, saved, is_edit=is_edit)
    triggers.replace_all(store, project, task_id, saved.triggers, now_ms)
    planning.plan_task(store, project, task_id, now_ms)


def _quotes_old_command(edited: Definition, stored: Definition) -> bool:
    """Imports by release 0.1.0 quoted the whole line, with any token that an edit moves into a secret."""
    return (
        "import/key" in stored.labels
        and edited.spec != stored.spec
        and edited.description == stored.description
        and edited.description.startswith(("From /", "From QingLong: ", "From standard input: "))
    )


def _require_revision(task_id: str, stored: Task | None, expected: int | None) -> None:
    if stored is None and expected is not None:
        message = f"task {task_id} no longer exists; create it again"
        raise Conflict(CONFLICT, message, reason="task_gone", taskId=task_id)
    if stored is not None and expected is None:
        message = f"task {task_id} already exists; edit it, or choose another id"
        raise Conflict(CONFLICT, message, reason="task_exists", taskId=task_id)
    if stored is not None and (revision := stored.summary.revision) != expected:
        message = f"task {task_id} is at revision {revision}, not {expected}; read it again"
        raise Conflict(CONFLICT, message, reason="revision_changed", taskId=task_id, revision=revision)


def _is_runnable(definition: Definition) -> bool:
    return commands.is_runnable(definition.kind, definition.spec.schema)
