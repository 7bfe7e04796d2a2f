"""`edgeconsole subscription`: scripts that follow a git repository or one file."""

import argparse
import os
import re
import sys
from collections.abc import Callable
from contextlib import closing
from typing import Any

from edgeconsole import interrupts
from edgeconsole.cli import options, output, phrases, private_input
from edgeconsole.cli import subscription_report as report
from edgeconsole.cli.options import Args, Parser
from edgeconsole.errors import BadInput, Conflict, Invalid, NotFound
from edgeconsole.scripts import library, moves, plans, records, sources, subscriptions, updates
from edgeconsole.scripts.fetching import Upstream
from edgeconsole.scripts.shelf import Shelf
from edgeconsole.scripts.sources import Source
from edgeconsole.store.database import Store
from edgeconsole.tasks.secrets import vault

_ADD_HELP = """\
examples:
  edgeconsole subscription add daily https://example.org/ana/scripts.git --include 'sign_|daily/'
  edgeconsole subscription add weather https://example.org/raw/weather.py --cron '0 */6 * * *'
  edgeconsole subscription add mine git@example.org:me/box.git --follow --login <~/.ssh/id_ed25519

Each script gets a task, with the name and schedule in its header. Patterns are as for egrep, and
are searched for in a file's path. An update waits until `edgeconsole subscription approve NAME`."""
# Each flag that sets a text of Source, by that field: its name, its value, and its help.
_TEXT_FLAGS = {
    "branch": ("--branch", "NAME", "a branch or tag (default: the repository's own)"),
    "include": ("--include", "PATTERN", "take only scripts that match; may be repeated"),
    "exclude": ("--exclude", "PATTERN", "leave out scripts that match; may be repeated"),
    "dependencies": (
        "--dependencies",
        "PATTERN",
        "also copy these, without tasks, if --extensions covers them",
    ),
    "extensions": ("--extensions", "LIST", f"the kinds of file (default: '{sources.DEFAULT_EXTENSIONS}')"),
    "default_schedule": ("--default-cron", "EXPR", "for scripts that name none, or `none` (default: daily)"),
    "zone": ("--tz", "ZONE", "the time zone of new tasks (default: the system's)"),
    "proxy": ("--proxy", "URL", "fetch through this proxy"),
}
_PATTERNS = ("include", "exclude", "dependencies")
_SWITCHES = {
    "follows": ("--follow", "apply every update without asking: you trust this source with the box"),
    "adds_tasks": ("--add-tasks", "whether new scripts get tasks (default: they do)"),
    "retires_tasks": ("--retire-tasks", "whether a task goes when its script does (default: it does)"),
}
_FILE_URL = r".*\.(?:js|mjs|ts|py|sh)(?:\?.*)?"


def register(parser: Parser) -> None:
    group = options.subcommands(parser)

    def command(
        name: str, summary: str, run: Callable[[Store, Args], int | None], *, json: bool = False
    ) -> Parser:
        def with_store(args: Args) -> int | None:
            with interrupts.raised(), closing(options.open_store(args)) as store:
                moves.recover(store, options.project(args))
                return run(store, args)

        aliases = {"set": ["edit"], "remove": ["delete"]}.get(name, [])
        description = f"{summary[0].upper()}{summary[1:]}."
        added = group.add_parser(name, help=summary, description=description, aliases=aliases)
        if name not in ("list", "update", "recover"):
            added.add_argument("name", metavar="NAME", help="a short name of your choice")
        return options.runs(added, with_store, json=json)

    add = command("add", "follow a git repository or one file", _add)
    add.epilog = _ADD_HELP
    add.add_argument("url", metavar="URL", help="or a path on this box")
    kind = add.add_mutually_exclusive_group()
    kind.add_argument(
        "--file",
        dest="is_file",
        action="store_const",
        const=True,
        help="it is one script (default: if it ends like one)",
    )
    kind.add_argument("--git", dest="is_file", action="store_const", const=False, help="it is a repository")
    add.add_argument(
        "--folder",
        default="",
        metavar="NAME",
        help="its place in the scripts folder (default: as QingLong names it)",
    )
    add.add_argument("--later", action="store_true", help="fetch nothing now")
    _add_settings(add)

    command("list", "list the subscriptions, and whether each is up to date", _list, json=True)
    show = command("show", "show a subscription, and the update that waits", _show, json=True)
    show.add_argument(
        "--diff", nargs="*", metavar="SCRIPT", help="with the changed lines of these, or of all"
    )

    update = command("update", "look for an update now, as its task does", _update)
    update.add_argument("name", metavar="NAME", nargs="?", help="default: all of them")

    approve = command("approve", "show the update that waits, and apply it if you say yes", _approve)
    approve.add_argument(
        "code", metavar="CODE", nargs="?", help="from `show`: your yes to exactly that update"
    )
    approve.add_argument("--yes", action="store_true", help="with CODE, which already asks nothing")

    command("rollback", "undo the last update", _roll_back)

    change = command("set", "change a subscription's settings; an empty value means the default", _set)
    change.add_argument("--url", help="where it has moved to")
    change.add_argument("--no-login", action="store_true", help="forget the login")
    _add_settings(change)

    reset = command("reset", "give up your changes to its scripts, so that updates reach them again", _reset)
    reset.add_argument("scripts", metavar="SCRIPT", nargs="*", help="default: all that you changed")
    reset.add_argument("--yes", action="store_true", help="show the changed lines, but do not ask")

    remove = command("remove", "stop following; its scripts and their tasks stay", _remove)
    remove.add_argument("--purge", action="store_true", help="delete those too, unless you changed them")

    command("recover", "finish an update that a power cut interrupted; it happens by itself", lambda *_: None)


def _add_settings(parser: Parser) -> None:
    parser.add_argument(
        "--cron", "--schedule", metavar="EXPR", help="when to look for updates (default: daily)"
    )
    for field, (flag, value, summary) in _TEXT_FLAGS.items():
        parser.add_argument(flag, dest=field, action="append", metavar=value, help=summary)
    for field, (flag, summary) in _SWITCHES.items():
        parser.add_argument(flag, dest=field, action=argparse.BooleanOptionalAction, help=summary)
    parser.add_argument(
        "--login",
        action="store_true",
        help="ask for USER:PASSWORD or a token, or read that or an SSH key from standard input",
    )


def _settings(args: Args) -> dict[str, Any]:
    """The fields of Source that were given."""
    given: dict[str, Any] = {
        field: getattr(args, field) for field in _SWITCHES if getattr(args, field) is not None
    }
    for field in _TEXT_FLAGS:
        if values := getattr(args, field):
            given[field] = "|".join(filter(None, values)) if field in _PATTERNS else values[-1]
    if given.get("zone") == "":
        given["zone"] = Source("").zone
    if args.url is not None:
        path = args.url.removeprefix("file://")
        given["url"] = os.path.abspath(path) if os.path.exists(path) or path.startswith(".") else args.url
    return given


def _login(args: Args) -> str | None:
    if not args.login:
        return None
    if sys.stdin.isatty():
        return private_input.from_terminal("login", "USER:PASSWORD, or a token (not shown): ").strip()
    login = sys.stdin.buffer.read(vault.MAX_VALUE_BYTES + 1).decode("utf-8-sig").strip()
    if not login or not (login.isprintable() or "PRIVATE KEY" in login):
        raise Invalid(
            "--login", "needs one line of USER:PASSWORD or a token, or a private key, on standard input"
        )
    return login


def _add(store: Store, args: Args) -> None:
    owner = options.owner(args)
    if args.is_file is None:
        args.is_file = bool(re.fullmatch(_FILE_URL, args.url)) and not os.path.isdir(
            args.url.removeprefix("file://")
        )
    source = Source(is_file=args.is_file, folder=args.folder, **_settings(args))
    new, login = subscriptions.check_new(store, owner.project, args.name, source), _login(args) or ""
    if not args.later:
        try:
            with Upstream(store, new, login):
                pass
        except sources.FetchFailed as failure:
            raise NotFound(
                "fetch_failed", f"nothing was added, since {new.source.url} cannot be read: {failure}"
            ) from None
    subscriptions.add(store, owner, args.name, source, args.cron, login)
    output.say(f"Added subscription {args.name}. Task {new.task_id} looks for its updates.")
    if not store.folder.is_served():
        output.hint(phrases.NO_SERVER)
    if not args.later:
        _look(store, args, args.name, alerts=False)


def _list(store: Store, args: Args) -> None:
    views = [report.view(store, each) for each in records.of_project(store, options.project(args))]
    if args.json:
        output.print_json(views)
    elif views:
        report.table(views)
    else:
        output.hint("No subscriptions yet. See `edgeconsole subscription add --help`.")


def _show(store: Store, args: Args) -> None:
    subscription = records.get(store, options.project(args), args.name)
    details = report.details(store, subscription)
    if args.json:
        output.print_json(details)
        return
    report.describe(subscription, details)
    if details.update is not None:
        if args.diff is not None:
            report.differences(store, subscription, details.update, args.diff)
        report.how_to_approve(subscription, with_diff=args.diff is None)


def _update(store: Store, args: Args) -> int:
    names = (
        [args.name] if args.name else [each.name for each in records.of_project(store, options.project(args))]
    )
    if not names:
        output.hint("There are no subscriptions.")
    failures = 0
    for name in names:
        try:
            _look(store, args, name, alerts=True)
        except Conflict as failure:
            output.hint(f"edgeconsole: {failure}")
            failures += 1
    return 1 if failures else 0


def _look(store: Store, args: Args, name: str, *, alerts: bool) -> None:
    owner = options.owner(args)
    before = records.get(store, owner.project, name).state.waiting
    done = updates.update(store, owner, name, output.hint, alerts=alerts)
    subscription = records.get(store, owner.project, name)
    if done is not None:
        report.done(store, subscription, done, f"Updated {name}")
    elif subscription.state.waiting is None:
        output.say(f"{name} is up to date{report.but_for_changes(report.view(store, subscription))}.")
    else:
        if subscription.state.waiting == before:
            output.say(f"An update of {name} still waits.")
        else:
            report.waiting(subscription, report.waiting_update(store, subscription))
        report.how_to_approve(subscription, with_diff=True)


def _approve(store: Store, args: Args) -> int:
    owner, code = options.owner(args), args.code
    subscription = records.get(store, owner.project, args.name)
    waiting = subscription.state.waiting
    if code is None and waiting is not None:
        update = report.waiting_update(store, subscription)
        report.waiting(subscription, update)
        if args.yes or not sys.stdin.isatty():
            message = f"say yes to this exact update with: {subscription.command('approve')} {waiting.code}"
            raise BadInput("no_terminal", message)
        if phrases.confirm("Show the changed lines?", default=False):
            report.differences(store, subscription, update, [])
        if not phrases.confirm("Apply this update?", default=False):
            output.say("Nothing changed. The update still waits.")
            return 1
        code = waiting.code
    plan = updates.apply(store, owner, args.name, (code or "").lower(), output.hint)
    report.done(
        store,
        records.get(store, owner.project, args.name),
        plan,
        f"Updated {args.name}",
        in_full=args.code is not None,
    )
    return 0


def _roll_back(store: Store, args: Args) -> None:
    owner = options.owner(args)
    plan = updates.roll_back(store, owner, args.name, output.hint)
    subscription = records.get(store, owner.project, args.name)
    report.steps(plan, f"Rolled {args.name} back")
    output.hint(f"No update is applied until your next `{subscription.command('approve')}`.")


def _set(store: Store, args: Args) -> None:
    owner = options.owner(args)
    if args.login and args.no_login:
        raise Invalid("--login", "and --no-login contradict each other; give one")
    subscription = records.get(store, owner.project, args.name)
    subscriptions.change(
        store, owner, args.name, _settings(args), args.cron, "" if args.no_login else _login(args)
    )
    output.say(f"Changed subscription {args.name}.")
    output.hint(f"It counts from the next update; `{subscription.command('update')}` looks now.")


def _reset(store: Store, args: Args) -> int:
    owner = options.owner(args)
    subscription = records.get(store, owner.project, args.name)
    shelf, applied = Shelf(store, owner.project, args.name), subscription.state.applied
    version = shelf.version(applied.digest if applied else None)
    changed = plans.changed_here(store, owner.project, version)
    chosen = sorted({report.in_place(subscription, script) for script in args.scripts}) or changed
    for script in set(chosen).difference(changed):
        raise NotFound("script_not_found", f"{script} is not among the changed scripts of {args.name}")
    if not chosen:
        output.say(f"No script of {args.name} is changed here.")
        return 0
    for script in chosen:
        report.difference(
            script, library.find(store, owner.project, script), shelf.get(version.files[script].digest)
        )
    if not args.yes and not sys.stdin.isatty():
        raise BadInput("no_terminal", "there is no terminal to ask on; read those lines, then add --yes")
    if not (args.yes or phrases.confirm("Make these changes?", default=False)):
        output.say("Nothing changed.")
        return 1
    report.steps(updates.reset(store, owner, subscription, chosen, output.hint), "Reset")
    output.hint("`edgeconsole script history` has what was replaced.")
    return 0


def _remove(store: Store, args: Args) -> None:
    owner = options.owner(args)
    if args.purge:
        report.steps(updates.purge(store, owner, args.name, output.hint), f"Removed subscription {args.name}")
    else:
        updates.remove(store, owner, args.name)
        output.say(f"Removed subscription {args.name}. Its scripts and their tasks stay as they are.")
