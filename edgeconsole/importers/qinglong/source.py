"""The files of a QingLong data folder or backup, read in one pass and never changed."""

import gzip
import os
import stat
import tarfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple

MAX_BYTES = 2 << 30
MAX_FILES = 500_000
# Far more than any tar program pads an archive with.
_MAX_PADDING_BYTES = 8 << 20
_FOLDERS = ("db", "config", "scripts", "deps")
_DAMAGE = (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile)


class PanelFile(NamedTuple):
    """A file (`open`), a link (`link`), another name of a file (`twin`), a refusal (`fault`), or a folder."""

    name: str
    size: int = 0
    executable: bool = False
    open: Callable[[], IO[bytes]] | None = None
    link: str | None = None
    twin: str | None = None
    fault: str | None = None


# Stands for a file of no interest, such as a log, so that progress shows while an archive's are skipped.
_PASSED_OVER = PanelFile("")


def members(path: str) -> Iterator[PanelFile]:
    """Names are relative to the data folder. Raises ValueError for what is no such folder or archive."""
    if not stat.S_ISDIR(mode := os.stat(path).st_mode) and not stat.S_ISREG(mode):
        raise ValueError(
            f"{path} is a device or a pipe: give QingLong's data folder, or its data.tgz as a file"
        )
    total = count = 0
    for member in _in_folder(path) if stat.S_ISDIR(mode) else _in_archive(path):
        total += member.size
        count += member is not _PASSED_OVER
        if total > MAX_BYTES or count > MAX_FILES:
            raise ValueError(
                f"{path} holds over {MAX_BYTES >> 30} GiB or {MAX_FILES:,} files: "
                "import a copy without node_modules and downloads"
            )
        yield member


def read_all(member: PanelFile) -> Iterator[bytes]:
    assert member.open
    try:
        with member.open() as file:
            while chunk := file.read(1 << 18):
                yield chunk
    except _DAMAGE as error:
        raise ValueError(f"the backup is damaged at {member.name} ({error}): make a new one") from None


def _in_folder(path: str) -> Iterator[PanelFile]:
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
                    yield PanelFile(name, status.st_size, bool(status.st_mode & 0o100), partial(_open, full))
                elif stat.S_ISLNK(status.st_mode):
                    yield PanelFile(name, link=os.readlink(full))
                else:
                    yield PanelFile(
                        name, fault=None if stat.S_ISDIR(status.st_mode) else "it is not a plain file"
                    )


def _in_archive(path: str) -> Iterator[PanelFile]:
    try:
        with open(path, "rb") as file:
            # tarfile would try every byte of a file of zeros as LZMA, however large it is.
            if file.read(1) == b"\0":
                raise tarfile.ReadError
        with tarfile.open(path) as archive:
            while info := archive.next():
                # tarfile remembers each member, and a backup may list a panel's every log.
                archive.members.clear()  # type: ignore[attr-defined]
                name = _name_in_data(info.name)
                if name is None:
                    yield PanelFile(info.name, fault="its name leads out of the data folder")
                elif name.partition("/")[0] in _FOLDERS:
                    yield _archived(name, archive, info)
                else:
                    yield _PASSED_OVER
            # The checksum comes after the last member.
            if len(archive.fileobj.read(_MAX_PADDING_BYTES)) == _MAX_PADDING_BYTES:
                raise tarfile.ReadError
    except _DAMAGE:
        raise ValueError(
            f"{path} is not a whole QingLong backup: give its data.tgz, or its data folder"
        ) from None


def _name_in_data(archived: str) -> str | None:
    parts = [part for part in archived.split("/") if part not in ("", ".")]
    if ".." in parts or archived.startswith("/"):
        return None
    return "/".join(parts[1:] if parts[:1] == ["data"] else parts)


def _archived(name: str, archive: tarfile.TarFile, info: tarfile.TarInfo) -> PanelFile:
    if info.isreg():
        return PanelFile(name, info.size, bool(info.mode & 0o100), partial(_extract, archive, info))
    if info.issym():
        return PanelFile(name, link=info.linkname)
    if info.islnk():
        # Going back for its content would unpack the archive from the start, once for each such link.
        twin = _name_in_data(info.linkname) or ""
        if twin.startswith(("scripts/", "deps/")):
            return PanelFile(name, twin=twin)
        return PanelFile(name, fault=f"it links to {info.linkname}, outside the scripts folder")
    return PanelFile(name, fault=None if info.isdir() else "it is not a plain file")


def _extract(archive: tarfile.TarFile, info: tarfile.TarInfo) -> IO[bytes]:
    file = archive.extractfile(info)
    assert file
    return file


def _open(path: str) -> IO[bytes]:
    return open(path, "rb")


def _raise(error: OSError) -> None:
    raise error
