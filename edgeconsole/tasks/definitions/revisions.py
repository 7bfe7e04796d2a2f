"""A task's definition, and the stored history of it."""

from typing import Annotated, Literal

import msgspec

from edgeconsole import validation
from edgeconsole.errors import NotFound
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.runs import history

REVISIONS_KEPT = 50


class Definition(validation.Request, kw_only=True):
    name: str
    description: Annotated[str, msgspec.Meta(min_length=1)] = ""
    kind: Literal["command", "script", "workflow", "agent", "tool"]
    spec: Spec
    labels: dict[str, str]
    enabled: bool


class Revision(validation.Record):
    revision: int
    saved_at_ms: int
    saved_by: str
    mutation_id: str
    definition: Definition


def get(store: Store, project: str, task_id: str, revision: int) -> Revision:
    row = store.row(
        "SELECT saved_at_ms, saved_by, mutation_id, definition FROM revisions"
        " WHERE project = ? AND task_id = ? AND revision = ?",
        *(project, task_id, revision),
    )
    if row is None:
        message = f"task {task_id} has no revision {revision}; see `edgeconsole task history {task_id}`"
        raise NotFound("revision_not_found", message)
    return Revision(revision, row[0], row[1], row[2], msgspec.json.decode(row[3], type=Definition))


def of_task(store: Store, project: str, task_id: str) -> list[Revision]:
    """Oldest first. A deleted task still has one."""
    rows = store.rows(
        "SELECT revision FROM revisions WHERE project = ? AND task_id = ? ORDER BY revision", project, task_id
    )
    return [get(store, project, task_id, revision) for (revision,) in rows]


def latest_number(store: Store, project: str, task_id: str) -> int:
    sql = "SELECT max(revision) FROM revisions WHERE project = ? AND task_id = ?"
    return store.value(sql, project, task_id) or 0


def append(store: Store, project: str, task_id: str, revision: Revision) -> None:
    store.execute(
        "INSERT INTO revisions (project, task_id, revision, saved_at_ms, saved_by, mutation_id, definition)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(project, task_id, revision.revision, revision.saved_at_ms, revision.saved_by, revision.mutation_id),
        msgspec.json.encode(revision.definition),
    )
    if revision.revision > REVISIONS_KEPT:
        prune(store, project, task_id, REVISIONS_KEPT)


def prune(store: Store, project: str, task_id: str, kept: int) -> None:
    """Keep the latest few, and those that an unfinished run may need."""
    needed = [run.revision for run in history.live_of_task(store, project, task_id)]
    store.execute(
        "DELETE FROM revisions WHERE project = ? AND task_id = ? AND revision < ?",
        *(project, task_id, min([*needed, latest_number(store, project, task_id) + 1 - kept])),
    )


def retire(store: Store, project: str, task_id: str, revision: int, triggers: object) -> None:
    """Keep the triggers that a revision ended with, so that a rollback brings them back too."""
    store.execute(
        "UPDATE revisions SET triggers = ? WHERE project = ? AND task_id = ? AND revision = ?",
        *(msgspec.json.encode(triggers), project, task_id, revision),
    )


def retired_triggers(store: Store, project: str, task_id: str, revision: int) -> bytes | None:
    found: bytes | None = store.value(
        "SELECT triggers FROM revisions WHERE project = ? AND task_id = ? AND revision = ?",
        *(project, task_id, revision),
    )
    return found
