"""A stored task as the runner needs it."""

from contextlib import suppress

import msgspec

from edgeconsole.errors import NotFound
from edgeconsole.runner.records import Job
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, revisions
from edgeconsole.tasks.secrets import refs


class TriggerRow(msgspec.Struct, gc=False):
    id: str
    event: str | None
    enabled: int
    expression: str
    zone: str
    misfire_policy: str
    jitter_ms: int
    since_ms: int | None
    next_due_ms: int | None


def of_task(store: Store, project: str, task_id: str) -> Job | None:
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
    _fill(job, config_of(store, project, task_id, revision))
    if job.is_enabled and job.argv:
        triggers = [trigger for trigger in triggers_of(store, project, task_id) if trigger.enabled]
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


def of_revision(store: Store, current: Job, revision: int, content_digest: str) -> Job | None:
    """For a run that was started before an edit."""
    with suppress(NotFound):
        job = Job(*current.key, revision, content_digest, current.created_at_ms, current.is_enabled)
        _fill(job, config_of(store, *current.key, revision))
        return job
    return None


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
    job.may_overlap, job.role = config.overlap == "allow", config.role
    job.group = "" if job.role else config.group


def config_of(store: Store, project: str, task_id: str, revision: int) -> commands.Config | None:
    return commands.of_definition(revisions.get(store, project, task_id, revision).definition)


def triggers_of(store: Store, project: str, task_id: str) -> list[TriggerRow]:
    rows = store.rows(
        "SELECT id, event, enabled, config ->> 'expression', config ->> 'timezone',"
        " config ->> 'misfirePolicy',"
        " jitter_ms, since_ms, next_due_ms FROM (SELECT *, CAST(spec AS TEXT) -> 'config' AS config"
        " FROM triggers"
        " INDEXED BY triggers_by_task WHERE project = ? AND task_id = ?) ORDER BY id",
        project,
        task_id,
    )
    return [TriggerRow(*row) for row in rows]
