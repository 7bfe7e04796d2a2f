"""`edgeconsole token`: who may use the console and the APIs, and in which role."""

from edgeconsole import clock
from edgeconsole.authority import access, credentials
from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args, Parser
from edgeconsole.errors import Invalid, NotFound

_ROLES = """\
roles:
  viewer    sees tasks, runs, logs and orders
  operator  also starts, stops and (with approval on the box) edits tasks, and files purchases
  reviewer  sees, files and reviews orders; sees no tasks
  admin     all of these, and secrets and the audit log
  owner     the same as admin

A user has one role in each project, and all of that user's tokens share it."""
_DAY_MS = 86_400_000


def register(parser: Parser) -> None:
    commands = options.subcommands(parser)

    create = commands.add_parser("create", help="make a token, which is shown only once", epilog=_ROLES)
    create.add_argument("user", metavar="USER", help="a name of your choice, for the audit log")
    create.add_argument(
        "--role",
        choices=access.PERMISSIONS,
        metavar="ROLE",
        help="the user's role in the project (default: the one they have, else viewer)",
    )
    create.add_argument("--expires-days", type=int, metavar="N", help="end it after N days (default: never)")
    options.runs(create, _create, json=True)

    options.runs(commands.add_parser("list", help="list tokens and their users' roles"), _list, json=True)

    revoke = commands.add_parser("revoke", help="end a token at once")
    revoke.add_argument("id", metavar="ID", help="as `edgeconsole token list` shows it")
    options.runs(revoke, _revoke)

    role = commands.add_parser("role", help="change a user's role in a project", epilog=_ROLES)
    role.add_argument("user", metavar="USER")
    role.add_argument(
        "role", choices=[*access.PERMISSIONS, "none"], metavar="ROLE", help="a role, or none to take it away"
    )
    options.runs(role, _role)


def _create(args: Args) -> None:
    if args.expires_days is not None and not 1 <= args.expires_days <= 36500:
        raise Invalid("--expires-days", "must be 1 to 36500")
    expires_at_ms = args.expires_days and clock.now_ms() + args.expires_days * _DAY_MS
    owner, store = options.owner(args), options.open_store(args)
    before = access.role_of(store, args.user, owner.project)[0]
    token, token_id = credentials.create(store, owner, args.user, args.role, expires_at_ms)
    role = access.role_of(store, args.user, owner.project)[0]
    if args.json:
        output.print_json({"token": token, "id": token_id})
    else:
        output.say(token)
        output.hint(
            f"Token {token_id} is for {args.user}, {role} in project {owner.project}. "
            "Copy it now: it cannot be shown again."
        )
    if before not in (None, role):
        output.hint(f"{args.user} was {before}; their other tokens now have the role {role} too.")


def _list(args: Args) -> None:
    store = options.open_store(args)
    tokens = credentials.list_tokens(store)
    if any(token.expired for token in tokens):
        credentials.note_expiries(store)
    if hasattr(args, "project"):
        tokens = [token for token in tokens if options.project(args) in token.roles]
    if args.json:
        output.print_json(tokens)
    elif tokens:
        output.table(("ID", "USER", "ROLES", "CREATED", "STATE"), map(_row, tokens))
    else:
        output.hint("There are no tokens. Make one with `edgeconsole token create USER --role owner`.")


def _row(token: credentials.Token) -> tuple[str, ...]:
    roles = ", ".join(f"{role} in {project}" for project, role in token.roles.items())
    if token.revoked_at_ms is not None:
        state = "revoked"
    elif token.expired:
        state = "expired"
    elif token.expires_at_ms is None:
        state = "valid"
    else:
        state = f"valid until {output.local_time(token.expires_at_ms)}"
    return token.id, token.user, roles or "none", output.local_time(token.created_at_ms), state


def _revoke(args: Args) -> None:
    credentials.revoke(options.open_store(args), options.owner(args), args.id)
    output.say(f"Token {args.id} is revoked.")


def _role(args: Args) -> None:
    owner, store = options.owner(args), options.open_store(args)
    if all(token.user != args.user for token in credentials.list_tokens(store)):
        raise NotFound("user_not_found", f"no token belongs to {args.user}; see `edgeconsole token list`")
    if args.role == "none":
        credentials.remove_role(store, owner, args.user)
        output.say(f"{args.user} has no role in project {owner.project}.")
    else:
        credentials.set_role(store, owner, args.user, args.role)
        output.say(f"{args.user} is {args.role} in project {owner.project}.")
