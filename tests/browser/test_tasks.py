"""The task list, secrets and the audit log."""

from playwright.sync_api import expect

from edgeconsole.tasks.secrets import vault
from tests.browser.driver import LAPTOP, PHONE
from tests.browser.scenes import MARKUP, OWNER, add_history, add_many_tasks, save_task, shell


def test_failures_come_first_and_search_finds_the_rest_without_fetching_them(console, box, store):
    add_many_tasks(store, 1000)
    add_history(store, save_task(store, "zz-broken", "Écran [50%] a+b 备份"), [1])
    names, search = console.page.locator(".name div"), console.field("Search by name or id")
    console.sign_in(box.token())

    expect(names).to_have_text(["Écran [50%] a+b 备份", *(f"Job {number}" for number in range(25))])
    assert len(console.sent("GET", "/task-overview")) == 2
    console.button("Show more").click()
    expect(names.last).to_have_text("Job 49")
    assert len(console.sent("GET", "/task-overview")) == 3
    for text, found in [("éCRAN [50%] a+b 备", ["Écran [50%] a+b 备份"]), ("JOB-00999", ["Job 999"])]:
        search.fill(text)
        expect(names).to_have_text(found)
    search.fill("J*b")
    console.shows("No task matches")


def test_hostile_names_and_output_stay_text(server, box, store, visit):
    name = MARKUP + "W" * 100
    save_task(
        store,
        "evil",
        name,
        shell("cat; printf '\\033[31mred\\033[0m 10%%\\r100%%\\n\\377'", stdin=f"{name}\n"),
    )
    vault.put(store, OWNER, MARKUP, "hunter2")
    console = visit(server.url, PHONE).sign_in(box.token())

    def check(screen, selector):
        expect(console.page.locator(selector).first).to_contain_text(MARKUP)
        expect(console.page.locator("#injected")).to_have_count(0)
        console.check(f"hostile-{screen}")

    check("tasks", ".name")
    console.page.locator(".name").click()
    check("task", "h1")
    console.button("Delete").click()
    check("approval", "dialog")
    console.button("Cancel").click()
    console.page.get_by_role("button", name="Run: ").click()
    expect(console.page.locator(".log")).to_have_text(f"{name} 100% \ufffd")
    check("log", ".log")
    console.button("Close").click()
    for screen in ("Secrets", "Audit"):
        console.go(screen)
        check(screen.lower(), "tbody")


def test_a_secret_is_added_replaced_and_deleted_and_never_shown(console, box, store):
    name = "商店/a?b>c"
    console.sign_in(box.token(), "secrets").button("New secret").click()
    console.field("Name").fill(name)
    for version, value in enumerate(["hunter2", "correct horse"], 1):
        if version > 1:
            console.button("Replace {0}", name).click()
        console.field("Value").fill(value)
        console.button("Save").click()
        console.approve()
        console.shows("Version {0}", version)
        assert vault.reveal(store, "default", name) == value
        assert value not in console.page.content()

    console.button("Delete {0}", name).click()
    console.approve()
    console.shows("No secrets yet")


def test_the_audit_log_pages_from_newest_to_oldest(console, box, store):
    add_many_tasks(store, 60)
    console.sign_in(box.token(), "audit")

    console.button("Show more").click()

    created = console.page.locator("td:first-child", has_text="Create a task").get_by_role("link")
    expect(created).to_have_text([f"Job {number}" for number in reversed(range(60))])


def test_long_names_and_several_schedules_fit_on_a_small_laptop(server, box, store, visit):
    add_history(store, save_task(store, "short", "Short", cron="@daily"), [0])
    schedules = [
        "--cron",
        "30 7 * * 1-5",
        "--cron",
        "0 6,18 * * sat,sun",
        "--tz",
        "America/Argentina/Buenos_Aires",
    ]
    box.cli("task", "add", "a-long-id-" * 6 + "x", "--name", "W" * 80, *schedules, "--shell", "true")
    console = visit(server.url, LAPTOP).sign_in(box.token())

    console.shows("Weekdays at {0}", "07:30")
    console.check("long-names")
