"""Opening the sealed secrets of the plan. PyNaCl is costly, so only a run with secrets loads this."""

from __future__ import annotations

from nacl.exceptions import CryptoError
from nacl.secret import Aead

from edgeconsole.runner.plan import Plan
from edgeconsole.runner.records import Job
from edgeconsole.store.keys import derive


def reveal_all(job: Job, plan: Plan, master_key: bytes) -> dict[str, list[str]]:
    """Each secret variable, with its parts in joining order. Raises LookupError if one cannot be had."""
    cipher = Aead(derive(master_key, "secrets"))

    def reveal(name: str, version: int) -> str:
        versions = plan.entry("secret", job.project, name) or {}
        sealed, context = versions[version or max(versions, default=0)]
        try:
            return cipher.decrypt(sealed, context).decode()
        except CryptoError:
            raise LookupError(name) from None

    variables: dict[str, list[str]] = {}
    if job.bundle:
        for name in plan.secret_names(job.project, job.bundle):
            variables.setdefault(name.removeprefix(job.bundle).partition("/")[0], []).append(reveal(name, 0))
        if not variables:
            raise LookupError(job.bundle)
    return variables | {variable: [reveal(name, version)] for variable, name, version in job.secrets}
