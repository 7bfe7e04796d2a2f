"""`edgeconsole task run`, `runs`, `stop` and `log`."""

import os
import signal
import time
from contextlib import suppress

from edgeconsole.cli import options, output, phrases
from edgeconsole.cli.options import Args
from edgeconsole.cli.task.log_printer import LogPrinter, describe_result
from edgeconsole.errors import Invalid, NotFound, Unavailable
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.definitions import catalog, revisions
from edgeconsole.tasks.runs import control, history, views
from edgeconsole.tasks.runs.history import Run

_POLL_SECONDS = 0.05


def run(args: Args) -> int:
    owner, store = options.owner(args), options.open_store(args)
    started = control.start(store, owner, args.id)
    if not args.wait:
        output.say(f"Queued run {started.id} of {args.id}.")
        if store.folder.is_served():
            output.hint(f"`edgeconsole task log {args.id} -f` follows it.")
        else:
            output.hint("No server is running, so it waits for `edgeconsole serve`. (--wait needs none.)")
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    printer = LogPrinter(store, started, outlives_reader=True)
    with suppress(KeyboardInterrupt):
        _see_through(store, printer)
    if printer.print_news().finished_at_ms is None:
        control.cancel(store, owner, started.id)
        printer.end_output()
        output.hint(f"Stopping run {started.id[:8]}.")
        return 130
    if printer.run.status != "succeeded":
        output.hint(f"{args.id}: {describe_result(printer.run)}")
    return _exit_status(printer.run)


def _see_through(store: Store, printer: LogPrinter) -> None:
    """Print a run until it ends or is interrupted. If nothing else serves the folder, execute it here."""
    while printer.print_news().finished_at_ms is None:
        lock = None if store.folder.is_served() else store.folder.try_lock()
        if lock is not None:
            from edgeconsole.process.loop import run_alone

            try:
                return run_alone(store, printer.run.id, printer.print_news)
            finally:
                os.close(lock)
        time.sleep(_POLL_SECONDS)
    return None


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
    if attempt.error not in (None, "interrupted"):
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
        took = phrases.duration(max(0, run.finished_at_ms - started_at_ms))
    cause = run.event.name if run.event else "manual" if run.trigger_id is None else "schedule"
    return run.id[:8], run.task_id, output.local_time(started_at_ms), took, cause, describe_result(run)


def stop(args: Args) -> None:
    owner, store = options.owner(args), options.open_store(args)
    with store.write():
        live = [run for run in _runs_named(store, owner.project, args.id) if run.finished_at_ms is None]
        stopped = [control.cancel(store, owner, run.id)[1] for run in live]
    for run in stopped:
        output.say(f"{'Dropped waiting' if run.finished_at_ms else 'Stopping'} run {run.id[:8]}.")
    if not stopped:
        output.say(f"{args.id} is not running.")
    elif any(run.finished_at_ms is None for run in stopped) and not _is_attended(store.folder):
        output.hint("The server that started it is gone; the next `edgeconsole serve` ends what is left.")


def log(args: Args) -> None:
    project, store = options.project(args), options.open_store(args)
    found = _runs_named(store, project, args.id)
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
