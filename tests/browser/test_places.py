"""The address holds the place, and lists keep theirs."""

from playwright.sync_api import expect

from edgeconsole.authority import access, credentials
from edgeconsole.tasks.definitions import editing
from tests.browser.driver import LAPTOP, PHONE
from tests.browser.scenes import CABLES, Purchase, add_many_tasks, save_task


def test_search_filter_and_place_survive_going_back_and_signing_in_again(server, box, store, visit):
    add_many_tasks(store, 120)
    save_task(store, "job-off", "Job off", enabled=False)
    token = box.token()
    console = visit(server.url, LAPTOP).sign_in(token)
    page, rows = console.page, console.page.locator("tbody tr")
    console.field("Search by name or id").fill("job-000")
    page.wait_for_url("**/#/tasks?search=job-000")
    console.button("Show more").scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")

    console.button("Show more").press("Enter")
    expect(rows.nth(25)).to_be_focused()
    expect(rows.nth(25)).to_be_in_viewport()
    assert page.evaluate("scrollY") == scrolled

    wanted = page.get_by_role("link", name="Job 40")
    for go_back in (page.go_back, page.locator(".back").click):
        wanted.click()
        expect(page.locator("h1")).to_have_text("Job 40")
        go_back()
        expect(wanted).to_be_focused()
        expect(wanted).to_be_in_viewport()
        expect(console.field("Search by name or id")).to_have_value("job-000")

    console.field("Search by name or id").fill("job")
    console.field("State").select_option(label="Disabled")
    page.wait_for_url("**/#/tasks?search=job&state=disabled")
    page.reload()
    console.field("Access token").fill(token)
    page.keyboard.press("Enter")
    expect(page.locator(".name div")).to_have_text(["Job off"])


def test_a_second_project_has_its_own_address_tasks_and_figures(server, box, store, visit):
    project, user = "the-laboratory-in-the-basement", "anastasia.konstantinopolska"
    add_many_tasks(store, 2)
    save_task(store, "hello", "At home")
    draft = editing.Document(editing.get(store, "default", "hello").definition)
    draft.definition.name = "In the lab"
    editing.save(store, access.local_owner(project), "hello", draft, None)
    credentials.create(store, access.local_owner(project), user, "viewer")
    token = box.token("owner", user)
    console = visit(server.url, PHONE).sign_in(token)

    console.field("Project").select_option(project)
    expect(console.page.locator(".name div")).to_have_text(["In the lab"])
    expect(console.page.locator(".tile b").first).to_have_text("1 / 1")
    expect(console.button("New task")).to_have_count(0)
    expect(console.page.locator(".who")).to_have_text(f"{user}viewer · {project}")
    console.check("project")
    console.go("Status")
    expect(console.page.locator("dt:text-is('Tasks') + dd")).to_have_text("1")

    console.page.goto("about:blank")
    console.sign_in(token, f"task/hello?project={project}")
    expect(console.page.locator("h1")).to_have_text("In the lab")
    console.page.goto(f"{console.url}/#/task/hello?project=other")
    console.shows("You have no role in the project {0}.", "other")
    console.requests[:] = [request for request in console.requests if request.url != "about:blank"]


def test_leaving_by_the_address_asks_before_a_draft_is_dropped(console, box):
    console.sign_in(box.token(), "secrets").go("Tasks")
    console.button("New task").click()
    console.field("Name").fill("Draft")

    console.page.go_back()
    console.shows("Discard your changes?")
    console.button("Cancel").click()

    expect(console.field("Name")).to_have_value("Draft")
    assert console.page.url.endswith("#/tasks")


def test_the_audit_log_is_filtered_by_the_server_and_worded_by_the_page(server, box, store, visit):
    add_many_tasks(store, 60)
    console = visit(server.url, language="zh").sign_in(box.token("owner", "ana"), "task/job-00003")
    console.page.get_by_role("switch").click()
    console.approve()
    console.go("Audit")
    actions = console.page.locator("td:first-child b")

    console.field("Task id").fill("job-00003")
    console.page.keyboard.press("Enter")
    expect(actions).to_have_text(["停用任务", "创建任务"])
    console.field("Who").select_option("ana")
    expect(console.page.locator("td:first-child")).to_have_text(["停用任务Job 3修订 2"])
    console.check("audit-filtered")
    assert console.page.url.endswith("#/audit?task=job-00003&user=ana")
    console.field("Until").fill("2020-01-01T00:00")
    console.shows("No entry matches")
    console.field("Until").clear()
    console.field("Task id").clear()
    console.field("Who").select_option("")
    console.field("What").select_option(label="停用任务")
    expect(actions).to_have_text(["停用任务"])

    box.cli("group", "set", "net", "--limit", "none")
    purchase = Purchase(box, offers=CABLES[:1])
    console.field("What").select_option("")
    console.shows("Limit: {0}", console.t("No limit"))
    console.page.get_by_role("link", name=console.t("Purchase {0}", purchase.id[:8])).click()
    expect(console.page.locator("h1")).to_have_text("Network cable")
