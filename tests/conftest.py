import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.box import Box  # noqa: E402


@pytest.fixture
def box(tmp_path):
    """An empty data folder. Servers that were started on it are stopped afterwards."""
    made = Box(tmp_path)
    yield made
    made.close()


@pytest.fixture
def server(box):
    """A console that stays awake."""
    return box.serve()


@pytest.fixture
def api(server):
    """The owner's client."""
    return server.api()
