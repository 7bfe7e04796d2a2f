"""The events that tell a person about a purchase, and when they are due."""

from contextlib import closing

import msgspec
import pytest

from edgeconsole import clock
from edgeconsole.store import events
from tests.alerts.receiver import Receiver
from tests.orders import stages
from tests.orders.actors import DAY, MINUTE, Deal
from tests.support.waiting import wait_until

HOUR = 60 * MINUTE


def take_due(site):
    with site.store.write():
        due = events.due(site.store, clock.now_ms())
        events.drop_due(site.store, clock.now_ms())
    return [msgspec.json.decode(encoded, type=events.Event) for _, _, encoded in due]


def names(site):
    return [event.name for event in take_due(site)]


def claim_next(admin, robot):
    return Deal(admin, robot, filed=robot.post("/claims")["task"]).reach("RUNNING")


@pytest.mark.parametrize(
    ("step", "happenings", "expected"),
    [
        ("RUNNING", "NO_MATCH", ["order.no_match"]),
        ("RUNNING", "FAILED", ["order.failed"]),
        ("RUNNING", "MANUAL_REQUIRED", ["order.needs_person"]),
        ("WAITING", "cancel CANCELED", []),
        ("WAITING", "reject_for_good", []),
        ("EXECUTING", "no_order", ["order.failed"]),
        ("EXECUTING", "result", []),
        ("EXECUTING", "expire not_found result", ["order.late_report"]),
    ],
)
def test_an_ending_that_nobody_chose_is_told_once_and_names_the_product(
    site, deal, pass_time, step, happenings, expected
):
    deal.reach(step)
    take_due(site)

    stages.let_happen(deal, happenings)

    pass_time(2 * DAY)
    told = take_due(site)
    assert [event.name for event in told] == expected
    assert all((event.facts["ORDER_ID"], event.facts["TITLE"]) == (deal.id, "Cable") for event in told)


def test_a_review_is_called_for_once_and_again_before_its_deadline(site, deal, pass_time):
    deal.reach("WAITING").propose()
    assert names(site) == ["order.waiting"]
    pass_time(21 * HOUR)
    assert names(site) == []

    pass_time(HOUR)

    (reminder,) = take_due(site)
    assert (reminder.name, int(reminder.facts["DEADLINE_MS"])) == (
        "order.deadline",
        clock.now_ms() + 2 * HOUR,
    )


def test_no_reminder_comes_for_an_authorization_that_the_device_has_not_collected(site, deal, pass_time):
    deal.reach("GRANTED")
    take_due(site)

    pass_time(23 * HOUR)

    assert names(site) == []


def test_an_authorization_ends_the_reminder_and_a_changed_offer_brings_it_back(site, admin, pass_time):
    _, changed = (Deal(admin, site.robot(name)).reach("ACKNOWLEDGED") for name in "ab")
    take_due(site)

    changed.begin(unit_price_minor=1200)

    pass_time(DAY)
    told = [(event.name, event.facts["ORDER_ID"]) for event in take_due(site)]
    assert told == [("order.waiting", changed.id), ("order.deadline", changed.id)]


def test_a_device_that_goes_silent_while_ordering_is_told_of_with_nobody_looking(site, deal, pass_time):
    deal.reach("EXECUTING")
    take_due(site)
    pass_time(20 * MINUTE)
    deal.on_execution("heartbeat")
    pass_time(30 * MINUTE - 1)
    assert names(site) == []

    pass_time(1)

    assert deal.status == "MANUAL_REQUIRED"
    assert names(site) == ["order.needs_person"]


@pytest.fixture
def sheet(admin):
    admin.post("/import", {"csv": "title,sku,currency\nA,a,USD\nB,b,USD\nC,c,USD\nD,d,USD\n"})


def test_the_results_of_a_sheet_are_told_together_when_its_last_search_ends(
    site, admin, robot, sheet, pass_time
):
    claim_next(admin, robot).propose()
    claim_next(admin, robot).on_execution("finish", {"outcome": "NO_MATCH"})
    reviewed = claim_next(admin, robot)
    reviewed.propose()
    reviewed.reject(search_again=False)
    pass_time(10 * MINUTE)
    assert names(site) == []

    claim_next(admin, robot).propose()

    told = sorted((event.facts["TITLE"], event.name) for event in take_due(site))
    assert told == [("A", "order.waiting"), ("B", "order.no_match"), ("D", "order.waiting")]
    pass_time(HOUR)
    assert names(site) == []


def test_they_wait_no_longer_than_a_quarter_of_an_hour_and_are_not_told_twice(
    site, admin, robot, sheet, pass_time
):
    for minutes in (10, 5):
        claim_next(admin, robot).propose()
        pass_time(minutes * MINUTE)

    assert [event.facts["TITLE"] for event in take_due(site)] == ["A", "B"]

    for _ in range(2):
        claim_next(admin, robot).propose()
    assert [event.facts["TITLE"] for event in take_due(site)] == ["C", "D"]


def test_a_sheet_becomes_one_message_that_names_its_products(box, served):
    admin, robot = served.admin(), served.robot()
    with closing(Receiver()) as receiver:
        box.cli("notify", "add", "webhook", input=f"{receiver.url}\n")
        admin.post("/import", {"csv": "title,sku,currency\nFuse,a,USD\nFan,b,USD\nRelay,c,USD\n"})
        earlier = len(receiver.messages)

        for _ in range(3):
            claim_next(admin, robot).propose()

        wait_until(lambda: len(receiver.messages) > earlier)
        assert all(title in receiver.bodies()[earlier]["message"] for title in ("Fuse", "Fan", "Relay"))
