"""Alerts and heartbeats as stored: tasks that run `edgeconsole notify`, with their URL as a secret."""

from typing import Any, NamedTuple

from edgeconsole import validation
from edgeconsole.alerts import heartbeat
from edgeconsole.alerts.delivery import URL_VARIABLE
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict
from edgeconsole.runner import launch
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import trigger_specs
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from edgeconsole.tasks.secrets import refs, vault

# All that an alert listened for in version 0.1.
_FIRST_EVENTS = ("run.failed", "run.recovered", "order.waiting")
EVENTS = (
    *_FIRST_EVENTS,
    "order.deadline",
    "order.failed",
    "order.no_match",
    "order.needs_person",
    "order.late_report",
)
# A heartbeat's own failure raises an alert only after this long: the monitor tells of shorter ones.
HEARTBEAT_PATIENCE_SECONDS = 1800


class Destination(NamedTuple):
    task_id: str
    # A key of services.EXAMPLE_URLS, or heartbeat.NAME.
    service: str
    enabled: bool


def add(
    store: Store,
    caller: Caller,
    task_id: str,
    service: str,
    url: str,
    language: str | None = None,
    with_log: bool | None = None,
) -> bool:
    """Says whether the alert is new. One that exists gets the URL, and the options that are given."""
    with store.write():
        document, revision = _with_url(store, caller, task_id, service, url)
        command = document.definition.spec.config["command"]
        command["args"] = _with_options(command["args"], language, with_log)
        # Any other set of triggers is the owner's choice.
        if revision is None or document.triggers == _triggers(task_id, _FIRST_EVENTS):
            document.triggers = _triggers(task_id, EVENTS)
        _save(store, caller, task_id, document, revision)
    return revision is None


def add_heartbeat(store: Store, caller: Caller, task_id: str, url: str, seconds: int | None = None) -> bool:
    """Says whether the heartbeat is new. One that exists gets the URL, and the interval if it is given."""
    with store.write():
        document, revision = _with_url(store, caller, task_id, heartbeat.NAME, url)
        if revision is None or seconds:
            seconds = seconds or heartbeat.DEFAULT_SECONDS
            failures = min(max(HEARTBEAT_PATIENCE_SECONDS // seconds, 2), 1000)
            document.definition.spec.config["alertAfter"] = failures
            # In UTC, so that daylight saving leaves no gap.
            every = trigger_specs.cron(heartbeat.schedule(seconds), "UTC")
            others = [entry for entry in document.triggers or [] if entry.spec.schema != every.schema]
            document.triggers = [TriggerEntry(f"{task_id}:every", every, True), *others]
        _save(store, caller, task_id, document, revision)
    return revision is None


def listing(store: Store, project: str) -> list[Destination]:
    found = []
    with store.read():
        # A search of the stored text spares decoding every task.
        candidates = store.rows(
            "SELECT DISTINCT task_id FROM revisions NOT INDEXED WHERE project = ? AND instr(definition, ?)",
            project,
            b'["notify",',
        )
        for (task_id,) in sorted(candidates):
            task = editing.find(store, project, task_id)
            if task is not None and (service := _service_of(task.definition)):
                found.append(Destination(task_id, service, task.summary.enabled))
    return found


def url_secret(store: Store, project: str, task_id: str, service: str) -> str:
    """The name of the secret that holds this alert's URL, or would. Refuses an id that is taken."""
    stored = editing.find(store, project, task_id)
    if stored is None:
        name = f"{task_id}-url"
        if vault.describe_users(store, project, name):
            message = f"the URL would replace the secret {name}, which a task uses; choose another id"
            raise Conflict(editing.CONFLICT, message, reason="task_exists", taskId=task_id)
        return name
    if _service_of(stored.definition) != service or not (found := _secret_of(stored.definition)):
        message = f"task {task_id} exists and is no {service} alert; choose another id"
        raise Conflict(editing.CONFLICT, message, reason="task_exists", taskId=task_id)
    return found


def _with_url(
    store: Store, caller: Caller, task_id: str, service: str, url: str
) -> tuple[editing.Document, int | None]:
    """Store the URL. Gives the task that uses it, as it is or as it should begin, and its revision."""
    validation.check_id("--id", task_id)
    secret = vault.put(store, caller, url_secret(store, caller.project, task_id, service), url)
    stored = editing.find(store, caller.project, task_id)
    if stored is None:
        return editing.Document(_new_definition(service, secret.latest_ref)), None
    return stored.document, stored.summary.revision


def _save(
    store: Store, caller: Caller, task_id: str, document: editing.Document, revision: int | None
) -> None:
    stored = editing.find(store, caller.project, task_id)
    if stored is None or document != stored.document:
        editing.save(store, caller, task_id, document, revision)


def _new_definition(service: str, url_ref: str) -> Definition:
    config: dict[str, Any]
    if service == heartbeat.NAME:
        # No retries: a late ping would vouch for a moment that has passed.
        name, arguments = "Heartbeat", ["notify", "heartbeat"]
        config = {"timeoutMs": 45_000, "overlap": "skip"}
    else:
        name, arguments = f"Alerts to {service}", ["notify", "send", service]
        config = {"timeoutMs": 120_000, "retries": 10, "keepTrying": True}
    config["command"] = {"kind": "argv", "file": launch.LAUNCHER, "args": arguments}
    config["environment"] = [{"name": URL_VARIABLE, "kind": "secret", "secretRef": url_ref}]
    return Definition(name=name, kind="command", spec=Spec(commands.SCHEMA, config), labels={}, enabled=True)


def _triggers(task_id: str, events: tuple[str, ...]) -> list[TriggerEntry]:
    return [TriggerEntry(f"{task_id}:{name}", trigger_specs.on_event(name), True) for name in sorted(events)]


def _with_options(arguments: list[str], language: str | None, with_log: bool | None) -> list[str]:
    if language is not None:
        arguments = [word for word in arguments if not word.startswith("--lang=")]
        arguments += [] if language == "en" else [f"--lang={language}"]
    if with_log is not None:
        arguments = [word for word in arguments if word != "--no-log"]
        arguments += [] if with_log else ["--no-log"]
    return arguments


def _service_of(definition: Definition) -> str | None:
    """None unless the task is an alert or a heartbeat."""
    config = commands.of_definition(definition)
    if config is not None and config.role:
        return heartbeat.NAME if config.role == "heartbeat" else next(iter(config.argv[3:]), None)
    return None


def _secret_of(definition: Definition) -> str | None:
    for variable in commands.parse(definition.spec.config).environment:
        if variable.name == URL_VARIABLE and isinstance(variable, commands.SecretVariable):
            return refs.parse("", variable.secret_ref).name
    return None
