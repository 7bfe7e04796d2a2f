"""Copying QingLong's scripts and hook files into a folder of ours."""

import os
from codecs import BOM_UTF8
from collections.abc import Callable
from io import BytesIO

from edgeconsole.importers.qinglong.panel import link_fault
from edgeconsole.importers.qinglong.source import Member, members, read_all

_HOOK_FILES = ("config/task_before.sh", "config/task_after.sh")


def copy_scripts(path: str, target: str, progress: Callable[[str], None]) -> dict[str, str]:
    """Adds what is missing, and returns the names that were not copied with the reason for each.

    A file that is already there stays, since scripts keep state beside themselves and owners edit them.
    """
    os.makedirs(target, 0o700, exist_ok=True)
    target = os.path.realpath(target)
    os.makedirs(os.path.join(target, "scripts"), 0o700, exist_ok=True)
    left, links = {}, []
    for count, member in enumerate(members(path), 1):
        progress(f"copied {count:,} files")
        if member.name in _HOOK_FILES and member.open:
            member = _with_unix_lines(member)
        elif not member.name.startswith("scripts/"):
            continue
        if member.fault or link_fault(member.name, member.link):
            continue
        if member.link is not None:
            links.append(member)
        elif reason := _place(member, target):
            left[member.name] = reason

    # Links come last, so that no file is written through one. Two harmless links can combine to lead out.
    for member in links:
        if reason := _place(member, target):
            left[member.name] = reason
    for member in links:
        link = os.path.join(target, member.name)
        if member.name not in left and not _is_inside(link, target):
            os.unlink(link)
            left[member.name] = "it links out of the scripts folder"
    os.sync()
    return left


def _with_unix_lines(member: Member) -> Member:
    content = b"".join(read_all(member)).removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")
    return member._replace(size=len(content), open=lambda: BytesIO(content))


def _place(member: Member, target: str) -> str | None:
    destination = os.path.join(target, member.name)
    folder = os.path.dirname(destination)
    if os.path.realpath(folder) != folder:
        return "its folder is a link"
    if os.path.lexists(destination):
        if member.open and not _same_content(member, destination):
            return "the copy that is already here differs, and was kept"
        return None
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        return "a file is in the place of its folder"
    if member.link is not None:
        os.symlink(member.link, destination)
    elif member.twin is not None:
        twin = os.path.join(target, member.twin)
        if os.path.realpath(twin) != twin or not os.path.isfile(twin):
            return f"it is another name of {member.twin}, which is no file in the backup"
        os.link(twin, destination)
    elif member.open is None:
        os.mkdir(destination, 0o700)
    else:
        # A half-written file under the real name would be kept by the next import.
        unfinished = os.path.join(target, "unfinished")
        with open(unfinished, "wb") as file:
            file.writelines(read_all(member))
        os.chmod(unfinished, 0o700 if member.executable else 0o600)
        os.rename(unfinished, destination)
    return None


def _same_content(member: Member, path: str) -> bool:
    if os.path.islink(path) or not os.path.isfile(path) or os.path.getsize(path) != member.size:
        return False
    with open(path, "rb") as file:
        return all(chunk == file.read(len(chunk)) for chunk in read_all(member))


def _is_inside(path: str, folder: str) -> bool:
    return os.path.realpath(path).startswith(folder + "/")
