"""Numbered up/down steps from sql/. Each commits together with its version number."""

import os

import apsw

from edgeconsole.errors import BadInput, Conflict
from edgeconsole.resources import SQL
from edgeconsole.store import files


def _steps(direction: str) -> list[str]:
    return sorted(name for name in os.listdir(SQL) if name.endswith(f".{direction}.sql"))


def latest_version() -> int:
    return len(_steps("up"))


def version_of(db: apsw.Connection) -> int:
    return int(db.execute("PRAGMA user_version").get)


def migrate(db: apsw.Connection, target: int) -> None:
    """Move to `target`. All the steps share one transaction, so a refused one leaves the file as it was."""
    if not 0 <= target <= latest_version():
        raise BadInput("unknown_version", f"the version must be 0 to {latest_version()}")
    with db:
        current = version_of(db)
        going_up = target >= current
        for name in _steps("up")[current:target] if going_up else _steps("down")[target:current][::-1]:
            try:
                db.execute(files.read_bytes(os.path.join(SQL, name)).decode()).fetchall()
            except apsw.ConstraintError as error:
                reason = str(error).rpartition("constraint failed: ")[2]
                message = f"{name} was refused, and nothing changed: {reason}"
                raise Conflict("migration_refused", message) from None
        if target != current:
            db.execute(f"PRAGMA user_version = {target}")
