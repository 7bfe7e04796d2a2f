"""`edgeconsole group`: limits on how many of some tasks run at once."""

from edgeconsole.cli import options, output, phrases
from edgeconsole.cli.options import Args, Parser
from edgeconsole.errors import Invalid
from edgeconsole.runner.run_queue import MAX_RUNNING
from edgeconsole.tasks.schedules import groups


def register(parser: Parser) -> None:
    parser.epilog = (
        "A task joins a group with `task add --group NAME`. A group without a limit holds nothing back."
    )
    commands = options.subcommands(parser)
    setting = options.runs(commands.add_parser("set", help="set or lift a group's limit"), _set)
    setting.add_argument("name", metavar="NAME", help="the group's name")
    setting.add_argument("--limit", required=True, metavar="N", help="how many may run at once, or none")
    options.runs(
        commands.add_parser("list", help="list the groups, with their limits and tasks"), _list, json=True
    )


def _set(args: Args) -> None:
    is_number = args.limit.isdecimal() and len(args.limit) < 9 and 1 <= int(args.limit) <= MAX_RUNNING
    if not is_number and args.limit.lower() != "none":
        raise Invalid("--limit", f"must be 1 to {MAX_RUNNING}, or none, such as --limit 1")
    limit = int(args.limit) if is_number else None
    groups.set_limit(options.open_store(args), options.owner(args), args.name, limit)
    output.say(f"Group {args.name} runs {'any number' if limit is None else f'at most {limit}'} at once.")


def _list(args: Args) -> None:
    found = groups.listing(options.open_store(args), options.project(args))
    if args.json:
        output.print_json(found)
    elif found:
        rows = ((group.name, group.limit or "none", phrases.listed(group.tasks) or "-") for group in found)
        output.table(("GROUP", "LIMIT", "TASKS"), rows)
    else:
        output.hint("There are no groups. See `edgeconsole group --help`.")
