"""The export for the books: one row for each purchase, as records or as CSV."""

import csv
import io
import re
import time
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from itertools import islice

import msgspec
from msgspec import Struct

from edgeconsole import clock
from edgeconsole.errors import Invalid
from edgeconsole.orders import cases, devices, executions, history, money
from edgeconsole.orders.records import timestamp
from edgeconsole.store.database import Store

_ROWS_IN_A_PIECE = 20
_TEXT_COLUMNS = ("title", "sku", "order_reference", "reference", "reviewer", "device", "description")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_FORMULA = r"\s*[=+\-@＝＋－＠'].*"
# Digits among marks are read as a number, date or time: 007, 1E5, 3/4, MAR-1, or a reference of 19 digits.
_NUMBER_OR_DATE = rf"(?=.*\d)(?:[\d\s.,:/%$€£¥()+\-et年月日]|{_MONTH}|[ap]m)+|true|false"
_HARMLESS_NUMBER = "0|[1-9][0-9]{0,10}"


class BookEntry(Struct):
    """Amounts are decimal text, so that no reader rounds them."""

    # The box's local day of the order or, without one, of the filing.
    date: str
    status: str
    title: str
    sku: str
    quantity: int
    currency: str
    unit_price: str | None
    total: str | None
    order_reference: str | None
    reference: str | None
    reviewer: str | None
    device: str | None
    authorized_total: str | None
    budget: str | None
    description: str | None
    ordered_at: str | None
    filed_at: str
    id: str


def read_day(field: str, text: str | None) -> date | None:
    try:
        day = None if text is None else date.fromisoformat(text)
    except ValueError:
        day = date.min
    if day is not None and not 1970 <= day.year < 9999:
        raise Invalid(field, "must be a date such as 2027-01-31", reason="not_a_date")
    return day


def entries(store: Store, first: date | None, last: date | None, status: str | None) -> Iterator[BookEntry]:
    """Oldest first, with both days included. No lock is held between entries, as the reader may be slow."""
    if first and last and last < first:
        raise Invalid("", f"the last day, {last}, is before the first, {first}", reason="dates_reversed")
    executions.store_expiries(store)
    rows = store.rows(
        "SELECT id FROM purchases WHERE coalesce(ordered_at, created_at) >= ?1"
        " AND coalesce(ordered_at, created_at) < ?2"
        " AND (?3 IS NULL OR status IN (?3, 'RUNNING', 'WAITING_CONFIRMATION', 'ORDERING'))"
        " ORDER BY coalesce(ordered_at, created_at), sequence",
        "0" if first is None else _start_of(first, 0),
        "A" if last is None else _start_of(last, 1),
        status,
    )
    # An execution that has run out may yet change the status.
    found = (_entry(store, purchase_id) for (purchase_id,) in rows)
    return (entry for entry in found if status in (None, entry.status))


def csv_pieces(book: Iterable[BookEntry]) -> Iterator[bytes]:
    """UTF-8 with a byte-order mark, without which Excel garbles all but ASCII."""
    yield f"{','.join(BookEntry.__struct_fields__)}\r\n".encode("utf-8-sig")
    remaining = iter(book)
    while some := list(islice(remaining, _ROWS_IN_A_PIECE)):
        piece = io.StringIO()
        # Quoted throughout, since a spreadsheet may also split at semicolons and tabs.
        csv.writer(piece, quoting=csv.QUOTE_ALL).writerows(map(_cells, some))
        yield piece.getvalue().encode()


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run, or turn into a number or a date."""
    is_at_risk = re.fullmatch(f"{_FORMULA}|{_NUMBER_OR_DATE}", text, re.IGNORECASE | re.DOTALL)
    return f"'{text}" if is_at_risk and not re.fullmatch(_HARMLESS_NUMBER, text) else text


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and guard(cell[1:]) == cell else cell


def _cells(entry: BookEntry) -> list[object]:
    fields = msgspec.structs.asdict(entry)
    return [guard(value) if value and name in _TEXT_COLUMNS else value for name, value in fields.items()]


def _start_of(day: date, days_later: int) -> str:
    local_midnight = time.mktime((day.year, day.month, day.day + days_later, 0, 0, 0, 0, 0, -1))
    return timestamp(int(local_midnight) * 1000)


def _entry(store: Store, purchase_id: str) -> BookEntry:
    with store.read():
        case = cases.of_purchase(store, purchase_id)
        executions.lapse(case, clock.now_ms())
        # After an expiry that is not stored yet, the case knows better than the table.
        granted = None if case.unsaved_moves else history.standing(history.authorizations(store, purchase_id))
        device = None if case.latest is None else devices.name_of(store, case.latest.device_id)
    purchase = case.purchase

    def amount(minor: int | None) -> str | None:
        return None if minor is None else money.to_decimal(minor, purchase.currency)

    return BookEntry(
        date=datetime.fromisoformat(purchase.ordered_at or purchase.created_at)
        .astimezone()
        .date()
        .isoformat(),
        status=purchase.status,
        title=purchase.title,
        sku=purchase.sku,
        quantity=purchase.quantity,
        currency=purchase.currency,
        unit_price=amount(purchase.ordered_unit_price_minor),
        total=amount(purchase.ordered_total_minor),
        order_reference=purchase.order_reference,
        reference=purchase.reference,
        reviewer=None if granted is None else granted.created_by,
        device=device,
        authorized_total=None if granted is None else amount(granted.total_minor),
        budget=amount(purchase.max_total_minor),
        description=purchase.description,
        ordered_at=purchase.ordered_at,
        filed_at=purchase.created_at,
        id=purchase.id,
    )
