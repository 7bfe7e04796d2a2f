"""The checks that the other tests lean on can fail."""

import pytest


def test_each_check_of_a_screen_notices_its_fault(console):
    console.open()
    for selector, style, finding in [
        ("h1", "width: 2000px", "<html"),
        (".primary", "min-height: 0; height: 40px", "<button"),
        ("h1", "color: #eee", "color-contrast"),
    ]:
        target = console.page.locator(selector)
        target.evaluate("(node, style) => node.style.cssText = style", style)
        with pytest.raises(AssertionError, match=finding):
            console.check("spoiled")
        target.evaluate("(node) => node.style.cssText = ''")


def test_the_check_of_a_visit_notices_storage_errors_and_other_origins(console):
    console.open()
    console.page.evaluate("sessionStorage.kept = 1")
    with pytest.raises(AssertionError, match="kept"):
        console.check_the_whole_visit()
    console.page.evaluate("sessionStorage.clear(); console.error('oops')")
    with pytest.raises(AssertionError, match="oops"):
        console.check_the_whole_visit()
    console.errors.clear()
    console.page.goto(console.url.replace("127.0.0.1", "localhost"), wait_until="networkidle")
    with pytest.raises(AssertionError, match="localhost"):
        console.check_the_whole_visit()
    console.open()
    console.requests.clear()
