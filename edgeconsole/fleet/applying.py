"""Making a project's tasks match a file: the plan, and carrying it out in one transaction."""

import shlex
from collections.abc import Iterable, Iterator

import msgspec

from edgeconsole import validation
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Invalid, Refusal
from edgeconsole.fleet.fleet_file import about
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing, summaries
from edgeconsole.tasks.definitions.editing import Document, Task
from edgeconsole.tasks.schedules import triggers
from edgeconsole.tasks.secrets import vault

_MAX_NAMED = 10


class Step(msgspec.Struct):
    task_id: str
    stored: Task | None
    wanted: Document | None

    @property
    def action(self) -> str:
        return "create" if self.stored is None else "delete" if self.wanted is None else "update"

    def changes(self) -> list[str]:
        """The lines of the task's description that go and come."""
        before = summaries.describe(self.stored.definition, self.stored.triggers) if self.stored else []
        after = summaries.describe(self.wanted.definition, self.wanted.triggers or []) if self.wanted else []
        return [line for line in summaries.difference(before, after) if not line.startswith(" ")]


class Differences(msgspec.Struct):
    steps: list[Step] = []
    unchanged: list[str] = []
    # On the box but not in the file, and left alone.
    kept: list[str] = []


def all_tasks(store: Store, project: str) -> Iterator[Task]:
    """One at a time, so that few are in memory. Use it inside a read."""
    return (editing.get(store, project, task_id) for task_id in _task_ids(store, project))


def plan(store: Store, caller: Caller, drafts: Iterable[tuple[str, Document]], *, prune: bool) -> Differences:
    """Refuses whatever `apply` would refuse, and writes nothing."""
    project, result = caller.project, Differences()
    owners: dict[str, str] = {}
    missing: set[str] = set()
    with store.read():
        others = set(_task_ids(store, project))
        for task_id, draft in drafts:
            others.discard(task_id)
            stored = editing.find(store, project, task_id)
            try:
                # What is stored has been checked already, and that is most of a repeated apply.
                if not _is_same(stored, draft):
                    missing |= _missing_secrets(store, project, draft)
                    if missing:
                        continue
                    draft = _checked(store, caller, task_id, draft, stored)
            except (Invalid, Refusal) as error:
                raise about(f"task {task_id}", error) from None
            for entry in draft.triggers or ():
                if (owner := owners.setdefault(entry.trigger_id, task_id)) != task_id:
                    raise _trigger_taken(task_id, entry.trigger_id, owner)
            if _is_same(stored, draft):
                result.unchanged.append(task_id)
            else:
                result.steps.append(Step(task_id, stored, draft))
        if missing:
            raise _secrets_lacking(sorted(missing))
        for task_id in sorted(others):
            if prune:
                result.steps.append(Step(task_id, editing.get(store, project, task_id), None))
                continue
            result.kept.append(task_id)
            for entry in triggers.of_task(store, project, task_id):
                if entry.trigger_id in owners:
                    raise _trigger_taken(owners[entry.trigger_id], entry.trigger_id, task_id)
    # Deletions go first, so that a task is retired with the triggers that a rollback should bring back.
    result.steps.sort(key=lambda step: (step.wanted is not None, step.task_id))
    result.unchanged.sort()
    return result


def apply(
    store: Store, caller: Caller, drafts: Iterable[tuple[str, Document]], *, prune: bool
) -> Differences:
    with store.write():
        result = plan(store, caller, drafts, prune=prune)
        for step in result.steps:
            if step.wanted is None:
                editing.delete(store, caller, step.task_id)
                continue
            for entry in step.wanted.triggers or ():
                # The file may move a trigger here from a task whose turn has not come yet.
                held = triggers.find(store, caller.project, entry.trigger_id)
                if held is not None and held.task_id != step.task_id:
                    triggers.delete(store, caller, entry.trigger_id, held.revision)
            revision = step.stored.summary.revision if step.stored else None
            editing.save(store, caller, step.task_id, step.wanted, revision)
    return result


def _task_ids(store: Store, project: str) -> list[str]:
    return [found for (found,) in store.rows("SELECT id FROM tasks WHERE project = ? ORDER BY id", project)]


def _is_same(stored: Task | None, draft: Document) -> bool:
    """As JSON, since Python takes 1, 1.0 and true to be equal."""
    current = stored and Document(stored.definition, stored.triggers)
    return validation.canonical_json(current) == validation.canonical_json(draft)


def _checked(store: Store, caller: Caller, task_id: str, draft: Document, stored: Task | None) -> Document:
    """The draft as it would be stored. Its trigger ids may still belong to other tasks on the box."""
    revision = stored.summary.revision if stored else None
    definition = editing.check_save(store, caller, task_id, Document(draft.definition), revision).definition
    return Document(definition, triggers.normalize_all(draft.triggers or []))


def _trigger_taken(task_id: str, trigger_id: str, owner: str) -> Invalid:
    return Invalid("", f"task {task_id}: trigger {trigger_id} belongs to task {owner}; use another id")


def _missing_secrets(store: Store, project: str, draft: Document) -> set[str]:
    if not commands.is_runnable(draft.definition.kind, draft.definition.spec.schema):
        return set()
    uses = commands.secret_uses(commands.parse(draft.definition.spec.config))
    names = {use.ref.name for use in uses if not use.is_bundle}
    return {name for name in names if not vault.current_version(store, project, name)}


def _secrets_lacking(missing: list[str]) -> Invalid:
    """They are named together: a new box lacks them all."""
    more = f" and {len(missing) - _MAX_NAMED} more" if len(missing) > _MAX_NAMED else ""
    names = ", ".join(map(shlex.quote, missing[:_MAX_NAMED]))
    advice = "store each with `edgeconsole secret set NAME` first"
    return Invalid("", f"it uses secrets that this box lacks: {names}{more}; {advice}")
