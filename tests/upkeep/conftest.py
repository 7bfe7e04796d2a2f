import pytest

from edgeconsole.upkeep import sealed
from tests.support.box import Box
from tests.upkeep import sample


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
