"""Events that wait for the scheduler. Any feature may add one, inside its own transaction."""

import msgspec

from edgeconsole.errors import Invalid
from edgeconsole.store.database import Store

MAX_WAITING = 1024
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789._-"


class Event(msgspec.Struct, array_like=True):
    name: str
    # Server-made ids, statuses and paths only: each becomes an EDGECONSOLE_EVENT_* variable.
    facts: dict[str, str] = {}


def check_name(field: str, name: str) -> None:
    if not (0 < len(name) <= 64 and name[0].isalnum() and not name.strip(_NAME_CHARACTERS)):
        raise Invalid(field, "must be 1 to 64 lower-case letters, digits, '.', '_' or '-', such as wan.up")


def add(store: Store, project: str, event: Event, due_ms: int | None = None, key: str | None = None) -> None:
    """With `due_ms` it is held until then. It replaces a waiting event that has the same `key`."""
    store.execute(
        "INSERT OR REPLACE INTO events (project, event, due_ms, key) VALUES (?, ?, ?, ?)",
        project,
        msgspec.json.encode(event),
        due_ms,
        key,
    )
    store.execute(
        "DELETE FROM events WHERE sequence <= last_insert_rowid() - ? AND due_ms IS NULL", MAX_WAITING
    )


def withdraw(store: Store, key: str) -> None:
    store.execute("DELETE FROM events WHERE key = ?", key)


def due(store: Store, now_ms: int) -> list[tuple[int, str, bytes]]:
    """Each one's number, project and encoded Event, oldest first."""
    return store.rows(
        "SELECT sequence, project, event FROM events WHERE due_ms IS NULL OR due_ms <= ? ORDER BY sequence",
        now_ms,
    )


def next_due_ms(store: Store, now_ms: int) -> int | None:
    found: int | None = store.value("SELECT min(due_ms) FROM events WHERE due_ms > ?", now_ms)
    return found


def remove(store: Store, sequence: int, encoded: bytes) -> None:
    # A withdrawn event's number may have gone to another.
    store.execute("DELETE FROM events WHERE sequence = ? AND event = ?", sequence, encoded)


def drop_due(store: Store, now_ms: int) -> None:
    store.execute("DELETE FROM events WHERE due_ms IS NULL OR due_ms <= ?", now_ms)
