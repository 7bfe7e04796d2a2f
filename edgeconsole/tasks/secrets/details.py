"""What is known of a secret besides its value: its remark, its switch and its place in its variable."""

import msgspec
from msgspec.json import decode

from edgeconsole import clock
from edgeconsole.store.database import Store

# QingLong's variables, credentials and settings alike. Tools add and delete them, so it may be empty.
QINGLONG_BUNDLE = "qinglong/"
# Where release 0.1.0 imported the accounts that were off. Each stays there until it is switched on.
PARKED = "qinglong-disabled/"
# A tool may have kept an id from the panel, and must not reach another account by it.
_OWN_IDS_ABOVE = 1_000_000
_IDS = ""
_PINNED_LEAD = 1 << 30


class Details(msgspec.Struct, gc=False):
    name: str
    # Only in the bundle qinglong.
    id: int | None = None
    remark: str = ""
    enabled: bool = True
    # A setting is not masked in logs.
    is_setting: bool = False
    position: int = 0
    pinned: bool = False
    labels: list[str] = []
    created_at_ms: int = 0
    value_bytes: int = 0

    @property
    def is_parked(self) -> bool:
        """Whether it still has the name under which release 0.1.0 imported a disabled row."""
        return self.name.startswith(PARKED) and self.id is not None

    @property
    def variable(self) -> str:
        """As BUNDLE/VARIABLE."""
        name = QINGLONG_BUNDLE + self.name.removeprefix(PARKED) if self.is_parked else self.name
        return "/".join(name.split("/")[:2])

    @property
    def order(self) -> int:
        """A variable's parts join by this, and then by name."""
        return self.position - _PINNED_LEAD * self.pinned


class Totals(msgspec.Struct):
    count: int
    last_position: int
    # Of the parts that are on, each with the byte that follows it: '&', or the closing NUL.
    joined_bytes: int


def number_in(name: str) -> tuple[str, int] | None:
    """The variable and the number of a name such as shop/COOKIE/02 or shop/COOKIE/02-ben."""
    variable, _, part = name.rpartition("/")
    number = part.partition("-")[0]
    return (variable, int(number)) if "/" in variable and number.isdecimal() and len(number) <= 9 else None


def find(store: Store, project: str, name: str) -> Details | None:
    return next(iter(between(store, project, name, name)), None)


def under(store: Store, project: str, path: str) -> list[Details]:
    """The secret of this name, and those in the folder of this name."""
    # '0' is the character after '/'.
    found = between(store, project, path, f"{path}0")
    return [each for each in found if each.name == path or each.name.startswith(f"{path}/")]


def between(store: Store, project: str, first: str, last: str) -> list[Details]:
    rows = store.rows(
        "SELECT labels, name, id, remark, enabled, is_setting, position, pinned, created_at_ms, value_bytes"
        " FROM secret_details WHERE project = ? AND name BETWEEN ? AND ? ORDER BY name",
        project,
        first,
        last,
    )
    return [
        Details(name, number, remark, on == 1, setting == 1, place, pin == 1, decode(labels), at_ms, size)
        for labels, name, number, remark, on, setting, place, pin, at_ms, size in rows
    ]


def names(store: Store, project: str) -> list[str]:
    return [name for (name,) in store.rows("SELECT name FROM secret_details WHERE project = ?", project)]


def totals(store: Store, project: str, path: str) -> Totals:
    """Of what `under` would give. A tool may add hundreds of accounts at once, so SQLite does the sums."""
    found = store.row(
        "SELECT count(*), coalesce(max(position), 0), coalesce(sum(enabled * (value_bytes + 1)), 0)"
        " FROM secret_details WHERE project = ?1 AND name >= ?2 AND name < ?2 || '0'"
        " AND (name = ?2 OR name >= ?2 || '/')",
        project,
        path,
    )
    return Totals(*found)


def enabled_sizes(store: Store, project: str, bundle: str) -> dict[str, int]:
    rows = store.rows(
        "SELECT name, value_bytes FROM secret_details"
        " WHERE project = ? AND name >= ? AND name < ? AND enabled",
        project,
        bundle,
        bundle[:-1] + "0",
    )
    return dict(rows)


def for_new_secret(store: Store, project: str, name: str, wanted_id: int | None = None) -> Details:
    """Parts join in name order. Once they have been put in another order, a new one goes last."""
    new = Details(name, created_at_ms=clock.now_ms())
    if "/" in name and (last := totals(store, project, new.variable).last_position):
        new.position = last + 1
    if name.startswith(QINGLONG_BUNDLE):
        new.id = _take_id(store, project, wanted_id)
    return new


def save(store: Store, project: str, details: Details) -> None:
    store.execute(
        "INSERT OR REPLACE INTO secret_details (project, name, id, remark, enabled, is_setting, position,"
        " pinned, labels, created_at_ms, value_bytes) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        project,
        details.name,
        details.id,
        details.remark,
        details.enabled,
        details.is_setting,
        details.position,
        details.pinned,
        msgspec.json.encode(details.labels).decode(),
        details.created_at_ms,
        details.value_bytes,
    )


def delete(store: Store, project: str, name: str) -> None:
    store.execute("DELETE FROM secret_details WHERE project = ? AND name = ?", project, name)
    if numbered := number_in(name):
        _use_up(store, project, *numbered)


def ids_in_use(store: Store, project: str) -> set[int]:
    rows = store.rows("SELECT id FROM secret_details WHERE project = ? AND id IS NOT NULL", project)
    return {number for (number,) in rows}


def reserve_ids(store: Store, project: str, highest: int) -> None:
    """Keep ids up to this one from accounts that come without one."""
    _use_up(store, project, _IDS, highest)


def highest_used(store: Store, project: str, variable: str) -> int:
    sql = "SELECT highest FROM account_numbers WHERE project = ? AND variable = ?"
    return store.value(sql, project, variable) or 0


def _use_up(store: Store, project: str, variable: str, number: int) -> None:
    store.execute(
        "INSERT INTO account_numbers (project, variable, highest) VALUES (?, ?, ?)"
        " ON CONFLICT DO UPDATE SET highest = max(highest, excluded.highest)",
        project,
        variable,
        number,
    )


def _take_id(store: Store, project: str, wanted: int | None) -> int:
    sql = "SELECT 1 FROM secret_details WHERE project = ? AND id = ?"
    if not wanted or not 0 < wanted < 2**31 or store.value(sql, project, wanted):
        wanted = max(highest_used(store, project, _IDS), _OWN_IDS_ABOVE) + 1
    reserve_ids(store, project, wanted)
    return wanted
