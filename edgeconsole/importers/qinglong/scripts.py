"""Copying QingLong's scripts, shared helpers and configuration into the project's home."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from io import BytesIO
from itertools import chain

from edgeconsole.importers.qinglong.panel import link_fault
from edgeconsole.importers.qinglong.source import PanelFile, read_all
from edgeconsole.qinglong.home import make_folders
from edgeconsole.store import files, scratch

_BATCH_FILES = 2000


class _Batch:
    """Files get their names only once they are on the disk: the next import would keep a half-written one.

    One sync serves many of them, since a scripts folder may hold a whole node_modules.
    """

    def __init__(self, target: str, drafts_folder: str) -> None:
        self._drafts_folder = drafts_folder
        self._target = target
        self._drafts: dict[str, str] = {}

    def add(self, member: PanelFile, destination: str) -> None:
        draft = os.path.join(self._drafts_folder, str(len(self._drafts)))
        with open(draft, "wb") as file:
            files.give_to_owner(file.fileno(), self._target)
            file.writelines(read_all(member))
        os.chmod(draft, 0o700 if member.executable else 0o600)
        self._drafts[destination] = draft
        if len(self._drafts) == _BATCH_FILES:
            self.deliver()

    def deliver_if_at_or_above(self, path: str) -> None:
        while len(path) > len(self._target):
            if path in self._drafts:
                self.deliver()
            path = os.path.dirname(path)

    def deliver(self) -> None:
        if self._drafts:
            os.sync()
        for destination, draft in self._drafts.items():
            os.rename(draft, destination)
        self._drafts.clear()


def copy_files(
    copied: Iterable[PanelFile], made: dict[str, bytes], target: str, progress: Callable[[str], None]
) -> dict[str, str]:
    """Adds what is missing, and returns the names that were not copied with the reason for each.

    A file that is already there stays, since scripts keep state beside themselves and owners edit them.
    `made` has the files that are not copied as they are.
    """
    target = os.path.realpath(target)
    written = [
        PanelFile(name, len(content), open=partial(BytesIO, content)) for name, content in made.items()
    ]
    with scratch.folder(target, "import") as drafts_folder:
        left = _copy(chain(written, copied), target, _Batch(target, drafts_folder), progress)
    os.sync()
    return left


def _copy(
    wanted: Iterable[PanelFile], target: str, batch: _Batch, progress: Callable[[str], None]
) -> dict[str, str]:
    left, links = {}, []
    for count, member in enumerate(wanted, 1):
        progress(f"copied {count:,} files")
        if member.fault or link_fault(member.name, member.link):
            continue
        if member.link is not None:
            links.append(member)
        elif reason := _place(member, target, batch):
            left[member.name] = reason
    batch.deliver()

    # Links come last, so that no file is written through one. Two harmless links can combine to lead out.
    for member in links:
        if reason := _place(member, target, batch):
            left[member.name] = reason
    for member in links:
        link = os.path.join(target, member.name)
        top = member.name.partition("/")[0]
        if member.name not in left and not _is_inside(link, os.path.join(target, top)):
            os.unlink(link)
            left[member.name] = f"it links out of the {top} folder"
    return left


def _place(member: PanelFile, target: str, batch: _Batch) -> str | None:
    destination = os.path.join(target, member.name)
    batch.deliver_if_at_or_above(destination)
    folder = os.path.dirname(destination)
    if os.path.realpath(folder) != folder:
        return "its folder is a link"
    if os.path.lexists(destination):
        if member.open and not _same_content(member, destination):
            return "the copy that is already here differs, and was kept"
        return None
    try:
        make_folders(folder)
    except (FileExistsError, NotADirectoryError):
        return "a file is in the place of its folder"
    if member.link is not None:
        os.symlink(member.link, destination)
    elif member.twin is not None:
        twin = os.path.join(target, member.twin)
        batch.deliver_if_at_or_above(twin)
        if os.path.realpath(twin) != twin or not os.path.isfile(twin):
            return f"it is another name of {member.twin}, which is no file in the backup"
        os.link(twin, destination)
    elif member.open is None:
        make_folders(destination)
    else:
        batch.add(member, destination)
    return None


def _same_content(member: PanelFile, path: str) -> bool:
    if os.path.islink(path) or not os.path.isfile(path) or os.path.getsize(path) != member.size:
        return False
    with open(path, "rb") as file:
        return all(chunk == file.read(len(chunk)) for chunk in read_all(member))


def _is_inside(path: str, folder: str) -> bool:
    return os.path.realpath(path).startswith(folder + "/")
