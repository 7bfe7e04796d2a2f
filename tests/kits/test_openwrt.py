"""Handing crontab lines back, and what only OpenWrt has: UCI, hotplug, firmware upgrades and the .ipk."""

import json
import shutil
import socket
import stat
import urllib.request

import pytest

from tests.kits.artifacts import kit_path
from tests.kits.scratch_root import INSTALL, TARGET, UNINSTALL
from tests.support.waiting import wait_until

CRONTAB = "/etc/crontabs/root"
LINES = b"# \xb1\xb8\xb7\xdd\n0 4 1 1 * echo 'a\\tb' $HOME & true\n0 5 1 1 *\techo left to cron\n"
TAKEN = LINES.replace(b"0 4", b"#edgeconsole# 0 4")


def take_over(router):
    (router / CRONTAB).write_bytes(LINES)
    (router / CRONTAB).chmod(0o600)
    router.run(f"edgeconsole import crontab {CRONTAB} --take-over --skip 3")
    assert (router / CRONTAB).read_bytes() == TAKEN


def boot(router):
    router.run('for script in /etc/rc.d/S*; do "$script" boot; done')


def upgrade_firmware(router, bare):
    """Drops Python and all that was added and is on no keep list. Folders lose their modes."""
    router.stop_service()
    kept = (*router.read("/lib/upgrade/keep.d/edgeconsole").split(), CRONTAB)
    for name in set(router.files()) - set(bare):
        if not f"/{name}".startswith(kept):
            (router / name).unlink()
    (router / "/usr/bin/python3.11").rename(router / "/tmp/python3.11")
    (router / "/etc/edgeconsole").chmod(0o755)


def test_an_uninstall_hands_lines_back_to_cron_and_a_new_install_takes_them_again(router):
    router.run(INSTALL)
    take_over(router)
    router.run(UNINSTALL)
    assert (router / CRONTAB).read_bytes() == LINES
    assert stat.S_IMODE((router / CRONTAB).stat().st_mode) == 0o600
    assert "restart" in router.read("/tmp/cron.calls")
    router.run(INSTALL)
    assert (router / CRONTAB).read_bytes() == TAKEN
    router.run(f"edgeconsole import crontab {CRONTAB} --undo")
    assert (router / CRONTAB).read_bytes() == LINES


def test_a_crontab_outside_the_usual_folder_is_handed_back_too(debian):
    debian.run(INSTALL)
    crontab = debian / "/root/my jobs"
    crontab.write_bytes(LINES)
    debian.run("edgeconsole import crontab '/root/my jobs' --dialect busybox --take-over")
    assert crontab.read_bytes().count(b"#edgeconsole# ") == 2
    debian.run(UNINSTALL)
    assert crontab.read_bytes() == LINES


def test_when_debian_loses_the_kits_python_cron_runs_the_lines_until_a_kit_is_installed(debian):
    debian.run(f"{INSTALL} && mkdir -p /etc/crontabs")
    take_over(debian)
    debian.stop_service()
    debian.run("mv /usr/bin/python3.11 /tmp && systemctl start edgeconsole.service")
    assert (debian / CRONTAB).read_bytes() == LINES
    debian.run(f"mv /tmp/python3.11 /usr/bin && {INSTALL}")
    assert (debian / CRONTAB).read_bytes() == TAKEN


def test_after_a_firmware_upgrade_cron_runs_the_lines_until_edgeconsole_is_back(router):
    bare = router.files()
    router.run(INSTALL)
    take_over(router)
    router.stop_service()
    boot(router)
    assert (router / CRONTAB).read_bytes() == TAKEN

    wait_until(router.is_served)
    upgrade_firmware(router, bare)
    boot(router)
    assert (router / CRONTAB).read_bytes() == LINES
    assert f"Cron runs the lines in {CRONTAB} again" in router.read("/tmp/syslog")

    (router / "/tmp/python3.11").rename(router / "/usr/bin/python3.11")
    router.run(INSTALL)
    assert (router / CRONTAB).read_bytes() == TAKEN
    assert len(json.loads(router.run("edgeconsole task list --json"))) == 1
    router.run("edgeconsole doctor")


def test_an_interface_coming_up_starts_its_task(router):
    router.run(INSTALL)
    router.run("edgeconsole task add up --on iface.wan_b.up -- /bin/touch /tmp/up")
    router.run("edgeconsole task add down --on iface.wan_b.down -- /bin/touch /tmp/down")
    router.run("ACTION=ifup INTERFACE=WAN_b; . /etc/hotplug.d/iface/99-edgeconsole")
    wait_until((router / "/tmp/up").exists)
    assert not (router / "/tmp/down").exists()
    router.run("ACTION=ifdown INTERFACE=WAN_b; . /etc/hotplug.d/iface/99-edgeconsole")
    wait_until((router / "/tmp/down").exists)


def test_uci_turns_the_console_on_at_each_listed_address(router):
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
        addresses = [f"127.0.0.1:{server.getsockname()[1]}" for server in (one, two)]
    router.set_options("option console 'yes'", *(f"list listen '{address}'" for address in addresses))
    router.run(INSTALL)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for address in addresses:
        with direct.open(f"http://{address}/", timeout=60) as page:
            assert page.headers.get_content_type() == "text/html"
    assert "ql3c_" not in router.read("/tmp/service.log")


def test_the_service_dozes_beside_a_silent_job_and_keeps_its_output_and_exit_status(router):
    router.run(f"{INSTALL} && mkfifo /tmp/go")
    router.run("edgeconsole task add long --shell 'echo begun; read word </tmp/go; echo $word; exit 7'")
    router.run("edgeconsole task add mute --shell 'read word </tmp/go2; exit 9' && mkfifo /tmp/go2")
    router.run("edgeconsole task run long && edgeconsole task run mute")
    wait_until(lambda: router.run("edgeconsole task log long"))

    for task_id, release, exit_code in (("mute", "echo >/tmp/go2", 9), ("long", "echo ended >/tmp/go", 7)):
        wait_until(lambda: router.service_program() == "busybox")
        router.run(release)
        assert last_finished_run(router, task_id)["exitCode"] == exit_code
    assert router.run("edgeconsole task log long") == "begun\nended\n"


def test_a_silent_job_times_out_while_the_service_dozes(router):
    router.run(INSTALL)
    router.run("edgeconsole task add hung --timeout 18s -- /bin/sleep 999 && edgeconsole task run hung")
    wait_until(lambda: '"running"' in router.run("edgeconsole task runs hung --json"))
    wait_until(lambda: router.service_program() == "busybox")

    assert '"running"' in router.run("edgeconsole task runs hung --json")
    assert last_finished_run(router, "hung")["status"] == "timed_out"


def test_a_stop_while_dozing_stores_the_runs_that_a_reboot_would_take_from_ram(router):
    router.run(INSTALL)
    router.run("edgeconsole task add tick --cron '*/4 * * * * *' --shell 'echo >>/tmp/ticks'")
    wait_until(lambda: len(router.read("/tmp/ticks")) >= 3)
    wait_until(lambda: router.service_program() == "busybox")

    router.run("/etc/init.d/edgeconsole stop")
    wait_until(lambda: not router.service_pid())
    router.run("rm -r /var/run/edgeconsole")

    runs = json.loads(router.run("edgeconsole task runs tick --json"))
    assert [run["status"] for run in runs] == ["succeeded"] * len(router.read("/tmp/ticks"))


def last_finished_run(router, task_id):
    def finished():
        [run] = json.loads(router.run(f"edgeconsole task runs {task_id} --json"))
        return run["status"] != "running" and run

    return wait_until(finished, pause=0.5)


def test_uci_names_a_metrics_file_in_a_folder_that_the_boot_has_not_made_yet(router):
    router.set_options("option metrics_file '/var/prometheus/edgeconsole.prom'")
    router.run(INSTALL)
    router.run("edgeconsole task add hello -- /bin/true")
    wait_until(lambda: 'task="hello"' in router.read("/var/prometheus/edgeconsole.prom"))


def test_another_data_folder_gets_none_of_the_services_settings(router):
    router.set_options("option profile 'no-such-profile'")
    router.run("cp -R /tmp/kit/system/common/usr /tmp/kit/system/openwrt/usr /")
    router.run("ln -s /tmp/kit /usr/lib/edgeconsole/current")
    assert "no-such-profile" in router.attempt("edgeconsole serve").stderr
    router.run("edgeconsole task add hello --data /tmp/other -- /bin/true")
    assert (router / "/tmp/other/edgeconsole.db").exists()
    assert not (router / "/var/run/edgeconsole").exists()


@pytest.mark.parametrize("left", ["mkdir /mnt", "mkdir -p /mnt/usb && echo /mnt/usb >/tmp/fstab.targets"])
def test_the_service_waits_for_a_data_disk_that_is_not_mounted(router, left):
    router.run(INSTALL)
    router.stop_service()
    router.set_options("option data '/mnt/usb/edgeconsole'")
    router.run(f"{left} && /etc/init.d/edgeconsole start")
    router.run("ACTION=ifup INTERFACE=wan; . /etc/hotplug.d/iface/99-edgeconsole")
    assert not router.service_pid() and not (router / "/mnt/usb/edgeconsole").exists()
    assert "should hold /mnt/usb/edgeconsole is missing" in router.read("/tmp/syslog")

    router.run("mkdir -p /mnt/usb && echo /proc >/tmp/fstab.targets && /etc/init.d/edgeconsole start")
    wait_until(router.is_served)


@pytest.mark.parametrize(("data_returns", "crontab"), [(True, TAKEN), (False, LINES)], ids=["back", "lost"])
def test_lines_handed_back_while_the_data_is_away_are_taken_again_only_with_it(router, data_returns, crontab):
    bare = router.files()
    router.run(INSTALL)
    take_over(router)
    for _ in range(2):
        upgrade_firmware(router, bare)
        router.run("mv /etc/edgeconsole /tmp/disk")
        boot(router)
        assert (router / CRONTAB).read_bytes() == LINES
        router.run("mv /tmp/python3.11 /usr/bin && mv /tmp/disk /etc/edgeconsole")
    if not data_returns:
        router.run("rm -r /etc/edgeconsole")
    router.run(INSTALL)
    router.stop_service()
    boot(router)
    assert (router / CRONTAB).read_bytes() == crontab


def test_cron_keeps_its_lines_while_the_service_is_disabled_and_loses_them_when_it_starts(router):
    router.run(INSTALL)
    take_over(router)
    router.run("/etc/init.d/edgeconsole disable")
    router.stop_service()
    router.run("mv /usr/bin/python3.11 /tmp")
    boot(router)
    router.run("mv /tmp/python3.11 /usr/bin")
    boot(router)
    assert (router / CRONTAB).read_bytes() == LINES
    router.run("/etc/init.d/edgeconsole start")
    assert (router / CRONTAB).read_bytes() == TAKEN


def test_a_removal_that_cannot_rewrite_a_crontab_leaves_the_service_running(router):
    router.run(INSTALL)
    take_over(router)
    unpack_ipk(router)
    router.run("mkdir -p /etc/crontabs/.edgeconsole.draft")
    pid = router.service_pid()
    for removal in (UNINSTALL, "/tmp/ipk/prerm"):
        result = router.attempt(removal)
        assert result.returncode == 1 and "nothing was removed" in result.stderr
        assert router.service_pid() == pid and (router / "/etc/rc.d/S95edgeconsole").is_symlink()
        assert (router / CRONTAB).read_bytes() == TAKEN


def unpack_ipk(router, target=TARGET):
    shutil.copy(kit_path(target, suffix=".ipk"), router / "/tmp/package.ipk")
    router.run("mkdir /tmp/ipk && cd /tmp/ipk && tar -xzf ../package.ipk && tar -xzf control.tar.gz")


def test_the_ipk_installs_keeps_lines_through_an_upgrade_and_hands_them_back_on_removal(router):
    unpack_ipk(router)
    router.run("cd /tmp/ipk && ./preinst && tar -C / -xzf data.tar.gz && ./postinst")
    wait_until(router.is_served)
    assert "match the manifest" in router.run("edgeconsole doctor")
    assert "with opkg" in router.attempt(INSTALL).stderr
    take_over(router)
    router.run("PKG_UPGRADE=1 /tmp/ipk/prerm")
    assert (router / CRONTAB).read_bytes() == TAKEN
    wait_until(lambda: not router.service_pid())
    router.run("/tmp/ipk/prerm")
    assert (router / CRONTAB).read_bytes() == LINES
    router.run("/tmp/ipk/postinst")
    assert (router / CRONTAB).read_bytes() == TAKEN


def test_a_removed_ipk_leaves_its_data_on_a_keep_list_and_room_for_a_kit(router):
    unpack_ipk(router)
    router.run("cd /tmp/ipk && tar -C / -xzf data.tar.gz && ./prerm")
    router.run("tar -tzf /tmp/ipk/data.tar.gz | grep -v '/$' | xargs rm")
    kept = router.run("cat /lib/upgrade/keep.d/*").split()
    assert {"/etc/edgeconsole/", *router.run("ls /lib/upgrade/keep.d/*").split()} <= set(kept)
    router.run(INSTALL)
    assert router.is_served()


@pytest.mark.parametrize(
    ("target", "before", "reason"),
    [("arm64-musl-py3.11", "true", "this machine is x86_64"), (TARGET, INSTALL, "installed from a kit")],
)
def test_the_ipk_refuses_another_machine_and_an_installed_kit(router, target, before, reason):
    router.run(before)
    unpack_ipk(router, target)
    result = router.attempt("/tmp/ipk/preinst")
    assert result.returncode == 1 and reason in result.stderr
