"""A project's files as they will be, once an import or an update has brought its own."""

import os
from collections.abc import Callable, Iterator, Mapping

MAX_SCRIPT_BYTES = 4 << 20
# By name in the home, such as scripts/a.py. Each value reads the file, or is None for one that is no script.
Coming = Mapping[str, Callable[[], bytes] | None]


class ProjectFiles:
    """Takes full paths. With `replaces`, a coming file outranks the one on the disk."""

    def __init__(self, home: str, coming: Coming | None = None, *, replaces: bool = False) -> None:
        self.home, self.scripts, self._replaces = home, os.path.join(home, "scripts"), replaces
        self._coming = {f"{home}/{name}": read for name, read in (coming or {}).items()}
        self._coming_folders = {self.scripts}
        for path in self._coming:
            while (path := os.path.dirname(path)) not in self._coming_folders and len(path) > len(home):
                self._coming_folders.add(path)

    def is_folder(self, path: str) -> bool:
        return path in self._coming_folders or os.path.isdir(path)

    def is_file(self, path: str) -> bool:
        return path in self._coming or os.path.isfile(path)

    def read(self, path: str) -> bytes:
        """At most a byte over MAX_SCRIPT_BYTES."""
        if path in self._coming and (self._replaces or not os.path.isfile(path)):
            read = self._coming[path]
            return read() if read else b""
        with open(path, "rb") as file:
            return file.read(MAX_SCRIPT_BYTES + 1)

    def name(self, path: str) -> str:
        """As the owner knows it."""
        return path.removeprefix(f"{self.scripts}/").removeprefix(f"{self.home}/")

    def folders_above(self, path: str) -> Iterator[str]:
        """From its own up to the scripts folder."""
        yield (folder := os.path.dirname(path))
        while folder.startswith(f"{self.scripts}/"):
            yield (folder := os.path.dirname(folder))

    def folders_in(self, parents: list[str]) -> list[str]:
        found = {folder for folder in self._coming_folders if os.path.dirname(folder) in parents}
        for parent in filter(os.path.isdir, parents):
            found.update(entry.path for entry in os.scandir(parent) if entry.is_dir())
        return sorted(found)
