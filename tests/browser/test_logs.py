"""The log viewer."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.driver import PHONE
from tests.browser.scenes import save_task, shell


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
    script = f"cd {box.root}; echo x >> tries; wc -l < tries; [ $(wc -l < tries) = 2 ] || exit 7"
    save_task(store, "flaky", "Flaky", shell(script, retries=1))
    console.sign_in(box.token()).page.get_by_role("button", name="Run: Flaky").click()
    expect(console.page.locator(".facts")).to_contain_text("Succeeded")
    expect(console.page.locator(".log")).to_have_text("2")
    console.field("Attempt").select_option(label="Attempt 1")
    expect(console.page.locator(".log")).to_have_text("1")
    expect(console.page.locator(".facts .badge")).to_have_text("Failed")
    console.shows("Exit code {0}", 7)
    console.shows("The whole run: {0}", "Succeeded")
    console.check("attempts")
    console.button("Close").click()

    shutil.rmtree(store.folder.logs)
    console.expected_failures.add("410")
    console.page.get_by_title("Open the log").click()

    removed = "This log was removed to save space, or by a reboot."
    expect(console.page.locator(".log:empty")).to_have_attribute("data-empty", removed)


@pytest.mark.parametrize(
    "start_reading",
    ["(log) => log.scrollTo(0, 0)", "(log) => getSelection().selectAllChildren(log)"],
    ids=["scrolled up", "text selected"],
)
def test_a_reader_keeps_their_place_and_is_told_of_the_rest(console, box, store, start_reading):
    gate = box.root / "gate"
    save_task(store, "wait", "Wait", shell(f"seq 200; until [ -e {gate} ]; do sleep 0.1; done; seq 201 400"))
    console.sign_in(box.token()).page.get_by_role("button", name="Run: Wait").click()
    log = console.page.locator(".log")
    expect(log).to_contain_text("200")
    log.evaluate(start_reading)
    reading = "(log) => [log.scrollTop, getSelection().toString()]"
    before = log.evaluate(reading)

    gate.touch()
    console.shows("Exit code {0}", 0)

    console.shows("0–46%")
    assert log.evaluate(reading) == before
    expect(console.button("Later")).to_be_enabled()
    console.check("more-output")
    console.button("There is more output").click()
    expect(log).to_contain_text("400")


def test_a_search_finds_lines_beyond_the_page_that_is_shown(console, box, store):
    save_task(store, "long", "Long", shell("seq 9000; echo 'an Error (1.5)'; seq 9000"))
    console.sign_in(box.token()).page.get_by_role("button", name="Run: Long").click()
    console.shows("Exit code {0}", 0)

    console.field("Search the log").fill("error (1.")
    console.page.keyboard.press("Enter")
    console.shows("Matching lines: {0}", 1)
    console.button("an Error (1.5)").click()

    expect(console.page.locator(".log mark")).to_have_text("Error (1.")
    expect(console.page.locator(".log mark")).to_be_in_viewport()
    console.check("log-search")
