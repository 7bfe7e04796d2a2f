"""Scripts. Like a task's definition, each is read with one approval, and saved with a lease and another."""

from itertools import islice

from edgeconsole import validation
from edgeconsole.scripts import approved, library, records
from edgeconsole.scripts.approved import OpenedScript, ScriptEdit, ScriptSaved
from edgeconsole.web import replies
from edgeconsole.web.api_request import LEASE_HEADER, PRESENCE_HEADER, ApiRequest
from edgeconsole.web.routes import MAX_BODY_BYTES, PROJECT, Limit, Query, Reply, Routes
from edgeconsole.web.v3 import proofs
from edgeconsole.web.v3.editing_routes import Released

ROUTES = Routes(
    PROJECT, permission="task.update", bad_field="invalid_script", unavailable="script_unavailable"
)


class ScriptQuery(Query):
    limit: Limit = 50
    search: str = ""
    after: str = ""


class ScriptNameQuery(Query):
    name: str


class SubscriptionState(validation.Record):
    name: str
    is_waiting: bool
    is_failing: bool


class ScriptPage(validation.Record):
    scripts: list[library.Script]
    subscriptions: list[SubscriptionState]
    # For `after`, if there are more.
    next: str | None = None


class ScriptPut(ScriptEdit, kw_only=True):
    mutation_id: validation.Uuid4


@ROUTES.add(
    "GET",
    "/scripts",
    "List the names of scripts",
    query=ScriptQuery,
    replies={200: ScriptPage},
    reply_cap=None,
)
def list_scripts(request: ApiRequest) -> ScriptPage:
    store, project, query = request.store, request.project, request.query
    found = list(islice(library.listing(store, project, query.search, query.after), query.limit + 1))
    states = [
        SubscriptionState(
            each.name,
            bool(each.state.waiting) and not each.applies_unasked,
            bool(records.failure_of(store, each)),
        )
        for each in records.of_project(store, project)
    ]
    return ScriptPage(found[: query.limit], states, found[-2].name if len(found) > query.limit else None)


@ROUTES.add(
    "POST",
    "/scripts/authoring",
    "Read a script, and take the lease to edit it",
    query=ScriptNameQuery,
    replies={200: OpenedScript},
    reply_cap=None,
    **proofs.APPROVED,
)
def open_script(request: ApiRequest) -> OpenedScript:
    return approved.open_script(proofs.approval(request), request.services.leases, request.query.name)


@ROUTES.add(
    "DELETE",
    "/scripts/authoring",
    "Give back a script's lease",
    permission=None,
    query=ScriptNameQuery,
    headers={LEASE_HEADER: True},
    replies={200: Released},
)
def release_script(request: ApiRequest) -> Released:
    subject = approved.lease_subject(request.query.name)
    request.services.leases.release(request.caller, subject, request.header(LEASE_HEADER))
    return Released("released")


@ROUTES.add(
    "PUT",
    "/scripts",
    "Create a script, or with a lease change it",
    body=ScriptPut,
    body_cap=MAX_BODY_BYTES - 1,
    checks_permission=True,
    headers={PRESENCE_HEADER: False, LEASE_HEADER: False},
    replies={200: ScriptSaved, 201: ScriptSaved},
)
def put_script(request: ApiRequest) -> Reply:
    approval, lease = proofs.approval_of_put(request, library.CONFLICT), request.header(LEASE_HEADER)
    saved = approved.save_script(approval, request.services.leases, request.body, lease)
    return replies.of_mutation(200 if lease else 201, saved)
