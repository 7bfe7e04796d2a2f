"""Bringing a backup back: verify it, unpack it beside the old data, end what was under way, and swap."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from typing import Any

import msgspec

from edgeconsole import clock, interrupts
from edgeconsole.authority import audit
from edgeconsole.authority.access import local_owner
from edgeconsole.backup.archive import EVIDENCE, SCRIPTS, ArchivedFile, Frame, Origin
from edgeconsole.backup.sealed import Envelope
from edgeconsole.errors import Conflict
from edgeconsole.orders import executions
from edgeconsole.qinglong import home
from edgeconsole.scripts.folder import data_variable
from edgeconsole.store import files, migrations, mounts, scratch, swap
from edgeconsole.store.database import Store
from edgeconsole.store.folder import DATABASE_NAME, KEY_NAME, NOTES_NAME, SWAP_NAME, Folder, SavedSettings
from edgeconsole.tasks.definitions import editing, revisions
from edgeconsole.tasks.runs import control

_REQUIRED_FILES = {DATABASE_NAME.encode(), KEY_NAME.encode()}
_FILES = {*_REQUIRED_FILES, NOTES_NAME.encode()}
_TREES = {EVIDENCE.encode(), SCRIPTS.encode()}
_decode = msgspec.msgpack.Decoder(Frame).decode


class Restored(msgspec.Struct):
    origin: Origin
    tasks: int = 0
    # Tasks that named the backup's data folder, which is not this one: changed, and left for the owner.
    repointed: int = 0
    misdirected: list[str] = []
    kept_at: str | None = None


def check_folder(folder: Folder, *, replace: bool) -> None:
    """Refuse a folder that is in use or holds data, before the passphrase is asked for."""
    mounts.require_disk(folder.data)
    if folder.note.evidence:
        mounts.require_disk(folder.evidence)
    if os.path.exists(folder.data):
        scratch.clear_data_folder(folder.data)
        os.close(_lock(folder))
    _check_contents(folder, replace)


def restore(folder: Folder, envelope: Envelope, *, replace: bool) -> Restored:
    """`envelope` is unlocked. The old database is never opened, so it may be in any state."""
    restored = Restored(_verify(envelope))
    files.make_private_folder(folder.data)
    with ExitStack() as cleanup:
        cleanup.callback(os.close, _lock(folder))
        swap.finish(folder)
        _check_contents(folder, replace)
        with scratch.folder(folder.data, "restore") as draft:
            staged = os.path.join(draft, swap.STAGED_NAME)
            os.mkdir(staged, 0o700)
            _unpack(envelope, staged)
            with closing(Store(Folder(staged, SavedSettings(profile=folder.note.profile)))) as store:
                store.check_integrity()
                _prepare(store, folder, restored)
            # The database has taken in the runs that were only noted.
            files.remove(os.path.join(staged, NOTES_NAME))
            cleanup.enter_context(interrupts.postponed())
            _deliver_evidence(os.path.join(staged, EVIDENCE), folder)
            # One call for what may be thousands of small files.
            os.sync()
            kept_at = swap.next_kept_path(folder)
            swap.commit(folder, draft)
        swap.finish(folder)
        _renew_task_commands(folder)
        # Logs are named after runs that are gone now. Those in the data folder went with the old data.
        control.remove_leftovers(folder)
    restored.kept_at = kept_at if os.path.exists(kept_at) else None
    return restored


def _lock(folder: Folder) -> int:
    descriptor = folder.try_lock()
    if descriptor is None:
        message = f"edgeconsole is running on {folder.data}; stop it, restore, and start it again"
        raise Conflict("folder_in_use", message)
    return descriptor


def _check_contents(folder: Folder, replace: bool) -> None:
    paths = [os.path.join(folder.data, name) for name in (*swap.REPLACED_NAMES, SWAP_NAME)]
    if not replace and any(map(os.path.lexists, paths)):
        message = f"{folder.data} holds data already; add --replace, which keeps the old data beside the new"
        raise Conflict("folder_not_empty", message)
    for path in filter(os.path.ismount, paths):
        raise Conflict("folder_in_use", f"{path} is a mount point, which cannot be moved; unmount it")


def _verify(envelope: Envelope) -> Origin:
    frames = _frames(envelope)
    origin = next(frames)
    assert isinstance(origin, Origin)
    # Before the rest is read, which in a newer backup may hold files of kinds that are unknown here.
    if origin.database_version > migrations.latest_version():
        raise envelope.refusal("was made by a newer edgeconsole; upgrade this one")
    for _ in frames:
        pass
    return origin


def _frames(envelope: Envelope) -> Iterator[Frame]:
    """Each member is directly inside a folder that came before it, so none is written through a link."""
    malformed = envelope.refusal("holds something that this edgeconsole never puts in a backup")
    parents: list[bytes] = []
    roots, is_in_file = set(), False
    for position, packed in enumerate(envelope.frames()):
        try:
            frame: Frame = _decode(packed)
        except msgspec.DecodeError:
            raise malformed from None
        if isinstance(frame, Origin) != (position == 0) or (isinstance(frame, bytes) and not is_in_file):
            raise malformed
        if isinstance(frame, ArchivedFile):
            *above, name = frame.path.split(b"/")
            is_root = not above and name in {"file": _FILES, "folder": _TREES, "link": ()}[frame.kind]
            is_inside = above and above == parents[: len(above)] and name not in (b"", b".", b"..")
            if not (is_root or is_inside):
                raise malformed
            roots.add(frame.path.partition(b"/")[0])
            parents = [*above, name] if frame.kind == "folder" else above
            is_in_file = frame.kind == "file"
        yield frame
    if not roots >= _REQUIRED_FILES:
        raise malformed


def _unpack(envelope: Envelope, staged: str) -> None:
    with ExitStack() as current:
        for frame in _frames(envelope):
            if isinstance(frame, ArchivedFile):
                current.close()
                path = os.path.join(os.fsencode(staged), frame.path)
                if frame.kind == "link":
                    os.symlink(frame.target, path)
                    continue
                if frame.kind == "folder":
                    os.mkdir(path)
                else:
                    file = current.enter_context(open(path, "xb"))
                os.chmod(path, frame.mode & 0o777 | (0o700 if frame.kind == "folder" else 0))
            elif isinstance(frame, bytes):
                file.write(frame)


def _prepare(store: Store, folder: Folder, restored: Restored) -> None:
    """Whatever was under way or due in the backup may have happened since, and must not happen again."""
    with store.write():
        now_ms = clock.now_ms()
        executions.end_all_after_restore(store)
        control.abandon_all(store, now_ms)
        restored.tasks = sum(1 for _ in editing.every_task(store))
        old_data = os.fsdecode(restored.origin.data_folder)
        restored.repointed, restored.misdirected = _repoint(store, old_data, folder.data)
        audit.record(store, local_owner(), "backup.restore", restored.origin.host)


def follow_move(store: Store, old_data: str) -> Iterator[str]:
    """For a data folder that was moved by hand. Says what it did, and what is left to do."""
    with store.write():
        repointed, misdirected = _repoint(store, old_data, store.folder.data)
    _renew_task_commands(store.folder)
    if repointed:
        yield f"tasks pointed at this data folder in place of {old_data}: {repointed:,}"
    if misdirected:
        yield f"these tasks still look for their scripts under {old_data}: {', '.join(misdirected)}"


def _repoint(store: Store, old_data: str, new_data: str) -> tuple[int, list[str]]:
    """Tasks name scripts by full path, and those that run edgeconsole name the data folder.

    Counts those that it changed, and names those that it could not.
    """
    if old_data == new_data:
        return 0, []
    repointed, misdirected = 0, []
    old, new = (os.path.join(data, SCRIPTS, "") for data in (old_data, new_data))
    # Not the end of a longer path.
    whole_path = re.compile(rf"(?<![\w./-]){re.escape(old)}")
    is_plain = shlex.quote(old) == old and shlex.quote(new) == new

    def moved(value: Any, key: str = "") -> Any:
        if value == data_variable(old_data):
            return data_variable(new_data)
        if isinstance(value, dict):
            return {name: moved(inner, name) for name, inner in value.items()}
        if isinstance(value, list):
            return [moved(inner, key) for inner in value]
        if not isinstance(value, str) or not whole_path.search(value):
            return value
        is_path = key != "command" and value.startswith(old) and value.count(old) == 1
        # A path that needs quotes cannot be put into a shell's text without parsing that text.
        if not (is_plain or is_path):
            raise ValueError(value)
        return whole_path.sub(lambda _: new, value)

    for project, task in editing.every_task(store):
        task_id, spec = task.summary.task_id, task.definition.spec
        try:
            config = moved(spec.config)
        except ValueError:
            misdirected.append(task_id)
            continue
        if config != spec.config:
            spec.config = config
            editing.save(
                store, local_owner(project), task_id, editing.Document(task.definition), task.summary.revision
            )
            repointed += 1

    def moved_if_possible(config: dict[str, Any]) -> Any:
        try:
            return moved(config)
        except ValueError:
            return config

    # Or a rollback would bring the old paths back.
    revisions.rewrite_configs(store, moved_if_possible)
    return repointed, misdirected


def _renew_task_commands(folder: Folder) -> None:
    """The backup holds the `task` command of the release that made it."""
    root = os.path.join(folder.data, SCRIPTS)
    for project in os.listdir(root) if os.path.isdir(root) else ():
        # The command that came with the backup still works.
        with suppress(OSError, ValueError):
            if os.path.isdir(home.panel_folder(os.path.join(root, project))):
                home.install(os.path.join(root, project))


def _deliver_evidence(staged: str, folder: Folder) -> None:
    """Screenshots kept on another disk cannot be swapped. They are named by content, so adding is enough."""
    if folder.evidence == os.path.join(folder.data, EVIDENCE) or not os.path.isdir(staged):
        return
    files.make_folder(folder.evidence)
    for name in os.listdir(staged):
        image = files.read_bytes(os.path.join(staged, name))
        files.replace_file(os.path.join(folder.evidence, name), image)
    shutil.rmtree(staged)
