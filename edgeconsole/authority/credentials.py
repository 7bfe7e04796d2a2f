"""Bearer tokens and the roles of their users. Only a keyed hash of a token is stored."""

import os
from contextlib import suppress

import apsw

from edgeconsole import clock, ids, validation
from edgeconsole.authority import audit
from edgeconsole.authority.access import (
    APP_PREFIX,
    DEFAULT_PROJECT,
    LUCI_PREFIX,
    PERMISSIONS,
    Caller,
    role_of,
)
from edgeconsole.errors import Invalid, NotFound, Unauthenticated, Unavailable
from edgeconsole.store.database import Store, describe_failure


class Token(validation.Record):
    id: str
    user: str
    roles: dict[str, str]
    created_at_ms: int
    expires_at_ms: int | None = None
    revoked_at_ms: int | None = None
    expired: bool = False


class JustExpired(Unauthenticated):
    """A token whose time is up, and that `note_expiries` has yet to see."""


def create(
    store: Store, owner: Caller, user: str, role: str | None, expires_at_ms: int | None = None
) -> tuple[str, str]:
    """Give the new token and its id. Without `role`, a known user keeps theirs and a new one views."""
    credential_id = os.urandom(6).hex()
    token = f"ql3c_{credential_id}_{ids.new_secret()}"
    with store.write():
        set_role(store, owner, user, role or role_of(store, user, owner.project)[0] or "viewer")
        # A token has no start time: a router that boots in the past must not lock its owner out.
        store.execute(
            "INSERT INTO credentials (id, user, secret_digest, version, created_at_ms, expires_at_ms)"
            " VALUES (?, ?, ?, 1, ?, ?)",
            credential_id,
            user,
            store.digest("token", token.encode()),
            clock.now_ms(),
            expires_at_ms,
        )
        audit.record(store, owner, "token.create", credential_id, f"for {user}")
    return token, credential_id


def set_role(store: Store, owner: Caller, user: str, role: str) -> None:
    validation.check_id("user", user)
    if user.startswith(("local:", "device:", APP_PREFIX, LUCI_PREFIX)):
        raise Invalid(
            "user", "must not start with 'local:', 'device:', 'app:' or 'luci:', which the audit log reserves"
        )
    if role not in PERMISSIONS:
        raise Invalid("role", f"must be one of {', '.join(PERMISSIONS)}")
    with store.write():
        if store.execute(
            "INSERT INTO roles (user, project, role, version) VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE"
            " SET role = excluded.role, version = version + 1 WHERE role != excluded.role",
            user,
            owner.project,
            role,
        ):
            audit.record(store, owner, "role.set", user, role)


def remove_role(store: Store, owner: Caller, user: str) -> None:
    with store.write():
        if store.execute("DELETE FROM roles WHERE user = ? AND project = ?", user, owner.project):
            audit.record(store, owner, "role.set", user, "none")


def revoke(store: Store, owner: Caller, credential_id: str) -> None:
    with store.write():
        if store.value("SELECT 1 FROM credentials WHERE id = ?", credential_id) is None:
            raise NotFound("token_not_found", "there is no token with that id; see `edgeconsole token list`")
        if store.execute(
            "UPDATE credentials SET revoked_at_ms = ?, version = version + 1"
            " WHERE id = ? AND revoked_at_ms IS NULL",
            clock.now_ms(),
            credential_id,
        ):
            audit.record(store, owner, "token.revoke", credential_id)


def roles_of(store: Store, user: str) -> dict[str, str]:
    return dict(store.rows("SELECT project, role FROM roles WHERE user = ? ORDER BY project", user))


def roles_of_caller(store: Store, caller: Caller) -> dict[str, str]:
    if not (caller.is_from_luci and caller.role):
        return roles_of(store, caller.user)
    projects = store.rows(
        "SELECT ? UNION SELECT project FROM tasks UNION SELECT project FROM secrets"
        " UNION SELECT project FROM roles ORDER BY 1",
        DEFAULT_PROJECT,
    )
    return {project: caller.role for (project,) in projects}


def projects_with(store: Store, caller: Caller, permission: str) -> list[str]:
    roles = roles_of_caller(store, caller)
    return [project for project, role in roles.items() if permission in PERMISSIONS[role]]


def list_tokens(store: Store) -> list[Token]:
    rows = store.rows(
        "SELECT id, user, created_at_ms, expires_at_ms, revoked_at_ms,"
        " expires_at_ms <= ? OR id IN expired_credentials FROM credentials ORDER BY user, created_at_ms",
        clock.now_ms(),
    )
    return [
        Token(
            token_id, user, roles_of(store, user), created_at_ms, expires_at_ms, revoked_at_ms, bool(expired)
        )
        for token_id, user, created_at_ms, expires_at_ms, revoked_at_ms, expired in rows
    ]


def note_expiries(store: Store) -> None:
    """Call it when an expiry has been seen, so that setting the clock back cannot undo it."""
    # On a disk that takes no writes, the token is still refused, and the next sight of it tries again.
    with suppress(apsw.Error), store.write():
        store.execute(
            "INSERT OR IGNORE INTO expired_credentials (id)"
            " SELECT id FROM credentials WHERE expires_at_ms <= ?",
            clock.now_ms(),
        )


def authenticate(store: Store, header: str, project: str, address: str) -> Caller:
    """Turn an Authorization header into a caller, who may have no role in `project`."""
    token, kind = header.removeprefix("Bearer "), Unauthenticated
    if header.startswith("Bearer ql3c_"):
        credential_id = token.split("_")[1]
        try:
            # Comparing keyed hashes leaks nothing by its timing: a sender cannot steer them.
            found = store.row(
                "SELECT user, version, expires_at_ms FROM credentials WHERE id = ? AND secret_digest = ?"
                " AND revoked_at_ms IS NULL AND id NOT IN expired_credentials",
                credential_id,
                store.digest("token", token.encode()),
            )
        except apsw.Error as error:
            message = f"tokens cannot be checked: {describe_failure(error)}"
            raise Unavailable("authentication_unavailable", message) from None
        if found is not None:
            user, version, expires_at_ms = found
            if expires_at_ms is None or expires_at_ms > clock.now_ms():
                role, role_version = role_of(store, user, project)
                return Caller(user, project, role, role_version, credential_id, version, address)
            kind = JustExpired
    message = "send a valid token as `Authorization: Bearer ql3c_...`; `edgeconsole token create` makes one"
    raise kind("authentication_required", message)
