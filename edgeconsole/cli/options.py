"""What all commands share: the parser, --data and --project, and opening what they name."""

import argparse
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgeconsole.authority.access import Caller
    from edgeconsole.store.database import Store
    from edgeconsole.store.folder import Folder

Args = argparse.Namespace
FOLDER_OPTIONS = ("--data", "--project")


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # Asking for the terminal's width would load shutil and its compressors for every command.
        super().__init__(prog, max_help_position=30, width=100)


class Parser(argparse.ArgumentParser):
    """Descriptions and epilogs keep their line breaks, so they can hold examples."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=_Formatter, allow_abbrev=False, **settings)


def subcommands(parser: Parser) -> "argparse._SubParsersAction[Parser]":
    return parser.add_subparsers(title="commands", metavar="COMMAND", required=True, prog=parser.prog)


def add_folder_options(parser: Parser) -> None:
    # SUPPRESS lets them stand before or after the command's name.
    parser.add_argument(
        "--data",
        metavar="DIR",
        default=argparse.SUPPRESS,
        help="the data folder (default: $EDGECONSOLE_DATA, else ~/.local/state/edgeconsole)",
    )
    parser.add_argument(
        "--project", metavar="ID", default=argparse.SUPPRESS, help="the project to act on (default: default)"
    )


def runs(parser: Parser, run: Callable[[Args], int | None], *, json: bool = False) -> Parser:
    """Make `parser` a command that `run` carries out. What `run` gives is the exit status."""
    add_folder_options(parser)
    if json:
        parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=run)
    return parser


def named_data_path(args: Args) -> str:
    state_home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    given: str = getattr(args, "data", "") or os.environ.get("EDGECONSOLE_DATA", "")
    return given or os.path.join(state_home, "edgeconsole")


def data_path(args: Args) -> str:
    """Refused while the folder's disk is away, unless a server goes on from memory and can be asked."""
    from edgeconsole.store.folder import DATABASE_NAME, Folder

    path = named_data_path(args)
    if not os.path.exists(os.path.join(path, DATABASE_NAME)) and not Folder(path).is_served():
        from edgeconsole.store import mounts

        mounts.require_disk(path)
    return path


def folder(args: Args) -> "Folder":
    from edgeconsole.store.folder import Folder

    return Folder(data_path(args))


def open_store(args: Args) -> "Store":
    from edgeconsole.store import scratch
    from edgeconsole.store.database import Store

    store = Store(folder(args))
    scratch.clear_data_folder(store.folder.data)
    return store


def read_file(path: str, most_bytes: int) -> bytes:
    """The start of a file that was named in an argument, where - is standard input."""
    if path == "-":
        return sys.stdin.buffer.read(most_bytes)
    with open(path, "rb") as file:
        return file.read(most_bytes)


def project(args: Args) -> str:
    from edgeconsole import validation

    return validation.check_id("--project", getattr(args, "project", "default"))


def owner(args: Args) -> "Caller":
    from edgeconsole.authority.access import local_owner

    return local_owner(project(args))
