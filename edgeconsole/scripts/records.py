"""Subscriptions as the database has them, with the task that each script got."""

from typing import NamedTuple

import msgspec

from edgeconsole import validation
from edgeconsole.errors import NotFound
from edgeconsole.runner.records import FAILURES
from edgeconsole.scripts.sources import Source
from edgeconsole.store.database import Store
from edgeconsole.tasks.runs import history

# A fingerprint that no task has, for one that is the owner's from the start.
OWNERS = "owner's"
_CODE_CHARACTERS = 12


class Stamp(validation.Record):
    """A version on the subscription's shelf."""

    digest: str
    # When it was fetched or, once applied, when that happened.
    at_ms: int
    commit: str = ""

    @property
    def code(self) -> str:
        """What the owner says yes to."""
        return self.digest[:_CODE_CHARACTERS]


class State(validation.Record):
    applied: Stamp | None = None
    previous: Stamp | None = None
    waiting: Stamp | None = None
    # A hash of all that the last fetch depended on. While that stays the same, nothing is fetched.
    seen: str = ""
    # Why the last try failed, and since when tries have.
    error: str = ""
    failing_since_ms: int | None = None
    # When a try last worked after one had failed.
    recovered_at_ms: int = 0
    # After a rollback, even a followed source waits for the next yes.
    is_held: bool = False
    # Counts the changes to its files.
    serial: int = 0

    @property
    def digests(self) -> list[str]:
        return [stamp.digest for stamp in (self.applied, self.previous, self.waiting) if stamp]


class Subscription(msgspec.Struct):
    project: str
    name: str
    source: Source
    state: State

    @property
    def task_id(self) -> str:
        """Of the task that looks for updates."""
        return f"subscription-{self.name}"

    @property
    def login_secret(self) -> str:
        return f"subscription-{self.name}-login"

    @property
    def applies_unasked(self) -> bool:
        return self.source.follows and not self.state.is_held

    @property
    def event_key(self) -> str:
        """Of the alert about its waiting update, until the scheduler has taken that."""
        return f"subscription:{self.project}/{self.name}"

    def command(self, verb: str) -> str:
        where = "" if self.project == "default" else f" --project {self.project}"
        return f"edgeconsole subscription {verb} {self.name}{where}"


class Link(NamedTuple):
    task_id: str
    fingerprint: str
    retired_revision: int = 0


def find(store: Store, project: str, name: str) -> Subscription | None:
    row = store.row(
        "SELECT name, source, state FROM subscriptions WHERE project = ? AND name = ?", project, name
    )
    return _decoded(project, *row) if row else None


def get(store: Store, project: str, name: str) -> Subscription:
    if (found := find(store, project, name)) is None:
        message = f"project {project} has no subscription {name}; see `edgeconsole subscription list`"
        raise NotFound("subscription_not_found", message)
    return found


def of_project(store: Store, project: str) -> list[Subscription]:
    rows = store.rows(
        "SELECT name, source, state FROM subscriptions WHERE project = ? ORDER BY name", project
    )
    return [_decoded(project, *row) for row in rows]


def projects(store: Store) -> list[str]:
    return [
        project for (project,) in store.rows("SELECT DISTINCT project FROM subscriptions ORDER BY project")
    ]


def owner_of(subscriptions: list[Subscription], script: str) -> Subscription | None:
    """The one in whose place the script lies."""
    return next((each for each in subscriptions if f"{script}/".startswith(f"{each.source.folder}/")), None)


def failure_of(store: Store, subscription: Subscription) -> str:
    """Why it cannot update, or nothing."""
    if subscription.state.error:
        return subscription.state.error
    # A run that was killed, or found the disk full, could note no error.
    runs = history.latest_of_task(store, subscription.project, subscription.task_id, 2)
    last = next((run for run in runs if run.finished_at_ms is not None), None)
    if last and last.status in FAILURES and (last.finished_at_ms or 0) > subscription.state.recovered_at_ms:
        return f"its last run failed; see `edgeconsole task log {subscription.task_id}`"
    return ""


def save(store: Store, subscription: Subscription) -> None:
    """Only within `moves.turn`, or in the transaction that read it."""
    store.execute(
        "INSERT OR REPLACE INTO subscriptions (project, name, source, state) VALUES (?, ?, ?, ?)",
        subscription.project,
        subscription.name,
        msgspec.json.encode(subscription.source),
        msgspec.json.encode(subscription.state),
    )


def delete(store: Store, subscription: Subscription) -> None:
    for script in links(store, subscription):
        unlink(store, subscription.project, script)
    sql = "DELETE FROM subscriptions WHERE project = ? AND name = ?"
    store.execute(sql, subscription.project, subscription.name)


def links(store: Store, subscription: Subscription) -> dict[str, Link]:
    # '0' is the character after '/'.
    rows = store.rows(
        "SELECT script, task_id, fingerprint, retired_revision FROM subscription_tasks"
        " WHERE project = ?1 AND (script = ?2 OR script > ?2 || '/' AND script < ?2 || '0')",
        subscription.project,
        subscription.source.folder,
    )
    return {script: Link(task_id, fingerprint, revision) for script, task_id, fingerprint, revision in rows}


def link_of(store: Store, project: str, script: str) -> Link | None:
    row = store.row(
        "SELECT task_id, fingerprint, retired_revision FROM subscription_tasks"
        " WHERE project = ? AND script = ?",
        project,
        script,
    )
    return Link(*row) if row else None


def link(store: Store, project: str, script: str, to: Link) -> None:
    store.execute(
        "INSERT OR REPLACE INTO subscription_tasks (project, script, task_id, fingerprint, retired_revision)"
        " VALUES (?, ?, ?, ?, ?)",
        project,
        script,
        to.task_id,
        to.fingerprint,
        to.retired_revision,
    )


def unlink(store: Store, project: str, script: str) -> None:
    store.execute("DELETE FROM subscription_tasks WHERE project = ? AND script = ?", project, script)


def _decoded(project: str, name: str, source: bytes, state: bytes) -> Subscription:
    return Subscription(
        project, name, msgspec.json.decode(source, type=Source), msgspec.json.decode(state, type=State)
    )
