"""What a browser has to fetch."""

import pytest

from tests.browser.scenes import add_household
from tests.trials.sizes import size


# Chinese takes the same files as English, and one more.
@pytest.mark.parametrize("language", size(["zh"], ["en", "zh"]))
def test_the_first_screen_stays_within_30000_bytes_compressed(server, box, store, visit, language):
    add_household(store)
    console = visit(server.url, language=language).sign_in(box.token())
    console.page.wait_for_load_state("networkidle")

    files = {request.url: request.response() for request in console.requests if "/api/" not in request.url}
    total = sum(int(reply.headers["content-length"]) for reply in files.values())

    print(f"\nfirst screen, {language}: {total} bytes in {len(files)} files")
    assert total <= 30_000
    assert {reply.headers["content-encoding"] for reply in files.values()} == {"gzip"}
