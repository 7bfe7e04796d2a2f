import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.browser.conftest import browser as browser
from tests.browser.conftest import store as store
from tests.luci.router import Router


@pytest.fixture
def router(box):
    # Not under tmp_path, since a socket's path may have only 107 bytes.
    with tempfile.TemporaryDirectory() as root, closing(Router(box, Path(root))) as made:
        yield made


@pytest.fixture
def root(router):
    """A LuCI user with write access."""
    return router.sign_in()
