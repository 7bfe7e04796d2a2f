"""A crontab on disk: where it is, whose it is, and commenting its lines out and in."""

import os
import stat

from msgspec import Struct

from edgeconsole.importers.crontab.lines import TAKEN, split_lines
from edgeconsole.store import files

MAX_BYTES = 4 << 20
STANDARD_INPUT = "standard input"


class Crontab(Struct):
    path: str
    given_path: str
    dialect: str
    owner: str | None
    text: str

    @property
    def is_live(self) -> bool:
        """Whether it lies where a cron would read it."""
        return bool(dialect_of(self.path) or dialect_of(self.given_path))


def open_crontab(path: str, dialect: str | None) -> Crontab:
    """Raises ValueError if the file is no crontab, or its dialect cannot be told."""
    real, given = os.path.realpath(path), os.path.abspath(path)
    text = read_text(path)
    if path == "-" or not os.path.isfile(real):
        # A pipe has another name each time, and a second import must find the first one's tasks.
        real = given = STANDARD_INPUT
    # The real path goes first: OpenWrt and Alpine link Debian's spool folder to /etc/crontabs.
    placed = real if dialect_of(real) else given
    dialect = dialect or dialect_of(placed)
    if dialect is None:
        raise ValueError(
            "crons read the same line differently, and only a file in cron's own folders tells which: add "
            "--dialect busybox (OpenWrt, Alpine), debian (a user's crontab) or system (with a user column)"
        )
    owner = os.path.basename(placed) if dialect_of(placed) in ("busybox", "debian") else None
    return Crontab(real, given, dialect, owner, text)


def read_text(path: str) -> str:
    """Bytes that are not UTF-8, such as a comment in GBK, survive the trip back to disk."""
    with open(0 if path == "-" else path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} is over {MAX_BYTES >> 20} MiB, too large for a crontab")
    if b"\0" in content:
        raise ValueError(f"{path} holds NUL bytes, so it is binary or UTF-16: save it as UTF-8")
    return content.decode(errors="surrogateescape")


def with_lines_taken(text: str, numbers: set[int], taken: bool) -> str:
    return "".join(
        (TAKEN if taken else "") + line.removeprefix(TAKEN) if number in numbers else line
        for number, line in enumerate(split_lines(text), 1)
    )


def rewrite(crontab: Crontab, text: str) -> None:
    """Swaps in the new text at once, with the owner and mode that cron insists on.

    Both crons pass over a name that starts with a dot, and reload once the rename changes the folder's time.
    """
    if text == crontab.text:
        return
    folder, name = os.path.split(crontab.path)
    draft = os.path.join(folder, f".{name}.edgeconsole")
    try:
        files.replace_file(draft, text.encode(errors="surrogateescape"), durable=False)
        with open(os.open(draft, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
            _copy_access(crontab.path, file.fileno())
            os.fsync(file.fileno())
        if read_text(crontab.path) != crontab.text:
            raise ValueError(f"{crontab.path} changed meanwhile and was left alone: run the command again")
        os.replace(draft, crontab.path)
    finally:
        files.remove(draft)
    files.sync_folder(folder)
    if os.path.islink(crontab.given_path):
        os.utime(os.path.dirname(crontab.given_path))


def _copy_access(path: str, descriptor: int) -> None:
    old = os.stat(path)
    mode = stat.S_IMODE(old.st_mode)
    try:
        os.chown(descriptor, old.st_uid, old.st_gid)
    except PermissionError:
        if os.fstat(descriptor).st_uid != old.st_uid:
            raise ValueError(f"{path} belongs to another account: run the command as root") from None
        # The owner is not in its group. No cron minds which it is, but the new one must gain nothing.
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    os.chmod(descriptor, mode)


def dialect_of(path: str) -> str | None:
    folder = os.path.dirname(path)
    if folder.endswith("/etc/crontabs"):
        return "busybox"
    if folder.endswith("/cron/crontabs"):
        return "debian"
    return "system" if path.endswith("/etc/crontab") or folder.endswith("/cron.d") else None
