"""`edgeconsole backup` and `edgeconsole restore`."""

import os
import shlex
import sys
from contextlib import closing, suppress

from edgeconsole import interrupts
from edgeconsole.cli import options, output, private_input
from edgeconsole.errors import BadInput, NotFound
from edgeconsole.store.folder import SWAP_NAME


def register_backup(parser: options.Parser) -> None:
    parser.epilog = (
        "The file holds the database, its key, screenshots and imported scripts, but no logs.\n"
        "The server may keep running. Without the passphrase, nobody can open the file.\n\n"
        "examples:\n"
        "  edgeconsole backup /mnt/usb/router.backup\n"
        "  ssh router edgeconsole backup - --passphrase-stdin <passphrase >router.backup"
    )
    parser.add_argument("file", metavar="FILE", help="where to write; - is standard output")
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
    from edgeconsole.backup import archive

    folder = options.folder(args)
    # Opening the folder would create it, and a backup of nothing could then replace a good one.
    if not any(map(os.path.exists, (folder.database, os.path.join(folder.data, SWAP_NAME)))):
        raise NotFound("no_data", f"{folder.data} holds nothing to back up; check --data")
    if args.file != "-":
        archive.check_target(folder, args.file)
    elif sys.stdout.isatty():
        raise BadInput("invalid_target", "a backup is not text; send standard output to a file or a pipe")
    with interrupts.raised(), closing(options.open_store(args)) as store:
        passphrase = _passphrase(args, is_new=True)
        if args.file == "-":
            archive.write(store, sys.stdout.buffer, passphrase)
        else:
            size = archive.save(store, args.file, passphrase)
            output.hint(f"Wrote {args.file} ({size:,} bytes). Keep it and its passphrase off this box.")
        if missing := archive.count_missing_screenshots(store):
            output.hint(f"warning: screenshots that {folder.evidence} lacks, and so the backup: {missing:,}")


def _restore(args: options.Args) -> None:
    from edgeconsole.backup import restore, sealed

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
        output.say(f"Tasks pointed at their imported scripts' new place: {restored.repointed:,}")
    if restored.kept_at:
        output.say(f"What it replaced is in {restored.kept_at}; delete that when you are sure.")
    if restored.misdirected:
        output.hint(
            f"These tasks still look for their scripts under {os.fsdecode(origin.data_folder)}; "
            f"change that with `edgeconsole task edit`: {', '.join(restored.misdirected)}"
        )
    _mention_crontabs(folder.data)
    output.hint("Any token or device key that was revoked after the backup works again: revoke it once more.")


def _mention_crontabs(data: str) -> None:
    """A line that was taken over after the backup is now run by neither cron nor a task."""
    from edgeconsole.importers.crontab.moves import LIST_NAME

    with suppress(FileNotFoundError), open(os.path.join(data, LIST_NAME), "rb") as listed:
        for path in map(os.fsdecode, listed.read().splitlines()):
            command = f"edgeconsole import crontab {shlex.quote(path)} --take-over"
            output.hint(f"If lines of {path} were taken over after the backup, run `{command}` again.")


def _passphrase(args: options.Args, *, is_new: bool) -> str:
    if args.passphrase_stdin:
        return private_input.from_stdin("passphrase")
    if not sys.stdin.isatty():
        message = "there is no terminal to ask for the passphrase on; pipe it in with --passphrase-stdin"
        raise BadInput("invalid_input", message)
    passphrase = private_input.from_terminal("passphrase", "Passphrase: ")
    if is_new and private_input.from_terminal("passphrase", "The same again: ") != passphrase:
        raise BadInput("invalid_input", "the two passphrases differ; nothing was written")
    return passphrase
