"""Authoring leases: the one-use right to replace exactly the content that was read."""

import hashlib
import time
from collections.abc import Callable

from msgspec import Struct

from edgeconsole import ids
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Refusal, Unavailable

LIFETIME_SECONDS = 600


class _Slot(Struct):
    digest: bytearray
    holder: tuple[object, ...]
    content: object
    deadline: float


class Leases:
    """A small table in memory. It has no timer: expired slots go when it is next asked."""

    def __init__(self, capacity: int, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._capacity = capacity
        self._monotonic = monotonic
        self._slots: list[_Slot] = []

    def require_room(self, caller: Caller, subject: str) -> None:
        holder = _holder(caller, subject)
        if sum(slot.holder != holder for slot in self._live()) >= self._capacity:
            message = f"all {self._capacity} editors are open; close one, or wait up to ten minutes"
            raise Unavailable("task_authoring_unavailable", message)

    def issue(self, caller: Caller, subject: str, content: object) -> str:
        """A lease on `subject` while it equals `content`. It replaces this credential's earlier one."""
        self.require_room(caller, subject)
        holder = _holder(caller, subject)
        self._drop(lambda slot: slot.holder == holder)
        lease = f"ql3a_{ids.new_uuid()}_{ids.new_secret()}"
        self._slots.append(_Slot(_digest(lease), holder, content, self._monotonic() + LIFETIME_SECONDS))
        return lease

    def check(self, caller: Caller, subject: str, lease: str, content: object) -> None:
        if self._find(caller, subject, lease).content != content:
            raise rejected("the task changed after it was opened", "changed")

    def release(self, caller: Caller, subject: str, lease: str) -> None:
        found = self._find(caller, subject, lease)
        self._drop(lambda slot: slot is found)

    def live_until(self) -> float:
        """The monotonic time at which the last lease ends."""
        return max((slot.deadline for slot in self._slots), default=0.0)

    def close(self) -> None:
        self._drop(lambda _: True)

    def _live(self) -> list[_Slot]:
        now = self._monotonic()
        self._drop(lambda slot: slot.deadline <= now)
        return self._slots

    def _find(self, caller: Caller, subject: str, lease: str) -> _Slot:
        digest, holder = _digest(lease), _holder(caller, subject)
        for slot in self._live():
            if slot.digest == digest and slot.holder == holder:
                return slot
        raise rejected("the lease is wrong, used or expired", "expired")

    def _drop(self, is_finished: Callable[[_Slot], bool]) -> None:
        for slot in [slot for slot in self._slots if is_finished(slot)]:
            self._slots.remove(slot)
            slot.digest[:] = bytes(len(slot.digest))


def rejected(cause: str, reason: str) -> Refusal:
    message = f"{cause}; open it again with POST .../authoring, and redo your change"
    return Conflict("task_authoring_lease_rejected", message, reason=reason)


def _holder(caller: Caller, subject: str) -> tuple[object, ...]:
    return (caller.project, subject, caller.credential_id, caller.credential_version, caller.user)


def _digest(lease: str) -> bytearray:
    return bytearray(hashlib.sha256(lease.encode()).digest())
