"""Reading and changing what a task executes: each step takes an approval, and an edit also a lease."""

from typing import Literal

from msgspec import UNSET, UnsetType

from edgeconsole import validation
from edgeconsole.tasks import approved
from edgeconsole.tasks.approved import Authoring, Deleted, TaskSaved
from edgeconsole.tasks.definitions.editing import CONFLICT, Document
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from edgeconsole.web import replies
from edgeconsole.web.api_request import LEASE_HEADER, PRESENCE_HEADER, ApiRequest
from edgeconsole.web.routes import PROJECT, Reply, Routes
from edgeconsole.web.v3 import proofs

ROUTES = Routes(
    PROJECT,
    permission="task.update",
    bad_field="invalid_task_definition",
    unavailable="task_definition_unavailable",
    **proofs.REPEATABLE,
)


class TaskPut(Definition, kw_only=True):
    expected_revision: validation.Version | None
    mutation_id: validation.Uuid4
    occurred_at_ms: validation.Count
    triggers: list[TriggerEntry] | UnsetType = UNSET


class EnabledPost(validation.Request):
    enabled: bool
    expected_revision: validation.Version


class Released(validation.Record):
    status: Literal["released"]


@ROUTES.add(
    "POST",
    "/tasks/{taskId}/authoring",
    "Read a task's whole definition, and take the lease to edit it",
    replies={200: Authoring},
    reply_cap=None,
    **proofs.APPROVED,
)
def open_task(request: ApiRequest, task_id: str) -> Authoring:
    return approved.open_task(proofs.approval(request), request.services.leases, task_id)


@ROUTES.add(
    "PUT",
    "/tasks/{taskId}",
    "Create a task, or with a lease replace it",
    body=TaskPut,
    body_cap=72 * 1024,
    headers={PRESENCE_HEADER: False, LEASE_HEADER: False},
    replies={200: TaskSaved, 201: TaskSaved},
)
def put_task(request: ApiRequest, task_id: str) -> Reply:
    body: TaskPut = request.body
    saved = approved.save_task(
        proofs.approval_of_put(request, CONFLICT),
        request.services.leases,
        task_id,
        Document(validation.extend(body, Definition), None if body.triggers is UNSET else body.triggers),
        expected_revision=body.expected_revision,
        lease=request.header(LEASE_HEADER),
        mutation_id=body.mutation_id,
    )
    return replies.of_mutation(201 if body.expected_revision is None else 200, saved)


@ROUTES.add(
    "POST", "/tasks/{taskId}/enabled", "Enable or disable a task", body=EnabledPost, replies={200: TaskSaved}
)
def set_enabled(request: ApiRequest, task_id: str) -> object:
    body: EnabledPost = request.body
    return approved.set_enabled(proofs.approval(request), task_id, body.enabled, body.expected_revision)


@ROUTES.add(
    "DELETE",
    "/tasks/{taskId}",
    "Delete a task and its triggers",
    query=proofs.RevisionQuery,
    replies={200: Deleted},
    bad_query="invalid_delete_query",
)
def delete_task(request: ApiRequest, task_id: str) -> object:
    return approved.delete_task(proofs.approval(request), task_id, request.query.expected_revision)


@ROUTES.add(
    "DELETE",
    "/tasks/{taskId}/authoring",
    "Give back a lease",
    permission=None,
    headers={LEASE_HEADER: True},
    replies={200: Released},
)
def release_lease(request: ApiRequest, task_id: str) -> Released:
    request.services.leases.release(request.caller, task_id, request.header(LEASE_HEADER))
    return Released("released")


@ROUTES.add(
    "DELETE",
    "/presence/{authorizationId}",
    "Withdraw a request that waits for approval",
    permission=None,
    headers={PRESENCE_HEADER: True},
    replies={200: Released},
)
def release_challenge(request: ApiRequest, authorization_id: str) -> Released:
    request.services.presence.release(request.caller, authorization_id, request.header(PRESENCE_HEADER))
    return Released("released")
