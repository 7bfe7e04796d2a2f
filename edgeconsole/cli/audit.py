"""`edgeconsole audit`: reading the audit log, and checking its chain."""

from edgeconsole.authority import audit, audit_search
from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args, Parser
from edgeconsole.errors import Invalid


def register(parser: Parser) -> None:
    parser.epilog = (
        "It lists the latest entries, oldest first, of all projects unless --project names one.\n"
        "Keep the head that --verify prints off the box. Giving it back later with --head also proves\n"
        "that nobody has cut off or rewritten the log since."
    )
    parser.add_argument("-n", type=int, default=50, metavar="N", help="how many entries (default: 50)")
    parser.add_argument("--task", metavar="ID", help="only entries about this task")
    parser.add_argument("--user", metavar="USER", help="only what this user did")
    parser.add_argument("--action", metavar="NAME", help="only this action, or family: task.update, secret")
    parser.add_argument("--verify", action="store_true", help="check the hash chain, and print its head")
    parser.add_argument("--head", metavar="N:HASH", help="verify, and require this earlier head to be in it")
    options.runs(parser, _audit, json=True)


def _audit(args: Args) -> None:
    if args.verify or args.head is not None:
        _verify(args)
        return
    if args.n < 1:
        raise Invalid("-n", "must be at least 1")
    project = options.project(args) if hasattr(args, "project") else None
    filters = audit_search.Filters(project=project, task_id=args.task, user=args.user, action=args.action)
    limit = min(args.n, 2 * audit.ENTRIES_KEPT)
    entries = audit_search.entries(options.open_store(args), filters, limit, before=2**62)[::-1]
    if args.json:
        output.print_json(entries)
    elif entries:
        output.table(("#", "TIME", "PROJECT", "WHO", "ACTION", "SUBJECT", "DETAIL"), map(_row, entries))
    else:
        output.hint("The audit log is empty." if filters == audit_search.Filters() else "No entry matches.")


def _row(entry: audit_search.AuditEntry) -> tuple[object, ...]:
    who = f"{entry.user} at {entry.address}" if entry.address else entry.user
    detail = entry.detail if entry.outcome == "allowed" else f"{entry.outcome}: {entry.detail}"
    when = output.local_time(entry.at_ms)
    return entry.sequence, when, entry.project_id, who, entry.action, entry.subject, detail


def _verify(args: Args) -> None:
    store = options.open_store(args)
    with store.read():
        sequence, head = audit.verify(store)
        if args.head is not None:
            number, _, earlier = args.head.strip().lower().partition(":")
            if not (number.isdecimal() and len(number) < 18 and len(earlier) == 64):
                raise Invalid("--head", "must be N:HASH, as `edgeconsole audit --verify` printed it")
            audit.require_head(store, int(number), earlier)
    if args.json:
        output.print_json({"sequence": sequence, "head": head})
    elif sequence:
        output.say(f"The audit chain is whole. Its head is {sequence}:{head}")
    else:
        output.say("The audit log is empty.")
