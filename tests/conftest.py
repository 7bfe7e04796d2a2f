import pytest

pytest.register_assert_rewrite(
    "tests.support",
    "tests.browser.driver",
    "tests.orders.actors",
    "tests.scripts.site",
    "tests.trials.clock_oracle",
    "tests.trials.disk_mounts",
    "tests.trials.kill_load",
    "tests.trials.soundness",
)

from edgeconsole.backup import sealed  # noqa: E402
from tests.support import sample  # noqa: E402
from tests.support.box import Box  # noqa: E402
from tests.support.rig import Rig  # noqa: E402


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


@pytest.fixture
def other_box(tmp_path):
    (tmp_path / "other").mkdir()
    made = Box(tmp_path / "other")
    yield made
    made.close()


@pytest.fixture
def known(box):
    """Fills `box` with the sample."""
    with box.store() as store:
        return sample.populate(store)


@pytest.fixture
def quick_keys(monkeypatch):
    """A backup that this process makes states a cheap key derivation, which a restore then follows."""
    monkeypatch.setattr(sealed, "MEMORY_BYTES", 8192)
    monkeypatch.setattr(sealed, "PASSES", 1)


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """A store and a runner in the test's own process."""
    made = Rig(tmp_path, monkeypatch)
    yield made
    made.close()
