import pytest

from edgeconsole.orders import executions, overview
from tests.orders.actors import DAY, MINUTE, Deal

pytestmark = pytest.mark.usefixtures("pass_time")


def listed(admin, status):
    return [task["id"] for task in admin.get(f"?status={status}")["tasks"]]


@pytest.mark.parametrize(
    ("step", "cancelled", "lifetime", "status", "statuses"),
    [
        ("RUNNING", False, 30 * MINUTE, "PENDING", []),
        ("RUNNING", True, 30 * MINUTE, "CANCELED", []),
        ("WAITING", False, DAY, "PENDING", []),
        ("ACKNOWLEDGED", False, DAY, "PENDING", ["REVOKED"]),
        ("GRANTED", True, DAY, "CANCELED", ["REVOKED"]),
        ("EXECUTING", False, 30 * MINUTE, "MANUAL_REQUIRED", ["EXECUTING"]),
        ("EXECUTING", True, 30 * MINUTE, "MANUAL_REQUIRED", ["EXECUTING"]),
    ],
)
def test_a_read_shows_the_same_expiry_whether_or_not_it_can_store_it(
    site, deal, pass_time, step, cancelled, lifetime, status, statuses
):
    deal.reach(step)
    if cancelled:
        deal.cancel()
    live, stored = deal.detail, site.contents()
    pass_time(lifetime - 1)
    assert deal.detail == live

    pass_time(1)
    site.store.db.execute("PRAGMA query_only = ON")
    derived, derived_list = deal.detail, deal.admin.get().json
    assert (deal.status, deal.statuses, deal.events[-1]) == (status, statuses, "EXECUTION_EXPIRED")
    assert derived["task"]["version"] == live["task"]["version"] + 1
    assert (listed(deal.admin, status), listed(deal.admin, live["task"]["status"])) == ([deal.id], [])
    assert overview.waiting_count(site.store) == 0
    assert site.contents() == stored

    pass_time(MINUTE)
    site.store.db.execute("PRAGMA query_only = OFF")
    assert (deal.detail, deal.admin.get().json) == (derived, derived_list)
    assert site.contents() != stored
    assert deal.on_execution("heartbeat")["directive"] == "STOP"


@pytest.mark.parametrize("path", ["", "/export", "/{id}"])
def test_an_expiry_that_anyone_saw_outlasts_a_clock_that_is_set_back(site, deal, pass_time, path):
    deal.reach("ACKNOWLEDGED")
    pass_time(DAY)
    assert site.admin("viewer").get(path.format(id=deal.id)).status == 200
    pass_time(-DAY)

    assert (deal.status, site.refusal(deal.begin)) == ("PENDING", (409, "authorization_ended"))


def test_an_authorization_from_the_clocks_future_goes_back_to_its_reviewer(deal, pass_time):
    deal.reach("ACKNOWLEDGED")
    pass_time(-30 * DAY)

    assert deal.begin().refusal == (409, "authorization_ended")

    assert (deal.statuses, deal.detail["summary"]["stage"]) == (["REVOKED"], "review")


def test_pages_of_one_status_mix_stored_and_derived_purchases_in_order(site, admin, pass_time):
    lapsing = [Deal(admin, site.robot(name)).reach("RUNNING").id for name in "abc"]
    stored = [admin.file()["id"] for _ in range(2)]
    pass_time(DAY)
    site.store.db.execute("PRAGMA query_only = ON")

    first = admin.get("?status=PENDING&limit=3")
    second = admin.get(f"?status=PENDING&limit=3&cursor={first['next_cursor']}")

    assert [task["id"] for task in first["tasks"] + second["tasks"]] == (lapsing + stored)[::-1]


@pytest.mark.parametrize("step", ["RUNNING", "EXECUTING"])
def test_a_heartbeat_writes_only_once_half_the_time_is_spent(site, deal, pass_time, step):
    first = deal.reach(step).on_execution("heartbeat").json
    before = site.store.db.total_changes()
    pass_time(15 * MINUTE - 1)
    assert deal.on_execution("heartbeat").json == first
    assert site.store.db.total_changes() == before

    pass_time(1)
    renewed = deal.on_execution("heartbeat").json
    pass_time(30 * MINUTE - 1)

    assert renewed["execution"]["expires_at"] > first["execution"]["expires_at"]
    assert deal.detail["task"] == first["task"]


def test_heartbeats_never_extend_the_wait_for_a_review(site, deal, pass_time):
    deal.reach("ACKNOWLEDGED")
    pass_time(DAY - MINUTE)
    assert deal.on_execution("heartbeat")["directive"] == "VERIFY"
    pass_time(MINUTE)

    assert deal.begin().refusal == (409, "authorization_ended")
    assert site.store.rows("SELECT status FROM authorizations") == [("REVOKED",)]


def test_after_the_clock_is_set_back_a_heartbeat_restores_the_usual_lifetime(deal, pass_time):
    deal.reach("RUNNING")
    pass_time(-600 * DAY)
    deal.on_execution("heartbeat")
    pass_time(30 * MINUTE)
    assert deal.status == "PENDING"


def test_an_expiry_that_anyone_acted_on_outlasts_a_clock_that_is_set_back(site, admin, pass_time):
    cancelled, refused = (Deal(admin, site.robot(name)).reach("ACKNOWLEDGED") for name in "ab")
    pass_time(DAY)
    cancelled.cancel()
    refused.revoke()
    pass_time(-DAY)

    for deal, status in ((cancelled, "CANCELED"), (refused, "PENDING")):
        assert (deal.status, site.refusal(deal.begin)) == (status, (409, "authorization_ended"))


def test_a_claim_commits_every_expiry_and_the_old_execution_stays_dead(site, deal, pass_time):
    choice, old_id = deal.reach("WAITING").choice(), deal.execution_id
    batch = Deal(deal.admin, deal.robot).reach("RUNNING").batch() | {
        "task_content_sha256": choice["task_content_sha256"]
    }
    pass_time(DAY)

    assert deal.claim().status == 201
    assert site.store.rows("SELECT status FROM purchases ORDER BY sequence") == [("RUNNING",), ("PENDING",)]
    assert site.refusal(lambda: deal.authorize(choice)) == (409, "execution_expired")
    late = site.refusal(lambda: deal.robot.post(f"/executions/{old_id}/candidates", batch))
    assert late == (409, "execution_expired")


def test_a_purchase_that_may_have_been_ordered_is_not_offered_again_and_a_late_result_settles_it(
    deal, pass_time
):
    deal.reach("EXECUTING")
    pass_time(DAY)

    assert deal.robot.post("/claims").status == 204
    assert deal.begin()["proceed"] is False
    assert deal.result()["task_status"] == "SUCCEEDED"
    assert deal.statuses == ["CONSUMED"]


def test_a_restore_hands_every_live_execution_to_a_person_however_old(site, admin, pass_time):
    steps = ("RUNNING", "WAITING", "ACKNOWLEDGED", "EXECUTING", "CONSUMED", "PENDING")
    deals = [Deal(admin, site.robot(step)).reach(step) for step in steps]
    pass_time(30 * DAY)

    assert executions.end_all_after_restore(site.store) == 4

    assert [deal.status for deal in deals] == ["MANUAL_REQUIRED"] * 4 + ["SUCCEEDED", "PENDING"]
    assert site.refusal(deals[2].begin) == (409, "authorization_ended")
    assert deals[3].result()["task_status"] == "SUCCEEDED"
