"""What the running server says of itself, in the runtime folder. Reading it does not wake the server."""

import os
from contextlib import suppress

import msgspec

from edgeconsole.store import files
from edgeconsole.store.folder import Folder


class ServerNote(msgspec.Struct):
    pid: int | None = None
    # "on", "off", or "unavailable" when no shell here can wait.
    dozing: str | None = None
    doze_after_seconds: float | None = None
    listen: list[str] = []

    def is_dozing(self) -> bool:
        try:
            return files.read_bytes(f"/proc/{self.pid}/cmdline").startswith(b"sh\0")
        except OSError:
            return False


def read(folder: Folder) -> ServerNote | None:
    """None if no server runs. One that could not write its note has an empty one."""
    if not folder.is_served():
        return None
    try:
        return msgspec.json.decode(files.read_bytes(_path(folder)), type=ServerNote)
    except (FileNotFoundError, msgspec.DecodeError):
        return ServerNote()


def write(folder: Folder, note: ServerNote) -> None:
    # A full disk must not keep the server from starting.
    with suppress(OSError):
        files.remove(_path(folder))
        files.replace_file(_path(folder), msgspec.json.encode(note), durable=False)


def _path(folder: Folder) -> str:
    return os.path.join(folder.runtime, "server.json")
