"""The server's part in taking crontabs over, and its notes for the kit's service script."""

import os
from contextlib import suppress

import apsw

from edgeconsole.errors import Refusal
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.store.folder import TAKE_OVER_NAME, Folder
from edgeconsole.text import warn

# Both name files, and are set by the kit's service script. If it finds the first at its next start, it gives
# taken-over lines to cron.
_STARTING_VARIABLE, _LAST_DATA_VARIABLE = "EDGECONSOLE_STARTING", "EDGECONSOLE_LAST_DATA"
_FAILURES = (OSError, ValueError, Refusal, apsw.Error)


def take_up_duty(folder: Folder, store: Store | None) -> None:
    """Once nothing can refuse the start, and before the first due time is looked at."""
    if any(map(os.path.exists, folder.handed_back)):
        _take_lines_again(folder, store)
    if mark := os.environ.get(_STARTING_VARIABLE):
        try:
            _note_the_services_folder(folder, store)
        except _FAILURES as error:
            warn(f"the service could not note where its data is: {error}")
        with suppress(OSError):
            files.remove(mark)


def _take_lines_again(folder: Folder, store: Store | None) -> None:
    from edgeconsole.importers.crontab import handed_back, lending

    since_ms = handed_back.since_ms(folder)
    for path, lines in handed_back.read(folder).items():
        try:
            if lending.take_again(folder, store, path, lines, since_ms):
                warn(f"running the taken-over lines of {path} again")
                if _STARTING_VARIABLE not in os.environ:
                    warn("this server is not the service, so nothing will run them once it stops")
        except _FAILURES as error:
            warn(f"cron may still run the taken-over lines of {path}; see `edgeconsole doctor`: {error}")


def _note_the_services_folder(folder: Folder, store: Store | None) -> None:
    from edgeconsole.store import mounts

    mounts.remember_disk(folder.data)
    path = os.environ[_LAST_DATA_VARIABLE]
    last = os.fsdecode(files.read_bytes(path)) if os.path.exists(path) else None
    if last == folder.data or store is None:
        return
    from edgeconsole.backup.restore import follow_move
    from edgeconsole.importers.crontab.moves import list_for_the_service

    list_for_the_service(folder)
    if last is not None:
        for sentence in follow_move(store, last):
            warn(sentence)
    files.replace_file(path, os.fsencode(folder.data))


def settle_take_over(store: Store) -> None:
    if os.path.exists(os.path.join(store.folder.data, TAKE_OVER_NAME)):
        from edgeconsole.importers.crontab.moves import recover

        try:
            recover(store)
        except _FAILURES as error:
            warn(f"a crontab's take-over was cut short and cannot be settled; run it again: {error}")
