"""Times, schedules and money as the page words them."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from edgeconsole import clock
from edgeconsole.cron import zones
from tests.browser.scenes import HOUR_MS, save_task


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "CST-8"])
def test_times_are_in_the_servers_zone_and_say_so(box, store, visit, zone):
    save_task(store, "there", "There", cron="0 7 * * *", zone="UTC")
    console = visit(box.serve(env={"TZ": zone}).url, timezone_id="America/Los_Angeles").sign_in(box.token())

    console.shows("Times are the server's: {0}", f"{zone} (UTC+08:00)")
    schedule = console.page.locator("td").nth(1)
    expect(schedule.locator("div")).to_have_text("Every day at 07:00In UTC")
    expect(schedule.locator("> small")).to_contain_text(", 15:00")


def test_a_clock_that_is_behind_is_pointed_out(box, store, visit, monkeypatch):
    token, later_ms = box.token(), clock.now_ms() + 2 * HOUR_MS + 150_000
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now_ms", lambda: later_ms)
        save_task(store, "hello", "Hello", cron="0 4 * * *")

    console = visit(box.serve().url).sign_in(token)

    console.shows("behind the last thing recorded")
    expect(console.page.locator(".concerns")).not_to_contain_text("Since")
    console.go("Status")
    console.shows("2 hr")
    console.check("clock-behind")


def test_posix_zones_change_their_clocks_when_the_server_does(console):
    console.open()
    clocks = """async ([timezone, moments]) => {
        const [{ session }, { dateTime }] = [await import("./api.js"), await import("./time.js")];
        Object.assign(session, { me: { timezone }, skew: 0 });
        return moments.map((ms) => dateTime(ms).slice(-5));
    }"""
    hours = [datetime(2027, 1, 1, tzinfo=UTC) + timedelta(hours=count) for count in range(365 * 24)]
    for name in [
        "CET-1CEST,M3.5.0,M10.5.0/3",
        "NST3:30NDT,M3.2.0,M11.1.0",
        "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0",
        "<-02>2<-01>,M3.5.0/-1,M10.5.0/0",
        "IST-1GMT0,M10.5.0,M3.5.0/1",
        "IST-2IDT,M3.4.4/26,M10.5.0",
        "<+0330>-3:30<+0430>,J79/24,J263/24",
        "AAA3BBB,59,299",
    ]:
        local = [moment.astimezone(zones.load_zone(name)) for moment in hours]
        changes = [at for at in range(1, len(local)) if local[at].utcoffset() != local[at - 1].utcoffset()]
        samples = [local[at] for at in (0, 4000, *changes, *(change - 1 for change in changes))]
        shown = console.page.evaluate(clocks, [name, [moment.timestamp() * 1000 for moment in samples]])
        assert len(changes) == 2 and shown == [f"{moment:%H:%M}" for moment in samples], name


def test_a_schedule_is_put_in_words_only_where_they_are_true(console):
    console.open()
    words = {
        "@daily": "Every day at 00:00",
        "*/15 * * * *": "Every 15 minutes",
        "*/20 8-17 * * *": "Every 20 minutes, 08:00–17:40",
        "0/5 * * * * *": "Every 5 seconds",
        "5 */6 * * *": "Every 6 hours at :05",
        "0 30 6,18 * * ?": "Every day at 06:30 and 18:30",
        "0 9 * * MON-FRI": "Weekdays at 09:00",
        "0 9 * * 6,7": "Every Saturday and Sunday at 09:00",
        "0 0 * * 0,7": "Every Sunday at 00:00",
        "0 0 1,15 * *": "Monthly on day 1 and 15 at 00:00",
        **dict.fromkeys(
            [
                "*/7 * * * *",
                "*/90 * * * *",
                "0 0 8 1/1 * MON",
                "0 */5 * * *",
                "0 0 1 * 1",
                "0 0 1 6 *",
                "0 0 * * 5L",
                "30 0 4 * * *",
            ]
        ),
    }

    read = """async (all) => all.map((await import("./schedule.js")).cronWords).map((text) => text || null)"""
    assert dict(zip(words, console.page.evaluate(read, list(words)), strict=True)) == words
