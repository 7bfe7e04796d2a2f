"""Choosing tasks for a command: by id, by label, or all of them."""

from edgeconsole.cli import output
from edgeconsole.cli.options import Args, Parser
from edgeconsole.errors import Invalid, NotFound
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog


def add_arguments(parser: Parser, *, with_all: bool = False) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="the tasks' ids")
    add_label_filter(parser)
    if with_all:
        parser.add_argument("--all", action="store_true", help="every task of the project")


def add_label_filter(parser: Parser) -> None:
    parser.add_argument(
        "--label",
        action="append",
        default=[],
        metavar="KEY[=VALUE]",
        help="the tasks with this label, or QingLong label; if it is repeated, those with all of them",
    )


def task_ids(store: Store, project: str, args: Args) -> list[str]:
    """The tasks that `add_arguments` chose. An unknown id is refused, and so are labels that none has."""
    is_all = getattr(args, "all", False)
    if bool(args.ids) + bool(args.label) + is_all != 1:
        others = "--label KEY=VALUE, or --all" if "all" in args else "or --label KEY=VALUE"
        raise Invalid("", f"give one of these: the ids of the tasks, {others}")
    if args.ids:
        return [catalog.get(store, project, task_id).task_id for task_id in dict.fromkeys(args.ids)]
    found = labelled(store, project, args.label)
    if not found and not is_all:
        raise NotFound("task_not_found", f"no task of project {project} has {' and '.join(args.label)}")
    return found


def labelled(store: Store, project: str, filters: list[str]) -> list[str]:
    """The ids of the tasks that pass every filter: KEY=VALUE, KEY for any value, or free text."""
    from edgeconsole.tasks.definitions import labels

    # An unset shell variable must not widen the choice.
    if any(not text or text.startswith("=") or text.endswith("=") for text in filters):
        raise Invalid("--label", "must be KEY=VALUE or KEY, such as --label team=net")
    return [
        task_id
        for task_id, found in labels.of_all(store, project).items()
        if all(labels.has(found, text) for text in filters)
    ]


def without_followers(store: Store, project: str, chosen: list[str]) -> list[str]:
    """Started with the task that it follows, an upload would not wait for its backup, and would run twice."""
    from edgeconsole.tasks.schedules import links, triggers

    first = []
    for task_id in chosen:
        enabled = [entry for entry in triggers.of_task(store, project, task_id) if entry.enabled]
        if leaders := [leader for leader in links.of(enabled).leaders if leader in chosen]:
            output.hint(f"{task_id} is left to start when {' or '.join(leaders)} succeeds.")
        else:
            first.append(task_id)
    return first
