import json

import pytest

from tests.orders.actors import DAY, Deal, new_id, sha256


@pytest.fixture
def deal(deal):
    return deal.reach("WAITING")


def short_form(deal, **changes):
    body = {name: value for name, value in deal.choice().items() if name != "items"}
    codes = {"accept_reason_codes": ["IMAGE_MATCH", "SKU_MATCH"], "reject_reason_code": "SKU_MISMATCH"}
    return body | codes | changes


def with_item(deal, index, **changes):
    body = deal.choice()
    body["items"][index] |= changes
    return body


def test_the_authorization_is_the_servers_own_snapshot(deal):
    reply = deal.authorize(deal.choice(1))

    detail, review = deal.detail, reply["review"]
    assert (reply.status, reply["task_version"]) == (201, 4)
    assert reply["authorization"] == {
        "id": reply["authorization"]["id"],
        "task_id": deal.id,
        "execution_id": deal.execution_id,
        "device_id": deal.robot.id,
        "version": 1,
        "status": "PENDING_DELIVERY",
        "task_content_sha256": deal.filed["content_sha256"],
        "candidate_key": deal.keys[1],
        "review_id": review["id"],
        "review_version": 1,
        "original_sku": "2 m, blue",
        "quantity": 2,
        "candidate_sku": "variant b",
        "unit_price_minor": 2500,
        "total_minor": 5000,
        "currency": "USD",
        "fingerprints": deal.batch()["candidates"][1]["fingerprints"],
        "scope": "CREATE_UNPAID_ORDER",
        "created_by": "admin",
        "created_at": review["created_at"],
        "expires_at": detail["execution"]["expires_at"],
        "supersedes_authorization_id": None,
        "attempt_id": None,
    }
    assert (detail["order_authorizations"], detail["reviews"]) == ([reply["authorization"]], [review])
    assert detail["task"]["status"] == "WAITING_CONFIRMATION"


def test_keys_are_mapped_back_to_ordinals_whatever_the_order_of_items(deal):
    body = deal.choice(1)
    body["items"].reverse()

    items = deal.authorize(body)["review"]["items"]

    assert [(item["ordinal"], item["candidate_key"]) for item in items] == list(enumerate(deal.keys, 1))
    assert [item["label"] for item in items] == ["REJECT", "ACCEPT", "REJECT", "REJECT"]


def test_the_event_and_the_audit_entry_hold_no_page_text(site, deal):
    granted = deal.authorize()["authorization"]

    event = deal.detail["events"][-1]
    assert (event["type"], event["actor"]) == ("ORDER_AUTHORIZATION_CREATED", "admin")
    assert event["data"] == {
        "authorization_id": granted["id"],
        "authorization_version": 1,
        "candidate_key_prefix": deal.keys[0][:8],
    }
    entries = site.store.rows("SELECT user, subject, detail FROM audit WHERE action = 'order.authorize'")
    assert entries == [("admin", deal.id, f"authorization {granted['id']}")]


def test_a_change_of_mind_supersedes_and_overwrites_nothing(deal):
    first = deal.authorize().json
    old_id = first["authorization"]["id"]

    second = deal.authorize(deal.choice(1, supersedes_authorization_id=old_id)).json

    new = second["authorization"]
    assert (new["version"], new["review_version"], new["supersedes_authorization_id"]) == (2, 2, old_id)
    assert deal.detail["order_authorizations"] == [first["authorization"] | {"status": "SUPERSEDED"}, new]
    assert deal.detail["reviews"] == [first["review"], second["review"]]
    assert deal.events[3:] == ["ORDER_AUTHORIZATION_CREATED"] * 2


def test_the_short_form_expands_to_one_item_for_each_candidate(deal):
    reply = deal.authorize(short_form(deal, reject_reason_code="OTHER", note="too short"), route="/form")

    reasons = [(i["primary_reason_code"], i["reason_codes"], i["note"]) for i in reply["review"]["items"]]
    assert (
        reasons
        == [("IMAGE_MATCH", ["IMAGE_MATCH", "SKU_MATCH"], "")] + [("OTHER", ["OTHER"], "too short")] * 3
    )


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"accept_reason_codes": []}, "invalid_reason"),
        ({"accept_reason_codes": ["SKU_MISMATCH"]}, "invalid_reason"),
        ({"reject_reason_code": None}, "invalid_reason"),
        ({"reject_reason_code": "OTHER"}, "invalid_reason"),
        ({"candidate_key": "0" * 64}, "unknown_candidate"),
    ],
)
def test_the_short_form_is_held_to_the_same_rules(site, deal, changes, code):
    assert site.refusal(lambda: deal.authorize(short_form(deal, **changes), route="/form")) == (422, code)


def test_the_short_form_needs_no_reject_reason_for_a_single_candidate_but_checks_one(site, deal):
    lone = Deal(deal.admin, deal.robot).reach("RUNNING")
    batch = lone.batch()
    lone.keys = lone.on_execution("candidates", batch | {"candidates": batch["candidates"][:1]})[
        "candidate_keys"
    ]
    wrong = short_form(lone, reject_reason_code="UGLY")

    assert site.refusal(lambda: lone.authorize(wrong, route="/form")) == (422, "invalid_reason")
    assert lone.authorize(short_form(lone, reject_reason_code=None), route="/form").status == 201


def test_refusals_come_in_the_documented_order(site, deal):
    """The request starts with every fault at once, and loses one at each step."""
    active_id = deal.authorize()["authorization"]["id"]
    good = deal.choice(1, supersedes_authorization_id=active_id)
    dear, incomplete = deal.choice(3), deal.choice(2)
    body = good | {
        "task_content_sha256": sha256("old"),
        "expected_task_version": 3,
        "supersedes_authorization_id": None,
        "candidate_key": "forged",
        "items": incomplete["items"][1:],
        "reason_schema_version": 2,
    }
    for refusal, repair in [
        ((409, "stale_content"), {"task_content_sha256": good["task_content_sha256"]}),
        ((409, "stale_version"), {"expected_task_version": 4}),
        ((409, "authorization_exists"), {"supersedes_authorization_id": new_id()}),
        ((409, "stale_supersedes"), {"supersedes_authorization_id": active_id}),
        ((422, "unknown_candidate"), {"candidate_key": deal.keys[2]}),
        ((422, "incomplete_review"), {"items": incomplete["items"]}),
        ((422, "incomplete_identity"), {"candidate_key": deal.keys[3], "items": dear["items"]}),
        ((422, "invalid_reason"), {"reason_schema_version": 1}),
        ((422, "over_budget"), good),
    ]:
        assert site.refusal(lambda body=body: deal.authorize(body)) == refusal
        body |= repair
    assert deal.authorize(body).status == 201


def test_the_state_of_the_purchase_is_refused_before_the_request_is_judged(site, deal, pass_time):
    faulty = deal.choice(task_content_sha256=sha256("old"), expected_task_version=1, items=[])
    deal.reject()
    assert site.refusal(lambda: deal.authorize(faulty)) == (409, "task_not_waiting")
    deal.claim()
    deal.cancel()
    assert site.refusal(lambda: deal.authorize(faulty)) == (409, "stale_execution")
    faulty["execution_id"] = deal.execution_id
    assert site.refusal(lambda: deal.authorize(faulty)) == (409, "cancel_requested")
    pass_time(DAY)
    assert deal.authorize(faulty).refusal == (409, "execution_expired")
    assert site.refusal(lambda: deal.authorize(faulty)) == (409, "execution_expired")


def test_a_collected_authorization_is_locked_until_it_is_revoked(site, deal):
    deal.reach("DELIVERED")
    body = deal.choice(1, supersedes_authorization_id=deal.granted["id"])

    assert site.refusal(lambda: deal.authorize(body | {"candidate_key": "x"})) == (
        409,
        "authorization_locked",
    )
    assert (deal.detail["can_authorize"], deal.detail["blocked_reason"]) == (False, "authorization_locked")
    assert deal.revoke()["authorization"]["status"] == "REVOKED"
    assert site.refusal(deal.revoke) == (409, "authorization_ended")
    body["expected_task_version"] += 1
    assert site.refusal(lambda: deal.authorize(body)) == (409, "stale_supersedes")
    assert deal.authorize(deal.choice(1))["authorization"]["version"] == 2


def test_what_belongs_to_another_purchase_means_nothing_here(site, deal):
    other = Deal(deal.admin, deal.robot).reach("GRANTED")
    foreign_key = with_item(deal, 0, candidate_key=other.keys[0]) | {"candidate_key": other.keys[0]}
    foreign_revoke = f"/{deal.id}/order-authorizations/{other.granted['id']}/revoke"

    assert site.refusal(lambda: deal.authorize(foreign_key)) == (422, "unknown_candidate")
    assert site.refusal(lambda: deal.authorize(deal.choice(execution_id=other.execution_id))) == (
        404,
        "not_found",
    )
    assert site.refusal(lambda: deal.admin.post(foreign_revoke)) == (404, "not_found")


def test_a_key_of_an_earlier_execution_is_unknown_although_the_candidate_is_the_same(site, deal):
    earlier = deal.choice()
    deal.reject()
    deal.claim()
    deal.propose()

    body = deal.choice(candidate_key=earlier["candidate_key"], items=earlier["items"])

    assert site.refusal(lambda: deal.authorize(body)) == (422, "unknown_candidate")
    assert [seen["candidate_key"] for seen in deal.detail["observations"]] == deal.keys
    assert deal.detail["earlier_observations"][0]["candidate_key"] == earlier["candidate_key"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda items: [],
        lambda items: items[:-1],
        lambda items: [*items, items[-1]],
        lambda items: [*items[:-1], items[1]],
        lambda items: [item | {"label": "ACCEPT"} for item in items],
        lambda items: [item | {"label": "REJECT"} for item in items],
        lambda items: [items[0] | {"label": "REJECT"}, items[1] | {"label": "ACCEPT"}, *items[2:]],
    ],
)
def test_a_review_must_judge_each_candidate_once_and_accept_only_the_chosen_one(site, deal, spoil):
    body = deal.choice(items=spoil(deal.choice()["items"]))
    assert site.refusal(lambda: deal.authorize(body)) == (422, "incomplete_review")


@pytest.mark.parametrize(
    ("index", "changes"),
    [
        (None, {"reason_schema_version": 0}),
        (None, {"primary_reason_code": "SKU_MATCH"}),
        (None, {"primary_reason_code": "OTHER", "note": " \n"}),
        (0, {"reason_codes": ["SKU_MATCH", "LOOKS_NICE"]}),
        (0, {"reason_codes": ["SKU_MATCH", "OUT_OF_STOCK"]}),
        (1, {"reason_codes": ["NOT_BEST_MATCH", "SKU_MATCH"]}),
        (0, {"reason_codes": ["IMAGE_MATCH"]}),
        (0, {"reason_codes": []}),
        (0, {"reason_codes": ["SKU_MATCH", "SKU_MATCH"]}),
        (1, {"reason_codes": ["NOT_BEST_MATCH", "OTHER"]}),
    ],
)
def test_a_bad_reason_is_refused(site, deal, index, changes):
    body = deal.choice(**changes) if index is None else with_item(deal, index, **changes)
    assert site.refusal(lambda: deal.authorize(body)) == (422, "invalid_reason")


def test_a_price_reason_needs_a_budget(site, deal):
    def priced(which):
        return [
            which.choice(primary_reason_code="SELECTED_BEST_PRICE"),
            with_item(which, 0, reason_codes=["SKU_MATCH", "PRICE_ACCEPTABLE"]),
            with_item(which, 1, reason_codes=["NOT_BEST_MATCH", "PRICE_TOO_HIGH"]),
        ]

    unlimited = Deal(deal.admin, deal.robot, max_total_minor=None).reach("WAITING")
    for body in priced(unlimited):
        assert site.refusal(lambda body=body: unlimited.authorize(body)) == (422, "invalid_reason")
    assert unlimited.authorize(unlimited.choice(3)).status == 201
    assert deal.authorize(priced(deal)[0]).status == 201


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("quantity", 99),
        ("unit_price_minor", 1),
        ("ordinal", 1),
        ("url", "https://shop.invalid/a"),
        ("note", "字" * 501),
        ("note", "\x1b[2J"),
        ("expected_task_version", "3"),
        ("execution_id", "EXECUTION"),
    ],
)
def test_a_smuggled_or_misshapen_field_is_named(site, deal, field, value):
    body = deal.choice(**{field: value})
    assert site.refusal(lambda: deal.authorize(body)) == (400, "invalid_request")
    assert deal.authorize(body)["field"] == field


def test_a_note_is_counted_in_characters(deal):
    assert deal.authorize(deal.choice(note="😀" * 500))["review"]["note"] == "😀" * 500


def test_a_repeat_gets_the_first_reply_even_after_a_restart_and_later_changes(site, deal):
    body = deal.choice()
    first = deal.authorize(body, key="once")
    deal.revoke()
    site.restart()
    before = site.contents()

    again = deal.authorize(json.dumps(body, sort_keys=True, indent=3).encode(), key="once")

    assert (again.status, again.content) == (201, first.content)
    assert (first.headers["Idempotent-Replayed"], again.headers["Idempotent-Replayed"]) == (None, "true")
    assert site.contents() == before


def test_a_key_serves_one_request_of_one_user_and_a_refusal_does_not_use_it_up(site, deal):
    assert deal.authorize(deal.choice(2), key="k").refusal == (422, "incomplete_identity")
    body = deal.choice()
    assert deal.authorize(body, key="k").status == 201

    reused = (422, "idempotency_key_reused")
    assert site.refusal(lambda: deal.authorize(body | {"note": "x"}, key="k")) == reused
    assert site.refusal(lambda: deal.admin.post(f"/{deal.id}/cancel", key="k")) == reused
    assert site.admin("reviewer").post(f"/{deal.id}/cancel", key="k").status == 200
