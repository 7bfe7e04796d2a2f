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
from edgeconsole.qinglong.jobs import BUNDLE
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions.commands import is_variable_name
from edgeconsole.tasks.secrets import accounts, details, vault

_MAX_NAME_BYTES = 128


class Part(Struct):
    secret: str
    value: str
    remark: str
    enabled: bool
    pinned: bool
    labels: list[str]
    id: int | None


class Variable(Struct):
    name: str
    # In joining order.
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
    """A variable that has a secret here is left alone: a renewed or removed cookie must not come back."""
    for variable in variables:
        if stored := accounts.of_variable(store, project, variable.path):
            here = [vault.reveal(store, project, part.name) for part in stored if part.enabled]
            variable.status = "unchanged" if here == variable.values else "kept"
        if variable.status == "kept":
            reason = "its secrets here differ, and were kept: change them with `edgeconsole secret set`"
            yield Skipped(None, reason, f"variable {variable.name}")


def store_new(variables: list[Variable], store: Store, caller: Caller) -> None:
    new = [(variable, part) for variable in variables if variable.status == "new" for part in variable.parts]
    if new:
        details.reserve_ids(store, caller.project, max(part.id or 0 for _, part in new))
    # Those with an id first, so that no other is given it.
    for variable, part in sorted(new, key=lambda each: each[1].id is None):
        accounts.add(
            store,
            caller,
            variable.path,
            part.value,
            remark=part.remark,
            enabled=part.enabled,
            pinned=part.pinned,
            labels=part.labels,
            wanted_id=part.id,
            name=part.secret,
        )
    for variable in variables:
        if variable.status != "new":
            _add_missing_remarks(variable, store, caller)


def _add_missing_remarks(variable: Variable, store: Store, caller: Caller) -> None:
    """Release 0.1.0 kept a remark only as a part of the secret's name, and none for a lone row."""
    remarks = {part.value: part.remark for part in variable.parts if part.remark}
    for stored in accounts.of_variable(store, caller.project, variable.path) if remarks else ():
        remark = remarks.get(vault.reveal(store, caller.project, stored.name))
        if remark and stored.remark in ("", _in_name(remark, 40)):
            accounts.edit(store, caller, stored.name, remark=remark)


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
    return Part(
        secret,
        "" if row.get("value") is None else str(row["value"]),
        one_line(str(row.get("remarks") or ""), accounts.MAX_REMARK_BYTES),
        enabled=not row.get("status"),
        pinned=bool(row.get("isPinned")),
        labels=labels[: accounts.MAX_LABELS],
        id=row["id"] if isinstance(row.get("id"), int) and 0 < row["id"] < 1 << 48 else None,
    )


def _in_name(remark: str, most_bytes: int) -> str:
    return one_line("-".join(remark.replace("/", " ").split()), most_bytes)
