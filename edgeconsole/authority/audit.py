"""The audit log: a keyed hash chain, written in the transaction of what it records."""

import time
from functools import cached_property

import apsw
import msgspec

from edgeconsole import clock, validation
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, NotFound, Refusal, Unavailable
from edgeconsole.store.database import Store, describe_failure

ENTRIES_KEPT = 10_000
REFUSAL_BURST = 20
SECONDS_PER_REFUSAL = 60
_FIELDS = "sequence, at_ms, project, user, credential_id, address, action, subject, outcome, detail"


class AuditEntry(validation.Record):
    sequence: int
    at_ms: int
    project_id: str
    user: str
    action: str
    subject: str
    outcome: str
    detail: str
    credential_id: str | None = None
    address: str | None = None


def record(
    store: Store, caller: Caller, action: str, subject: str, detail: str = "", outcome: str = "allowed"
) -> None:
    """Append an entry. It must hold nothing of a definition, since an admin's token alone reads it."""
    try:
        head = store.row("SELECT sequence, hash FROM audit ORDER BY sequence DESC LIMIT 1")
        last, previous_hash = head or (0, b"")
        who = (caller.project, caller.user, caller.credential_id, caller.address)
        fields = (last + 1, clock.now_ms(), *who, action, subject, outcome, detail)
        store.execute(
            f"INSERT INTO audit ({_FIELDS}, previous_hash, hash) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *fields,
            previous_hash,
            _link(store, previous_hash, fields),
        )
        store.execute("DELETE FROM audit WHERE sequence <= ?", last + 1 - ENTRIES_KEPT)
    except apsw.Error as error:
        raise _unavailable(error) from None


class RefusalLog:
    """Audits refusals at a rate that a token holder cannot use to wear out the flash."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._counted_at = time.monotonic()
        self._left_out = 0

    @cached_property
    def _allowance(self) -> float:
        """A doze forgets it, so it starts from what the log shows to have been spent lately."""
        now_ms = clock.now_ms()
        try:
            spent: int = self._store.value(
                "SELECT count(*) FROM (SELECT outcome, at_ms FROM audit ORDER BY sequence DESC LIMIT 200)"
                " WHERE outcome = 'refused' AND at_ms BETWEEN ? AND ?",
                *(now_ms - REFUSAL_BURST * SECONDS_PER_REFUSAL * 1000, now_ms),
            )
        except apsw.Error as error:
            raise _unavailable(error) from None
        return max(0, REFUSAL_BURST - spent)

    def record(self, caller: Caller, action: str, subject: str, code: str) -> None:
        now = time.monotonic()
        earned = (now - self._counted_at) / SECONDS_PER_REFUSAL
        self._allowance, self._counted_at = min(REFUSAL_BURST, self._allowance + earned), now
        if self._allowance < 1:
            self._left_out += 1
            return
        self._allowance -= 1
        detail = f"{code} ({self._left_out} earlier refusals left out)" if self._left_out else code
        try:
            with self._store.write():
                record(self._store, caller, action, subject, detail, "refused")
        except apsw.Error as error:
            raise _unavailable(error) from None
        self._left_out = 0


def entries(
    store: Store, project: str | None, limit: int, *, after: int, before: int | None
) -> list[AuditEntry]:
    """Oldest first past `after`, or newest first below `before`. No project means all of them."""
    bound = "sequence > ? ORDER BY sequence" if before is None else "sequence < ? ORDER BY sequence DESC"
    rows = store.rows(
        "SELECT sequence, at_ms, project, user, action, subject, outcome, detail, credential_id, address"
        f" FROM audit WHERE project = coalesce(?, project) AND {bound} LIMIT ?",
        project,
        after if before is None else before,
        limit,
    )
    return [AuditEntry(*row) for row in rows]


def verify(store: Store) -> tuple[int, str]:
    """Check the whole chain, and give its head: the last sequence number and its hash."""
    with store.read():
        last = store.value("SELECT max(sequence) FROM audit") or 0
        expected_sequence = max(1, last + 1 - ENTRIES_KEPT)
        head = b""
        rows = store.db.execute(f"SELECT {_FIELDS}, previous_hash, hash FROM audit ORDER BY sequence")
        for *fields, previous_hash, own_hash in rows:
            is_linked = not head or previous_hash == head
            is_whole = own_hash == _link(store, previous_hash, tuple(fields))
            if fields[0] != expected_sequence or not is_linked or not is_whole:
                rows.close(True)
                message = f"the audit chain is broken at entry {expected_sequence}: it was changed or removed"
                raise Conflict("audit_broken", message)
            expected_sequence, head = expected_sequence + 1, own_hash
    return last, head.hex()


def require_head(store: Store, sequence: int, head: str) -> None:
    """Refuse unless a head that was noted earlier is still in the chain."""
    found = store.value("SELECT hash FROM audit WHERE sequence = ?", sequence)
    if found is None and sequence < (store.value("SELECT min(sequence) FROM audit") or 0):
        message = f"entry {sequence} is older than the {ENTRIES_KEPT:,} that are kept; give a later head"
        raise NotFound("audit_pruned", message)
    if found is None or found.hex() != head:
        message = f"the audit log does not hold that head: entry {sequence} was removed or rewritten"
        raise Conflict("audit_broken", message)


def _link(store: Store, previous_hash: bytes, fields: tuple[object, ...]) -> bytes:
    return bytes.fromhex(store.digest("audit", previous_hash + msgspec.json.encode(fields)))


def _unavailable(error: apsw.Error) -> Refusal:
    message = f"nothing was done, because the audit log cannot be written: {describe_failure(error)}"
    return Unavailable("security_audit_unavailable", message)
