"""The data folder's layout, its lock, and the pipe through which the CLI reaches a running server."""

import fcntl
import os
from contextlib import suppress

import msgspec

from edgeconsole.errors import Conflict, Unavailable
from edgeconsole.profiles import MIB, profile_named
from edgeconsole.store import files

DATABASE_NAME = "edgeconsole.db"
KEY_NAME = "master.key"
NOTE_NAME = "settings.json"
TAKE_OVER_NAME = "take-over.pending"
# Exists from the moment that a restore commits until all of its files are in place.
SWAP_NAME = "restoring"


class SavedSettings(msgspec.Struct, omit_defaults=True):
    """What the last server was started with, so that the CLI needs only --data. Empty means the default."""

    profile: str = "edge"
    runtime: str = ""
    evidence: str = ""
    evidence_quota_mib: int = 0


class Folder:
    def __init__(self, data: str, note: SavedSettings | None = None) -> None:
        self.data = os.path.realpath(data)
        self.database = os.path.join(self.data, DATABASE_NAME)
        self.key = os.path.join(self.data, KEY_NAME)
        self._note_path = os.path.join(self.data, NOTE_NAME)
        self.note = self._stored_note() if note is None else note
        self.profile = profile_named(self.note.profile)
        self.runtime = self.note.runtime or self.data
        self.evidence = self.note.evidence or os.path.join(self.data, "evidence")
        self.evidence_quota_bytes = self.note.evidence_quota_mib * MIB or self.profile.evidence_bytes
        self.logs = os.path.join(self.runtime, "logs")
        self.presence = os.path.join(self.runtime, "console-presence")
        self.poke_pipe = os.path.join(self.runtime, "poke")

    def _stored_note(self) -> SavedSettings:
        try:
            return msgspec.json.decode(files.read_bytes(self._note_path), type=SavedSettings)
        except (FileNotFoundError, NotADirectoryError):
            return SavedSettings()
        except msgspec.DecodeError as error:
            advice = "delete it, and `edgeconsole serve` writes it again"
            raise Unavailable("store_damaged", f"{self._note_path} is damaged ({error}); {advice}") from None

    def save_note(self) -> None:
        if self._stored_note() != self.note:
            files.replace_file(self._note_path, msgspec.json.encode(self.note) + b"\n")

    def try_lock(self) -> int | None:
        """Become the only process that runs tasks here. The lock lasts until the descriptor closes."""
        descriptor = os.open(self.data, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        return descriptor

    def lock(self) -> int:
        descriptor = self.try_lock()
        if descriptor is None:
            message = f"another edgeconsole is already running on {self.data}; stop it first"
            raise Conflict("folder_in_use", message)
        return descriptor

    def open_poke_pipe(self) -> int:
        """The server's end. Holding it for writing too means that it never reads as ended."""
        with suppress(FileExistsError):
            os.mkfifo(self.poke_pipe, 0o600)
        return os.open(self.poke_pipe, os.O_RDWR | os.O_NONBLOCK)

    def poke(self) -> None:
        """Tell the server, if there is one, to read the database again."""
        self._write_to_server(b".")

    def is_served(self) -> bool:
        """Whether a server runs here. Asking does not wake it."""
        return self._write_to_server(b"")

    def _write_to_server(self, content: bytes) -> bool:
        try:
            descriptor = os.open(self.poke_pipe, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return False
        # A full pipe already holds a poke, and a broken one has nobody left to tell.
        with suppress(BlockingIOError, BrokenPipeError):
            os.write(descriptor, content)
        os.close(descriptor)
        return True
