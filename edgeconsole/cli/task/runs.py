"""`edgeconsole task run`, `runs`, `stop` and `log`."""

import os
import signal
import time
from contextlib import suppress
from functools import partial

from edgeconsole.authority.access import Caller
from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args, Parser
from edgeconsole.cli.task import selection
from edgeconsole.cli.task.log_printer import LogPrinter, describe_result
from edgeconsole.errors import Invalid, NotFound, Unavailable
from edgeconsole.runner.concerns import span
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.definitions import catalog, revisions
from edgeconsole.tasks.runs import control, direct, history, views
from edgeconsole.tasks.runs.history import Run

_POLL_SECONDS = 0.05
_TASK_OR_RUN = "a task, or the start of a run's id as `task runs` shows it"
_RUN_HELP = """\
With --wait, the exit status is the command's own; 124 after a timeout, 126 or 127 if it could not
start, and 128 + N if signal N ended it. Ctrl-C stops the run. If no server is running, --wait
executes this one run itself."""
# How long a server may take to note a run that it was handed directly.
_NOTICE_SECONDS = 30


def register_run(parser: Parser) -> None:
    parser.epilog = _RUN_HELP
    selection.add_arguments(parser)
    parser.add_argument("--wait", action="store_true", help="print its output, and exit as it does")
    options.runs(parser, _run)


def register_runs(parser: Parser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="a task (default: all)")
    parser.add_argument("-n", type=int, default=20, metavar="N", help="how many (default: 20)")
    options.runs(parser, list_runs, json=True)


def register_stop(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help=_TASK_OR_RUN)
    options.runs(parser, stop)


def register_log(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help=_TASK_OR_RUN)
    parser.add_argument("-f", "--follow", action="store_true", help="keep printing until it ends")
    options.runs(parser, log)


def _run(args: Args) -> int:
    owner, folder, task_ids = options.owner(args), options.folder(args), args.ids
    if len(task_ids) != 1 or args.label:
        store = options.open_store(args)
        task_ids = selection.task_ids(store, owner.project, args)
        if args.label:
            off = [task_id for task_id in task_ids if not catalog.get(store, owner.project, task_id).enabled]
            output.hint(*(f"{task_id} is disabled, so it is left out." for task_id in off))
            task_ids = [task_id for task_id in task_ids if task_id not in off]
            task_ids = selection.without_followers(store, owner.project, task_ids)
    if args.wait:
        # One after another, so that their outputs do not mix. The first failure's status is given.
        statuses = []
        for task_id in task_ids:
            statuses.append(_run_and_wait(folder, owner, task_id))
            if statuses[-1] == 130:
                return 130
        return next(filter(None, statuses), 0)
    for task_id in task_ids:
        stored = partial(control.start, caller=owner, task_id=task_id)
        started = direct.or_else(folder, stored, partial(direct.start, folder, owner, task_id))
        output.say(f"Queued run {started.id} of {task_id}.")
    if not folder.is_served():
        output.hint("No server is running, so it waits for `edgeconsole serve`. (--wait needs none.)")
    elif len(task_ids) == 1:
        output.hint(f"`edgeconsole task log {task_ids[0]} -f` follows it.")
    return 0 if task_ids else 1


def _run_and_wait(folder: Folder, owner: Caller, task_id: str) -> int:
    def start_unstored() -> tuple[Run, direct.Request | None] | None:
        run = direct.start(folder, owner, task_id)
        return direct.start_request(folder, owner, task_id) if run is None else (run, None)

    # First, since a run that cannot be followed must not start: the error would have it started again.
    store = Store(folder)
    started, request = direct.or_else(
        folder, lambda store: (control.start(store, owner, task_id), None), start_unstored
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    printer = LogPrinter(store, started, outlives_reader=True)
    with suppress(KeyboardInterrupt):
        _see_through(store, printer, request)
    if printer.print_news().finished_at_ms is None:
        _cancel(folder, owner, printer.run)
        printer.end_output()
        output.hint(f"Stopping run {started.id[:8]}.")
        return 130
    if printer.run.status != "succeeded":
        output.hint(f"{task_id}: {describe_result(printer.run)}")
    return _exit_status(printer.run)


def _see_through(store: Store, printer: LogPrinter, request: direct.Request | None) -> None:
    """Print a run until it ends or is interrupted. If nothing else serves the folder, execute it here."""
    run, give_up_at = printer.run, time.monotonic() + _NOTICE_SECONDS
    while (
        request is None and history.find(store, run.project, run.id) is None and time.monotonic() < give_up_at
    ):
        time.sleep(_POLL_SECONDS)
    while request is not None or printer.print_news().finished_at_ms is None:
        lock = None if store.folder.is_served() else store.folder.try_lock()
        if lock is not None:
            from edgeconsole.process.alone import run_alone

            try:
                return run_alone(store, run.id, request, printer.print_news)
            finally:
                os.close(lock)
        if request is not None and direct.send(store.folder, request):
            return _see_through(store, printer, None)
        time.sleep(_POLL_SECONDS)
    return None


def _cancel(folder: Folder, owner: Caller, run: Run) -> Run:
    return direct.or_else(
        folder,
        lambda store: control.cancel(store, owner, run.id)[1],
        lambda: direct.cancel(folder, owner, run),
    )


def _is_attended(folder: Folder) -> bool:
    """Whether a server or a `task run --wait` executes runs here."""
    lock = None if folder.is_served() else folder.try_lock()
    if lock is not None:
        os.close(lock)
    return lock is None


def _exit_status(run: Run) -> int:
    attempt = run.attempt
    if run.status == "succeeded":
        return 0
    if run.status == "timed_out":
        return 124
    if attempt.error not in (None, "interrupted", "fail_on", "status_lost"):
        return 127 if attempt.error == "file_not_found" else 126
    if attempt.signal and attempt.signal in signal.Signals.__members__:
        return 128 + signal.Signals[attempt.signal]
    return attempt.exit_code or 1


def list_runs(args: Args) -> None:
    if not 1 <= args.n <= 1_000_000:
        raise Invalid("-n", "must be 1 to 1000000")
    project, store = options.project(args), options.open_store(args)
    found = history.latest(store, project, args.id, args.n)
    if not found and args.id is not None:
        catalog.get(store, project, args.id)
    if args.json:
        output.print_json([views.item(run) for run in found])
    elif found:
        output.table(("RUN", "TASK", "STARTED", "TOOK", "CAUSE", "RESULT"), map(_row, found))
    else:
        output.hint("There are no runs yet.")


def _row(run: Run) -> tuple[str, ...]:
    started_at_ms = run.attempts[0].started_at_ms
    took = "-"
    if started_at_ms is not None and run.finished_at_ms is not None:
        took = span(max(0, run.finished_at_ms - started_at_ms))
    cause = run.event[0] if run.event else "manual" if run.trigger_id is None else "schedule"
    return run.id[:8], run.task_id, output.local_time(started_at_ms), took, cause, describe_result(run)


def stop(args: Args) -> None:
    owner, folder = options.owner(args), options.folder(args)
    live: list[Run] | None = None

    def stop_all(store: Store) -> list[Run]:
        nonlocal live
        live = [run for run in _runs_named(store, owner.project, args.id) if run.finished_at_ms is None]
        with store.write():
            return [control.cancel(store, owner, run.id)[1] for run in live]

    def stop_all_directly() -> list[Run] | None:
        if live is None:
            return [] if direct.cancel_all(folder, owner, args.id) else None
        return list(filter(None, (direct.cancel(folder, owner, run) for run in live))) or None

    stopped = direct.or_else(folder, stop_all, stop_all_directly)
    for run in stopped:
        output.say(f"{'Dropped waiting' if run.status == 'cancelled' else 'Stopping'} run {run.id[:8]}.")
    if live is None:
        output.say(f"The database cannot be read, so the server was told to stop any run of {args.id}.")
    elif not stopped:
        output.say(f"{args.id} is not running.")
    elif any(run.finished_at_ms is None for run in stopped) and not _is_attended(folder):
        output.hint("The server that started it is gone; the next `edgeconsole serve` ends what is left.")


def log(args: Args) -> None:
    project, store = options.project(args), options.open_store(args)
    found = _runs_named(store, project, args.id)
    found = [run for run in found if run.due_times is None] or found
    if not found:
        raise NotFound("run_not_found", f"{args.id} has not run yet")
    # A run that waits behind another has nothing to show yet.
    running = [run for run in found if run.status == "running"]
    begun = [] if args.follow else [run for run in found if run.attempts[0].started_at_ms is not None]
    printer = LogPrinter(store, (running or begun or found)[0])
    try:
        while printer.print_news().finished_at_ms is None and args.follow:
            if not _is_attended(store.folder) and printer.print_news().finished_at_ms is None:
                raise Unavailable("no_server", "no server is running, so this run cannot go on")
            time.sleep(_POLL_SECONDS)
    finally:
        printer.end_output()
    run = printer.run
    when = output.local_time(run.attempts[0].started_at_ms or run.created_at_ms)
    output.hint(f"[run {run.id[:8]} of {run.task_id}, {when}: {describe_result(run)}]")


def _runs_named(store: Store, project: str, name: str) -> list[Run]:
    """Newest first: all the runs of the task `name`, even a deleted one, or the run whose id starts so."""
    if revisions.latest_number(store, project, name):
        return history.latest(store, project, name, -1)
    found = history.with_id_prefix(store, project, name) if len(name) >= 8 else []
    if len(found) > 1:
        raise Invalid(name, "fits several runs; `edgeconsole task runs --json` gives their whole ids")
    if not found:
        message = f"project {project} has no task or run {name}; see `edgeconsole task list` or `task runs`"
        raise NotFound("task_not_found", message)
    return found
