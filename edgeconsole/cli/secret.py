"""`edgeconsole secret`: values that tasks are given, and that no command shows."""

import codecs
import sys
from argparse import SUPPRESS

from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args, Parser
from edgeconsole.errors import Invalid
from edgeconsole.tasks.secrets import vault

_SET_HELP = """\
The value is read from standard input, or asked for on a terminal: never give it as an argument.

examples:
  edgeconsole secret set ddns-key < key.txt
  edgeconsole task add ddns --cron '*/5 * * * *' --secret KEY=ddns-key -- /usr/bin/update-dns

Names such as shop/TOKEN and shop/COOKIE form the bundle shop, for `task add --bundle shop`."""


def register(parser: Parser) -> None:
    commands = options.subcommands(parser)

    store = commands.add_parser("set", help="store a secret, or its next version", epilog=_SET_HELP)
    store.add_argument("name", metavar="NAME", help="what tasks call it, in --secret VAR=NAME")
    store.add_argument("stray", nargs="*", help=SUPPRESS)
    store.add_argument(
        "--exact", action="store_true", help="keep the input's last line break, and accept an empty value"
    )
    options.runs(store, _set)

    options.runs(commands.add_parser("list", help="list the names and who uses them"), _list, json=True)

    delete = commands.add_parser("delete", help="delete a secret that no task uses")
    delete.add_argument("name", metavar="NAME")
    options.runs(delete, _delete)


def _set(args: Args) -> None:
    if args.stray:
        raise Invalid("the value", "goes on standard input, since any user can see a command's arguments")
    owner, store = options.owner(args), options.open_store(args)
    vault.check_typed_name(store, owner.project, args.name)
    value = _read_value(args.name)
    try:
        if not args.exact:
            value = vault.as_typed(store, owner.project, args.name, value)
        stored = vault.put(store, owner, args.name, value)
    except Invalid as invalid:
        advice = "; use --exact if you mean that" if invalid.details.get("reason") == "empty" else ""
        field = "the value" if invalid.field == "plaintext" else "this"
        raise Invalid(field, invalid.problem + advice) from None
    output.say(f"Secret {stored.name} is stored as version {stored.current_version}.")


def _read_value(name: str) -> str:
    if sys.stdin.isatty():
        from getpass import getpass

        try:
            return getpass(f"Value of {name} (not shown): ")
        except EOFError:
            return ""
    most_bytes = vault.MAX_VALUE_BYTES + len(codecs.BOM_UTF8 + b"\r\n")
    data = sys.stdin.buffer.read(most_bytes + 1)
    if len(data) > most_bytes:
        raise Invalid("the value", f"must be at most {vault.MAX_VALUE_BYTES} bytes")
    return data.decode()


def _list(args: Args) -> None:
    project, store = options.project(args), options.open_store(args)
    found = vault.page(store, project, "", -1)
    if args.json:
        output.print_json(found)
    elif found:
        rows = (
            (
                secret.name,
                secret.current_version,
                output.local_time(secret.created_at_ms),
                vault.describe_users(store, project, secret.name) or "-",
            )
            for secret in found
        )
        output.table(("NAME", "VERSION", "SET", "USED BY"), rows)
    else:
        output.hint(f"Project {project} has no secrets. Store one with `edgeconsole secret set NAME`.")


def _delete(args: Args) -> None:
    vault.delete(options.open_store(args), options.owner(args), args.name)
    output.say(f"Secret {args.name} is deleted.")
