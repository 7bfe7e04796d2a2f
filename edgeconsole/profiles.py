"""The limits that depend on the size of the box."""

from msgspec import Struct

from edgeconsole.errors import BadInput

MIB = 1 << 20


class Profile(Struct, frozen=True, kw_only=True):
    name: str
    lease_slots: int
    pending_proofs: int
    connections: int
    runs_kept_per_task: int
    small_page: int
    log_read_bytes: int
    log_head_bytes: int
    all_logs_bytes: int
    evidence_bytes: int


PROFILES = {
    "edge": Profile(
        name="edge",
        lease_slots=8,
        pending_proofs=8,
        connections=32,
        runs_kept_per_task=50,
        small_page=16,
        log_read_bytes=16384,
        log_head_bytes=MIB,
        all_logs_bytes=8 * MIB,
        evidence_bytes=32 * MIB,
    ),
    "standalone": Profile(
        name="standalone",
        lease_slots=32,
        pending_proofs=32,
        connections=128,
        runs_kept_per_task=200,
        small_page=32,
        log_read_bytes=32768,
        log_head_bytes=64 * MIB,
        all_logs_bytes=1024 * MIB,
        evidence_bytes=512 * MIB,
    ),
}


def profile_named(name: str) -> Profile:
    if name in PROFILES:
        return PROFILES[name]
    reason = (
        "the cluster profile is refused: a proof of local presence means nothing on another node. "
        "Move work that outgrows one box with `edgeconsole export kubernetes`"
        if name == "cluster"
        else f"there is no profile {name!r}; choose edge or standalone"
    )
    raise BadInput("invalid_profile", reason)
