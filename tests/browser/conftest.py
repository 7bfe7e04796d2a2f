import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

pytest.register_assert_rewrite("tests.browser.driver")

from tests.browser.driver import DESKTOP, LAPTOP, PHONE, Console  # noqa: E402

expect.set_options(timeout=30_000)


# Not for the session: Playwright's event loop would stay in the way of other folders' tests.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "install Debian's chromium"
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as launched:
        yield launched


@pytest.fixture
def visit(browser, box):
    """Opens a fresh browser profile on an address. Each visit is checked when the test ends."""
    consoles = []

    def open_console(url, size=DESKTOP, language="en", **settings):
        locale = {"en": "en-US", "zh": "zh-CN"}[language]
        page = browser.new_context(viewport=size, locale=locale, **settings).new_page()
        consoles.append(Console(page, url, language, lambda code: box.cli("approve", code, "--yes").stdout))
        return consoles[-1]

    yield open_console
    try:
        for console in consoles:
            console.check_the_whole_visit()
    finally:
        for console in consoles:
            console.page.context.close()


@pytest.fixture
def console(server, visit):
    return visit(server.url)


# Light and dark each meet a wide and a narrow screen, and both languages.
@pytest.fixture(
    params=[(DESKTOP, "en", "light"), (LAPTOP, "zh", "dark"), (PHONE, "en", "dark"), (PHONE, "zh", "light")],
    ids=["desktop-en", "laptop-zh", "phone-en", "phone-zh"],
)
def any_console(request, server, visit):
    size, language, scheme = request.param
    return visit(server.url, size, language, color_scheme=scheme, has_touch=size is PHONE)


@pytest.fixture
def store(box):
    with box.store() as opened:
        yield opened
