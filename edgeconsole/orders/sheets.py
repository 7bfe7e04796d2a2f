"""Filing purchases from a CSV file as Excel and LibreOffice save it: all of its rows, or none."""

import csv
import io
from collections import Counter
from itertools import islice, zip_longest

import msgspec
from msgspec import Struct

from edgeconsole import ids, validation
from edgeconsole.authority import access, audit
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
    sheet = _read(text)
    if not again:
        with store.read():
            _compare_with_filed(store, sheet, _digests(store, sheet))
    return sheet


def apply(store: Store, caller: Caller, text: str, *, again: bool = False) -> Imported:
    sheet = _read(text)
    digests = _digests(store, sheet)
    with access.change(store, caller, "order.file", executions.ROLE_CHANGED):
        if not again:
            _compare_with_filed(store, sheet, digests)
        if sheet.problems:
            raise _refusal(f"nothing was filed: {describe(sheet.problems[0])}", "sheet_problems")
        new = [row for row in sheet.rows if not row.already_filed]
        if not new:
            return Imported([], len(sheet.rows))
        filed, sheet_id = purchases.insert_all(store, caller, [row.purchase for row in new]), ids.new_uuid()
        store.db.executemany(
            "INSERT INTO sheet_rows (purchase_id, sheet_id, row_digest) VALUES (?, ?, ?)",
            ((purchase_id, sheet_id, digests[row.row]) for purchase_id, row in zip(filed, new, strict=True)),
        )
        audit.record(store, caller, "order.file", filed[0], f"the first of {len(filed)} from one sheet")
    return Imported(filed, len(sheet.rows) - len(filed))


def describe(problem: Problem) -> str:
    return f"row {problem.row}, column {problem.column}: {problem.message}"


def _digests(store: Store, sheet: Preview) -> dict[int, str]:
    """By row number. Half of a digest tells rows apart as well, and keeps their index small."""
    return {
        row.row: store.digest("sheet row", validation.canonical_json(row.purchase))[:32] for row in sheet.rows
    }


def _compare_with_filed(store: Store, sheet: Preview, digests: dict[int, str]) -> None:
    found = store.rows(
        "SELECT row_digest FROM sheet_rows WHERE row_digest IN (SELECT value FROM json_each(?))",
        msgspec.json.encode(list(digests.values())).decode(),
    )
    # A sheet may want the same thing twice, so equal rows are counted.
    unmatched = Counter(digest for (digest,) in found)
    for row in sheet.rows:
        if unmatched.get(digests[row.row]):
            unmatched[digests[row.row]] -= 1
            row.already_filed = True
    edited = _edited(store, sheet.rows, set(digests.values()))
    sheet.problems = sorted(sheet.problems + edited, key=lambda each: each.row)


def _edited(store: Store, rows: list[Row], in_sheet: set[str]) -> list[Problem]:
    """New rows that are corrections of filed ones, by reference and product. Filing them would buy twice."""
    new = [row for row in rows if row.purchase.reference and not row.already_filed]
    if not new:
        return []
    # Once the go-ahead is given, a cancel no longer means that there is no order.
    earlier = store.rows(
        "SELECT r.row_digest, p.reference, p.title, p.sku"
        " FROM purchases p CROSS JOIN sheet_rows r ON r.purchase_id = p.id"
        " WHERE p.reference IN (SELECT value FROM json_each(?))"
        " AND p.status NOT IN ('NO_MATCH', 'FAILED', 'CANCELED')"
        " AND NOT (p.cancel_requested AND p.status IN ('RUNNING', 'WAITING_CONFIRMATION'))",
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
    # Neither a file's line ends nor the spaces of text pasted from a web page make a row a new one.
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\xa0", " ")
    separator, header_row = _find_header(text)
    records = _records(text, separator)
    header = records[header_row - 1]
    names = [_column_name(cell) for cell in header]
    ignored = [cell.strip() for cell, name in zip(header, names, strict=True) if name and name not in COLUMNS]
    _check_header(names, ignored, header_row)
    body = [
        (number, cells)
        for number, cells in enumerate(records, 1)
        if number > header_row and any(map(str.strip, cells)) and not _repeats_header(cells, names)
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


def _repeats_header(cells: list[str], names: list[str]) -> bool:
    return _column_name(cells[0]) == names[0] and list(map(_column_name, cells)) == names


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
    given = zip_longest(names, cells, fillvalue="")
    typed = {name: books.unguard(cell) for name, cell in given if name in COLUMNS}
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
