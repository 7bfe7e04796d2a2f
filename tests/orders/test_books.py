import csv
import io
import os
import subprocess
import time
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest

from edgeconsole import clock
from edgeconsole.store import migrations
from tests.orders.actors import DAY, Deal

AWKWARD = [
    "=1+1",
    "+1",
    "-2+3",
    "@SUM(1)",
    "a;=1+1",
    "007",
    "1E5",
    "3/4",
    "1-2",
    "MAR-1",
    "2027-01-05",
    "12:30",
]
AWKWARD += ["1.50", "1,000", "5%", "$5", "TRUE", "2871039457120398471", '网线 "2 m", 蓝', "'quoted"]
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


def exported(admin, query=""):
    return list(csv.DictReader(io.StringIO(admin.get(f"/export{query}").content.decode("utf-8-sig"))))


def order_for_less(admin, robot, **wanted):
    deal = Deal(admin, robot, **wanted).reach("ACKNOWLEDGED")
    deal.begin(unit_price_minor=449)
    deal.result()
    return deal


def test_a_row_holds_what_was_ordered_beside_what_was_authorized(box, admin, robot):
    deal = order_for_less(admin, robot, reference="PO-1")
    admin.file(currency="JPY")

    ordered, waiting = exported(admin)

    assert ordered == ordered | {
        "id": deal.id,
        "unit_price": "4.49",
        "total": "8.98",
        "authorized_total": "20.00",
        "currency": "USD",
        "order_reference": "A-1",
        "reference": "PO-1",
        "reviewer": "admin",
        "device": "phone",
    }
    assert (waiting["total"], waiting["budget"], waiting["reviewer"]) == ("", "5000", "")
    assert [row["total"] for row in box.json("order", "export", "--status", "succeeded")] == ["8.98"]


@pytest.fixture
def shanghai():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CST-8")
        time.tzset()
        yield
    time.tzset()


def test_days_are_the_boxs_own_and_an_order_counts_on_the_day_it_was_made(admin, robot, pass_time, shanghai):
    pass_time(int(datetime(2027, 3, 31, 15, 59, tzinfo=UTC).timestamp() * 1000) - clock.now_ms())
    ordered, unordered = Deal(admin, robot).reach("ACKNOWLEDGED"), admin.file()
    pass_time(60_000)
    ordered.begin()
    pass_time(3 * DAY)
    ordered.result()

    def days(query):
        return [(row["date"], row["id"]) for row in exported(admin, query)]

    assert days("?to_date=2027-03-31") == [("2027-03-31", unordered["id"])]
    assert days("?from_date=2027-04-01&to_date=2027-04-01") == [("2027-04-01", ordered.id)]
    assert admin.get("/export?from_date=2027-04-02&to_date=2027-04-01").refusal == (400, "invalid_request")


def test_libreoffice_shows_text_as_text_and_amounts_as_numbers(box, admin, robot):
    order_for_less(admin, robot)
    for text in AWKWARD:
        admin.file(sku=text)
    (box.root / "books.csv").write_text(box.cli("order", "export").stdout)
    # Commas and semicolons both separate, and dates are looked for: the most that the import dialog can do.
    options = "--infilter=CSV:44/59,34,76,1,,1033,false,true"
    subprocess.run(
        ["soffice", "--headless", options, "--convert-to", "fods", "books.csv"],
        cwd=box.root,
        env=os.environ | {"HOME": str(box.root)},
        check=True,
        capture_output=True,
        timeout=300,
    )

    header, ordered, *rest = (
        [
            (cell.get(f"{OFFICE}value-type"), "".join(cell.itertext()).strip(), cell.get(f"{TABLE}formula"))
            for cell in row
            for _ in range(int(cell.get(f"{TABLE}number-columns-repeated", 1)))
        ]
        for row in ElementTree.parse(box.root / "books.fods").iter(f"{TABLE}table-row")
    )
    column = {name: index for index, (_, name, _) in enumerate(header)}
    assert ordered[column["total"]] == ("float", "8.98", None)
    assert ordered[column["date"]][0] == "date"
    for text, row in zip(AWKWARD, rest, strict=True):
        assert row[column["sku"]] in (("string", text, None), ("string", f"'{text}", None))


def test_an_export_imports_as_the_same_text(admin):
    for text in AWKWARD:
        admin.file(sku=text)

    rows = admin.post("/import/preview", {"csv": admin.get("/export").content.decode()})["rows"]

    assert [row["purchase"]["sku"] for row in rows] == AWKWARD


def test_purchases_of_the_older_format_get_their_price_and_time_from_their_events(site, admin, pass_time):
    reported = order_for_less(admin, site.robot("a"))
    silent, unstarted = (
        Deal(admin, site.robot("b")).reach("EXECUTING"),
        Deal(admin, site.robot("c")).reach("RUNNING"),
    )
    unstarted.on_execution("finish", {"outcome": "MANUAL_REQUIRED"})
    pass_time(DAY)
    for deal in (silent, unstarted):
        admin.post(f"/{deal.id}/resolve", {"order_reference": "B-1"})
    admin.file()
    before = exported(admin)

    migrations.migrate(site.store.db, 2)
    site.restart()

    assert exported(admin) == before
    assert {row["id"]: row["total"] for row in before if row["ordered_at"]} == {
        reported.id: "8.98",
        silent.id: "20.00",
        unstarted.id: "",
    }
