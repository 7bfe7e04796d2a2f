"""`edgeconsole task show` and `history`: what a task is, and what it was."""

import msgspec

from edgeconsole import validation
from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog, editing, revisions, summaries
from edgeconsole.tasks.schedules import timetable
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry


class Document(revisions.Definition, kw_only=True):
    """A whole task, as `show --json` prints it and `edit` reads it."""

    triggers: list[TriggerEntry]
    task_id: validation.Id
    revision: validation.Version


def document_of(store: Store, project: str, task_id: str, revision: int | None = None) -> Document:
    with store.read():
        number = catalog.get(store, project, task_id).revision if revision is None else revision
        draft = editing.as_it_was(store, project, task_id, number)
    return validation.extend(
        draft.definition, Document, triggers=draft.triggers, task_id=task_id, revision=number
    )


def show(args: Args) -> None:
    project, store = options.project(args), options.open_store(args)
    document = document_of(store, project, args.id, args.revision)
    if args.json:
        output.print_json(document)
        return
    output.say(f"{args.id}, {_heading(revisions.get(store, project, args.id, document.revision))}")
    if args.revision is None and (due_ms := timetable.next_due_of_task(store, project, args.id)):
        output.say(f"next run: {output.local_time(due_ms)}")
    output.say(*summaries.describe(document, document.triggers))


def history(args: Args) -> None:
    project, store = options.project(args), options.open_store(args)
    with store.read():
        found = revisions.of_task(store, project, args.id)
        if not found:
            catalog.get(store, project, args.id)
        documents = [document_of(store, project, args.id, revision.revision) for revision in found]
        is_deleted = catalog.find(store, project, args.id) is None
    if args.json:
        output.print_json(
            [
                msgspec.to_builtins(document) | {"savedAtMs": saved.saved_at_ms, "savedBy": saved.saved_by}
                for saved, document in zip(found, documents, strict=True)
            ]
        )
        return
    before: list[str] = []
    for saved, document in zip(found, documents, strict=True):
        after = summaries.describe(document, document.triggers)
        changes = [f"  {line}" for line in summaries.difference(before, after) if line[0] != " "]
        output.say(_heading(saved), *changes or ["  no change"])
        before = after
    if is_deleted:
        output.say(f"deleted since; `edgeconsole task rollback {args.id}` brings it back")


def _heading(saved: revisions.Revision) -> str:
    return f"revision {saved.revision}, saved {output.local_time(saved.saved_at_ms)} by {saved.saved_by}"
