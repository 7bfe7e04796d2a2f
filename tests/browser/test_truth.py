"""When the line drops, or the token or role changes, the page still says only what is so."""

import pytest
from playwright.sync_api import expect

from edgeconsole.authority import credentials
from edgeconsole.tasks.definitions import catalog, editing
from tests.browser.scenes import OWNER, save_task
from tests.browser.test_editor import edit, save

NO_ANSWER = "The server did not answer, so this may or may not have been done."


def lose_next_success(console, pattern):
    """The server carries the request out, and its reply never arrives."""
    console.expected_failures.add("ERR_FAILED")
    lost = []

    def handle(route):
        reply = route.fetch()
        if reply.ok and route.request.method != "GET" and not lost:
            lost.append(reply)
            route.abort()
        else:
            route.fulfill(response=reply)

    console.page.route(pattern, handle)


@pytest.mark.parametrize("way_on", ["same dialog", "cancel and save again"])
def test_saving_again_after_a_lost_reply_tells_that_it_was_saved(console, box, store, way_on):
    save_task(store, "hello", "Hello")
    edit(console, box.token())
    console.field("Name").fill("Saved once")
    lose_next_success(console, "**/tasks/hello")
    console.button("Save").click()
    box.cli("approve", console.approval_code(), "--yes")
    console.button("I have approved it").click()
    console.shows(NO_ANSWER)

    if way_on == "same dialog":
        console.button("I have approved it").click()
    else:
        # Cancelling gives the ticket back, and the server refuses one that is spent.
        console.expected_failures.add("401")
        console.button("Cancel").click()
        console.shows(NO_ANSWER)
        console.button("Save").click()

    console.shows("Saved as revision {0}.", 2)
    assert catalog.get(store, "default", "hello").revision == 2


def test_a_lost_reply_to_a_start_or_a_deletion_is_safe_to_repeat(console, box, store):
    save_task(store, "hello", "Hello")
    console.sign_in(box.token(), "task/hello")
    lose_next_success(console, "**/tasks/hello/runs")
    console.page.route("**/task-overview*", lambda route: route.abort(), times=1)
    run = console.page.get_by_role("button", name="Run: Hello")
    run.click()
    console.shows("This is how things stood at")
    run.click()
    console.shows("Exit code {0}", 0)
    assert len(box.json("task", "runs")) == 1
    console.button("Close").click()

    lose_next_success(console, "**/tasks/hello?*")
    console.button("Delete").click()
    box.cli("approve", console.approval_code(), "--yes")
    console.button("I have approved it").click()
    console.shows(NO_ANSWER)
    console.button("I have approved it").click()

    console.shows("Deleted {0}.", "Hello")
    console.shows("No tasks yet")


def test_what_could_not_be_refreshed_says_how_old_it_is(console, box, store):
    save_task(store, "hello", "Hello")
    console.sign_in(box.token()).expected_failures.add("ERR_INTERNET_DISCONNECTED")
    read_at = console.page.locator(".as-of").inner_text().removeprefix("As of ")

    console.page.context.set_offline(True)
    console.come_back()
    console.shows("This is how things stood at {0}.", read_at)
    console.check("stale")

    console.page.context.set_offline(False)
    console.button("Try again").click()
    expect(console.page.locator(".warnings")).to_be_hidden()


def test_a_draft_survives_a_revoked_token_for_its_own_user_only(console, box, store):
    save_task(store, "hello", "Hello")
    token, credential_id = credentials.create(store, OWNER, "ana", "owner")[:2]
    edit(console, token)
    console.field("Name").fill("Draft")
    credentials.revoke(store, OWNER, credential_id)
    console.expected_failures |= {"401", "409"}

    console.button("Save").click()
    console.field("Access token").fill(box.token("owner", "bo"))
    console.page.keyboard.press("Enter")
    console.shows("This token is not {0}'s, whose draft is open.", "ana")
    console.check("sign-in-again")
    console.field("Access token").fill(box.token("owner", "ana"))
    console.page.keyboard.press("Enter")

    console.button("Load the latest and keep my changes").click()
    console.approve()
    console.shows("Your changes now sit on revision {0}. Check them, then save.", 1)
    save(console, 2)
    assert editing.get(store, "default", "hello").definition.name == "Draft"


def test_the_frame_follows_a_change_of_role(console, box, store):
    save_task(store, "hello", "Hello")
    console.sign_in(box.token("admin", "ana")).expected_failures.add("403")
    credentials.set_role(store, OWNER, "ana", "viewer")

    console.page.get_by_role("button", name="Run: Hello").click()

    console.shows("Your role does not allow this.")
    expect(console.page.locator(".who small")).to_have_text("viewer")
    expect(console.page.locator("nav a")).to_have_text(["Tasks", "Runs", "Orders", "Status"])
    expect(console.button("New task")).to_have_count(0)
