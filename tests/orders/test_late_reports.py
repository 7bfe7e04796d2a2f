"""A device's result that comes after a person, or a restore, has had the last word."""

import pytest

from edgeconsole.orders import executions
from tests.orders.actors import DAY

ORDERED, NOT_ORDERED = {}, {"outcome": "FAILED", "order_reference": None}


@pytest.mark.parametrize(
    ("found", "report", "status"),
    [
        (None, ORDERED, "MANUAL_REQUIRED"),
        ("B-2", ORDERED, "MANUAL_REQUIRED"),
        ("A-1", NOT_ORDERED, "MANUAL_REQUIRED"),
        ("A-1", ORDERED, "SUCCEEDED"),
        (None, NOT_ORDERED, "FAILED"),
    ],
)
def test_a_late_report_is_kept_once_and_one_that_differs_needs_a_person(
    site, deal, pass_time, found, report, status
):
    deal.reach("EXECUTING")
    pass_time(DAY)
    deal.resolve(found)

    reply = deal.result(**report)

    assert reply.refusal == ((409, "result_conflict") if status == "MANUAL_REQUIRED" else (200, None))
    kept = deal.detail["events"][-1]
    assert (deal.status, kept["type"]) == (status, "LATE_REPORT")
    assert kept["data"]["order_reference"] == report.get("order_reference", "A-1")
    before = site.contents()
    assert (deal.result(**report).status, site.contents()) == (reply.status, before)


def test_a_disputed_order_is_resolved_again_at_the_price_of_its_go_ahead(site, deal, pass_time):
    deal.reach("ACKNOWLEDGED").begin(unit_price_minor=449)
    pass_time(DAY)
    deal.resolve(None)
    seen = deal.detail["task"]["version"]
    deal.result()
    assert site.refusal(lambda: deal.resolve(None, expected_task_version=seen)) == (409, "stale_version")

    assert deal.resolve("A-1")["ordered_unit_price_minor"] == 449
    assert deal.result().status == 200


def test_an_order_that_a_restored_backup_knew_nothing_of_is_kept(site, deal):
    deal.reach("GRANTED")
    executions.end_all_after_restore(site.store)

    assert deal.result().refusal == (409, "result_conflict")

    assert deal.detail["events"][-1]["data"]["order_reference"] == "A-1"
    assert deal.resolve("A-1", unit_price="9,50")["ordered_unit_price_minor"] == 950
