"""A project's home, which plays QingLong's data folder, and the `task` command in it.

The command is a copy, so that a task names nothing outside the home, and a backup holds all that it runs.
"""

import os
import pkgutil

from edgeconsole.errors import Invalid
from edgeconsole.store import files

_RUNTIME = {
    "ql/bin/task": "task.sh",
    "ql/shell/share.sh": "share.sh",
    "ql/shell/accounts.sh": "accounts.sh",
    "ql/shell/preload/sitecustomize.py": "sitecustomize.py",
    "ql/shell/preload/preload.cjs": "preload.cjs",
    # ts-node found the panel's above the scripts, and its own defaults clash with TypeScript 5.
    "tsconfig.json": "tsconfig.json",
}
PYTHON_LIBRARIES = "dep_cache/python3"
NODE_LIBRARIES = "dep_cache/node/node_modules"
_FOLDERS = ("scripts", "config", "deps", "log/.tmp", "ql/.tmp", "ql/bin", "ql/shell/preload", NODE_LIBRARIES)
_LINKS = {
    "ql/data": "..",
    "ql/shell/task.sh": "../bin/task",
    # Node looks for an ES module only in the folders above the script, and not on NODE_PATH.
    "node_modules": NODE_LIBRARIES,
}


def panel_folder(home: str) -> str:
    """What /ql was."""
    return os.path.join(home, "ql")


def check_path(home: str) -> None:
    if set(home) & set(':"\\'):
        raise Invalid("", f'{home} cannot be put on a search path: choose a data folder without : " and \\')


def install(home: str) -> None:
    """Put the folders and the command in place, or bring them up to date. Writes only what differs."""
    check_path(home)
    for name in _FOLDERS:
        make_folders(os.path.join(home, name))
    for name, source in _RUNTIME.items():
        path, content = os.path.join(home, name), pkgutil.get_data(__package__, f"runtime/{source}")
        assert content
        if not os.path.isfile(path) or files.read_bytes(path) != content:
            files.replace_file(path, content, mode=0o700 if "/bin/" in name else 0o600)
    for name, target in _LINKS.items():
        if not os.path.lexists(os.path.join(home, name)):
            os.symlink(target, os.path.join(home, name))


def make_folders(path: str) -> None:
    missing = []
    while not os.path.isdir(path):
        missing.append(path)
        path = os.path.dirname(path)
    for folder in reversed(missing):
        os.mkdir(folder, 0o700)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            files.give_to_owner(descriptor, path)
        finally:
            os.close(descriptor)
