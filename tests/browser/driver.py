"""A person at the console, and the checks that every screen must pass."""

import json
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from edgeconsole.resources import STATIC

DESKTOP = {"width": 1440, "height": 900}
LAPTOP = {"width": 1024, "height": 768}
PHONE = {"width": 390, "height": 844}
CHINESE = json.loads(Path(STATIC, "zh.json").read_text())

# Scrolling boxes count too: a dialog's body can overflow while the page does not.
TOO_WIDE = """() => [...document.querySelectorAll("html, dialog, .body, .card, .log, td, .side")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.outerHTML.slice(0, 120))"""
TOO_LOW = """() => [...document.querySelectorAll("a, button, input, select, textarea, summary")]
    .map((control) => control.matches("[type=radio], [type=checkbox]") ? control.closest("label") : control)
    .filter((control) => control.checkVisibility() && control.getBoundingClientRect().height < 43.9)
    .map((control) => control.outerHTML)"""
SERIOUS_FINDINGS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => [id, html, failureSummary]))"""
KEPT = """async () => [
    ...Object.keys(localStorage), ...Object.keys(sessionStorage), ...await indexedDB.databases(),
    ...await caches.keys(), ...await navigator.serviceWorker.getRegistrations(), history.state, window.name,
].filter(Boolean)"""


class Console:
    def __init__(self, page, url, language, approver):
        self.page, self.url, self.language = page, url, language
        self._approver = approver
        self.requests, self.errors = [], []
        # Chromium logs every 4xx reply by itself, and 428 is how the server asks for an approval.
        self.expected_failures = {"428"}
        page.on("request", lambda request: self.requests.append(request))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._note)

    def _note(self, message):
        failure = re.match(r"Failed to load resource: (?:.* status of (\d+)|net::(\w+))", message.text)
        if not failure or (failure[1] or failure[2]) not in self.expected_failures:
            self.errors.append(f"{message.text} at {message.location['url']}")

    def t(self, english, *values):
        return (CHINESE[english] if self.language == "zh" else english).format(*values)

    @property
    def front(self):
        """The topmost dialog, or else the page."""
        return self.page.locator("body, dialog[open]").last

    def button(self, english, *values):
        return self.front.get_by_role("button", name=self.t(english, *values), exact=True)

    def field(self, english):
        return self.front.get_by_label(self.t(english), exact=True)

    def shows(self, english, *values):
        expect(self.page.get_by_text(self.t(english, *values)).filter(visible=True).first).to_be_visible()

    def is_marked(self, label, english, *values):
        wrong = self.field(label).and_(self.page.locator("[aria-invalid]"))
        expect(wrong.locator("+ .error")).to_have_text(self.t(english, *values))

    def open(self, place=""):
        self.page.goto(self.url + (place and f"#/{place}"))
        self.field("Access token").wait_for()

    def sign_in(self, token, place=""):
        self.open(place)
        self.field("Access token").fill(token)
        self.button("Sign in").click()
        expect(self.page.locator(".frame h1").first).to_be_visible()
        return self

    def go(self, english):
        self.page.get_by_role("navigation").get_by_role("link", name=self.t(english)).click()
        expect(self.page.locator("h1")).to_have_text(self.t(english))

    def come_back(self):
        self.page.evaluate("dispatchEvent(new Event('focus'))")

    def approval_code(self):
        return self.page.locator(".approval .command code").inner_text().removeprefix("edgeconsole approve ")

    def approve(self):
        """Run the command that the dialog shows, and return to the page. Gives what the command printed."""
        code = self.approval_code()
        printed = self._approver(code)
        self.come_back()
        expect(self.page.get_by_text(f"edgeconsole approve {code}")).to_have_count(0)
        return printed

    def sent(self, method, path_end):
        return [
            request
            for request in self.requests
            if request.method == method and urlsplit(request.url).path.endswith(path_end)
        ]

    def check(self, name):
        """Check the screen as it stands. With CONSOLE_SCREENSHOTS=DIR, keep a picture of it."""
        expect(self.page.locator(".loading")).to_have_count(0)
        if folder := os.environ.get("CONSOLE_SCREENSHOTS"):
            path = f"{folder}/{name}-{self.page.viewport_size['width']}-{self.language}.png"
            self.page.screenshot(path=path, full_page=not self.page.locator("dialog").count())
        assert self.page.evaluate(TOO_WIDE) == [], name
        assert self.page.evaluate(TOO_LOW) == [], name
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(Axe().axe_script)
        assert self.page.evaluate(SERIOUS_FINDINGS) == [], name

    def check_the_whole_visit(self):
        assert self.errors == []
        assert self.page.evaluate(KEPT) == []
        assert self.page.context.cookies() == []
        addresses = [self.page.url, *(request.url.removeprefix("blob:") for request in self.requests)]
        assert {urlsplit(address)[:2] for address in addresses} == {urlsplit(self.url)[:2]}
        assert [address for address in addresses if re.search("ql3[a-z]_", address)] == []
