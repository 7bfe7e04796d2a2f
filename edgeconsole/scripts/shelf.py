"""The versions that a subscription keeps: the applied one, the one before it, and the one that waits.

Each is a list of files. The lists and the files' contents lie compressed in one folder, named by their keyed
hashes, so a file that stays the same is stored once, and nothing can take the place of what was approved.
"""

import os
import shutil
import zlib
from collections.abc import Iterable

import msgspec

from edgeconsole.errors import Unavailable
from edgeconsole.scripts import folder
from edgeconsole.store import files
from edgeconsole.store.database import Store

SHELVES_NAME = "subscriptions"


class File(msgspec.Struct, frozen=True, array_like=True):
    digest: str
    is_executable: bool = False


class Wish(msgspec.Struct, frozen=True, array_like=True):
    """The task that a script asks for."""

    name: str
    # As they are spelled here, and sorted. With none, the task runs only when started.
    schedules: tuple[str, ...]
    note: str = ""


class Version(msgspec.Struct, omit_defaults=True):
    """All that an approval covers. The keys are names in the scripts folder."""

    files: dict[str, File] = {}
    tasks: dict[str, Wish] = {}
    # With the reason for each.
    left_out: dict[str, str] = {}
    # The setting that it was fetched with, so that turning that on is an update too.
    adds_tasks: bool = True
    # Found in the folder after an import, so some of the files may never have been the repository's.
    is_adopted: bool = False


def digest_of(store: Store, content: bytes) -> str:
    return store.digest("script", content)[:40]


def shelves_of(store: Store, project: str) -> str:
    return os.path.join(folder.home_of(store.folder.data, project), SHELVES_NAME)


class Shelf:
    """Change it only within `moves.turn`. What is put here is on the disk after the next `os.sync`."""

    def __init__(self, store: Store, project: str, name: str) -> None:
        self._store, self._name = store, name
        self.path = os.path.join(shelves_of(store, project), name)

    def has(self, digest: str) -> bool:
        return os.path.exists(os.path.join(self.path, digest))

    def put(self, content: bytes) -> str:
        digest = digest_of(self._store, content)
        if not self.has(digest):
            folder.make_folders(self.path)
            files.replace_file(os.path.join(self.path, digest), zlib.compress(content), durable=False)
        return digest

    def get(self, digest: str) -> bytes:
        path = os.path.join(self.path, digest)
        try:
            content = zlib.decompress(files.read_bytes(path))
        except (FileNotFoundError, zlib.error):
            content = None
        if content is None or digest_of(self._store, content) != digest:
            # So that the next update fetches it again.
            files.remove(path)
            message = (
                f"{path} is missing or damaged. Run `edgeconsole subscription update {self._name}`; "
                "if that does not help, remove the subscription, add it again, and `reset` it"
            )
            raise Unavailable("subscription_damaged", message)
        return content

    def put_version(self, version: Version) -> str:
        return self.put(msgspec.json.encode(version, order="deterministic"))

    def version(self, digest: str | None) -> Version:
        """None stands for the time before the first."""
        return msgspec.json.decode(self.get(digest), type=Version) if digest else Version()

    def is_whole(self, digest: str) -> bool:
        return self.has(digest) and all(self.has(file.digest) for file in self.version(digest).files.values())

    def keep_only(self, version_digests: Iterable[str]) -> None:
        """This also drops whatever a power cut left half written, since no version lists that."""
        kept = set(filter(self.has, version_digests))
        kept |= {file.digest for digest in kept for file in self.version(digest).files.values()}
        for name in set(os.listdir(self.path) if os.path.isdir(self.path) else ()) - kept:
            files.remove(os.path.join(self.path, name))

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
