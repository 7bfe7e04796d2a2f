import pytest

from tests.kits.artifacts import KITS, tool
from tests.kits.openwrt_python import copy_declared_part
from tests.kits.scratch_root import ScratchRoot


@pytest.fixture(scope="session", autouse=True)
def built_kits():
    if not (KITS / "SHA256SUMS").exists():
        pytest.exit("These tests need dist/kits. Run them with `make test-kits`.", returncode=2)


@pytest.fixture(scope="session")
def openwrt_python(tmp_path_factory):
    return copy_declared_part(tool("amd64-musl"), tmp_path_factory.mktemp("openwrt-python"))


def scratch_root(tmp_path, system, python):
    root = ScratchRoot(tmp_path / system, system, python.parent.parent)
    root.download()
    yield root
    root.stop_service()


@pytest.fixture
def router(tmp_path, openwrt_python):
    yield from scratch_root(tmp_path, "openwrt", openwrt_python)


@pytest.fixture
def debian(tmp_path, openwrt_python):
    yield from scratch_root(tmp_path, "debian", openwrt_python)
