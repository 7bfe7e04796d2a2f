"""Opening the sealed secrets of the plan. PyNaCl is costly, so only a run with secrets loads this."""

from __future__ import annotations

from nacl.exceptions import CryptoError
from nacl.secret import Aead

from edgeconsole.runner.plan import Plan
from edgeconsole.runner.records import Job
from edgeconsole.store.keys import derive

# Its place in its variable, its name, its value, and whether it is a setting.
_Part = tuple[int, str, str, bool]


def reveal_all(job: Job, plan: Plan, master_key: bytes) -> tuple[dict[str, str], list[str]]:
    """The secret variables, and the values to mask. Raises LookupError if a secret cannot be had."""
    cipher = Aead(derive(master_key, "secrets"))

    def reveal(name: str, version: int) -> _Part:
        entry = plan.entry("secret", job.project, name)
        if entry is None:
            raise LookupError(name)
        place, is_setting, versions = entry
        sealed, context = versions[version or max(versions)]
        try:
            return place, name, cipher.decrypt(sealed, context).decode(), is_setting
        except CryptoError:
            raise LookupError(name) from None

    parts: dict[str, list[_Part]] = {}
    for name in plan.secret_names(job.project, job.bundle) if job.bundle else ():
        parts.setdefault(name.removeprefix(job.bundle).partition("/")[0], []).append(reveal(name, 0))
    parts |= {variable: [reveal(name, version)] for variable, name, version in job.secrets}
    variables = {name: "&".join(value for _, _, value, _ in sorted(each)) for name, each in parts.items()}
    hidden = [value for each in parts.values() for _, _, value, is_setting in each if not is_setting]
    return variables, hidden
