"""When each schedule is next due, for showing. The runner works out for itself what it starts.

A trigger's stored time is brought up to date only when the runner's notes are taken in, and knows nothing
of the box's pause. So one that has passed, or that falls in that pause, is worked out again when read.
"""

from functools import lru_cache

from msgspec import Struct

from edgeconsole import clock
from edgeconsole.runner import due_times
from edgeconsole.runner.due_times import MISFIRE_MS as MISFIRE_MS
from edgeconsole.runner.plan import Schedule
from edgeconsole.runner.records import TaskKey
from edgeconsole.store.database import Store
from edgeconsole.tasks.runs import noted

# The end of a pause that lasts until it is lifted.
FOREVER_MS = 2**53 - 1
# Of the stored times that have passed, this many are brought up to date at once. Others can wait.
_BATCH = 256


class _Row(Struct, gc=False):
    project: str
    task_id: str
    trigger_id: str
    expression: str
    zone: str
    jitter_ms: int
    next_due_ms: int
    ignores_box_pause: int

    @property
    def schedule(self) -> Schedule:
        return self.expression, self.zone, self.jitter_ms


class Moment(Struct, gc=False):
    """What decides whether a stored time still holds."""

    now_ms: int
    zone: str
    mark_ms: int
    box_pause_ms: int
    resumed_at_ms: int

    def passed_ms(self, ignores_box_pause: bool = False, *, with_missed: bool = True) -> int:
        """No time up to here will be started."""
        # In whole seconds, so that one answer serves many requests.
        own_ms = max(self.mark_ms, (self.now_ms - MISFIRE_MS) // 1000 * 1000 if with_missed else 0)
        return own_ms if ignores_box_pause else max(own_ms, self.box_pause_ms - 1, self.resumed_at_ms - 1)

    def true_time(self, row: _Row, *, with_missed: bool = True) -> int | None:
        passed_ms = self.passed_ms(bool(row.ignores_box_pause), with_missed=with_missed)
        if row.next_due_ms > passed_ms:
            return row.next_due_ms
        return None if passed_ms >= FOREVER_MS - 1 else next_time(row.schedule, self.zone, passed_ms)


def moment(store: Store) -> Moment:
    now_ms, state = clock.now_ms(), noted.current(store).state
    zone, mark_ms, box_pause_ms, resumed_at_ms = store.row(
        "SELECT local_zone, claim ->> 1, coalesce(paused_until_ms, 0), resumed_at_ms FROM scheduler"
    )
    zone = state.get("zone") or zone
    if zone is None:
        from edgeconsole.cron import zones

        zone = zones.local_zone_name()
    mark_ms = state["claim"][1] if "claim" in state else mark_ms
    # A later time than now was read from a wrong clock.
    return Moment(now_ms, zone, mark_ms, box_pause_ms, resumed_at_ms if resumed_at_ms <= now_ms else 0)


def local_zone(store: Store) -> str:
    """The scheduler's idea of `local`. A command with another $TZ must not plan by its own."""
    return moment(store).zone


def planned_at_ms(store: Store) -> int:
    """The latest time that a schedule was planned from. A clock that reads earlier has gone back."""
    return max(int(store.value("SELECT planned_at_ms FROM scheduler")), moment(store).mark_ms)


def next_due_of_task(store: Store, project: str, task_id: str, now: Moment | None = None) -> int | None:
    return min(filter(None, next_due_of_triggers(store, project, task_id, now).values()), default=None)


def next_due_of_triggers(
    store: Store, project: str, task_id: str, now: Moment | None = None
) -> dict[str, int | None]:
    now = now or moment(store)
    rows = store.rows(
        "SELECT g.project, task_id, g.id, CAST(spec AS TEXT) ->> '$.config.expression',"
        " CAST(spec AS TEXT) ->> '$.config.timezone', jitter_ms, next_due_ms, ignores_box_pause"
        " FROM triggers g JOIN tasks t ON t.project = g.project AND t.id = task_id"
        " WHERE g.project = ? AND task_id = ? AND next_due_ms IS NOT NULL",
        project,
        task_id,
    )
    return {row.trigger_id: now.true_time(row) for row in (_Row(*row) for row in rows)}


def next_due_of_project(store: Store, project: str | None) -> int | None:
    """None in the box's pause. With very many stored times out of date, it looks at the oldest only."""
    now = moment(store)
    if now.box_pause_ms > now.now_ms:
        return None
    sql = "SELECT min(next_due_ms) FROM triggers WHERE next_due_ms > ? AND project = coalesce(?, project)"
    times = [
        now.true_time(row)
        for row in _due_by(store, now.passed_ms(), _BATCH)
        if project in (None, row.project)
    ]
    return min(filter(None, [*times, store.value(sql, now.passed_ms(), project)]), default=None)


def earliest_unclaimed(store: Store, by_ms: int) -> tuple[int, TaskKey] | None:
    """The first due time up to `by_ms` that the runner has not dealt with."""
    now = moment(store)
    rows = _due_by(store, by_ms, -1) if now.mark_ms < by_ms else []
    late = [
        (at_ms, (row.project, row.task_id))
        for row in rows
        # A schedule whose zone cannot be loaded is late through no fault of the server.
        if (at_ms := now.true_time(row, with_missed=False)) and next_time(row.schedule, now.zone, by_ms)
    ]
    return min((each for each in late if each[0] <= by_ms), default=None)


def next_pause_end_ms(store: Store, now_ms: int) -> int | None:
    found: int | None = store.value(
        "SELECT min(until_ms) FROM (SELECT min(paused_until_ms) AS until_ms FROM tasks"
        " WHERE paused_until_ms > ?1 UNION ALL SELECT paused_until_ms FROM scheduler"
        " WHERE paused_until_ms > ?1)"
        " WHERE until_ms < ?2",
        now_ms,
        FOREVER_MS,
    )
    return found


def bring_up_to_date(store: Store, zone: str, mark_ms: int, now_ms: int) -> None:
    """Store the times that have moved on: all of them, if the zone has changed or the clock gone back."""
    planned_at, known_zone = store.row("SELECT planned_at_ms, local_zone FROM scheduler")
    has_jumped = zone != known_zone or now_ms < planned_at - due_times.STEP_MS
    rows = _due_by(store, FOREVER_MS, -1) if has_jumped else _due_by(store, mark_ms, _BATCH)
    for row in rows:
        pause_ms = store.value(
            "SELECT paused_until_ms FROM tasks WHERE project = ? AND id = ?", row.project, row.task_id
        )
        after_ms = max(mark_ms, now_ms - 1 if has_jumped else 0, (pause_ms or 0) - 1)
        store.execute(
            "UPDATE triggers SET next_due_ms = ?1 WHERE project = ?2 AND id = ?3 AND next_due_ms IS NOT ?1",
            next_time(row.schedule, zone, after_ms),
            row.project,
            row.trigger_id,
        )
    if has_jumped or rows:
        store.execute("UPDATE scheduler SET planned_at_ms = ?, local_zone = ?", now_ms, zone)


@lru_cache(maxsize=64)
def next_time(schedule: Schedule, local: str, after_ms: int) -> int | None:
    """None if the schedule's zone cannot be loaded, which is a concern of its own."""
    try:
        return due_times.next_time(schedule, local, after_ms)
    except ValueError:
        return None


def _due_by(store: Store, at_ms: int, limit: int) -> list[_Row]:
    rows = store.rows(
        "SELECT g.project, task_id, g.id, CAST(spec AS TEXT) ->> '$.config.expression',"
        " CAST(spec AS TEXT) ->> '$.config.timezone', jitter_ms, next_due_ms, ignores_box_pause"
        " FROM triggers g INDEXED BY triggers_by_due JOIN tasks t ON t.project = g.project AND t.id = task_id"
        " WHERE next_due_ms <= ? ORDER BY next_due_ms LIMIT ?",
        at_ms,
        limit,
    )
    return [_Row(*row) for row in rows]
