"""The server's part in a crontab take-over. It loads the importer only if there is something to move."""

import os
from contextlib import suppress

import apsw

from edgeconsole.errors import Refusal
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.store.folder import TAKE_OVER_NAME, Folder
from edgeconsole.text import warn

# Set by the kit's service script. If it finds that file at its next start, it gives taken-over lines to cron.
_STARTING_VARIABLE = "EDGECONSOLE_STARTING"


def take_up_duty(folder: Folder, store: Store | None) -> None:
    """Once nothing can refuse the start, and before the first due time is looked at."""
    if any(map(os.path.exists, folder.handed_back)):
        from edgeconsole.importers.crontab import handed_back, moves

        since_ms = handed_back.since_ms(folder)
        for path, lines in handed_back.read(folder).items():
            try:
                if moves.take_again(folder, store, path, lines, since_ms):
                    warn(f"running the taken-over lines of {path} again")
            except (OSError, ValueError, Refusal, apsw.Error) as error:
                warn(f"cron may still run the taken-over lines of {path}; see `edgeconsole doctor`: {error}")
    if mark := os.environ.pop(_STARTING_VARIABLE, ""):
        from edgeconsole.store import mounts

        mounts.remember_disk(folder.data)
        with suppress(OSError):
            files.remove(mark)


def settle_take_over(store: Store) -> None:
    if os.path.exists(os.path.join(store.folder.data, TAKE_OVER_NAME)):
        from edgeconsole.importers.crontab.moves import recover

        try:
            recover(store)
        except (OSError, ValueError, Refusal, apsw.Error) as error:
            warn(f"a crontab's take-over was cut short and cannot be settled; run it again: {error}")
