"""What tokens and polling devices can cost the disk."""

import os

from edgeconsole import clock
from edgeconsole.orders import granting, purchases
from edgeconsole.orders.records import timestamp
from edgeconsole.store.folder import SavedSettings
from tests.orders.actors import DAY, MINUTE, WANTED, Site

LARGEST = WANTED | {"title": "t" * 1024, "sku": "s" * 1024, "description": "d" * 4096}


def test_filing_the_largest_purchases_in_a_loop_stops_for_a_day_and_only_for_that_user(site, pass_time):
    operator = site.admin("operator")
    for _ in range(purchases.MAX_TEXT_BYTES_A_DAY // 6144):
        operator.post(f"/{operator.file(**LARGEST)['id']}/cancel")

    assert site.refusal(lambda: operator.post("", LARGEST)) == (409, "too_many_purchases")
    assert site.admin().post("", LARGEST).status == 201
    pass_time(DAY + 1)
    assert operator.post("", LARGEST).status == 201


def test_a_sheet_that_would_pass_the_daily_count_files_nothing(site, admin):
    sheet = {"csv": "title,sku,currency\n" + "A,a,USD\n" * 400, "again": True}
    assert [admin.post("/import", sheet).status for _ in range(2)] == [200, 200]

    assert site.refusal(lambda: admin.post("/import", sheet)) == (409, "too_many_purchases")


def test_changing_ones_mind_has_a_limit(site, deal):
    deal.reach("GRANTED")

    def change():
        return deal.authorize(deal.choice(supersedes_authorization_id=deal.granted["id"]))

    assert {change().status for _ in range(granting.MAX_AUTHORIZATIONS - 1)} == {201}
    assert site.refusal(change) == (409, "too_many_authorizations")


def last_heard(admin):
    (device,) = admin.get("/api/v1/devices")["devices"]
    return device["last_heard_at"], device["last_heard_within_seconds"]


def stamps(folder):
    return {path: path.stat().st_ctime_ns for path in folder.rglob("*")}


def test_an_idle_device_is_noted_once_an_hour_and_takes_no_write_lock(box, site, admin, robot, pass_time):
    assert last_heard(admin)[0] is None
    robot.post("/claims")
    first, before = timestamp(clock.now_ms()), stamps(box.data)

    with box.store() as other, other.write():
        for _ in range(11):
            pass_time(5 * MINUTE)
            assert robot.post("/claims").status == 204
    assert (last_heard(admin), stamps(box.data)) == ((first, 3600), before)

    pass_time(5 * MINUTE)
    robot.post("/claims")
    assert last_heard(admin) == (timestamp(clock.now_ms()), 3600)


def test_with_a_runtime_folder_it_is_noted_each_minute_there_and_survives_a_boot(box, pass_time):
    runtime = box.root / "run"
    runtime.mkdir()
    site = Site(box.data, SavedSettings(runtime=str(runtime)))
    admin, robot = site.admin(), site.robot()
    robot.post("/claims")
    first, before = timestamp(clock.now_ms()), stamps(box.data)
    pass_time(DAY - MINUTE)

    robot.post("/claims")

    assert (last_heard(admin), stamps(box.data)) == ((timestamp(clock.now_ms()), 60), before)
    os.rename(runtime, box.root / "before the boot")
    assert last_heard(admin) == (first, 86_400)
    site.store.close()
