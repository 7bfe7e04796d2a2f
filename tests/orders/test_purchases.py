import re

import pytest

from edgeconsole.orders import overview
from tests.orders.actors import WANTED, Deal, new_id


def test_a_filed_purchase_is_pending_at_version_one(admin):
    purchase = admin.file(description="For the rack")

    assert purchase.items() >= (WANTED | {"status": "PENDING", "version": 1}).items()
    assert purchase["cancel_requested"] is False
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", purchase["created_at"])
    detail = admin.get(f"/{purchase['id']}").json
    assert (detail["task"], detail["execution"]) == (purchase, None)
    assert (detail["can_authorize"], detail["blocked_reason"]) == (False, "task_not_waiting")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("title", ""),
        ("title", "  "),
        ("title", "x" * 1025),
        ("sku", "a\0b"),
        ("quantity", 0),
        ("quantity", 1.5),
        ("quantity", True),
        ("quantity", 10_001),
        ("currency", "usd"),
        ("currency", "USD\n"),
        ("max_total_minor", -1),
        ("max_total_minor", 2**63),
        ("status", "SUCCEEDED"),
    ],
)
def test_a_bad_purchase_is_refused_by_its_field(site, admin, field, value):
    assert site.refusal(lambda: admin.post("", WANTED | {field: value})) == (400, "invalid_request")
    assert admin.post("", WANTED | {field: value})["field"] == field


@pytest.mark.parametrize("body", [None, b"{", b"[]", b"\xff", b'{"title": "\\ud800"}', b"[" * 20_000])
def test_a_body_that_is_no_json_object_is_refused(site, admin, body):
    assert site.refusal(lambda: admin.post("", body)) == (400, "invalid_request")


def test_filing_twice_with_one_key_makes_one_purchase(admin):
    replies = [admin.post("", WANTED, key="k") for _ in range(2)]

    assert replies[0].content == replies[1].content
    assert len(admin.get()["tasks"]) == 1


@pytest.mark.parametrize(
    ("key", "code"),
    [(None, "idempotency_key_required"), *((bad, "invalid_request") for bad in ("k" * 129, "a b", "é"))],
)
def test_a_write_needs_a_well_formed_idempotency_key(site, deal, key, code):
    for path, body in (("", WANTED), (f"/{deal.id}/cancel", None)):
        assert site.refusal(lambda p=path, b=body: deal.admin.post(p, b, **{"idempotency-key": key})) == (
            400,
            code,
        )


@pytest.mark.parametrize(
    ("role", "files", "reviews"),
    [("viewer", 403, 403), ("operator", 201, 403), ("reviewer", 201, 201), ("owner", 201, 201)],
)
def test_roles_decide_who_files_and_who_authorizes(site, deal, role, files, reviews):
    deal.reach("WAITING").admin = site.admin(role)

    assert deal.detail["blocked_reason"] == ("forbidden" if reviews == 403 else None)
    assert deal.admin.post("", WANTED).status == files
    assert deal.authorize().status == reviews
    assert len(deal.statuses) == (reviews == 201)


@pytest.mark.parametrize("header", [{"origin": "https://other.invalid"}, {"sec-fetch-site": "cross-site"}])
def test_another_sites_page_cannot_file(site, admin, header):
    assert site.refusal(lambda: admin.post("", WANTED, **header)) == (403, "forbidden")


def test_the_list_pages_newest_first_and_filters_by_status(admin, robot):
    granted = Deal(admin, robot).reach("GRANTED")
    pending = [admin.file()["id"] for _ in range(4)][::-1]

    first = admin.get("?limit=3")
    second = admin.get(f"?limit=2&cursor={first['next_cursor']}")

    assert [task["id"] for task in first["tasks"] + second["tasks"]] == [*pending, granted.id]
    assert [task["authorized"] for task in second["tasks"]] == [False, True]
    assert second["next_cursor"] is None
    assert [task["id"] for task in admin.get("?status=PENDING")["tasks"]] == pending


@pytest.mark.parametrize("query", ["status=LOST", "limit=0", "limit=101", "cursor=nothing", "page=2"])
def test_a_bad_query_is_refused(admin, query):
    assert admin.get(f"?{query}").refusal == (400, "invalid_request")


def test_an_unknown_purchase_is_not_found(site, admin):
    assert admin.get(f"/{new_id()}").refusal == admin.get("/%20").refusal == (404, "not_found")
    assert site.refusal(lambda: admin.post(f"/{new_id()}/cancel")) == (404, "not_found")


def test_the_reason_table_is_served(admin):
    table = admin.get("/api/v1/reason-codes").json

    assert (table["reason_schema_version"], table["selection"][0]) == (1, "SELECTED_BEST_MATCH")
    assert table["price_codes"] == ["SELECTED_BEST_PRICE", "PRICE_ACCEPTABLE", "PRICE_TOO_HIGH"]


def test_a_pending_purchase_is_cancelled_at_once(site, deal):
    assert deal.admin.post(f"/{deal.id}/cancel", {})["status"] == "CANCELED"
    assert deal.robot.post("/claims").status == 204
    assert site.refusal(deal.cancel) == (409, "task_ended")


@pytest.mark.parametrize("step", ["RUNNING", "WAITING", "GRANTED", "DELIVERED", "ACKNOWLEDGED"])
def test_a_cancel_revokes_and_tells_the_device_to_stop(deal, step):
    asked = deal.reach(step).cancel().json

    assert asked["cancel_requested"] is True
    assert deal.cancel().json == asked
    assert deal.statuses == ([] if step in ("RUNNING", "WAITING") else ["REVOKED"])
    assert deal.claim()["directive"] == "STOP"
    assert deal.on_execution("finish", {"outcome": "CANCELED"})["task"]["status"] == "CANCELED"


def test_neither_cancel_nor_revoke_takes_back_a_go_ahead(site, deal):
    deal.reach("EXECUTING").cancel()

    assert site.refusal(deal.revoke) == (409, "authorization_used")
    assert deal.claim()["directive"] == "REPORT"
    assert deal.result()["task_status"] == "SUCCEEDED"


@pytest.mark.parametrize(("search_again", "status"), [(True, "PENDING"), (False, "NO_MATCH")])
def test_rejecting_all_records_a_review_and_ends_the_execution(deal, search_again, status):
    reply = deal.reach("WAITING").reject(search_again=search_again)

    assert reply["task_status"] == deal.status == status
    assert [item["label"] for item in deal.detail["reviews"][0]["items"]] == ["REJECT"] * 4
    assert deal.on_execution("heartbeat")["directive"] == "STOP"
    assert deal.robot.post("/claims").status == (201 if search_again else 204)


def test_a_rejection_is_checked_like_an_authorization(site, deal):
    deal.reach("WAITING")
    assert site.refusal(lambda: deal.reject(expected_task_version=2)) == (409, "stale_version")
    assert site.refusal(lambda: deal.reject(reject_reason_code="OTHER")) == (422, "invalid_reason")
    deal.reach("GRANTED")
    assert site.refusal(deal.reject) == (409, "authorization_exists")


@pytest.mark.parametrize(("reference", "status"), [("A-7", "SUCCEEDED"), (None, "FAILED")])
def test_only_a_purchase_that_needs_a_person_is_resolved_by_hand(site, deal, reference, status):
    def resolve():
        return deal.admin.post(f"/{deal.id}/resolve", {"order_reference": reference, "note": "Checked"})

    assert site.refusal(resolve) == (409, "task_not_manual")
    deal.reach("RUNNING").on_execution("finish", {"outcome": "MANUAL_REQUIRED"})

    assert resolve().json.items() >= {"status": status, "order_reference": reference}.items()
    assert site.refusal(resolve) == (409, "task_not_manual")


def test_the_detail_says_when_no_candidate_can_be_chosen(admin, robot):
    detail = Deal(admin, robot, max_total_minor=1999).reach("WAITING").detail
    assert (detail["can_authorize"], detail["blocked_reason"]) == (False, "over_budget")


def test_only_purchases_that_need_a_reviewer_count_as_waiting(site, admin, robot):
    Deal(admin, robot).reach("WAITING")
    cancelled, granted = [Deal(admin, robot).reach("WAITING") for _ in range(2)]
    assert overview.waiting_count(site.store) == 3
    cancelled.cancel()
    granted.authorize()
    assert overview.waiting_count(site.store) == 1
