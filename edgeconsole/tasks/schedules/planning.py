"""After a change to a task: since when each of its schedules counts, and when it is first due."""

from edgeconsole.runner.due_times import CORRECTION_MS
from edgeconsole.store.database import Store
from edgeconsole.tasks.schedules import jobs, plan_file, timetable
from edgeconsole.tasks.schedules.timetable import FOREVER_MS


def plan_task(store: Store, project: str, task_id: str, now_ms: int) -> None:
    """After any change to a task or its triggers. A schedule that has its next time keeps it."""
    plan_file.touch(store, "task", project, task_id)
    sql = "SELECT revision, enabled, paused_until_ms FROM tasks WHERE project = ? AND id = ?"
    if (found := store.row(sql, project, task_id)) is None:
        return
    revision, is_enabled, pause_ms = found
    config = jobs.config_of(store, project, task_id, revision)
    store.execute(
        "UPDATE tasks SET ignores_box_pause = ?1 WHERE project = ?2 AND id = ?3 AND ignores_box_pause != ?1",
        config is not None and bool(config.role),
        project,
        task_id,
    )
    # The same for all of a task's runs, so that they stay evenly spaced, and different on each box.
    spread_ms = config.jitter_ms if config else 0
    jitter_ms = spread_ms and int(store.digest("jitter", f"{project}/{task_id}".encode()), 16) % spread_ms
    for trigger in jobs.triggers_of(store, project, task_id):
        since_ms, next_due_ms = trigger.since_ms, trigger.next_due_ms
        if trigger.event is not None or not (is_enabled and trigger.enabled) or pause_ms == FOREVER_MS:
            since_ms = next_due_ms = None
        elif next_due_ms is None or jitter_ms != trigger.jitter_ms:
            since_ms, moment = now_ms, timetable.moment(store)
            # No time up to the mark runs again, unless the runner takes this clock for a correction.
            mark_ms = moment.mark_ms if moment.mark_ms <= now_ms + CORRECTION_MS else 0
            after_ms = max(since_ms + jitter_ms - 1, (pause_ms or 0) - 1, mark_ms)
            schedule = (trigger.expression, trigger.zone, jitter_ms)
            next_due_ms = timetable.next_time(schedule, moment.zone, after_ms)
            store.execute("UPDATE scheduler SET planned_at_ms = ?1 WHERE planned_at_ms < ?1", now_ms)
        if (since_ms, next_due_ms, jitter_ms) != (trigger.since_ms, trigger.next_due_ms, trigger.jitter_ms):
            store.execute(
                "UPDATE triggers SET since_ms = ?, next_due_ms = ?, jitter_ms = ? WHERE project = ?"
                " AND id = ?",
                since_ms,
                next_due_ms,
                jitter_ms,
                project,
                trigger.id,
            )


def pass_over(store: Store, project: str, task_id: str, after_ms: int, now_ms: int) -> None:
    """Cron has had the task since `after_ms`. A schedule that fell due meanwhile counts from now."""
    for trigger in jobs.triggers_of(store, project, task_id):
        if trigger.since_ms is not None:
            schedule = (trigger.expression, trigger.zone, 0)
            due_ms = timetable.next_time(schedule, timetable.local_zone(store), after_ms)
            if due_ms is not None and due_ms <= now_ms:
                sql = "UPDATE triggers SET next_due_ms = NULL WHERE project = ? AND id = ?"
                store.execute(sql, project, trigger.id)
    plan_task(store, project, task_id, now_ms)


def plan_stalled(store: Store, now_ms: int) -> None:
    """Try again the schedules whose zone could not be loaded."""
    for project, task_id, expression, zone, since_ms in store.rows(
        "SELECT g.project, task_id, CAST(spec AS TEXT) ->> '$.config.expression',"
        " CAST(spec AS TEXT) ->> '$.config.timezone', since_ms"
        " FROM triggers g JOIN tasks t ON t.project = g.project AND t.id = task_id"
        # This runs at every intake, and an index is far less to read than the table.
        " WHERE g.rowid IN (SELECT rowid FROM triggers WHERE next_due_ms IS NULL)"
        " AND event IS NULL AND g.enabled AND t.enabled AND paused_until_ms IS NOT ?",
        FOREVER_MS,
    ):
        if since_ms is None or timetable.next_time(
            (expression, zone, 0), timetable.local_zone(store), now_ms
        ):
            plan_task(store, project, task_id, now_ms)


def plan_afresh(store: Store, now_ms: int) -> None:
    """Every schedule counts from now, and the file is written anew."""
    store.execute("UPDATE triggers SET next_due_ms = NULL")
    store.execute("UPDATE scheduler SET plan_generation = randomblob(8)")
    for project, task_id in store.rows("SELECT project, id FROM tasks"):
        plan_task(store, project, task_id, now_ms)
