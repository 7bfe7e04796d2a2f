"""The server's part in a crontab take-over. It loads the importer only if one is under way or was cut."""

import os

import apsw

from edgeconsole.errors import Refusal
from edgeconsole.store.database import Store
from edgeconsole.store.folder import TAKE_OVER_NAME
from edgeconsole.text import warn


def settle_take_over(store: Store) -> None:
    if os.path.exists(os.path.join(store.folder.data, TAKE_OVER_NAME)):
        from edgeconsole.importers.crontab.moves import recover

        try:
            recover(store)
        except (OSError, ValueError, Refusal, apsw.Error) as error:
            warn(f"a crontab's take-over was cut short and cannot be settled; run it again: {error}")
