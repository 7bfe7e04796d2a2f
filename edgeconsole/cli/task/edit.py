"""`edgeconsole task add` and `edit`: by flags, in an editor or from a file. A failed edit is never lost."""

import copy
import os
import shlex
import shutil
import sys

from edgeconsole import validation
from edgeconsole.authority.access import Caller
from edgeconsole.cli import options, output, phrases
from edgeconsole.cli.options import Args, Parser
from edgeconsole.cli.task import change, flags
from edgeconsole.errors import Conflict, Invalid, Refusal
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, documents, editing, summaries
from edgeconsole.tasks.definitions.editing import Document, Task
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import groups, trigger_specs
from edgeconsole.text import warn

_ADD_HELP = """\
examples:
  edgeconsole task add ddns --cron '*/5 * * * *' --secret KEY=ddns-key -- /usr/bin/update-dns --quiet
  edgeconsole task add trim --cron @weekly --shell 'fstrim -a && logger trimmed'
  edgeconsole task add vpn --on boot --on wan.up --retries 3 -- /etc/init.d/openvpn restart
  edgeconsole task add upload --after backup --label team=net -- /usr/bin/upload

Without --cron, --on or --after, the task runs only when it is started.
`edgeconsole schedule EXPR` shows when an expression is due."""
_EDIT_HELP = """\
examples:
  edgeconsole task edit ddns --cron '*/10 * * * *' --timeout 30
  edgeconsole task edit ddns --no-timeout --no-env DEBUG
  edgeconsole task edit ddns -- /usr/bin/update-dns --verbose

What the flags do not name stays as it is. --env, --secret and --label set one item each; --cron,
--on, --after, --ok-exit and --fail-on replace all of their kind.

Without flags, the task opens as JSON in $EDITOR (default: vi). An edit that cannot be saved is
kept in a file, which you can correct and hand back with --from."""
_DRAFT_PREFIX = "edit-"
_MAX_BYTES = 2 << 20


def register_add(parser: Parser) -> None:
    parser.usage = "%(prog)s ID [OPTION...] (-- FILE [ARG...] | --shell TEXT)"
    parser.epilog = _ADD_HELP
    parser.add_argument("id", metavar="ID", help="a short name of letters, digits, '.', '_', ':' or '-'")
    flags.register(parser, with_removals=False)
    options.runs(parser, _add)


def register_edit(parser: Parser) -> None:
    parser.usage = "%(prog)s ID [OPTION...] [-- FILE [ARG...]]"
    parser.epilog = _EDIT_HELP
    parser.add_argument("id", metavar="ID", help="the task's id")
    parser.add_argument(
        "--from", dest="source", metavar="FILE", help="save this JSON, without an editor; - is standard input"
    )
    flags.register(parser, with_removals=True)
    options.runs(parser, _edit)


def _add(args: Args) -> None:
    validation.check_id("the task id", args.id)
    if not args.argv and args.shell is None:
        raise Invalid("", flags.ONE_COMMAND)
    owner, store = options.owner(args), options.open_store(args)
    blank = Definition(name=args.id, kind="command", spec=Spec(commands.SCHEMA, {}), labels={}, enabled=True)
    with store.write():
        wanted = _save_flags(store, owner, args, Document(blank, []), None)
    change.report(store, owner.project, args.id, f"Added {args.id}")
    _point_out_slips(store, owner.project, args, wanted)


def _edit(args: Args) -> int:
    owner, store = options.owner(args), options.open_store(args)
    if flags.are_given(args):
        if args.source is not None:
            raise Invalid("--from", "gives the whole task, so it goes with no other flag")
        with store.write():
            task = editing.get(store, owner.project, args.id)
            wanted = _save_flags(store, owner, args, copy.deepcopy(task.document), task)
        _report_edit(store, owner.project, task)
        _point_out_slips(store, owner.project, args, wanted)
        return 0
    task = editing.get(store, owner.project, args.id)
    if args.source is None:
        return 0 if _edit_in_editor(store, owner, task) else 1
    _save_file(store, owner, args.id, args.source)
    folder, name = os.path.split(os.path.realpath(args.source))
    if folder == store.folder.data and name.startswith(_DRAFT_PREFIX):
        files.remove(args.source)
    return 0


def _save_flags(store: Store, owner: Caller, args: Args, document: Document, stored: Task | None) -> Document:
    flags.apply(args, document, store, owner.project)
    try:
        _save(store, owner, args.id, document, stored)
    except Invalid as invalid:
        raise flags.blame(invalid, document) from None
    return document


def _save(store: Store, owner: Caller, task_id: str, wanted: Document, stored: Task | None) -> None:
    """An edit that changes nothing makes no revision."""
    if stored is None:
        editing.save(store, owner, task_id, wanted, None)
    elif not editing.is_same(editing.normalize(store, owner, task_id, wanted, stored), stored.document):
        editing.save(store, owner, task_id, wanted, stored.summary.revision)


def _report_edit(store: Store, project: str, before: Task) -> None:
    task_id = before.summary.task_id
    after = editing.get(store, project, task_id)
    if after.version == before.version:
        output.say("Nothing changed.")
        return
    change.report(store, project, task_id, f"Saved {task_id} as revision {after.version}")
    output.say(*(f"  {line}" for line in summaries.changes(before.document, after.document)))


def _point_out_slips(store: Store, project: str, args: Args, document: Document) -> None:
    """Flags that are allowed, but are more often a mistake."""
    config = commands.of_definition(document.definition)
    if config is None:
        return
    if args.argv and not shutil.which(program := config.argv[0]):
        problem = "is not an executable file" if os.path.exists(program) else "does not exist"
        output.hint(f"{program} {problem}; runs will fail until that changes.")
    if args.workdir and not os.path.isdir(args.workdir):
        output.hint(f"{args.workdir} is not a folder; runs will fail until that changes.")
    if args.group and args.group not in groups.limits(store, project):
        output.hint(f"The group has no limit yet: `edgeconsole group set {args.group} --limit 1` sets one.")
    if args.ok_exit and 0 not in config.ok_exit:
        codes = ",".join(map(str, config.ok_exit))
        output.hint(f"Exit 0 now counts as a failure; --ok-exit 0,{codes} would accept it too.")
    for event in args.on or ():
        from difflib import get_close_matches

        if (alike := get_close_matches(event, trigger_specs.OWN_EVENTS, 1, 0.7)) and event not in alike:
            output.hint(f"Only `edgeconsole emit {event}` raises that event. Did you mean --on {alike[0]}?")
    has_schedule = any(entry.spec.schema == trigger_specs.CRON_SCHEMA for entry in document.triggers or ())
    if args.jitter and not has_schedule:
        output.hint("--jitter delays scheduled starts only, and this task has no --cron.")


def _edit_in_editor(store: Store, owner: Caller, task: Task) -> bool:
    import tempfile

    task_id = task.summary.task_id
    original = f"{output.json_text(documents.to_json(task_id, task.document, task.version))}\n".encode()
    # The data folder is private, so the editor's own swap and backup files are too.
    descriptor, path = tempfile.mkstemp(".json", _DRAFT_PREFIX, store.folder.data)
    is_saved = False
    try:
        with open(descriptor, "wb") as file:
            file.write(original)
        is_saved = _edit_until_saved(store, owner, task_id, path)
    finally:
        if is_saved or not os.path.exists(path) or files.read_bytes(path) == original:
            files.remove(path)
        else:
            again = f"edgeconsole task edit {task_id} --from {shlex.quote(path)}"
            output.hint("Nothing was saved, but your edit is kept. Correct the file, then run:", f"  {again}")
    return is_saved


def _edit_until_saved(store: Store, owner: Caller, task_id: str, path: str) -> bool:
    editor = os.environ.get("EDITOR") or "vi"
    while True:
        # system() leaves Ctrl-C to the editor, and lets $EDITOR hold arguments.
        if os.system(f"{editor} {shlex.quote(path)}"):
            warn(f"the editor ({editor}) failed or was abandoned; $EDITOR names the one to use")
            return False
        try:
            _save_file(store, owner, task_id, path)
        except (Invalid, Refusal) as error:
            warn(str(error))
            if not (sys.stdin.isatty() and phrases.confirm("Edit it again?", default=True)):
                return False
        else:
            return True


def _save_file(store: Store, owner: Caller, task_id: str, path: str) -> None:
    try:
        content = options.read_file(path, _MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise Invalid("", "it is over 2 MiB, which is more than any task")
        parsed = documents.from_json(documents.parse(content), owner.project)
        if parsed.task_id != task_id:
            raise Invalid("taskId", f"must stay {task_id}; a task cannot be renamed, but its name can change")
        if parsed.version is None:
            raise Invalid("revision", f"is missing; start from `edgeconsole task show {task_id} --json`")
        with store.write():
            task = editing.get(store, owner.project, task_id)
            if parsed.version != task.version:
                raise _stale(task, has_amendment=bool(parsed.version.amendment))
            _save(store, owner, task_id, parsed.document, task)
    except Invalid as invalid:
        raise Invalid(f"{'standard input' if path == '-' else path} was not saved:", str(invalid)) from None
    _report_edit(store, owner.project, task)


def _stale(task: Task, *, has_amendment: bool) -> Conflict:
    task_id = task.summary.task_id
    amendment = f' and "amendment" to {task.amendment}' if task.amendment or has_amendment else ""
    message = (
        f"{task_id} was changed meanwhile, so this edit is stale; `edgeconsole task history {task_id}` shows "
        f'how. To replace that change with yours, set "revision" to {task.summary.revision}{amendment}'
    )
    return Conflict(editing.CONFLICT, message)
