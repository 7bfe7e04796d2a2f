"""`edgeconsole device`: the keys of the devices that propose and place orders."""

import base64

from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args, Parser
from edgeconsole.cli.order import owner, show_time
from edgeconsole.orders import devices


def register(parser: Parser) -> None:
    commands = options.subcommands(parser)

    add = commands.add_parser("add", help="make a device's id and key; the key is shown only once")
    add.add_argument("name", metavar="NAME", help="a name of your choice")
    options.runs(add, _add, json=True)

    options.runs(commands.add_parser("list", help="list devices"), _list, json=True)

    revoke = commands.add_parser("revoke", help="shut a device out, and take back its work")
    revoke.add_argument("device", metavar="DEVICE", help="its name or id")
    options.runs(revoke, _revoke)


def _add(args: Args) -> None:
    caller = owner(args)
    device_id, key = devices.add(options.open_store(args), caller, args.name)
    credentials = {"device_id": device_id, "key": base64.b64encode(key).decode()}
    if args.json:
        output.print_json(credentials)
    else:
        output.say(*(f"{name}: {value}" for name, value in credentials.items()))
        output.hint("Copy the key to the device now: it is not shown again.")


def _list(args: Args) -> None:
    found = devices.list_devices(options.open_store(args))
    if args.json:
        output.print_json(found)
    elif found:
        output.table(("ID", "NAME", "CREATED", "LAST HEARD", "STATE"), map(_row, found))
    else:
        output.hint("There are no devices. Make one with `edgeconsole device add NAME`.")


def _row(device: devices.Device) -> tuple[str, ...]:
    state = "active" if device.revoked_at is None else "revoked"
    return device.device_id, device.name, show_time(device.created_at), show_time(device.last_heard_at), state


def _revoke(args: Args) -> None:
    caller = owner(args)
    devices.revoke(options.open_store(args), caller, args.device)
    output.say(f"Device {args.device} is revoked.")
