"""Reading the audit log: its filters, and the values from which the page words each entry."""

from msgspec import Struct
from msgspec.structs import asdict

from edgeconsole import validation
from edgeconsole.store.database import Store

# In a detail such as "revision 3 on backup", the word that comes before each value.
_NUMBERS = {"revision": "revision", "limit": "limit", "version": "version", "until": "untilMs"}
_NAMES = {"run": "runId", "on": "taskId", "for": "user", "authorization": "authorizationId"}

_MATCHING = (
    "SELECT sequence, at_ms, project, user, action, subject, outcome, detail, credential_id, address"
    " FROM audit WHERE sequence > :after AND sequence < :before AND project = coalesce(:project, project)"
    " AND user = coalesce(:user, user) AND outcome = coalesce(:outcome, outcome)"
    " AND at_ms >= coalesce(:from_ms, at_ms) AND at_ms <= coalesce(:until_ms, at_ms)"
    " AND (:action IS NULL OR instr(action || '.', :action || '.') = 1)"
    " AND (:task_id IS NULL OR CASE"
    "  WHEN outcome = 'refused'"
    "   THEN instr(subject || '/', '/projects/' || project || '/tasks/' || :task_id || '/')"
    "  WHEN action GLOB 'trigger.*' THEN substr(' ' || detail, -length(:task_id) - 4) = ' on ' || :task_id"
    "  ELSE subject = :task_id AND (action GLOB 'task.*' OR action GLOB 'run.*') END)"
)
_OLDEST_FIRST = _MATCHING + " ORDER BY sequence LIMIT :limit"
_NEWEST_FIRST = _MATCHING + " ORDER BY sequence DESC LIMIT :limit"


class AuditEntry(validation.Record):
    sequence: int
    at_ms: int
    project_id: str
    user: str
    action: str
    subject: str
    outcome: str
    detail: str
    credential_id: str | None = None
    address: str | None = None
    values: dict[str, str | int] = {}
    task_id: str | None = None
    task_name: str | None = None


class Filters(Struct, kw_only=True):
    """Those that are None match every entry. `action` may be a family, such as `task`."""

    project: str | None = None
    task_id: str | None = None
    user: str | None = None
    action: str | None = None
    outcome: str | None = None
    from_ms: int | None = None
    until_ms: int | None = None


class AuditChoices(validation.Record):
    users: list[str]
    actions: list[str]


def entries(
    store: Store, filters: Filters, limit: int, *, after: int = 0, before: int | None = None
) -> list[AuditEntry]:
    """Oldest first past `after`, or newest first below `before`."""
    bounds = {"after": after, "before": 2**62 if before is None else before, "limit": limit}
    rows = store.db.execute(_OLDEST_FIRST if before is None else _NEWEST_FIRST, asdict(filters) | bounds)
    found = [AuditEntry(*row) for row in rows]
    for entry in found:
        entry.values = _values_of(entry)
        entry.task_id = _task_of(entry)
    return found


def choices(store: Store, project: str) -> AuditChoices:
    pairs = store.rows("SELECT DISTINCT user, action FROM audit WHERE project = ?", project)
    return AuditChoices(sorted({user for user, _ in pairs}), sorted({action for _, action in pairs}))


def _values_of(entry: AuditEntry) -> dict[str, str | int]:
    """They are read from the detail, since the chain covers that, and older entries have nothing else."""
    words = entry.detail.split()
    values: dict[str, str | int] = {}
    if entry.outcome == "refused":
        method, _, path = entry.subject.partition(" ")
        code, _, note = entry.detail.partition(" (")
        values = {"code": code, "method": method, "path": path}
        return values | {"leftOut": int(note.split()[0])} if note else values
    if entry.action == "role.set":
        return {"user": entry.subject, "role": entry.detail}
    if entry.action == "event.emit" and entry.detail.removesuffix(" queued").isdecimal():
        return {"count": int(words[0])}
    # A device's name, in the detail of device.add, is anyone's text.
    if not entry.action.startswith("device."):
        for word, value in zip(words[::2], words[1::2], strict=False):
            if word in _NUMBERS:
                values[_NUMBERS[word]] = int(value) if value.isdecimal() else value
            elif word in _NAMES:
                values[_NAMES[word]] = value
    if entry.action.startswith("trigger."):
        values["triggerId"] = entry.subject
    return values


def _task_of(entry: AuditEntry) -> str | None:
    if entry.outcome == "refused":
        return entry.subject.partition(f"/projects/{entry.project_id}/tasks/")[2].partition("/")[0] or None
    if entry.action.startswith("trigger."):
        return str(entry.values.pop("taskId", "")) or None
    return entry.subject if entry.action.startswith(("task.", "run.")) else None
