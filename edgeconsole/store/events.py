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


def add(store: Store, project: str, event: Event) -> None:
    store.execute("INSERT INTO events (project, event) VALUES (?, ?)", project, msgspec.json.encode(event))
    store.execute("DELETE FROM events WHERE sequence <= last_insert_rowid() - ?", MAX_WAITING)


def take_all(store: Store) -> list[tuple[str, Event]]:
    """Remove the waiting events, and give them with their projects, oldest first."""
    rows = store.rows("SELECT project, event FROM events ORDER BY sequence")
    if rows:
        store.execute("DELETE FROM events")
    return [(project, msgspec.json.decode(event, type=Event)) for project, event in rows]
