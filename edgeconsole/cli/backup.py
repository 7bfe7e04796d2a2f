"""`edgeconsole backup` and `edgeconsole restore`."""

import os
import re
import shlex
import sys
from contextlib import closing

from edgeconsole import interrupts
from edgeconsole.backup import archive, nightly, sealed
from edgeconsole.cli import options, output, private_input
from edgeconsole.cli.phrases import NO_SERVER, counted
from edgeconsole.errors import BadInput, Invalid, NotFound
from edgeconsole.store import scratch
from edgeconsole.store.database import Store
from edgeconsole.store.folder import SWAP_NAME
from edgeconsole.tasks.schedules import trigger_specs

_MAX_LACKS_SHOWN = 30


def register_backup(parser: options.Parser) -> None:
    parser.epilog = (
        "The file holds the database, its key, screenshots and scripts, but no logs.\n"
        "The server may keep running. Without the passphrase, nobody can open the file.\n\n"
        "examples:\n"
        "  edgeconsole backup /mnt/usb/router.backup\n"
        "  edgeconsole backup /mnt/usb --nightly --keep 7\n"
        "  ssh router edgeconsole backup - --passphrase-stdin <passphrase >router.backup"
    )
    parser.add_argument(
        "file",
        metavar="FILE",
        help="where to write; - is standard output. With --keep or --nightly, a folder",
    )
    parser.add_argument("--keep", metavar="N", help="add a numbered file to the folder, and keep the last N")
    parser.add_argument(
        "--nightly", action="store_true", help="do so now and every night, as a task (default: --keep 7)"
    )
    parser.add_argument("--at", metavar="HH:MM", help="the local time of --nightly (default: 03:30)")
    parser.add_argument("--require-mount", metavar="DIR", help="write nothing unless a disk is mounted there")
    _add_passphrase_option(parser)
    options.runs(parser, _backup)


def register_restore(parser: options.Parser) -> None:
    parser.epilog = "Stop the server first. The whole file is verified before anything changes."
    parser.add_argument("file", metavar="FILE", help="a file that `edgeconsole backup` made")
    parser.add_argument(
        "--replace", action="store_true", help="go on if the data folder holds data, and keep that beside it"
    )
    _add_passphrase_option(parser)
    options.runs(parser, _restore)


def _add_passphrase_option(parser: options.Parser) -> None:
    parser.add_argument(
        "--passphrase-stdin", action="store_true", help="read the passphrase from standard input's first line"
    )


def _backup(args: options.Args) -> None:
    keep, schedule = _number_to_keep(args.keep), _daily_schedule(args.at)
    if schedule and not args.nightly:
        raise Invalid("--at", "is the time of the nightly backup, so add --nightly")
    _check_places(args, is_folder=bool(keep or args.nightly))
    with interrupts.raised(), closing(options.open_store(args)) as store:
        passphrase = _passphrase(args, is_new=True)
        if args.nightly:
            keep = _set_up_nightly(args, store, passphrase, keep, schedule)
        if args.file == "-":
            archive.write(store, sys.stdout.buffer, passphrase)
        else:
            if keep:
                path, size = nightly.save_next(store, args.file, passphrase, keep)
            else:
                path, size = args.file, archive.save(store, args.file, passphrase)
            output.hint(f"Wrote {path} ({size:,} bytes). Keep it and its passphrase off this box.")
        if missing := archive.count_missing_screenshots(store):
            output.hint(
                f"warning: screenshots that {store.folder.evidence} lacks, and so the backup: {missing:,}"
            )


def _check_places(args: options.Args, *, is_folder: bool) -> None:
    folder = options.folder(args)
    # Opening the folder would create it, and a backup of nothing could then replace a good one.
    if not any(map(os.path.exists, (folder.database, os.path.join(folder.data, SWAP_NAME)))):
        raise NotFound("no_data", f"{folder.data} holds nothing to back up; check --data")
    if args.require_mount and not os.path.ismount(args.require_mount):
        raise NotFound(
            "invalid_target", f"no disk is mounted at {args.require_mount}, so nothing was written"
        )
    if is_folder and args.file == "-":
        raise BadInput("invalid_target", "with --keep or --nightly, name a folder, such as /mnt/usb")
    if is_folder:
        archive.check_target_folder(folder, args.file)
    elif args.file != "-":
        archive.check_target(folder, args.file)
    elif sys.stdout.isatty():
        raise BadInput("invalid_target", "a backup is not text; send standard output to a file or a pipe")


def _set_up_nightly(
    args: options.Args, store: Store, passphrase: str, keep: int | None, schedule: str | None
) -> int:
    """Gives the number to keep."""
    with scratch.folder(args.file, "trial", archive.box_id(store)):
        pass  # A folder that takes no writes is refused before anything is stored.
    done = nightly.set_up(store, options.owner(args), args.file, passphrase, keep, schedule)
    times = ", ".join(trigger_specs.describe(trigger.spec) for trigger in done.task.triggers) or "by hand"
    output.say(
        f"{'Added' if done.is_new else 'Changed'} task {nightly.TASK_ID}: {times}",
        f"It keeps the last {counted(done.keep, 'backup')} in {os.path.abspath(args.file)}. "
        f"The passphrase is the secret {nightly.SECRET_NAME}.",
    )
    if done.has_new_passphrase:
        output.hint("warning: the passphrase has changed; earlier backups still need the old one")
    if os.stat(args.file).st_dev == os.stat(store.folder.data).st_dev:
        output.hint(f"warning: {args.file} is on the same disk as the data, so both would be lost together")
    if not store.folder.is_served():
        output.hint(NO_SERVER)
    return done.keep


def _number_to_keep(text: str | None) -> int | None:
    if text is not None and not re.fullmatch(r"[1-9][0-9]{0,3}", text):
        raise Invalid("--keep", f"must be a number from 1 to 9999, such as 7, not {text!r}")
    return int(text) if text else None


def _daily_schedule(text: str | None) -> str | None:
    if text is None:
        return None
    if not (time := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", text)):
        raise Invalid("--at", f"must be a time of day such as 03:30, not {text!r}")
    return f"{int(time[2])} {int(time[1])} * * *"


def _restore(args: options.Args) -> None:
    from edgeconsole.backup import needs, restore

    folder = options.folder(args)
    if args.file == "-" or (os.path.exists(args.file) and not os.path.isfile(args.file)):
        message = f"{args.file} is not a file; a backup is read twice, so copy it to this box first"
        raise BadInput("backup_unusable", message)
    with interrupts.raised(), open(args.file, "rb") as file:
        envelope = sealed.Envelope(file, args.file)
        restore.check_folder(folder, replace=args.replace)
        envelope.unlock(_passphrase(args, is_new=False))
        restored = restore.restore(folder, envelope, replace=args.replace)
    origin = restored.origin
    output.say(
        f"Restored {folder.data} from {origin.host}'s backup of {output.local_time(origin.created_at_ms)}.",
        f"Tasks: {restored.tasks:,}",
    )
    if restored.repointed:
        output.say(f"Tasks pointed at this data folder in place of the old one: {restored.repointed:,}")
    if restored.kept_at:
        output.say(f"What it replaced is in {restored.kept_at}; delete that when you are sure.")
    if restored.misdirected:
        output.hint(
            f"These tasks still look for their scripts under {os.fsdecode(origin.data_folder)}; "
            f"change that with `edgeconsole task edit`: {', '.join(restored.misdirected)}"
        )
    with closing(options.open_store(args)) as store:
        lacks = needs.describe(needs.missing(store))
        _match_crontabs(store)
    output.hint(*(f"warning: {sentence}" for sentence in lacks[:_MAX_LACKS_SHOWN]))
    if len(lacks) > _MAX_LACKS_SHOWN:
        output.hint(f"It lacks {len(lacks) - _MAX_LACKS_SHOWN:,} more, which `edgeconsole doctor` lists.")
    output.hint(
        "Any token, device or application that was revoked after the backup works again: revoke it anew."
    )


def _match_crontabs(store: Store) -> None:
    """A line that was taken over after the backup would be run by neither cron nor a task."""
    from edgeconsole.importers.crontab import doubles, moves
    from edgeconsole.importers.crontab.file import open_crontab

    for path in sorted(map(os.fsdecode, moves.listed(store.folder) | moves.listed_for_the_service())):
        command = f"edgeconsole import crontab {shlex.quote(path)} --take-over"
        try:
            if numbers := moves.hand_back_unknown(store, open_crontab(path, None)):
                lines = ", ".join(map(str, numbers))
                output.hint(
                    f"Cron has these lines of {path} again, as the backup lacks their tasks: {lines}."
                )
        except (OSError, ValueError):
            output.hint(f"If lines of {path} were taken over after the backup, run `{command}` again.")
    for each in doubles.find(store):
        if each.is_same_job:
            output.hint(f"warning: cron runs task {each.task_id} too, as line {each.line} of {each.path}.")


def _passphrase(args: options.Args, *, is_new: bool) -> str:
    if args.passphrase_stdin:
        return private_input.from_stdin("passphrase")
    if given := os.environb.get(nightly.PASSPHRASE_VARIABLE.encode()):
        return given.decode()
    if not sys.stdin.isatty():
        message = "there is no terminal to ask for the passphrase on; pipe it in with --passphrase-stdin"
        raise BadInput("invalid_input", message)
    passphrase = private_input.from_terminal("passphrase", "Passphrase: ")
    if is_new and private_input.from_terminal("passphrase", "The same again: ") != passphrase:
        raise BadInput("invalid_input", "the two passphrases differ; nothing was written")
    return passphrase
