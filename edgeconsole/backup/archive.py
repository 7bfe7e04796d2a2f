"""Taking a backup beside a live server. Its frames are an Origin, then each ArchivedFile and its content."""

import os
import shutil
import socket
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import BinaryIO, Literal

import msgspec

from edgeconsole import clock
from edgeconsole.backup import sealed
from edgeconsole.errors import BadInput, Conflict
from edgeconsole.orders import evidence
from edgeconsole.scripts import moves, records
from edgeconsole.scripts.folder import ROOT_NAME
from edgeconsole.store import files, migrations, scratch
from edgeconsole.store.database import Store
from edgeconsole.store.folder import DATABASE_NAME, KEY_NAME, NOTES_NAME, Folder
from edgeconsole.tasks.runs import noted

EVIDENCE = "evidence"
SCRIPTS = ROOT_NAME
_CHUNK_BYTES = 64 << 10


class Origin(msgspec.Struct, tag="origin"):
    host: str
    created_at_ms: int
    database_version: int
    # Paths are bytes here, since a file's name need not be text.
    data_folder: bytes


class ArchivedFile(msgspec.Struct, tag="member"):
    """The frames of bytes that follow a file are its content. A folder comes before what it holds."""

    path: bytes
    kind: Literal["file", "folder", "link"]
    mode: int = 0o600
    target: bytes = b""


Frame = Origin | ArchivedFile | bytes


def check_target(folder: Folder, path: str) -> None:
    """Refuse a place where the backup would destroy something, or be part of itself."""
    real = os.path.realpath(path)
    _check_outside(folder, path)
    if os.path.isdir(real) or path.endswith("/"):
        raise BadInput("invalid_target", f"{path} is a folder; name a file in it, or add --keep 7")
    if not os.path.isdir(os.path.dirname(real)):
        raise BadInput("invalid_target", f"the folder of {path} does not exist; is its disk mounted?")
    if os.path.exists(path) and not os.path.isfile(path):
        message = f"{path} is a device or a pipe; name a file on a mounted disk, or - for standard output"
        raise BadInput("invalid_target", message)
    if os.path.isfile(real):
        with open(real, "rb") as file:
            if file.read(len(sealed.MAGIC)) not in (sealed.MAGIC, b""):
                raise Conflict("invalid_target", f"{path} exists and is no backup; choose another name")


def check_target_folder(folder: Folder, path: str) -> None:
    _check_outside(folder, path)
    if not os.path.exists(path):
        raise BadInput("invalid_target", f"the folder {path} does not exist; mount its disk, or make it")
    if not os.path.isdir(path):
        raise BadInput("invalid_target", f"{path} is a file; with --keep or --nightly, name a folder")


def _check_outside(folder: Folder, path: str) -> None:
    if os.path.join(os.path.realpath(path), "").startswith(os.path.join(_scripts_of(folder), "")):
        raise BadInput("invalid_target", f"{path} is in a folder that the backup holds; go elsewhere")


def save(store: Store, path: str, passphrase: str) -> int:
    """Give the size. An earlier backup at `path` stays until the new one is whole and on the disk."""
    real = os.path.realpath(path)
    parent, name = os.path.split(real)
    with scratch.folder(parent, name, box_id(store)) as drafts_folder:
        draft = os.path.join(drafts_folder, name)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            size = write(store, file, passphrase)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, real)
    files.sync_folder(parent)
    return size


def box_id(store: Store) -> str:
    """Tells apart the files of boxes that share a disk. Their host names are often all "OpenWrt"."""
    return store.digest("backup name", b"")[:6]


def write(store: Store, file: BinaryIO, passphrase: str) -> int:
    with ExitStack() as locks:
        # Or the tasks might be of one version of a subscription, and the scripts of another.
        for project in records.projects(store):
            locks.enter_context(moves.no_update(store, project))
        return sealed.seal(file, passphrase, map(msgspec.msgpack.encode, _frames(store)))


def count_missing_screenshots(store: Store) -> int:
    """Those that a backup must do without, as when their disk is not mounted."""
    folder = store.folder.evidence
    return sum(not os.path.exists(os.path.join(folder, name)) for name in evidence.file_names(store))


def _frames(store: Store) -> Iterator[Frame]:
    folder = store.folder
    # Writers wait while the database is read, so it is copied at once, and not at the pace of the target.
    with ExitStack() as cleanup:
        # In this order, since closing any descriptor of a file drops this process's locks on it.
        with open(folder.database, "rb") as database, store.read():
            store.check_integrity()
            version = migrations.version_of(store.db)
            # By their records, since the owner may keep other things in the evidence folder.
            screenshots = evidence.file_names(store)
            notes = noted.for_backup(store)
            copy = cleanup.enter_context(_scratch_copy(database, folder))
        copy.seek(0)
        yield Origin(socket.gethostname(), clock.now_ms(), version, os.fsencode(folder.data))
        yield ArchivedFile(DATABASE_NAME.encode(), "file")
        yield from iter(lambda: copy.read(_CHUNK_BYTES), b"")
    yield ArchivedFile(KEY_NAME.encode(), "file")
    yield files.read_bytes(folder.key)
    yield ArchivedFile(NOTES_NAME.encode(), "file")
    yield from (notes[start : start + _CHUNK_BYTES] for start in range(0, len(notes), _CHUNK_BYTES))
    if screenshots:
        yield ArchivedFile(EVIDENCE.encode(), "folder", 0o700)
    for name in screenshots:
        yield from _tree(os.path.join(folder.evidence, name), f"{EVIDENCE}/{name}")
    yield from _tree(_scripts_of(folder), SCRIPTS)


def _scratch_copy(database: BinaryIO, folder: Folder) -> BinaryIO:
    """A backup is wanted most when the box's own disk is full or has turned read-only."""
    try:
        return _copy_in(folder.runtime, database)
    except OSError:
        return _copy_in(tempfile.gettempdir(), database)


def _copy_in(place: str, source: BinaryIO) -> BinaryIO:
    with ExitStack() as on_failure:
        copy = on_failure.enter_context(tempfile.TemporaryFile(dir=place))
        source.seek(0)
        shutil.copyfileobj(source, copy)
        copy.flush()
        on_failure.pop_all()
    return copy


def _scripts_of(folder: Folder) -> str:
    return os.path.realpath(os.path.join(folder.data, SCRIPTS))


def _tree(root: str, root_name: str) -> Iterator[Frame]:
    waiting = [(os.fsencode(root), root_name.encode())]
    while waiting:
        path, name = waiting.pop()
        # The server prunes screenshots and scripts keep files of their own, so any may go meanwhile.
        with suppress(FileNotFoundError):
            found = os.lstat(path)
            mode = found.st_mode & 0o777
            if stat.S_ISLNK(found.st_mode):
                yield ArchivedFile(name, "link", target=os.readlink(path))
            elif stat.S_ISDIR(found.st_mode):
                yield ArchivedFile(name, "folder", mode)
                children = sorted(os.listdir(path), reverse=True)
                children = [child for child in children if not scratch.is_scratch(os.fsdecode(child))]
                waiting += [(os.path.join(path, child), os.path.join(name, child)) for child in children]
            elif stat.S_ISREG(found.st_mode):
                with open(path, "rb") as file:
                    yield ArchivedFile(name, "file", mode)
                    # Counted, or a file that keeps growing would never end.
                    for _ in range(0, os.fstat(file.fileno()).st_size, _CHUNK_BYTES):
                        yield file.read(_CHUNK_BYTES)
