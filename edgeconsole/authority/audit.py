"""The audit log: a keyed hash chain, written in the transaction of what it records."""

import time
from functools import cached_property

import apsw
import msgspec
from msgspec.structs import astuple

from edgeconsole import clock
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, NotFound, Refusal, Unavailable
from edgeconsole.store.database import Store, describe_failure

# Of changes, and as many again of routine entries: see the audit table's column is_routine.
ENTRIES_KEPT = 10_000
REFUSAL_BURST = 20
SECONDS_PER_REFUSAL = 60


class _Fields(msgspec.Struct, array_like=True, gc=False):
    """What an entry's hash covers, in this order."""

    sequence: int
    at_ms: int
    project: str
    user: str
    credential_id: str | None
    address: str | None
    action: str
    subject: str
    outcome: str
    detail: str


class _Link(msgspec.Struct, gc=False):
    fields: _Fields
    previous_hash: bytes
    hash: bytes
    # Set if the entries just before this one were pruned.
    gap_seal: bytes | None


def record(
    store: Store, caller: Caller, action: str, subject: str, detail: str = "", outcome: str = "allowed"
) -> None:
    """Append an entry. It must hold nothing of a definition, since an admin's token alone reads it."""
    try:
        last, last_hash = store.row("SELECT sequence, hash FROM audit ORDER BY sequence DESC LIMIT 1") or (
            0,
            b"",
        )
        fields = _Fields(
            sequence=last + 1,
            at_ms=clock.now_ms(),
            project=caller.project,
            user=caller.user,
            credential_id=caller.credential_id,
            address=caller.address,
            action=action,
            subject=subject,
            outcome=outcome,
            detail=detail,
        )
        store.execute(
            "INSERT INTO audit (sequence, at_ms, project, user, credential_id, address, action, subject,"
            " outcome, detail, previous_hash, hash) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *astuple(fields),
            last_hash,
            _hash(store, last_hash, fields),
        )
        if last >= ENTRIES_KEPT:
            _prune(store, fields.sequence)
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
        """How many refusals may be written now. A doze loses the count, so it starts from the log."""
        now_ms = clock.now_ms()
        try:
            spent: int = self._store.value(
                "SELECT count(*) FROM (SELECT outcome, at_ms FROM audit ORDER BY sequence DESC LIMIT 200)"
                " WHERE outcome = 'refused' AND at_ms BETWEEN ? AND ?",
                now_ms - REFUSAL_BURST * SECONDS_PER_REFUSAL * 1000,
                now_ms,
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


def verify(store: Store) -> tuple[int, str]:
    """Check the whole chain, and give its head: the last sequence number and its hash."""
    with store.read():
        last = store.value("SELECT max(sequence) FROM audit") or 0
        sequence, head = 0, b""
        while links := _links_after(store, sequence, 256):
            for link in links:
                # Release 0.1.0 kept just the latest entries, and sealed no gap before them.
                is_old_start = not head and link.fields.sequence == last + 1 - ENTRIES_KEPT
                if link.hash != _hash(store, link.previous_hash, link.fields):
                    raise _broken(link.fields.sequence, "it was changed")
                if not (is_old_start or _follows(store, link, head)):
                    raise _broken(link.fields.sequence - 1, "it, or one before it, was removed")
                sequence, head = link.fields.sequence, link.hash
    return last, head.hex()


def require_head(store: Store, sequence: int, head: str) -> None:
    """Refuse unless a head that was noted earlier is still in the chain. Verify the chain first."""
    found = store.value("SELECT hash FROM audit WHERE sequence = ?", sequence)
    if found is None and sequence < (store.value("SELECT max(sequence) FROM audit") or 0):
        message = f"entry {sequence} is older than the {ENTRIES_KEPT:,} of its kind that are kept"
        raise NotFound("audit_pruned", f"{message}; give a later head")
    if found is None or found.hex() != head:
        message = f"the audit log does not hold that head: entry {sequence} was removed or rewritten"
        raise Conflict("audit_broken", message)


def _prune(store: Store, newest: int) -> None:
    """Drop the oldest entry of the newest one's kind, if that kind now has too many."""
    [first] = _links_after(store, 0, 1)
    if first.fields.sequence == newest - ENTRIES_KEPT > 1 and first.gap_seal is None:
        _seal_gap(store, b"", first)
    found = store.row(
        "SELECT sequence, is_routine FROM audit INDEXED BY audit_by_kind"
        " WHERE is_routine = (SELECT is_routine FROM audit WHERE sequence = ?)"
        " ORDER BY sequence DESC LIMIT 1 OFFSET ?",
        newest,
        ENTRIES_KEPT,
    )
    if found is None:
        return
    sequence, is_routine = found
    before = (
        store.value("SELECT hash FROM audit WHERE sequence < ? ORDER BY sequence DESC LIMIT 1", sequence)
        or b""
    )
    oldest, following = _links_after(store, sequence - 1, 2)
    # Sealing over a break would hide it. Only once all changes up to it have aged out is it forgotten.
    is_sound = _follows(store, oldest, before) or not (before or is_routine)
    if is_sound and _follows(store, following, oldest.hash):
        _seal_gap(store, before, following)
    store.execute("DELETE FROM audit WHERE sequence = ?", sequence)
    store.execute("DELETE FROM audit_gaps WHERE sequence = ?", sequence)


def _links_after(store: Store, sequence: int, limit: int) -> list[_Link]:
    rows = store.rows(
        "SELECT previous_hash, hash, seal, sequence, at_ms, project, user, credential_id, address, action,"
        " subject, outcome, detail FROM audit LEFT JOIN audit_gaps USING (sequence)"
        " WHERE sequence > ? ORDER BY sequence LIMIT ?",
        sequence,
        limit,
    )
    return [_Link(_Fields(*fields), previous, own, seal) for previous, own, seal, *fields in rows]


def _follows(store: Store, link: _Link, hash_before: bytes) -> bool:
    """Whether nothing but pruned entries lay between this one and that with `hash_before` (or the start)."""
    return link.previous_hash == hash_before or link.gap_seal == _gap_seal(store, hash_before, link)


def _seal_gap(store: Store, hash_before: bytes, link: _Link) -> None:
    store.execute(
        "INSERT OR REPLACE INTO audit_gaps (sequence, seal) VALUES (?, ?)",
        link.fields.sequence,
        _gap_seal(store, hash_before, link),
    )


def _gap_seal(store: Store, hash_before: bytes, link: _Link) -> bytes:
    return bytes.fromhex(store.digest("audit gap", link.hash + hash_before))


def _hash(store: Store, previous_hash: bytes, fields: _Fields) -> bytes:
    return bytes.fromhex(store.digest("audit", previous_hash + msgspec.json.encode(fields)))


def _broken(sequence: int, cause: str) -> Refusal:
    return Conflict("audit_broken", f"the audit chain is broken at entry {sequence}: {cause}")


def _unavailable(error: apsw.Error) -> Refusal:
    message = f"nothing was done, because the audit log cannot be written: {describe_failure(error)}"
    return Unavailable("security_audit_unavailable", message)
