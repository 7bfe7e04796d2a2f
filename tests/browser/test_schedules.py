"""Setting when a task starts, without knowing cron."""

from playwright.sync_api import expect

from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.schedules.trigger_specs import OWN_EVENTS
from tests.browser.scenes import save_task
from tests.browser.test_editor import edit, save


def test_the_choices_and_the_expression_stay_in_step(console, box, store):
    save_task(store, "hello", "Hello", cron="0 4 * * *")
    edit(console, box.token())
    starts, expression = console.field("Starts"), console.field("Cron expression")

    console.field("Time").fill("07:30")
    for day in ("Sat", "Sun"):
        console.field(day).uncheck()
    expect(expression).to_have_value("30 7 * * 1,2,3,4,5")
    starts.select_option(label="Every few minutes")
    console.field("Every").select_option(label="15 minutes")
    expect(expression).to_have_value("*/15 * * * *")
    starts.select_option(label="Every few hours")
    console.field("Every").select_option(label="6 hours")
    console.field("At minute").fill("5")
    expect(expression).to_have_value("5 */6 * * *")

    expression.fill("45 22 * * fri-sat")
    expect(starts).to_have_value("days")
    expect(console.field("Time")).to_have_value("22:45")
    expect(console.front.locator(".chips label:has(:checked)")).to_have_text(["Fri", "Sat"])
    expression.fill("*/7 * * * *")
    expect(starts).to_have_value("cron")
    expression.fill("0 3 15 * *")
    expect(console.field("Day of the month")).to_have_value("15")
    console.field("Day of the month").fill("28")
    console.field("Catch up after a missed time").check()
    save(console, 2)

    [trigger] = editing.get(store, "default", "hello").triggers
    assert trigger.spec.config == {
        "expression": "0 3 28 * *",
        "timezone": "local",
        "misfirePolicy": "fire_once",
    }


def test_next_times_come_in_the_schedules_zone_and_then_in_the_servers(console, box, store):
    save_task(store, "hello", "Hello", cron="30 7 * * 1-5")
    edit(console, box.token())
    times = console.front.locator(".times")
    expect(times).to_have_count(1)

    console.field("Time zone").fill("Asia/Tokyo")

    expect(console.front.locator("datalist option[value='Asia/Tokyo']")).to_have_count(1)
    expect(console.front.locator(".preview small")).to_have_text(
        ["In Asia/Tokyo", "On the server's clock (UTC)"]
    )
    own, servers = (row.locator("span").all_inner_texts() for row in times.all())
    assert {text[-5:] for text in own} == {"07:30"} and {text[-5:] for text in servers} == {"22:30"}
    assert "Sun" not in str(own) and "Sun" in str(servers)


def test_a_task_starts_at_boot_on_an_event_or_after_another(console, box, store):
    save_task(store, "backup", "Back up")
    save_task(store, "hello", "Hello")
    edit(console, box.token())
    console.expected_failures.add("400")
    for kind in ("At boot", "On an event", "After another task"):
        console.button("Add a schedule").click()
        console.field("Starts").last.select_option(label=kind)
    console.field("Event").fill("wan.up")
    offered = console.field("Event").evaluate("(input) => [...input.list.options].map(({ value }) => value)")
    assert ["boot", *offered] == list(OWN_EVENTS)
    console.field("Task to follow").fill("hello")
    console.button("Save").click()
    console.is_marked("Task to follow", "These tasks would start each other for ever: hello → hello.")

    console.field("Task to follow").fill("back")
    expect(console.front.locator("datalist option[value=backup]")).to_have_count(1)
    console.field("Task to follow").fill("backup")
    save(console, 2)

    for words in ("At boot", "On event wan.up", "After backup succeeds"):
        console.shows(words)
    configs = [trigger.spec.config for trigger in editing.get(store, "default", "hello").triggers]
    assert sorted(configs, key=str) == [{"event": "boot"}, {"event": "wan.up"}, {"taskId": "backup"}]
