"""Alert destinations, and secrets beyond the plain case."""

from contextlib import closing

from playwright.sync_api import expect

from edgeconsole.tasks.secrets import vault
from tests.alerts.receiver import Receiver
from tests.browser.scenes import OWNER


def test_an_alert_destination_is_added_and_tested(console, box):
    console.sign_in(box.token(), "status").expected_failures.add("400")
    console.shows("No destination is told of failures")
    with closing(Receiver()) as receiver:
        console.button("Add a destination").click()
        console.field("Service").select_option("webhook")
        console.field("Address").fill("not an address")
        console.button("Save and send a test").click()
        expect(console.field("Address")).to_have_attribute("aria-invalid", "true")
        console.check("new-alert")
        console.field("Address").fill(f"{receiver.url}/private-hook")
        console.button("Save and send a test").click()
        console.approve()
        console.shows("Exit code {0}", 0)
        console.button("Close").click()

        console.shows("Getting through")
        assert [message.path for message in receiver.messages] == ["/private-hook"]
        assert "private-hook" not in console.page.content()
        console.check("alerts")
        box.cli("task", "pause", "notify-webhook")
        console.come_back()
        console.shows("No destination is told of failures")
        expect(console.page.locator(".alerts li .badge")).to_have_text("Paused")

        box.cli("task", "resume", "notify-webhook")
        receiver.status = 404
        console.page.locator(".alerts").get_by_role("button", name="Test").click()
        expect(console.page.locator(".log")).to_contain_text("404")
        expect(console.page.locator(".facts .badge")).not_to_have_text("Running")
        console.button("Close").click()
        console.shows("Not getting through")


def test_secrets_take_the_command_lines_rules_and_a_stale_one_has_a_way_on(console, box, store):
    vault.put(store, OWNER, "key", "first")
    console.sign_in(box.token(), "secrets").expected_failures |= {"400", "409"}
    console.button("New secret").click()
    console.field("Name").fill("key ")
    console.field("Value").fill("x")
    console.button("Save").click()
    console.is_marked("Name", "It must not start or end with a space.")
    console.button("Cancel").click()
    console.button("Discard").click()

    console.button("Replace {0}", "key").click()
    console.button("Save").click()
    console.is_marked("Value", "Fill this in.")
    assert vault.reveal(store, "default", "key") == "first"
    vault.put(store, OWNER, "key", "theirs")
    console.field("Value").fill("mine\n")
    console.button("Save").click()
    console.button("Save my value anyway").click()
    console.approve()

    console.shows("Version {0}", 3)
    assert vault.reveal(store, "default", "key") == "mine"


def test_bundles_are_groups_and_a_secret_in_use_leads_to_its_tasks(console, box, store):
    for name in ("key", "shop/TOKEN", "unused"):
        vault.put(store, OWNER, name, "hunter2")
    box.cli("task", "add", "direct", "--secret", "KEY=key", "--shell", "true")
    box.cli("task", "add", "bundled", "--bundle", "shop", "--shell", "true")
    console.sign_in(box.token(), "secrets").expected_failures.add("409")
    console.shows("Bundle {0}", "shop")

    console.button("Show their tasks").click()
    console.approve()
    cells = console.page.locator("td:first-child")
    expect(cells).to_have_text(["keydirect", "unusedNo task uses it", "shop/TOKENbundled"])
    console.check("secret-uses")

    console.button("Delete {0}", "key").click()
    console.button("Show which").click()
    console.approve()
    console.front.get_by_role("link", name="direct").click()
    expect(console.page.locator("h1")).to_have_text("direct")
    assert vault.reveal(store, "default", "key") == "hunter2"
