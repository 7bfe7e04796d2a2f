"""Reading and changing what a task executes: each step takes a proof, and an edit also a lease."""

from typing import Literal

from msgspec import UNSET, UnsetType

from edgeconsole import clock, validation
from edgeconsole.authority import access, audit, leases
from edgeconsole.errors import BadInput, ProofRequired
from edgeconsole.tasks.definitions import catalog, editing, revisions, summaries
from edgeconsole.tasks.definitions.editing import CONFLICT, Document
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import triggers
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from edgeconsole.web.calls import LEASE_HEADER, PRESENCE_HEADER, Call
from edgeconsole.web.routes import PROJECT, Reply, Routes
from edgeconsole.web.v3 import proofs

ROUTES = Routes(
    PROJECT,
    permission="task.update",
    bad_field="invalid_task_definition",
    unavailable="task_definition_unavailable",
    **proofs.WITH_PRESENCE,
)


class TaskPut(Definition, kw_only=True):
    expected_revision: validation.Version | None
    mutation_id: validation.Uuid4
    occurred_at_ms: validation.Count
    triggers: list[TriggerEntry] | UnsetType = UNSET


class EnabledPost(validation.Request):
    enabled: bool
    expected_revision: validation.Version


class TaskSaved(validation.Record):
    status: Literal["created", "updated", "existing"]
    task: catalog.Summary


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


class Released(validation.Record):
    status: Literal["released"]


@ROUTES.add(
    "POST",
    "/tasks/{taskId}/authoring",
    "Read a task's whole definition, and take the lease to edit it",
    replies={200: Authoring},
    reply_cap=None,
)
def open_task(call: Call, task_id: str) -> Authoring:
    store, caller = call.store, call.caller
    caller.require("task.update")
    caller.require("task.read")
    call.services.leases.require_room(caller, task_id)
    proofs.demand(call, lambda: [f"read all of task {task_id}, with its command and variables, to edit it"])
    with access.change(store, caller, "task.update", CONFLICT):
        task = editing.get(store, call.project, task_id)
        summary = task.summary
        mutation_id = revisions.get(store, call.project, task_id, summary.revision).mutation_id
        state = editing.content_state(store, call.project, task_id)
        audit.record(store, caller, "task.authoring.read", task_id, f"revision {summary.revision}")
    lifetime_ms = leases.LIFETIME_SECONDS * 1000
    lease = call.services.leases.issue(caller, task_id, state)
    hidden = {name: getattr(task.definition, name) for name in ("description", "spec", "labels")}
    return Authoring(
        validation.extend(summary, FullTask, project_id=call.project, mutation_id=mutation_id, **hidden),
        task.triggers,
        Lease(lease, clock.now_ms() + lifetime_ms, lifetime_ms, summary.revision, summary.content_digest),
    )


@ROUTES.add(
    "PUT",
    "/tasks/{taskId}",
    "Create a task, or with a lease replace it",
    body=TaskPut,
    body_cap=72 * 1024,
    headers={PRESENCE_HEADER: False, LEASE_HEADER: False},
    replies={200: TaskSaved, 201: TaskSaved},
)
def put_task(call: Call, task_id: str) -> Reply:
    store, caller = call.store, call.caller
    body: TaskPut = call.body
    expected = body.expected_revision
    draft = Document(validation.extend(body, Definition), None if body.triggers is UNSET else body.triggers)
    editing.check_shape(draft.definition)
    caller.require(editing.permission_to_save(expected))
    mutation = proofs.Mutation(call, CONFLICT)
    if replay := mutation.replay():
        return replay
    _check_lease(call, task_id, expected)
    mutation.require_unused()
    checked = editing.check_save(store, caller, task_id, draft, expected)
    proofs.demand(call, lambda: _describe_save(call, task_id, checked))
    with store.write():
        _check_lease(call, task_id, expected)
        if expected is not None:
            call.services.leases.release(caller, task_id, call.header(LEASE_HEADER))
        saved = editing.save(store, caller, task_id, draft, expected, body.mutation_id)
        if expected is None:
            return mutation.remember(201, TaskSaved("created", saved))
        return mutation.remember(200, TaskSaved("updated", saved))


@ROUTES.add(
    "POST", "/tasks/{taskId}/enabled", "Enable or disable a task", body=EnabledPost, replies={200: TaskSaved}
)
def set_enabled(call: Call, task_id: str) -> TaskSaved:
    body: EnabledPost = call.body
    _demand_for_whole_task(call, "enable" if body.enabled else "disable", task_id, body.expected_revision)
    saved = editing.set_enabled(call.store, call.caller, task_id, body.enabled, body.expected_revision)
    return TaskSaved("updated", saved)


@ROUTES.add(
    "DELETE",
    "/tasks/{taskId}",
    "Delete a task and its triggers",
    query=proofs.RevisionQuery,
    **proofs.DELETION,
)
def delete_task(call: Call, task_id: str) -> proofs.Deleted:
    _demand_for_whole_task(call, "delete", task_id, call.query.expected_revision)
    editing.delete(call.store, call.caller, task_id, call.query.expected_revision)
    return proofs.Deleted("deleted")


@ROUTES.add(
    "DELETE",
    "/tasks/{taskId}/authoring",
    "Give back a lease",
    permission=None,
    headers={LEASE_HEADER: True},
    replies={200: Released},
)
def release_lease(call: Call, task_id: str) -> Released:
    call.services.leases.release(call.caller, task_id, call.header(LEASE_HEADER))
    return Released("released")


@ROUTES.add(
    "DELETE",
    "/presence/{authorizationId}",
    "Withdraw a request that waits for approval",
    permission=None,
    headers={PRESENCE_HEADER: True},
    replies={200: Released},
)
def release_challenge(call: Call, authorization_id: str) -> Released:
    call.services.presence.release(call.caller, authorization_id, call.header(PRESENCE_HEADER))
    return Released("released")


def _check_lease(call: Call, task_id: str, expected_revision: int | None) -> None:
    lease = call.header(LEASE_HEADER)
    if expected_revision is None:
        if lease:
            raise BadInput("invalid_task_authoring_lease", f"a new task takes no {LEASE_HEADER}")
        return
    if not lease:
        message = f"first POST .../tasks/{task_id}/authoring, then send its lease in {LEASE_HEADER}"
        raise ProofRequired("task_authoring_lease_required", message)
    state = editing.content_state(call.store, call.project, task_id)
    call.services.leases.check(call.caller, task_id, lease, state)
    if state is None or state[0] != expected_revision:
        raise leases.rejected("expectedRevision is not the revision that the lease was given for", "changed")


def _describe_save(call: Call, task_id: str, draft: Document) -> list[str]:
    stored = editing.find(call.store, call.project, task_id)
    entries = (
        triggers.of_task(call.store, call.project, task_id) if draft.triggers is None else draft.triggers
    )
    before = summaries.describe(stored.definition, stored.triggers) if stored else []
    changes = summaries.difference(before, summaries.describe(draft.definition, entries))
    return [f"{'change' if stored else 'create'} task {task_id}", *changes]


def _demand_for_whole_task(call: Call, verb: str, task_id: str, expected_revision: int) -> None:
    call.caller.require("task.update")
    task = editing.get_at(call.store, call.project, task_id, expected_revision)
    proofs.demand(
        call,
        lambda: [
            f"{verb} task {task_id}, which is now:",
            *(f"  {line}" for line in summaries.describe(task.definition, task.triggers)),
        ],
    )
