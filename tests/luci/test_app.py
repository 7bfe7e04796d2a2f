"""The app's views and the console inside them, on a phone."""

import os

import pytest
from playwright.sync_api import expect

from edgeconsole import clock
from edgeconsole.alerts.phrases import CHINESE_CONCERN_ADVICE
from edgeconsole.tasks.definitions import editing
from tests.browser.driver import CHINESE, PHONE
from tests.browser.scenes import HOUR_MS, MARKUP, save_task, shell
from tests.luci.router import CGI
from tests.support.api import PRESENCE
from tests.support.waiting import wait_until


class Phone:
    def __init__(self, page, router):
        self.page, self.router = page, router
        self.console = page.frame_locator("iframe")
        self.errors, self.requests = [], []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url.removeprefix(router.url)))

    def sign_in(self, visitor):
        cookie = {"name": "sysauth_http", "value": visitor.token, "url": f"{self.router.url}/cgi-bin/luci/"}
        self.page.context.add_cookies([cookie])

    def open(self, tab=""):
        self.page.goto(f"{self.router.url}/cgi-bin/luci/admin/services/edgeconsole{tab}")

    def tap(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def tap_in_console(self, name):
        self.console.get_by_role("button", name=name, exact=True).click()

    def shows(self, text):
        expect(self.page.get_by_text(text)).to_be_visible()


@pytest.fixture
def phone(browser, router, root):
    with browser.new_context(viewport=PHONE) as context:
        made = Phone(context.new_page(), router)
        made.sign_in(root)
        yield made
        assert made.errors == []
        assert [url for url in made.requests if root.token in url or "ql3" in url] == []


def stored(store):
    return editing.get(store, "default", "hello")


def test_the_list_takes_one_request_and_a_switch_takes_one_yes_to_text(router, phone, store):
    save_task(store, "hello", "Hello", shell(f"echo {MARKUP}"))
    router.serve()
    phone.open()
    switch = phone.console.get_by_role("switch")
    expect(switch).to_be_checked()
    assert [url for url in phone.requests if url.startswith(CGI)] == [f"{CGI}/api/luci/console"]

    switch.click()
    expect(phone.page.locator(".edgeconsole-request")).to_contain_text(f"echo {MARKUP}")
    phone.tap("Decline")
    expect(switch).not_to_have_attribute("aria-busy", "true")
    assert stored(store).summary.enabled
    switch.click()
    phone.tap("Approve")

    expect(switch).not_to_be_checked()
    assert not stored(store).summary.enabled


def test_another_origin_that_frames_the_console_gets_nothing(router, phone):
    router.serve()
    (page,) = (router.door / "page").iterdir()
    framing = f"""<iframe src="{router.url}/luci-static/edgeconsole/{page.name}/luci.html"></iframe>
        <script>document.querySelector("iframe").luci = {{ replies: "{{}}" }}</script>"""

    phone.page.goto(router.url.replace("127.0.0.1", "localhost") + "/luci.js")

    with phone.page.expect_request(f"{router.url}/cgi-bin/luci/admin/services/edgeconsole"):
        phone.page.set_content(framing)

    assert [url for url in phone.requests if url.startswith(CGI)] == []


def test_a_request_that_expires_can_be_asked_again_and_back_withdraws_it(router, phone, store):
    save_task(store, "hello", "Hello")
    router.serve()
    phone.page.clock.install()
    phone.open()
    phone.console.get_by_role("link", name="Hello").click()
    expect(phone.console.locator("h1")).to_have_text("Hello")
    phone.console.get_by_role("switch").click()
    phone.shows("seconds left")

    phone.page.clock.fast_forward("02:01")
    phone.tap("Ask again")
    phone.shows("seconds left")
    phone.page.evaluate("history.back()")

    expect(phone.page.locator(".edgeconsole-request")).to_have_count(0)
    wait_until(lambda: not os.listdir(store.folder.presence))
    assert stored(store).summary.enabled


def test_a_second_request_waits_until_the_first_is_answered(router, phone, store):
    for task_id in ("first", "second"):
        save_task(store, task_id, task_id)
    router.serve()
    phone.open()
    request = phone.page.locator(".edgeconsole-request")
    phone.console.get_by_role("switch").first.click()
    expect(request).to_contain_text("task first")

    with phone.page.expect_response(lambda reply: reply.status == 428):
        phone.console.get_by_role("switch").last.dispatch_event("click")
    phone.tap("Approve")
    expect(request).to_contain_text("task second")
    phone.tap("Decline")

    expect(phone.console.get_by_role("switch").first).not_to_be_checked()
    assert editing.get(store, "default", "second").summary.enabled


def test_a_reload_keeps_the_place_a_draft_outlasts_the_session_and_a_sign_out_ends_it(router, phone, store):
    save_task(store, "hello", "Hello", cron="0 4 * * *")
    router.serve()
    phone.sign_in(first := router.sign_in())
    phone.open()
    phone.console.get_by_role("link", name="Hello").click()
    expect(phone.console.locator("h1")).to_have_text("Hello")
    phone.page.reload()
    phone.tap_in_console("Edit")
    phone.tap("Approve")
    phone.console.get_by_label("Name", exact=True).fill("Renamed")

    phone.tap_in_console("Save")
    phone.shows("Approve this request?")
    router.sign_out(first)
    phone.tap("Approve")
    phone.shows("Your draft is still here")
    phone.sign_in(second := router.sign_in())
    phone.tap("Continue")
    phone.tap_in_console("Load the latest and keep my changes")
    phone.tap("Approve")
    expect(phone.console.get_by_text("Check them, then save.")).to_be_visible()
    phone.tap_in_console("Save")
    phone.tap("Approve")
    expect(phone.console.locator("h1")).to_have_text("Renamed")

    router.sign_out(second)
    phone.tap_in_console("Refresh")
    phone.shows("Authorization Required")


def test_the_console_follows_lucis_language_and_a_read_only_user_gets_no_controls(router, phone, store):
    save_task(store, "hello", "Hello")
    router.serve()
    router.language = "zh-cn"
    phone.sign_in(router.sign_in("reader", access=["read"]))

    phone.open()

    expect(phone.console.locator("h1")).to_have_text(CHINESE["Tasks"])
    expect(phone.console.get_by_role("switch")).to_have_count(0)
    for tab in ("/crontab", "/approve"):
        phone.open(tab)
        phone.shows("This takes a LuCI account with write access.")


def test_the_service_tab_shows_a_concern_in_lucis_language(router, phone, store, monkeypatch):
    later_ms = clock.now_ms() + 2 * HOUR_MS
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now_ms", lambda: later_ms)
        save_task(store, "hello", "Hello")
    router.language = "zh-cn"

    phone.open("/service")

    phone.shows(CHINESE_CONCERN_ADVICE["clock_behind"])
    phone.shows("The service is stopped")


def test_a_new_owner_starts_the_service_takes_the_crontab_over_and_hands_it_back(router, phone, box, store):
    crontab = "0 4 1 1 * echo '<b>one</b>'\n0 5 1 1 * echo two #some-package\n"
    router.crontab.write_text(crontab)
    phone.open()
    phone.shows("The service is stopped")
    phone.tap("Start the service")

    phone.tap_in_console("Take over the crontab")
    phone.shows("echo '<b>one</b>'")
    phone.tap("Take over")
    phone.shows("edgeconsole runs it, as the task")
    assert router.crontab.read_text() == f"#edgeconsole# {crontab}"
    phone.tap("Close")
    box.cli("task", "disable", "echo")
    phone.page.reload()
    phone.tap("Hand back to cron")
    phone.shows("You switched these off, but cron will run them again: echo")
    assert router.crontab.read_text() == f"#edgeconsole# {crontab}"
    box.cli("task", "enable", "echo")
    phone.tap("Hand back")
    phone.shows("Cron has its lines back")

    assert router.crontab.read_text() == crontab
    actions = ["task.create", "task.enable", "task.disable"]
    assert store.rows("SELECT action FROM audit WHERE user = 'luci:root'") == [(each,) for each in actions]
    phone.open("/service")
    phone.shows("0 enabled of 1, 0 failing")


def test_another_persons_request_is_approved_by_its_code(router, phone, store):
    save_task(store, "hello", "Hello", shell("true\n" * 100))
    ana, off = router.serve(console=True).api("operator", "ana"), {"enabled": False, "expectedRevision": 1}
    challenge = ana.post("/tasks/hello/enabled", off)
    phone.open("/approve")

    phone.page.get_by_label("Approval code").fill("AAAAAA")
    phone.tap("Show the request")
    phone.shows("No request is waiting under that code.")
    phone.page.get_by_label("Approval code").fill(f"edgeconsole approve {challenge['approvalCode']} ")
    phone.tap("Show the request")
    phone.shows("ana (token")
    phone.shows("more than the screen. Scroll and read it all.")
    phone.tap("Approve")
    phone.shows("Approved.")

    assert ana.post("/tasks/hello/enabled", off, {PRESENCE: challenge["ticket"]}).status == 200
