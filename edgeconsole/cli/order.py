"""`edgeconsole order`: filing, reading and cancelling purchases. They are authorized in the console."""

from collections.abc import Iterator
from datetime import datetime
from typing import get_args

import msgspec

from edgeconsole import validation
from edgeconsole.authority.access import DEFAULT_PROJECT, Caller
from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args, Parser
from edgeconsole.errors import Invalid
from edgeconsole.orders import devices, inputs, purchases, views
from edgeconsole.orders.records import Purchase, PurchaseStatus

_EXAMPLE = """\
example, with a budget of 25.00 USD for both:
  edgeconsole order add "Patch cable" --sku "2 m, blue" --quantity 2 --currency USD --max-total-minor 2500"""
_STATUSES = get_args(PurchaseStatus)


def register(parser: Parser) -> None:
    commands = options.subcommands(parser)

    add = commands.add_parser("add", help="file a purchase for a device to search for", epilog=_EXAMPLE)
    add.add_argument("title", metavar="TITLE", help="the product")
    add.add_argument("--sku", required=True, help="the variant, such as its size and colour")
    add.add_argument("--quantity", type=int, default=1, metavar="N", help="how many (default: 1)")
    add.add_argument("--currency", required=True, type=str.upper, metavar="CODE", help="such as USD or CNY")
    add.add_argument(
        "--max-total-minor",
        type=int,
        metavar="N",
        help="the budget for all, in minor units such as cents (default: none)",
    )
    add.add_argument("--description", metavar="TEXT", help="anything more that the device should know")
    options.runs(add, _add, json=True)

    listing = commands.add_parser("list", help="list purchases, newest first")
    listing.add_argument(
        "--status", type=str.upper, choices=_STATUSES, metavar="S", help=", ".join(_STATUSES)
    )
    listing.add_argument("-n", "--limit", type=int, default=50, metavar="N", help="how many (default: 50)")
    options.runs(listing, _list, json=True)

    for name, summary, run in (
        ("show", "show a purchase, its candidates and its history", _show),
        ("cancel", "cancel a purchase, and revoke what can be revoked", _cancel),
    ):
        command = commands.add_parser(name, help=summary)
        command.add_argument("id", type=str.lower, metavar="ID", help="as `edgeconsole order list` shows it")
        options.runs(command, run, json=True)


def owner(args: Args) -> Caller:
    if options.project(args) != DEFAULT_PROJECT:
        raise Invalid("--project", f"does not apply: orders and devices belong to project {DEFAULT_PROJECT}")
    return options.owner(args)


def show_time(timestamp: str) -> str:
    return output.local_time(int(datetime.fromisoformat(timestamp).timestamp() * 1000))


def _add(args: Args) -> None:
    given = {name: getattr(args, name) for name in inputs.NewPurchase.__struct_fields__}
    caller, wanted = owner(args), validation.convert(given, inputs.NewPurchase)
    store = options.open_store(args)
    purchase = msgspec.json.decode(purchases.file(store, caller, wanted).body, type=Purchase)
    if args.json:
        output.print_json(purchase)
        return
    output.say(purchase.id)
    if all(device.revoked_at for device in devices.list_devices(store)):
        output.hint("No device can search for it yet. Make one with `edgeconsole device add NAME`.")


def _list(args: Args) -> None:
    if not 1 <= args.limit <= 1_000_000:
        raise Invalid("--limit", "must be 1 to 1000000")
    page = views.page(options.open_store(args), args.status, args.limit)
    if args.json:
        output.print_json(page.tasks)
    elif page.tasks:
        output.table(("ID", "STATUS", "FILED", "QUANTITY", "PRODUCT"), map(_row, page.tasks))
    else:
        output.hint("There are no such purchases. File one with `edgeconsole order add`.")
    if page.next_cursor is not None:
        output.hint("There are older ones; raise --limit to see them.")


def _row(purchase: views.ListedPurchase) -> tuple[object, ...]:
    is_authorized = purchase.authorized and purchase.status == "WAITING_CONFIRMATION"
    status = _status(purchase) + (", authorized" if is_authorized else "")
    product = f"{purchase.title} ({purchase.sku})"
    return purchase.id, status, show_time(purchase.created_at), purchase.quantity, product


def _status(purchase: Purchase) -> str:
    is_cancelling = purchase.cancel_requested and purchase.status != "CANCELED"
    return purchase.status + (", cancel requested" if is_cancelling else "")


def _show(args: Args) -> None:
    detail = views.detail(options.open_store(args), options.owner(args), args.id)
    if args.json:
        output.print_json(detail)
    else:
        output.say(*_describe(detail))


def _describe(detail: views.Detail) -> Iterator[str]:
    purchase = detail.task
    unit = f"minor units of {purchase.currency}"
    facts = {
        "Product": purchase.title,
        "SKU": purchase.sku,
        "Quantity": purchase.quantity,
        "Budget": "none" if purchase.max_total_minor is None else f"{purchase.max_total_minor} {unit}",
        "Description": purchase.description,
        "Status": _status(purchase),
        "Reference": purchase.order_reference,
    }
    yield from (f"{name + ':':13}{value}" for name, value in facts.items() if value)
    if detail.observations:
        yield from ("", f"Candidates, with the price of one in {unit}:")
    for seen in detail.observations:
        flaw = "" if seen.identity_complete else ", evidence is missing"
        yield f"  {seen.candidate_key[:8]}  {seen.title} ({seen.sku_summary}): {seen.unit_price_minor}{flaw}"
    if detail.order_authorizations:
        yield from ("", "Authorizations:")
    for granted in detail.order_authorizations:
        terms = f"{granted.total_minor} {unit} in all, by {granted.created_by}"
        yield f"  {granted.candidate_key[:8]}  {granted.status}: {terms}"
    yield from ("", "Events:")
    for event in detail.events:
        note = f": {event.data['note']}" if event.data.get("note") else ""
        yield f"  {show_time(event.created_at)}  {event.type} by {event.actor}{note}"


def _cancel(args: Args) -> None:
    caller = owner(args)
    answer = purchases.cancel(options.open_store(args), caller, args.id)
    purchase = msgspec.json.decode(answer.body, type=Purchase)
    if args.json:
        output.print_json(purchase)
    elif purchase.status == "CANCELED":
        output.say("The purchase is cancelled.")
    elif purchase.status == "ORDERING":
        output.say("The device is already creating the order, and it may go through. Check the shop.")
    else:
        output.say("Nothing will be ordered. The purchase ends when its device next asks for work.")
