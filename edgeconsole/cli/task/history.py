"""`edgeconsole task show` and `history`: what a task is, and what it was."""

from argparse import ArgumentTypeError

import msgspec

from edgeconsole import validation
from edgeconsole.cli import options, output, pause, phrases
from edgeconsole.cli.options import Args, Parser
from edgeconsole.tasks.definitions import catalog, documents, revisions, summaries
from edgeconsole.tasks.definitions.editing import Document
from edgeconsole.tasks.definitions.revisions import Author, Revision, Version
from edgeconsole.tasks.schedules import triggers


def register_show(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the task's id")
    parser.add_argument("--revision", type=version, metavar="N", help="show it as it was at that revision")
    options.runs(parser, _show, json=True)


def register_history(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the task's id")
    options.runs(parser, _history, json=True)


def version(text: str) -> Version:
    try:
        return revisions.parse_version(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def _show(args: Args) -> None:
    project, store = options.project(args), options.open_store(args)
    now = []
    with store.read():
        if args.revision:
            saved = revisions.get(store, project, args.id, args.revision.revision, args.revision.amendment)
        else:
            saved = revisions.get(store, project, args.id, catalog.get(store, project, args.id).revision)
            [item] = catalog.page(store, project, only_id=args.id)
            if item.paused_until_ms is not None:
                now.append(f"paused {pause.in_words(item.paused_until_ms)}")
            elif item.next_run_at_ms:
                now.append(f"next run: {output.local_time(item.next_run_at_ms)}")
            if followers := triggers.followers_of(store, project, args.id):
                now.append(f"followed by: {phrases.listed(followers)}")
    if args.json:
        output.print_json(documents.to_json(args.id, _document(saved), saved.version))
    else:
        output.say(f"{args.id}, {_heading(saved)}", *now)
        output.say(*summaries.describe(saved.definition, saved.triggers))


def _history(args: Args) -> None:
    project, store = options.project(args), options.open_store(args)
    with store.read():
        found = revisions.of_task(store, project, args.id)
        if not found:
            catalog.get(store, project, args.id)
        is_deleted = catalog.find(store, project, args.id) is None
    if args.json:
        output.print_json([_entry(args.id, saved) for saved in found])
        return
    for before, saved in zip([None, *found], found, strict=False):
        if before and not _follows(saved.version, before.version):
            output.say("(enables and disables that are no longer kept)")
        changes = summaries.changes(_document(before) if before else None, _document(saved))
        output.say(_heading(saved), *(f"  {line}" for line in changes or ["no change"]))
        if saved.deleted_by:
            output.say(f"deleted {output.local_time(saved.deleted_at_ms)} by {saved.deleted_by}")
    if is_deleted:
        output.say(f"It is deleted now; `edgeconsole task rollback {args.id}` brings it back.")


def _document(saved: Revision) -> Document:
    return Document(saved.definition, saved.triggers)


def _entry(task_id: str, saved: Revision) -> dict[str, object]:
    author: dict[str, object] = msgspec.to_builtins(validation.extend(saved, Author))
    return documents.to_json(task_id, _document(saved), saved.version) | author


def _follows(later: Version, earlier: Version) -> bool:
    return later in (Version(earlier.revision + 1), Version(earlier.revision, earlier.amendment + 1))


def _heading(saved: Author) -> str:
    return f"revision {saved.version}, saved {output.local_time(saved.saved_at_ms)} by {saved.saved_by}"
