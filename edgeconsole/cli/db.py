"""`edgeconsole db`: moving the database between format versions."""

import os

from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args, Parser
from edgeconsole.store import migrations
from edgeconsole.store.database import Store


def register(parser: Parser) -> None:
    migrate = options.subcommands(parser).add_parser(
        "migrate",
        help="move to the latest format, or with --to an earlier one",
        epilog="Every command upgrades the database by itself, so you need this only to go back to an older\n"
        "edgeconsole: stop the server, migrate with the newer one, then install the older one.\n"
        "A step that would destroy data is refused, and changes nothing.",
    )
    migrate.add_argument("--to", type=int, metavar="N", help="the format version (default: the latest)")
    options.runs(migrate, _migrate)


def _migrate(args: Args) -> None:
    store = Store(options.folder(args), upgrade=False)
    current = migrations.version_of(store.db)
    target = migrations.latest_version() if args.to is None else args.to
    if target == current:
        output.say(f"The database already has format {current}.")
        return
    lock = store.folder.lock()
    try:
        migrations.migrate(store.db, target)
    finally:
        os.close(lock)
    output.say(f"The database went from format {current} to {target}.")
