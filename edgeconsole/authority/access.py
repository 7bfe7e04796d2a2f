"""Who is asking, what each role may do, and the check that every write repeats in its transaction."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager

import apsw
from msgspec import Struct

from edgeconsole import clock
from edgeconsole.errors import Conflict, Forbidden, Unavailable
from edgeconsole.store.database import Store, describe_failure

DEFAULT_PROJECT = "default"
APP_PREFIX = "app:"
LUCI_PREFIX = "luci:"

_VIEWER = ("task.read", "run.read", "artifact.read", "order.read")
_OPERATOR = (*_VIEWER, "task.create", "task.update", "run.start", "run.stop", "order.file")
_ADMIN = (*_OPERATOR, "secret.manage", "audit.read", "order.review")
PERMISSIONS = {
    "viewer": _VIEWER,
    "operator": _OPERATOR,
    "reviewer": ("order.read", "order.file", "order.review"),
    "admin": _ADMIN,
    "owner": _ADMIN,
}


class Caller(Struct, frozen=True, gc=False):
    """A user, with the role that they had when the request came in. The folder's owner has no credential."""

    user: str
    project: str
    role: str | None
    role_version: int = 0
    credential_id: str | None = None
    credential_version: int = 0
    address: str | None = None
    # LuCI's access list gave the role, which is the same in every project and is not stored here.
    is_from_luci: bool = False

    @property
    def is_local(self) -> bool:
        return self.credential_id is None and not self.user.startswith(APP_PREFIX)

    def may(self, permission: str) -> bool:
        return self.role is not None and permission in PERMISSIONS[self.role]

    def require(self, permission: str) -> None:
        if not self.may(permission):
            if self.is_from_luci:
                raise _read_only()
            message = (
                f"{self.user} lacks the permission {permission} in project {self.project}; "
                "the owner can change that with `edgeconsole token role`"
            )
            raise Forbidden("forbidden", message)

    def require_presence(self) -> None:
        """Write access in LuCI can run any command as root, so it counts as being on the box."""
        if not (self.is_from_luci and self.role == "owner"):
            raise _read_only()


def _read_only() -> Forbidden:
    return Forbidden("forbidden", "this takes a LuCI account with write access to edgeconsole")


def local_owner(project: str = DEFAULT_PROJECT) -> Caller:
    """The caller on the command line. Whoever can open the data folder may do everything."""
    try:
        account = pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        account = str(os.geteuid())
    return Caller(f"local:{account}", project, "owner")


def role_of(store: Store, user: str, project: str) -> tuple[str | None, int]:
    try:
        found = store.row("SELECT role, version FROM roles WHERE user = ? AND project = ?", user, project)
    except apsw.Error as error:
        message = f"roles cannot be read: {describe_failure(error)}"
        raise Unavailable("authorization_unavailable", message) from None
    return (None, 0) if found is None else found


def confirm(store: Store, caller: Caller, conflict_code: str) -> None:
    """Refuse unless the caller's credential and role are still the ones that the request began with."""
    # An application has no credential either: web/open checks its key inside the transaction.
    if caller.credential_id is None or caller.is_from_luci:
        return
    is_valid = store.value(
        "SELECT 1 FROM credentials WHERE id = ? AND version = ? AND revoked_at_ms IS NULL"
        " AND coalesce(expires_at_ms > ?, 1) AND id NOT IN expired_credentials",
        caller.credential_id,
        caller.credential_version,
        clock.now_ms(),
    )
    if not is_valid:
        raise Unavailable("authentication_unavailable", "the token changed during the request; sign in again")
    if role_of(store, caller.user, caller.project) != (caller.role, caller.role_version):
        message = "your role changed during the request; try again"
        raise Conflict(conflict_code, message, reason="authorization_changed")


@contextmanager
def change(store: Store, caller: Caller, permission: str, conflict_code: str) -> Iterator[None]:
    """A write transaction on the caller's behalf, which first proves that they still may."""
    caller.require(permission)
    with store.write():
        confirm(store, caller, conflict_code)
        yield
