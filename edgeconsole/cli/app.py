"""`edgeconsole app`: keys for the tools that speak QingLong's Open API."""

import shlex

from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args, Parser
from edgeconsole.errors import Invalid
from edgeconsole.store import server_note
from edgeconsole.store.database import Store
from edgeconsole.tasks.secrets import accounts, apps
from edgeconsole.tasks.secrets.apps import App

_ADD_HELP = """\
The tool reads and changes the accounts of these variables of the bundle qinglong, with no approval.
It sees no other secret, and never a command or a schedule.

example:
  edgeconsole app add cookie-sync --variable JD_COOKIE"""


def register(parser: Parser) -> None:
    commands = options.subcommands(parser)

    add = commands.add_parser("add", help="make an application, and show its secret once", epilog=_ADD_HELP)
    _add_rights(add, "let it use this variable", "let it list, run and stop tasks, and read their logs")
    options.runs(add, _add, json=True)

    grant = commands.add_parser("grant", help="give an application more rights, or an imported one its first")
    _add_rights(grant, "let it use this variable too", "let it list, run and stop tasks, and read their logs")
    options.runs(grant, _grant)

    options.runs(commands.add_parser("list", help="list the applications and their rights"), _list, json=True)

    revoke = commands.add_parser(
        "revoke", help="delete an application, or take away the rights that are given"
    )
    _add_rights(revoke, "only take this variable away", "only take away the right to run tasks")
    options.runs(revoke, _revoke)


def _add_rights(parser: Parser, variable_help: str, run_help: str) -> None:
    parser.add_argument("name", metavar="NAME", help="what you call the tool")
    parser.add_argument(
        "--variable", action="append", default=[], metavar="VAR", help=f"{variable_help}; may be repeated"
    )
    parser.add_argument("--run", dest="may_run", action="store_true", help=run_help)


def _require_rights(args: Args) -> None:
    if not (args.variable or args.may_run):
        raise Invalid("", "say what it may do: --variable COOKIE, --run, or both")


def _add(args: Args) -> None:
    _require_rights(args)
    store = options.open_store(args)
    app, secret = apps.add(store, options.owner(args), args.name, args.variable, may_run=args.may_run)
    if args.json:
        output.print_json(_as_json(app) | {"client_secret": secret})
        return
    output.say(f"client_id      {app.client_id}", f"client_secret  {secret}")
    output.hint(
        f"The secret is shown only now. {_describe(app)}",
        _address_note(store),
        *_spelling_notes(store, app),
    )


def _grant(args: Args) -> None:
    _require_rights(args)
    owner, store = options.owner(args), options.open_store(args)
    with store.write():
        app = apps.get(store, owner.project, args.name)
        variables = app.variables + args.variable
        app = apps.set_rights(store, owner, app.name, variables, may_run=app.may_run or args.may_run)
    output.say(_describe(app))
    output.hint(_address_note(store), *_spelling_notes(store, app))


def _revoke(args: Args) -> None:
    owner, store = options.owner(args), options.open_store(args)
    if not (args.variable or args.may_run):
        apps.revoke(store, owner, args.name)
        output.say(f"Application {args.name} is revoked, and its tokens with it.")
        return
    with store.write():
        app = apps.get(store, owner.project, args.name)
        for variable in args.variable:
            if variable not in app.variables:
                raise Invalid("--variable", f"{variable} is not one of its variables. {_describe(app)}")
        variables = [variable for variable in app.variables if variable not in args.variable]
        app = apps.set_rights(store, owner, app.name, variables, may_run=app.may_run and not args.may_run)
    output.say(_describe(app))


def _list(args: Args) -> None:
    project = options.project(args)
    found = apps.of_project(options.open_store(args), project)
    if args.json:
        output.print_json([_as_json(app) for app in found])
    elif found:
        rows = (
            (app.name, app.client_id, " ".join(app.variables) or "-", "yes" if app.may_run else "no")
            for app in found
        )
        output.table(("NAME", "CLIENT ID", "VARIABLES", "RUNS TASKS"), rows)
        for app in found:
            if not (app.variables or app.may_run):
                command = f"edgeconsole app grant {shlex.quote(app.name)} --variable COOKIE"
                output.hint(f"{app.name} has no rights yet. Give it some with `{command}`.")
    else:
        output.hint(f"Project {project} has no applications. See `edgeconsole app add --help`.")


def _as_json(app: App) -> dict[str, object]:
    return {"name": app.name, "client_id": app.client_id, "variables": app.variables, "run": app.may_run}


def _describe(app: App) -> str:
    rights = [f"read and change {', '.join(app.variables)}"] if app.variables else []
    rights += [f"run the tasks of project {app.project}"] if app.may_run else []
    return f"Application {app.name} may {' and '.join(rights) or 'do nothing'}."


def _address_note(store: Store) -> str:
    note = server_note.read(store.folder)
    urls = [address for address in (note.listen if note else ()) if address.startswith("http://")]
    if urls:
        return f"The server answers tools at {' and '.join(urls)}."
    return (
        "No server listens for tools yet: start it with --console, or --device-listen HOST:PORT for the LAN."
    )


def _spelling_notes(store: Store, app: App) -> list[str]:
    """A variable need not exist yet, but the owner should know if it does not."""
    return [
        f"qinglong/{variable} has no accounts yet; `edgeconsole secret list` shows those that have."
        for variable in app.variables
        if not accounts.of_variable(store, app.project, f"qinglong/{variable}")
    ]
