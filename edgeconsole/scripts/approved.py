"""What a token may do to a script only once the owner has approved it: read it, then save it."""

from typing import Literal

from edgeconsole import validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.idempotency import Replay
from edgeconsole.authority.leases import LIFETIME_SECONDS, Leases
from edgeconsole.authority.presence import Approval
from edgeconsole.errors import BadInput, Conflict, Unacceptable
from edgeconsole.scripts import diffs, library, records, shelf, usage
from edgeconsole.text import visible

MAX_OPENED_BYTES = 1 << 20
_TASKS_NAMED = 10


class OpenedScript(validation.Record):
    name: str
    # What a task calls it.
    path: str
    content: str
    lease: str
    expires_in_ms: int


class Change(validation.Request):
    """The lines from `start` up to `end`, counted from 0, become `lines`, with the script's own line ends."""

    start: validation.Count
    end: validation.Count
    lines: list[str]


class ScriptEdit(validation.Request):
    """With all of the content or, so that a long script fits in a request, with its changes in order."""

    name: str
    content: str | None = None
    changes: list[Change] | None = None


class ScriptSaved(validation.Record):
    status: Literal["created", "updated", "existing"]
    name: str
    version: int


def lease_subject(name: str) -> str:
    """No task's id holds a slash."""
    return f"script/{name}"


def open_script(approval: Approval, leases: Leases, name: str) -> OpenedScript:
    store, caller = approval.store, approval.caller

    def text() -> str:
        content = library.get(store, caller.project, name)
        if len(content) > MAX_OPENED_BYTES or (found := diffs.as_text(content)) is None:
            message = f"{name} is over 1 MiB, or not UTF-8 text; use `edgeconsole script edit` on the box"
            raise Unacceptable("script_not_editable", message)
        return found

    caller.require("task.update")
    text()
    leases.require_room(caller, lease_subject(name))
    approval.demand([f"read all of the script {name}, to edit it"])
    with access.change(store, caller, "task.update", library.CONFLICT):
        content = text()
        audit.record(store, caller, "script.read", name)
    lease = leases.issue(caller, lease_subject(name), shelf.digest_of(store, content.encode()))
    return OpenedScript(
        name, visible(library.path_of(store, caller.project, name)), content, lease, LIFETIME_SECONDS * 1000
    )


def save_script(approval: Approval, leases: Leases, edit: ScriptEdit, lease: str) -> ScriptSaved | Replay:
    """Create the script or, with the lease from `open_script`, replace it."""
    store, caller, name = approval.store, approval.caller, edit.name

    def before_and_after() -> tuple[bytes | None, bytes]:
        if not lease:
            library.require_as_read(store, caller.project, name, None)
            return None, _edited(b"", edit)
        before = library.find(store, caller.project, name)
        digest = None if before is None else shelf.digest_of(store, before)
        try:
            leases.check(caller, lease_subject(name), lease, digest)
        except Conflict as refusal:
            message = "the script changed after it was opened, or its lease has ended; open it again"
            raise Conflict(refusal.code, message, **refusal.details) from None
        return before, _edited(before or b"", edit)

    def check() -> list[str]:
        before, after = before_and_after()
        library.check_size(name, len(after))
        if approval.shown:
            # The owner has seen the summary, and a long script's difference would stall the loop again.
            return []
        users = usage.tasks_naming(store, caller.project, name)
        named = ", ".join(users[:_TASKS_NAMED]) + " and more" * (len(users) > _TASKS_NAMED)
        title = f"{'create' if before is None else 'change'} the script {name}"
        facts = [f"  tasks that name it: {named or 'none'}"]
        if subscription := records.owner_of(records.of_project(store, caller.project), name):
            facts.append(f"  subscription {subscription.name} will no longer update it, until it is reset")
        return [title, *facts, *diffs.lines(before, after)]

    def act() -> ScriptSaved:
        before, after = before_and_after()
        if lease:
            leases.release(caller, lease_subject(name), lease)
        version = library.save(store, caller, name, after, before)
        return ScriptSaved("created" if before is None else "updated", name, version)

    caller.require("task.update")
    with library.editing(store, caller.project, wait=False):
        return approval.change("task.update", check, act)


def _edited(before: bytes, edit: ScriptEdit) -> bytes:
    if (edit.content is None) == (edit.changes is None):
        raise BadInput("invalid_script", "give either content or changes")
    content = _with_changes(before, edit.changes or []) if edit.content is None else edit.content.encode()
    if b"\0" in content:
        raise BadInput("invalid_script", "a script must hold no NUL")
    return library.tidied(edit.name, content)


def _with_changes(before: bytes, changes: list[Change]) -> bytes:
    old = before.split(b"\n")
    ending = b"\r" if old[0].endswith(b"\r") else b""
    new: list[bytes] = []
    position = 0
    for change in changes:
        if not position <= change.start <= change.end <= len(old):
            raise BadInput("invalid_script", "the changes must be in order, and within the script's lines")
        new += old[position : change.start] + [line.encode() + ending for line in change.lines]
        position = change.end
    # What follows the last line break has no end of its own.
    return b"\n".join(new + old[position:]).removesuffix(ending if position == len(old) else b"")
