"""`edgeconsole serve`."""

import os
import sys

from edgeconsole import settings
from edgeconsole.authority import access, credentials
from edgeconsole.cli import options, output
from edgeconsole.process import start
from edgeconsole.process.web_door import LUCI_SCHEME
from edgeconsole.store.database import Store


def register(parser: options.Parser) -> None:
    parser.epilog = (
        "Each flag is also a variable: --doze-after is EDGECONSOLE_DOZE_AFTER, and so on.\n"
        "While idle, the server leaves memory and shows as `sh` in the process list."
    )
    for setting in settings.SETTINGS:
        if setting.placeholder:
            meaning = setting.meaning + "; may be repeated" * setting.is_repeatable
            parser.add_argument(setting.flag, action="append", metavar=setting.placeholder, help=meaning)
        else:
            parser.add_argument(setting.flag, action="append_const", const="1", help=setting.meaning)
    options.runs(parser, _serve)


def _serve(args: options.Args) -> None:
    chosen = settings.resolve(vars(args), os.environ)
    store, state = start.prepare(options.data_path(args), chosen)
    output.say(f"edgeconsole is running on {state.places.data}")
    for address, devices_only in zip(state.addresses, state.listeners.values(), strict=True):
        if address.startswith(LUCI_SCHEME):
            output.say(f"LuCI: {address.removeprefix(LUCI_SCHEME)}")
        else:
            output.say(f"{'Devices' if devices_only else 'Console'}: {address}/")
    if store is not None and store.db.filename and chosen.console and not credentials.list_tokens(store):
        _offer_first_token(store)
    start.launch(store, state)


def _offer_first_token(store: Store) -> None:
    # Anything but a terminal may be a service log.
    if sys.stdout.isatty():
        token, _ = credentials.create(store, access.local_owner(), "owner", "owner")
        output.say("Sign in with this owner token. It is shown only once:", f"  {token}")
    else:
        output.say("To sign in, make a token: edgeconsole token create owner --role owner")
