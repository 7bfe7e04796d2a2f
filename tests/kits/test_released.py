"""Upgrading from the kit of the last release, which is built here from its commit."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.kits.artifacts import PROJECT
from tests.kits.scratch_root import INSTALL, TARGET
from tests.kits.test_install import next_release, versions
from tests.kits.test_taken_lines import CRONTAB, LINES, TAKEN, take_over
from tests.support.waiting import wait_until

RELEASE, COMMIT = "0.1.0", "91016c7"
BUILD_ONE = f"""
import sys
from builder import archives, kit, targets
[target] = [each for each in targets.TARGETS if str(each) == "{TARGET}"]
sys.stdout.buffer.write(archives.tarball(kit.kit_files("{RELEASE}", target), "released/"))
"""


@pytest.fixture(scope="module")
def released_kit(tmp_path_factory):
    source = subprocess.run(["git", "archive", COMMIT], cwd=PROJECT, capture_output=True)
    if source.returncode:
        pytest.skip(f"this checkout's history does not reach back to {RELEASE}")
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x"], input=source.stdout, cwd=folder, check=True)
    packed = subprocess.check_output([sys.executable, "-c", BUILD_ONE], cwd=folder / "packaging")
    (folder / "kit.tar.gz").write_bytes(packed)
    return folder / "kit.tar.gz"


@pytest.fixture
def router(router, released_kit):
    """It runs the release, with a secret, a schedule, a run and a taken-over crontab line."""
    shutil.copy(released_kit, router / "/tmp/released.tar.gz")
    router.run("cd /tmp && tar -xzf released.tar.gz && sh released/install.sh")
    router.run("printf 12345 | edgeconsole secret set WORD")
    router.run("edgeconsole task add count --secret WORD=WORD --shell 'echo ${#WORD}'")
    router.run("edgeconsole task add tick --cron '*/3 * * * * *' --shell 'echo >>/tmp/ticks'")
    assert router.run("edgeconsole task run count --wait") == "5\n"
    take_over(router)
    return router


def assert_all_goes_on(router):
    wait_until(router.is_served)
    assert len(json.loads(router.run("edgeconsole task runs count --json"))) == 1
    assert router.run("edgeconsole task run count --wait") == "5\n"
    ticks = router.read("/tmp/ticks")
    wait_until(lambda: router.read("/tmp/ticks") != ticks)
    assert (router / CRONTAB).read_bytes() == TAKEN


def test_an_upgrade_keeps_everything_and_gains_a_plan_and_claims_that_sysupgrade_keeps(router):
    router.run(INSTALL)

    assert_all_goes_on(router)
    assert json.loads(router.run("edgeconsole status --json"))["concerns"] == []
    kept = tuple(router.read("/lib/upgrade/keep.d/edgeconsole").split())
    for name in ("/etc/edgeconsole/plan", "/etc/edgeconsole/claims"):
        assert (router / name).is_file() and name.startswith(kept)
    router.run(f"edgeconsole import crontab {CRONTAB} --undo")
    assert (router / CRONTAB).read_bytes() == LINES


def test_an_upgrade_that_serves_and_then_crashes_leaves_nothing_of_its_own(router):
    old_versions, old_names = versions(router), set(router.files("etc/edgeconsole"))
    serve_briefly = (
        "sh /tmp/launcher serve & until [ -s /etc/edgeconsole/plan ] && [ -s /var/run/edgeconsole/notes ]; "
        "do :; done; kill -9 $!; : >/tmp/served; exit 1"
    )
    launcher = router.read("/tmp/kit/bin/edgeconsole").replace('"$0"', "/tmp/kit/bin/edgeconsole")
    (router / "/tmp/launcher").write_text(launcher)
    next_release(router, f'[ "$1" != serve ] || {{ {serve_briefly}; }}')

    result = router.attempt(INSTALL)

    assert "The installed version stays in use" in result.stderr and (router / "/tmp/served").exists()
    assert versions(router) == old_versions
    assert set(router.files("etc/edgeconsole")) == old_names
    assert not (router / "/var/run/edgeconsole/notes").exists()
    assert_all_goes_on(router)
