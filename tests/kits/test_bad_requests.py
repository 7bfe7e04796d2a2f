"""The trial of spoiled requests again, on musl, whose allocator and stack differ from glibc's."""

import pytest

from tests.kits.artifacts import unpack
from tests.kits.unpacked import box_of
from tests.trials.barrage import withstand_bad_requests
from tests.trials.sizes import size


@pytest.mark.parametrize("target", ["amd64-musl-py3.11", "amd64-musl-py3.13"])
def test_a_musl_kit_withstands_spoiled_requests(target, tmp_path):
    box = box_of(unpack(target, tmp_path), target, tmp_path)
    try:
        withstand_bad_requests(box, size(3000, 100_000), target)
    finally:
        box.close()
