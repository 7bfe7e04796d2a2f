"""Making a project's tasks match a file: the plan, and carrying it out in one transaction."""

import shlex
from collections.abc import Iterable

import msgspec

from edgeconsole.authority import access
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Invalid, Refusal
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing, summaries
from edgeconsole.tasks.definitions.editing import Document, Task
from edgeconsole.tasks.schedules import links
from edgeconsole.tasks.secrets import vault

_MAX_NAMED = 10


class Step(msgspec.Struct, gc=False):
    """The documents are packed as JSON, since thousands of them as objects would not fit in a router."""

    task_id: str
    stored: bytes | None
    wanted: bytes | None

    @property
    def action(self) -> str:
        return "create" if self.stored is None else "delete" if self.wanted is None else "update"

    def changes(self) -> list[str]:
        before, after = (_unpack(packed) if packed else None for packed in (self.stored, self.wanted))
        return summaries.changes(before, after)


class Differences(msgspec.Struct):
    steps: list[Step] = []
    unchanged: list[str] = []
    # On the box but not in the file, and left alone.
    kept: list[str] = []


def plan(store: Store, caller: Caller, tasks: Iterable[tuple[str, Document]], *, prune: bool) -> Differences:
    """Refuses whatever `apply` would refuse, and writes nothing."""
    project, result = caller.project, Differences()
    linked: dict[str, links.Links | None] = {}
    missing: set[str] = set()
    with store.read():
        for task_id, wanted in tasks:
            stored = editing.find(store, project, task_id)
            checked = wanted
            # What is stored has been checked already, and that is most of a repeated apply.
            if not _is_stored(wanted, stored):
                try:
                    missing |= _missing_secrets(store, project, wanted)
                    if missing:
                        continue
                    checked = editing.normalize(store, caller, task_id, wanted, stored)
                except (Invalid, Refusal) as error:
                    raise Invalid("", f"task {task_id}: {error}") from None
            linked[task_id] = links.of(wanted.triggers or [])
            if _is_stored(checked, stored):
                result.unchanged.append(task_id)
            else:
                result.steps.append(Step(task_id, _pack(stored.document) if stored else None, _pack(checked)))
        if missing:
            raise _secrets_lacking(sorted(missing))
        for task_id in editing.task_ids(store, project):
            if task_id not in linked and prune:
                result.steps.append(Step(task_id, _pack(editing.get(store, project, task_id).document), None))
                linked[task_id] = None
            elif task_id not in linked:
                result.kept.append(task_id)
        links.check(store, project, linked)
    result.steps.sort(key=lambda step: (step.wanted is not None, step.task_id))
    result.unchanged.sort()
    return result


def apply(store: Store, caller: Caller, tasks: Iterable[tuple[str, Document]], *, prune: bool) -> Differences:
    with access.change(store, caller, "task.update", editing.CONFLICT):
        result = plan(store, caller, tasks, prune=prune)
        for step in result.steps:
            if step.wanted is None:
                editing.delete_checked(store, caller, editing.get(store, caller.project, step.task_id))
            else:
                editing.save_checked(store, caller, step.task_id, _unpack(step.wanted))
    return result


def _pack(document: Document) -> bytes:
    return msgspec.json.encode(document)


def _unpack(packed: bytes) -> Document:
    return msgspec.json.decode(packed, type=Document)


def _is_stored(document: Document, stored: Task | None) -> bool:
    return stored is not None and editing.is_same(stored.document, document)


def _missing_secrets(store: Store, project: str, document: Document) -> set[str]:
    config = commands.of_definition(document.definition)
    names = {use.ref.name for use in commands.secret_uses(config) if not use.is_bundle} if config else set()
    return {name for name in names if not vault.current_version(store, project, name)}


def _secrets_lacking(missing: list[str]) -> Invalid:
    """They are named together: a new box lacks them all."""
    more = f" and {len(missing) - _MAX_NAMED} more" if len(missing) > _MAX_NAMED else ""
    names = ", ".join(map(shlex.quote, missing[:_MAX_NAMED]))
    advice = "store each with `edgeconsole secret set NAME` first"
    return Invalid("", f"it uses secrets that this box lacks: {names}{more}; {advice}")
