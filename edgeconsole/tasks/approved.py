"""What a token may do to tasks and triggers only once the owner has approved it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Literal

from edgeconsole import clock, validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.idempotency import Replay
from edgeconsole.authority.leases import LIFETIME_SECONDS, Leases, rejected
from edgeconsole.authority.presence import Approval
from edgeconsole.cron import zones
from edgeconsole.errors import BadInput, Conflict, Invalid, NotFound, ProofRequired
from edgeconsole.tasks.definitions import catalog, editing, labels, revisions, summaries, trigger_edits
from edgeconsole.tasks.definitions.editing import Document
from edgeconsole.tasks.definitions.revisions import Definition, Version
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import pauses, triggers
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry


class FullTask(validation.Record, kw_only=True):
    project_id: str
    task_id: str
    revision: int
    name: str
    description: str = ""
    kind: str
    spec: Spec
    labels: dict[str, str]
    enabled: bool
    mutation_id: str
    content_digest: str
    created_at_ms: int
    updated_at_ms: int


class Lease(validation.Record):
    lease: str
    expires_at_ms: int
    expires_in_ms: int
    revision: int
    content_digest: str


class Authoring(validation.Record):
    task: FullTask
    triggers: list[TriggerEntry]
    authoring: Lease


class SavedVersion(revisions.Author, kw_only=True):
    task: Definition
    triggers: list[TriggerEntry]


class TaskSaved(validation.Record):
    status: Literal["created", "updated", "existing"]
    task: catalog.Summary


class TriggerSaved(validation.Record):
    status: Literal["created", "updated", "existing"]
    trigger: triggers.Trigger


class PauseSet(validation.Record):
    status: Literal["paused", "resumed"]


class Deleted(validation.Record):
    status: Literal["deleted"]


def open_task(approval: Approval, leases: Leases, task_id: str) -> Authoring:
    store, caller = approval.store, approval.caller
    caller.require("task.update")
    caller.require("task.read")
    leases.require_room(caller, task_id)
    approval.demand([f"read all of task {task_id}, with its command and variables, to edit it"])
    with access.change(store, caller, "task.update", editing.CONFLICT):
        task = editing.get(store, caller.project, task_id)
        summary = task.summary
        mutation_id = revisions.get(store, caller.project, task_id, summary.revision).mutation_id
        state = editing.content_state(store, caller.project, task_id)
        audit.record(store, caller, "task.authoring.read", task_id, f"revision {summary.revision}")
    lifetime_ms = LIFETIME_SECONDS * 1000
    lease = leases.issue(caller, task_id, state)
    hidden = {name: getattr(task.definition, name) for name in ("description", "spec", "labels")}
    return Authoring(
        validation.extend(summary, FullTask, project_id=caller.project, mutation_id=mutation_id, **hidden),
        task.triggers,
        Lease(lease, clock.now_ms() + lifetime_ms, lifetime_ms, summary.revision, summary.content_digest),
    )


def save_task(
    approval: Approval,
    leases: Leases,
    task_id: str,
    document: Document,
    *,
    expected_revision: int | None,
    lease: str,
    mutation_id: str,
) -> TaskSaved | Replay:
    """Create the task or, with the lease from `open_task`, replace it."""
    store, caller = approval.store, approval.caller

    def check_lease() -> None:
        if expected_revision is None:
            if lease:
                raise BadInput("invalid_task_authoring_lease", "a new task takes no lease; leave it out")
            return
        if not lease:
            message = f"first POST .../tasks/{task_id}/authoring, then send its lease with this request"
            raise ProofRequired("task_authoring_lease_required", message)
        state = editing.content_state(store, caller.project, task_id)
        leases.check(caller, task_id, lease, state)
        if state is None or state[0] != expected_revision:
            raise rejected("expectedRevision is not the revision that the lease was given for", "changed")

    def check() -> list[str]:
        check_lease()
        checked = editing.check_save(store, caller, task_id, document, expected_revision)
        return summaries.of_save(task_id, editing.find(store, caller.project, task_id), checked)

    def act() -> TaskSaved:
        check_lease()
        if lease:
            leases.release(caller, task_id, lease)
        saved = editing.save(store, caller, task_id, document, expected_revision, mutation_id)
        return TaskSaved("created" if expected_revision is None else "updated", saved)

    editing.check_shape(document.definition)
    return approval.change(editing.permission_to_save(expected_revision), check, act)


def set_enabled(
    approval: Approval, task_id: str, enabled: bool, expected_revision: int
) -> TaskSaved | Replay:
    store, caller = approval.store, approval.caller

    def check() -> list[str]:
        task = editing.get_at(store, caller.project, task_id, expected_revision)
        return _describe_whole("enable" if enabled else "disable", task)

    def act() -> TaskSaved:
        return TaskSaved("updated", editing.set_enabled(store, caller, task_id, enabled, expected_revision))

    return approval.change("task.update", check, act)


def delete_task(approval: Approval, task_id: str, expected_revision: int) -> Deleted | Replay:
    store, caller = approval.store, approval.caller

    def check() -> list[str]:
        task = editing.check_delete(store, caller.project, task_id, expected_revision)
        return _describe_whole("delete", task)

    def act() -> Deleted:
        editing.delete(store, caller, task_id, expected_revision)
        return Deleted("deleted")

    return approval.change("task.update", check, act)


def set_paused(
    approval: Approval, task_id: str | None, paused: bool, until_ms: int | None
) -> PauseSet | Replay:
    """No task means the whole box."""
    store, caller = approval.store, approval.caller

    def check() -> list[str]:
        pauses.check(until_ms)
        what = "the schedules and events of all projects"
        if task_id is not None:
            what = f"task {task_id} {catalog.get(store, caller.project, task_id).name!r}"
        return [f"pause {what} {describe_pause_end(until_ms)}" if paused else f"resume {what}"]

    def act() -> PauseSet:
        if paused:
            pauses.pause(store, caller, task_id, until_ms)
        else:
            pauses.resume(store, caller, task_id)
        return PauseSet("paused" if paused else "resumed")

    return approval.change("task.update", check, act)


def describe_pause_end(until_ms: int | None) -> str:
    if until_ms is None:
        return "until resumed"
    return f"until {datetime.fromtimestamp(until_ms // 1000, zones.load_zone(zones.LOCAL)):%Y-%m-%d %H:%M %Z}"


def read_history(approval: Approval, task_id: str) -> Iterator[list[SavedVersion]]:
    """Newest first, one at a time, since each may be large."""
    store, caller = approval.store, approval.caller

    def versions(authors: list[revisions.Author]) -> Iterator[list[SavedVersion]]:
        for author in authors:
            # One may be pruned while the others are read.
            with suppress(NotFound):
                saved = revisions.get(store, caller.project, task_id, author.revision, author.amendment)
                yield [validation.extend(saved, SavedVersion, task=saved.definition)]

    caller.require("task.update")
    catalog.get(store, caller.project, task_id)
    approval.demand([f"read every saved version of task {task_id}, with its commands and variables"])
    with access.change(store, caller, "task.update", editing.CONFLICT):
        audit.record(store, caller, "task.history.read", task_id)
        return versions(revisions.authors(store, caller.project, task_id))


def read_labels(approval: Approval) -> Iterator[list[labels.Label]]:
    store, caller = approval.store, approval.caller
    caller.require("task.update")
    approval.demand(["see the tasks' labels, and from now on which tasks have each of them"])
    with access.change(store, caller, "task.update", editing.CONFLICT):
        audit.record(store, caller, "task.labels.read", caller.project)
    return labels.counted(store, caller)


def roll_back(
    approval: Approval, task_id: str, version: Version, expected_revision: int
) -> TaskSaved | Replay:
    store, caller = approval.store, approval.caller

    def check() -> list[str]:
        stored = editing.get_at(store, caller.project, task_id, expected_revision)
        earlier = editing.as_it_was(store, caller.project, task_id, version.revision, version.amendment)
        earlier.definition.enabled = stored.definition.enabled
        try:
            earlier = editing.check_save(store, caller, task_id, earlier, expected_revision)
        except Invalid:
            # Its message would tell a token alone of the old definition.
            advice = f"`edgeconsole task rollback {task_id} {version}` on the box says why"
            message = f"revision {version} cannot be saved as things are now; {advice}"
            raise Conflict(editing.CONFLICT, message, reason="rollback_refused") from None
        # A trigger that changes leaves the revision as it is, and must not be undone unseen.
        approval.request = (approval.request, stored.amendment)
        _, *changes = summaries.of_save(task_id, stored, earlier)
        return [f"roll task {task_id} back to revision {version}", *changes]

    def act() -> TaskSaved:
        editing.get_at(store, caller.project, task_id, expected_revision)
        return TaskSaved(
            "updated", editing.roll_back(store, caller, task_id, version.revision, version.amendment)
        )

    return approval.change("task.update", check, act)


def save_trigger(approval: Approval, trigger_id: str, change: trigger_edits.Change) -> TriggerSaved | Replay:
    store, caller = approval.store, approval.caller

    def check() -> list[str]:
        entry = trigger_edits.check_put(store, caller.project, trigger_id, change)
        return trigger_edits.describe(store, caller.project, change.task_id, trigger_id, entry)

    def act() -> TriggerSaved:
        saved = trigger_edits.put(store, caller, trigger_id, change)
        return TriggerSaved("created" if change.expected_revision is None else "updated", saved)

    return approval.change("task.update", check, act)


def delete_trigger(approval: Approval, trigger_id: str, expected_revision: int) -> Deleted | Replay:
    store, caller = approval.store, approval.caller

    def check() -> list[str]:
        stored = trigger_edits.check_delete(store, caller.project, trigger_id, expected_revision)
        return trigger_edits.describe(store, caller.project, stored.task_id, trigger_id, None)

    def act() -> Deleted:
        trigger_edits.delete(store, caller, trigger_id, expected_revision)
        return Deleted("deleted")

    return approval.change("task.update", check, act)


def _describe_whole(verb: str, task: editing.Task) -> list[str]:
    lines = summaries.describe(task.definition, task.triggers)
    return [f"{verb} task {task.summary.task_id}, which is now:", *(f"  {line}" for line in lines)]
