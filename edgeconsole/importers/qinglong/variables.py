"""QingLong's variables as secrets: one for each row, named so that a bundle joins them as QingLong did."""

from msgspec import Struct

from edgeconsole.errors import Invalid
from edgeconsole.importers.preview import Skipped, one_line
from edgeconsole.importers.qinglong.database import Row
from edgeconsole.tasks.definitions.commands import is_variable_name
from edgeconsole.tasks.secrets import vault

BUNDLE = "qinglong"
DISABLED_BUNDLE = "qinglong-disabled"
_MAX_NAME_BYTES = 128


class Variable(Struct):
    """`parts` maps secret names to values, in joining order."""

    name: str
    bundle: str
    parts: dict[str, str]
    # new, unchanged, or kept (the stored secrets differ, and stay).
    status: str = "new"

    @property
    def value(self) -> str:
        return "&".join(self.parts.values())


def preview_variables(rows: list[Row], exported: dict[str, str]) -> tuple[list[Variable], list[Skipped]]:
    """`exported` is from config.sh, which the panel's own rows override."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in sorted(rows, key=_joining_order):
        bundle = DISABLED_BUNDLE if row.get("status") else BUNDLE
        groups.setdefault((bundle, str(row.get("name") or "")), []).append(row)
    for name, value in exported.items():
        if value:
            groups.setdefault((BUNDLE, name), [{"value": value}])

    variables, skipped = [], []
    for (bundle, name), group in sorted(groups.items()):
        variable = Variable(name, bundle, _parts(f"{bundle}/{name}", group))
        # All its rows or none: without one of them, the accounts after it would get other numbers.
        if fault := _fault(variable):
            skipped.append(Skipped(None, fault, f"variable {name}"))
        else:
            variables.append(variable)
    return variables, skipped


def _fault(variable: Variable) -> str | None:
    if not is_variable_name(variable.name):
        return "a variable cannot have this name: use letters, digits and _"
    try:
        for name, value in variable.parts.items():
            vault.check_shape(name, value)
    except Invalid as invalid:
        return f"a secret's {'name' if invalid.field == 'name' else 'value'} {invalid.problem}"
    if len(f"{variable.name}={variable.value}".encode()) >= vault.MAX_VARIABLE_BYTES:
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


def _parts(folder: str, rows: list[Row]) -> dict[str, str]:
    width = max(2, len(str(len(rows))))
    parts = {}
    for number, row in enumerate(rows, 1):
        name = f"{folder}/{number:0{width}}"
        # The remark is how owners tell one account's cookie from another's.
        remark = "-".join(str(row.get("remarks") or "").replace("/", " ").split())
        remark = one_line(remark, max(0, min(40, _MAX_NAME_BYTES - len(name) - 1))).replace(" ", "-")
        value = row.get("value")
        parts[folder if len(rows) == 1 else f"{name}-{remark}" if remark else name] = (
            "" if value is None else str(value)
        )
    return parts
