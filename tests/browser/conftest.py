import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driver import DESKTOP, LAPTOP, PHONE, Console
from tests.trials.sizes import size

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

    def open_console(url, viewport=DESKTOP, language="en", **settings):
        locale = {"en": "en-US", "zh": "zh-CN"}[language]
        page = browser.new_context(viewport=viewport, locale=locale, **settings).new_page()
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


LOOKS = {
    "desktop-en": (DESKTOP, "en", "light"),
    "phone-zh": (PHONE, "zh", "dark"),
    "laptop-zh": (LAPTOP, "zh", "light"),
    "phone-en": (PHONE, "en", "light"),
    "desktop-zh": (DESKTOP, "zh", "dark"),
}


# The quick pair has both ends of the widths, both languages and both themes.
@pytest.fixture(params=size(["desktop-en", "phone-zh"], list(LOOKS)))
def any_console(request, server, visit):
    viewport, language, scheme = LOOKS[request.param]
    return visit(server.url, viewport, language, color_scheme=scheme, has_touch=viewport is PHONE)


@pytest.fixture
def store(box):
    with box.store() as opened:
        yield opened
