"""`edgeconsole task list`. It is the command that people wait for most, so it imports little."""

from edgeconsole.cli import options, output, phrases
from edgeconsole.cli.options import Args
from edgeconsole.tasks.definitions import catalog


def list_tasks(args: Args) -> None:
    project, store = options.project(args), options.open_store(args)
    items = catalog.page(store, project)
    if args.json:
        output.print_json(items)
    elif items:
        output.table(("ID", "NEXT RUN", "LAST RUN", "ENDED", "NAME"), map(_row, items))
        if any(item.next_run_at_ms for item in items) and not store.folder.is_served():
            output.hint(phrases.NO_SERVER)
    else:
        output.hint(f"Project {project} has no tasks. See `edgeconsole task add --help`.")


def _row(item: catalog.Item) -> tuple[str, ...]:
    last = item.last_run
    result = "-" if last is None else last.status.replace("_", " ")
    return (
        item.task_id,
        output.local_time(item.next_run_at_ms) if item.enabled else "disabled",
        f"{result} (exit {last.exit_code})" if last and last.exit_code else result,
        output.local_time(last.finished_at_ms if last else None),
        item.name,
    )
