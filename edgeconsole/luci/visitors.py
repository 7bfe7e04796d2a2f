"""Who a LuCI user is here. The app's CGI script asks rpcd at every request, and passes on the answer."""

import msgspec

from edgeconsole.authority.access import LUCI_PREFIX, Caller
from edgeconsole.errors import Forbidden, Unauthenticated
from edgeconsole.text import visible


class Visitor(msgspec.Struct):
    user: str
    # What their session has of the app's access group: "read", "write", both or neither.
    access: list[str]
    address: str


def read_visitor(text: bytes) -> Visitor:
    try:
        visitor = msgspec.json.decode(text, type=Visitor)
    except (msgspec.DecodeError, UnicodeError):
        raise Unauthenticated("authentication_required", "sign in to LuCI, and open the app there") from None
    if not {"read", "write"}.intersection(visitor.access):
        raise Forbidden("forbidden", "this LuCI account has no access to edgeconsole", reason="luci_access")
    return visitor


def caller_of(visitor: Visitor, project: str, credential_id: str | None = None) -> Caller:
    """Write access to the app is root on the box, since tasks run as root. So it owns every project."""
    return Caller(
        LUCI_PREFIX + visible(visitor.user),
        project,
        "owner" if "write" in visitor.access else "viewer",
        credential_id=credential_id,
        address=visitor.address,
        is_from_luci=True,
    )
