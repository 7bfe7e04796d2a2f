"""Bringing a source's present content onto the shelf, as a version. No script or task changes by that."""

import os
from collections.abc import Iterator
from contextlib import ExitStack

import msgspec

from edgeconsole.profiles import MIB
from edgeconsole.qinglong import schedules
from edgeconsole.scripts import folder, headers, library, sources, subscribed_tasks
from edgeconsole.scripts.folder import MAX_FILE_BYTES
from edgeconsole.scripts.git import Entry, Git
from edgeconsole.scripts.records import Subscription
from edgeconsole.scripts.shelf import File, Shelf, Version, Wish, digest_of
from edgeconsole.scripts.sources import FetchFailed, Source
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.text import visible

MAX_FILES = 5000
MAX_TOTAL_BYTES = 128 * MIB
_MAX_LEFT_OUT = 50
_NOTIFIERS = ("sendNotify.js", "notify.py")
_MODE_FAULTS = {"120000": "it is a symbolic link", "160000": "it is a submodule"}


class Upstream:
    """One look at a source, which writes nothing until `download`. Use it in a `with`."""

    def __init__(self, store: Store, subscription: Subscription, login: str) -> None:
        self._store, self._subscription, self._source = store, subscription, subscription.source
        self._git: Git | None = None
        self.commit = ""
        with ExitStack() as on_failure:
            if self._source.is_file:
                from edgeconsole.scripts.download import download

                self._content = download(self._source, login, MAX_FILE_BYTES)
                _check_size(self._source.folder, len(self._content))
                facts: object = digest_of(store, self._content)
            else:
                self._git = on_failure.enter_context(Git(self._source, login))
                self._shared = shared_files(folder.home_of(store.folder.data, subscription.project))
                shared = {
                    name: digest_of(store, files.read_bytes(path)) for name, path in self._shared.items()
                }
                facts = self._git.tip(), shared
            self._cleanup = on_failure.pop_all()
        settings = msgspec.structs.replace(self._source, follows=False)
        # It changes whenever the version might.
        self.key = digest_of(store, msgspec.json.encode((settings, facts)))

    def __enter__(self) -> "Upstream":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def download(self) -> None:
        if self._git is not None:
            # On OpenWrt the runtime folder is in RAM, and is there once the server has started.
            places = self._store.folder
            self.commit = self._git.clone(places.runtime if os.path.isdir(places.runtime) else places.data)

    def put_on(self, shelf: Shelf) -> str:
        """Gives the version's digest."""
        source = self._source
        version = Version(adds_tasks=source.adds_tasks)
        # The applied files need as much again, and the database needs room too.
        room = files.free_bytes(self._store.folder.data) // 3
        found = (
            self._of_repository(self._git, version)
            if self._git
            else [(source.folder, self._content, False, True)]
        )
        for script, fetched, is_executable, is_task in found:
            content = library.tidied(script, fetched)
            room -= 0 if shelf.has(digest_of(self._store, content)) else len(content)
            if room < 0:
                raise FetchFailed("its new files would take over a third of the free space; see --include")
            version.files[script] = File(shelf.put(content), is_executable)
            if is_task:
                version.tasks[script] = wish_of(source, script, content)
        digest = shelf.put_version(version)
        os.sync()
        return digest

    def _of_repository(self, git: Git, version: Version) -> Iterator[tuple[str, bytes, bool, bool]]:
        """Each script's name and content, whether it is executable, and whether it gets a task."""
        place, selection = self._source.folder, sources.Selection(self._source)
        entries = _chosen(git, place, selection, version.left_out)
        # As in QingLong: a chosen script outranks deps/, that a dependency, and that a notifier.
        for name, path in self._shared.items():
            if name not in entries or not (selection.is_script(name) or _is_notifier(path)):
                entries.pop(name, None)
                if not folder.name_fault(f"{place}/{name}") and not _clashes(name, entries):
                    yield f"{place}/{name}", files.read_bytes(path), False, False
        for entry, content in git.contents(list(entries.values())):
            is_task = selection.is_script(entry.path)
            if is_task and selection.is_doubtful(entry.path):
                is_task = bool(headers.read(content, entry.path).schedule)
            yield f"{place}/{entry.path}", content, entry.mode == "100755", is_task


def wish_of(source: Source, script: str, content: bytes) -> Wish:
    if source.is_file:
        header = headers.read(content, file_name := os.path.basename(source.url.partition("?")[0]))
        # QingLong names such a task after its own copy.
        name = script.removeprefix("raw_") if header.name == file_name else header.name
    else:
        header = headers.read(content, script.removeprefix(f"{source.folder}/"))
        name = header.name
    if header.schedule.startswith("@once"):
        return Wish(name, ())
    if header.schedule:
        try:
            return Wish(name, tuple(sorted(schedules.node_schedule(header.schedule))))
        except ValueError as error:
            return Wish(name, (), f"its schedule '{header.schedule}' is left out: {error}")
    if source.default_schedule == sources.NO_SCHEDULE:
        return Wish(name, (), "it names no schedule")
    default = " ".join(source.default_schedule.split()) or subscribed_tasks.daily_for(script)
    return Wish(name, (default,), "it names no schedule, and gets the default")


def _chosen(git: Git, place: str, selection: sources.Selection, left_out: dict[str, str]) -> dict[str, Entry]:
    chosen: dict[str, Entry] = {}
    for entry in git.entries():
        path = entry.path
        fault = folder.name_fault(f"{place}/{path}")
        # A long name is not given to the owner's patterns, which may be slow.
        is_wanted = selection.has_extension(path) if fault else selection.takes(path)
        if not is_wanted and entry.mode != "160000":
            continue
        if "__pycache__" in path.split("/"):
            fault = "Python would run it in place of the source that you read"
        if fault := fault or _MODE_FAULTS.get(entry.mode):
            if len(left_out) < _MAX_LEFT_OUT:
                left_out[visible(path)[: folder.MAX_NAME_BYTES]] = fault
            continue
        _check_size(path, entry.size)
        chosen[path] = entry
        if len(chosen) > MAX_FILES:
            raise FetchFailed(f"over {MAX_FILES:,} of its files match; choose fewer with --include")
    if sum(entry.size for entry in chosen.values()) > MAX_TOTAL_BYTES:
        raise FetchFailed(
            f"its files are over {MAX_TOTAL_BYTES // MIB} MiB together; choose fewer with --include"
        )
    if clash := next((path for path in chosen if not chosen.keys().isdisjoint(_folders_of(path))), None):
        raise FetchFailed(f"it is malformed: a folder of {clash} is also a file")
    # An emptied repository must not retire every task.
    if not any(map(selection.is_script, chosen)):
        raise FetchFailed("none of its files match; check --include, --exclude and --extensions")
    return chosen


def _check_size(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise FetchFailed(f"{path} is over {MAX_FILE_BYTES // MIB} MiB, the most for a script; see --exclude")


def _folders_of(path: str) -> list[str]:
    return [path[:at] for at, character in enumerate(path) if character == "/"]


def _clashes(name: str, entries: dict[str, Entry]) -> bool:
    """Whether the one would need a folder where the other is a file."""
    return any(above in entries for above in _folders_of(name)) or any(
        path.startswith(f"{name}/") for path in entries
    )


def shared_files(home: str) -> dict[str, str]:
    """What QingLong copies into every repository's folder, where scripts expect it: names and paths."""
    found = {name: os.path.join(home, "scripts", name) for name in _NOTIFIERS}
    found |= {name: os.path.join(home, "deps", name) for name in folder.names_in(os.path.join(home, "deps"))}
    return {
        name: path
        for name, path in found.items()
        if os.path.isfile(path) and not os.path.islink(path) and os.path.getsize(path) <= MAX_FILE_BYTES
    }


def _is_notifier(path: str) -> bool:
    return os.path.basename(path) in _NOTIFIERS and os.path.basename(os.path.dirname(path)) == "scripts"
