"""Files and folders that are private to the owner and survive a power cut whole."""

import os
import stat
from contextlib import suppress

from edgeconsole.errors import Unavailable


def read_bytes(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def free_bytes(path: str) -> int:
    """On the disk that holds `path`, without the blocks that are reserved for root."""
    disk = os.statvfs(path)
    return disk.f_bavail * disk.f_frsize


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


def replace_file(path: str, content: bytes, *, durable: bool = True) -> None:
    """Give `path` this content and mode 0600 in one step: readers see the old file or the new one."""
    folder, name = os.path.split(os.path.abspath(path))
    draft = os.path.join(folder, f".{name}.new")
    try:
        remove(draft)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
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
    elif stat.S_IMODE(found.st_mode) & 0o777 != 0o700:
        problem = f"must have mode 0700; run: chmod 700 {path}"
    else:
        return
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
