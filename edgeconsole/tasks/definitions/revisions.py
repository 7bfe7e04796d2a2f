"""The history of each task: one row for every change, with the whole task and who saved it."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec

from edgeconsole import validation
from edgeconsole.errors import NotFound
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.runs import history
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry

CONFLICT = "task_definition_fence_rejected"
REVISIONS_KEPT = 50

Kind = Literal["command", "script", "workflow", "agent", "tool"]


class Definition(validation.Request, kw_only=True):
    name: str
    description: Annotated[str, msgspec.Meta(min_length=1)] = ""
    kind: Kind
    spec: Spec
    labels: dict[str, str]
    enabled: bool


class Version(msgspec.Struct, frozen=True):
    """One state of a task, written 3 or 3.1.

    QingLong 3's clients expect a task's revision to stay while they change its triggers one at a time,
    so each such change counts as an amendment to that revision.
    """

    revision: int
    amendment: int = 0

    def __str__(self) -> str:
        return f"{self.revision}.{self.amendment}" if self.amendment else str(self.revision)


class Author(validation.Record, kw_only=True):
    """Who saved a version, and who deleted the task in that state."""

    revision: int
    amendment: int = 0
    saved_at_ms: int
    saved_by: str
    deleted_at_ms: int | None = None
    deleted_by: str | None = None

    @property
    def version(self) -> Version:
        return Version(self.revision, self.amendment)


class Revision(Author, kw_only=True):
    mutation_id: str
    definition: Definition
    triggers: list[TriggerEntry]


def parse_version(text: str) -> Version:
    """Raises ValueError."""
    numbers = text.split(".")
    if len(numbers) > 2 or not all(number.isdecimal() and len(number) <= 10 for number in numbers):
        raise ValueError("must be a revision's number, such as 3 or 3.1, as the task's history shows it")
    return Version(*map(int, numbers))


def get(store: Store, project: str, task_id: str, revision: int, amendment: int | None = None) -> Revision:
    """Without `amendment`, the revision's last."""
    row = store.row(
        "SELECT amendment, saved_at_ms, saved_by, deleted_at_ms, deleted_by, mutation_id, definition,"
        " triggers FROM revisions WHERE project = ? AND task_id = ? AND revision = ?"
        " AND amendment = coalesce(?, amendment) ORDER BY amendment DESC LIMIT 1",
        project,
        task_id,
        revision,
        amendment,
    )
    if row is None:
        version = Version(revision, amendment or 0)
        message = f"task {task_id} has no revision {version}; see `edgeconsole task history {task_id}`"
        raise NotFound("revision_not_found", message)
    found_amendment, saved_at_ms, saved_by, deleted_at_ms, deleted_by, mutation_id, definition, triggers = row
    return Revision(
        revision=revision,
        amendment=found_amendment,
        saved_at_ms=saved_at_ms,
        saved_by=saved_by,
        deleted_at_ms=deleted_at_ms,
        deleted_by=deleted_by,
        mutation_id=mutation_id,
        definition=msgspec.json.decode(definition, type=Definition),
        triggers=msgspec.json.decode(triggers, type=list[TriggerEntry]),
    )


def authors(store: Store, project: str, task_id: str) -> list[Author]:
    """Newest first. A deleted task still has a history."""
    rows = store.rows(
        "SELECT revision, amendment, saved_at_ms, saved_by, deleted_at_ms, deleted_by FROM revisions"
        " WHERE project = ? AND task_id = ? ORDER BY revision DESC, amendment DESC",
        project,
        task_id,
    )
    return [
        Author(
            revision=revision,
            amendment=amendment,
            saved_at_ms=saved_at_ms,
            saved_by=saved_by,
            deleted_at_ms=deleted_at_ms,
            deleted_by=deleted_by,
        )
        for revision, amendment, saved_at_ms, saved_by, deleted_at_ms, deleted_by in rows
    ]


def of_task(store: Store, project: str, task_id: str) -> list[Revision]:
    """Oldest first."""
    with store.read():
        saved = reversed(authors(store, project, task_id))
        return [get(store, project, task_id, each.revision, each.amendment) for each in saved]


def latest_number(store: Store, project: str, task_id: str) -> int:
    sql = "SELECT max(revision) FROM revisions WHERE project = ? AND task_id = ?"
    return store.value(sql, project, task_id) or 0


def ids_mentioning(store: Store, project: str, text: str) -> list[str]:
    """The tasks of which any saved definition, as JSON, holds this text: a quick first sieve."""
    rows = store.rows(
        "SELECT id FROM tasks WHERE project = ?1 AND id IN"
        " (SELECT task_id FROM revisions NOT INDEXED WHERE instr(definition, ?2)) ORDER BY id",
        project,
        text.encode(),
    )
    return [task_id for (task_id,) in rows]


def ids_running(store: Store, project: str, program: str) -> set[str]:
    """The tasks whose command is this file with arguments."""
    rows = store.rows(
        "SELECT t.id FROM json_each(?1) CROSS JOIN tasks t ON project = ?2 AND t.id = value"
        " WHERE ?3 = (SELECT CAST(definition AS TEXT) ->> '$.spec.config.command.file' FROM revisions"
        " WHERE project = t.project AND task_id = t.id AND revision = t.revision)",
        msgspec.json.encode(ids_mentioning(store, project, program)).decode(),
        project,
        program,
    )
    return {task_id for (task_id,) in rows}


def labels_by_task(store: Store, project: str, among: list[str]) -> list[tuple[str, dict[str, str]]]:
    """Of those that exist. Like all of a definition, labels are not for a token alone."""
    rows = store.rows(
        "SELECT t.id, (SELECT CAST(definition AS TEXT) -> 'labels' FROM revisions"
        " WHERE project = t.project AND task_id = t.id AND revision = t.revision)"
        " FROM json_each(?) CROSS JOIN tasks t ON project = ? AND t.id = value",
        msgspec.json.encode(among).decode(),
        project,
    )
    return [(task_id, msgspec.json.decode(labels)) for task_id, labels in rows]


def labelled(store: Store, key: str, value: str, other_key: str) -> list[tuple[str, str, str, bool | None]]:
    """The tasks of any project whose last version has this label, deleted ones too.

    Each is its project, its id, its label `other_key`, and whether it is enabled (None once deleted).
    """
    rows = store.rows(
        "SELECT r.project, r.task_id, r.labels ->> ?, t.enabled FROM"
        " (SELECT project, task_id, max(revision), CAST(definition AS TEXT) -> 'labels' AS labels"
        " FROM revisions GROUP BY project, task_id) r"
        " LEFT JOIN tasks t ON t.project = r.project AND t.id = r.task_id WHERE r.labels ->> ? = ?",
        f'$."{other_key}"',
        f'$."{key}"',
        value,
    )
    return [
        (project, task_id, other, None if enabled is None else bool(enabled))
        for project, task_id, other, enabled in rows
    ]


def append(store: Store, project: str, task_id: str, saved: Revision, *, is_edit: bool) -> None:
    store.execute(
        "INSERT INTO revisions (project, task_id, revision, amendment, is_edit, saved_at_ms, saved_by,"
        " mutation_id, definition, triggers) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        project,
        task_id,
        saved.revision,
        saved.amendment,
        is_edit,
        saved.saved_at_ms,
        saved.saved_by,
        saved.mutation_id,
        msgspec.json.encode(saved.definition),
        msgspec.json.encode(saved.triggers),
    )
    prune(store, project, task_id, REVISIONS_KEPT)


def rewrite_configs(store: Store, rewrite: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    """Of every revision of every task, deleted ones too. For a restore that moves the paths in them."""
    for (row_id,) in store.rows("SELECT rowid FROM revisions"):
        stored = store.value("SELECT definition FROM revisions WHERE rowid = ?", row_id)
        definition = msgspec.json.decode(stored, type=Definition)
        if (config := rewrite(definition.spec.config)) != definition.spec.config:
            definition.spec.config = config
            encoded = msgspec.json.encode(definition)
            store.execute("UPDATE revisions SET definition = ? WHERE rowid = ?", encoded, row_id)


def note_deletion(store: Store, project: str, task_id: str, version: Version, user: str, now_ms: int) -> None:
    store.execute(
        "UPDATE revisions SET deleted_at_ms = ?, deleted_by = ?"
        " WHERE project = ? AND task_id = ? AND revision = ? AND amendment = ?",
        now_ms,
        user,
        project,
        task_id,
        version.revision,
        version.amendment,
    )


def prune(store: Store, project: str, task_id: str, kept: int) -> None:
    """Keep the latest rows, as many of the latest edits, and the revisions that unfinished runs need.

    So no number of enables and disables can push an edit out.
    """
    rows = store.rows(
        "SELECT rowid, revision, is_edit FROM revisions WHERE project = ? AND task_id = ?"
        " ORDER BY revision DESC, amendment DESC",
        project,
        task_id,
    )
    if len(rows) <= kept:
        return
    needed = {run.revision for run in history.live_of_task(store, project, task_id)}
    edits = 0
    for position, (rowid, revision, is_edit) in enumerate(rows):
        edits += is_edit
        is_kept = position < kept or (is_edit and edits <= kept) or revision in needed
        if not is_kept:
            store.execute("DELETE FROM revisions WHERE rowid = ?", rowid)
        needed.discard(revision)
