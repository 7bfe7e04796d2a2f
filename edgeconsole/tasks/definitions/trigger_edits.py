"""Changing one trigger, as QingLong 3's clients do. Each change is an amendment to its task's revision."""

from edgeconsole import clock, validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Invalid
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import editing, summaries
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import links, trigger_specs, triggers
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from edgeconsole.tasks.schedules.triggers import Trigger

CONFLICT = "trigger_fence_rejected"


class Change(validation.Request, kw_only=True):
    expected_revision: validation.Version | None
    task_id: validation.Id
    task_revision: validation.Version
    task_content_digest: validation.Digest
    spec: Spec
    enabled: bool


def check_put(store: Store, project: str, trigger_id: str, change: Change) -> TriggerEntry:
    """Refuse whatever `put` would refuse, and give the trigger as it would be stored."""
    entry = TriggerEntry(trigger_id, trigger_specs.normalize(change.spec), change.enabled)
    stored = triggers.find(store, project, trigger_id)
    _require_revision(trigger_id, stored, change.expected_revision)
    if stored is not None and stored.task_id != change.task_id:
        message = f"trigger {trigger_id} belongs to task {stored.task_id}; use another trigger id"
        raise Conflict(CONFLICT, message, reason="trigger_taken", triggerId=trigger_id, taskId=stored.task_id)
    task_id, named = change.task_id, (change.task_revision, change.task_content_digest)
    task = editing.find(store, project, task_id)
    if task is None or (task.summary.revision, task.summary.content_digest) != named:
        message = f"name the current revision and digest of task {task_id}; read it again"
        raise Conflict(CONFLICT, message, reason="revision_changed", taskId=task_id)
    if change.enabled and not task.summary.enabled:
        message = f"task {task_id} is disabled; enable it first, or save the trigger disabled"
        raise Conflict(CONFLICT, message, reason="task_disabled", taskId=task_id)
    entries = _replaced(task, trigger_id, entry)
    if len(entries) > triggers.MAX_PER_TASK:
        problem = f"names a task that has {triggers.MAX_PER_TASK} triggers already; delete one"
        raise Invalid("taskId", problem, reason="too_many", max=triggers.MAX_PER_TASK)
    try:
        links.check(store, project, {task_id: links.of(entries)})
    except Invalid as invalid:
        raise Invalid("spec.config.taskId", invalid.problem, **invalid.details) from None
    return entry


def put(store: Store, caller: Caller, trigger_id: str, change: Change) -> Trigger:
    project = caller.project
    with access.change(store, caller, "task.update", CONFLICT):
        entry = check_put(store, project, trigger_id, change)
        task = editing.get(store, project, change.task_id)
        # Even an unchanged trigger gets its next revision, as the client expects.
        triggers.write(store, project, change.task_id, entry, clock.now_ms())
        editing.amend(store, caller, task, _replaced(task, trigger_id, entry))
        saved = triggers.get(store, project, trigger_id)
        detail = f"revision {saved.revision} on {saved.task_id}"
        audit.record(store, caller, "trigger.put", trigger_id, detail)
    return saved


def check_delete(store: Store, project: str, trigger_id: str, expected_revision: int) -> Trigger:
    stored = triggers.get(store, project, trigger_id)
    _require_revision(trigger_id, stored, expected_revision)
    return stored


def delete(store: Store, caller: Caller, trigger_id: str, expected_revision: int) -> None:
    with access.change(store, caller, "task.update", CONFLICT):
        stored = check_delete(store, caller.project, trigger_id, expected_revision)
        task = editing.get(store, caller.project, stored.task_id)
        editing.amend(store, caller, task, _replaced(task, trigger_id, None))
        audit.record(store, caller, "trigger.delete", trigger_id, f"on {stored.task_id}")


def describe(
    store: Store, project: str, task_id: str, trigger_id: str, entry: TriggerEntry | None
) -> list[str]:
    """What an owner approves: the whole task, since a schedule is only as harmless as its command."""
    task = editing.get(store, project, task_id)
    before = summaries.describe(task.definition, task.triggers)
    after = summaries.describe(task.definition, _replaced(task, trigger_id, entry))
    heading = f"{'save' if entry else 'delete'} trigger {trigger_id} of task {task_id}"
    return [heading, *summaries.difference(before, after)]


def _replaced(task: editing.Task, trigger_id: str, entry: TriggerEntry | None) -> list[TriggerEntry]:
    others = [other for other in task.triggers if other.trigger_id != trigger_id]
    return sorted([*others, entry] if entry else others, key=lambda each: each.trigger_id)


def _require_revision(trigger_id: str, stored: Trigger | None, expected: int | None) -> None:
    if (None if stored is None else stored.revision) != expected:
        state = "does not exist" if stored is None else f"exists at revision {stored.revision}"
        message = f"trigger {trigger_id} {state}; read it again, and send that expectedRevision"
        raise Conflict(CONFLICT, message, reason="revision_changed", triggerId=trigger_id)
