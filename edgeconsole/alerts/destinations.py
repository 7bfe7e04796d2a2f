"""Alerts as stored: ordinary event tasks that run `edgeconsole notify send`, with their URL as a secret."""

import os

from edgeconsole import clock, ids, validation
from edgeconsole.alerts.delivery import URL_VARIABLE
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict
from edgeconsole.fleet import applying
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.runs import history, launch
from edgeconsole.tasks.schedules import trigger_specs
from edgeconsole.tasks.secrets import refs, vault

EVENTS = ("run.failed", "run.recovered", "order.waiting")
_SEND = [launch.LAUNCHER, "notify", "send"]


def add(store: Store, caller: Caller, task_id: str, service: str, url: str) -> bool:
    """Says whether the alert is new. One that exists gets the URL, and keeps the owner's edits."""
    project = caller.project
    validation.check_id("--id", task_id)
    with store.write():
        stored = editing.find(store, project, task_id)
        if stored is None:
            secret = vault.put(store, caller, f"{task_id}-url", url)
            editing.save(store, caller, task_id, _draft(task_id, service, secret.latest_ref), None)
            return True
        config = _config_of(stored)
        if config is None or config.argv != [*_SEND, service] or (name := _secret_of(config)) is None:
            message = f"task {task_id} exists and is no {service} alert; choose another --id"
            raise Conflict(editing.CONFLICT, message)
        vault.put(store, caller, name, url)
    return False


def find_all(store: Store, project: str) -> list[editing.Task]:
    with store.read():
        return [task for task in applying.all_tasks(store, project) if _config_of(task) is not None]


def test(store: Store, project: str, task: editing.Task) -> tuple[bool, str]:
    """Run an alert's own command at once, past any that wait. Gives whether it delivered, and its output."""
    config, summary, now_ms = commands.parse(task.definition.spec.config), task.summary, clock.now_ms()
    unrecorded = history.Run(
        sequence=0,
        id=ids.new_uuid(),
        project=project,
        task_id=summary.task_id,
        revision=summary.revision,
        content_digest=summary.content_digest,
        may_overlap=True,
        created_at_ms=now_ms,
        attempts=[history.Attempt(ids.new_uuid(), now_ms)],
    )
    with open(os.memfd_create("output"), "r+b") as output:
        try:
            variables, _ = launch.task_variables(store, project, config)
            status = launch.start(unrecorded, config, variables, output.fileno()).wait()
        except launch.LaunchError as error:
            return False, f"it could not start: {error}"
        output.seek(0)
        return status == 0, output.read().decode(errors="replace").strip()


def _draft(task_id: str, service: str, url_ref: str) -> editing.Document:
    config = {
        "command": {"kind": "argv", "file": _SEND[0], "args": [*_SEND[1:], service]},
        "environment": [{"name": URL_VARIABLE, "kind": "secret", "secretRef": url_ref}],
        "timeoutMs": 120_000,
        "retries": 10,
        "keepTrying": True,
    }
    definition = Definition(
        name=f"Alerts to {service}",
        kind="command",
        spec=Spec(commands.SCHEMA, config),
        labels={},
        enabled=True,
    )
    entries = [
        trigger_specs.TriggerEntry(f"{task_id}:{name}", trigger_specs.on_event(name), True) for name in EVENTS
    ]
    return editing.Document(definition, entries)


def _config_of(task: editing.Task) -> commands.Config | None:
    """None unless the task is an alert."""
    if not commands.is_runnable(task.definition.kind, task.definition.spec.schema):
        return None
    config = commands.parse(task.definition.spec.config)
    return config if config.argv[:3] == _SEND else None


def _secret_of(config: commands.Config) -> str | None:
    for variable in config.environment:
        if variable.name == URL_VARIABLE and isinstance(variable, commands.SecretVariable):
            return refs.parse("", variable.secret_ref).name
    return None
