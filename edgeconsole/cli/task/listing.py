"""`edgeconsole task list`. It is the command that people wait for most, so it imports little."""

from edgeconsole.cli import options, output, pause, phrases
from edgeconsole.cli.options import Args, Parser
from edgeconsole.cli.task import selection
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog


def register(parser: Parser) -> None:
    selection.add_label_filter(parser)
    parser.add_argument("--show-labels", action="store_true", help="add a column with each task's labels")
    options.runs(parser, _list, json=True)


def _list(args: Args) -> None:
    project, store = options.project(args), options.open_store(args)
    items = catalog.page(store, project)
    if args.label:
        wanted = set(selection.labelled(store, project, args.label))
        items = [item for item in items if item.task_id in wanted]
    if args.json:
        output.print_json(items)
    elif items:
        header, rows = ("ID", "NEXT RUN", "LAST RUN", "ENDED", "NAME"), map(_row, items)
        if args.show_labels:
            shown = _labels_by_task(store, project)
            output.table((*header, "LABELS"), ((*row, shown.get(row[0]) or "-") for row in rows))
        else:
            output.table(header, rows)
        if any(item.next_run_at_ms for item in items) and not store.folder.is_served():
            output.hint(phrases.NO_SERVER)
        if (until_ms := catalog.box_pause_end(store)) is not None:
            output.hint(f"The box is paused {pause.in_words(until_ms)}; `edgeconsole resume` ends that.")
    elif args.label:
        output.hint(f"No task of project {project} has {' and '.join(args.label)}.")
        output.hint("`edgeconsole task list --show-labels` shows the labels.")
    else:
        output.hint(f"Project {project} has no tasks. See `edgeconsole task add --help`.")


def _labels_by_task(store: Store, project: str) -> dict[str, str]:
    from edgeconsole.tasks.definitions import labels

    stored = labels.of_all(store, project).items()
    return {task_id: ", ".join(labels.as_shown(found)) for task_id, found in stored}


def _row(item: catalog.Item) -> tuple[str, ...]:
    last = item.last_run
    result = "-" if last is None else last.status.replace("_", " ")
    next_run = f"paused {pause.in_words(item.paused_until_ms)}" * (item.paused_until_ms is not None)
    return (
        item.task_id,
        (next_run or output.local_time(item.next_run_at_ms)) if item.enabled else "disabled",
        f"{result} (exit {last.exit_code})" if last and last.exit_code else result,
        output.local_time(last.finished_at_ms if last else None),
        item.name,
    )
