"""When each schedule is next due, for showing. The runner works out for itself what it starts."""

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


class _Row(Struct, gc=False):
    project: str
    task_id: str
    trigger_id: str
    expression: str
    zone: str
    jitter_ms: int
    next_due_ms: int | None
    paused_until_ms: int | None

    def time_after(self, local: str, after_ms: int) -> int | None:
        schedule = (self.expression, self.zone, self.jitter_ms)
        return next_time(schedule, local, max(after_ms, (self.paused_until_ms or 0) - 1))


def local_zone(store: Store) -> str:
    """The scheduler's idea of `local`. A command with another $TZ must not plan by its own."""
    known: str | None = noted.current(store).state.get("zone") or store.value(
        "SELECT local_zone FROM scheduler"
    )
    if known is not None:
        return known
    from edgeconsole.cron import zones

    return zones.local_zone_name()


def planned_at_ms(store: Store) -> int:
    """The latest time that a schedule was planned from. A clock that reads earlier has gone back."""
    return max(int(store.value("SELECT planned_at_ms FROM scheduler")), noted.claim(store).mark_ms)


def next_due_of_task(store: Store, project: str, task_id: str) -> int | None:
    return min(filter(None, next_due_of_triggers(store, project, task_id).values()), default=None)


def next_due_of_triggers(store: Store, project: str, task_id: str) -> dict[str, int | None]:
    with store.read():
        rows = store.rows(
            "SELECT id, next_due_ms FROM triggers WHERE project = ? AND task_id = ?", project, task_id
        )
        return dict(rows) | moved_on(store).get((project, task_id), {})


def next_due_of_project(store: Store, project: str | None) -> int | None:
    with store.read():
        times = [
            at_ms
            for key, own in moved_on(store).items()
            if project in (None, key[0])
            for at_ms in own.values()
        ]
        sql = "SELECT min(next_due_ms) FROM triggers WHERE next_due_ms > ? AND project = coalesce(?, project)"
        return min(filter(None, [*times, store.value(sql, _passed_ms(store), project)]), default=None)


def moved_on(store: Store) -> dict[TaskKey, dict[str, int | None]]:
    """The true next times of the triggers whose stored one has passed."""
    if not store.value(
        "SELECT 1 FROM triggers WHERE next_due_ms <= ? LIMIT 1", passed_ms := _passed_ms(store)
    ):
        return {}
    version = (passed_ms, store.value("SELECT plan_generation FROM scheduler"), local := local_zone(store))
    if store.cache.get("moved on", (None,))[0] != version:
        times: dict[TaskKey, dict[str, int | None]] = {}
        for row in _due_by(store, passed_ms):
            times.setdefault((row.project, row.task_id), {})[row.trigger_id] = row.time_after(
                local, passed_ms
            )
        store.cache["moved on"] = (version, times)
    found: dict[TaskKey, dict[str, int | None]] = store.cache["moved on"][1]
    return found


def earliest_unclaimed(store: Store, by_ms: int) -> tuple[int, TaskKey] | None:
    """The first due time up to `by_ms` that the runner has not dealt with."""
    mark_ms, local = noted.claim(store).mark_ms, local_zone(store)
    times = [
        (row.next_due_ms if (row.next_due_ms or 0) > mark_ms else row.time_after(local, mark_ms), row)
        for row in (_due_by(store, by_ms) if mark_ms < by_ms else ())
    ]
    return min(((at, (row.project, row.task_id)) for at, row in times if at and at <= by_ms), default=None)


def bring_up_to_date(store: Store, zone: str, mark_ms: int, now_ms: int) -> None:
    """Store the times that have moved on: all of them, if the zone has changed or the clock gone back."""
    planned_at, known_zone = store.row("SELECT planned_at_ms, local_zone FROM scheduler")
    has_jumped = zone != known_zone or now_ms < planned_at - due_times.STEP_MS
    rows = _due_by(store, 1 << 62 if has_jumped else mark_ms)
    for row in rows:
        store.execute(
            "UPDATE triggers SET next_due_ms = ?1 WHERE project = ?2 AND id = ?3 AND next_due_ms IS NOT ?1",
            row.time_after(zone, max(mark_ms, now_ms - 1) if has_jumped else mark_ms),
            row.project,
            row.trigger_id,
        )
    if has_jumped or rows:
        store.execute("UPDATE scheduler SET planned_at_ms = ?, local_zone = ?", now_ms, zone)


@lru_cache(maxsize=256)
def next_time(schedule: Schedule, local: str, after_ms: int) -> int | None:
    """None if the schedule's zone cannot be loaded, which is a concern of its own."""
    try:
        return due_times.next_time(schedule, local, after_ms)
    except ValueError:
        return None


def _passed_ms(store: Store) -> int:
    """No time up to here will be started: it was claimed, or it has been missed."""
    # In whole seconds, so that one answer serves many requests.
    return max(noted.claim(store).mark_ms, (clock.now_ms() - MISFIRE_MS) // 1000 * 1000)


def _due_by(store: Store, at_ms: int) -> list[_Row]:
    rows = store.rows(
        "SELECT g.project, task_id, g.id, CAST(spec AS TEXT) ->> '$.config.expression',"
        " CAST(spec AS TEXT) ->> '$.config.timezone', jitter_ms, next_due_ms, paused_until_ms"
        " FROM triggers g INDEXED BY triggers_by_due JOIN tasks t ON t.project = g.project AND t.id = task_id"
        " WHERE next_due_ms <= ?",
        at_ms,
    )
    return [_Row(*row) for row in rows]
