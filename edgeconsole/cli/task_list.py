"""`edgeconsole task list`. It is the command that people wait for most, so it imports little."""

from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args
from edgeconsole.tasks import catalog


def list_tasks(args: Args) -> None:
    project = options.project(args)
    items = catalog.page(options.open_store(args), project)
    if args.json:
        output.print_json(items)
    elif items:
        output.table(("ID", "NEXT RUN", "LAST RUN", "ENDED", "NAME"), map(_row, items))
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
