import pytest

from tests.kits.artifacts import KITS
from tests.kits.scratch_root import ScratchRoot


@pytest.fixture(scope="session", autouse=True)
def built_kits():
    if not (KITS / "SHA256SUMS").exists():
        pytest.exit("These tests need dist/kits. Run them with `make test-kits`.", returncode=2)


def scratch_root(tmp_path, system):
    root = ScratchRoot(tmp_path / system, system)
    root.download()
    yield root
    root.stop_service()


@pytest.fixture
def router(tmp_path):
    yield from scratch_root(tmp_path, "openwrt")


@pytest.fixture
def debian(tmp_path):
    yield from scratch_root(tmp_path, "debian")
