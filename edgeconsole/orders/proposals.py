"""What a searching device sends in: screenshots, and then its one batch of candidates."""

import hashlib

import msgspec
from msgspec import Struct

from edgeconsole import validation
from edgeconsole.errors import Conflict, Unacceptable
from edgeconsole.orders import cases, devices, evidence, executions, history, work
from edgeconsole.orders.cases import Case
from edgeconsole.orders.inputs import Batch, Candidate
from edgeconsole.orders.records import Facts, Fingerprints, Observation, PurchaseStatus
from edgeconsole.store.database import Store


class Uploaded(Struct):
    sha256: str


class Proposed(Struct):
    task_status: PurchaseStatus
    task_version: int
    candidate_keys: list[str]


def upload(store: Store, device_id: str, execution_id: str, image: bytes) -> Uploaded:
    extension, sha256 = evidence.extension_of(image), hashlib.sha256(image).hexdigest()

    def require_wanted(case: Case) -> None:
        if not evidence.was_uploaded(store, execution_id, sha256):
            _require_searching(case)

    if evidence.lacks_disk_space(store, sha256, len(image)):
        # The file is written before its record, so others must first leave the disk in a commit of their own.
        with work.changing(store, device_id, execution_id) as (case, _):
            require_wanted(case)
            dropped = evidence.make_room(store, len(image))
        evidence.remove_files(dropped)
    with work.changing(store, device_id, execution_id) as (case, _):
        require_wanted(case)
        dropped = evidence.keep(store, execution_id, sha256, extension, image)
    evidence.remove_files(dropped)
    return Uploaded(sha256)


def propose(store: Store, device_id: str, execution_id: str, batch: Batch) -> Proposed:
    batch.check()
    with work.changing(store, device_id, execution_id) as (case, now_ms):
        purchase = case.purchase
        cases.require_content(purchase, batch.task_content_sha256)
        observations = [
            _observe(store, execution_id, ordinal, candidate)
            for ordinal, candidate in enumerate(batch.candidates, 1)
        ]
        if observations and observations != history.observations(store, case):
            _require_searching(case)
            _require_screenshots(store, execution_id, batch)
            for observation in observations:
                store.execute(
                    "INSERT INTO observations (purchase_id, execution_id, ordinal, record)"
                    " VALUES (?, ?, ?, ?)",
                    purchase.id,
                    execution_id,
                    observation.ordinal,
                    msgspec.json.encode(observation),
                )
            purchase.status = "WAITING_CONFIRMATION"
            case.execution.expires_at_ms = now_ms + executions.WAITING_MS
            facts: Facts = {"execution_id": execution_id, "candidates": len(observations)}
            cases.change(store, case, "CANDIDATES_READY", devices.actor(device_id), now_ms, facts)
        return Proposed(purchase.status, purchase.version, [seen.candidate_key for seen in observations])


def _require_searching(case: Case) -> None:
    executions.require_live(case)
    if case.purchase.status != "RUNNING":
        raise work.already_saved()
    if case.purchase.cancel_requested:
        raise Conflict("cancel_requested", "someone asked to cancel this purchase; finish as CANCELED")


def _require_screenshots(store: Store, execution_id: str, batch: Batch) -> None:
    for index, candidate in enumerate(batch.candidates):
        for name in ("detail_evidence_sha256", "specification_evidence_sha256"):
            sha256 = getattr(candidate.fingerprints, name)
            if sha256 is not None and not evidence.was_uploaded(store, execution_id, sha256):
                field = f"candidates[{index}].fingerprints.{name}"
                message = f"{field} names no screenshot of this execution; upload it first"
                raise Unacceptable("unknown_evidence", message, field=field)


def _observe(store: Store, execution_id: str, ordinal: int, candidate: Candidate) -> Observation:
    prints = msgspec.structs.astuple(candidate.fingerprints)
    return validation.extend(
        candidate,
        Observation,
        candidate_key=store.digest("candidate key", msgspec.json.encode([execution_id, ordinal, *prints])),
        execution_id=execution_id,
        ordinal=ordinal,
        identity_complete=None not in prints,
        fingerprints=Fingerprints(*prints),
    )
