"""`edgeconsole task edit`: a task as JSON in the owner's editor. An edit that fails is never lost."""

import json
import os
import shlex
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import msgspec

from edgeconsole import validation
from edgeconsole.authority.access import Caller
from edgeconsole.cli import options, output, phrases
from edgeconsole.cli.options import Args
from edgeconsole.cli.task import change
from edgeconsole.cli.task.history import Document, document_of
from edgeconsole.errors import Conflict, Invalid, Refusal
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.secrets import refs
from edgeconsole.text import warn

_DRAFT_PREFIX = "edit-"
_MAX_BYTES = 2 << 20


def edit(args: Args) -> int:
    owner, store = options.owner(args), options.open_store(args)
    document = document_of(store, owner.project, args.id)
    if args.source is not None:
        _save(store, owner, args.id, args.source)
        folder, name = os.path.split(os.path.realpath(args.source))
        if folder == store.folder.data and name.startswith(_DRAFT_PREFIX):
            files.remove(args.source)
        return 0
    _respell_refs(document, _name_of)
    original = msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"
    # The data folder is private, so the editor's own swap and backup files are too.
    descriptor, path = tempfile.mkstemp(".json", _DRAFT_PREFIX, store.folder.data)
    is_saved = False
    try:
        with open(descriptor, "wb") as file:
            file.write(original)
        is_saved = _edit_until_saved(store, owner, args.id, path)
    finally:
        if is_saved or not os.path.exists(path) or files.read_bytes(path) == original:
            files.remove(path)
        else:
            again = f"edgeconsole task edit {args.id} --from {shlex.quote(path)}"
            output.hint("Nothing was saved, but your edit is kept. Correct the file, then run:", f"  {again}")
    return 0 if is_saved else 1


def _edit_until_saved(store: Store, owner: Caller, task_id: str, path: str) -> bool:
    editor = os.environ.get("EDITOR") or "vi"
    while True:
        # system() leaves Ctrl-C to the editor, and lets $EDITOR hold arguments.
        if os.system(f"{editor} {shlex.quote(path)}"):
            warn(f"the editor ({editor}) failed or was abandoned; $EDITOR names the one to use")
            return False
        try:
            _save(store, owner, task_id, path)
        except (Invalid, Refusal) as error:
            warn(str(error))
            if not (sys.stdin.isatty() and phrases.confirm("Edit it again?", default=True)):
                return False
        else:
            return True


def _save(store: Store, owner: Caller, task_id: str, path: str) -> None:
    document = _read(path)
    if document.task_id != task_id:
        raise Invalid("taskId", f"must stay {task_id}; a task cannot be renamed, but its name can change")
    _respell_refs(document, lambda name: name if refs.is_spelled(name) else refs.spell(owner.project, name))
    with store.write():
        current = document_of(store, owner.project, task_id)
        if current.revision != document.revision:
            message = (
                f"{task_id} was changed meanwhile; `edgeconsole task history {task_id}` shows how. "
                f'To replace that change with yours, set "revision" to {current.revision}'
            )
            raise Conflict(editing.CONFLICT, message)
        if current == document:
            output.say("Nothing changed.")
            return
        draft = editing.Document(validation.extend(document, Definition), document.triggers)
        saved = editing.save(store, owner, task_id, draft, document.revision)
    change.report(store, owner.project, task_id, f"Saved {task_id} as revision {saved.revision}")


def _read(path: str) -> Document:
    with open(path, "rb") as file:
        content = file.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise Invalid("the file", "is over 2 MiB, which is more than any task")
    try:
        # Unlike msgspec, json names the line of a mistake.
        return validation.convert(json.loads(content), Document)
    except (ValueError, RecursionError) as error:
        raise Invalid("the file", f"is not valid JSON: {error}") from None


def _respell_refs(document: Document, respell: Callable[[str], str]) -> None:
    if commands.is_runnable(document.kind, document.spec.schema):
        config = document.spec.config
        commands.parse(config)
        places: list[tuple[dict[str, Any], str]] = [(config, "environmentBundleRef")]
        places += [(item, "secretRef") for item in config.get("environment", []) if item["kind"] == "secret"]
        for holder, key in places:
            if key in holder:
                holder[key] = respell(holder[key])


def _name_of(spelled: str) -> str:
    """A reference that pins a version stays as it is."""
    ref = refs.parse("", spelled)
    return spelled if ref.version or refs.is_spelled(ref.name) else ref.name
