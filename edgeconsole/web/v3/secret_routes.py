"""Secrets. Their values go in, and never come out."""

from typing import Annotated, Literal

from msgspec import Meta

from edgeconsole import ids, validation
from edgeconsole.tasks.secrets import vault
from edgeconsole.web.calls import Call
from edgeconsole.web.routes import PROJECT, Limit, Query, Reply, Routes
from edgeconsole.web.v3 import proofs

ROUTES = Routes(PROJECT, permission="secret.manage", unavailable="secret_unavailable")

EncodedName = Annotated[str, Meta(description="a secret's name in unpadded base64url")]


def _decode(encoded: str) -> str:
    try:
        return ids.from_base64url(encoded).decode()
    except ValueError:
        raise ValueError("give the secret's name in unpadded base64url") from None


class SecretQuery(Query):
    limit: Limit = 0
    after: EncodedName = ""

    def __post_init__(self) -> None:
        _decode(self.after)


class SecretDeleteQuery(Query):
    name: EncodedName
    expected_version: validation.Version

    def __post_init__(self) -> None:
        _decode(self.name)


class SecretCursor(validation.Record):
    after: str


class SecretPage(validation.Record):
    secrets: list[vault.Secret]
    truncated: bool
    next: SecretCursor | None = None


class SecretPut(validation.Request):
    name: str
    plaintext: str
    mutation_id: validation.Uuid4
    expected_current_version: Annotated[int, Meta(ge=0, le=2**31 - 2)]


class SecretSaved(validation.Record):
    status: Literal["inserted", "existing"]
    secret: vault.Secret


@ROUTES.add(
    "GET",
    "/secrets",
    "List the names of secrets",
    query=SecretQuery,
    replies={200: SecretPage},
    bad_query="invalid_secret_list_query",
    unavailable="secret_query_unavailable",
)
def list_secrets(call: Call) -> SecretPage:
    limit = call.query.limit or call.store.profile.small_page
    found = vault.page(call.store, call.project, _decode(call.query.after), limit + 1)
    if len(found) <= limit:
        return SecretPage(found, False)
    return SecretPage(found[:limit], True, SecretCursor(ids.to_base64url(found[limit - 1].name.encode())))


@ROUTES.add(
    "PUT",
    "/secrets",
    "Store a secret, or its next version",
    body=SecretPut,
    body_cap=20 * 1024,
    replies={200: SecretSaved, 201: SecretSaved},
    bad_field="invalid_secret",
    **proofs.WITH_PRESENCE,
)
def put_secret(call: Call) -> Reply:
    store = call.store
    body: SecretPut = call.body
    version = body.expected_current_version
    vault.check_shape(body.name, body.plaintext)
    call.caller.require("secret.manage")
    mutation = proofs.Mutation(call, vault.CONFLICT)
    if replay := mutation.replay():
        return replay
    mutation.require_unused()
    vault.check_put(store, call.project, body.name, body.plaintext, version)
    proofs.demand(call, lambda: _describe(call, "replace the value of" if version else "create", body.name))
    with store.write():
        saved = vault.put(store, call.caller, body.name, body.plaintext, version)
        return mutation.remember(200 if version else 201, SecretSaved("inserted", saved))


@ROUTES.add(
    "DELETE",
    "/secrets",
    "Delete a secret that no task needs",
    query=SecretDeleteQuery,
    **proofs.DELETION,
    **proofs.WITH_PRESENCE,
)
def delete_secret(call: Call) -> proofs.Deleted:
    name, version = _decode(call.query.name), call.query.expected_version
    call.caller.require("secret.manage")
    vault.check_delete(call.store, call.caller, name, version)
    proofs.demand(call, lambda: _describe(call, "delete", name))
    vault.delete(call.store, call.caller, name, version)
    return proofs.Deleted("deleted")


def _describe(call: Call, verb: str, name: str) -> list[str]:
    users = vault.describe_users(call.store, call.project, name)
    return [f"{verb} the secret {name!r}", f"  tasks that get it: {users or 'none'}"]
