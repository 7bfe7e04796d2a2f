"""The server's way to the database, which is loaded and opened only when it is needed."""

from __future__ import annotations

import os
from contextlib import contextmanager

from edgeconsole import footprint
from edgeconsole.errors import Refusal
from edgeconsole.faults import describe_fault
from edgeconsole.process.handover import Handover
from edgeconsole.runner.bookkeeping import DatabaseError
from edgeconsole.runner.runner import Runner
from edgeconsole.text import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from edgeconsole.store.database import Store
    from edgeconsole.store.folder import Folder

# While it waits for another process to let go of the database, the server does nothing else.
PATIENCE_SECONDS = 1.0
FOREIGN_FOLDER = "another data folder has taken its place; bring back its disk, or restart to serve the other"


def folder_of(state: Handover) -> Folder:
    footprint.load_msgspec()
    from edgeconsole.store.folder import Folder, SavedSettings

    return Folder(state.places.data, SavedSettings(*state.settings))


class OpenDatabase:
    """For a command, which has opened it already."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def read(self, runner: Runner) -> None:
        with _explained():
            from edgeconsole.process.take_over import settle_take_over
            from edgeconsole.tasks.runs import exchange

            settle_take_over(self._store)
            exchange.read(self._store, runner)

    def write(self, runner: Runner) -> None:
        with _explained():
            from edgeconsole.tasks.runs import exchange

            exchange.write(self._store, runner)


class Database:
    def __init__(self, state: Handover, runner: Runner) -> None:
        self._state, self._runner = state, runner
        self._store: Store | None = None
        self._file: os.stat_result | None = None

    @property
    def was_replaced(self) -> bool:
        """A database that is no longer the folder's must not go on saying who may do what."""
        try:
            return self._file is not None and not os.path.samestat(
                self._file, os.stat(self._state.places.database)
            )
        except OSError:
            return True

    def open(self) -> Store:
        if self._store is None:
            folder = folder_of(self._state)
            from edgeconsole.store.database import Store

            # Opening a store would make an empty one, say on the mount point of a disk that is unplugged.
            if not os.path.exists(folder.database):
                raise DatabaseError(
                    f"{folder.database} is gone; bring back its disk or a backup", may_pass=False
                )
            if self._runner.is_folder_foreign():
                raise DatabaseError(FOREIGN_FOLDER, may_pass=False)
            found = os.stat(folder.database)
            self._store, self._file = Store(folder, patience_seconds=PATIENCE_SECONDS), found
            self._store.after_commit = self._runner.notice_change
        return self._store

    def read(self, runner: Runner) -> None:
        with _explained():
            OpenDatabase(store := self._open_current()).read(runner)
            if self._state.metrics_file:
                from edgeconsole.orders import overview

                self._state.orders_waiting = overview.waiting_count(store)
                runner.queue.has_new_results = True

    def write(self, runner: Runner) -> None:
        with _explained():
            OpenDatabase(self._open_current()).write(runner)

    def _open_current(self) -> Store:
        if self.was_replaced:
            raise DatabaseError("it was deleted or replaced", may_pass=True)
        return self.open()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise explain(error) from None


def explain(error: Exception) -> DatabaseError:
    if isinstance(error, DatabaseError):
        return error
    if isinstance(error, Refusal):
        return DatabaseError(error.message, may_pass=False)
    if isinstance(error, (ImportError, MemoryError, SystemError)):
        # Python raises the last when memory runs out inside an extension module.
        return DatabaseError(str(error) or "there is too little free memory", may_pass=True)
    if isinstance(error, OSError):
        return DatabaseError((error.strerror or "input/output error").lower(), may_pass=True)
    if type(error).__module__ == "apsw":
        from edgeconsole.store.database import describe_failure

        return DatabaseError(describe_failure(error), may_pass=type(error).__name__ == "BusyError")
    warn(describe_fault(error))
    return DatabaseError("an internal fault; see the server's log", may_pass=False)
