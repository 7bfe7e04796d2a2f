"""Neither a slip of the hand nor someone else's change costs the user a draft or their place."""

import pytest
from playwright.sync_api import expect

from edgeconsole.tasks.secrets import vault
from tests.browser.scenes import OWNER, save_task, shell


@pytest.mark.parametrize(
    ("place", "form", "label"),
    [
        ("tasks", "New task", "Name"),
        ("secrets", "New secret", "Value"),
    ],
)
def test_a_form_with_a_draft_asks_before_escape_or_a_reload_drops_it(console, box, place, form, label):
    console.sign_in(box.token(), place).button(form).click()
    console.field(label).press("Escape")
    expect(console.page.locator("dialog")).to_have_count(0)
    console.button(form).click()
    console.field(label).fill("Draft")

    console.page.keyboard.press("Escape")
    console.shows("Discard your changes?")
    console.button("Cancel").click()
    with console.page.expect_event("dialog") as question:
        console.page.evaluate("setTimeout(() => location.reload())")
    question.value.dismiss()

    expect(console.field(label)).to_have_value("Draft")
    console.page.keyboard.press("Escape")
    console.button("Discard").click()
    expect(console.page.locator("dialog")).to_have_count(0)
    assert console.page.evaluate("dispatchEvent(new Event('beforeunload', { cancelable: true }))")


def test_a_button_that_is_still_at_work_says_that_it_takes_no_press(console, box):
    console.sign_in(box.token())
    held = []
    console.page.route("**/me", lambda route: held.append(route), times=1)

    with console.page.expect_request("**/me"):
        console.button("Refresh").press("Enter")
    expect(console.button("Refresh")).to_be_disabled()
    expect(console.button("Refresh")).to_be_focused()

    held[0].continue_()
    expect(console.button("Refresh")).to_be_enabled()


def test_focus_stays_in_a_dialog_whose_control_goes_away(console, box, store):
    save_task(store, "hello", "Hello", shell("seq 30000; sleep 60"))
    console.sign_in(box.token())

    console.page.get_by_role("button", name="Run: Hello").click()
    expect(console.page.locator(".log")).to_contain_text("30000")
    for label in ("Start", "Stop"):
        console.button(label).press("Enter")
        expect(console.front).to_be_focused()


def test_a_new_secret_does_not_take_the_name_of_another(console, box, store):
    console.sign_in(box.token(), "secrets").button("New secret").click()
    console.field("Name").fill("taken")
    console.field("Value").fill("mine")
    vault.put(store, OWNER, "taken", "hunter2")
    console.expected_failures.add("409")

    console.button("Save").click()
    console.shows("A secret with this name exists.")
    console.button("Cancel").click()
    console.button("Discard").click()

    console.shows("Version {0}", 1)


def test_coming_back_keeps_the_audit_pages_that_were_opened(console, box, store):
    with store.write():
        for number in range(60):
            save_task(store, f"job-{number}", f"job-{number}")
    console.sign_in(box.token(), "audit").button("Show more").click()
    console.shows("job-0")
    save_task(store, "newest", "newest")

    console.come_back()

    console.shows("newest")
    console.shows("job-0")


def test_nothing_is_asked_once_the_session_has_ended(console, box, store):
    save_task(store, "hello", "Hello")
    console.sign_in(box.token()).page.get_by_role("switch").click()
    console.approval_code()

    console.page.evaluate("dispatchEvent(new Event('pagehide'))")
    console.field("Access token").wait_for()
    console.check("signed-out")

    assert "Bearer null" not in [request.headers.get("authorization") for request in console.requests]
