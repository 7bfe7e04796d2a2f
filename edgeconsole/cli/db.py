"""`edgeconsole db`: moving the database between format versions."""

import os

from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args, Parser
from edgeconsole.store import files, migrations
from edgeconsole.store.database import Store
from edgeconsole.tasks.runs import intake, noted

_FIRST_WITH_RUNNER = 3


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
        if current == migrations.latest_version():
            with store.write():
                intake.take_in(store)
        migrations.migrate(store.db, target)
        if target < _FIRST_WITH_RUNNER:
            # After a later upgrade, old claims would make all that has run since seem missed.
            places = noted.places_of(store.folder)
            for path in (places.plan, places.claims, *places.notes):
                files.remove(path)
    finally:
        os.close(lock)
    output.say(f"The database went from format {current} to {target}.")
