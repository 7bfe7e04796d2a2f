"""Signing in and out, approvals, and what is given back when the user leaves."""

import pytest
from playwright.sync_api import expect

from edgeconsole.authority import approvals, credentials
from edgeconsole.tasks.definitions import catalog
from tests.browser.driver import PHONE
from tests.browser.scenes import OWNER, Purchase, save_task
from tests.support.api import LEASE, Api, task_body
from tests.support.waiting import wait_until


def test_a_wrong_token_is_named_and_a_revoked_one_signs_out(console, box, store):
    console.expected_failures.add("401")
    token, credential_id = credentials.create(store, OWNER, "ana", "owner")[:2]
    console.open()
    expect(console.field("Access token")).to_have_attribute("autocomplete", "current-password")
    for wrong, message in [
        ("密码", "A token starts with ql3c_ and has no spaces."),
        (token[:-8] + "A" * 8, "This token is wrong, expired or revoked."),
    ]:
        console.field("Access token").fill(wrong)
        console.page.keyboard.press("Enter")
        console.shows(message)
    console.check("wrong-token")

    console.sign_in(f" {token} ")
    credentials.revoke(store, OWNER, credential_id)
    console.come_back()

    console.shows("This token is wrong, expired or revoked.")
    expect(console.field("Access token")).to_be_empty()


def test_each_role_is_shown_only_what_it_can_do(console, box, store):
    save_task(store, "hello", "Hello")
    purchase = Purchase(box)
    task_buttons = {"Labels", "New task", "Pause all", "Enabled: Hello", "Run: Hello"}
    for role, screens, buttons in [
        ("viewer", "Tasks Runs Orders Status", set()),
        ("operator", "Tasks Runs Scripts Orders Status", task_buttons | {"Cancel the purchase"}),
        (
            "reviewer",
            "Orders Status",
            {"New purchase", "Import", "Export", "Cancel the purchase", "Reject all", "Authorize and next"},
        ),
        (
            "admin",
            "Tasks Runs Scripts Orders Secrets Audit Status",
            task_buttons | {"Cancel the purchase", "Reject all", "Authorize and next"},
        ),
    ]:
        names = "(buttons) => buttons.map((button) => button.ariaLabel ?? button.textContent)"
        offered = console.page.locator("main button:visible:not(.square, .shot, form .primary)")
        console.sign_in(box.token(role), "tasks")
        expect(console.page.locator("nav a")).to_have_text(screens.split())
        found = offered.evaluate_all(names)
        console.page.goto(f"{console.url}/#/order/{purchase.id}")
        console.shows("Candidates")
        assert {*found, *offered.evaluate_all(names)} == buttons, role
        console.go("Status")
        console.button("Sign out").click()


def test_the_language_button_keeps_the_session_and_the_place(console, box):
    console.sign_in(box.token(), "secrets")

    console.page.get_by_role("button", name="中文").click()

    expect(console.page.locator("h1")).to_have_text("密钥")
    expect(console.page.locator("html")).to_have_attribute("lang", "zh-CN")
    assert console.page.url.endswith("/?lang=zh#/secrets")


def test_an_open_page_asks_nothing_until_the_user_returns(console, box, store):
    console.page.clock.install()
    console.sign_in(box.token())
    console.shows("No tasks yet")
    console.page.wait_for_load_state("networkidle")
    asked = len(console.requests)
    save_task(store, "hello", "Hello")

    console.page.clock.run_for("01:00:00")
    console.check("no-tasks")
    assert len(console.requests) == asked

    console.come_back()
    expect(console.page.get_by_role("link", name="Hello")).to_be_visible()


def test_the_page_outlasts_a_doze(box, store, visit):
    save_task(store, "hello", "Hello")
    server = box.serve(doze_after=1)
    console = visit(server.url).sign_in(box.token())
    wait_until(server.is_dozing)

    console.page.get_by_role("button", name="Run: Hello").click()

    console.shows("Exit code {0}", 0)


def test_empty_and_failed_screens_say_what_to_do(server, box, visit):
    console = visit(server.url, PHONE, color_scheme="dark").sign_in(box.token(), "task/gone")
    console.shows("There is no such task. It may have been deleted.")
    console.check("no-such-task")
    for screen, words in [("Secrets", "No secrets yet"), ("Orders", "No purchases yet")]:
        console.go(screen)
        console.shows(words)
        console.check(f"no-{screen.lower()}")

    console.expected_failures |= {"ERR_INTERNET_DISCONNECTED"}
    console.page.context.set_offline(True)
    console.page.get_by_role("link", name="Tasks").click()
    console.shows("The server did not answer. Check the connection and try again.")
    console.check("offline")
    console.page.context.set_offline(False)
    console.button("Try again").click()
    console.shows("No tasks yet")


def test_an_approval_waits_takes_a_no_and_takes_a_pasted_proof(console, box, store):
    save_task(store, "hello", "Hello")
    console.expected_failures.add("401")
    console.sign_in(box.token())
    console.page.get_by_role("switch").press("Space")
    first_code = console.approval_code()

    console.page.keyboard.press("Enter")
    console.shows("Not approved yet. Run the command first.")
    console.check("not-approved")
    approvals.answer(store.folder, approvals.find(store.folder, first_code, 0), approved=False)
    console.come_back()
    console.shows("This request was declined or has expired.")
    console.check("declined")

    console.button("Get a new code").click()
    expect(console.page.get_by_text(first_code)).to_have_count(0)
    console.page.get_by_text("Paste a proof instead").click()
    console.button("Copy").click()
    console.field("Proof").press("Control+V")
    expect(console.field("Proof")).to_have_value(f"edgeconsole approve {console.approval_code()}")
    console.field("Proof").fill("ql3p_" + "x" * 80)
    console.button("Use this proof").click()
    console.shows("That is not the proof for this request.")
    assert catalog.get(store, "default", "hello").enabled

    console.field("Proof").fill(
        (box.data / console.front.locator(".field small:last-child").inner_text()).read_text()
    )
    console.button("Use this proof").click()
    expect(console.page.get_by_role("switch")).not_to_be_checked()
    expect(console.page.get_by_role("switch")).to_be_focused()
    assert not catalog.get(store, "default", "hello").enabled


@pytest.mark.parametrize("way_out", ["cancel", "reload", "time"])
def test_leaving_an_approval_frees_its_slot(console, box, store, way_out):
    save_task(store, "hello", "Hello")
    console.page.clock.install()
    console.sign_in(box.token(), "task/hello").button("Delete").click()
    console.approval_code()
    assert len(approvals.pending(store.folder, 0)) == 1

    {
        "cancel": console.button("Cancel").click,
        "reload": console.page.reload,
        "time": lambda: console.page.clock.fast_forward("02:00"),
    }[way_out]()

    wait_until(lambda: not approvals.pending(store.folder, 0))
    assert catalog.find(store, "default", "hello")


@pytest.mark.parametrize("way_out", ["escape", "reload"])
def test_leaving_the_editor_gives_back_its_lease(console, server, store, way_out):
    save_task(store, "hello", "Hello")
    api = Api(server, server.box.token())
    console.sign_in(api.token, "task/hello").button("Edit").click()
    with console.page.expect_response(lambda reply: reply.url.endswith("/authoring") and reply.ok) as reply:
        console.approve()
    console.field("Name").wait_for()
    lease = {LEASE: reply.value.json()["authoring"]["lease"]}

    def try_lease():
        # The bad command is refused only after the lease has passed, so no proof slot is taken.
        return api.put("/tasks/hello", task_body("", expectedRevision=1), lease)["code"]

    assert try_lease() == "invalid_task_definition"
    console.page.reload() if way_out == "reload" else console.page.keyboard.press("Escape")

    wait_until(lambda: try_lease() == "task_authoring_lease_rejected")
    assert "Shell text" not in console.page.content()
