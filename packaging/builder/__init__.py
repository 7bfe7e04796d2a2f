"""Builds the kits. Files are passed around in memory, so nothing of the build machine gets into them."""

import shutil
from pathlib import Path

PACKAGING = Path(__file__).resolve().parent.parent
PROJECT = PACKAGING.parent
CACHE = Path.home() / ".cache" / "edgeconsole"

# Relative path to content.
Files = dict[str, bytes]


class BuildError(Exception):
    """Something the build needs is missing or is not what was pinned."""


def program(name: str, debian_package: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise BuildError(f"{name} is missing; install {debian_package}")
    return path


def read_tree(folder: Path, pattern: str = "*") -> Files:
    found = (path for path in sorted(folder.rglob(pattern)) if path.is_file())
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in found
        if not path.name.startswith(".") and path.parent.name != "__pycache__"
    }


def moved(files: Files, *, out_of: str = "", into: str = "") -> Files:
    """The files under one prefix, given another in its place."""
    return {into + path.removeprefix(out_of): data for path, data in files.items() if path.startswith(out_of)}
