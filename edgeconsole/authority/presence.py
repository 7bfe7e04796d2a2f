"""Proofs of local presence: one request, one proof, one use. Only their hashes stay in memory."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar
from weakref import WeakValueDictionary

import msgspec

from edgeconsole import clock, ids, validation
from edgeconsole.authority import approvals, audit, idempotency
from edgeconsole.authority.access import Caller
from edgeconsole.authority.idempotency import IdempotencyKey, Replay
from edgeconsole.errors import Conflict, ProofRequired, Refusal, Unauthenticated, Unavailable
from edgeconsole.store import files
from edgeconsole.store.database import Store, describe_failure
from edgeconsole.text import visible

Result = TypeVar("Result")

LIFETIME_SECONDS = 120
# No 0/O, 1/I/L, 2/Z, 5/S, 8/B or U/V, since people copy the code by eye.
_CODE_ALPHABET = "34679ACDEFGHJKMNPQRTWXY"


class _Challenge(msgspec.Struct):
    caller: Caller
    request_digest: str
    proof_digest: str
    ticket_digest: str
    code_digest: str
    deadline: float


class Presence:
    def __init__(self, store: Store, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._store = store
        self._folder = store.folder
        self._monotonic = monotonic
        self._pending: dict[str, _Challenge] = {}
        # Approved work that has yet to finish, by its idempotency key. An entry goes with its work.
        self.under_way: WeakValueDictionary[object, Iterator[object]] = WeakValueDictionary()

    def demand(self, caller: Caller, request: object, shown: str, summary: list[str]) -> None:
        """Spend the proof or ticket in `shown`, or else refuse, with a new challenge if there was none."""
        self.drop_expired()
        binding = (caller.credential_id, caller.credential_version, caller.user, request)
        request_digest = self._digest(validation.canonical_json(binding))
        if not shown:
            raise self._challenge(caller, request_digest, summary)
        authorization_id = shown[5:41]
        challenge = self._pending.get(authorization_id)
        digest = self._digest(shown.encode())
        if (
            challenge is None
            or challenge.request_digest != request_digest
            or digest not in (challenge.proof_digest, challenge.ticket_digest)
        ):
            raise _rejected("the proof is unknown, expired, used, or for another request; ask for a new one")
        answer = self._answer(authorization_id)
        if answer == approvals.DECLINED:
            self._drop(authorization_id)
            raise _rejected("the owner declined this request", reason="declined")
        if challenge.proof_digest not in (digest, self._digest(answer)):
            message = "not approved yet: run `edgeconsole approve CODE` on the box, then send this again"
            raise ProofRequired("local_presence_pending", message)
        self._drop(authorization_id)

    def answer(self, approver: Caller, code: str, request_digest: str, *, approved: bool) -> None:
        """A yes or no from LuCI to the request that it has shown."""
        approver.require_presence()
        waiting = approvals.find(self._folder, code, self._monotonic())
        challenge = self._pending.get(waiting.authorization_id)
        if challenge is None or challenge.request_digest != request_digest:
            raise Conflict("approval_changed", "that code is another request's now; look at it again")
        asker = challenge.caller
        # For their own request, the change's entry names them.
        if asker.credential_id != approver.credential_id:
            with self._store.write():
                audit.record(
                    self._store,
                    msgspec.structs.replace(approver, project=asker.project),
                    "request.approve" if approved else "request.decline",
                    waiting.authorization_id,
                    f"for {asker.user}",
                )
        approvals.answer(self._folder, waiting, approved=approved)

    def release(self, caller: Caller, authorization_id: str, shown: str) -> None:
        self.drop_expired()
        challenge = self._pending.get(authorization_id)
        if (
            challenge is None
            or challenge.caller.credential_id != caller.credential_id
            or self._digest(shown.encode()) not in (challenge.ticket_digest, challenge.proof_digest)
        ):
            raise _rejected("send the ticket of that pending request in x-qinglong-local-presence")
        self._drop(authorization_id)

    def live_until(self) -> float:
        """The monotonic time at which the last pending challenge ends."""
        return max((challenge.deadline for challenge in self._pending.values()), default=0.0)

    def drop_expired(self) -> None:
        now = self._monotonic()
        for authorization_id in [key for key, found in self._pending.items() if found.deadline <= now]:
            self._drop(authorization_id)

    def close(self) -> None:
        for authorization_id in list(self._pending):
            self._drop(authorization_id)

    def _challenge(self, caller: Caller, request_digest: str, summary: list[str]) -> Refusal:
        if len(self._pending) >= self._store.profile.pending_proofs:
            message = "too many requests are waiting for approval; answer or cancel one, or wait two minutes"
            return Unavailable("local_presence_unavailable", message, reason="too_many")
        authorization_id = ids.new_uuid()
        ticket = f"ql3t_{authorization_id}_{ids.new_secret()}"
        credential = "signed in to LuCI" if caller.is_from_luci else f"token {caller.credential_id}"
        asker = f"{caller.user} ({credential}, from {caller.address}, project {caller.project})"
        file = approvals.ProofFile(
            schema_version=1,
            kind="qinglong3-local-presence-proof",
            authorization_id=authorization_id,
            request_digest=request_digest,
            expires_at_ms=clock.now_ms() + LIFETIME_SECONDS * 1000,
            proof=f"ql3p_{authorization_id}_{ids.new_secret()}",
            approval_code=self._new_code(),
            summary="\n".join(map(visible, [f"{asker} asks to:", *summary])),
            expires_at_monotonic=self._monotonic() + LIFETIME_SECONDS,
        )
        self._write(file)
        self._pending[authorization_id] = _Challenge(
            caller,
            request_digest,
            self._digest(file.proof.encode()),
            self._digest(ticket.encode()),
            self._digest(file.approval_code.encode()),
            file.expires_at_monotonic,
        )
        return ProofRequired(
            "local_presence_required",
            f"run `edgeconsole approve {file.approval_code}` on the box, then repeat this request "
            "with the ticket in x-qinglong-local-presence",
            authorizationId=authorization_id,
            requestDigest=request_digest,
            expiresAtMs=file.expires_at_ms,
            expiresInMs=LIFETIME_SECONDS * 1000,
            proofFileName=f"{authorization_id}.json",
            approvalCode=file.approval_code,
            ticket=ticket,
        )

    def _new_code(self) -> str:
        taken = {challenge.code_digest for challenge in self._pending.values()}
        while True:
            code = "".join(
                _CODE_ALPHABET[int.from_bytes(os.urandom(4)) % len(_CODE_ALPHABET)] for _ in range(6)
            )
            if self._digest(code.encode()) not in taken:
                return code

    def _write(self, file: approvals.ProofFile) -> None:
        try:
            for path in (self._folder.runtime, self._folder.presence):
                os.makedirs(path, 0o700, exist_ok=True)
                files.require_private_folder(path)
            path = approvals.proof_path(self._folder, file.authorization_id)
            files.replace_file(path, msgspec.json.encode(file) + b"\n", durable=False)
        except (OSError, Refusal) as error:
            reason = describe_failure(error) if isinstance(error, OSError) else error.message
            message = f"the proof file cannot be written in the runtime folder: {reason}"
            raise Unavailable("local_presence_unavailable", message, reason="unwritable") from None

    def _answer(self, authorization_id: str) -> bytes:
        try:
            return files.read_bytes(approvals.answer_path(self._folder, authorization_id))
        except FileNotFoundError:
            return b""

    def _drop(self, authorization_id: str) -> None:
        del self._pending[authorization_id]
        # The proof is dead once its hash is gone, even if a read-only folder keeps the file.
        with suppress(OSError):
            files.remove(approvals.proof_path(self._folder, authorization_id))
            files.remove(approvals.answer_path(self._folder, authorization_id))

    def _digest(self, content: bytes) -> str:
        return self._store.digest("presence", content)


class Approval(msgspec.Struct):
    """One request that needs the owner's approval, with the proof or ticket that it shows, if any."""

    store: Store
    presence: Presence
    caller: Caller
    # JSON data that holds everything which the proof must be bound to.
    request: object
    shown: str
    key: IdempotencyKey | None

    def demand(self, summary: list[str]) -> None:
        """Spend the proof, or else refuse, and show the owner `summary`."""
        self.presence.demand(self.caller, self.request, self.shown, summary)

    def change(
        self, permission: str, check: Callable[[], list[str]], act: Callable[[], Result]
    ) -> Result | Replay:
        """The steps of every approved change."""
        return self.obtain(permission, check) or idempotency.once(self.store, self.key, act)

    def change_in_steps(
        self, permission: str, check: Callable[[], list[str]], steps: Iterator[Result]
    ) -> Iterator[Result] | Replay:
        """For long work, whose last step must itself keep the result with `idempotency.once`."""
        name = self.key and (self.key.scope, self.key.value)
        if name in self.presence.under_way:
            raise Conflict(
                "request_in_progress", "this request is still being carried out; send it again soon"
            )
        if replay := self.obtain(permission, check):
            return replay
        if name:
            self.presence.under_way[name] = steps
        return steps

    def obtain(self, permission: str, check: Callable[[], list[str]]) -> Replay | None:
        """Spend the proof. A change that was made already needs none, and gets its first result.

        `check` refuses what the change would, so that the owner is not asked in vain. It gives the summary.
        """
        self.caller.require(permission)
        if replay := idempotency.replay_of(self.store, self.key):
            return replay
        summary = check()
        idempotency.require_unused(self.store, self.key)
        self.demand(summary)
        return None


def _rejected(message: str, reason: str = "unknown") -> Refusal:
    return Unauthenticated("local_presence_rejected", message, reason=reason)
