"""Secrets. Their values go in, and never come out."""

from typing import Annotated

from msgspec import Meta

from edgeconsole import ids, validation
from edgeconsole.tasks.secrets import approved, vault
from edgeconsole.tasks.secrets.approved import SecretChanged, SecretDeleted, SecretEdit, SecretSaved
from edgeconsole.web import replies
from edgeconsole.web.api_request import ApiRequest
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


class SecretPut(SecretEdit, kw_only=True):
    plaintext: str
    mutation_id: validation.Uuid4
    expected_current_version: Annotated[int, Meta(ge=0, le=2**31 - 2)]
    # For what a person entered. As with `secret set`, a last line break goes, and a likely slip is refused.
    typed: bool = False


class AccountPost(validation.Request):
    variable: Annotated[str, Meta(description="BUNDLE/VARIABLE, such as qinglong/COOKIE")]
    plaintext: str
    remark: str = ""


class SecretUses(validation.Record):
    uses: list[vault.Use]


@ROUTES.add(
    "GET",
    "/secrets",
    "List the names of secrets",
    query=SecretQuery,
    replies={200: SecretPage},
    bad_query="invalid_secret_list_query",
    unavailable="secret_query_unavailable",
)
def list_secrets(request: ApiRequest) -> SecretPage:
    limit = request.query.limit or request.store.profile.small_page
    found = vault.page(request.store, request.project, _decode(request.query.after), limit + 1)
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
    **proofs.APPROVED,
)
def put_secret(request: ApiRequest) -> Reply:
    body: SecretPut = request.body
    version = body.expected_current_version
    approval = proofs.approval_of_put(request, vault.CONFLICT)
    saved = approved.save_secret(approval, body, body.plaintext, version, is_typed=body.typed)
    return replies.of_mutation(200 if version else 201, saved)


@ROUTES.add(
    "POST",
    "/secrets/accounts",
    "Add an account to a variable; its value is tidied as a typed one is",
    body=AccountPost,
    body_cap=20 * 1024,
    replies={201: SecretChanged},
    bad_field="invalid_secret",
    **proofs.REPEATABLE,
)
def add_account(request: ApiRequest) -> Reply:
    body: AccountPost = request.body
    return Reply(
        201, approved.add_account(proofs.approval(request), body.variable, body.plaintext, body.remark)
    )


@ROUTES.add(
    "PUT",
    "/secrets/details",
    "Change a secret's remark, switch or masking",
    body=SecretEdit,
    body_cap=4096,
    replies={200: SecretChanged},
    bad_field="invalid_secret",
    **proofs.REPEATABLE,
)
def edit_secret(request: ApiRequest) -> object:
    return approved.edit_secret(proofs.approval(request), request.body)


@ROUTES.add(
    "DELETE",
    "/secrets",
    "Delete a secret that no task needs",
    query=SecretDeleteQuery,
    replies={200: SecretDeleted},
    bad_query="invalid_delete_query",
    **proofs.REPEATABLE,
)
def delete_secret(request: ApiRequest) -> object:
    query: SecretDeleteQuery = request.query
    return approved.delete_secret(proofs.approval(request), _decode(query.name), query.expected_version)


@ROUTES.add(
    "POST", "/secret-uses", "Read which tasks get which secrets", replies={200: SecretUses}, **proofs.APPROVED
)
def read_uses(request: ApiRequest) -> object:
    return replies.json_list("uses", approved.read_secret_uses(proofs.approval(request)))
