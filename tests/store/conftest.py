import pytest

from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(str(tmp_path / "data"))


@pytest.fixture
def store(folder):
    opened = Store(folder)
    yield opened
    opened.close()
