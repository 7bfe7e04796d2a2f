"""Reading, saving and removing one script, with a history of what was saved."""

import os
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from edgeconsole import clock, validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import BadInput, Conflict, NotFound
from edgeconsole.scripts import folder, moves, records
from edgeconsole.scripts.folder import MAX_FILE_BYTES
from edgeconsole.store import files, scratch
from edgeconsole.store.database import Store

CONFLICT = "script_fence_rejected"
VERSIONS_KEPT = 20
# Compressed, of one script. The last two versions stay whatever their size.
HISTORY_BYTES = 512 << 10
REMOVED_KEPT = 20


class Script(validation.Record):
    name: str
    size: int
    changed_at_ms: int
    subscription: str | None = None


class Saved(validation.Record, kw_only=True):
    version: int
    saved_at_ms: int
    # None for what was found in the file, put there by other means.
    saved_by: str | None = None
    is_removal: bool = False


def path_of(store: Store, project: str, name: str) -> str:
    return folder.path_of(folder.scripts_of(store.folder.data, project), name)


def listing(store: Store, project: str, search: str = "", after: str = "") -> Iterator[Script]:
    """In the order of their names' parts, from the one that follows `after`."""
    scripts, subscriptions = folder.scripts_of(store.folder.data, project), records.of_project(store, project)
    for name in folder.names_in(scripts):
        if search.lower() in name.lower() and name.split("/") > after.split("/"):
            try:
                found = os.lstat(os.path.join(scripts, name))
            except FileNotFoundError:
                continue
            owner = records.owner_of(subscriptions, name)
            yield Script(name, found.st_size, found.st_mtime_ns // 1_000_000, owner.name if owner else None)


def find(store: Store, project: str, name: str) -> bytes | None:
    path = above = path_of(store, project, name)
    while not os.path.lexists(above):
        above = os.path.dirname(above)
    if not (os.path.isfile(path) if above == path else os.path.isdir(above)):
        problem = (
            "it is a folder, or no plain file" if above == path else f"{os.path.basename(above)} is a file"
        )
        raise BadInput(
            "invalid_script_name", f"{name!r} cannot be a script: {problem}", reason="bad_script_name"
        )
    if above != path:
        return None
    check_size(name, os.path.getsize(path))
    return files.read_bytes(path)


def get(store: Store, project: str, name: str) -> bytes:
    if (content := find(store, project, name)) is None:
        message = f"project {project} has no script {name}; see `edgeconsole script list`"
        raise NotFound("script_not_found", message)
    return content


def check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise BadInput(
            "script_too_large", f"{name} is over {MAX_FILE_BYTES >> 20} MiB, the most for a script"
        )


def tidied(name: str, content: bytes) -> bytes:
    """What a Windows editor adds would keep a shell script, or any that starts with #!, from running."""
    plain = content.removeprefix(BOM_UTF8)
    if not (name.endswith(".sh") or plain.startswith(b"#!")) or b"\0" in content:
        return content
    # A stray CRLF further down may be meant, as in a here-document.
    return plain.replace(b"\r\n", b"\n") if plain.partition(b"\n")[0].endswith(b"\r") else plain


@contextmanager
def editing(store: Store, project: str, *, wait: bool = True) -> Iterator[None]:
    """Goes around the transaction of a `save`, and keeps a subscription's update from undoing it."""
    moves.recover(store, project, wait=wait)
    with moves.no_update(store, project, wait=wait):
        yield


def require_as_read(store: Store, project: str, name: str, as_read: bytes | None) -> None:
    now = find(store, project, name)
    if now is None and not folder.NOT_SCRIPTS.isdisjoint(name.split("/")):
        message = f"{name!r} cannot be a script: node_modules and __pycache__ are for installed libraries"
        raise BadInput("invalid_script_name", message, reason="bad_script_name")
    if now is not None and as_read is None:
        message = f"script {name} exists; `edgeconsole script edit` changes it"
        raise Conflict(CONFLICT, message, reason="script_exists")
    if now != as_read:
        raise Conflict(
            CONFLICT, f"script {name} was changed meanwhile; read it again", reason="script_changed"
        )


def save(store: Store, caller: Caller, name: str, content: bytes | None, as_read: bytes | None) -> int:
    """Replace `as_read` with `content`, where None is no file. Gives the version.

    The file follows the commit, so no change is without its audit entry. A script that is running goes on
    with the file that it opened.
    """
    project = caller.project
    check_size(name, len(content or b""))
    with access.change(store, caller, "task.update", CONFLICT):
        require_as_read(store, project, name, as_read)
        version = record(store, caller, name, content, as_read)
        _put_in_place_on_commit(store, project, name, content)
    return version


def record(store: Store, caller: Caller, name: str, content: bytes | None, before: bytes | None) -> int:
    """Enter a change in the history and the audit log, for a caller who changes the file."""
    project = caller.project
    if before is not None and not is_latest(store, project, name, before):
        _append(store, project, name, before, None)
    version = _append(store, project, name, content, caller.user)
    action = "script.remove" if content is None else "script.add" if before is None else "script.update"
    audit.record(store, caller, action, name, f"version {version}")
    return version


def history(store: Store, project: str, name: str) -> list[Saved]:
    """Newest first. A removed script still has one."""
    rows = store.rows(
        "SELECT version, saved_at_ms, saved_by, content IS NULL FROM script_versions"
        " WHERE project = ? AND name = ? ORDER BY version DESC",
        project,
        name,
    )
    return [
        Saved(version=version, saved_at_ms=at_ms, saved_by=user, is_removal=bool(is_removal))
        for version, at_ms, user, is_removal in rows
    ]


def as_it_was(store: Store, project: str, name: str, version: int) -> bytes | None:
    sql = "SELECT content FROM script_versions WHERE project = ? AND name = ? AND version = ?"
    if (row := store.row(sql, project, name, version)) is None:
        message = f"script {name} has no version {version}; `edgeconsole script history` lists those kept"
        raise NotFound("revision_not_found", message)
    (packed,) = row
    return None if packed is None else zlib.decompress(packed)


def is_latest(store: Store, project: str, name: str, content: bytes | None) -> bool:
    """Whether this is what was last saved, and so nothing has changed the file by other means."""
    saved = history(store, project, name)
    return bool(saved) and as_it_was(store, project, name, saved[0].version) == content


def version_to_undo_to(store: Store, project: str, name: str) -> int:
    now = find(store, project, name)
    for saved in history(store, project, name):
        if as_it_was(store, project, name, saved.version) not in (now, None):
            return saved.version
    raise NotFound("revision_not_found", f"script {name} has no earlier version to go back to")


def _append(store: Store, project: str, name: str, content: bytes | None, user: str | None) -> int:
    sql = "SELECT coalesce(max(version), 0) + 1 FROM script_versions WHERE project = ? AND name = ?"
    version: int = store.value(sql, project, name)
    store.execute(
        "INSERT INTO script_versions (project, name, version, saved_at_ms, saved_by, content)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        project,
        name,
        version,
        clock.now_ms(),
        user,
        None if content is None else zlib.compress(content, zlib.Z_BEST_SPEED),
    )
    _prune(store, project, name)
    return version


def _prune(store: Store, project: str, name: str) -> None:
    sizes = store.rows(
        "SELECT version, coalesce(length(content), 0) FROM script_versions"
        " WHERE project = ? AND name = ? ORDER BY version DESC",
        project,
        name,
    )
    total = 0
    for place, (version, size) in enumerate(sizes):
        total += size
        if place >= VERSIONS_KEPT or (place >= 2 and total > HISTORY_BYTES):
            sql = "DELETE FROM script_versions WHERE project = ? AND name = ? AND version = ?"
            store.execute(sql, project, name, version)
    store.execute(
        "DELETE FROM script_versions WHERE project = ?1 AND name IN (SELECT name FROM script_versions v"
        " WHERE project = ?1 AND content IS NULL AND version ="
        " (SELECT max(version) FROM script_versions WHERE project = ?1 AND name = v.name)"
        " ORDER BY rowid DESC LIMIT -1 OFFSET ?2)",
        project,
        REMOVED_KEPT,
    )


def _put_in_place_on_commit(store: Store, project: str, name: str, content: bytes | None) -> None:
    path, cleanup = path_of(store, project, name), ExitStack()
    store.on_rollback.append(cleanup.close)
    if content is None:
        store.on_commit.append(lambda: os.unlink(path))
    else:
        # Written now, so that a full disk refuses the whole change.
        folder.make_folders(os.path.dirname(path))
        drafts = cleanup.enter_context(scratch.folder(folder.home_of(store.folder.data, project), "script"))
        mode = os.stat(path).st_mode & 0o777 if os.path.exists(path) else 0o600
        draft = os.path.join(drafts, "draft")
        files.replace_file(draft, content, mode=mode | (0o100 if content.startswith(b"#!") else 0))
        with open(draft, "rb") as file:
            files.give_to_owner(file.fileno(), os.path.dirname(path))
        store.on_commit.append(lambda: os.replace(draft, path))
    store.on_commit += [lambda: files.sync_folder(os.path.dirname(path)), cleanup.close]
