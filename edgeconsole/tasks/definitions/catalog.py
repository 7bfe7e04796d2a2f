"""What a token alone may see of tasks: never a spec, a description or a label."""

from typing import Literal

import msgspec

from edgeconsole import clock, validation
from edgeconsole.errors import NotFound
from edgeconsole.store.database import Store
from edgeconsole.tasks.runs import noted
from edgeconsole.tasks.schedules import timetable

State = Literal["failing", "disabled", "paused", "running"]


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
    # 0 stands for a pause that lasts until it is lifted.
    paused_until_ms: int | None = None


def find(store: Store, project: str, task_id: str) -> Summary | None:
    row = store.row(
        "SELECT revision, name, kind, spec_schema, enabled, content_digest, created_at_ms, updated_at_ms"
        " FROM tasks WHERE project = ? AND id = ?",
        project,
        task_id,
    )
    if row is None:
        return None
    revision, name, kind, schema, enabled, digest, created_at_ms, updated_at_ms = row
    return Summary(task_id, revision, name, kind, schema, bool(enabled), digest, created_at_ms, updated_at_ms)


def get(store: Store, project: str, task_id: str) -> Summary:
    found = find(store, project, task_id)
    if found is None:
        raise not_found(project, task_id)
    return found


def not_found(project: str, task_id: str) -> NotFound:
    return NotFound("task_not_found", f"project {project} has no task {task_id}; check the task list")


def page(
    store: Store,
    project: str,
    after: str = "",
    limit: int = -1,
    *,
    only_id: str | None = None,
    search: str | None = None,
    failing: int | None = None,
    state: State | None = None,
    among: list[str] | None = None,
) -> list[Item]:
    """`search` is part of an id or a name, in any letter case. A disabled task is not `failing`."""
    with store.read():
        now, notes = timetable.moment(store), noted.current(store)
        only_ids, other_ids = _as_json(among), None
        if failing is not None or state in ("failing", "running"):
            only_ids, other_ids = _ids_in_state(store, project, failing, state, among)
        rows = store.rows(
            "SELECT t.id, t.revision, t.name, t.kind, t.spec_schema, t.enabled, t.updated_at_ms,"
            " (SELECT min(next_due_ms) FROM triggers WHERE project = t.project AND task_id = t.id),"
            " CASE WHEN ?10 > coalesce(t.paused_until_ms, 0) AND NOT ignores_box_pause THEN ?10"
            " ELSE t.paused_until_ms END AS pause_ms, r.id, r.status, r.exit_code, r.finished_at_ms"
            " FROM tasks t LEFT JOIN runs r"
            " ON r.sequence = (SELECT max(sequence) FROM runs WHERE project = t.project AND task_id = t.id)"
            " WHERE t.project = ?1 AND t.id > ?2 AND t.id BETWEEN coalesce(?3, '') AND coalesce(?3, '~')"
            " AND (?4 IS NULL OR (t.id || char(0x1f) || t.name) GLOB ?4)"
            " AND (?5 IS NULL OR t.id IN (SELECT value FROM json_each(?5)))"
            " AND (?6 IS NULL OR t.id NOT IN (SELECT value FROM json_each(?6)))"
            " AND CASE ?7 WHEN 'disabled' THEN NOT t.enabled"
            " WHEN 'paused' THEN pause_ms > ?8 ELSE 1 END"
            " ORDER BY t.id LIMIT ?9",
            project,
            max(after, only_id[:-1]) if only_id else after,
            only_id,
            search and f"*{''.join(map(_any_case, search))}*",
            only_ids,
            other_ids,
            state,
            now.now_ms,
            limit,
            now.box_pause_ms,
        )
        items = [
            Item(
                task_id,
                revision,
                name,
                kind,
                schema,
                on == 1,
                at,
                due,
                run and LastRun(run, status, code, end),
                rest,
            )
            for task_id, revision, name, kind, schema, on, at, due, rest, run, status, code, end in rows
        ]
        passed_ms = now.passed_ms()
        for item in items:
            if item.next_run_at_ms and item.next_run_at_ms <= passed_ms:
                item.next_run_at_ms = timetable.next_due_of_task(store, project, item.task_id, now)
            if item.paused_until_ms:
                item.paused_until_ms = pause_end(item.paused_until_ms, now.now_ms)
            if notes.runs:
                _follow_notes(project, item, notes)
    return items


def pause_end(until_ms: int | None, now_ms: int) -> int | None:
    """A stored end of a pause, as the API gives it."""
    return (
        None
        if until_ms is None or until_ms <= now_ms
        else 0
        if until_ms == timetable.FOREVER_MS
        else until_ms
    )


def box_pause_end(store: Store) -> int | None:
    return pause_end(store.value("SELECT paused_until_ms FROM scheduler"), clock.now_ms())


def _follow_notes(project: str, item: Item, notes: noted.Noted) -> None:
    fresh = notes.fresh.get((project, item.task_id))
    if run := fresh[-1] if fresh else notes.runs.get(item.last_run.id) if item.last_run else None:
        item.last_run = LastRun(run.id, run.status, run.attempt.exit_code, run.finished_at_ms)


def _ids_in_state(
    store: Store, project: str, failing: int | None, state: State | None, among: list[str] | None
) -> tuple[str | None, str | None]:
    """As JSON: the only ids that are wanted, and those that are not. The notes have a say in both."""
    from edgeconsole.tasks.runs import history, results

    failed = {task_id for _, task_id in results.failing(store, project)}
    only = failed if failing or state == "failing" else None
    if state == "running":
        running = {run.task_id for run in history.live(store) if run.project == project}
        only = running if only is None else only & running
    if among is not None:
        only = set(among) if only is None else only.intersection(among)
    return _as_json(only), _as_json(failed if failing == 0 else None)


def _as_json(ids: set[str] | list[str] | None) -> str | None:
    return None if ids is None else msgspec.json.encode(ids).decode()


def _any_case(character: str) -> str:
    """A GLOB pattern for one character. LIKE would ignore the case of ASCII letters only."""
    forms = {form for form in (character, character.lower(), character.upper()) if len(form) == 1}
    return f"[{''.join(forms)}]" if len(forms) > 1 or character in "*?[" else character
