"""First results, kept so that a repeated request gets the same answer and changes nothing."""

from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec import Struct

from edgeconsole import validation
from edgeconsole.errors import Refusal
from edgeconsole.store.database import Store

RECORDS_KEPT = 1000
Result = TypeVar("Result")


class IdempotencyKey(Struct):
    """A value that the client chose for one request. It is unique within `scope`."""

    scope: str
    value: str
    # Any JSON data that tells this request from others.
    request: object
    # Raised if the value was first used for another request.
    if_reused: Refusal


class Replay(Struct):
    """The result that the same request had the first time."""

    json: bytes


def once(
    store: Store, key: IdempotencyKey | None, act: Callable[[], Result], *, subject: str | None = None
) -> Result | Replay:
    """Run `act` and keep its result in one transaction, unless this request has been carried out before.

    The result is kept until `subject` is forgotten or, without one, while among the latest RECORDS_KEPT.
    """
    with store.write():
        if replay := replay_of(store, key):
            return replay
        require_unused(store, key)
        result = act()
        if key is not None:
            _keep(store, key, msgspec.json.encode(result), subject)
        return result


def replay_of(store: Store, key: IdempotencyKey | None) -> Replay | None:
    if key is None:
        return None
    found = store.value(
        "SELECT reply FROM idempotency WHERE scope = ? AND key = ? AND request_digest = ?",
        key.scope,
        key.value,
        _digest(store, key.request),
    )
    return None if found is None else Replay(found)


def require_unused(store: Store, key: IdempotencyKey | None) -> None:
    if key and store.value("SELECT 1 FROM idempotency WHERE scope = ? AND key = ?", key.scope, key.value):
        raise key.if_reused


def forget(store: Store, subject: str) -> None:
    store.execute("DELETE FROM idempotency WHERE subject = ?", subject)


def _keep(store: Store, key: IdempotencyKey, result: bytes, subject: str | None) -> None:
    # Each route knows the status of its own replay, so that column is no longer read.
    store.execute(
        "INSERT INTO idempotency (scope, key, request_digest, status, reply, subject)"
        " VALUES (?, ?, ?, 200, ?, ?)",
        key.scope,
        key.value,
        _digest(store, key.request),
        result,
        subject,
    )
    store.execute(
        "DELETE FROM idempotency WHERE subject IS NULL AND sequence <= last_insert_rowid() - ?", RECORDS_KEPT
    )


def _digest(store: Store, request: object) -> str:
    return store.digest("idempotency", validation.canonical_json(request))
