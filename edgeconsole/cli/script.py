"""`edgeconsole script`: the files in a project's scripts folder."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing

from edgeconsole import validation
from edgeconsole.cli import options, output, phrases
from edgeconsole.cli.options import Args, Parser
from edgeconsole.cli.task import change, flags
from edgeconsole.cron.zones import LOCAL
from edgeconsole.errors import BadInput, Conflict, Invalid, NotFound, Refusal
from edgeconsole.runner.launch import DEFAULT_PATH
from edgeconsole.scripts import diffs, folder, library, records, usage
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec

_ADD_HELP = """\
examples:
  edgeconsole script add ./check-wan.sh --cron '*/5 * * * *'
  edgeconsole script add net/check.sh /tmp/draft.sh
  ssh router edgeconsole script add check-wan.sh - <check-wan.sh

Without FILE, a NAME that is a file here is copied under its last part. For any other, the script
is read from standard input, or at a terminal written in $EDITOR."""
_INTERPRETERS = {
    ".sh": "sh",
    ".py": "python3",
    ".js": "node",
    ".mjs": "node",
    ".lua": "lua",
    ".pl": "perl",
    ".uc": "ucode",
}
_DRAFT_PREFIX = "edit-"


def register(parser: Parser) -> None:
    group = options.subcommands(parser)

    def command(name: str, summary: str, run: Callable[[Store, Args], None], *, json: bool = False) -> Parser:
        def with_store(args: Args) -> None:
            with closing(options.open_store(args)) as store:
                run(store, args)

        aliases = ["delete"] if name == "remove" else []
        description = f"{summary[0].upper()}{summary[1:]}."
        added = group.add_parser(name, help=summary, description=description, aliases=aliases)
        if name != "list":
            added.add_argument("script", metavar="NAME", help="such as check.sh or net/check.sh")
        return options.runs(added, with_store, json=json)

    add = command("add", "put a script into the project's scripts folder", _add)
    add.epilog = _ADD_HELP
    add.add_argument("file", nargs="?", metavar="FILE", help="what to copy; - is standard input")
    add.add_argument("--from", dest="source", metavar="FILE", help="the same as FILE")
    add.add_argument("--cron", metavar="EXPR", help="also add a task that runs it; see `script schedule`")

    listing = command("list", "list the scripts, with the tasks that run them", _list, json=True)
    listing.add_argument("search", nargs="?", default="", metavar="TEXT", help="only names that hold this")

    show = command("show", "print a script", _show)
    show.add_argument("version", nargs="?", type=int, metavar="VERSION", help="default: as it is now")
    show.add_argument("--path", action="store_true", help="print where the file is, for use in a task")

    edit = command("edit", "change a script in $EDITOR (default: vi)", _edit)
    edit.add_argument("--from", dest="source", metavar="FILE", help="save this instead; - is standard input")

    history = command("history", "show who changed a script, when, and how", _history, json=True)
    history.add_argument("--brief", action="store_true", help="leave out the changed lines")

    rollback = command("rollback", "save an earlier version as the next one", _roll_back)
    rollback.add_argument(
        "version", nargs="?", type=int, metavar="VERSION", help="default: undo the last change"
    )

    remove = command("remove", "delete a script; `script rollback` can bring it back", _remove)
    remove.add_argument("--force", action="store_true", help="even though a task runs it")

    schedule = command("schedule", "add a task that runs a script, with any flag of `task add`", _schedule)
    schedule.add_argument("--id", help="the task's id (default: from the script's name)")
    schedule.add_argument(
        "--qinglong", action="store_true", help="run it as QingLong's `task` would, with the bundle qinglong"
    )
    flags.register(schedule, with_removals=False)


def _add(store: Store, args: Args) -> None:
    owner, name, source = options.owner(args), args.script, args.file or args.source
    if source is None and os.path.isfile(name):
        name, source = os.path.basename(name), name
    elif source is None and name.startswith(("/", "./", "../")):
        raise NotFound("script_not_found", f"there is no file {name}")
    library.require_as_read(store, owner.project, name, None)
    task_flags = Parser()
    flags.register(task_flags, with_removals=False)
    task_args = task_flags.parse_args([f"--cron={args.cron}"], Args(script=name, id=None, qinglong=False))

    def save(content: bytes) -> None:
        with library.editing(store, owner.project), store.write():
            library.save(store, owner, name, content, None)
            task_id = "" if args.cron is None else _add_task(store, args, task_args, content)
        output.say(f"Added {library.path_of(store, owner.project, name)}.")
        if task_id:
            change.report(store, owner.project, task_id, f"Added task {task_id}")
        else:
            output.hint(f"`{_command(args, 'schedule', name)} --cron @daily` runs it every day.")

    if source is None and sys.stdin.isatty():
        _through_editor(store, name, b"", save, _command(args, "add", name))
    else:
        save(_read(name, source or "-"))


def _list(store: Store, args: Args) -> None:
    project = options.project(args)
    scripts = list(library.listing(store, project, args.search))
    users = usage.tasks_by_script(store, project) if scripts else {}
    if args.json:
        output.print_json(
            [validation.extend(each, _Listed, task_ids=users.get(each.name, [])) for each in scripts]
        )
    elif scripts:
        rows = [
            (
                each.name,
                phrases.size(each.size),
                output.local_time(each.changed_at_ms),
                each.subscription or "-",
                phrases.listed(users.get(each.name, []), 3) or "-",
            )
            for each in scripts
        ]
        output.table(("NAME", "SIZE", "CHANGED", "SUBSCRIPTION", "TASKS"), rows)
    else:
        output.hint(
            "No script matches." if args.search else "No scripts yet. See `edgeconsole script add --help`."
        )


class _Listed(library.Script, kw_only=True):
    task_ids: list[str]


def _show(store: Store, args: Args) -> None:
    project = options.project(args)
    content = (
        library.get(store, project, args.script)
        if args.version is None
        else _version(store, args, args.version)
    )
    if args.path:
        output.say(library.path_of(store, project, args.script))
    elif not sys.stdout.isatty():
        sys.stdout.buffer.write(content)
    else:
        output.say(*content.decode(errors="backslashreplace").expandtabs().removesuffix("\n").split("\n"))


def _edit(store: Store, args: Args) -> None:
    name, before = args.script, library.get(store, options.project(args), args.script)

    def save(content: bytes) -> None:
        _replace(store, args, content, before)

    if args.source is None:
        _through_editor(store, name, before, save, _command(args, "edit", name))
        return
    save(_read(name, args.source))
    parent, file_name = os.path.split(os.path.realpath(args.source))
    if parent == store.folder.data and file_name.startswith(_DRAFT_PREFIX):
        files.remove(args.source)


def _history(store: Store, args: Args) -> None:
    project, name = options.project(args), args.script
    saved = library.history(store, project, name)
    now = library.find(store, project, name) if saved else library.get(store, project, name)
    if args.json:
        output.print_json(saved)
        return
    if not saved:
        output.hint(f"{name} has not been changed with edgeconsole, so it has no history yet.")
        return
    entries = [] if library.is_latest(store, project, name, now) else [("now: changed by other means", now)]
    for each in saved:
        how = (
            "as it was found"
            if each.saved_by is None
            else f"{'removed' if each.is_removal else 'saved'} by {each.saved_by}"
        )
        title = f"version {each.version}: {how}, {output.local_time(each.saved_at_ms)}"
        entries.append((title, library.as_it_was(store, project, name, each.version)))
    for place, (title, content) in enumerate(entries):
        output.say(title)
        if (
            not args.brief
            and content is not None
            and (older := entries[place + 1 :])
            and older[0][1] is not None
        ):
            output.say(*(f"  {line}" for line in diffs.lines(older[0][1], content)))


def _roll_back(store: Store, args: Args) -> None:
    project = options.project(args)
    now = library.find(store, project, args.script)
    version = (
        library.version_to_undo_to(store, project, args.script) if args.version is None else args.version
    )
    _replace(store, args, _version(store, args, version), now)


def _remove(store: Store, args: Args) -> None:
    owner, name = options.owner(args), args.script
    content = library.get(store, owner.project, name)
    if not args.force and (users := usage.tasks_naming(store, owner.project, name)):
        message = f"task {phrases.listed(users)} runs {name}; delete that first, or add --force"
        raise Conflict(library.CONFLICT, message)
    with library.editing(store, owner.project):
        library.save(store, owner, name, None, content)
    output.say(f"Removed {name}.")
    output.hint(f"`{_command(args, 'rollback', name)}` brings it back.")


def _schedule(store: Store, args: Args) -> None:
    project = options.project(args)
    if args.shell is not None:
        raise Invalid("--shell", "is for `edgeconsole task add`; this task runs the script")
    with store.write():
        task_id = _add_task(store, args, args, library.get(store, project, args.script))
    change.report(store, project, task_id, f"Added task {task_id}")


def _add_task(store: Store, args: Args, task_args: Args, content: bytes) -> str:
    from edgeconsole.qinglong import home
    from edgeconsole.scripts import subscribed_tasks

    owner, name = options.owner(args), task_args.script
    path = library.path_of(store, owner.project, name)
    if task_args.id is None and (users := usage.tasks_naming(store, owner.project, name)):
        message = f"task {phrases.listed(users)} runs {name} already; see `script schedule --id`"
        raise Conflict(editing.CONFLICT, message)
    task_id = task_args.id = task_args.id or subscribed_tasks.free_id(store, owner.project, name, ())
    if task_args.qinglong:
        spec = subscribed_tasks.qinglong_spec(store, owner.project, name, task_args.tz or LOCAL)
        home.install(folder.home_of(store.folder.data, owner.project))
    else:
        file, *arguments = _argv(path, content)
        command = {"kind": "argv", "file": file, "args": arguments}
        spec = Spec(commands.SCHEMA, {"command": command, "workingDirectory": os.path.dirname(path)})
    document = editing.Document(Definition(name=name, kind="command", spec=spec, labels={}, enabled=True), [])
    flags.apply(task_args, document, store, owner.project)
    try:
        editing.save(store, owner, task_id, document, None)
    except Invalid as invalid:
        raise flags.blame(invalid, document) from None
    return task_id


def _argv(path: str, content: bytes) -> list[str]:
    if content.startswith(b"#!") and (os.access(path, os.X_OK) or not os.path.exists(path)):
        return [path]
    if (program := _INTERPRETERS.get(os.path.splitext(path)[1])) is None:
        problem = (
            f"start it with a line such as #!/bin/sh, or end its name with one of {', '.join(_INTERPRETERS)}"
        )
        raise BadInput("invalid_input", f"what should run {os.path.basename(path)} is not known; {problem}")
    if not shutil.which(program, path=DEFAULT_PATH):
        output.hint(f"warning: this box has no {program}; runs will fail until that changes.")
    return ["/usr/bin/env", program, path]


def _version(store: Store, args: Args, version: int) -> bytes:
    content = library.as_it_was(store, options.project(args), args.script, min(max(version, 0), 2**31))
    if content is None:
        raise NotFound(
            "revision_not_found", f"version {version} is the removal of {args.script}; name another"
        )
    return content


def _replace(store: Store, args: Args, content: bytes, before: bytes | None) -> None:
    owner, name = options.owner(args), args.script
    if content == before:
        output.say("Nothing changed.")
        return
    with library.editing(store, owner.project):
        version = library.save(store, owner, name, content, before)
    output.say(f"Saved {name} as version {version}.")
    if before is not None:
        output.say(*(f"  {line}" for line in diffs.lines(before, content)))
    if subscription := records.owner_of(records.of_project(store, owner.project), name):
        output.hint(
            f"Updates leave it alone now, until `{subscription.command('reset')} {shlex.quote(name)}`."
        )


def _read(name: str, source: str) -> bytes:
    content = options.read_file(source, folder.MAX_FILE_BYTES + 1)
    library.check_size(name, len(content))
    # `failing-command | edgeconsole script edit NAME --from -` must not wipe out a working script.
    if not content and source == "-":
        raise BadInput(
            "invalid_input", f"standard input is empty, so {name} was not saved; name a FILE to copy"
        )
    return library.tidied(name, content)


def _through_editor(
    store: Store, name: str, before: bytes, save: Callable[[bytes], None], command: str
) -> None:
    """An edit that cannot be saved is kept."""
    editor = os.environ.get("EDITOR") or "vi"
    # The data folder is private, so the editor's own swap and backup files are too.
    descriptor, path = tempfile.mkstemp(os.path.splitext(name)[1][:16], _DRAFT_PREFIX, store.folder.data)
    may_hold_edit = False
    try:
        with open(descriptor, "wb") as file:
            file.write(before)
        may_hold_edit = True
        # system() leaves Ctrl-C to the editor, and lets $EDITOR hold arguments.
        if os.system(f"{editor} {shlex.quote(path)}"):
            raise Refusal(
                "editor_failed",
                f"the editor ({editor}) failed or was abandoned; $EDITOR names the one to use",
            )
        if files.read_bytes(path) == before:
            output.say("Nothing changed.")
        else:
            save(_read(name, path))
        may_hold_edit = False
    finally:
        if not may_hold_edit or not os.path.exists(path) or files.read_bytes(path) == before:
            files.remove(path)
        else:
            output.hint(
                "Nothing was saved, but your edit is kept. To save it, run:",
                f"  {command} --from {shlex.quote(path)}",
            )


def _command(args: Args, verb: str, name: str) -> str:
    where = f" --project {args.project}" if "project" in args else ""
    return f"edgeconsole script {verb} {shlex.quote(name)}{where}"
