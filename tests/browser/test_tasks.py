"""The task list, runs and their logs, secrets and the audit log."""

from pathlib import Path

from playwright.sync_api import expect

from edgeconsole.authority import access, credentials
from edgeconsole.tasks.definitions import catalog, editing
from edgeconsole.tasks.runs import logs
from edgeconsole.tasks.secrets import vault
from tests.browser.driver import PHONE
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


def test_a_live_log_is_followed_until_the_run_is_stopped(console, box, store):
    gate = box.root / "gate"
    save_task(
        store, "wait", "Wait", shell(f"echo one; until [ -e {gate} ]; do sleep 0.1; done; echo two; sleep 90")
    )
    console.page.clock.install()
    console.sign_in(box.token()).page.get_by_role("button", name="Run: Wait").click()
    log = console.page.locator(".log")

    expect(log).to_have_text("one")
    gate.touch()
    expect(log).to_have_text("one two")
    console.button("Stop").click()
    expect(console.page.locator(".facts")).to_contain_text("Cancelled")
    expect(console.page.locator(".facts[aria-busy]")).to_have_count(0)

    asked = len(console.requests)
    console.page.clock.run_for("01:00")
    console.check("stopped")
    assert len(console.requests) == asked


def test_a_long_log_opens_at_its_end_pages_without_gaps_and_downloads_whole(server, box, store, visit):
    save_task(store, "long", "Long", shell("seq -f '行 %g' 10000"))
    whole = "".join(f"行 {number}\n" for number in range(1, 10001))
    console = visit(server.url, PHONE).sign_in(box.token())
    console.page.get_by_role("button", name="Run: Long").click()
    console.shows("Exit code {0}", 0)
    log = console.page.locator(".log")
    expect(console.page.locator(".facts[aria-busy]")).to_have_count(0)
    assert log.text_content().endswith("行 10000\n")
    assert log.evaluate("(log) => log.scrollHeight - log.scrollTop - log.clientHeight") < 2
    console.check("long-log")

    def pages_by(label):
        yield log.text_content()
        while console.button(label).is_enabled():
            console.button(label).click()
            expect(console.page.locator(".pager [aria-busy]")).to_have_count(0)
            yield log.text_content()

    backwards = list(pages_by("Earlier"))
    assert len(backwards) > 2 and "".join(reversed(backwards)) == whole
    assert "".join(pages_by("Later")) == whole
    with console.page.expect_download() as download:
        console.button("Download").click()
    assert Path(download.value.path()).read_text() == whole


def test_each_attempt_has_its_log_and_a_removed_log_says_so(console, box, store):
    script = f"echo x >> {box.root}/tries; wc -l < {box.root}/tries; exit 1"
    save_task(store, "flaky", "Flaky", shell(script, retries=1))
    console.sign_in(box.token()).page.get_by_role("button", name="Run: Flaky").click()
    expect(console.page.locator(".facts")).to_contain_text("Failed")
    expect(console.page.locator(".log")).to_have_text("2")
    console.field("Attempt").select_option(label="Attempt 1")
    expect(console.page.locator(".log")).to_have_text("1")
    console.check("attempts")
    console.button("Close").click()

    logs.drop_oldest(store.folder, 0, ())
    console.expected_failures.add("410")
    console.page.get_by_title("Open the log").click()

    removed = "This log was removed to save space, or by a reboot."
    expect(console.page.locator(".log:empty")).to_have_attribute("data-empty", removed)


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


def test_a_task_is_deleted_after_an_approval(console, box, store):
    save_task(store, "hello", "Hello")
    console.sign_in(box.token(), "task/hello").button("Delete").click()

    console.approve()

    console.shows("No tasks yet")
    assert catalog.find(store, "default", "hello") is None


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

    created = console.page.locator("td:first-child div", has_text="task.create")
    expect(created).to_have_text([f"task.create job-{number:05}" for number in reversed(range(60))])


def test_a_user_of_two_projects_switches_between_them(console, box, store):
    save_task(store, "home", "At home")
    draft = editing.Document(editing.get(store, "default", "home").definition)
    draft.definition.name = "In the lab"
    editing.save(store, access.local_owner("lab"), "lab", draft, None)
    credentials.create(store, access.local_owner("lab"), "ana", "viewer")
    console.sign_in(box.token("owner", "ana"))
    expect(console.page.locator(".name div")).to_have_text(["At home"])

    console.field("Project").select_option("lab")

    expect(console.page.locator(".name div")).to_have_text(["In the lab"])
    expect(console.button("New task")).to_have_count(0)
