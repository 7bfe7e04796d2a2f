"""The open database of a data folder, its transactions, and the keyed hashes that go with it."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import apsw
from blake3 import blake3

from edgeconsole.errors import Refusal, Unavailable
from edgeconsole.store import files, migrations
from edgeconsole.store.folder import SWAP_NAME, Folder
from edgeconsole.store.keys import derive

APPLICATION_ID = int.from_bytes(b"edgc")
# A commit writes each page that it touches twice, so small pages spare the flash.
PAGE_BYTES = 1024
PATIENCE_SECONDS = 10.0
# Once a wait for another process has been in vain, the next few are kept short.
_IMPATIENT_FOR_SECONDS, _SHORT_WAIT_SECONDS = 40.0, 0.02


class _Patience:
    """Waits for another process to let go of the database."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._give_up_at = self._impatient_until = 0.0

    def __call__(self, earlier_tries: int) -> bool:
        now = time.monotonic()
        if not earlier_tries:
            self._give_up_at = now + (_SHORT_WAIT_SECONDS if now < self._impatient_until else self._seconds)
        if now >= self._give_up_at:
            self._impatient_until = now + _IMPATIENT_FOR_SECONDS
            return False
        time.sleep(min(0.001 * (earlier_tries + 1), 0.01))
        return True

    def renew(self) -> None:
        self._impatient_until = 0.0


class Store:
    def __init__(
        self, folder: Folder, *, upgrade: bool = True, patience_seconds: float = PATIENCE_SECONDS
    ) -> None:
        self.folder = folder
        self.profile = folder.profile
        self.after_commit: Callable[[], None] = folder.poke
        # What the open transaction does last, by name; what follows its commit; and what its failure undoes.
        self.before_commit: dict[str, Callable[[], None]] = {}
        self.on_commit: list[Callable[[], None]] = []
        self.on_rollback: list[Callable[[], None]] = []
        # For what is costly to work out, and cheap to check.
        self.cache: dict[str, Any] = {}
        # For what holds until the open read ends. None outside one.
        self.read_cache: dict[str, Any] | None = None
        self._patience = _Patience(patience_seconds)
        self._keys: dict[str, bytes] = {}
        if os.path.exists(os.path.join(folder.data, SWAP_NAME)):
            from edgeconsole.store import swap

            swap.finish(folder)
        if not os.path.exists(folder.database):
            from edgeconsole.store import mounts

            mounts.require_disk(folder.data)
            # An empty one would hide the loss, as on the mount point of a disk that has dropped out.
            if os.path.exists(folder.plan) or folder.is_served():
                raise damaged(folder.database, "it is missing, or its disk is away")
            _create(folder)
        if os.path.getsize(folder.database) == 0:
            raise damaged(folder.database, "it is empty")
        try:
            self.master_key = files.read_bytes(folder.key)
        except FileNotFoundError:
            raise damaged(folder.key, "it is missing") from None
        try:
            self.db = connect(folder.database, self._patience)
            try:
                is_current = self._check_identity()
            except BaseException:
                self.db.close()
                raise
        except (apsw.CorruptError, apsw.NotADBError) as error:
            raise damaged(folder.database, str(error)) from None
        if upgrade and not is_current:
            migrations.migrate(self.db, migrations.latest_version())

    def _check_identity(self) -> bool:
        """Refuse a file that is cut, foreign, newer, or of another key. Says whether it is up to date."""
        path = self.folder.database
        with self.read():
            if self.value("PRAGMA application_id") != APPLICATION_ID:
                raise damaged(path, "it is not an edgeconsole database")
            if os.path.getsize(path) % PAGE_BYTES:
                raise damaged(path, "its last page is cut short")
            version, latest = migrations.version_of(self.db), migrations.latest_version()
            if version > latest:
                message = f"{path} has format {version}, newer than this edgeconsole's {latest}; upgrade it"
                raise Unavailable("store_too_new", message)
            if self.value("SELECT key_check FROM identity") != _key_check(self.master_key):
                raise damaged(self.folder.key, "it is not this database's key")
        return version == latest

    def check_integrity(self) -> None:
        """Read every page. Too slow for each wake, so only a first start and a check-up do it."""
        try:
            verdict = self.value("PRAGMA quick_check(1)")
        except apsw.CorruptError as error:
            verdict = str(error)
        if verdict != "ok":
            raise damaged(self.folder.database, " ".join(verdict.split()))

    def upgrade_in_memory(self) -> None:
        """Go on with a private copy, for a disk that has no room for the migration. Nothing is stored."""
        copy = apsw.Connection(":memory:")
        copy.deserialize("main", self.db.serialize("main") or b"")
        self.db.close()
        self.db = copy
        migrations.migrate(copy, migrations.latest_version())

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def write(self, *, exclusive: bool = False) -> Iterator[None]:
        """One transaction. A nested one is a savepoint, and commits with the outer one.

        An `exclusive` one keeps readers out from its start, so it fails before it has written anything.
        """
        if self.read_cache is not None:
            raise RuntimeError("a write inside a read would be rolled back with it")
        if self.db.in_transaction:
            with self._savepoint():
                yield
            return
        if self.db.readonly("main"):
            # The file was opened on a read-only mount, which may be writable by now.
            stale, self.db = self.db, connect(self.folder.database, self._patience)
            stale.close()
        changes_before = self.db.total_changes()
        self.before_commit, self.on_commit, self.on_rollback = {}, [], []
        self.db.execute("BEGIN EXCLUSIVE" if exclusive else "BEGIN IMMEDIATE")
        try:
            yield
            for action in self.before_commit.values():
                action()
            self.db.execute("COMMIT")
        except BaseException:
            for action in self.on_rollback:
                action()
            # After a full disk or an I/O error, SQLite may have rolled back already.
            if self.db.in_transaction:
                self.db.execute("ROLLBACK")
            raise
        for action in self.on_commit:
            action()
        if self.db.total_changes() != changes_before:
            self._patience.renew()
            self.after_commit()

    @contextmanager
    def _savepoint(self) -> Iterator[None]:
        earlier_actions = len(self.on_commit)
        self.db.execute("SAVEPOINT nested")
        try:
            yield
            self.db.execute("RELEASE nested")
        except BaseException:
            del self.on_commit[earlier_actions:]
            if self.db.in_transaction:
                self.db.execute("ROLLBACK TO nested; RELEASE nested")
            raise

    @contextmanager
    def read(self) -> Iterator[None]:
        """Several reads of one moment. Nothing may be written inside."""
        if self.db.in_transaction:
            yield
            return
        self.db.execute("BEGIN")
        self.read_cache = {}
        try:
            yield
        finally:
            self.read_cache = None
            if self.db.in_transaction:
                self.db.execute("ROLLBACK")

    def rows(self, sql: str, *values: Any) -> list[Any]:
        return self.db.execute(sql, values).fetchall()

    def row(self, sql: str, *values: Any) -> Any:
        """The only row, or None."""
        found = self.db.execute(sql, values).fetchall()
        return found[0] if found else None

    def value(self, sql: str, *values: Any) -> Any:
        """The first column of the only row, or None."""
        found = self.db.execute(sql, values).fetchall()
        return found[0][0] if found else None

    def execute(self, sql: str, *values: Any) -> int:
        """Run a statement inside `write`, and count the rows that it changed."""
        if self.read_cache is not None or not self.db.in_transaction:
            raise RuntimeError("a write needs a transaction")
        self.db.execute(sql, values)
        return self.db.changes()

    def key(self, purpose: str) -> bytes:
        """32 bytes derived from the folder's key, different for each purpose."""
        if purpose not in self._keys:
            self._keys[purpose] = derive(self.master_key, purpose)
        return self._keys[purpose]

    def digest(self, purpose: str, content: bytes) -> str:
        """A keyed hash: without the folder's key, nobody can test a guess against it."""
        return blake3(content, key=self.key(purpose)).hexdigest()


def connect(path: str, patience: Callable[[int], bool] | None = None) -> apsw.Connection:
    # One purchase runs about 190 statements, which the default cache of 100 would prepare anew each time.
    db = apsw.Connection(path, flags=apsw.SQLITE_OPEN_READWRITE, statementcachesize=256)
    db.transaction_mode = "IMMEDIATE"
    db.set_busy_handler(patience or _Patience(PATIENCE_SECONDS))
    # Otherwise SQLite plans by the bound values, and so prepares a query with a LIMIT anew each time.
    db.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
    # Setting the mode could rewrite another program's file, which must be left untouched.
    if db.execute("PRAGMA application_id").get == APPLICATION_ID:
        # WAL needs shared memory maps, which jffs2 lacks; DELETE can lose the last commit in a power cut.
        db.execute("PRAGMA journal_mode = TRUNCATE").fetchall()
    db.execute(
        "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -256;"
        "PRAGMA temp_store = MEMORY"
    ).fetchall()
    return db


def damaged(path: str, reason: str) -> Refusal:
    advice = "It was left untouched. Bring back a backup with `edgeconsole restore FILE --replace`"
    return Unavailable("store_damaged", f"{path} is damaged: {reason}. {advice}")


def is_storage_failure(error: BaseException | None) -> bool:
    """Whether the disk, or another process's hold on the database, is behind this error."""
    kinds = (apsw.FullError, apsw.ReadOnlyError, apsw.CantOpenError, apsw.IOError, apsw.BusyError)
    while error is not None and not isinstance(error, kinds):
        error = error.__context__
    return error is not None


def describe_failure(error: Exception) -> str:
    """Why storage failed, in words that hold none of the stored data."""
    if isinstance(error, OSError):
        return (error.strerror or "input/output error").lower()
    for kinds, reason in (
        (apsw.FullError, "the disk that holds the data folder is full; free some space"),
        (apsw.ReadOnlyError, "the data folder is read-only; make it writable"),
        (apsw.CantOpenError, "the data folder is full, read-only or gone; check its disk"),
        (apsw.IOError, "the disk that holds the data folder is full, read-only or failing"),
        (apsw.BusyError, "another process is holding the database; try again"),
        ((apsw.CorruptError, apsw.NotADBError), "the database is damaged; see `edgeconsole restore`"),
    ):
        if isinstance(error, kinds):
            return reason
    return "the database refused the operation; run `edgeconsole doctor`"


def _key_check(master_key: bytes) -> bytes:
    return derive(master_key, "key check")


def _create(folder: Folder) -> None:
    """Build the database under another name, so that a file with the real name is never half made."""
    files.make_private_folder(folder.data)
    with open(os.open(folder.key + ".lock", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not os.path.exists(folder.database):
            if not os.path.exists(folder.key):
                files.replace_file(folder.key, os.urandom(32))
            for stale in (folder.database + "-journal", *folder.notes):
                with suppress(OSError):
                    os.unlink(stale)
            files.replace_file(folder.database, _blank_database(files.read_bytes(folder.key)))
            # The owner may have made the folder a moment ago.
            files.sync_folder(os.path.dirname(folder.data))
        files.remove(folder.key + ".lock")


def _blank_database(master_key: bytes) -> bytes:
    db = apsw.Connection(":memory:")
    db.execute(
        f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA application_id = {APPLICATION_ID};"
        "CREATE TABLE identity (key_check BLOB NOT NULL) STRICT; INSERT INTO identity VALUES (?)",
        (_key_check(master_key),),
    )
    migrations.migrate(db, migrations.latest_version())
    return db.serialize("main") or b""
