"""The data folder's layout, its lock, and the pipe through which the CLI reaches a running server."""

import fcntl
import os
import stat
from binascii import crc32
from contextlib import suppress

import msgspec

from edgeconsole.errors import Conflict, Unavailable
from edgeconsole.profiles import MIB, profile_named
from edgeconsole.store import files

DATABASE_NAME = "edgeconsole.db"
KEY_NAME = "master.key"
NOTE_NAME = "settings.json"
PLAN_NAME = "plan"
CLAIMS_NAME = "claims"
NOTES_NAME = "notes"
TAKE_OVER_NAME = "take-over.pending"
# Lists the crontabs that have lines taken over into this folder.
TAKEN_OVER_NAME = "taken-over"
# Not in the data folder, as the commonest reason to hand lines back is that its disk is away.
HANDED_BACK = "/etc/edgeconsole.handed-back"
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
        self.plan = os.path.join(self.data, PLAN_NAME)
        # In RAM. It is made only when the runtime folder takes no writes.
        self.spare = f"/dev/shm/edgeconsole-{crc32(os.fsencode(self.data)):08x}"
        self.notes = self.runtime_paths(NOTES_NAME)

    @property
    def handed_back(self) -> tuple[str, str]:
        """The notes of lines that cron has for now, and where release 0.1.0 left them."""
        return HANDED_BACK, os.path.join(self.data, "handed-back")

    def runtime_paths(self, name: str) -> tuple[str, str]:
        """Where a runtime file should be, and where it goes if it cannot be written there."""
        return os.path.join(self.runtime, name), os.path.join(self.spare, name)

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
            if not self.is_served():
                message += ". It is no server: look for a `task run --wait` or a `restore`"
            raise Conflict("folder_in_use", message)
        return descriptor

    def open_poke_pipe(self, *, in_spare: bool = False) -> tuple[str, int]:
        """The server's end, and its path. Holding it for writing too means that it never reads as ended."""
        path, spare = self.runtime_paths("poke")
        if not in_spare:
            with suppress(OSError):
                os.mkfifo(path, 0o600)
        if in_spare or not os.path.exists(path):
            files.make_private_folder(self.spare)
            files.remove(spare)
            os.mkfifo(path := spare, 0o600)
        return path, os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def poke(self) -> None:
        """Tell the server, if there is one, to read the database again."""
        self._write_to_server(b".")

    def is_served(self) -> bool:
        """Whether a server runs here. Asking does not wake it."""
        return self._write_to_server(b"")

    def send(self, request: bytes) -> bool:
        """Hand the server a request that the database would not take. Says whether it has it."""
        return self._write_to_server(b"\n%s\n" % request.hex().encode(), must_fit=True)

    def is_ours(self, descriptor: int) -> bool:
        """Anyone may make a folder where the spare one goes."""
        owner = os.fstat(descriptor).st_uid
        return owner == os.geteuid() or owner == os.stat(self.data).st_uid

    def _write_to_server(self, content: bytes, *, must_fit: bool = False) -> bool:
        for path in self.runtime_paths("poke"):
            with (
                suppress(OSError),
                open(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as pipe,
            ):
                if self.is_ours(pipe.fileno()) and stat.S_ISFIFO(os.fstat(pipe.fileno()).st_mode):
                    # A full pipe already holds a poke.
                    return pipe.write(content) == len(content) or not must_fit
        return False
