"""Keeping the runner's plan in step: each change adds its record to the file before it commits."""

import os
from contextlib import suppress
from functools import partial

import apsw
import msgspec

from edgeconsole.errors import NotFound
from edgeconsole.runner import frames
from edgeconsole.runner.due_times import CORRECTION_MS
from edgeconsole.runner.launch import LAUNCHER
from edgeconsole.runner.plan import Entries, EntryKey
from edgeconsole.runner.records import Job
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, revisions
from edgeconsole.tasks.runs import noted
from edgeconsole.tasks.schedules import timetable
from edgeconsole.tasks.schedules.timetable import FOREVER_MS
from edgeconsole.tasks.secrets import refs

_ROLES = {(LAUNCHER, "notify", "send"): "alert", (LAUNCHER, "notify", "heartbeat"): "heartbeat"}
_GENERATION_BYTES = 8
# The file is written afresh once its later records outweigh its first by this much.
_SLACK_BYTES = 32768


class _Trigger(msgspec.Struct, gc=False):
    id: str
    event: str | None
    enabled: int
    expression: str
    zone: str
    misfire_policy: str
    jitter_ms: int
    since_ms: int | None
    next_due_ms: int | None


class _Changes:
    """The entries that a transaction has touched. Calling it publishes them."""

    def __init__(self, store: Store) -> None:
        self.keys: set[EntryKey] = set()
        self._store = store

    def __call__(self) -> None:
        _publish(self._store, self.keys)


def plan_task(store: Store, project: str, task_id: str, now_ms: int) -> None:
    """After any change to a task, its triggers or its pauses. A schedule that is unchanged keeps its time."""
    touch(store, "task", project, task_id)
    found = store.row(
        "SELECT revision, enabled, t.paused_until_ms, own_pause_until_ms, s.paused_until_ms"
        " FROM tasks t, scheduler s WHERE project = ? AND id = ?",
        project,
        task_id,
    )
    if found is None:
        return
    revision, is_enabled, old_pause_ms, own_pause_ms, box_pause_ms = found
    config = _config_of(store, project, task_id, revision)
    pauses = (own_pause_ms, None if config is not None and _role_of(config) else box_pause_ms)
    pause_ms = max(filter(None, pauses), default=None)
    if pause_ms != old_pause_ms:
        store.execute(
            "UPDATE tasks SET paused_until_ms = ? WHERE project = ? AND id = ?", pause_ms, project, task_id
        )
    # The same for all of a task's runs, so that they stay evenly spaced, and different on each box.
    spread_ms = config.jitter_ms if config else 0
    jitter_ms = spread_ms and int(store.digest("jitter", f"{project}/{task_id}".encode()), 16) % spread_ms
    for trigger in _triggers_of(store, project, task_id):
        since_ms, next_due_ms = trigger.since_ms, trigger.next_due_ms
        if trigger.event is not None or not (is_enabled and trigger.enabled) or pause_ms == FOREVER_MS:
            since_ms = next_due_ms = None
        elif next_due_ms is None or jitter_ms != trigger.jitter_ms or pause_ms != old_pause_ms:
            # A pause that has run out counts to its end, though it is cleared a moment later.
            since_ms = min(now_ms, old_pause_ms) if old_pause_ms and not pause_ms else now_ms
            after_ms = max(since_ms + jitter_ms - 1, (pause_ms or 0) - 1, _mark_ms(store, now_ms))
            schedule = (trigger.expression, trigger.zone, jitter_ms)
            next_due_ms = timetable.next_time(schedule, timetable.local_zone(store), after_ms)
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


def plan_stalled(store: Store, now_ms: int) -> None:
    """Try again the schedules whose zone could not be loaded."""
    for project, task_id, expression, zone, since_ms in store.rows(
        "SELECT g.project, task_id, CAST(spec AS TEXT) ->> '$.config.expression',"
        " CAST(spec AS TEXT) ->> '$.config.timezone', since_ms"
        " FROM triggers g JOIN tasks t ON t.project = g.project AND t.id = task_id"
        " WHERE next_due_ms IS NULL AND event IS NULL AND g.enabled AND t.enabled"
        " AND paused_until_ms IS NOT ?",
        FOREVER_MS,
    ):
        if since_ms is None or timetable.next_time(
            (expression, zone, 0), timetable.local_zone(store), now_ms
        ):
            plan_task(store, project, task_id, now_ms)


def plan_all(store: Store, now_ms: int) -> None:
    for project, task_id in store.rows("SELECT project, id FROM tasks"):
        plan_task(store, project, task_id, now_ms)


def plan_afresh(store: Store, now_ms: int) -> None:
    """Every schedule counts from now."""
    store.execute("UPDATE triggers SET next_due_ms = NULL")
    store.execute("UPDATE scheduler SET plan_generation = randomblob(8)")
    plan_all(store, now_ms)


def touch(store: Store, kind: str, project: str, name: str) -> None:
    """Have the plan's entry for a task, a secret or a group follow this transaction."""
    changes = store.before_commit.setdefault("plan", _Changes(store))
    assert isinstance(changes, _Changes)
    changes.keys.add((kind, project, name))


def all_entries(store: Store) -> Entries:
    keys = store.rows(
        "SELECT 'task', project, id FROM tasks UNION ALL SELECT 'group', project, name FROM run_groups"
        " UNION ALL SELECT DISTINCT 'secret', project, name FROM secrets"
    )
    return {key: _entry(store, *key) for key in keys}


def repair_file(store: Store) -> None:
    """Inside a write that changes no entry: write the file again if it is lost, or ahead of the database."""
    generation = store.value("SELECT plan_generation FROM scheduler")
    if _sizes(store.folder.plan, generation) is None:
        files.replace_file(store.folder.plan, frames.pack((all_entries(store), generation)))


def earlier_job(store: Store, current: Job, revision: int, content_digest: str) -> Job | None:
    """For a run that was started before an edit."""
    with suppress(NotFound):
        job = Job(*current.key, revision, content_digest, current.created_at_ms, current.is_enabled)
        _fill(job, _config_of(store, *current.key, revision))
        return job
    return None


def _publish(store: Store, keys: set[EntryKey]) -> None:
    path, generation = store.folder.plan, os.urandom(_GENERATION_BYTES)
    sizes = _sizes(path, store.value("SELECT plan_generation FROM scheduler"))
    store.execute("UPDATE scheduler SET plan_generation = ?", generation)
    # This takes the exclusive lock and the room on disk, so the commit that follows can hardly fail.
    store.db.cache_flush()
    store.on_rollback.append(partial(_withdraw, path, generation, sizes and sizes[1]))
    if sizes is not None:
        with open(path, "ab") as file:
            file.write(frames.pack(({key: _entry(store, *key) for key in keys}, generation)))
            file.flush()
            os.fdatasync(file.fileno())
    if sizes is None:
        files.replace_file(path, frames.pack((all_entries(store), generation)))
    elif sizes[1] > 2 * sizes[0] + _SLACK_BYTES:
        store.on_commit.append(partial(_compact, store))
    # Before the commit too, so that a crash just after it cannot leave a dozing server untold.
    store.folder.poke()


def _compact(store: Store) -> None:
    # The longer file serves as well, and the change that made it so is committed.
    with suppress(OSError, apsw.Error), store.write():
        generation = store.value("SELECT plan_generation FROM scheduler")
        files.replace_file(store.folder.plan, frames.pack((all_entries(store), generation)))


def _withdraw(path: str, generation: bytes, size_before: int | None) -> None:
    with suppress(OSError):
        if size_before is not None:
            os.truncate(path, size_before)
        elif _sizes(path, generation) is not None:
            os.unlink(path)


def _sizes(path: str, generation: bytes) -> tuple[int, int] | None:
    """Of the file's first record and of all of it, if its last record is of this generation."""
    with suppress(OSError), open(path, "rb") as file:
        first, size = frames.size_of_first(file.read(frames.HEADER_BYTES)), file.seek(0, os.SEEK_END)
        if os.pread(file.fileno(), _GENERATION_BYTES, max(0, size - _GENERATION_BYTES)) == generation:
            return first, size
    return None


def _entry(store: Store, kind: str, project: str, name: str) -> bytes | None:
    content: object
    if kind == "task":
        content = (job := job_of(store, project, name)) and job.row()
    elif kind == "group":
        content = store.value(
            "SELECT run_limit FROM run_groups WHERE project = ? AND name = ?", project, name
        )
    else:
        rows = store.rows("SELECT version, sealed FROM secrets WHERE project = ? AND name = ?", project, name)
        content = {version: (sealed, refs.spell(project, name, version).encode()) for version, sealed in rows}
    return frames.encode(content) if content else None


def job_of(store: Store, project: str, task_id: str) -> Job | None:
    found = store.row(
        "SELECT revision, content_digest, created_at_ms, enabled, paused_until_ms FROM tasks"
        " WHERE project = ? AND id = ?",
        project,
        task_id,
    )
    if found is None:
        return None
    revision, digest, created_at_ms, is_enabled, pause_ms = found
    job = Job(
        project, task_id, revision, digest, created_at_ms, bool(is_enabled), paused_until_ms=pause_ms or 0
    )
    _fill(job, _config_of(store, project, task_id, revision))
    if job.is_enabled and job.argv:
        triggers = [trigger for trigger in _triggers_of(store, project, task_id) if trigger.enabled]
        job.events = [(trigger.event, trigger.id) for trigger in triggers if trigger.event is not None]
        job.schedules = [
            (
                (each.expression, each.zone, each.jitter_ms),
                each.id,
                each.since_ms,
                each.misfire_policy == "fire_once",
            )
            for each in triggers
            if each.since_ms is not None
        ]
    return job


def _fill(job: Job, config: commands.Config | None) -> None:
    if config is None:
        return
    for variable in config.environment:
        if isinstance(variable, commands.PublicVariable):
            job.variables = [*job.variables, (variable.name, variable.value)]
        else:
            ref = refs.parse("", variable.secret_ref)
            job.secrets = [*job.secrets, (variable.name, ref.name, ref.version)]
    if config.environment_bundle_ref:
        job.bundle = refs.parse("", config.environment_bundle_ref).name.removesuffix("/") + "/"
    job.argv, job.directory, job.user, job.stdin = (
        config.argv,
        config.working_directory,
        config.user,
        config.stdin,
    )
    job.timeout_ms, job.retries, job.keeps_trying = config.timeout_ms, config.retries, config.keep_trying
    job.ok_exit, job.fail_on, job.alert_after = config.ok_exit, config.fail_on, config.alert_after
    job.may_overlap, job.role = config.overlap == "allow", _role_of(config)
    job.group = "" if job.role else config.group


def _role_of(config: commands.Config) -> str:
    return next((role for words, role in _ROLES.items() if tuple(config.argv[:3]) == words), "")


def _config_of(store: Store, project: str, task_id: str, revision: int) -> commands.Config | None:
    definition = revisions.get(store, project, task_id, revision).definition
    is_runnable = commands.is_runnable(definition.kind, definition.spec.schema)
    return commands.parse(definition.spec.config) if is_runnable else None


def _triggers_of(store: Store, project: str, task_id: str) -> list[_Trigger]:
    rows = store.rows(
        "SELECT id, event, enabled, config ->> 'expression', config ->> 'timezone',"
        " config ->> 'misfirePolicy',"
        " jitter_ms, since_ms, next_due_ms FROM (SELECT *, CAST(spec AS TEXT) -> 'config' AS config"
        " FROM triggers"
        " INDEXED BY triggers_by_task WHERE project = ? AND task_id = ?) ORDER BY id",
        project,
        task_id,
    )
    return [_Trigger(*row) for row in rows]


def _mark_ms(store: Store, now_ms: int) -> int:
    """No time up to here will run again, unless the runner takes the clock's reading for a correction."""
    mark_ms = noted.claim(store).mark_ms
    return mark_ms if mark_ms <= now_ms + CORRECTION_MS else 0
