"""The proof files that wait in the runtime folder, and the owner's answers to them."""

import os

import msgspec

from edgeconsole import validation
from edgeconsole.errors import NotFound
from edgeconsole.store import files
from edgeconsole.store.folder import Folder

DECLINED = b"declined"


class ProofFile(validation.Record):
    schema_version: int
    kind: str
    authorization_id: str
    request_digest: str
    expires_at_ms: int
    proof: str
    approval_code: str
    summary: str
    # The monotonic clock is shared by all processes, and unlike expiresAtMs it is never stepped.
    expires_at_monotonic: float


def proof_path(folder: Folder, authorization_id: str) -> str:
    return os.path.join(folder.presence, f"{authorization_id}.json")


def answer_path(folder: Folder, authorization_id: str) -> str:
    return os.path.join(folder.presence, f"{authorization_id}.answer")


def pending(folder: Folder, now_monotonic: float) -> list[ProofFile]:
    """The unanswered requests, oldest first."""
    found = []
    for name in os.listdir(folder.presence) if folder.is_served() and os.path.isdir(folder.presence) else ():
        if name.endswith(".json"):
            try:
                proof = msgspec.json.decode(
                    files.read_bytes(os.path.join(folder.presence, name)), type=ProofFile
                )
            except (FileNotFoundError, msgspec.DecodeError):
                continue
            is_answered = os.path.exists(answer_path(folder, proof.authorization_id))
            if proof.expires_at_monotonic > now_monotonic and not is_answered:
                found.append(proof)
    return sorted(found, key=lambda proof: proof.expires_at_monotonic)


def find(folder: Folder, code: str, now_monotonic: float) -> ProofFile:
    for proof in pending(folder, now_monotonic):
        if proof.approval_code == code.strip().upper():
            return proof
    message = "no request is waiting under that code: it is mistyped, answered or expired (ask again)"
    raise NotFound("approval_not_found", message)


def answer(folder: Folder, proof: ProofFile, *, approved: bool) -> None:
    """A yes holds the proof, so someone who can create files here but not read them cannot approve."""
    content = proof.proof.encode() if approved else DECLINED
    files.replace_file(answer_path(folder, proof.authorization_id), content, durable=False)


def remove_all(folder: Folder) -> None:
    if os.path.isdir(folder.presence) and not os.path.islink(folder.presence):
        for name in os.listdir(folder.presence):
            files.remove(os.path.join(folder.presence, name))
