"""Accounts: the parts of a bundle's variable, each with a remark and a switch."""

from collections.abc import Sequence
from itertools import count

from msgspec.structs import replace

from edgeconsole import validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Invalid
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands
from edgeconsole.tasks.schedules import plan_file
from edgeconsole.tasks.secrets import details, vault
from edgeconsole.tasks.secrets.details import QINGLONG_BUNDLE, Details

MAX_ACCOUNTS = 1000
MAX_REMARK_BYTES = 512
MAX_LABELS, MAX_LABEL_BYTES = 16, 64


def listing(store: Store, project: str, path: str) -> list[vault.Secret]:
    """All secrets, or those of one bundle or variable, with each variable's accounts in joining order."""
    found = [
        secret
        for secret in vault.page(store, project, "", -1)
        if not path or any(f"{name}/".startswith(f"{path}/") for name in (secret.name, secret.variable))
    ]
    return sorted(found, key=lambda secret: (secret.variable or secret.name, secret.order, secret.name))


def of_variable(store: Store, project: str, variable: str) -> list[Details]:
    """The accounts of BUNDLE/VARIABLE in joining order, with those that are off."""
    parts = [part for path in _paths_of(variable) for part in details.under(store, project, path)]
    found = [part for part in parts if part.variable == variable]
    return sorted(found, key=lambda part: (part.order, part.name))


def check_add(store: Store, project: str, variable: str, value: str, remark: str = "") -> str:
    """Give the name that the account would get."""
    name = _next_name(store, project, variable)
    check_remark(remark)
    vault.check_put(store, project, name, value, 0)
    return name


def add(
    store: Store,
    caller: Caller,
    variable: str,
    value: str,
    *,
    remark: str = "",
    enabled: bool = True,
    pinned: bool = False,
    labels: Sequence[str] = (),
    is_setting: bool | None = None,
    wanted_id: int | None = None,
    name: str | None = None,
) -> Details:
    """Store the last account of BUNDLE/VARIABLE. It is named by a number, unless `name` is given."""
    project = caller.project
    check_remark(remark)
    _check_labels(labels)
    with access.change(store, caller, "secret.manage", vault.CONFLICT):
        name = name or _next_name(store, project, variable)
        part = details.for_new_secret(store, project, name, wanted_id)
        part = replace(part, remark=remark, enabled=enabled, pinned=pinned, labels=list(labels))
        part.position = _last_position(store, project, variable) + 1
        details.save(store, project, part)
        vault.put(store, caller, name, value, 0, is_setting=is_setting)
        return vault.details_of(store, project, name)


def check_remark(remark: str) -> None:
    if len(remark.encode()) > MAX_REMARK_BYTES:
        raise Invalid(
            "remark", f"must be at most {MAX_REMARK_BYTES} bytes", reason="range", max=MAX_REMARK_BYTES
        )
    if remark:
        validation.check_text("remark", remark, MAX_REMARK_BYTES)


def edit(
    store: Store,
    caller: Caller,
    name: str,
    *,
    remark: str | None = None,
    is_setting: bool | None = None,
    pinned: bool | None = None,
    labels: list[str] | None = None,
) -> Details:
    """Change what is given. If that is how it stands already, nothing is written."""
    given = {"remark": remark, "is_setting": is_setting, "pinned": pinned, "labels": labels}
    check_remark(remark or "")
    _check_labels(labels or ())
    with access.change(store, caller, "secret.manage", vault.CONFLICT):
        part = vault.details_of(store, caller.project, name)
        changes = {key: value for key, value in given.items() if value not in (None, getattr(part, key))}
        if changes:
            part = replace(part, **changes)
            _save(store, caller.project, part)
            audit.record(store, caller, "secret.edit", name, ", ".join(changes))
    return part


def check_switch(store: Store, caller: Caller, name: str, enabled: bool) -> Details:
    part = vault.details_of(store, caller.project, name)
    if "/" not in name:
        problem = f"{name!r} is in no bundle, and only a bundle's secrets have a switch"
        raise Invalid("name", problem, reason="no_switch")
    if part.enabled and not enabled:
        vault.require_not_named(store, caller, name)
    elif enabled and not (part.enabled or part.is_parked):
        vault.check_room(store, caller.project, name, part.value_bytes)
    return part


def switch(store: Store, caller: Caller, name: str, enabled: bool) -> Details:
    """An account that is off keeps its value and its place, and no task gets it."""
    with access.change(store, caller, "secret.manage", vault.CONFLICT):
        part = check_switch(store, caller, name, enabled)
        if part.enabled == enabled:
            return part
        if part.is_parked:
            part = move_to_variable(store, caller, name, part.variable)
            check_switch(store, caller, part.name, enabled)
        part.enabled = enabled
        _save(store, caller.project, part)
        audit.record(store, caller, "secret.enable" if enabled else "secret.disable", part.name)
    return part


def move_to_variable(store: Store, caller: Caller, name: str, variable: str) -> Details:
    """It becomes the last account there, under a new name, and keeps its id."""
    with access.change(store, caller, "secret.manage", vault.CONFLICT):
        part, value = vault.details_of(store, caller.project, name), vault.reveal(store, caller.project, name)
        vault.delete(store, caller, name)
        return add(
            store,
            caller,
            variable,
            value,
            remark=part.remark,
            enabled=part.enabled,
            pinned=part.pinned,
            labels=part.labels,
            is_setting=part.is_setting,
            wanted_id=part.id,
        )


def move_to_place(store: Store, caller: Caller, name: str, index: int) -> None:
    """`index` counts the accounts of its variable from 0. Pinned ones stay ahead of the others."""
    project = caller.project
    with access.change(store, caller, "secret.manage", vault.CONFLICT):
        moved = vault.details_of(store, project, name)
        before = of_variable(store, project, moved.variable)
        after = [part for part in before if part != moved]
        after.insert(min(max(0, index), len(after)), moved)
        if after == before:
            return
        for position, part in enumerate(after, 1):
            if part.position != position:
                _save(store, project, replace(part, position=position))
        audit.record(store, caller, "secret.edit", name, "position")


def move_to_number(store: Store, caller: Caller, name: str, number: int) -> None:
    """`number` counts from 1, and only the accounts that are on, as a task gets them."""
    moved = vault.details_of(store, caller.project, name)
    others = [part for part in of_variable(store, caller.project, moved.variable) if part != moved]
    if "/" not in name or not others:
        raise Invalid("", f"{name!r} is not one of several accounts, so it has no place to change")
    places = [index for index, part in enumerate(others) if part.enabled]
    move_to_place(store, caller, name, places[number - 1] if number <= len(places) else len(others))


def _save(store: Store, project: str, part: Details) -> None:
    details.save(store, project, part)
    plan_file.touch(store, "secret", project, part.name)


def _last_position(store: Store, project: str, variable: str) -> int:
    return max(details.totals(store, project, path).last_position for path in _paths_of(variable))


def _paths_of(variable: str) -> list[str]:
    if variable.startswith(QINGLONG_BUNDLE):
        return [variable, details.PARKED + variable.removeprefix(QINGLONG_BUNDLE)]
    return [variable]


def _next_name(store: Store, project: str, variable: str) -> str:
    bundle, _, word = variable.partition("/")
    if not bundle or not commands.is_variable_name(word):
        problem = f"{variable[:128]!r} must be a bundle and a variable, such as qinglong/COOKIE"
        raise Invalid("name", problem, reason="not_a_variable")
    stored = sum(details.totals(store, project, path).count for path in _paths_of(variable))
    if stored >= MAX_ACCOUNTS:
        problem = f"{variable} has {MAX_ACCOUNTS} accounts, which is the most; delete one first"
        raise Invalid("name", problem, reason="too_many", max=MAX_ACCOUNTS)
    first = max(stored, details.highest_used(store, project, variable)) + 1
    names = (f"{variable}/{number:02}" for number in count(first))
    # An imported name may have a remark after its number, as in 02-ben. '.' is the character after '-'.
    return next(name for name in names if not details.between(store, project, name, f"{name}."))


def _check_labels(labels: Sequence[str]) -> None:
    if len(labels) > MAX_LABELS:
        raise Invalid("labels", f"must be at most {MAX_LABELS}", reason="too_many", max=MAX_LABELS)
    for label in labels:
        validation.check_text("labels", label, MAX_LABEL_BYTES)
