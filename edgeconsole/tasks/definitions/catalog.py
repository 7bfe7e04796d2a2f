"""What a token alone may see of tasks: never a spec, a description or a label."""

from edgeconsole import validation
from edgeconsole.errors import NotFound
from edgeconsole.store.database import Store


class Summary(validation.Record):
    task_id: str
    revision: int
    name: str
    kind: str
    spec_schema: str
    enabled: bool
    content_digest: str
    created_at_ms: int
    updated_at_ms: int


class LastRun(validation.Record):
    id: str
    status: str
    exit_code: int | None = None
    finished_at_ms: int | None = None


class Item(validation.Record):
    task_id: str
    revision: int
    name: str
    kind: str
    spec_schema: str
    enabled: bool
    updated_at_ms: int
    next_run_at_ms: int | None = None
    last_run: LastRun | None = None


def find(store: Store, project: str, task_id: str) -> Summary | None:
    row = store.row(
        "SELECT revision, name, kind, spec_schema, enabled, content_digest, created_at_ms, updated_at_ms"
        " FROM tasks WHERE project = ? AND id = ?",
        *(project, task_id),
    )
    if row is None:
        return None
    revision, name, kind, schema, enabled, digest, created_at_ms, updated_at_ms = row
    return Summary(task_id, revision, name, kind, schema, bool(enabled), digest, created_at_ms, updated_at_ms)


def get(store: Store, project: str, task_id: str) -> Summary:
    found = find(store, project, task_id)
    if found is None:
        raise NotFound("task_not_found", f"project {project} has no task {task_id}; check the task list")
    return found


def page(
    store: Store,
    project: str,
    after: str = "",
    limit: int = -1,
    *,
    only_id: str | None = None,
    search: str | None = None,
    failing: int | None = None,
) -> list[Item]:
    """`search` is part of an id or a name, in any letter case. A disabled task is not `failing`."""
    pattern = search and f"*{''.join(map(_any_case, search))}*"
    filters = {
        " AND t.id = ?": only_id,
        " AND (t.enabled AND t.failing) = ?": failing,
        " AND (t.id || char(0x1f) || t.name) GLOB ?": pattern,
    }
    given = {condition: value for condition, value in filters.items() if value is not None}
    rows = store.rows(
        "SELECT t.id, t.revision, t.name, t.kind, t.spec_schema, t.enabled, t.updated_at_ms,"
        " (SELECT min(next_due_ms) FROM triggers WHERE project = t.project AND task_id = t.id),"
        " r.id, r.status, r.exit_code, r.finished_at_ms"
        " FROM tasks t LEFT JOIN runs r"
        " ON r.sequence = (SELECT max(sequence) FROM runs WHERE project = t.project AND task_id = t.id)"
        f" WHERE t.project = ? AND t.id > ?{''.join(given)} ORDER BY t.id LIMIT ?",
        *(project, after, *given.values(), limit),
    )
    return [
        Item(task_id, revision, name, kind, schema, on == 1, at, due, run and LastRun(run, status, code, end))
        for task_id, revision, name, kind, schema, on, at, due, run, status, code, end in rows
    ]


def _any_case(character: str) -> str:
    """A GLOB pattern for one character. LIKE would ignore the case of ASCII letters only."""
    forms = {form for form in (character, character.lower(), character.upper()) if len(form) == 1}
    return f"[{''.join(forms)}]" if len(forms) > 1 or character in "*?[" else character
