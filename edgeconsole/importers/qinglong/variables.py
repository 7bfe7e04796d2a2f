"""QingLong's variables as secrets: one for each row, named so that a bundle joins them as QingLong did."""

from msgspec import Struct

from edgeconsole.importers.plan import Skipped, is_variable_name, one_line
from edgeconsole.importers.qinglong.panel import Row

BUNDLE = "qinglong"
DISABLED_BUNDLE = "qinglong-disabled"
_MAX_NAME_BYTES = 128


class Variable(Struct):
    """`parts` maps secret names to values, in joining order."""

    name: str
    bundle: str
    parts: dict[str, str]


def plan_variables(rows: list[Row], exported: dict[str, str]) -> tuple[list[Variable], list[Skipped]]:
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
        if is_variable_name(name):
            variables.append(Variable(name, bundle, _parts(f"{bundle}/{name}", group)))
        else:
            skipped.append(
                Skipped(None, "this is not a name that a script could have been given", f"variable {name}")
            )
    return variables, skipped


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
