"""Filing purchases from a CSV file as Excel and LibreOffice save it: all of its rows, or none."""

import csv
import io
from collections import Counter
from itertools import islice

import msgspec
from msgspec import Struct

from edgeconsole import ids, validation
from edgeconsole.authority import access
from edgeconsole.authority.access import Caller
from edgeconsole.errors import BadInput, Invalid, Refusal
from edgeconsole.orders import books, executions, money, purchases
from edgeconsole.orders.inputs import NewPurchase, TypedPurchase
from edgeconsole.store.database import Store

MAX_ROWS = 500
MAX_BYTES = 1 << 20
COLUMNS = ("title", "sku", "quantity", "currency", "budget", "description", "reference")
_REQUIRED = ("title", "sku", "currency")
# What a missing column would mean. A sheet that also has an unknown column has probably misspelt it.
_DEFAULTED = ("quantity", "budget")
_OTHER_NAMES = {"product": "title", "qty": "quantity", "ref": "reference"}
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50


class Row(Struct):
    # As a spreadsheet numbers it.
    row: int
    purchase: NewPurchase
    decimals: int
    already_filed: bool = False


class Problem(Struct):
    row: int
    column: str
    message: str
    # The reason and values from which the page words the message.
    details: dict[str, object] = {}


class Preview(Struct):
    rows: list[Row]
    problems: list[Problem]
    ignored_columns: list[str]


class Imported(Struct):
    filed: list[str]
    already_filed: int


def preview(store: Store, text: str, *, again: bool = False) -> Preview:
    """With `again`, rows that an earlier import filed count as new."""
    # Neither a file's line ends nor the spaces of text pasted from a web page make a row a new one.
    sheet = _read(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\xa0", " "))
    if not again:
        with store.read():
            _mark_filed(store, sheet.rows)
            sheet.problems = sorted(sheet.problems + _edited(store, sheet.rows), key=lambda each: each.row)
    return sheet


def apply(store: Store, caller: Caller, text: str, *, again: bool = False) -> Imported:
    with access.change(store, caller, "order.file", executions.ROLE_CHANGED):
        sheet = preview(store, text, again=again)
        if sheet.problems:
            raise _refusal(f"nothing was filed: {describe(sheet.problems[0])}", "sheet_problems")
        wanted = [row.purchase for row in sheet.rows if not row.already_filed]
        filed, sheet_id = purchases.file_all(store, caller, wanted), ids.new_uuid()
        for asked, purchase in zip(wanted, filed, strict=True):
            store.execute(
                "INSERT INTO sheet_rows (purchase_id, sheet_id, row_digest) VALUES (?, ?, ?)",
                purchase.id,
                sheet_id,
                _digest(store, asked),
            )
    return Imported([purchase.id for purchase in filed], len(sheet.rows) - len(filed))


def describe(problem: Problem) -> str:
    return f"row {problem.row}, column {problem.column}: {problem.message}"


def _digest(store: Store, wanted: NewPurchase) -> str:
    return store.digest("sheet row", validation.canonical_json(wanted))


def _mark_filed(store: Store, rows: list[Row]) -> None:
    # A sheet may want the same thing twice, so equal rows are counted.
    seen: Counter[str] = Counter()
    for row in rows:
        digest = _digest(store, row.purchase)
        seen[digest] += 1
        filed = store.value("SELECT count(*) FROM sheet_rows WHERE row_digest = ?", digest)
        row.already_filed = seen[digest] <= filed


def _edited(store: Store, rows: list[Row]) -> list[Problem]:
    """New rows that are corrections of filed ones, by reference and product. Filing them would buy twice."""
    new = [row for row in rows if row.purchase.reference and not row.already_filed]
    if not new:
        return []
    in_sheet = {_digest(store, row.purchase) for row in rows}
    earlier = store.rows(
        "SELECT r.row_digest, p.reference, p.title, p.sku"
        " FROM purchases p JOIN sheet_rows r ON r.purchase_id = p.id"
        " WHERE p.reference IN (SELECT value FROM json_each(?))"
        " AND NOT p.cancel_requested AND p.status NOT IN ('NO_MATCH', 'FAILED', 'CANCELED')",
        msgspec.json.encode([row.purchase.reference for row in new]).decode(),
    )
    replaced = {
        (reference, title, sku) for digest, reference, title, sku in earlier if digest not in in_sheet
    }
    message = "was filed for this product with other values; cancel that purchase, or use a new reference"
    return [
        Problem(row.row, "reference", message, {"reason": "sheet_row_edited"})
        for row in new
        if (row.purchase.reference, row.purchase.title, row.purchase.sku) in replaced
    ]


def _read(text: str) -> Preview:
    separator, header_row = _find_header(text)
    records = _records(text, separator)
    header = records[header_row - 1]
    names = [_column_name(cell) for cell in header]
    ignored = [cell.strip() for cell, name in zip(header, names, strict=True) if name and name not in COLUMNS]
    _check_header(names, ignored, header_row)
    body = [
        (number, cells)
        for number, cells in enumerate(records, 1)
        if number > header_row and any(map(str.strip, cells)) and list(map(_column_name, cells)) != names
    ]
    if not body:
        raise _refusal(f"the sheet has no rows below its header in row {header_row}", "sheet_empty")
    if len(body) > MAX_ROWS:
        raise _refusal(f"a sheet may have {MAX_ROWS} rows; split this one", "sheet_too_long", most=MAX_ROWS)
    sheet = Preview([], [], ignored)
    for number, cells in body:
        try:
            wanted = _read_row(names, cells, separator)
            sheet.rows.append(Row(number, wanted, money.decimals(wanted.currency)))
        except Invalid as invalid:
            sheet.problems.append(Problem(number, invalid.field, invalid.problem, invalid.details))
    return sheet


def _find_header(text: str) -> tuple[str, int]:
    """The separator, and the number of the first row that names at least two of the columns."""
    for separator in _SEPARATORS:
        rows = csv.reader(io.StringIO(text[:65536], newline=""), delimiter=separator)
        for number, cells in enumerate(islice(rows, _ROWS_ABOVE_HEADER + 1), 1):
            if len({_column_name(cell) for cell in cells}.intersection(COLUMNS)) >= 2:
                return separator, number
    raise _refusal(f"the sheet needs a header row with the columns {', '.join(COLUMNS)}", "sheet_no_header")


def _records(text: str, separator: str) -> list[list[str]]:
    records: list[list[str]] = []
    # Without `strict`, a quote that is never closed would swallow the rows below it.
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        records.extend(reader)
    except csv.Error as error:
        row = len(records) + 1
        message = f"row {row} is not valid CSV ({error}); check its quotes"
        raise _refusal(message, "sheet_quotes", row=row) from None
    return records


def _column_name(cell: str) -> str:
    name = cell.strip().lower()
    return _OTHER_NAMES.get(name, name)


def _check_header(names: list[str], ignored: list[str], row: int) -> None:
    for column in COLUMNS:
        if names.count(column) > 1:
            message = f"row {row} names the column {column} twice; remove one"
            raise _refusal(message, "sheet_column_twice", row=row, column=column)
        if column not in names and (column in _REQUIRED or (ignored and column in _DEFAULTED)):
            others = f", or rename one of: {', '.join(ignored)[:200]}" if ignored else ""
            message = f"row {row} has no column {column}; add it{others}"
            raise _refusal(message, "sheet_column_missing", row=row, column=column)


def _read_row(names: list[str], cells: list[str], separator: str) -> NewPurchase:
    _require_aligned(names, cells, separator)
    given = dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
    typed = {name: books.unguard(cell) for name, cell in given.items() if name in COLUMNS}
    return purchases.read_typed(TypedPurchase(**typed))


def _require_aligned(names: list[str], cells: list[str], separator: str) -> None:
    """An unquoted 12,50 is two cells. It would leave a budget of 12, and move the rest to the right."""
    if len(cells) <= len(names):
        return
    is_split = separator == "," and "budget" in names and cells[names.index("budget") + 1].strip().isdigit()
    if is_split or any(map(str.strip, cells[len(names) :])):
        problem = (
            f"the row has more cells than the header; put quotes around a value that holds {separator!r}"
        )
        raise Invalid("budget" if is_split else str(len(names) + 1), problem, reason="sheet_extra_cells")


def _refusal(message: str, reason: str, **values: object) -> Refusal:
    return BadInput("invalid_sheet", message, reason=reason, **values)
