"""Folders for unfinished work, which leave nothing behind however the command ends.

A command holds a lock on its scratch folder. So one that is unlocked was left by a kill or a power cut, and a
later command may remove it.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_SUFFIX = ".edgeconsole-unfinished"


@contextmanager
def folder(parent: str, label: str, box_id: str = "") -> Iterator[str]:
    """`box_id` is for a network disk, where a box cannot see another's locks and must spare its folders."""
    clear(parent, box_id)
    path = os.path.join(parent, f".{label[:48]}.{os.urandom(4).hex()}{_SUFFIX}{box_id}")
    with ExitStack() as cleanup:
        cleanup.callback(_remove, path)
        # Another command may clear the folder in the moment before it is locked.
        while not os.path.isdir(path):
            try:
                os.mkdir(path, 0o700)
            except OSError as error:
                raise OSError(error.errno, error.strerror, parent) from None
            with suppress(FileNotFoundError):
                cleanup.enter_context(_locked(path, fcntl.LOCK_EX))
        yield path


def clear(parent: str, box_id: str = "") -> None:
    """Remove the scratch folders in `parent` that no command is using."""
    for path in _paths_in(parent):
        if path.endswith(_SUFFIX + box_id):
            with suppress(OSError), _locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
                _remove(path)


def clear_data_folder(data: str) -> None:
    """Restores work in the data folder, and QingLong imports beside each project's scripts."""
    for parent in (data, *_paths_in(os.path.join(data, "qinglong"))):
        clear(parent)


def is_scratch(name: str) -> bool:
    return _SUFFIX in name


@contextmanager
def _locked(path: str, operation: int) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)


def _paths_in(parent: str) -> list[str]:
    try:
        return [os.path.join(parent, name) for name in os.listdir(parent)]
    except OSError:
        return []


def _remove(path: str) -> None:
    import shutil

    shutil.rmtree(path, ignore_errors=True)
