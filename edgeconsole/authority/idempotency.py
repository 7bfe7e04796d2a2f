"""First replies, kept so that a repeated request gets the same answer and changes nothing."""

from msgspec import Struct

from edgeconsole import validation
from edgeconsole.store.database import Store

RECORDS_KEPT = 1000


class FirstReply(Struct):
    is_same_request: bool
    status: int
    body: bytes


def _digest(store: Store, request: object) -> str:
    return store.digest("idempotency", validation.canonical_json(request))


def recall(store: Store, scope: str, key: str, request: object) -> FirstReply | None:
    """What `key` was first answered with. `request` is any JSON data that tells requests apart."""
    found = store.row(
        "SELECT request_digest, status, reply FROM idempotency WHERE scope = ? AND key = ?", scope, key
    )
    return None if found is None else FirstReply(found[0] == _digest(store, request), found[1], found[2])


def remember(
    store: Store, scope: str, key: str, request: object, status: int, body: bytes, subject: str | None = None
) -> None:
    """Keep a reply for as long as `subject` exists or, without one, among the latest RECORDS_KEPT."""
    store.execute(
        "INSERT INTO idempotency (scope, key, request_digest, status, reply, subject)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        scope,
        key,
        _digest(store, request),
        status,
        body,
        subject,
    )
    store.execute(
        "DELETE FROM idempotency WHERE subject IS NULL AND sequence <= last_insert_rowid() - ?", RECORDS_KEPT
    )
