"""Making a project's tasks match a file: the plan, and carrying it out in one transaction."""

import shlex

import msgspec

from edgeconsole import shapes
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Invalid, Refusal
from edgeconsole.store.database import Store
from edgeconsole.tasks import catalog, commands, definitions, secrets, summaries, triggers
from edgeconsole.tasks.definitions import Draft, Task
from edgeconsole.upkeep.fleet_file import about

_MOST_NAMED = 10


class Step(msgspec.Struct):
    task_id: str
    stored: Task | None
    wanted: Draft | None

    @property
    def action(self) -> str:
        return "create" if self.stored is None else "delete" if self.wanted is None else "update"

    def changes(self) -> list[str]:
        """The lines of the task's description that go and come."""
        before = summaries.describe(self.stored.definition, self.stored.triggers) if self.stored else []
        after = summaries.describe(self.wanted.definition, self.wanted.triggers or []) if self.wanted else []
        return [line for line in summaries.difference(before, after) if not line.startswith(" ")]


class Plan(msgspec.Struct):
    steps: list[Step] = []
    unchanged: list[str] = []
    # On the box but not in the file, and left alone.
    kept: list[str] = []


def all_tasks(store: Store, project: str) -> list[Task]:
    with store.read():
        return [definitions.get(store, project, item.task_id) for item in catalog.page(store, project)]


def plan(store: Store, caller: Caller, drafts: dict[str, Draft], *, prune: bool) -> Plan:
    """Refuses whatever `apply` would refuse, and writes nothing."""
    project, result = caller.project, Plan()
    with store.read():
        _require_secrets(store, project, drafts)
        for item in catalog.page(store, project):
            if item.task_id not in drafts and prune:
                result.steps.append(Step(item.task_id, definitions.get(store, project, item.task_id), None))
            elif item.task_id not in drafts:
                result.kept.append(item.task_id)
        owners = {
            entry.trigger_id: task_id
            for task_id in result.kept
            for entry in triggers.of_task(store, project, task_id)
        }
        for task_id, draft in sorted(drafts.items()):
            stored = definitions.find(store, project, task_id)
            try:
                wanted = _checked(store, caller, task_id, draft, stored, owners)
            except (Invalid, Refusal) as error:
                raise about(f"task {task_id}", error) from None
            current = stored and Draft(stored.definition, stored.triggers)
            if shapes.canonical_json(current) == shapes.canonical_json(wanted):
                result.unchanged.append(task_id)
            else:
                result.steps.append(Step(task_id, stored, wanted))
    return result


def apply(store: Store, caller: Caller, drafts: dict[str, Draft], *, prune: bool) -> Plan:
    with store.write():
        result = plan(store, caller, drafts, prune=prune)
        for step in result.steps:
            if step.wanted is None:
                definitions.delete(store, caller, step.task_id)
                continue
            for entry in step.wanted.triggers or ():
                # The file may move a trigger here from a task whose turn has not come yet.
                held = triggers.find(store, caller.project, entry.trigger_id)
                if held is not None and held.task_id != step.task_id:
                    triggers.delete(store, caller, entry.trigger_id, held.revision)
            revision = step.stored.summary.revision if step.stored else None
            definitions.save(store, caller, step.task_id, step.wanted, revision)
    return result


def _checked(
    store: Store, caller: Caller, task_id: str, draft: Draft, stored: Task | None, owners: dict[str, str]
) -> Draft:
    """The draft as it would be stored. Trigger ids are checked against `owners`, not the box as it is."""
    revision = stored.summary.revision if stored else None
    definition = definitions.check_save(store, caller, task_id, Draft(draft.definition), revision).definition
    entries = triggers.normalize_all(draft.triggers or [])
    for entry in entries:
        owner = owners.setdefault(entry.trigger_id, task_id)
        if owner != task_id:
            raise Invalid(f"trigger {entry.trigger_id}", f"belongs to task {owner}; use another id")
    return Draft(definition, entries)


def _require_secrets(store: Store, project: str, drafts: dict[str, Draft]) -> None:
    """Name the missing ones together: a new box lacks them all."""
    needed = set()
    for task_id, draft in drafts.items():
        if commands.is_runnable(draft.definition.kind, draft.definition.spec.schema):
            try:
                uses = commands.secret_uses(commands.parse(draft.definition.spec.config))
            except Invalid as invalid:
                raise about(f"task {task_id}", invalid) from None
            needed |= {use.ref.name for use in uses if not use.is_bundle}
    missing = sorted(name for name in needed if not secrets.current_version(store, project, name))
    if missing:
        more = f" and {len(missing) - _MOST_NAMED} more" if len(missing) > _MOST_NAMED else ""
        names = ", ".join(map(shlex.quote, missing[:_MOST_NAMED]))
        advice = "store each with `edgeconsole secret set NAME` first"
        raise Invalid("", f"it uses secrets that this box lacks: {names}{more}; {advice}")
