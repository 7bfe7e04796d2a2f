"""Changing many scripts and their tasks in what amounts to one step.

The new files are made whole in the folder `updating`, with a list of where each goes. The database's commit
then decides: whoever finds that folder finishes the moves if it happened, and drops them if not.
"""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress

import msgspec

from edgeconsole import interrupts
from edgeconsole.errors import Conflict
from edgeconsole.scripts import folder, records, shelf
from edgeconsole.store import files
from edgeconsole.store.database import Store

_LIST_NAME = "moves.json"


class Moves(msgspec.Struct):
    subscription: str
    # The subscription's once the commit has happened. None if that removes it.
    serial: int | None
    # The draft of each is named by its place here.
    writes: list[str]
    removals: list[str]


@contextmanager
def turn(store: Store, project: str, *, wait: bool = True) -> Iterator[None]:
    """The one right to change the project's subscriptions."""
    folder.make_folders(shelves := shelf.shelves_of(store, project))
    with locked(shelves, fcntl.LOCK_EX, wait=wait):
        _settle(store, project)
        yield


@contextmanager
def no_update(store: Store, project: str, *, wait: bool = True) -> Iterator[None]:
    """Keeps updates off, for a backup or the saving of one script."""
    shelves = shelf.shelves_of(store, project)
    with locked(shelves, fcntl.LOCK_SH, wait=wait) if os.path.isdir(shelves) else nullcontext():
        yield


def recover(store: Store, project: str, *, wait: bool = True) -> None:
    """Finish or drop an update that was cut short."""
    if os.path.exists(_drafts_of(store, project)):
        with turn(store, project, wait=wait):
            pass


@contextmanager
def committed(
    store: Store, project: str, moves: Moves, drafts: Iterable[tuple[bytes, bool]]
) -> Iterator[None]:
    """A transaction whose commit also carries out `moves`. A draft is content, and if it is executable."""
    path = _drafts_of(store, project)
    try:
        folder.make_folders(path)
        for number, (content, is_executable) in enumerate(drafts):
            mode = 0o700 if is_executable else 0o600
            files.replace_file(os.path.join(path, str(number)), content, durable=False, mode=mode)
        os.sync()
        files.replace_file(os.path.join(path, _LIST_NAME), msgspec.json.encode(moves))
        with store.write():
            yield
    finally:
        with interrupts.postponed():
            _settle(store, project)


@contextmanager
def locked(path: str, operation: int, *, wait: bool) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, operation if wait else operation | fcntl.LOCK_NB)
        except BlockingIOError:
            message = "a subscription is being updated; try again in a moment"
            raise Conflict("scripts_busy", message) from None
        yield
    finally:
        os.close(descriptor)


def _drafts_of(store: Store, project: str) -> str:
    return os.path.join(folder.home_of(store.folder.data, project), folder.UPDATING_NAME)


def _settle(store: Store, project: str) -> None:
    drafts = _drafts_of(store, project)
    if not os.path.exists(drafts):
        return
    listing = os.path.join(drafts, _LIST_NAME)
    if os.path.exists(listing):
        moves = msgspec.json.decode(files.read_bytes(listing), type=Moves)
        stored = records.find(store, project, moves.subscription)
        if moves.serial == (stored.state.serial if stored else None):
            _carry_out(moves, drafts, folder.scripts_of(store.folder.data, project))
        os.unlink(listing)
    shutil.rmtree(drafts)
    files.sync_folder(os.path.dirname(drafts))


def _carry_out(moves: Moves, drafts: str, scripts: str) -> None:
    """Each step may be repeated."""
    for name in moves.removals:
        if not folder.link_in(scripts, name):
            # A folder is there if it took the file's place before the power cut.
            with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                os.unlink(os.path.join(scripts, name))
            _remove_empty_folders(scripts, os.path.dirname(name))
    for number, name in enumerate(moves.writes):
        if os.path.exists(draft := os.path.join(drafts, str(number))):
            path = folder.path_of(scripts, name)
            folder.make_folders(os.path.dirname(path))
            os.replace(draft, path)
    os.sync()


def _remove_empty_folders(scripts: str, name: str) -> None:
    # The top folder carries the lock.
    with suppress(OSError):
        while "/" in name:
            os.rmdir(os.path.join(scripts, name))
            name = os.path.dirname(name)
