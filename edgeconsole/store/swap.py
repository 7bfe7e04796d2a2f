"""Replacing a data folder's contents in what amounts to one step.

The database, its key and its files belong together, and the folder itself cannot be renamed: it carries the
lock, and may be a mount point. So the new contents are made whole beside the old, and one rename commits to
them. Whoever opens the folder after that first finishes the moves, each of which may be repeated.
"""

import fcntl
import os
from contextlib import suppress

from edgeconsole.store import files
from edgeconsole.store.folder import DATABASE_NAME, KEY_NAME, NOTES_NAME, PLAN_NAME, SWAP_NAME, Folder

# Whatever else is in the folder describes this box, not its data, and stays.
REPLACED_NAMES = (
    DATABASE_NAME,
    f"{DATABASE_NAME}-journal",
    KEY_NAME,
    PLAN_NAME,
    NOTES_NAME,
    "evidence",
    "qinglong",
    "logs",
)
STAGED_NAME = "staged"


def next_kept_path(folder: Folder) -> str:
    """Where the next swap leaves what it replaces. Numbered, because a router's clock may be wrong."""
    number = 1
    while os.path.lexists(path := os.path.join(folder.data, f"replaced-{number}")):
        number += 1
    return path


def commit(folder: Folder, draft: str) -> None:
    """`draft` is in the data folder, and holds nothing but STAGED_NAME with the new contents, all synced."""
    os.rename(draft, os.path.join(folder.data, SWAP_NAME))
    files.sync_folder(folder.data)


def finish(folder: Folder) -> None:
    swap = os.path.join(folder.data, SWAP_NAME)
    try:
        turn = os.open(swap, os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError:
        return
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if os.path.exists(swap):
            _move_all(folder, swap)
    finally:
        os.close(turn)


def _move_all(folder: Folder, swap: str) -> None:
    staged, arriving = os.path.join(swap, STAGED_NAME), os.path.join(swap, "arriving")
    if os.path.exists(staged):
        _move(folder.data, swap)
        # Notes elsewhere are about the old database too.
        for path in folder.notes:
            with suppress(OSError):
                os.unlink(path)
        os.rename(staged, arriving)
        files.sync_folder(swap)
    if os.path.exists(arriving):
        _move(arriving, folder.data)
        os.rmdir(arriving)
        files.sync_folder(swap)
    if os.listdir(swap):
        os.rename(swap, next_kept_path(folder))
    else:
        os.rmdir(swap)
    files.sync_folder(folder.data)


def _move(source: str, target: str) -> None:
    for name in REPLACED_NAMES:
        if os.path.lexists(os.path.join(source, name)):
            os.rename(os.path.join(source, name), os.path.join(target, name))
    files.sync_folder(target)
    files.sync_folder(source)
