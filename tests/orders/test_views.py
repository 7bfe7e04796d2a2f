"""What the server says of a purchase, and how purchases are found."""

from pathlib import Path
from urllib.parse import quote

import pytest

from edgeconsole.orders import overview
from edgeconsole.orders.stages import SENTENCES
from tests.orders import stages
from tests.orders.actors import Deal


@pytest.mark.parametrize(("stage", "step", "happenings"), stages.CASES)
def test_each_state_cancel_and_ending_has_its_stage(site, admin, robot, stage, step, happenings):
    deal = Deal(admin, robot).reach(step)
    stages.let_happen(deal, happenings)
    needing = [purchase_id for purchase_id, _, _ in overview.needing_a_person(site.store)]

    summary = deal.detail["summary"]

    assert (summary["stage"], admin.get()["tasks"][0]["stage"]) == (stage, stage)
    need = {
        "review": "review",
        "offer_changed": "review",
        "needs_person": "person",
        "disputed": "person",
    }.get(stage)
    listed_under = [each for each in ("review", "person", "nothing") if admin.get(f"?needs={each}")["tasks"]]
    assert listed_under == [need or "nothing"]
    assert needing == ([deal.id] if need == "person" else [])
    assert (summary["ordered_total_minor"] is not None) == stage.startswith("ordered")


def test_every_stage_is_tried_and_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "orders.md").read_text()

    assert {stage for stage, _, _ in stages.CASES} == set(SENTENCES)
    assert [stage for stage, sentence in SENTENCES.items() if f"| {sentence} |" not in manual] == []


def test_purchases_that_wait_are_found_behind_newer_authorized_ones(admin, robot):
    waiting = [Deal(admin, robot).reach("WAITING").id for _ in range(3)]
    for deal in [Deal(admin, robot).reach("WAITING") for _ in range(3)]:
        deal.authorize()

    first = admin.get("?needs=review&limit=2")
    second = admin.get(f"?needs=review&limit=2&cursor={first['next_cursor']}")

    assert [task["id"] for task in first["tasks"] + second["tasks"]] == waiting[::-1]
    assert first["tasks"][0]["deadline"] == admin.get(f"/{waiting[-1]}")["execution"]["expires_at"]


@pytest.mark.parametrize(
    ("search", "titles"),
    [
        ("KÜHL", ["Kühler"]),
        ("po-7", ["Fuse [5*]"]),
        ("[5*]", ["Fuse [5*]"]),
        ("网线", ["六类网线"]),
        ("?", []),
        ("%", []),
    ],
)
def test_a_search_ignores_case_and_has_no_wildcards(admin, search, titles):
    admin.file(title="Kühler")
    admin.file(title="Fuse [5*]", reference="PO-7")
    admin.file(title="六类网线")

    for more in ("", "&status=PENDING"):
        assert [task["title"] for task in admin.get(f"?search={quote(search)}{more}")["tasks"]] == titles


def test_a_risen_price_is_shown_and_only_that_price_can_be_accepted(site, deal):
    deal.reach("ACKNOWLEDGED").begin(unit_price_minor=1200)

    (change,) = deal.detail["offer_changes"]

    assert (change["candidate_key"], change["changed"], change["seen"]) == (
        deal.keys[0],
        "unit_price_minor",
        1200,
    )
    for choice in (deal.choice(0, new_unit_price_minor=1300), deal.choice(1, new_unit_price_minor=1200)):
        assert site.refusal(lambda choice=choice: deal.authorize(choice)) == (409, "stale_price")
    assert deal.authorize(deal.choice(new_unit_price_minor=1200))["authorization"]["total_minor"] == 2400


def test_a_risen_price_must_fit_the_budget(site, deal):
    deal.reach("ACKNOWLEDGED").begin(unit_price_minor=2501)
    choice = deal.choice(new_unit_price_minor=2501)

    assert site.refusal(lambda: deal.authorize(choice)) == (422, "over_budget")


def test_a_risen_price_still_counts_after_another_change(deal):
    deal.reach("ACKNOWLEDGED").begin(unit_price_minor=1200)
    deal.authorize(deal.choice(new_unit_price_minor=1200))
    deal.collect()
    deal.acknowledge()

    deal.begin(quantity=1)

    changes = [(change["changed"], change["seen"]) for change in deal.detail["offer_changes"]]
    assert changes == [("unit_price_minor", 1200), ("quantity", 1)]


def test_a_status_that_cannot_have_the_need_is_not_walked_through(site, admin):
    admin.post("/import", {"csv": "title,sku,currency\n" + "A,a,USD\n" * 50})
    rows_read = []
    site.store.db.row_trace = lambda _, row: rows_read.append(row) or row

    assert admin.get("?status=PENDING&needs=person")["tasks"] == []
    assert len(rows_read) < 10
