"""`edgeconsole order`: filing, reading and exporting purchases. They are authorized in the console."""

import sys
from collections.abc import Iterator
from datetime import datetime
from typing import get_args

from edgeconsole import validation
from edgeconsole.authority.access import DEFAULT_PROJECT, Caller
from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args, Parser
from edgeconsole.cli.phrases import counted
from edgeconsole.errors import BadInput, Invalid
from edgeconsole.orders import books, devices, inputs, money, purchases, sheets, views
from edgeconsole.orders.records import Purchase, PurchaseEvent, PurchaseStatus
from edgeconsole.store.database import Store

_ADD_EXAMPLE = """\
example, with a budget of 25.00 USD for both:
  edgeconsole order add "Patch cable" --sku "2 m, blue" --quantity 2 --currency USD --budget 25.00"""
_IMPORT_EXAMPLE = """\
example of a sheet; only title, sku and currency are required:
  title,sku,quantity,currency,budget,description,reference
  Patch cable,"2 m, blue",2,USD,25.00,For the rack,PO-17"""
_STATUSES = get_args(PurchaseStatus)
_STAGE_NOTES = {
    "authorized": "authorized",
    "collected": "authorized",
    "offer_changed": "offer changed",
    "cancelling": "cancel requested",
    "cancel_too_late": "cancel requested",
    "ordered_despite_cancel": "despite a cancel",
    "disputed": "late report",
}


def register(parser: Parser) -> None:
    commands = options.subcommands(parser)

    add = commands.add_parser("add", help="file a purchase for a device to search for", epilog=_ADD_EXAMPLE)
    add.add_argument("title", metavar="TITLE", help="the product")
    add.add_argument("--sku", required=True, help="the variant, such as its size and colour")
    add.add_argument("--quantity", default="1", metavar="N", help="how many (default: 1)")
    add.add_argument("--currency", required=True, metavar="CODE", help="such as USD or CNY")
    budget = add.add_mutually_exclusive_group()
    budget.add_argument(
        "--budget", metavar="AMOUNT", help="the most to spend on all, such as 12.50 (default: no limit)"
    )
    budget.add_argument(
        "--max-total-minor", type=int, metavar="N", help="the same in minor units, such as cents"
    )
    add.add_argument(
        "--description", default="", metavar="TEXT", help="anything more that the device should know"
    )
    add.add_argument("--reference", default="", metavar="TEXT", help="your own, for the books")
    options.runs(add, _add, json=True)

    importing = commands.add_parser(
        "import", help="file the purchases of a CSV sheet", epilog=_IMPORT_EXAMPLE
    )
    importing.add_argument("file", metavar="FILE", help="the sheet, or - for standard input")
    importing.add_argument(
        "--apply", action="store_true", help="file all new rows; without it, only show them"
    )
    importing.add_argument("--again", action="store_true", help="also file rows that were imported before")
    importing.add_argument(
        "--encoding", default="utf-8", metavar="NAME", help="such as gbk or cp1252 (default: utf-8)"
    )
    options.runs(importing, _import, json=True)

    export = commands.add_parser("export", help="print CSV for the books, oldest first")
    export.add_argument("--from", dest="first", metavar="DATE", help="the first day, such as 2027-01-01")
    export.add_argument("--to", dest="last", metavar="DATE", help="the last day")
    _add_status_option(export)
    options.runs(export, _export, json=True)

    listing = commands.add_parser("list", help="list purchases, newest first")
    _add_status_option(listing)
    listing.add_argument("--needs", choices=get_args(views.Need), help="only those that need this")
    listing.add_argument(
        "--search", default="", metavar="TEXT", help="in the product, description or a reference"
    )
    listing.add_argument("-n", "--limit", type=int, default=50, metavar="N", help="how many (default: 50)")
    options.runs(listing, _list, json=True)

    for name, summary, run in (
        ("show", "show a purchase, its candidates and its history", _show),
        ("cancel", "cancel a purchase, and revoke what can be revoked", _cancel),
        ("copy", "file an ended purchase again", _copy),
    ):
        command = commands.add_parser(name, help=summary)
        command.add_argument("id", type=str.lower, metavar="ID", help="as `edgeconsole order list` shows it")
        options.runs(command, run, json=True)


def owner(args: Args) -> Caller:
    if options.project(args) != DEFAULT_PROJECT:
        raise Invalid("--project", f"does not apply: orders and devices belong to project {DEFAULT_PROJECT}")
    return options.owner(args)


def show_time(timestamp: str | None) -> str:
    return output.local_time(
        None if timestamp is None else int(datetime.fromisoformat(timestamp).timestamp() * 1000)
    )


def _add_status_option(parser: Parser) -> None:
    parser.add_argument("--status", type=str.upper, choices=_STATUSES, metavar="S", help=", ".join(_STATUSES))


def _add(args: Args) -> None:
    caller = owner(args)
    # An empty shell variable must not mean "no limit".
    if args.budget is not None and not args.budget.strip():
        raise Invalid("--budget", "must be an amount such as 12.50; leave it out for no limit")
    typed = inputs.TypedPurchase(
        args.title,
        args.sku,
        args.currency,
        args.quantity,
        args.budget or "",
        args.description,
        args.reference,
    )
    try:
        wanted = purchases.read_typed(typed)
    except Invalid as invalid:
        raise Invalid(
            "the title" if invalid.field == "title" else f"--{invalid.field}", invalid.problem
        ) from None
    if args.max_total_minor is not None:
        wanted.max_total_minor = validation.convert(
            args.max_total_minor, validation.Count, at="--max-total-minor"
        )
    store = options.open_store(args)
    _say_filed(args, store, purchases.file(store, caller, wanted))


def _copy(args: Args) -> None:
    caller, store = owner(args), options.open_store(args)
    _say_filed(args, store, purchases.copy(store, caller, args.id))


def _say_filed(args: Args, store: Store, purchase: Purchase) -> None:
    if args.json:
        output.print_json(purchase)
    else:
        output.say(purchase.id)
        _hint_at_devices(store)


def _hint_at_devices(store: Store) -> None:
    if all(device.revoked_at for device in devices.list_devices(store)):
        output.hint("No device can search yet. Make one with `edgeconsole device add NAME`.")


def _import(args: Args) -> int:
    caller, text = owner(args), _read_sheet(args.file, args.encoding)
    store = options.open_store(args)
    sheet = sheets.preview(store, text, again=args.again)
    imported = (
        sheets.apply(store, caller, text, again=args.again) if args.apply and not sheet.problems else None
    )
    if args.json:
        output.print_json(sheet if imported is None else imported)
        return 1 if sheet.problems else 0
    if sheet.ignored_columns:
        output.hint(f"These columns are ignored: {', '.join(sheet.ignored_columns)}")
    if sheet.problems:
        output.hint(
            *map(sheets.describe, sheet.problems), "Nothing was filed. Correct the sheet and try again."
        )
        return 1
    output.table(("ROW", "STATE", "QUANTITY", "BUDGET", "REFERENCE", "PRODUCT"), map(_sheet_row, sheet.rows))
    new = sum(not row.already_filed for row in sheet.rows) if imported is None else len(imported.filed)
    if imported is not None:
        output.say(f"Filed {counted(new, 'purchase')}.")
        _hint_at_devices(store)
    elif new:
        output.hint(f"Nothing was filed yet. Add --apply to file {counted(new, 'purchase')}.")
    if old := len(sheet.rows) - new:
        output.hint(
            f"Skipping {counted(old, 'row')} filed by an earlier import. To buy the same again, add --again."
        )
    return 0


def _read_sheet(path: str, encoding: str) -> str:
    with sys.stdin.buffer if path == "-" else open(path, "rb") as file:
        content = file.read(sheets.MAX_BYTES + 1)
    if len(content) > sheets.MAX_BYTES:
        raise BadInput("invalid_sheet", f"{path} is over 1 MiB; split it")
    try:
        return content.decode(encoding)
    except LookupError:
        raise Invalid("--encoding", "must name a text encoding, such as utf-8, gbk or cp1252") from None
    except UnicodeError:
        advice = 'save it as "CSV UTF-8", or give its --encoding, such as gbk, cp1252 or utf-16'
        raise BadInput("invalid_sheet", f"{path} is not {encoding} text; {advice}") from None


def _sheet_row(row: sheets.Row) -> tuple[object, ...]:
    wanted = row.purchase
    state, budget = "already filed" if row.already_filed else "new", _budget(wanted)
    return row.row, state, wanted.quantity, budget, wanted.reference or "-", f"{wanted.title} ({wanted.sku})"


def _budget(wanted: inputs.NewPurchase | Purchase) -> str:
    return (
        "no limit" if wanted.max_total_minor is None else money.show(wanted.max_total_minor, wanted.currency)
    )


def _export(args: Args) -> None:
    first, last = books.read_day("--from", args.first), books.read_day("--to", args.last)
    entries = books.entries(options.open_store(args), first, last, args.status)
    if args.json:
        output.print_json(list(entries))
    elif sys.stdout.isatty():
        output.say(*b"".join(books.csv_pieces(entries)).decode("utf-8-sig").splitlines())
    else:
        sys.stdout.buffer.writelines(books.csv_pieces(entries))


def _list(args: Args) -> None:
    if not 1 <= args.limit <= 1_000_000:
        raise Invalid("--limit", "must be 1 to 1000000")
    page = views.page(options.open_store(args), args.status, args.limit, needs=args.needs, search=args.search)
    if args.json:
        output.print_json(page.tasks)
    elif page.tasks:
        output.table(
            ("ID", "STATUS", "FILED", "DEADLINE", "ORDERED", "QUANTITY", "PRODUCT"), map(_row, page.tasks)
        )
    else:
        output.hint("There are no such purchases. File one with `edgeconsole order add`.")
    if page.next_cursor is not None:
        output.hint("There are older ones; raise --limit to see them.")


def _row(purchase: views.ListedPurchase) -> tuple[object, ...]:
    total = purchase.ordered_total_minor
    return (
        purchase.id,
        _status(purchase, purchase.stage),
        show_time(purchase.created_at),
        show_time(purchase.deadline),
        "-" if total is None else money.show(total, purchase.currency),
        purchase.quantity,
        f"{purchase.title} ({purchase.sku})",
    )


def _status(purchase: Purchase, stage: str) -> str:
    return f"{purchase.status}, {_STAGE_NOTES[stage]}" if stage in _STAGE_NOTES else purchase.status


def _show(args: Args) -> None:
    detail = views.detail(options.open_store(args), options.owner(args), args.id)
    if args.json:
        output.print_json(detail)
    else:
        output.say(*_describe(detail))


def _describe(detail: views.Detail) -> Iterator[str]:
    purchase, summary = detail.task, detail.summary
    granted, item = summary.authorization, summary.item

    def price(unit_minor: int | None) -> str:
        if unit_minor is None:
            return "at an unknown price"
        total = money.show(unit_minor * purchase.quantity, purchase.currency)
        return f"{purchase.quantity} x {money.to_decimal(unit_minor, purchase.currency)} = {total}"

    facts = {
        "Product": purchase.title,
        "SKU": purchase.sku,
        "Quantity": purchase.quantity,
        "Budget": _budget(purchase),
        "Description": purchase.description,
        "Reference": purchase.reference,
        "Status": _status(purchase, summary.stage),
        "Deadline": summary.deadline and show_time(summary.deadline),
        "Device": detail.execution and detail.execution.device_name,
        "Item": item and f"{item.title} ({item.sku_summary})",
        "Address": item and item.url,
        "Authorized": granted and f"{price(granted.unit_price_minor)}, by {granted.created_by}",
        "Attempt": granted and granted.attempt_id,
        "Ordered": purchase.ordered_at
        and f"{price(purchase.ordered_unit_price_minor)}, {show_time(purchase.ordered_at)}",
        "Order number": purchase.order_reference,
    }
    yield from (summary.sentence, "")
    yield from (f"{name + ':':14}{value}" for name, value in facts.items() if value)
    if detail.observations:
        yield from ("", "Candidates:")
    for seen in detail.observations:
        remark = "" if seen.identity_complete else ", evidence is missing"
        for change in detail.offer_changes:
            if change.candidate_key == seen.candidate_key:
                remark += f", {_offer_change(purchase, change.changed, change.seen)}"
        offer = f"{seen.title} ({seen.sku_summary}): {price(seen.unit_price_minor)}"
        yield f"  {seen.candidate_key[:8]}  {offer}{remark}"
    if detail.order_authorizations:
        yield from ("", "Authorizations:")
    for each in detail.order_authorizations:
        terms = f"{price(each.unit_price_minor)}, by {each.created_by}"
        yield f"  {each.candidate_key[:8]}  {each.status}: {terms}"
    yield from ("", "Events:")
    for event in detail.events:
        yield f"  {show_time(event.created_at)}  {event.type} by {event.actor}{_event_facts(purchase, event)}"


def _offer_change(purchase: Purchase, changed: object, seen: str | int | None) -> str:
    if changed == "unit_price_minor":
        return f"the price of one rose to {money.show(int(seen or 0), purchase.currency)}"
    return (
        f"the shop offered a quantity of {seen}" if changed == "quantity" else "the item changed or is gone"
    )


def _event_facts(purchase: Purchase, event: PurchaseEvent) -> str:
    if event.type == "OFFER_CHANGED":
        return f": {_offer_change(purchase, event.data['changed'], event.data['seen'])}"
    facts = [str(event.data[name]) for name in ("outcome", "order_reference", "note") if event.data.get(name)]
    return f": {', '.join(facts)}" if facts else ""


def _cancel(args: Args) -> None:
    caller, store = owner(args), options.open_store(args)
    purchase = purchases.cancel(store, caller, args.id)
    if args.json:
        output.print_json(purchase)
    else:
        output.say(views.detail(store, caller, args.id).summary.sentence)
