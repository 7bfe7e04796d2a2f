"""The packages for opkg, under a stand-in that has its order of steps and its faults."""

import re
import shutil

import pytest

from tests.kits.artifacts import KITS, Tarball, ipk_path
from tests.kits.scratch_root import INSTALL
from tests.kits.test_taken_lines import (
    CRONTAB,
    LINES,
    SERVICE,
    TAKEN,
    reboot,
    take_over,
    upgrade_firmware,
    wait_for_crontab,
)
from tests.support.waiting import wait_until

OPKG_INSTALL = "opkg install /tmp/edgeconsole.ipk"


@pytest.fixture
def router(router):
    shutil.copy(ipk_path(), router / "/tmp/edgeconsole.ipk")
    return router


@pytest.fixture
def installed(router):
    router.run(OPKG_INSTALL)
    wait_until(router.is_served)
    take_over(router)
    return router


def test_an_upgrade_keeps_the_lines_and_leaves_nothing_of_the_old_version(installed):
    assert "with opkg" in installed.attempt(INSTALL).stderr
    installed.run("mkdir /usr/lib/edgeconsole/current/lib/old")
    pid = installed.service_pid()

    installed.run(OPKG_INSTALL)

    wait_for_crontab(installed, TAKEN)
    assert installed.service_pid() != pid and "nothing runs" not in installed.read("/tmp/syslog")
    assert not (installed / "/usr/lib/edgeconsole/current/lib/old").exists()
    assert "match the manifest" in installed.run("edgeconsole doctor")


def test_an_upgrade_leaves_a_disabled_service_off_and_the_lines_with_cron(installed):
    installed.run(f"{SERVICE} disable && {OPKG_INSTALL}")
    assert not installed.service_pid() and (installed / CRONTAB).read_bytes() == LINES


@pytest.mark.parametrize("architecture", ["aarch64_cortex-a53", "aarch64_generic"])
def test_a_package_for_another_machine_changes_nothing(installed, architecture):
    shutil.copy(ipk_path(architecture), installed / "/tmp/other.ipk")
    folders = ("usr/lib/edgeconsole", "usr/lib/opkg", "etc/crontabs")
    before, pid = installed.files(*folders), installed.service_pid()
    installed.attempt("opkg install /tmp/other.ipk")
    assert (installed.files(*folders), installed.service_pid()) == (before, pid)


def test_cron_has_the_lines_after_an_upgrade_that_was_cut_short_and_installing_again_mends_it(installed):
    assert installed.attempt(f"touch /tmp/opkg.dies && {OPKG_INSTALL}").returncode == 137
    assert (installed / CRONTAB).read_bytes() == LINES

    installed.run(f"rm /tmp/opkg.dies && {OPKG_INSTALL}")

    wait_for_crontab(installed, TAKEN)
    assert "match the manifest" in installed.run("edgeconsole doctor")


def test_it_installs_over_the_files_that_a_firmware_upgrade_kept(router):
    bare = router.files()
    router.run(OPKG_INSTALL)
    take_over(router)
    upgrade_firmware(router, bare)
    reboot(router)
    assert (router / CRONTAB).read_bytes() == LINES
    router.run(f"mv /tmp/python3.11 /usr/bin && {OPKG_INSTALL}")
    wait_for_crontab(router, TAKEN)


def test_a_removal_hands_the_lines_back_and_leaves_only_the_data_on_a_keep_list(installed):
    installed.run("opkg remove edgeconsole")

    assert (installed / CRONTAB).read_bytes() == LINES and not installed.service_pid()
    assert installed.run("find /usr /etc/rc.d /etc/init.d | grep edgeconsole || true") == ""
    kept = installed.run("cat /lib/upgrade/keep.d/*").split()
    assert {"/etc/edgeconsole/", *installed.run("ls /lib/upgrade/keep.d/*").split()} <= set(kept)
    installed.run(INSTALL)
    wait_for_crontab(installed, TAKEN)


def test_a_removal_that_cannot_rewrite_a_crontab_leaves_the_service_running(installed):
    pid = installed.service_pid()
    result = installed.attempt("mkdir /etc/crontabs/.edgeconsole.draft && opkg remove edgeconsole")
    assert result.returncode == 1 and "nothing was removed" in result.stderr
    assert installed.service_pid() == pid and (installed / CRONTAB).read_bytes() == TAKEN


def test_it_is_refused_beside_an_installed_kit(router):
    router.run(INSTALL)
    before = router.files("usr/lib/edgeconsole", "etc/init.d")
    result = router.attempt(OPKG_INSTALL)
    assert result.returncode and "installed from a kit" in result.stderr
    assert router.files("usr/lib/edgeconsole", "etc/init.d") == before


def test_opkg_asks_for_no_more_room_than_a_flash_that_compresses_needs():
    control = Tarball(Tarball(ipk_path().read_bytes()).files["control.tar.gz"]).files["control"].decode()
    assert ipk_path().stat().st_size < int(re.search(r"Installed-Size: (\d+)", control)[1]) < 4408 * 1024


def test_the_luci_app_opens_the_servers_socket_and_its_removal_leaves_nothing(installed):
    [package] = KITS.glob("luci-app-edgeconsole-*.ipk")
    shutil.copy(package, installed / "/tmp/app.ipk")
    socket = installed / "/var/run/edgeconsole-luci/socket"

    installed.run("opkg install /tmp/app.ipk")
    wait_until(socket.exists)
    wait_until(lambda: not installed.attempt("ls /www/luci-static/edgeconsole/*/index.html").returncode)

    installed.run("opkg remove luci-app-edgeconsole")
    wait_until(installed.is_served)
    assert installed.run("find /www /usr/share | grep edgeconsole || true") == "" and not socket.exists()
    assert (installed / CRONTAB).read_bytes() == TAKEN
