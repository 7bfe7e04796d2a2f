"""The `edgeconsole` command. Only the module of the command that was asked for is loaded."""

import io
import os
import sys

from edgeconsole import __version__, footprint
from edgeconsole.cli import options
from edgeconsole.errors import Invalid, Refusal
from edgeconsole.text import warn

# Each command: the module of this package and its function that fills in the parser, and one line of help.
COMMANDS = {
    "serve": ("serve.register", "run the scheduler, and with --console the page and the APIs"),
    "status": ("status.register", "show the server, storage, clock and what needs attention"),
    "task": ("task.parser.register", "add, list, edit and run tasks, and read their logs"),
    "secret": ("secret.register", "store secrets for tasks to use"),
    "schedule": ("schedule.register", "show when a cron expression is next due"),
    "emit": ("emit.register", "raise an event, which starts the tasks that wait for it"),
    "import": ("importing.register", "bring in a crontab or a QingLong 2 data folder"),
    "notify": ("notify.register", "send a message when a task fails or an order waits"),
    "approve": ("approve.register", "answer a request from the console"),
    "token": ("token.register", "make, list and revoke tokens for the console and the APIs"),
    "device": ("device.register", "make, list and revoke keys for devices that propose orders"),
    "order": ("order.register", "file, list and cancel purchases"),
    "export": ("fleet.register_export", "write tasks as one JSON file, or as Kubernetes CronJobs"),
    "apply": ("fleet.register_apply", "make this box match an exported file"),
    "backup": ("backup.register_backup", "write everything to one encrypted file"),
    "restore": ("backup.register_restore", "bring back a backup"),
    "audit": ("audit.register", "read or verify the audit log"),
    "db": ("db.register", "move the database between format versions"),
    "doctor": ("doctor.register", "check the installation and say what to fix"),
}


def build_parser(names: list[str]) -> options.Parser:
    """A parser that knows the arguments of the commands in `names`. With none, it lists them all."""
    parser = options.Parser(
        prog="edgeconsole",
        description="Scheduled commands and one-time order authorizations for a router.",
        epilog="`edgeconsole COMMAND --help` explains each command.",
    )
    parser.add_argument("--version", action="version", version=f"edgeconsole {__version__}")
    options.add_folder_options(parser)
    commands = options.subcommands(parser)
    for name in names or COMMANDS:
        place, summary = COMMANDS[name]
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if names:
            module, function = place.rsplit(".", 1)
            getattr(__import__(f"edgeconsole.cli.{module}", fromlist=[function]), function)(command)
    return parser


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # It was closed, and a lock or a socket would otherwise get its number.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An ASCII locale must not make a listing fail at its first Chinese name.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    try:
        return _run(words)
    except (Refusal, Invalid) as error:
        warn(str(error))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would try to flush once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        warn(f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error))
    except UnicodeError:
        warn("an argument or the input is not UTF-8 text; convert it and try again")
    except Exception as error:
        warn(_explain(error))
    return 1


def _run(words: list[str]) -> int:
    named = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if not word.startswith("-") and before not in options.FOLDER_OPTIONS
    ]
    footprint.load_msgspec()
    parser = build_parser([name for name in named[:1] if name in COMMANDS])
    if not words:
        parser.print_help()
        return 0
    args = parser.parse_args(words)
    status: int | None = args.run(args)
    sys.stdout.flush()
    return status or 0


def _explain(error: Exception) -> str:
    import apsw

    from edgeconsole.store.database import describe_failure

    if isinstance(error, apsw.Error):
        return f"storage failed: {describe_failure(error)}"
    from edgeconsole.faults import describe_fault

    return describe_fault(error)
