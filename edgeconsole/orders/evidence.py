"""Screenshots: files named by their digest, within a quota that never drops what a live execution needs."""

import errno
import os
from contextlib import suppress

from edgeconsole import clock
from edgeconsole.errors import BadInput, NotFound, Refusal, Unavailable
from edgeconsole.profiles import MIB
from edgeconsole.store import files, mounts
from edgeconsole.store.database import Store

MAX_BYTES = MIB
# Tiny images would fill the database and the folder long before the quota.
MAX_PER_EXECUTION = 256
# A router's disk is often smaller than the quota, and the database and the logs share it.
RESERVE_BYTES = 512 * 1024
MEDIA_TYPES = {"png": "image/png", "jpg": "image/jpeg", "webp": "image/webp"}


def used_bytes(store: Store) -> int:
    return int(store.value("SELECT coalesce(sum(bytes), 0) FROM evidence"))


def file_names(store: Store) -> list[str]:
    return [name for (name,) in store.rows("SELECT sha256 || '.' || extension FROM evidence")]


def lacks_room(store: Store) -> bool:
    """Whether one more screenshot might not be kept, even with all dropped that may be."""
    if why_away(store):
        return True
    excess = _excess(store, MAX_BYTES)
    return excess > 0 and excess > sum(size for _, _, size in _droppable(store))


def why_away(store: Store) -> str | None:
    return mounts.why_away(store.folder.evidence) if store.folder.note.evidence else None


def extension_of(image: bytes) -> str:
    if len(image) > MAX_BYTES:
        raise BadInput("request_body_too_large", "a screenshot may have 1 MiB at most")
    if image.startswith(b"\x89PNG\r\n\x1a\n"):
        return "png"
    if image.startswith(b"\xff\xd8\xff"):
        return "jpg"
    if image.startswith(b"RIFF") and image[8:12] == b"WEBP":
        return "webp"
    raise BadInput("unsupported_media_type", "the body must be the bytes of a PNG, JPEG or WebP image")


def was_uploaded(store: Store, execution_id: str, sha256: str) -> bool:
    query = "SELECT 1 FROM evidence_uses WHERE sha256 = ? AND execution_id = ?"
    return store.value(query, sha256, execution_id) is not None


def lacks_disk_space(store: Store, sha256: str, size: int) -> bool:
    return size > _free_on_disk(store) and not _is_stored(store, sha256)


def keep(store: Store, execution_id: str, sha256: str, extension: str, image: bytes) -> list[str]:
    """Call in a write transaction, whose lock also covers the folder. Returns what `make_room` does."""
    _require_disk(store)
    dropped = []
    if not was_uploaded(store, execution_id, sha256):
        count = store.value("SELECT count(*) FROM evidence_uses WHERE execution_id = ?", execution_id)
        if count >= MAX_PER_EXECUTION:
            raise _full(f"an execution may upload {MAX_PER_EXECUTION} screenshots")
        if count == 0:
            _remove_strays(store)
        if not _is_stored(store, sha256):
            dropped = make_room(store, len(image))
            store.execute(
                "INSERT INTO evidence (sha256, extension, bytes) VALUES (?, ?, ?)",
                sha256,
                extension,
                len(image),
            )
        store.execute("INSERT INTO evidence_uses (execution_id, sha256) VALUES (?, ?)", execution_id, sha256)
    if _content(store, sha256, extension) is None:
        _write(store, _path(store, sha256, extension), image)
    return dropped


def read(store: Store, purchase_id: str, sha256: str) -> tuple[bytes, str]:
    """A screenshot of this purchase, and its media type."""
    extension = store.value(
        "SELECT extension FROM evidence WHERE sha256 = ?1 AND EXISTS (SELECT 1 FROM evidence_uses u"
        " CROSS JOIN executions e ON e.id = u.execution_id WHERE u.sha256 = ?1 AND e.purchase_id = ?2)",
        sha256,
        purchase_id,
    )
    if extension is None:
        message = "this purchase has no such screenshot; old ones are dropped to stay within the quota"
        raise NotFound("not_found", message)
    image = _content(store, sha256, extension)
    if image is None:
        raise NotFound("not_found", "the screenshot's file is missing from the evidence folder, or damaged")
    return image, MEDIA_TYPES[extension]


def make_room(store: Store, more_bytes: int) -> list[str]:
    """Drop records until that many bytes fit. Returns their files, to be removed once this has committed."""
    _require_disk(store)
    excess, dropped = _excess(store, more_bytes), []
    for sha256, extension, size in _droppable(store) if excess > 0 else ():
        store.execute("DELETE FROM evidence WHERE sha256 = ?", sha256)
        dropped.append(_path(store, sha256, extension))
        excess -= size
        if excess <= 0:
            break
    if excess > 0:
        raise _full("the quota or the disk is full; review or cancel open purchases, or make more room")
    return dropped


def remove_files(paths: list[str]) -> None:
    for path in paths:
        # The upload has committed. A file that stays behind goes with the strays.
        with suppress(OSError):
            os.unlink(path)


def _require_disk(store: Store) -> None:
    """On the disk below the mount point, they would push out those on their own, and vanish at the mount."""
    if why_away(store):
        raise _full("the disk that holds the evidence folder is away")


def _is_stored(store: Store, sha256: str) -> bool:
    return store.value("SELECT 1 FROM evidence WHERE sha256 = ?", sha256) is not None


def _free_on_disk(store: Store) -> int:
    folder = os.path.abspath(store.folder.evidence)
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return files.free_bytes(folder) - RESERVE_BYTES


def _excess(store: Store, more_bytes: int) -> int:
    """How much must go before that many bytes fit both the quota and the disk."""
    return more_bytes - min(store.folder.evidence_quota_bytes - used_bytes(store), _free_on_disk(store))


def _droppable(store: Store) -> list[tuple[str, str, int]]:
    """What no live execution needs: ended purchases' images, then those of open ones; oldest first."""
    return store.rows(
        "SELECT sha256, extension, bytes FROM evidence WHERE sha256 NOT IN ("
        " SELECT u.sha256 FROM evidence_uses u CROSS JOIN executions e ON e.id = u.execution_id"
        " WHERE e.outcome IS NULL AND e.expires_at_ms > ?"
        ") ORDER BY sha256 IN ("
        " SELECT u.sha256 FROM evidence_uses u CROSS JOIN executions e ON e.id = u.execution_id"
        " CROSS JOIN purchases p ON p.id = e.purchase_id"
        " WHERE p.status NOT IN ('SUCCEEDED', 'NO_MATCH', 'FAILED', 'CANCELED')"
        "), sequence",
        clock.now_ms(),
    )


def _remove_strays(store: Store) -> None:
    """Remove what a power cut or a restore left without a record. Files of other names are not ours."""
    folder = store.folder.evidence
    known = set(file_names(store))
    for name in set(os.listdir(folder)) - known if os.path.isdir(folder) else ():
        digest, _, extension = name.removeprefix(".").removesuffix(".new").partition(".")
        if len(digest) == 64 and not digest.strip("0123456789abcdef") and extension in MEDIA_TYPES:
            files.remove(os.path.join(folder, name))


def _path(store: Store, sha256: str, extension: str) -> str:
    return os.path.join(store.folder.evidence, f"{sha256}.{extension}")


def _content(store: Store, sha256: str, extension: str) -> bytes | None:
    # Not at the top: `status` loads this module, and hashlib costs 0.3 MiB.
    import hashlib

    try:
        image = files.read_bytes(_path(store, sha256, extension))
    except FileNotFoundError:
        return None
    return image if hashlib.sha256(image).hexdigest() == sha256 else None


def _write(store: Store, path: str, image: bytes) -> None:
    try:
        files.make_folder(store.folder.evidence)
        files.replace_file(path, image)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise _full("the disk that holds the evidence folder is full") from None
        raise


def _full(reason: str) -> Refusal:
    return Unavailable("evidence_full", f"the screenshot was not kept: {reason}")
