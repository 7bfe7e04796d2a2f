"""Reading a copy of QingLong's database.

SQLite writes beside a database that it opens, so it gets a copy. That holds cookies in clear, so its files
have no names: they vanish with this process, even if it is killed.
"""

from collections.abc import Iterable
from typing import Any

import apsw

DATABASE = "db/database.sqlite"
FILES = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-journal")
Row = dict[str, Any]

_TABLES = ("Crontabs", "Envs", "Subscriptions", "Apps", "Dependences", "Auths")
_VFS_NAME = "qinglong-copy"
_TEMPORARY = (
    apsw.SQLITE_OPEN_TEMP_DB
    | apsw.SQLITE_OPEN_READWRITE
    | apsw.SQLITE_OPEN_CREATE
    | apsw.SQLITE_OPEN_EXCLUSIVE
    | apsw.SQLITE_OPEN_DELETEONCLOSE
)
_WRITE_BYTES = 64 << 10  # SQLite refuses a write of 128 KiB or more.


class _NamelessFile(apsw.VFSFile):
    def __init__(self) -> None:
        super().__init__("", None, [_TEMPORARY, 0])

    def xClose(self) -> None:
        """SQLite closes a journal and opens it again, so the content must last as long as this object."""


class DatabaseCopy(apsw.VFS):
    """SQLite's view of the copied files. Close it when done."""

    def __init__(self) -> None:
        super().__init__(_VFS_NAME, "")
        self.files: dict[str, _NamelessFile] = {}

    def add(self, name: str, chunks: Iterable[bytes]) -> None:
        try:
            file = self.files[name] = _NamelessFile()
            for chunk in chunks:
                for start in range(0, len(chunk), _WRITE_BYTES):
                    file.xWrite(chunk[start : start + _WRITE_BYTES], file.xFileSize())
        except apsw.Error:
            raise ValueError(
                f"there is no room for a copy of {name}: set TMPDIR to a folder with room"
            ) from None

    def read_tables(self) -> dict[str, list[Row]]:
        connection = apsw.Connection(DATABASE, vfs=_VFS_NAME)
        try:
            # A write-ahead log then needs no file of shared memory.
            connection.execute("PRAGMA locking_mode = EXCLUSIVE").fetchall()
            return _read_tables(connection)
        except (apsw.Error, UnicodeDecodeError) as error:
            raise ValueError(
                f"{DATABASE} cannot be read ({error}): stop QingLong and try again, or use a backup"
            ) from None
        finally:
            connection.close()

    def close(self) -> None:
        self.unregister()
        self.files.clear()

    def xFullPathname(self, name: str) -> str:
        return name

    def xAccess(self, pathname: str, flags: int) -> bool:
        return pathname in self.files

    def xDelete(self, filename: str, syncdir: bool) -> None:
        self.files.pop(filename, None)

    def xOpen(self, name: str | apsw.URIFilename | None, flags: list[int]) -> apsw.VFSFile:
        flags[1] = flags[0]
        path = name.filename() if isinstance(name, apsw.URIFilename) else name
        return self.files.setdefault(path, _NamelessFile()) if path else _NamelessFile()


def _read_tables(connection: apsw.Connection) -> dict[str, list[Row]]:
    present = {name for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")}
    if "Crontabs" not in present:
        raise ValueError(f"{DATABASE} has no Crontabs table, so it is not QingLong 2's")
    connection.row_trace = lambda cursor, row: {
        column[0]: value for column, value in zip(cursor.get_description(), row, strict=True)
    }
    tables: dict[str, list[Any]] = {
        table: list(connection.execute(f"SELECT * FROM {table} ORDER BY id")) if table in present else []
        for table in _TABLES
    }
    return tables
