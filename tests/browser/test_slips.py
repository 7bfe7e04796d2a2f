"""Neither a slip of the hand nor someone else's change costs the user a draft or their place."""

import pytest
from playwright.sync_api import expect

from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.secrets import vault
from tests.browser.scenes import OWNER, Purchase, save_task, shell
from tests.browser.test_editor import edit, save

CATCH_UP = "Load the latest and keep my changes"


def catch_up(console):
    console.expected_failures.add("409")
    console.button("Save").click()
    console.button(CATCH_UP).press("Enter")
    console.approve()
    console.shows("Your changes now sit on revision {0}. Check them, then save.", 2)


def test_catching_up_overrides_only_what_the_user_changed(console, box, store):
    def variables(**values):
        return [{"name": name, "kind": "public", "value": value} for name, value in values.items()]

    save_task(
        store, "hello", "Hello", shell("old", environment=variables(A="1", B="1", C="1")), cron="0 4 * * *"
    )
    edit(console, box.token())
    console.field("What to run").select_option("argv")
    console.field("File").fill("/bin/second-thoughts")
    console.field("What to run").select_option("shell")
    console.field("Time zone").fill("UTC")
    console.page.get_by_text("Timeout, retries and variables").click()
    console.field("Value").first.fill("mine")
    console.button("Remove").last.click()
    theirs = shell("theirs", environment=variables(A="2", C="1", D="2"))
    save_task(store, "hello", "Hello", theirs, cron="0 5 * * *")

    catch_up(console)
    save(console, 3)

    task = editing.get(store, "default", "hello")
    config, [trigger] = task.definition.spec.config, task.triggers
    assert (config["command"]["command"], config["environment"]) == ("theirs", variables(A="mine", D="2"))
    assert (trigger.spec.config["expression"], trigger.spec.config["timezone"]) == ("0 5 * * *", "UTC")


@pytest.mark.parametrize(
    ("place", "form", "label"),
    [
        ("tasks", "New task", "Name"),
        ("secrets", "New secret", "Value"),
        ("orders", "New purchase", "Product"),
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


def test_focus_stays_in_a_dialog_whose_control_goes_away(console, box, store):
    save_task(store, "hello", "Hello", shell("seq 30000; sleep 60"))
    edit(console, box.token())
    console.field("Name").fill("Mine")
    save_task(store, "hello", "Hello", shell("seq 30000; sleep 61"))
    catch_up(console)
    expect(console.front).to_be_focused()
    console.page.keyboard.press("Escape")
    console.button("Discard").click()

    console.page.get_by_role("button", name="Run: Hello").click()
    expect(console.page.locator(".log")).to_contain_text("30000")
    for label in ("Start", "Stop"):
        console.button(label).press("Enter")
        expect(console.front).to_be_focused()


def test_focus_goes_to_the_heading_after_an_authorization(console, box):
    console.sign_in(box.token(), f"order/{Purchase(box).id}")
    console.page.get_by_role("radio").first.check()
    console.field("SKU matches").check()

    console.button("Confirm product and authorize order").press("Enter")

    console.button("Change choice").wait_for()
    expect(console.page.locator("h1")).to_be_focused()


def test_a_new_secret_does_not_take_the_name_of_another(console, box, store):
    console.sign_in(box.token(), "secrets").button("New secret").click()
    console.field("Name").fill("taken")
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
            save_task(store, f"job-{number}", "Job")
    console.sign_in(box.token(), "audit").button("Show more").click()
    console.shows("job-0")
    save_task(store, "newest", "Job")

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
