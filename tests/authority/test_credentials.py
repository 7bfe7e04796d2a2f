"""Tokens and roles, and the check that a write repeats in its own transaction."""

import re
from pathlib import Path

import pytest

from edgeconsole import clock
from edgeconsole.authority import access, credentials
from edgeconsole.errors import Invalid, Refusal, Unauthenticated
from edgeconsole.tasks.definitions import editing
from tests.support.rig import contents, draft

OWNER = access.local_owner()


def sign_in(store, token, project="default"):
    return credentials.authenticate(store, f"Bearer {token}", project, "127.0.0.1")


def test_a_token_signs_its_user_in_and_is_itself_never_stored(store):
    token, token_id = credentials.create(store, OWNER, "ana", "operator")

    caller = sign_in(store, token)

    assert re.fullmatch(rf"ql3c_{token_id}_[\w-]{{43}}", token)
    assert (caller.user, caller.role, caller.is_local) == ("ana", "operator", False)
    assert token[-43:].encode() not in Path(store.folder.database).read_bytes()


@pytest.mark.parametrize(
    "header",
    ["", "{token}", "bearer {token}", "Bearer {token}x", "Bearer  {token}", "Bearer ql3c_", "Bearer ql3c_é"],
)
def test_anything_but_the_exact_header_is_refused(store, header):
    token, _ = credentials.create(store, OWNER, "ana", "owner")

    with pytest.raises(Refusal) as refusal:
        credentials.authenticate(store, header.format(token=token), "default", "")

    assert isinstance(refusal.value, Unauthenticated)


def test_a_token_ends_when_it_expires_but_works_on_a_clock_that_is_behind(store, monkeypatch):
    expires_at_ms = clock.now_ms() + 1000
    token, _ = credentials.create(store, OWNER, "ana", "owner", expires_at_ms)

    monkeypatch.setattr(clock, "now_ms", lambda: 0)
    assert sign_in(store, token).user == "ana"
    monkeypatch.setattr(clock, "now_ms", lambda: expires_at_ms)
    with pytest.raises(Refusal, match="valid token"):
        sign_in(store, token)


def test_revoking_one_token_leaves_the_users_other(store):
    (first, first_id), (second, _) = (credentials.create(store, OWNER, "ana", None) for _ in range(2))

    credentials.revoke(store, OWNER, first_id)

    assert sign_in(store, second).role == "viewer"
    with pytest.raises(Refusal, match="valid token"):
        sign_in(store, first)


def test_a_role_holds_in_its_own_project_only(store):
    token, _ = credentials.create(store, OWNER, "ana", "owner")

    with pytest.raises(Refusal, match=r"ana lacks the permission task\.read in project lab"):
        sign_in(store, token, "lab").require("task.read")


@pytest.mark.parametrize(
    ("permission", "roles"),
    [
        *((name, "viewer operator admin owner") for name in ("task.read", "run.read", "artifact.read")),
        *((name, "operator admin owner") for name in ("task.create", "task.update", "run.start", "run.stop")),
        *((name, "admin owner") for name in ("secret.manage", "audit.read")),
    ],
)
def test_each_permission_belongs_to_the_documented_roles(permission, roles):
    holders = [role for role in access.PERMISSIONS if access.Caller("ana", "default", role).may(permission)]

    assert holders == roles.split()


@pytest.mark.parametrize(("user", "role"), [("local:root", "owner"), ("a b", "owner"), ("ana", "root")])
def test_a_reserved_or_malformed_user_or_role_is_refused(store, user, role):
    with pytest.raises(Invalid):
        credentials.create(store, OWNER, user, role)

    assert credentials.list_tokens(store) == []


@pytest.mark.parametrize(
    ("meanwhile", "code"),
    [
        (lambda store, token_id: credentials.revoke(store, OWNER, token_id), "authentication_unavailable"),
        (lambda store, _: credentials.set_role(store, OWNER, "ana", "admin"), editing.CONFLICT),
        (lambda store, _: credentials.remove_role(store, OWNER, "ana"), editing.CONFLICT),
    ],
)
def test_a_write_is_refused_if_the_token_or_role_changed_since_the_request_began(store, meanwhile, code):
    token, token_id = credentials.create(store, OWNER, "ana", "operator")
    caller = sign_in(store, token)
    meanwhile(store, token_id)
    before = contents(store)

    with pytest.raises(Refusal) as refusal:
        editing.save(store, caller, "job", draft("job"), None)

    assert refusal.value.code == code
    assert contents(store) == before


@pytest.mark.parametrize(
    ("table", "code"), [("credentials", "authentication_unavailable"), ("roles", "authorization_unavailable")]
)
def test_unreadable_credentials_or_roles_let_nobody_in(store, table, code):
    token, _ = credentials.create(store, OWNER, "ana", "owner")
    store.db.execute(f"DROP TABLE {table}")

    with pytest.raises(Refusal) as refusal:
        sign_in(store, token)

    assert refusal.value.code == code
