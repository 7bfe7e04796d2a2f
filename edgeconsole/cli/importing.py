"""`edgeconsole import`: crontabs and QingLong 2 panels."""

import os
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from edgeconsole import interrupts
from edgeconsole.cli import import_report, options, output
from edgeconsole.cli.phrases import counted
from edgeconsole.cron import zones
from edgeconsole.errors import Invalid
from edgeconsole.importers import storing
from edgeconsole.importers.crontab import moves
from edgeconsole.importers.crontab.conversion import preview_crontab
from edgeconsole.importers.crontab.file import Crontab, open_crontab
from edgeconsole.importers.crontab.lines import DIALECTS
from edgeconsole.importers.preview import Preview
from edgeconsole.store.database import Store

_CRONTAB_EXAMPLES = """examples:
  edgeconsole import crontab /etc/crontabs/root               preview; changes nothing
  edgeconsole import crontab /etc/crontabs/root --take-over   edgeconsole runs the jobs, cron stops
  edgeconsole import crontab /etc/crontabs/root --undo        cron has them back
  ssh old crontab -l | edgeconsole import crontab - --dialect debian --apply"""
_QINGLONG_EXAMPLES = """examples:
  edgeconsole import qinglong /ql/data            preview; changes nothing
  edgeconsole import qinglong data.tgz --apply    store it all, with the tasks disabled
  edgeconsole deps install                        install its libraries
  edgeconsole task enable --all                   once QingLong is stopped"""


def register(parser: options.Parser) -> None:
    sources = options.subcommands(parser)
    summary = "Turn a crontab's jobs into tasks that do what cron did. Without an option, only a preview."
    crontab = sources.add_parser(
        "crontab", help="a BusyBox or Debian crontab", description=summary, epilog=_CRONTAB_EXAMPLES
    )
    crontab.add_argument("file", metavar="FILE", help="the crontab, or - for standard input")
    action = crontab.add_mutually_exclusive_group()
    action.add_argument("--apply", action="store_true", help="store the tasks disabled; leave the file alone")
    action.add_argument(
        "--take-over", action="store_true", help="store and enable the tasks, and comment their lines out"
    )
    action.add_argument("--undo", action="store_true", help="restore the lines, and disable their tasks")
    crontab.add_argument(
        "--dialect",
        choices=DIALECTS,
        type=str.lower,
        metavar="NAME",
        help="busybox (OpenWrt, Alpine), debian, or system (with a user column); default: told by the path",
    )
    crontab.add_argument(
        "--skip", action="append", default=[], metavar="LINES", help="leave these as they are, such as 4,7-9"
    )
    crontab.add_argument(
        "--tz", default=zones.LOCAL, metavar="ZONE", help="the zone of the schedules (default: local)"
    )
    options.runs(crontab, _import_crontab, json=True)

    summary = "Bring over a QingLong 2 panel's jobs, scripts, variables and subscriptions. It is only read."
    qinglong = sources.add_parser(
        "qinglong", help="a QingLong 2 data folder or backup", description=summary, epilog=_QINGLONG_EXAMPLES
    )
    qinglong.add_argument("path", metavar="PATH", help="the data folder, or a backup's data.tgz")
    qinglong.add_argument(
        "--apply", action="store_true", help="copy the scripts, and store the secrets and disabled tasks"
    )
    qinglong.add_argument("--tz", metavar="ZONE", help="the zone of the schedules (default: the panel's)")
    qinglong.add_argument(
        "--image",
        choices=("alpine", "debian"),
        type=str.lower,
        default="alpine",
        metavar="NAME",
        help="the panel's image, alpine (the default) or debian, which read some schedules differently",
    )
    options.runs(qinglong, _import_qinglong, json=True)


def _import_crontab(args: options.Args) -> None:
    if args.undo:
        _undo(args)
        return
    with _importing() as progress:
        crontab, skip = open_crontab(args.file, args.dialect), _line_numbers(args.skip)
        if args.take_over:
            moves.require_rewritable(crontab)
        data = options.data_path(args)
        server_uid = os.stat(data).st_uid if os.path.exists(data) else os.geteuid()
        preview = preview_crontab(crontab, zones.canonical_zone(args.tz), skip, server_uid)
        if args.take_over:
            moves.take_over(options.open_store(args), options.owner(args), crontab, preview, progress)
        elif args.apply:
            store = options.open_store(args)
            moves.recover(store)
            storing.store_jobs(preview, store, options.owner(args), progress)
        else:
            storing.compare(preview, _existing_store(args), options.project(args), progress)

    if (args.apply or args.take_over) and preview.skipped and not (preview.jobs or skip):
        first = preview.skipped[0]
        raise Invalid("", f"no line of {crontab.given_path} was imported; line {first.line}: {first.reason}")
    twice = [job.task_id for job in preview.jobs if job.enabled and not job.taken]
    if not args.take_over and any(job.taken and job.status == "new" for job in preview.jobs):
        preview.warnings.append(
            "nothing runs the lines that an earlier take-over marked: --take-over or --undo"
        )
    if twice and crontab.is_live and not args.take_over:
        preview.warnings.append(
            f"until --take-over, both cron and these tasks run the job: {', '.join(twice)}"
        )
    if args.json:
        import_report.print_json(preview)
    else:
        import_report.print_crontab(preview, crontab)
    import_report.finish(preview, _after_crontab(args, preview, crontab))


def _after_crontab(args: options.Args, preview: Preview, crontab: Crontab) -> list[str]:
    tally = import_report.tally(preview)
    with_cron = sum(not job.taken or job.status == "new" for job in preview.jobs)
    if not preview.jobs:
        return ["There is nothing to import."]
    if args.take_over:
        lines = [f"Took over {counted(with_cron, 'job')}." if with_cron else "Already taken over."]
        if not options.folder(args).is_served():
            lines.append(f"No server is running, so nothing runs them yet: {_command(args, 'serve')}")
        return [*lines, f"To hand them back to cron: {_again(args, '--undo')}"]
    if not with_cron:
        return [f"{tally}. They are taken over; --undo hands them back to cron."]
    if not args.apply:
        take_over = " --take-over to run them here in place of cron, or" if crontab.is_live else ""
        return [f"Preview: {tally}; nothing was changed.", f"Add{take_over} --apply to store them disabled."]
    stored = f"Stored: {tally}. New tasks are disabled, since cron may still run their lines."
    if crontab.is_live:
        return [stored, f"To switch over: {_again(args, '--take-over')}"]
    return [stored, f"Once it has stopped: {_command(args, 'task', 'enable', '--all')}"]


def _undo(args: options.Args) -> None:
    with _importing() as progress:
        crontab, skip = open_crontab(args.file, args.dialect), _line_numbers(args.skip)
        moves.require_rewritable(crontab)
        undone = moves.undo(options.open_store(args), crontab, skip, progress)
    if args.json:
        output.print_json(undone)
    elif undone.lines or undone.disabled:
        output.say(
            f"Cron has {counted(len(undone.lines), 'line')} of {args.file} back.",
            f"Disabled here: {', '.join(undone.disabled) or 'none'}",
        )
    else:
        output.say(f"No line of {args.file} is taken over; nothing was changed.")
    if undone.still_enabled:
        names = ", ".join(undone.still_enabled)
        output.hint(f"warning: these tasks stay enabled, as their lines were changed or removed: {names}")
    if undone.edited:
        output.hint(
            f"warning: cron runs the old lines, without the edits made here to: {', '.join(undone.edited)}"
        )


def _import_qinglong(args: options.Args) -> None:
    from edgeconsole.importers.qinglong import migration
    from edgeconsole.qinglong import libraries, needs

    data, project = options.folder(args).data, options.project(args)
    with _importing() as progress:
        move = migration.preview_migration(
            args.path, data, project, args.tz, args.image == "alpine", progress
        )
        if args.apply:
            migration.migrate(move, options.open_store(args), options.owner(args), progress)
        else:
            migration.compare(move, _existing_store(args), project, progress)

    installed = libraries.installed(move.home)
    if args.json:
        import_report.print_json(move.preview, import_report.panel_json(move, installed))
    else:
        import_report.print_qinglong(move, installed)
    jobs = move.preview.jobs
    tally = f"{import_report.tally(move.preview)}, {sum(not job.lacks for job in jobs):,} ready"
    if args.apply:
        lines = [f"Stored: {tally}. The scripts are in {move.home}/scripts."]
    else:
        lines = [f"Preview: {tally}; nothing was changed.", "Add --apply to store what is new."]
    if not installed.issuperset(move.libraries.libraries):
        lines.append(f"To install the libraries: {_command(args, 'deps', 'install')}")
    lines += needs.advice({lack for job in jobs for lack in job.lacks}, move.home)
    if args.apply and any(job.status == "new" for job in jobs):
        lines.append(
            f"New tasks are disabled. Stop QingLong, then: {_command(args, 'task', 'enable', '--all')}"
        )
    elif args.apply:
        new = [
            f"subscription-{each.name}"
            for each in move.extras
            if (each.kind, each.status) == ("subscription", "new")
        ]
        lines += [f"To start looking for updates: {_command(args, 'task', 'enable', *new)}"] if new else []
    import_report.finish(move.preview, lines)


@contextmanager
def _importing() -> Iterator[Callable[[str], None]]:
    """Gives a way to show progress, and words the importers' ValueErrors as the user's errors."""
    on_terminal = sys.stderr.isatty()
    erase, gap = ("\r\x1b[K", 0.2) if on_terminal else ("", 5.0)
    next_at = time.monotonic() + 1

    def progress(text: str) -> None:
        nonlocal next_at
        if time.monotonic() >= next_at:
            next_at = time.monotonic() + gap
            print(erase + text, end="" if on_terminal else "\n", file=sys.stderr, flush=True)

    try:
        with interrupts.raised():
            yield progress
    except UnicodeError:
        raise
    except ValueError as error:
        raise Invalid("", str(error)) from None
    finally:
        with suppress(OSError):  # The terminal may have hung up.
            print(erase, end="", file=sys.stderr, flush=True)


def _existing_store(args: options.Args) -> Store | None:
    """A preview makes no data folder."""
    return options.open_store(args) if os.path.exists(options.folder(args).database) else None


def _line_numbers(given: list[str]) -> list[range]:
    spans = []
    for term in " ".join(given).replace(",", " ").split():
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", term)
        if match is None or int(match[1]) > int(match[2] or match[1]):
            raise Invalid("--skip", f"must be line numbers such as 4,7-9, not {term!r}")
        spans.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return spans


def _again(args: options.Args, action: str) -> str:
    """This command with another action, ready to paste."""
    words = ["import", "crontab", args.file, action]
    words += ["--dialect", args.dialect] if args.dialect else []
    words += ["--tz", args.tz] if args.tz != zones.LOCAL else []
    words += ["--skip", ",".join(args.skip)] if args.skip else []
    return _command(args, *words)


def _command(args: options.Args, *words: str) -> str:
    folder_options = [
        word
        for option in options.FOLDER_OPTIONS
        if hasattr(args, option[2:])
        for word in (option, getattr(args, option[2:]))
    ]
    return shlex.join(["edgeconsole", *folder_options, *words])
