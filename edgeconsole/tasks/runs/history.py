"""The stored form of a run, with its attempts and events."""

import msgspec

from edgeconsole.errors import NotFound
from edgeconsole.store.database import Store
from edgeconsole.store.events import Event

FAILURES = ("failed", "timed_out")

# Stored by position: only ever append to these two, and to the fields of Attempt and Run.
EVENT_TYPES = (
    *("run.created", "run.queued", "run.dispatching", "attempt.starting", "attempt.running", "run.running"),
    *("run.cancel_requested", "run.retry_wait"),
    *("attempt.succeeded", "attempt.failed", "attempt.cancelled", "attempt.timed_out"),
    *("run.succeeded", "run.failed", "run.cancelled", "run.timed_out"),
)
ACTORS = ("user", "scheduler", "worker", "executor", "reconciler")


class Attempt(msgspec.Struct, array_like=True):
    id: str
    created_at_ms: int
    status: str = "claimed"
    started_at_ms: int | None = None
    finished_at_ms: int | None = None
    exit_code: int | None = None
    signal: str | None = None
    error: str | None = None
    log_bytes: int = 0
    log_truncated: bool = False


class Run(msgspec.Struct, array_like=True):
    sequence: int
    id: str
    project: str
    task_id: str
    revision: int
    content_digest: str
    may_overlap: bool
    created_at_ms: int
    attempts: list[Attempt]
    trigger_id: str | None = None
    event: Event | None = None
    status: str = "queued"
    finished_at_ms: int | None = None
    # Each is (type, actor, milliseconds since the run was created).
    events: list[tuple[int, int, int]] = []
    cancel_reason: str | None = None
    cancel_requested_at_ms: int | None = None
    retry_at_ms: int | None = None
    skipped_starts: int = 0

    @property
    def attempt(self) -> Attempt:
        return self.attempts[-1]

    def note(self, event_type: str, actor: str, now_ms: int) -> None:
        self.events.append((EVENT_TYPES.index(event_type), ACTORS.index(actor), now_ms - self.created_at_ms))


_decode = msgspec.msgpack.Decoder(Run).decode


def select(store: Store, condition: str, *values: object) -> list[Run]:
    return [_decode(state) for (state,) in store.rows(f"SELECT state FROM runs {condition}", *values)]


def find(store: Store, project: str, run_id: str) -> Run | None:
    found = select(store, "WHERE id = ? AND +project = ?", run_id, project)
    return found[0] if found else None


def get(store: Store, project: str, run_id: str) -> Run:
    found = find(store, project, run_id)
    if found is None:
        raise NotFound("run_not_found", "there is no such run; old ones are pruned from the history")
    return found


def latest_of_task(store: Store, project: str, task_id: str, limit: int) -> list[Run]:
    return select(
        store, "WHERE project = ? AND task_id = ? ORDER BY sequence DESC LIMIT ?", project, task_id, limit
    )


def latest(store: Store, project: str, task_id: str | None, limit: int) -> list[Run]:
    """Newest first, in the order that they were made, whatever the clock said."""
    if task_id is not None:
        return latest_of_task(store, project, task_id, limit)
    return select(store, "WHERE +project = ? ORDER BY sequence DESC LIMIT ?", project, limit)


def with_id_prefix(store: Store, project: str, prefix: str) -> list[Run]:
    return select(store, "WHERE id >= ?1 AND id < ?1 || '~' AND +project = ?2", prefix, project)


def live_of_task(store: Store, project: str, task_id: str) -> list[Run]:
    condition = "WHERE project = ? AND task_id = ? AND finished_at_ms IS NULL ORDER BY sequence"
    return select(store, f"INDEXED BY runs_by_task {condition}", project, task_id)


def live_with_status(store: Store, status: str) -> list[Run]:
    return select(store, "WHERE finished_at_ms IS NULL AND status = ? ORDER BY sequence", status)


def page(store: Store, project: str, task_id: str | None, before: tuple[int, str], limit: int) -> list[Run]:
    """Newest first, below the pair `before` of creation time and id."""
    order = (
        "created_at_ms <= ?2 AND (created_at_ms < ?2 OR id < ?3)"
        " ORDER BY created_at_ms DESC, id DESC LIMIT ?4"
    )
    if task_id is None:
        return select(
            store, f"INDEXED BY runs_by_time WHERE project = ?1 AND {order}", project, *before, limit
        )
    condition = f"INDEXED BY runs_by_task WHERE project = ?1 AND task_id = ?5 AND {order}"
    return select(store, condition, project, *before, limit, task_id)


def last_sequence(store: Store) -> int:
    return store.value("SELECT max(sequence) FROM runs") or 0


def insert(store: Store, run: Run) -> None:
    store.execute(
        "INSERT INTO runs (sequence, id, project, task_id, created_at_ms, status, state)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(run.sequence, run.id, run.project, run.task_id, run.created_at_ms, run.status),
        msgspec.msgpack.encode(run),
    )


def update(store: Store, run: Run) -> None:
    store.execute(
        "UPDATE runs SET status = ?, exit_code = ?, finished_at_ms = ?, state = ? WHERE sequence = ?",
        *(run.status, run.attempt.exit_code, run.finished_at_ms, msgspec.msgpack.encode(run), run.sequence),
    )


def prune(store: Store, ended: Run) -> list[Run]:
    """Delete a task's oldest finished runs, but not `ended` or its last failure. Gives those that went."""
    project, task_id = ended.project, ended.task_id
    of_task = "INDEXED BY runs_by_task WHERE project = ? AND task_id = ?"
    surplus = select(
        store,
        f"WHERE sequence IN (SELECT sequence FROM runs {of_task} AND finished_at_ms IS NOT NULL"
        " AND sequence != ? ORDER BY sequence DESC LIMIT -1 OFFSET ?)",
        *(project, task_id, ended.sequence, store.profile.runs_kept_per_task - 1),
    )
    if any(run.status in FAILURES for run in surplus):
        sql = f"SELECT max(sequence) FROM runs {of_task} AND status IN (?, ?)"
        last_failure = store.value(sql, project, task_id, *FAILURES)
        surplus = [run for run in surplus if run.sequence != last_failure]
    for run in surplus:
        store.execute("DELETE FROM runs WHERE sequence = ?", run.sequence)
    return surplus
