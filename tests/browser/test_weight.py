"""What a browser has to fetch."""

import pytest

from tests.browser.scenes import add_household

QINGLONG_BYTES = 69_723


@pytest.mark.parametrize(("language", "share"), [("en", 0.5), ("zh", 0.55)])
def test_the_first_screen_takes_about_half_of_qinglongs_bytes(server, box, store, visit, language, share):
    add_household(store)
    console = visit(server.url, language=language).sign_in(box.token())
    console.page.wait_for_load_state("networkidle")

    files = {request.url: request.response() for request in console.requests if "/api/" not in request.url}
    size = sum(len(reply.body()) for reply in files.values())

    print(f"\nfirst screen, {language}: {size} bytes in {len(files)} files")
    assert size <= QINGLONG_BYTES * share
    assert {reply.headers["content-encoding"] for reply in files.values()} == {"gzip"}
