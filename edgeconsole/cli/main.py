"""The `edgeconsole` command. Only the module of the command that was asked for is loaded."""

import io
import os
import sys

from edgeconsole import __version__, footprint
from edgeconsole.cli import options
from edgeconsole.errors import Invalid, Refusal
from edgeconsole.text import warn

COMMANDS = {
    "serve": "run the scheduler, and with --console the page and the APIs",
    "status": "show the server, storage, clock and what needs attention",
    "task": "add, list, edit and run tasks, and read their logs",
    "pause": "let all schedules and events rest, for a while or until `resume`",
    "resume": "end a pause",
    "group": "limit how many of some tasks run at once",
    "secret": "store secrets for tasks to use",
    "app": "make, list and revoke keys for QingLong's cookie tools",
    "script": "add, edit and schedule scripts, and read their history",
    "subscription": "keep scripts and their tasks up to date from a git repository or a URL",
    "schedule": "show when a cron expression is next due",
    "emit": "raise an event, which starts the tasks that wait for it",
    "import": "bring in a crontab or a QingLong 2 data folder",
    "deps": "install the Python and Node libraries that scripts need",
    "notify": "send a message when a task fails or an order waits",
    "approve": "answer a request from the console",
    "token": "make, list and revoke tokens for the console and the APIs",
    "device": "make, list and revoke keys for devices that propose orders",
    "order": "file, list and cancel purchases",
    "export": "write tasks as one JSON file, or as Kubernetes CronJobs",
    "apply": "make this box match an exported file",
    "backup": "write everything to one encrypted file",
    "restore": "bring back a backup",
    "audit": "read or verify the audit log",
    "db": "move the database between format versions",
    "doctor": "check the installation and say what to fix",
    "luci": "answer one request of the LuCI app, which runs this by itself",
}


def _register(name: str, parser: options.Parser, subcommand: str | None) -> None:
    """Load a command's module, and let it fill in its parser."""
    match name:
        case "task":
            from edgeconsole.cli.task.parser import register as register_task

            register_task(parser, subcommand)
            return
        case "serve":
            from edgeconsole.cli.serve import register
        case "status":
            from edgeconsole.cli.status import register
        case "pause":
            from edgeconsole.cli.pause import register_pause as register
        case "resume":
            from edgeconsole.cli.pause import register_resume as register
        case "group":
            from edgeconsole.cli.group import register
        case "secret":
            from edgeconsole.cli.secret import register
        case "app":
            from edgeconsole.cli.app import register
        case "script":
            from edgeconsole.cli.script import register
        case "subscription":
            from edgeconsole.cli.subscription import register
        case "schedule":
            from edgeconsole.cli.schedule import register
        case "emit":
            from edgeconsole.cli.emit import register
        case "import":
            from edgeconsole.cli.importing import register
        case "deps":
            from edgeconsole.cli.deps import register
        case "notify":
            from edgeconsole.cli.notify import register
        case "approve":
            from edgeconsole.cli.approve import register
        case "token":
            from edgeconsole.cli.token import register
        case "device":
            from edgeconsole.cli.device import register
        case "order":
            from edgeconsole.cli.order import register
        case "export":
            from edgeconsole.cli.fleet import register_export as register
        case "apply":
            from edgeconsole.cli.fleet import register_apply as register
        case "backup":
            from edgeconsole.cli.backup import register_backup as register
        case "restore":
            from edgeconsole.cli.backup import register_restore as register
        case "audit":
            from edgeconsole.cli.audit import register
        case "db":
            from edgeconsole.cli.db import register
        case "doctor":
            from edgeconsole.cli.doctor import register
        case "luci":
            from edgeconsole.cli.luci import register
    register(parser)


def build_parser(names: list[str], subcommand: str | None = None) -> options.Parser:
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
        summary = COMMANDS[name]
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if names:
            _register(name, command, subcommand)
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
    except MemoryError:
        warn("this box has too little free memory for that")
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
    command, subcommand, *_ = [*named, "", ""]
    # Help lists everything at its level, whatever follows it.
    wants_help = "-h" in words or "--help" in words
    parser = build_parser([command] if command in COMMANDS else [], None if wants_help else subcommand)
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
