"""`edgeconsole secret`: values that tasks are given, and that no command shows."""

import codecs
import shlex
import sys
from argparse import SUPPRESS
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args, Parser
from edgeconsole.errors import Invalid
from edgeconsole.tasks.secrets import accounts, typed, vault

_SET_HELP = """\
The value is read from standard input, or asked for on a terminal: never give it as an argument.

examples:
  edgeconsole secret set ddns-key < key.txt
  edgeconsole task add ddns --cron '*/5 * * * *' --secret KEY=ddns-key -- /usr/bin/update-dns

Names such as shop/TOKEN and shop/COOKIE form the bundle shop, for `task add --bundle shop`."""
_ADD_HELP = """\
A task gets the accounts that are on, joined by &. The value is read as for `secret set`.

examples:
  edgeconsole secret add qinglong/COOKIE --remark Ben < cookie.txt
  edgeconsole secret list qinglong/COOKIE
  edgeconsole secret disable qinglong/COOKIE/02"""
_SETTING_HELP = "it is a setting, so do not mask it in logs"


def register(parser: Parser) -> None:
    commands = options.subcommands(parser)

    store = commands.add_parser("set", help="store a secret, or its next version", epilog=_SET_HELP)
    store.add_argument("name", metavar="NAME", help="what tasks call it, in --secret VAR=NAME")
    options.runs(_add_value_flags(store), _set)

    add = commands.add_parser("add", help="add an account to a variable of a bundle", epilog=_ADD_HELP)
    add.add_argument("variable", metavar="BUNDLE/VARIABLE")
    options.runs(_add_value_flags(add), _add)

    listing = commands.add_parser("list", help="list the names, remarks and switches, and who uses them")
    listing.add_argument("path", nargs="?", default="", metavar="NAME", help="only this bundle or variable")
    options.runs(listing, _list, json=True)

    edit = commands.add_parser("edit", help="change a secret's remark, masking or place, but not its value")
    edit.add_argument("name", metavar="NAME")
    edit.add_argument("--remark", metavar="TEXT", help="whose account it is; '' removes the remark")
    masking = edit.add_mutually_exclusive_group()
    masking.add_argument("--setting", action="store_const", const=True, help=_SETTING_HELP)
    masking.add_argument(
        "--masked", dest="setting", action="store_const", const=False, help="mask it in logs"
    )
    edit.add_argument("--place", type=int, metavar="N", help="make it number N of the accounts that are on")
    options.runs(edit, _edit)

    for verb, summary in (
        ("enable", "switch accounts on"),
        ("disable", "switch accounts off, and keep them"),
    ):
        switch = commands.add_parser(verb, help=summary)
        switch.add_argument("names", nargs="+", metavar="NAME")
        options.runs(switch, _switch).set_defaults(enabled=verb == "enable")

    delete = commands.add_parser("delete", help="delete a secret that no task uses")
    delete.add_argument("name", metavar="NAME")
    options.runs(delete, _delete)


def _add_value_flags(parser: Parser) -> Parser:
    parser.add_argument("stray", nargs="*", help=SUPPRESS)
    parser.add_argument(
        "--exact", action="store_true", help="keep the input's last line break, and accept an empty value"
    )
    parser.add_argument("--remark", metavar="TEXT", help="whose account it is")
    parser.add_argument("--setting", action="store_const", const=True, help=_SETTING_HELP)
    return parser


def _set(args: Args) -> None:
    _check_flags(args)
    owner, store = options.owner(args), options.open_store(args)
    name = typed.full_name(store, owner.project, args.name)
    typed.check_typed_name(store, owner.project, name)
    with _reworded():
        value = _read_value(name, args.exact)
        with store.write():
            stored = vault.put(store, owner, name, value, is_setting=args.setting)
            accounts.edit(store, owner, name, remark=args.remark)
    output.say(f"Secret {stored.name} is stored as version {stored.current_version}.")
    _explain(stored.name, stored.enabled, stored.setting)


def _add(args: Args) -> None:
    _check_flags(args)
    owner, store = options.owner(args), options.open_store(args)
    with _reworded():
        name = accounts.check_add(store, owner.project, args.variable, "")
        value = _read_value(name, args.exact)
        for other in accounts.of_variable(store, owner.project, args.variable):
            if vault.reveal(store, owner.project, other.name) == value:
                raise Invalid("the value", f"is stored already, as {other.name}")
        part = accounts.add(
            store, owner, args.variable, value, remark=args.remark or "", is_setting=args.setting
        )
    output.say(f"Account {part.name} is stored.")
    _explain(part.name, part.enabled, part.is_setting)


def _check_flags(args: Args) -> None:
    if args.stray:
        raise Invalid("the value", "goes on standard input, since any user can see a command's arguments")
    with _reworded():
        accounts.check_remark(args.remark or "")


@contextmanager
def _reworded() -> Iterator[None]:
    """The rules name the API's fields."""
    try:
        yield
    except Invalid as invalid:
        advice = "; use --exact if you mean that" if invalid.details.get("reason") == "empty" else ""
        field = {"plaintext": "the value", "remark": "--remark"}.get(invalid.field, invalid.field)
        raise Invalid(field, invalid.problem + advice) from None


def _explain(name: str, enabled: bool, is_setting: bool) -> None:
    if not enabled:
        output.hint(f"It is off, so no task gets it until `edgeconsole secret enable {shlex.quote(name)}`.")
    if is_setting:
        output.hint(
            f"It is not masked in logs; `edgeconsole secret edit {shlex.quote(name)} --masked` does that."
        )


def _read_value(name: str, is_exact: bool) -> str:
    value = _ask(name) if sys.stdin.isatty() else _read_input()
    return value if is_exact else typed.tidied(value)


def _ask(name: str) -> str:
    from getpass import getpass

    try:
        return getpass(f"Value of {name} (not shown): ")
    except EOFError:
        return ""


def _read_input() -> str:
    most_bytes = vault.MAX_VALUE_BYTES + len(codecs.BOM_UTF8 + b"\r\n")
    data = sys.stdin.buffer.read(most_bytes + 1)
    if len(data) > most_bytes:
        raise Invalid("the value", f"must be at most {vault.MAX_VALUE_BYTES} bytes")
    return data.decode()


def _list(args: Args) -> None:
    project, store = options.project(args), options.open_store(args)
    with store.read():
        found = accounts.listing(store, project, args.path.removesuffix("/"))
        users = {} if args.json else vault.describe_all_users(store, project, found)
    if args.json:
        output.print_json(found)
    elif found:
        _print_table(found, users)
    elif args.path:
        output.hint(f"Project {project} has no secret in {args.path}.")
    else:
        output.hint(f"Project {project} has no secrets. Store one with `edgeconsole secret set NAME`.")


def _print_table(found: list[vault.Secret], users: dict[str, str]) -> None:
    columns: dict[str, Sequence[object]] = {
        "NAME": [secret.name for secret in found],
        "VERSION": [secret.current_version for secret in found],
        "SET": [output.local_time(secret.created_at_ms) for secret in found],
    }
    if any(secret.remark or secret.setting or secret.order or not secret.enabled for secret in found):
        columns["STATE"] = list(_states(found))
        columns["REMARK"] = [secret.remark or "-" for secret in found]
    columns["USED BY"] = [users[secret.name] or "-" for secret in found]
    output.table(list(columns), zip(*columns.values(), strict=True))


def _states(found: list[vault.Secret]) -> Iterator[str]:
    """One of several accounts has its number among those that are on."""
    sizes = Counter(secret.variable for secret in found if secret.variable)
    numbers: Counter[str] = Counter()
    for secret in found:
        numbers[secret.variable] += secret.enabled
        on = f"on #{numbers[secret.variable]}" if sizes[secret.variable] > 1 else "on"
        state = on if secret.enabled else "off"
        yield f"{state}, not masked" if secret.setting else state


def _edit(args: Args) -> None:
    if (args.remark, args.setting, args.place) == (None, None, None):
        raise Invalid("", "give --remark, --setting, --masked or --place; `secret set` changes the value")
    if args.place is not None and args.place < 1:
        raise Invalid("--place", "must be 1 or more, such as --place 1")
    owner, store = options.owner(args), options.open_store(args)
    name = typed.full_name(store, owner.project, args.name)
    with _reworded(), store.write():
        accounts.edit(store, owner, name, remark=args.remark, is_setting=args.setting)
        if args.place is not None:
            accounts.move_to_number(store, owner, name, args.place)
    output.say(f"Secret {name} is saved.")


def _switch(args: Args) -> None:
    owner, store = options.owner(args), options.open_store(args)
    names = dict.fromkeys(typed.full_name(store, owner.project, name) for name in args.names)
    with store.write():
        switched = {name: accounts.switch(store, owner, name, args.enabled) for name in names}
    for name, part in switched.items():
        renamed = f", and is now {part.name}" if part.name != name else ""
        output.say(f"{name} is {'on' if part.enabled else 'off'}{renamed}.")
    for variable in sorted({part.variable for part in switched.values()}):
        if len(parts := accounts.of_variable(store, owner.project, variable)) > 1:
            output.say(
                f"Accounts of {variable} that are on: {sum(p.enabled for p in parts)} of {len(parts)}."
            )


def _delete(args: Args) -> None:
    owner, store = options.owner(args), options.open_store(args)
    name = typed.full_name(store, owner.project, args.name)
    vault.delete(store, owner, name)
    output.say(f"Secret {name} is deleted.")
