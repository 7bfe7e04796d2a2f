"""The frame of every change that a person makes: permission, a repeat's first reply, expiry, one commit."""

from collections.abc import Callable

import msgspec
from msgspec import Struct

from edgeconsole import clock
from edgeconsole.authority import access, idempotency
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Unacceptable
from edgeconsole.orders import cases, executions
from edgeconsole.orders.cases import Case
from edgeconsole.store.database import Store

ROLE_CHANGED = "role_changed"


class IdempotencyKey(Struct):
    """An Idempotency-Key, with JSON data that tells its request from any other."""

    key: str
    request: object


class Answer(Struct):
    status: int
    body: bytes
    is_replay: bool = False


def change(
    store: Store,
    caller: Caller,
    permission: str,
    purchase_id: str,
    once: IdempotencyKey | None,
    act: Callable[[Case, int], Struct],
    status: int = 200,
) -> Answer:
    """Run `act` on the purchase and the time, and answer with what it gives."""
    while True:
        with access.change(store, caller, permission, ROLE_CHANGED):
            if (replay := recall(store, caller, once)) is not None:
                return replay
            case, now_ms = cases.of_purchase(store, purchase_id), clock.now_ms()
            # An expiry commits by itself, so that it stands even if `act` then refuses.
            if not executions.expire(store, case, now_ms):
                return remember(store, caller, once, purchase_id, status, act(case, now_ms))


def recall(store: Store, caller: Caller, once: IdempotencyKey | None) -> Answer | None:
    first = None if once is None else idempotency.recall(store, _scope(caller), once.key, once.request)
    if first is None:
        return None
    if not first.is_same_request:
        message = "this Idempotency-Key was used for another request; send a new key"
        raise Unacceptable("idempotency_key_reused", message)
    return Answer(first.status, first.body, is_replay=True)


def remember(
    store: Store, caller: Caller, once: IdempotencyKey | None, purchase_id: str, status: int, reply: Struct
) -> Answer:
    body = msgspec.json.encode(reply)
    if once is not None:
        idempotency.remember(store, _scope(caller), once.key, once.request, status, body, purchase_id)
    return Answer(status, body)


def _scope(caller: Caller) -> str:
    return f"orders {caller.user}"
