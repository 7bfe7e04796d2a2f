"""Files and folders that are private to the owner and survive a power cut whole."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from edgeconsole.errors import Unavailable

_UNLIMITED_BYTES = 1 << 50
_PROBE_BYTES = 32768
# A data or runtime folder that has been in use holds one of these.
_OWN_NAMES = {"edgeconsole.db", "server.json", "console-presence"}


def read_bytes(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def free_bytes(path: str, *, with_reserve: bool = False) -> int:
    """On the disk that holds `path`. `with_reserve` counts the blocks kept for root, if we are root."""
    disk = os.statvfs(path)
    blocks = disk.f_bfree if with_reserve and not os.geteuid() else disk.f_bavail
    # ramfs has no size to report.
    return blocks * disk.f_frsize if disk.f_blocks else _UNLIMITED_BYTES


def takes_writes(folder: str, doubt_below_bytes: float = 2 * _PROBE_BYTES) -> bool:
    """Tried for real if the disk looks doubtful. A full jffs2 still reports a few hundred KiB as free."""
    try:
        disk = os.statvfs(folder)
        has_inodes = disk.f_favail or not disk.f_files
        if has_inodes and not disk.f_flag & os.ST_RDONLY and free_bytes(folder) >= doubt_below_bytes:
            return True
        probe = os.path.join(folder, ".probe")
        with open(os.open(probe, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600), "wb") as file:
            remove(probe)
            # Random, so that a disk that compresses needs the room too.
            file.write(os.urandom(_PROBE_BYTES))
    except OSError:
        return False
    return True


def give_to_owner(descriptor: int, folder: str) -> None:
    """Root may work in another account's folder, and must leave nothing that the account cannot open."""
    owner = os.stat(folder)
    if os.geteuid() == 0 and owner.st_uid != 0:
        os.fchown(descriptor, owner.st_uid, owner.st_gid)


def sync_folder(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(path: str, mode: int = 0o700) -> None:
    """Create the folder and those above it. A power cut that lost any of their names would lose it all."""
    if not os.path.isdir(path):
        parent = os.path.dirname(os.path.abspath(path))
        if not os.path.lexists(parent):
            make_folder(parent, 0o777)
        os.makedirs(path, mode, exist_ok=True)
        sync_folder(parent)


def replace_file(
    path: str, content: bytes | Iterable[bytes], *, durable: bool = True, mode: int = 0o600
) -> None:
    """Give `path` this content in one step: readers see the old file or the new one."""
    folder, name = os.path.split(os.path.abspath(path))
    draft = os.path.join(folder, f".{name}.new")
    try:
        remove(draft)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            give_to_owner(file.fileno(), folder)
            if mode != 0o600:
                os.fchmod(file.fileno(), mode)
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        with suppress(OSError):
            os.unlink(draft)
        # A failed write names no file, and the draft's name would mean nothing to the owner.
        raise OSError(error.errno, error.strerror, path) from None
    if durable:
        sync_folder(folder)


def require_private_folder(path: str) -> None:
    """Refuse a folder that someone else could read, or point elsewhere."""
    found = os.lstat(path)
    if not stat.S_ISDIR(found.st_mode):
        problem = "must be a real folder, not a file or a symbolic link"
    elif found.st_uid != os.geteuid():
        problem = f"belongs to user id {found.st_uid}; run edgeconsole as that user"
    elif stat.S_IMODE(found.st_mode) & 0o777 == 0o700:
        return
    elif found.st_mode & stat.S_ISVTX or _OWN_NAMES.isdisjoint(os.listdir(path)):
        # Closing /tmp or /etc would lock other programs out.
        problem = f"must have mode 0700, but is shared; name a folder of its own, such as {path}/edgeconsole"
    else:
        problem = f"must have mode 0700; run: chmod 700 {path}"
    raise Unavailable("folder_not_private", f"{path} {problem}")


def make_private_folder(path: str) -> None:
    """Create the folder, or close an empty one that the owner made for us. Any other is only checked."""
    with suppress(FileExistsError):
        make_folder(path)
    found = os.lstat(path)
    is_ours_and_open = found.st_uid == os.geteuid() and found.st_mode & 0o077
    if is_ours_and_open and stat.S_ISDIR(found.st_mode) and set(os.listdir(path)) <= {"lost+found"}:
        os.chmod(path, 0o700)
    require_private_folder(path)
