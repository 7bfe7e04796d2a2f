from pathlib import Path

import pytest

from edgeconsole.authority import access
from edgeconsole.orders import devices
from tests.orders.actors import PNG, Deal, new_id, sha256


def test_with_nothing_to_do_a_device_is_told_when_to_come_back_and_nothing_is_written(site, robot):
    before = site.store.db.total_changes()

    reply = robot.post("/claims")

    assert (reply.status, reply.headers["Retry-After"], reply.content) == (204, "300", b"")
    assert site.store.db.total_changes() == before


def test_a_claim_takes_the_oldest_purchase_and_a_repeat_gives_the_same_work(site, deal):
    later = deal.admin.file()

    first, again = deal.claim(), deal.claim()

    assert (first.status, again.status, first["directive"]) == (201, 200, "SEARCH")
    assert first.json == again.json
    assert site.robot("tablet").post("/claims")["task"]["id"] == later["id"]


def test_an_authorization_comes_before_a_stop_and_a_stop_before_a_search(admin, robot):
    _, to_stop, to_order = [Deal(admin, robot).reach("WAITING") for _ in range(3)]
    running = Deal(admin, robot).reach("RUNNING")
    to_stop.cancel()
    to_order.authorize()

    assert to_order.claim()["directive"] == "COLLECT"
    to_order.revoke()
    assert to_stop.claim()["directive"] == "STOP"
    to_stop.on_execution("finish", {"outcome": "CANCELED"})
    assert running.claim()["directive"] == "SEARCH"


def test_each_step_gives_its_directive_raises_the_version_by_one_and_is_safe_to_repeat(site, deal):
    for version, (step, repeat, directive, event) in enumerate(
        [
            ("RUNNING", deal.claim, "SEARCH", "TASK_CLAIMED"),
            ("WAITING", deal.propose, "WAIT", "CANDIDATES_READY"),
            ("GRANTED", deal.claim, "COLLECT", "ORDER_AUTHORIZATION_CREATED"),
            ("DELIVERED", deal.collect, "COLLECT", "ORDER_AUTHORIZATION_DELIVERED"),
            ("ACKNOWLEDGED", deal.acknowledge, "VERIFY", "ORDER_AUTHORIZATION_ACKNOWLEDGED"),
            ("EXECUTING", deal.begin, "REPORT", "ORDER_BEGUN"),
            ("CONSUMED", deal.result, "STOP", "ORDER_CREATED"),
        ],
        start=2,
    ):
        deal.reach(step)
        before = site.store.db.total_changes()
        assert repeat().status == 200
        work = deal.on_execution("heartbeat")
        assert site.store.db.total_changes() == before
        assert (work["directive"], work["task"]["version"]) == (directive, version)
        assert (len(deal.events), deal.events[-1]) == (version, event)
    assert (deal.status, deal.statuses) == ("SUCCEEDED", ["CONSUMED"])
    assert deal.detail["task"]["order_reference"] == "A-1"


def test_a_candidate_without_all_fingerprints_is_marked(deal):
    deal.reach("WAITING")

    assert [seen["identity_complete"] for seen in deal.detail["observations"]] == [True, True, False, True]


def test_an_empty_batch_changes_nothing(site, deal):
    batch = deal.reach("RUNNING").batch() | {"candidates": []}
    before = site.contents()

    reply = deal.on_execution("candidates", batch)

    assert reply.json == {"task_status": "RUNNING", "task_version": 2, "candidate_keys": []}
    assert site.contents() == before


def test_a_bad_batch_is_refused(site, deal):
    other = Deal(deal.reach("RUNNING").admin, site.robot("tablet")).reach("RUNNING")
    batch = deal.batch()

    def refusal(**changes):
        return site.refusal(lambda: deal.on_execution("candidates", batch | changes))

    first = batch["candidates"][0]
    assert refusal(task_content_sha256=other.filed["content_sha256"]) == (409, "stale_content")
    assert refusal(candidates=[first] * 6) == (400, "invalid_request")
    assert refusal(candidates=[first | {"unit_price_minor": -1}]) == (400, "invalid_request")
    assert refusal(candidates=[first | {"candidate_key": sha256("mine")}]) == (400, "invalid_request")
    assert refusal(candidates=other.batch()["candidates"]) == (422, "unknown_evidence")
    deal.propose()
    assert refusal(candidates=[first]) == (409, "candidates_already_saved")
    assert site.refusal(lambda: deal.on_execution("evidence", PNG)) == (409, "candidates_already_saved")


def test_identical_candidates_get_keys_of_their_own(deal):
    batch = deal.reach("RUNNING").batch()
    batch["candidates"] = batch["candidates"][:1] * 5
    assert len(set(deal.on_execution("candidates", batch)["candidate_keys"])) == 5


def test_candidates_are_refused_once_a_cancel_was_asked_for(site, deal):
    batch = deal.reach("RUNNING").batch()
    deal.cancel()
    assert site.refusal(lambda: deal.on_execution("candidates", batch)) == (409, "cancel_requested")


@pytest.mark.parametrize("outcome", ["NO_MATCH", "MANUAL_REQUIRED", "FAILED", "CANCELED"])
def test_a_device_finishes_once(site, deal, outcome):
    first = deal.reach("RUNNING").on_execution("finish", {"outcome": outcome, "note": "Why"})

    assert (first["task"]["status"], first["directive"]) == (outcome, "STOP")
    assert deal.on_execution("finish", {"outcome": outcome}).json == first.json
    other = {"outcome": "CANCELED" if outcome == "FAILED" else "FAILED"}
    assert site.refusal(lambda: deal.on_execution("finish", other)) == (409, "execution_ended")


def test_finishing_revokes_but_cannot_succeed_hide_candidates_or_follow_a_go_ahead(site, deal):
    def refusal(which, outcome):
        return site.refusal(lambda: which.on_execution("finish", {"outcome": outcome}))

    deal.reach("ACKNOWLEDGED")
    assert refusal(deal, "SUCCEEDED") == (400, "invalid_request")
    assert refusal(deal, "NO_MATCH") == (409, "candidates_already_saved")
    deal.on_execution("finish", {"outcome": "FAILED"})
    assert deal.statuses == ["REVOKED"]
    assert refusal(Deal(deal.admin, deal.robot).reach("EXECUTING"), "FAILED") == (409, "authorization_used")


def test_another_device_finds_nothing_of_this_ones(site, deal):
    batch = deal.reach("ACKNOWLEDGED").batch()
    deal.robot = site.robot("tablet")

    for call in (
        lambda: deal.on_execution("heartbeat"),
        lambda: deal.on_execution("evidence", PNG),
        lambda: deal.on_execution("candidates", batch),
        lambda: deal.on_execution("finish", {"outcome": "FAILED"}),
        deal.collect,
        deal.acknowledge,
        deal.begin,
        deal.result,
    ):
        assert site.refusal(call) == (404, "not_found")
    assert deal.robot.post("/claims").status == 204


def test_no_step_of_delivery_can_be_skipped(site, deal):
    deal.reach("GRANTED")
    assert site.refusal(deal.acknowledge) == (409, "authorization_not_delivered")
    assert site.refusal(deal.begin) == (409, "authorization_not_acknowledged")
    deal.reach("DELIVERED")
    assert site.refusal(deal.begin) == (409, "authorization_not_acknowledged")
    deal.reach("ACKNOWLEDGED")
    assert site.refusal(deal.result) == (409, "authorization_not_begun")


@pytest.mark.parametrize("ending", ["superseded", "revoked"])
def test_an_ended_authorization_opens_nothing(site, deal, ending):
    old = deal.reach("GRANTED").granted
    if ending == "revoked":
        deal.revoke()
    deal.authorize(deal.choice(1, supersedes_authorization_id=None if ending == "revoked" else old["id"]))
    deal.granted = old

    for call in (deal.collect, deal.acknowledge, deal.begin, deal.result):
        assert site.refusal(call) == (409, "authorization_ended")


def test_only_the_first_reply_to_one_attempt_says_proceed(site, deal):
    deal.reach("ACKNOWLEDGED")

    assert deal.begin(unit_price_minor=999)["proceed"] is True
    site.restart()
    assert deal.begin()["proceed"] is False
    standing = {"id": deal.granted["id"], "status": "EXECUTING", "attempt_id": deal.attempt_id}
    assert deal.claim()["authorization"] == standing
    assert site.refusal(lambda: deal.begin(attempt_id=new_id())) == (409, "authorization_used")
    assert site.refusal(lambda: deal.result(attempt_id=new_id())) == (409, "authorization_used")
    deal.result()
    assert deal.begin()["proceed"] is False


@pytest.mark.parametrize(
    "change", [{"detail_sha256": sha256("b")}, {"quantity": 1}, {"quantity": 3}, {"unit_price_minor": 1001}]
)
def test_a_changed_offer_revokes_and_hands_the_choice_back(site, deal, change):
    reply = deal.reach("ACKNOWLEDGED").begin(**change)

    assert (reply.refusal, [reply["field"]]) == ((409, "offer_changed"), list(change))
    assert (deal.status, deal.statuses) == ("WAITING_CONFIRMATION", ["REVOKED"])
    assert site.store.value("SELECT count(*) FROM events WHERE due_ms IS NULL") == 2
    assert site.refusal(deal.begin) == (409, "authorization_ended")
    assert deal.authorize(deal.choice(1)).status == 201


def test_a_result_is_final(site, deal):
    deal.reach("CONSUMED")
    assert site.refusal(lambda: deal.result(outcome="FAILED")) == (409, "result_conflict")
    assert site.refusal(lambda: deal.result(order_reference="A-2")) == (409, "result_conflict")


def test_a_failed_order_is_never_offered_again(deal):
    deal.reach("EXECUTING").result(outcome="FAILED", order_reference=None, note="Sold out")

    assert (deal.status, deal.statuses) == ("FAILED", ["FAILED"])
    assert deal.robot.post("/claims").status == 204


@pytest.mark.parametrize(
    ("step", "status", "statuses"),
    [
        ("RUNNING", "PENDING", []),
        ("ACKNOWLEDGED", "PENDING", ["REVOKED"]),
        ("EXECUTING", "MANUAL_REQUIRED", ["EXECUTING"]),
    ],
)
def test_revoking_a_device_shuts_it_out_and_takes_back_its_work(site, deal, step, status, statuses):
    deal.reach(step)

    devices.revoke(site.store, access.local_owner(), "phone")

    assert (deal.status, deal.statuses) == (status, statuses)
    assert site.refusal(lambda: deal.robot.post("/claims")) == (401, "invalid_signature")


def test_the_manual_names_every_field_that_a_device_gets(deal):
    manual = (Path(__file__).parents[2] / "docs" / "devices.md").read_text()
    deal.reach("DELIVERED")

    for name, reply in (("task", deal.on_execution("heartbeat")), ("authorization", deal.collect())):
        table = manual.partition(f"| Field of `{name}` |")[2].partition("\n\n")[0]
        named = {field for row in table.splitlines()[2:] for field in row.split("|")[1].split("`")[1::2]}
        assert named == set(reply[name])
