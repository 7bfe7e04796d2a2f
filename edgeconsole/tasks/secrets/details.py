"""What is known of a secret besides its value: its remark, its switch and its place in its variable."""

import msgspec

from edgeconsole import clock
from edgeconsole.store.database import Store

# QingLong's variables, credentials and settings alike. Tools add and delete them, so it may be empty.
QINGLONG_BUNDLE = "qinglong/"
# Where release 0.1.0 imported the accounts that were off. Each stays there until it is switched on.
PARKED = "qinglong-disabled/"
_PINNED_LEAD = 1 << 30


class Details(msgspec.Struct, gc=False):
    name: str
    # Only in the bundle qinglong.
    id: int | None
    remark: str
    enabled: bool
    # A setting is not masked in logs.
    is_setting: bool
    position: int
    pinned: bool
    labels: list[str]
    created_at_ms: int

    @property
    def is_parked(self) -> bool:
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


def find(store: Store, project: str, name: str) -> Details | None:
    return next(iter(between(store, project, name, name)), None)


def under(store: Store, project: str, path: str) -> list[Details]:
    """The secret of this name, and those in the folder of this name."""
    # '0' is the character after '/'.
    found = between(store, project, path, f"{path}0")
    return [each for each in found if each.name == path or each.name.startswith(f"{path}/")]


def between(store: Store, project: str, first: str, last: str) -> list[Details]:
    rows = store.rows(
        "SELECT name, id, remark, enabled, is_setting, position, pinned, labels, created_at_ms"
        " FROM secret_details WHERE project = ? AND name BETWEEN ? AND ? ORDER BY name",
        project,
        first,
        last,
    )
    return [
        Details(name, number, remark, on == 1, setting == 1, place, pin == 1, msgspec.json.decode(labels), at)
        for name, number, remark, on, setting, place, pin, labels, at in rows
    ]


def for_new_secret(store: Store, project: str, name: str, wanted_id: int | None = None) -> Details:
    """Parts join in name order. Once they have been put in another order, a new one goes last."""
    last = 0
    if "/" in name:
        variable = "/".join(name.split("/")[:2])
        last = max((part.position for part in under(store, project, variable)), default=0)
    number = _take_id(store, project, wanted_id) if name.startswith(QINGLONG_BUNDLE) else None
    return Details(name, number, "", True, False, last + 1 if last else 0, False, [], clock.now_ms())


def save(store: Store, project: str, details: Details) -> None:
    store.execute(
        "INSERT OR REPLACE INTO secret_details"
        " (project, name, id, remark, enabled, is_setting, position, pinned, labels, created_at_ms)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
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
    )


def delete(store: Store, project: str, name: str) -> None:
    store.execute("DELETE FROM secret_details WHERE project = ? AND name = ?", project, name)


def ids_in_use(store: Store, project: str) -> set[int]:
    rows = store.rows("SELECT id FROM secret_details WHERE project = ? AND id IS NOT NULL", project)
    return {number for (number,) in rows}


def reserve_ids(store: Store, project: str, highest: int) -> None:
    """Keep ids up to this one from accounts that come without one."""
    store.execute(
        "INSERT INTO account_ids (project, highest) VALUES (?, ?)"
        " ON CONFLICT DO UPDATE SET highest = max(highest, excluded.highest)",
        project,
        highest,
    )


def _take_id(store: Store, project: str, wanted: int | None) -> int:
    if not wanted or store.value(
        "SELECT 1 FROM secret_details WHERE project = ? AND id = ?", project, wanted
    ):
        wanted = (store.value("SELECT highest FROM account_ids WHERE project = ?", project) or 0) + 1
    reserve_ids(store, project, wanted)
    return wanted
