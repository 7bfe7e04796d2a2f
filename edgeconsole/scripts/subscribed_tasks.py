"""The tasks of subscribed scripts. They are the same kind of task as an imported QingLong job."""

import os
import re
import shlex
from collections.abc import Container, Iterator, Sequence
from itertools import count
from zlib import crc32

import msgspec

from edgeconsole import validation
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict
from edgeconsole.qinglong import jobs
from edgeconsole.scripts import folder, records, shelf
from edgeconsole.scripts.records import Link, Subscription
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing, revisions
from edgeconsole.tasks.definitions.editing import Document, Task
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import trigger_specs, triggers
from edgeconsole.tasks.schedules.trigger_specs import CRON_SCHEMA, TriggerEntry

LABEL = "subscription"


def daily_for(text: str) -> str:
    """A time of day that looks random, as QingLong's default does, but stays the same."""
    hour, minute = divmod(crc32(text.encode()) % 1440, 60)
    return f"{minute} {hour} * * *"


def line_for(script: str) -> str:
    return f"task {shlex.quote(script)}"


def qinglong_spec(store: Store, project: str, script: str, zone: str) -> Spec:
    """The task runs once `qinglong.home.install` has been called."""
    home = folder.home_of(store.folder.data, project)
    try:
        return Spec(commands.SCHEMA, jobs.config_of(jobs.Job(line_for(script)), home, project, zone))
    except ValueError as error:
        raise Conflict(editing.CONFLICT, f"{script} cannot have a task: {error}") from None


def stem_of(script: str) -> str:
    """What of a script's name can stand in a task's id."""
    name = os.path.splitext(os.path.basename(script))[0]
    return re.sub(r"[^a-z0-9._]+", "-", name.lower())[:48].strip("._-") or "script"


def free_id(store: Store, project: str, script: str, taken: Container[str]) -> str:
    """Nor a deleted task's, whose history could still be wanted."""
    stem = stem_of(script)
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(
        each for each in candidates if each not in taken and not revisions.latest_number(store, project, each)
    )


def schedules_of(task: Task) -> tuple[str, ...]:
    return tuple(
        sorted(entry.spec.config["expression"] for entry in task.triggers if entry.spec.schema == CRON_SCHEMA)
    )


def set_schedules(
    store: Store, project: str, task_id: str, document: Document, expressions: Sequence[str], model: Spec
) -> None:
    """Each takes the zone, policy and switch of the task's first schedule, or else those of `model`."""
    entries = document.triggers or []
    old = [entry for entry in entries if entry.spec.schema == CRON_SCHEMA]
    config, enabled = (old[0].spec.config, old[0].enabled) if old else (model.config, True)
    held = {entry.trigger_id for entry in entries}

    def ids() -> Iterator[str]:
        yield from (entry.trigger_id for entry in old)
        for trigger_id in (f"{task_id}:{number}" for number in count(1)):
            if trigger_id not in held and not triggers.owner_of(store, project, trigger_id):
                yield trigger_id

    new = [
        TriggerEntry(trigger_id, Spec(CRON_SCHEMA, config | {"expression": expression}), enabled)
        for expression, trigger_id in zip(expressions, ids(), strict=False)
    ]
    document.triggers = triggers.normalize_all(
        [entry for entry in entries if entry not in old] + new, entries
    )


def fingerprint(store: Store, task: Task) -> str:
    """Switching the task on or off leaves it the same, and so does a restore into another data folder."""
    data = msgspec.json.encode(store.folder.data).strip(b'"')
    content = validation.canonical_json(editing.switched_on(task.document))
    return shelf.digest_of(store, content.replace(data, b""))[:16]


def add(
    store: Store,
    caller: Caller,
    subscription: Subscription,
    script: str,
    task_id: str,
    name: str | None,
    schedules: Sequence[str] | None,
) -> None:
    """One that was retired comes back with the settings and the switch that it had."""
    project = caller.project
    if last_revision := revisions.latest_number(store, project, task_id):
        last = revisions.get(store, project, task_id, last_revision)
        free = [each for each in last.triggers if not triggers.owner_of(store, project, each.trigger_id)]
        document = Document(last.definition, free)
    else:
        spec = qinglong_spec(store, project, script, subscription.source.zone)
        labels = {LABEL: subscription.name}
        definition = Definition(name=task_id, kind="command", spec=spec, labels=labels, enabled=True)
        document = Document(definition, [])
    _follow_header(store, subscription, task_id, document, name, schedules)
    editing.save(store, caller, task_id, document, None)
    note_as_unchanged(store, project, script, task_id)


def change(
    store: Store,
    caller: Caller,
    subscription: Subscription,
    script: str,
    task_id: str,
    name: str | None,
    schedules: Sequence[str] | None,
) -> None:
    project = caller.project
    task = editing.get(store, project, task_id)
    was_unchanged = records.link_of(store, project, script) == Link(task_id, fingerprint(store, task))
    document = task.document
    _follow_header(store, subscription, task_id, document, name, schedules)
    editing.save(store, caller, task_id, document, task.summary.revision)
    if was_unchanged:
        note_as_unchanged(store, project, script, task_id)


def retire(store: Store, caller: Caller, script: str, task_id: str) -> None:
    revision = editing.get(store, caller.project, task_id).summary.revision
    editing.delete(store, caller, task_id)
    records.link(store, caller.project, script, Link(task_id, "", revision))


def link_existing(store: Store, subscription: Subscription, script: str, task_id: str) -> None:
    """It is the owner's and is never retired, unless an earlier subscription of this name left it."""
    task = editing.get(store, subscription.project, task_id)
    if task.definition.labels.get(LABEL) == subscription.name and task.version == revisions.Version(1):
        note_as_unchanged(store, subscription.project, script, task_id)
    else:
        records.link(store, subscription.project, script, Link(task_id, records.OWNERS))


def note_as_unchanged(store: Store, project: str, script: str, task_id: str) -> None:
    task = editing.get(store, project, task_id)
    records.link(store, project, script, Link(task_id, fingerprint(store, task)))


def _follow_header(
    store: Store,
    subscription: Subscription,
    task_id: str,
    document: Document,
    name: str | None,
    schedules: Sequence[str] | None,
) -> None:
    document.definition.name = name or document.definition.name
    if schedules is not None:
        model = trigger_specs.cron("", subscription.source.zone)
        set_schedules(store, subscription.project, task_id, document, schedules, model)
