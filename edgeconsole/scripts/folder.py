"""Where a project's scripts are, and which names stay inside that folder."""

import os
from collections.abc import Iterator
from contextlib import suppress

from edgeconsole.errors import BadInput
from edgeconsole.qinglong import home
from edgeconsole.store import files

ROOT_NAME = "qinglong"
DATA_VARIABLE = "EDGECONSOLE_DATA"
# In the project's home while an update's files are being moved, and after a kill or power cut in that moment.
UPDATING_NAME = "updating"
MAX_NAME_BYTES = 240
MAX_FILE_BYTES = 8 << 20
NOT_SCRIPTS = frozenset({"node_modules", "__pycache__"})


def home_of(data: str, project: str) -> str:
    """It plays the part of QingLong's data folder."""
    return os.path.join(data, ROOT_NAME, project)


def scripts_of(data: str, project: str) -> str:
    return os.path.join(home_of(data, project), "scripts")


def data_variable(data: str) -> dict[str, str]:
    """For a task that runs edgeconsole, since it does not inherit the server's variables."""
    return {"name": DATA_VARIABLE, "kind": "public", "value": data.encode(errors="replace").decode()}


def name_fault(name: str) -> str | None:
    """Why this cannot be a script's name, whatever is on the disk."""
    if not name.isprintable() or "\\" in name:
        return "it holds a backslash, a control character or bytes that are not UTF-8"
    if len(name.encode()) > MAX_NAME_BYTES:
        return f"it is longer than {MAX_NAME_BYTES} bytes"
    if any(part in ("", ".", "..") for part in name.split("/")):
        return "it must be a path inside the scripts folder, such as check.sh or net/check.sh"
    if ".git" in name.lower().split("/"):
        return "git would obey what is in a folder named .git"
    return None


def link_in(scripts: str, name: str) -> str | None:
    """The first part of the name that is a symbolic link."""
    while name:
        if os.path.islink(os.path.join(scripts, name)):
            return link_in(scripts, os.path.dirname(name)) or name
        name = os.path.dirname(name)
    return None


def path_of(scripts: str, name: str) -> str:
    """Refuses a name that leaves the folder or passes through a link. The file need not exist."""
    fault = name_fault(name)
    if fault is None and (link := link_in(scripts, name)):
        fault = f"{link} is a symbolic link, and those are not followed"
    if fault:
        message = f"{name[:MAX_NAME_BYTES]!r} cannot be a script: {fault}"
        raise BadInput("invalid_script_name", message, reason="bad_script_name")
    return os.path.join(scripts, name)


def names_in(top: str, prefix: str = "") -> Iterator[str]:
    """The plain files, in order, without links and installed libraries."""
    if os.path.isdir(top):
        with os.scandir(top) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        for entry in entries:
            name = prefix + entry.name
            if entry.name in NOT_SCRIPTS or name_fault(name):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from names_in(entry.path, f"{name}/")
            elif entry.is_file(follow_symlinks=False):
                yield name


def make_folders(path: str) -> None:
    """Each survives a power cut."""
    if not os.path.isdir(path):
        make_folders(parent := os.path.dirname(path))
        # Another command may be making it too.
        with suppress(FileExistsError):
            home.make_folders(path)
        files.sync_folder(parent)
