"""QingLong's variables as accounts: one secret for each row, which the bundle joins as QingLong did."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from edgeconsole.authority.access import Caller
from edgeconsole.errors import Invalid
from edgeconsole.importers.preview import Skipped, one_line
from edgeconsole.importers.qinglong.database import Row
from edgeconsole.importers.qinglong.panel import json_column
from edgeconsole.importers.storing import audited
from edgeconsole.qinglong.jobs import BUNDLE
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions.commands import is_variable_name
from edgeconsole.tasks.secrets import accounts, details, settings, vault

_MAX_NAME_BYTES = 128


class Part(Struct):
    secret: str
    value: str
    remark: str
    enabled: bool
    pinned: bool
    labels: list[str]
    # It is not masked in logs.
    is_setting: bool
    id: int | None


class Variable(Struct):
    name: str
    # In joining order. Unless the variable is new, `compare` puts the stored ones here.
    parts: list[Part]
    # new, unchanged, or kept (the stored secrets differ, and stay).
    status: str = "new"

    @property
    def path(self) -> str:
        return f"{BUNDLE}/{self.name}"

    @property
    def values(self) -> list[str]:
        """Those that a job gets."""
        return [part.value for part in self.parts if part.enabled]


def names_in_use(rows: list[Row]) -> set[str]:
    return {str(row.get("name")) for row in rows if not row.get("status")}


def preview_variables(rows: list[Row], from_config: dict[str, str]) -> tuple[list[Variable], list[Skipped]]:
    """The panel's own rows outrank `from_config`."""
    groups: dict[str, list[Row]] = {}
    for row in sorted(rows, key=_joining_order):
        groups.setdefault(str(row.get("name") or ""), []).append(row)
    for name in from_config.keys() - names_in_use(rows):
        groups.setdefault(name, []).append({"value": from_config[name]})

    variables, skipped = [], []
    for name, group in sorted(groups.items()):
        variable = Variable(name, _parts(f"{BUNDLE}/{name}", group))
        # All its rows or none: without one of them, the accounts after it would get other numbers.
        if fault := _fault(variable):
            skipped.append(Skipped(None, fault, f"variable {name}"))
        else:
            variables.append(variable)
    return variables, skipped


def compare(variables: list[Variable], store: Store, project: str) -> Iterator[Skipped]:
    """A variable that is or was here is left alone: a renewed or removed cookie must not come back."""
    deleted = {"/".join(name.split("/")[:2]) for name in audited(store, project, "secret.delete")}
    edited = audited(store, project, "secret.edit")
    for variable in variables:
        stored = accounts.of_variable(store, project, variable.path)
        if (
            not stored
            and variable.path not in deleted
            and not details.highest_used(store, project, variable.path)
        ):
            continue
        values = [vault.reveal(store, project, each.name) for each in stored]
        is_same = [
            value for value, each in zip(values, stored, strict=True) if each.enabled
        ] == variable.values
        variable.status = "unchanged" if stored and is_same else "kept"
        remarks = {part.value: part.remark for part in variable.parts}
        variable.parts = [
            _as_stored(each, value, remarks.get(value) if each.name not in edited else None)
            for each, value in zip(stored, values, strict=True)
        ]
        if variable.status == "kept":
            reason = (
                "its secrets here differ, and were kept: change them with `edgeconsole secret set`"
                if stored
                else "it was deleted here, and stays so: `edgeconsole secret add` stores an account"
            )
            yield Skipped(None, reason, f"variable {variable.name}")


def store_all(variables: list[Variable], store: Store, caller: Caller) -> None:
    """After `compare`."""
    for variable in variables:
        for part in variable.parts:
            if variable.status != "new":
                accounts.edit(store, caller, part.secret, remark=part.remark, is_setting=part.is_setting)
                continue
            accounts.add(
                store,
                caller,
                variable.path,
                part.value,
                remark=part.remark,
                enabled=part.enabled,
                pinned=part.pinned,
                labels=part.labels,
                is_setting=part.is_setting,
                wanted_id=part.id,
                name=part.secret,
            )


def _as_stored(stored: details.Details, value: str, panels_remark: str | None) -> Part:
    """With a `panels_remark`, the account is still as it was imported.

    Release 0.1.0 kept a remark only within a secret's name, and masked every value.
    """
    remark, is_setting = stored.remark, stored.is_setting
    if panels_remark is not None:
        remark = panels_remark if remark in ("", _in_name(panels_remark, 40)) else remark
        is_setting |= settings.looks_like_one(stored.name, value)
    return Part(
        stored.name, value, remark, stored.enabled, stored.pinned, stored.labels, is_setting, stored.id
    )


def _fault(variable: Variable) -> str | None:
    if not is_variable_name(variable.name):
        return "a variable cannot have this name: use letters, digits and _"
    if len(variable.parts) > accounts.MAX_ACCOUNTS:
        return f"it has over {accounts.MAX_ACCOUNTS:,} rows"
    try:
        for part in variable.parts:
            vault.check_shape(part.secret, part.value)
    except Invalid as invalid:
        return f"a secret's {'name' if invalid.field == 'name' else 'value'} {invalid.problem}"
    if len(f"{variable.name}={'&'.join(variable.values)}".encode()) >= vault.MAX_VARIABLE_BYTES:
        return "its rows join to over 128 KiB, which no program can be given"
    return None


def _joining_order(row: Row) -> tuple[bool, bool, float, str]:
    position = row.get("position")
    known = isinstance(position, int | float)
    return (
        not row.get("isPinned"),
        not known,
        -row["position"] if known else 0,
        str(row.get("createdAt") or ""),
    )


def _parts(path: str, rows: list[Row]) -> list[Part]:
    parts = [_part(path, row) for row in rows]
    if len(parts) > 1:
        width = max(2, len(str(len(parts))))
        # Those that are off come last, so that the others have the numbers that `desi` knows them by.
        for number, part in enumerate(sorted(parts, key=lambda part: not part.enabled), 1):
            name = f"{path}/{number:0{width}}"
            remark = _in_name(part.remark, max(0, min(40, _MAX_NAME_BYTES - len(name) - 1)))
            part.secret = f"{name}-{remark}" if remark else name
    return parts


def _part(secret: str, row: Row) -> Part:
    labels: list[Any] = []
    with suppress(ValueError):
        labels = json_column(row, "labels", list[Any]) or []
    labels = [text for label in labels if (text := one_line(str(label), accounts.MAX_LABEL_BYTES))]
    value = "" if row.get("value") is None else str(row["value"])
    return Part(
        secret,
        value,
        one_line(str(row.get("remarks") or ""), accounts.MAX_REMARK_BYTES),
        enabled=not row.get("status"),
        pinned=bool(row.get("isPinned")),
        labels=labels[: accounts.MAX_LABELS],
        is_setting=settings.looks_like_one(secret, value),
        id=row["id"] if isinstance(row.get("id"), int) else None,
    )


def _in_name(remark: str, most_bytes: int) -> str:
    return one_line("-".join(remark.replace("/", " ").split()), most_bytes)
