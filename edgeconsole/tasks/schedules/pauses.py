"""Pauses of the box or of one task. Schedules and events rest, and no task's own switch is touched."""

from edgeconsole import clock
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Invalid
from edgeconsole.runner.plan import BOX
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog
from edgeconsole.tasks.schedules import plan_file, planning, timetable

CONFLICT = "task_definition_fence_rejected"
LONGEST_MS = 366 * 86_400_000


def check(until_ms: int | None) -> None:
    if until_ms is not None and not 0 < until_ms - clock.now_ms() <= LONGEST_MS:
        raise Invalid("untilMs", "must be in the future, and at most 366 days away", reason="pause_end")


def pause(store: Store, caller: Caller, task_id: str | None, until_ms: int | None) -> None:
    """No task means the whole box, in all projects. No end means until `resume`."""
    check(until_ms)
    with access.change(store, caller, "task.update", CONFLICT):
        _set(store, caller.project, task_id, until_ms or timetable.FOREVER_MS, clock.now_ms())
        detail = "" if until_ms is None else f"until {until_ms}"
        audit.record(store, caller, "task.pause" if task_id else "box.pause", task_id or "", detail)


def resume(store: Store, caller: Caller, task_id: str | None) -> bool:
    """Says whether there was a pause to lift."""
    with access.change(store, caller, "task.update", CONFLICT):
        if was_paused := _set(store, caller.project, task_id, None, clock.now_ms()):
            audit.record(store, caller, "task.resume" if task_id else "box.resume", task_id or "")
    return was_paused


def expire(store: Store, now_ms: int) -> None:
    """Clear the pauses that have run out, so that a boot with an early clock does not bring them back."""
    for project, task_id, until_ms in store.rows(
        "SELECT project, id, paused_until_ms FROM tasks WHERE paused_until_ms <= ?1"
        " UNION ALL SELECT '', NULL, paused_until_ms FROM scheduler WHERE paused_until_ms <= ?1",
        now_ms,
    ):
        _set(store, project, task_id, None, until_ms)


def _set(store: Store, project: str, task_id: str | None, until_ms: int | None, at_ms: int) -> bool:
    """Schedules count from `at_ms` again. Says whether anything changed."""
    if task_id is None:
        sql = "UPDATE scheduler SET paused_until_ms = ?1, resumed_at_ms = ?2 WHERE paused_until_ms IS NOT ?1"
        if changed := store.execute(sql, until_ms, at_ms):
            plan_file.touch(store, "box", *BOX)
        return bool(changed)
    catalog.get(store, project, task_id)
    sql = "UPDATE tasks SET paused_until_ms = ?1 WHERE project = ?2 AND id = ?3 AND paused_until_ms IS NOT ?1"
    if changed := store.execute(sql, until_ms, project, task_id):
        store.execute(
            "UPDATE triggers SET next_due_ms = NULL WHERE project = ? AND task_id = ?", project, task_id
        )
        planning.plan_task(store, project, task_id, at_ms)
    return bool(changed)
