import pytest

pytest.register_assert_rewrite(
    "tests.trials.clock_oracle",
    "tests.trials.disk_mounts",
    "tests.trials.kill_load",
    "tests.trials.soundness",
)
