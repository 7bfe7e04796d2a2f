"""Working on many tasks at once, pausing, and deleting what still runs."""

from playwright.sync_api import expect

from edgeconsole.tasks.definitions import catalog
from tests.browser.driver import PHONE
from tests.browser.scenes import add_many_tasks, save_task, shell
from tests.support.waiting import wait_until


def act_on_selection(console, label):
    console.page.locator(".selection").get_by_role("button", name=label, exact=True).click()


def test_all_that_match_are_changed_under_one_approval_that_lists_them(server, box, store, visit):
    add_many_tasks(store, 110)
    console = visit(server.url, PHONE).sign_in(box.token(), "tasks?search=job-000")
    console.field("Select Job 0").press("Space")
    console.button("Select all that match").press("Enter")
    console.shows("{0} selected", 100)
    console.field("Select Job 1").uncheck()
    console.check("selection")

    act_on_selection(console, "Disable")
    expect(console.front.locator(".names")).to_contain_text("Job 99")
    printed = console.approve()

    console.shows("Done: {0}. Nothing to do: {1}. Refused: {2}.", 99, 0, 0)
    disabled = [task.task_id for task in catalog.page(store, "default") if not task.enabled]
    assert disabled == [f"job-{number:05}" for number in range(100) if number != 1]
    assert all(task_id in printed for task_id in disabled)
    expect(console.page.locator(".selection")).to_be_hidden()

    console.field("Select Job 1").check()
    act_on_selection(console, "Pause")
    console.button("Pause").click()
    console.approve()
    console.field("State").select_option(label="Paused")
    expect(console.page.locator(".name div")).to_have_text(["Job 1"])


def test_selected_tasks_are_run_and_deleted_and_what_was_refused_is_named(console, box, store):
    save_task(store, "long", "Long", shell("sleep 90"))
    save_task(store, "off", "Off", enabled=False)
    console.sign_in(box.token())
    for name in ("Long", "Off"):
        console.field(f"Select {name}").check()
    act_on_selection(console, "Run")
    console.approve()
    expect(console.front.locator("li")).to_have_text(["OffThe task is disabled. Enable it first."])
    console.button("Close").click()

    console.field("State").select_option(label="Running")
    expect(console.page.locator(".name div")).to_have_text(["Long"])
    console.field("Select Long").check()
    act_on_selection(console, "Delete")
    console.shows("Still running: {0}.", "Long")
    console.button("Delete").click()
    console.approve()

    wait_until(lambda: box.json("task", "runs")[0]["status"] == "cancelled")
    assert [task.task_id for task in catalog.page(store, "default")] == ["off"]


def test_the_run_of_a_deleted_task_can_still_be_stopped_from_the_latest_runs(console, box, store):
    save_task(store, "long", "Long", shell("echo begun; sleep 90"))
    console.sign_in(box.token(), "task/long").page.get_by_role("button", name="Run: Long").click()
    console.shows("begun")
    console.button("Close").click()
    console.button("Delete").click()
    console.field("Stop those runs too").uncheck()
    console.check("delete-running")
    console.button("Delete").click()
    console.approve()
    console.shows("No tasks yet")

    console.go("Runs")
    expect(console.page.locator("tbody .badge")).to_have_text("Running")
    console.button("Stop").click()

    expect(console.page.locator(".facts")).to_contain_text("Cancelled")
