"""The files of a QingLong data folder or backup, read in one pass and never changed."""

import os
import stat
import tarfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple

DATABASE = "db/database.sqlite"
MAX_BYTES = 2 << 30
MAX_FILES = 500_000
_FOLDERS = ("db", "config", "scripts")


class Member(NamedTuple):
    """A file (`open`), a link (`link`), a folder (neither), or something that is refused (`fault`)."""

    name: str
    size: int = 0
    executable: bool = False
    open: Callable[[], IO[bytes]] | None = None
    link: str | None = None
    fault: str | None = None


def members(path: str) -> Iterator[Member]:
    """Names are relative to the data folder. Raises ValueError for what is no such folder or archive."""
    total = 0
    for count, member in enumerate(_in_folder(path) if os.path.isdir(path) else _in_archive(path)):
        total += member.size
        if total > MAX_BYTES or count >= MAX_FILES:
            raise ValueError(
                f"{path} holds over {MAX_BYTES >> 30} GiB or {MAX_FILES:,} files: "
                "import a copy without node_modules and downloads"
            )
        yield member


def read_all(member: Member) -> Iterator[bytes]:
    assert member.open
    try:
        with member.open() as file:
            while chunk := file.read(1 << 18):
                yield chunk
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise ValueError(f"the backup is damaged at {member.name} ({error}): make a new one") from None


def _in_folder(path: str) -> Iterator[Member]:
    root = path if os.path.isdir(os.path.join(path, "db")) else os.path.join(path, "data")
    for top in _FOLDERS:
        if not os.path.isdir(os.path.join(root, top)):
            continue
        for folder, folders, files in os.walk(os.path.join(root, top), onerror=_raise):
            folders.sort()
            for name in sorted(folders + files):
                full = os.path.join(folder, name)
                status, name = os.lstat(full), os.path.relpath(full, root)
                if stat.S_ISREG(status.st_mode):
                    yield Member(name, status.st_size, bool(status.st_mode & 0o100), partial(_open, full))
                elif stat.S_ISLNK(status.st_mode):
                    yield Member(name, link=os.readlink(full))
                else:
                    yield Member(
                        name, fault=None if stat.S_ISDIR(status.st_mode) else "it is not a plain file"
                    )


def _in_archive(path: str) -> Iterator[Member]:
    try:
        with tarfile.open(path) as archive:
            for info in archive:
                parts = [part for part in info.name.split("/") if part not in ("", ".")]
                name = "/".join(parts[1:] if parts[:1] == ["data"] else parts)
                if ".." in parts or info.name.startswith("/"):
                    yield Member(info.name, fault="its name leads out of the data folder")
                elif name.partition("/")[0] not in _FOLDERS:
                    continue
                elif info.issym():
                    yield Member(name, link=info.linkname)
                elif info.isdir():
                    yield Member(name)
                elif (content := _content(archive, info)) is None:
                    yield Member(name, fault="it is not a plain file")
                else:
                    yield Member(
                        name, content.size, bool(content.mode & 0o100), partial(_extract, archive, content)
                    )
    except (tarfile.TarError, EOFError, zlib.error):
        raise ValueError(
            f"{path} is not a whole QingLong backup: give its data.tgz, or its data folder"
        ) from None


def _content(archive: tarfile.TarFile, info: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """A hard link is resolved inside the archive, never on disk."""
    try:
        info = archive.getmember(info.linkname) if info.islnk() else info
    except KeyError:
        return None
    return info if info.isreg() else None


def _extract(archive: tarfile.TarFile, info: tarfile.TarInfo) -> IO[bytes]:
    file = archive.extractfile(info)
    assert file
    return file


def _open(path: str) -> IO[bytes]:
    return open(path, "rb")


def _raise(error: OSError) -> None:
    raise error
