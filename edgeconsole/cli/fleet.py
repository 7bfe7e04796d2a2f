"""`edgeconsole export` and `edgeconsole apply`."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing

import msgspec

from edgeconsole.cli import options, output
from edgeconsole.errors import Conflict, Invalid
from edgeconsole.fleet import applying, fleet_file
from edgeconsole.tasks.definitions import documents, editing


def register_export(parser: options.Parser) -> None:
    parser.epilog = (
        "Secrets are named, and their values left out.\n\n"
        "examples:\n"
        "  edgeconsole export >tasks.json\n"
        "  edgeconsole export kubernetes --image registry.example.org/jobs:1 | kubectl apply -f -"
    )
    parser.add_argument("target", nargs="?", choices=["kubernetes"], help="write CronJobs instead")
    parser.add_argument("--image", help="kubernetes: the container image that holds the commands")
    parser.add_argument("--tz", metavar="NAME", help="kubernetes: the IANA zone to use for a POSIX TZ string")
    options.runs(parser, _export)


def register_apply(parser: options.Parser) -> None:
    parser.epilog = (
        "All of the file is applied, or none of it. A second time changes nothing.\n\n"
        "examples:\n"
        "  edgeconsole apply tasks.json --dry-run\n"
        "  ssh router edgeconsole apply - --prune <tasks.json"
    )
    parser.add_argument("file", metavar="FILE", help="what `edgeconsole export` wrote; - is standard input")
    parser.add_argument("--prune", action="store_true", help="delete the tasks that the file lacks")
    parser.add_argument("--dry-run", action="store_true", help="show the plan, and change nothing")
    options.runs(parser, _apply, json=True)


def _export(args: options.Args) -> None:
    if args.target:
        _export_kubernetes(args)
    elif args.image or args.tz:
        raise Invalid("--image and --tz", "are for `edgeconsole export kubernetes`")
    else:
        with closing(options.open_store(args)) as store, store.read():
            found = editing.tasks_of(store, options.project(args))
            tasks = [
                msgspec.json.encode(documents.to_json(task.summary.task_id, task.document)) for task in found
            ]
        _print_document({"schema": fleet_file.SCHEMA}, "tasks", tasks)
        if not tasks:
            output.hint(f"Project {options.project(args)} has no tasks in {store.folder.data}.")


def _export_kubernetes(args: options.Args) -> None:
    from edgeconsole.fleet import kubernetes

    if not re.fullmatch("[!-~]+", args.image or ""):
        raise Invalid("--image", "must name the container image that holds the commands, such as alpine:3")
    # Not looked up, since a box that needs this option has no zone files.
    if args.tz is not None and not re.fullmatch(r"[A-Z][A-Za-z]*(/[A-Z][-+\w]*){1,2}", args.tz, re.ASCII):
        raise Invalid("--tz", "must be an IANA name such as Europe/Berlin")
    with closing(options.open_store(args)) as store:
        export = kubernetes.Export(store, options.project(args), args.image, args.tz)
    _print_document({"apiVersion": "v1", "kind": "List"}, "items", export.cron_jobs)
    output.hint(
        f"CronJobs written: {len(export.cron_jobs):,}. Their commands and files must be in the image."
    )
    for name, keys in export.secrets.items():
        output.hint(f"Create the Secret {name}, with these keys:")
        output.hint(*(f"  {key}: the value of {' & '.join(sources)}" for key, sources in keys.items()))
    if export.notes:
        output.hint("What does not translate:", *(f"  {note}" for note in export.notes))


def _print_document(head: Mapping[str, object], key: str, items: Iterable[bytes]) -> None:
    """Item by item, to spare memory. They must not need the database, or a slow pipe would hold it."""
    opening, _, ending = output.json_text({**head, key: []}).rpartition("[]")
    sys.stdout.write(f"{opening}[")
    count = 0
    for count, item in enumerate(items, 1):
        text = f"{',' if count > 1 else ''}\n{output.json_text(msgspec.Raw(item))}"
        sys.stdout.write(text.replace("\n", "\n    "))
    sys.stdout.write("\n  " * bool(count) + f"]{ending}\n")


def _apply(args: options.Args) -> None:
    caller = options.owner(args)
    refusal = f"{'standard input' if args.file == '-' else args.file} was not applied:"
    try:
        tasks = fleet_file.read(options.read_file(args.file, fleet_file.MAX_BYTES + 1), caller.project)
        carry_out = applying.plan if args.dry_run else applying.apply
        with closing(options.open_store(args)) as store:
            plan = carry_out(store, caller, tasks, prune=args.prune)
    except (Invalid, Conflict) as error:
        raise Invalid(refusal, str(error)) from None
    except MemoryError:
        raise Invalid(refusal, "this box has too little memory for it; split it into several files") from None
    if args.json:
        steps = ({"taskId": s.task_id, "action": s.action, "changes": s.changes()} for s in plan.steps)
        facts = {"changed": bool(plan.steps), "dryRun": args.dry_run}
        left = {"unchanged": plan.unchanged, "kept": plan.kept}
        _print_document(facts | left, "steps", map(msgspec.json.encode, steps))
    else:
        _show(plan, is_done=not args.dry_run)


def _show(plan: applying.Differences, *, is_done: bool) -> None:
    for step in plan.steps:
        output.say(f"{step.action} {step.task_id}", *(f"  {line}" for line in step.changes()))
    if plan.kept:
        output.say(f"Not in the file, and kept (--prune deletes them): {', '.join(plan.kept)}")
    counts = Counter(step.action for step in plan.steps)
    tally = ", ".join(
        f"{counts[action]:,} {f'{action}d' if is_done else f'to {action}'}"
        for action in ("create", "update", "delete")
    )
    if plan.steps:
        output.say(f"{'Applied' if is_done else 'Dry run'}: {tally}, {len(plan.unchanged):,} unchanged.")
    else:
        output.say(f"Nothing to change: {len(plan.unchanged):,} unchanged.")
