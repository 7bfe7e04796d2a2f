"""install.sh under BusyBox ash: what it refuses, and installing, upgrading and removing."""

import json
import os
import shutil
import signal
import stat
import subprocess

import pytest

from edgeconsole import __version__
from tests.kits.artifacts import renew_manifest
from tests.kits.scratch_root import INSTALL, UNINSTALL
from tests.support.waiting import wait_until

CURRENT = "/usr/lib/edgeconsole/current"


def refusal(root, script=INSTALL):
    before = root.files()
    result = root.attempt(script)
    assert result.returncode == 1, result.stdout + result.stderr
    assert root.files() == before
    return result.stderr


def install_with_a_task(root):
    root.run(INSTALL)
    root.run("edgeconsole task add hello -- /bin/echo hello")


def task_ids(root):
    return [task["taskId"] for task in json.loads(root.run("edgeconsole task list --json"))]


def versions(root):
    return [path.name for path in (root / "/usr/lib/edgeconsole").glob("[0-9]*")]


def next_release(root, launcher_line=""):
    """Turns /tmp/kit into version 9.9, whose launcher first runs a line of shell."""
    kit = root / "/tmp/kit"
    (kit / "KIT").write_text((kit / "KIT").read_text() + "KIT_VERSION=9.9\n")
    launcher = (kit / "bin/edgeconsole").read_text()
    (kit / "bin/edgeconsole").write_text(launcher.replace("\n", f"\n{launcher_line}\n", 1))
    renew_manifest(kit)
    return kit


def assert_old_version_runs(root, old_versions):
    assert versions(root) == old_versions
    wait_until(root.is_served)
    assert root.run("edgeconsole task run hello --wait") == "hello\n"
    assert not list(root.path.glob("**/*.before-upgrade"))


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ("arm64-musl-py3.11", "this machine needs the amd64 kit"),
        ("amd64-glibc-py3.11", "this machine needs the amd64-musl-py3.11 kit"),
        ("amd64-musl-py3.13", "needs Python 3.13, but this machine has Python 3.11"),
    ],
)
def test_the_wrong_kit_is_refused_with_the_right_one_named(router, target, reason):
    router.download(target)
    assert reason in refusal(router)


def test_missing_python_packages_are_named(router):
    shutil.rmtree(router / "/usr/lib/python3.11/logging")
    (router / "/usr/lib/python3.11/uuid.pyc").unlink()
    assert "opkg install python3-logging python3-uuid\n" in refusal(router)


def test_without_python_the_whole_command_is_given_for_apk_too(router):
    for path in ("/usr/bin/python3", "/usr/bin/python3.11", "/bin/opkg"):
        (router / path).unlink()
    assert "apk add python3-light python3-codecs" in refusal(router)


def test_a_damaged_file_is_named(router):
    (router / "/tmp/kit/lib/bottle.pyc").write_bytes(b"cut")
    assert "lib/bottle.pyc: FAILED" in refusal(router)


def test_an_install_is_refused_while_the_data_disk_is_away(router):
    router.set_options("option data '/mnt/usb/edgeconsole'")
    assert "the disk that holds /mnt/usb/edgeconsole is away" in refusal(router)


def pretend_flash(root, kind, free_kib):
    """OpenWrt's overlay, on a disk of that kind."""
    (root / "/bin/df").unlink()
    (root / "/bin/df").write_text(
        f"#!/bin/sh\necho Filesystem\necho 'overlayfs:/overlay 9000 1 {free_kib} 5% /'\n"
    )
    (root / "/bin/df").chmod(0o755)
    (root / "/tmp/mounts").write_text(
        f"/dev/flash /overlay {kind} rw 0 0\noverlayfs:/overlay / overlay rw 0 0\n"
    )
    root.run("sed -i s,/proc/mounts,/tmp/mounts, /tmp/kit/installer/space.sh")
    renew_manifest(root / "/tmp/kit")


@pytest.mark.parametrize(("kind", "free_kib"), [("f2fs", 6000), ("ubifs", 5000), ("jffs2", 4000)])
def test_too_little_space_is_refused_with_both_figures(router, kind, free_kib):
    pretend_flash(router, kind, free_kib)
    assert f"/usr/lib has {free_kib} KiB free, and" in refusal(router)


def test_a_flash_that_compresses_needs_less_room(router):
    pretend_flash(router, "jffs2", 5000)
    assert "is installed" in router.run(INSTALL)


def test_an_upgrade_needs_no_room_for_the_libraries_that_are_unchanged_and_whole(router):
    router.run(INSTALL)
    [shared], [damaged] = ((router / CURRENT).glob(f"lib/{name}/*.so") for name in ("apsw", "nacl"))
    inode = shared.stat().st_ino
    damaged.write_bytes(b"cut")
    pretend_flash(router, "jffs2", 3000)
    next_release(router)

    router.run(INSTALL)

    assert shared.stat().st_ino == inode
    assert "match the manifest" in router.run("edgeconsole doctor")


@pytest.mark.parametrize(("step", "version"), [("check_digests", __version__), ("place_system_files", "9.9")])
def test_doctor_sees_what_a_power_cut_left_of_an_upgrade_and_the_next_start_clears_it(router, step, version):
    install_with_a_task(router)
    kit = next_release(router)
    with open(kit / "system/openwrt/etc/init.d/edgeconsole", "a") as script:
        script.write("# 9.9\n")
    renew_manifest(kit)
    cut = f"""sed '/{step} "$\\(new\\|1\\)"/i kill -9 $$' /tmp/kit/install.sh >/tmp/kit/cut.sh"""
    assert router.attempt(f"{cut} && exec sh /tmp/kit/cut.sh").returncode == -signal.SIGKILL
    router.stop_service()
    assert "was cut short and left /usr/lib/edgeconsole/" in router.attempt("edgeconsole doctor").stdout

    router.run("/etc/init.d/edgeconsole start")

    wait_until(router.is_served)
    assert [name.rpartition(".")[0] for name in versions(router)] == [version]
    assert router.read("/etc/init.d/edgeconsole") == router.read(
        f"{CURRENT}/system/openwrt/etc/init.d/edgeconsole"
    )
    assert not list(router.path.glob("**/*.before-upgrade"))
    assert "match the manifest" in router.run("edgeconsole doctor")


def test_the_luci_app_comes_where_luci_can_run_it_and_goes_with_a_headless_install(router):
    router.run("mkdir -p /usr/share/luci/menu.d /usr/lib/ucode /www/luci-static")
    assert "opkg install ucode-mod-socket" in router.run(INSTALL)
    assert router.files("www", "usr/share") == {}

    (router / "/usr/lib/ucode/socket.so").touch()
    assert "In LuCI, it is under Services" in router.run(INSTALL)
    assert router.run("ls /www/luci-static/edgeconsole/*/index.html")
    assert stat.S_ISSOCK((router / "/var/run/edgeconsole-luci/socket").stat().st_mode)

    router.run(f"{INSTALL} --headless")
    assert router.files("www", "usr/share") == {} and not (router / "/var/run/edgeconsole-luci").exists()


def test_an_install_starts_a_headless_service_that_the_command_line_reaches(router):
    install_with_a_task(router)
    assert router.is_served()
    assert router.run("edgeconsole task run hello --wait") == "hello\n"
    assert stat.S_IMODE((router / "/etc/edgeconsole").stat().st_mode) == 0o700
    assert list((router / "/var/run/edgeconsole/logs").iterdir())
    assert not (router / "/etc/edgeconsole/logs").exists()
    assert sorted(os.listdir(router / "/etc/rc.d")) == ["S49edgeconsole-crontabs", "S95edgeconsole"]
    assert "match the manifest" in router.run("edgeconsole doctor")
    wait_until(lambda: router.service_program() == "busybox")
    descriptors = f"/proc/{router.service_pid()}/fd"
    assert not [fd for fd in os.listdir(descriptors) if "socket" in os.readlink(f"{descriptors}/{fd}")]


def test_a_kit_that_lost_its_modes_is_installed_with_the_right_ones(router):
    kit = router / "/tmp/kit"
    modes = {path.relative_to(kit): path.stat().st_mode for path in kit.rglob("*")}
    router.run(f"find /tmp/kit -type f | xargs chmod 666 && umask 0 && {INSTALL}")
    assert {path: (router / CURRENT / path).stat().st_mode for path in modes} == modes


def test_a_headless_install_has_no_web_code_and_stays_so_until_asked(router):
    router.run(f"{INSTALL} --headless")
    router.run(INSTALL)
    assert not [name for name in router.files() if "waitress" in name or "bottle" in name or ".html" in name]
    assert "match the manifest" in router.run("edgeconsole doctor")
    result = router.attempt("edgeconsole serve --data /tmp/other --console")
    assert result.returncode and "headless" in result.stderr and "Traceback" not in result.stderr

    router.set_options("option console 'on'")
    assert "use --with-web" in router.attempt(INSTALL).stderr
    router.set_options()
    router.run(f"{INSTALL} --with-web")
    assert router.run(f"ls {CURRENT}/lib/bottle.pyc")


def test_an_upgrade_keeps_data_and_settings_and_restarts_on_the_new_version(router):
    install_with_a_task(router)
    router.set_options("option profile 'standalone'")
    old_pid = router.service_pid()
    next_release(router)
    assert "edgeconsole 9.9 is installed" in router.run(INSTALL)
    assert versions(router) == [os.readlink(router / CURRENT)] and versions(router)[0].startswith("9.9.")
    assert router.service_pid() not in (0, old_pid)
    assert task_ids(router) == ["hello"]
    assert "standalone" in router.run("edgeconsole status")


def test_an_upgrade_leaves_a_disabled_service_off(router):
    router.run(f"{INSTALL} && /etc/init.d/edgeconsole disable")
    router.stop_service()
    next_release(router)
    router.run(INSTALL)
    assert not router.service_pid() and not (router / "/etc/rc.d/S95edgeconsole").is_symlink()


def test_an_upgrade_that_cannot_load_never_stops_the_old_version(router):
    install_with_a_task(router)
    old_pid, old_versions = router.service_pid(), versions(router)
    kit = next_release(router)
    next(kit.glob("lib/apsw/*.so")).write_bytes(b"not a library")
    renew_manifest(kit)
    assert "version 9.9 does not run on this machine" in router.attempt(INSTALL).stderr
    assert router.service_pid() == old_pid
    assert_old_version_runs(router, old_versions)


def test_an_upgrade_that_migrates_and_then_crashes_is_rolled_back(router):
    install_with_a_task(router)
    old_versions, old_files = versions(router), router.files("etc/init.d", "usr/bin")
    migrate = "import apsw; apsw.Connection('/etc/edgeconsole/edgeconsole.db').pragma('user_version', 999)"
    crash = f'PYTHONPATH={CURRENT}/lib python3 -c "{migrate}" && : >/tmp/migrated; exit 1'
    kit = next_release(router, f'[ "$1" != serve ] || {{ {crash}; }}')
    with open(kit / "system/openwrt/etc/init.d/edgeconsole", "a") as script:
        script.write("# new\n")
    renew_manifest(kit)
    result = router.attempt(INSTALL)
    assert result.returncode == 1 and "version 9.9 did not start" in result.stderr
    assert (router / "/tmp/migrated").exists()
    assert router.files("etc/init.d", "usr/bin") == old_files
    assert_old_version_runs(router, old_versions)


def test_an_upgrade_that_loses_its_terminal_is_rolled_back_and_keeps_a_second_one_out(router):
    install_with_a_task(router)
    old_versions = versions(router)
    next_release(router, '[ "$1" != serve ] || { : >/tmp/switched; exec sleep 60; }')
    with subprocess.Popen(router.command(f"exec {INSTALL}"), stderr=subprocess.PIPE) as installer:
        wait_until((router / "/tmp/switched").exists)
        installer.send_signal(signal.SIGSTOP)
        second = router.attempt(INSTALL)
        installer.stderr.close()
        installer.send_signal(signal.SIGHUP)
        installer.send_signal(signal.SIGCONT)
    assert "another install is under way" in second.stderr
    assert installer.returncode == 1
    assert_old_version_runs(router, old_versions)


def test_half_a_copy_of_the_database_never_replaces_it(router):
    install_with_a_task(router)
    # As after a release upgrade, the old version cannot run. The disk then fills during the copy.
    router.run(f"rm {CURRENT}/lib/edgeconsole/commands.zip /bin/cp")
    (router / "/bin/cp").write_text('#!/bin/sh\ncase $2 in *.db) ulimit -f 8 ;; esac\nexec busybox cp "$@"\n')
    (router / "/bin/cp").chmod(0o755)
    router.stop_service()
    database = (router / "/etc/edgeconsole/edgeconsole.db").read_bytes()
    assert "The installed version stays in use" in router.attempt(INSTALL).stderr
    assert (router / "/etc/edgeconsole/edgeconsole.db").read_bytes() == database
    assert not list(router.path.glob("**/*.before-upgrade"))


def test_a_server_that_was_started_by_hand_stops_an_upgrade_and_a_removal(router):
    install_with_a_task(router)
    router.stop_service()
    with subprocess.Popen(router.command("exec edgeconsole serve")) as server:
        try:
            wait_until(lambda: '"dozing"' in router.run("edgeconsole status --json | grep state"))
            for script in (INSTALL, f"{UNINSTALL} --purge"):
                assert "is not the service runs on /etc/edgeconsole" in refusal(router, script)
        finally:
            server.terminate()


def test_a_purge_takes_no_folder_from_the_caller(router):
    router.set_options("option runtime 'edgeconsole'")
    router.run("mkdir -p /root/edgeconsole /root/edgeconsole-evidence")
    caller = "cd /root && EDGECONSOLE_EVIDENCE=/root/edgeconsole-evidence"
    router.run(f"{caller} {INSTALL} --uninstall --purge")
    assert sorted(os.listdir(router / "/root")) == ["edgeconsole", "edgeconsole-evidence"]


def test_an_uninstall_leaves_only_data_and_settings_and_a_purge_nothing(router):
    bare = router.files()
    install_with_a_task(router)
    router.run(UNINSTALL)
    assert not router.service_pid()
    left = {name for name in set(router.files()) - set(bare) if "/edgeconsole/" not in name}
    assert left == {"etc/config/edgeconsole", "lib/upgrade/keep.d/edgeconsole"}
    assert not (router / "/usr/lib/edgeconsole").exists()

    router.run(INSTALL)
    assert task_ids(router) == ["hello"]
    router.run(f"{UNINSTALL} --purge")
    assert router.files() == bare


def test_a_purge_spares_a_folder_that_may_hold_other_things(router):
    (router / "/root/photo.jpg").touch()
    (router / "/root").chmod(0o700)
    router.set_options("option data '/root'")
    router.run(INSTALL)
    assert "/root may hold other files too" in router.run(f"{UNINSTALL} --purge")
    assert (router / "/root/photo.jpg").exists()


def test_under_systemd_it_installs_upgrades_and_purges(debian):
    bare = debian.files()
    install_with_a_task(debian)
    assert (debian / "/var/lib/edgeconsole/edgeconsole.db").exists()
    enabled = os.listdir(debian / "/etc/systemd/system/multi-user.target.wants")
    assert sorted(enabled) == ["edgeconsole-crontabs.service", "edgeconsole.service"]
    old_pid = debian.service_pid()
    next_release(debian)
    debian.run(INSTALL)
    assert debian.service_pid() not in (0, old_pid)
    assert task_ids(debian) == ["hello"]
    debian.run(f"{UNINSTALL} --purge")
    assert debian.files() == bare and not debian.service_pid()
