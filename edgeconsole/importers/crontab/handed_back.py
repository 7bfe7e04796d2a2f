"""Lines that cron got back while edgeconsole could not run them. Their tasks stayed enabled.

The kit's crontabs.sh hands them back, and notes each as its crontab's path, a tab and the line.
"""

import os
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

from edgeconsole.importers.crontab.file import open_crontab, rewrite, with_lines_taken
from edgeconsole.importers.crontab.lines import TAKEN, split_lines
from edgeconsole.store import files
from edgeconsole.store.folder import Folder


def read(folder: Folder) -> dict[str, list[str]]:
    """By crontab."""
    found: dict[str, list[str]] = {}
    for path in folder.handed_back:
        for crontab_path, line in _notes_in(path):
            found.setdefault(crontab_path, []).append(line)
    return found


def since_ms(folder: Folder) -> int:
    return min(os.stat(path).st_mtime_ns for path in filter(os.path.exists, folder.handed_back)) // 1_000_000


def comment_out(crontab_path: str, lines: list[str]) -> bool:
    """Says whether it found any. A line that the owner has changed or deleted meanwhile stays with cron."""
    # The dialect decides only how a line is read, and none is.
    crontab = open_crontab(crontab_path, "busybox")
    present = [line.removesuffix("\n") for line in split_lines(crontab.text)]
    owed = Counter(lines) - Counter(line.removeprefix(TAKEN) for line in present if line.startswith(TAKEN))
    numbers = set()
    for number, line in enumerate(present, 1):
        if owed[line]:
            owed[line] -= 1
            numbers.add(number)
    rewrite(crontab, with_lines_taken(crontab.text, numbers, True))
    return bool(numbers)


def forget(folder: Folder, crontab_path: str, *, but: Collection[str] = ()) -> None:
    spared = {line.removesuffix("\n") for line in but}
    for path in folder.handed_back:
        notes = _notes_in(path)
        kept = [
            f"{crontab}\t{line}\n" for crontab, line in notes if crontab != crontab_path or line in spared
        ]
        if notes and not kept:
            files.remove(path)
        elif len(kept) < len(notes):
            files.replace_file(path, "".join(kept).encode(errors="surrogateescape"))


def _notes_in(path: str) -> list[tuple[str, str]]:
    # Another account may not read them, and they are not its own.
    with suppress(FileNotFoundError, PermissionError):
        notes = files.read_bytes(path).decode(errors="surrogateescape").split("\n")
        return [(crontab, line) for crontab, tab, line in (note.partition("\t") for note in notes) if tab]
    return []
