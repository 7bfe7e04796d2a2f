"""Catching a person's slips in a secret's name or value."""

from edgeconsole.errors import Invalid
from edgeconsole.store.database import Store
from edgeconsole.tasks.secrets import details, refs, vault
from edgeconsole.tasks.secrets.details import QINGLONG_BUNDLE


def full_name(store: Store, project: str, name: str) -> str:
    """COOKIE/02 stands for COOKIE/02-ben, since an imported name may be hard to type."""
    if name.rpartition("/")[2].isdecimal() and name.startswith((QINGLONG_BUNDLE, details.PARKED)):
        # '.' is the character after '-'.
        found = details.between(store, project, name, f"{name}.")
        if len(found) == 1:
            return found[0].name
    return name


def as_typed(store: Store, project: str, name: str, value: str) -> str:
    check_typed_name(store, project, name)
    return tidied(value)


def tidied(value: str) -> str:
    """The rule for what a person enters, in the page or the command line. Programs store exact values."""
    value = value.removeprefix("\N{BYTE ORDER MARK}").removesuffix("\n").removesuffix("\r")
    # `failing-command | edgeconsole secret set NAME` must not wipe out a working value.
    if not value:
        raise Invalid("plaintext", "is empty, so nothing was stored", reason="empty")
    return value


def check_typed_name(store: Store, project: str, name: str) -> None:
    """Refuse a new name that was probably meant to be another. One that is stored can always be renewed."""
    refs.check_name("name", name)
    if vault.current_version(store, project, name):
        return
    if any(part != part.strip() for part in name.split("/")):
        raise Invalid("name", f"{name!r} starts or ends with a space; leave that out", reason="padded")
    if not name.isprintable():
        raise Invalid("name", f"{name!r} holds an invisible character; type it again", reason="invisible")
    parts = [part.name for part in details.under(store, project, name)]
    if parts and "/" in name:
        advice = f"set one of {vault.listed(parts)}, or add an account with `edgeconsole secret add`"
        problem = f"{name!r} is stored in parts, to which this would add one; {advice}"
        raise Invalid("name", problem, reason="has_parts", parts=parts[: vault.MAX_LISTED])
    appearance, account = _appearance(name), _numbered_account(name)
    for other in details.names(store, project):
        if _appearance(other) == appearance:
            problem = f"{name!r} looks like the stored secret {other!a}; use that name, or a different one"
            raise Invalid("name", problem, reason="look_alike", name=other)
        # As one more account, COOKIE/2 would leave the stale cookie of COOKIE/02-ben in use.
        if account and _numbered_account(other) == account:
            problem = f"{name!r} has the number of the account {other!r}; use that name"
            raise Invalid("name", problem, reason="look_alike", name=other)


def _numbered_account(name: str) -> tuple[str, int] | None:
    if not name.startswith(QINGLONG_BUNDLE):
        return None
    # A variable's only account is imported under the variable's own name.
    return (name, 1) if name.count("/") == 1 else details.number_in(name)


def _appearance(name: str) -> str:
    if name.isascii():
        return " ".join(name.split())
    from unicodedata import normalize

    return " ".join("".join(filter(str.isprintable, normalize("NFKC", name))).split())
