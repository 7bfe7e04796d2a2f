"""What the running server says of itself, in the runtime folder. Reading it does not wake the server."""

from contextlib import suppress

import msgspec

from edgeconsole.errors import Refusal
from edgeconsole.store import files
from edgeconsole.store.folder import Folder

_NAME = "server.json"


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
    for path in reversed(folder.runtime_paths(_NAME)):
        with suppress(OSError, msgspec.DecodeError), open(path, "rb") as file:
            if folder.is_ours(file.fileno()):
                return msgspec.json.decode(file.read(), type=ServerNote)
    return ServerNote()


def write(folder: Folder, note: ServerNote) -> None:
    """A full disk must not keep the server from starting."""
    path, spare = folder.runtime_paths(_NAME)
    with suppress(OSError):
        files.remove(spare)
    try:
        files.replace_file(path, msgspec.json.encode(note), durable=False)
    except OSError:
        with suppress(OSError, Refusal):
            files.make_private_folder(folder.spare)
            files.replace_file(spare, msgspec.json.encode(note), durable=False)
