"""When each schedule is next due, on a clock that may be wrong and may be stepped."""

import msgspec

from edgeconsole.cron import schedule, zones
from edgeconsole.store.database import Store
from edgeconsole.tasks.runs import history
from edgeconsole.text import warn

MISFIRE_MS = 60_000
# A due time that the clock walks up to is claimed sooner than this. A later one was reached by a step.
_STEP_MS = 2000
# A clock that goes back by more than this was wrong before, so its times are not waited for again.
CORRECTION_MS = 3 * 3_600_000
# Due times are claimed in batches, so that the first jobs need not wait for thousands of others.
BATCH = 32


class _Schedule(msgspec.Struct, rename="camel"):
    expression: str
    timezone: str
    misfire_policy: str


class _StoredSpec(msgspec.Struct):
    config: _Schedule


class Due(msgspec.Struct):
    project: str
    task_id: str
    trigger_id: str


def next_due_ms(store: Store) -> int | None:
    found: int | None = store.value("SELECT min(next_due_ms) FROM triggers WHERE next_due_ms IS NOT NULL")
    return found


def next_due_of_task(store: Store, project: str, task_id: str) -> int | None:
    found: int | None = store.value(
        "SELECT min(next_due_ms) FROM triggers WHERE project = ? AND task_id = ?", project, task_id
    )
    return found


def planned_at_ms(store: Store) -> int:
    """The latest time that a schedule was planned from. A clock that reads earlier has gone back."""
    return int(store.value("SELECT planned_at_ms FROM scheduler"))


def local_zone(store: Store) -> str:
    """The scheduler's idea of `local`. A CLI with another $TZ must not plan by its own."""
    return store.value("SELECT local_zone FROM scheduler") or zones.local_zone_name()


def plan_task(store: Store, project: str, task_id: str, now_ms: int) -> None:
    """Give a due time to each schedule of the task that should have one and has none; clear the others."""
    store.execute(
        "UPDATE triggers SET next_due_ms = NULL WHERE project = ?1 AND task_id = ?2"
        " AND next_due_ms IS NOT NULL"
        " AND NOT (enabled AND (SELECT enabled FROM tasks WHERE project = ?1 AND id = ?2))",
        *(project, task_id),
    )
    _plan(store, now_ms, "g.project = ? AND g.task_id = ? AND next_due_ms IS NULL", project, task_id)


def plan_stalled(store: Store, now_ms: int) -> None:
    """Try again the schedules whose zone could not be loaded."""
    _plan(store, now_ms, "next_due_ms IS NULL")


def follow_clock(store: Store, now_ms: int) -> None:
    """Start the schedules afresh if the clock was corrected backwards or the system's zone changed."""
    planned_at, known_zone = store.row("SELECT planned_at_ms, local_zone FROM scheduler")
    zone = zones.local_zone_name()
    if zone != known_zone:
        store.execute("UPDATE scheduler SET local_zone = ?", zone)
        # A time that is already due stays due.
        _plan(
            store, now_ms, "next_due_ms > ? AND CAST(spec AS TEXT) ->> '$.config.timezone' = 'local'", now_ms
        )
    if now_ms < planned_at - CORRECTION_MS:
        store.execute("UPDATE scheduler SET planned_at_ms = ?", now_ms)
        store.execute("UPDATE triggers SET last_due_ms = NULL WHERE last_due_ms > ?", now_ms)
        _plan(store, now_ms, "1")


def claim_due(store: Store, now_ms: int) -> list[Due]:
    """Move due schedules on, and give those that should run now. Commit before starting any of them."""
    rows = store.rows(
        "SELECT rowid, project, task_id, id, spec, next_due_ms FROM triggers"
        " WHERE next_due_ms <= ? ORDER BY next_due_ms LIMIT ?",
        *(now_ms, BATCH),
    )
    if not rows:
        return []
    zone = _note_planning(store, now_ms)
    claimed = []
    for rowid, project, task_id, trigger_id, spec, due_ms in rows:
        config, due = _decode(spec), Due(project, task_id, trigger_id)
        is_missed = now_ms - due_ms > MISFIRE_MS
        resume_ms, fires = now_ms, not is_missed or config.misfire_policy == "fire_once"
        if now_ms - due_ms > _STEP_MS:
            ran_ms = _last_run_ms(store, due, due_ms, now_ms + (CORRECTION_MS if is_missed else 0))
            if ran_ms is not None:
                # The clock was far behind and is right again, as when that very run rebooted the box.
                resume_ms = max(now_ms, ran_ms)
                fires = fires and (_next(config, zone, ran_ms) or now_ms + 1) <= now_ms
        store.execute(
            "UPDATE triggers SET next_due_ms = ?, last_due_ms = ? WHERE rowid = ?",
            *(_next(config, zone, resume_ms), resume_ms, rowid),
        )
        if fires:
            claimed.append(due)
    return claimed


def warm_up(store: Store) -> None:
    """Load the code and zone that the next due schedule needs, so that its run does not wait for them."""
    spec = store.value("SELECT spec FROM triggers WHERE next_due_ms IS NOT NULL ORDER BY next_due_ms LIMIT 1")
    if spec is not None:
        _next(_decode(spec), local_zone(store), planned_at_ms(store))


def _plan(store: Store, now_ms: int, condition: str, *values: object) -> None:
    rows = store.rows(
        "SELECT g.rowid, spec, last_due_ms FROM triggers g JOIN tasks t ON t.project = g.project"
        f" AND t.id = g.task_id WHERE event IS NULL AND g.enabled AND t.enabled AND {condition}",
        *values,
    )
    if not rows:
        return
    zone = _note_planning(store, now_ms)
    for rowid, spec, last_due_ms in rows:
        has_run_ahead = last_due_ms is not None and now_ms <= last_due_ms <= now_ms + CORRECTION_MS
        due_ms = _next(_decode(spec), zone, last_due_ms if has_run_ahead else now_ms - 1)
        store.execute("UPDATE triggers SET next_due_ms = ? WHERE rowid = ?", due_ms, rowid)


def _last_run_ms(store: Store, due: Due, from_ms: int, until_ms: int) -> int | None:
    """Only the runs can tell: a single high-water mark would stick after a clock was once years ahead."""
    condition = "WHERE project = ? AND task_id = ? AND created_at_ms BETWEEN ? AND ?"
    found = history.select(
        store, f"INDEXED BY runs_by_task {condition}", due.project, due.task_id, from_ms, until_ms
    )
    return max((run.created_at_ms for run in found if run.trigger_id == due.trigger_id), default=None)


def _note_planning(store: Store, now_ms: int) -> str:
    store.execute("UPDATE scheduler SET planned_at_ms = ?1 WHERE planned_at_ms < ?1", now_ms)
    return local_zone(store)


def _decode(spec: bytes) -> _Schedule:
    return msgspec.json.decode(spec, type=_StoredSpec).config


def _next(config: _Schedule, local: str, after_ms: int) -> int | None:
    try:
        zone = local if config.timezone == zones.LOCAL else config.timezone
        return schedule.next_due(config.expression, zone, after_ms)
    except ValueError as error:
        warn(f"the schedule {config.expression} is stalled until the server is restarted: {error}")
        return None
