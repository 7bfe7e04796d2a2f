"""Whatever befalls the service or its disk, one scheduler has a taken-over line, or the owner is told."""

import json
import stat

import pytest

from tests.kits.scratch_root import INSTALL, UNINSTALL
from tests.support.waiting import wait_until

CRONTAB = "/etc/crontabs/root"
LINES = b"# \xb1\xb8\xb7\xdd\n0 4 1 1 * echo 'a\\tb' $HOME & true\n0 5 1 1 *\techo left to cron\n"
TAKEN = LINES.replace(b"0 4", b"#edgeconsole# 0 4")
SERVICE = "/etc/init.d/edgeconsole"
LIBRARY = "/usr/lib/edgeconsole/current/lib/edgeconsole"


def take_over(root, crontab=CRONTAB):
    (root / crontab).parent.mkdir(parents=True, exist_ok=True)
    (root / crontab).write_bytes(LINES)
    (root / crontab).chmod(0o600)
    root.run(f"edgeconsole import crontab '{crontab}' --dialect busybox --take-over --skip 3")
    assert (root / crontab).read_bytes() == TAKEN


def wait_for_crontab(root, content):
    wait_until(lambda: (root / CRONTAB).read_bytes() == content)


def reboot(router):
    router.stop_service()
    router.run('rm -rf /var/run/* && for script in /etc/rc.d/S*; do "$script" boot; done')


def upgrade_firmware(router, bare):
    """Drops Python and all that was added and is on no keep list. Folders lose their modes."""
    router.stop_service()
    kept = (*router.read("/lib/upgrade/keep.d/edgeconsole").split(), CRONTAB)
    for name in set(router.files()) - set(bare):
        if not f"/{name}".startswith(kept):
            (router / name).unlink()
    router.run("rm -rf /usr/lib/opkg && mv /usr/bin/python3.11 /tmp && chmod 755 /etc/edgeconsole")


@pytest.fixture
def taken(router):
    router.run(INSTALL)
    take_over(router)
    return router


def test_an_uninstall_hands_lines_back_to_cron_and_a_new_install_takes_them_again(taken):
    taken.run(UNINSTALL)
    assert (taken / CRONTAB).read_bytes() == LINES
    assert stat.S_IMODE((taken / CRONTAB).stat().st_mode) == 0o600
    taken.run(INSTALL)
    wait_for_crontab(taken, TAKEN)
    taken.run(f"edgeconsole import crontab {CRONTAB} --undo")
    assert (taken / CRONTAB).read_bytes() == LINES


@pytest.mark.parametrize(
    ("crontab", "before"),
    [
        ("/root/my jobs", "true"),
        ("/var/spool/cron/crontabs/root", "systemctl stop && mv /var/lib/edgeconsole /tmp/away"),
        ("/etc/cron.d/jobs", "systemctl stop && mv /var/lib/edgeconsole /tmp/away"),
    ],
)
def test_an_uninstall_on_debian_finds_the_crontab_with_or_without_the_data(debian, crontab, before):
    debian.run(INSTALL)
    take_over(debian, crontab)
    debian.run(f"{before} && {UNINSTALL}")
    assert (debian / crontab).read_bytes() == LINES


@pytest.mark.parametrize("part", ["/usr/bin/python3.11", f"{LIBRARY}/process", f"{LIBRARY}/runner"])
def test_when_a_dozing_server_cannot_wake_cron_runs_the_lines_until_it_can(debian, part):
    debian.run(INSTALL)
    take_over(debian)
    debian.run("sed -i s/PATIENCE_SECONDS=30/PATIENCE_SECONDS=3/ /usr/lib/edgeconsole/edgeconsole-service")
    debian.run("systemctl stop && systemctl start")
    wait_until(lambda: debian.is_served() and debian.service_program() == "busybox")

    debian.run(f"mv {part} /tmp/part && echo . >/var/lib/edgeconsole/poke")

    wait_for_crontab(debian, LINES)
    debian.run(f"mv /tmp/part {part}")
    wait_for_crontab(debian, TAKEN)


def test_a_reboot_leaves_the_crontab_alone(taken):
    before = (taken / CRONTAB).stat().st_ino
    reboot(taken)
    wait_until(taken.is_served)
    assert (taken / CRONTAB).stat().st_ino == before and "cron gets" not in taken.read("/tmp/service.log")


def test_a_stop_tells_the_owner_and_a_restart_does_not(taken):
    taken.run(f"{SERVICE} restart")
    assert "nothing runs" not in taken.read("/tmp/syslog")
    taken.run(f"{SERVICE} stop")
    assert "nothing runs the taken-over crontab lines" in taken.read("/tmp/syslog")
    assert not taken.is_served() and (taken / CRONTAB).read_bytes() == TAKEN


def test_cron_has_the_lines_after_a_boot_with_the_service_disabled_and_until_it_starts(taken):
    taken.run(f"{SERVICE} disable")
    reboot(taken)
    assert (taken / CRONTAB).read_bytes() == LINES
    assert "Since the service is disabled, cron gets its lines back" in taken.read("/tmp/syslog")
    taken.run(f"{SERVICE} start")
    wait_for_crontab(taken, TAKEN)


def test_cron_has_the_lines_while_a_bad_setting_keeps_the_service_from_starting(taken):
    taken.set_options("option profile 'no-such-profile'")
    taken.run(f"{SERVICE} restart")
    wait_for_crontab(taken, LINES)
    taken.set_options()
    wait_for_crontab(taken, TAKEN)


def test_the_line_of_a_task_that_is_off_goes_to_cron_only_with_a_removal(taken):
    taken.run(f"edgeconsole import crontab {CRONTAB} --take-over && edgeconsole task disable echo")
    taken.set_options("option profile 'no-such-profile'")
    taken.run(f"{SERVICE} restart")
    wait_for_crontab(taken, TAKEN)

    taken.run(UNINSTALL)
    assert (taken / CRONTAB).read_bytes() == LINES
    taken.set_options()
    taken.run(INSTALL)
    wait_for_crontab(taken, TAKEN.replace(b"0 5", b"#edgeconsole# 0 5"))


def test_the_service_leaves_alone_what_another_data_folder_took_over(router):
    (router / CRONTAB).write_bytes(LINES)
    router.run(f"/tmp/kit/bin/edgeconsole --data /root/own import crontab {CRONTAB} --take-over --skip 3")
    router.run(f"{INSTALL} && {SERVICE} disable")
    reboot(router)
    assert (router / CRONTAB).read_bytes() == TAKEN


def test_cron_gets_the_lines_of_a_data_folder_that_was_started_afresh(taken):
    taken.run(f"{SERVICE} stop && mv /etc/edgeconsole /etc/old && edgeconsole task list && {SERVICE} start")
    wait_for_crontab(taken, LINES)


def test_lines_and_scripts_follow_a_data_folder_that_is_moved(taken):
    (taken / "/root/hello.sh").write_text("echo hello\n")
    taken.run("edgeconsole script add /root/hello.sh --cron '0 4 1 1 *'")
    taken.run(f"{SERVICE} stop && mv /etc/edgeconsole /etc/moved")
    taken.set_options("option data '/etc/moved'")

    taken.run(f"{SERVICE} start")

    wait_until(lambda: "in place of /etc/edgeconsole: 1" in taken.read("/tmp/service.log"))
    assert "/etc/edgeconsole" not in taken.run("edgeconsole export")
    assert (taken / CRONTAB).read_bytes() == TAKEN


def test_a_service_that_fails_beside_another_server_leaves_that_its_lines(taken):
    taken.stop_service()
    failures = "[ $(grep -c 'already running' /tmp/service.log) -ge 2 ]"
    taken.run(f"exec 5</etc/edgeconsole; flock 5; {SERVICE} start 5<&-; until {failures}; do sleep 1; done")
    assert "cron gets" not in taken.read("/tmp/service.log") and (taken / CRONTAB).read_bytes() == TAKEN


@pytest.mark.parametrize("prepare", ["true", "edgeconsole task list"], ids=["new", "made-by-a-command"])
def test_the_lines_do_not_follow_the_service_to_a_folder_without_their_tasks(taken, prepare):
    taken.set_options("option data '/etc/other'")
    taken.run(f"{prepare} && {SERVICE} restart")
    wait_until(lambda: "running on /etc/other" in taken.read("/tmp/service.log"))
    wait_until(lambda: not (taken / "/var/run/edgeconsole.starting").exists())
    assert (taken / CRONTAB).read_bytes() == LINES

    taken.set_options()
    taken.run(f"{SERVICE} restart")
    wait_for_crontab(taken, TAKEN)


def test_cron_has_the_lines_while_the_disk_is_away_and_the_service_starts_when_it_comes(taken):
    taken.stop_service()
    taken.set_options("option data '/srv/usb/edgeconsole'")
    (taken / "/etc/config/fstab").write_text("config mount\n\toption target '/srv/usb'\n")
    taken.run("mkdir -p /srv/usb && mv /etc/edgeconsole /tmp/disk")

    reboot(taken)

    wait_until(lambda: "nothing is mounted on /srv/usb" in taken.read("/tmp/service.log"))
    assert (taken / CRONTAB).read_bytes() == LINES
    taken.run("ACTION=ifup INTERFACE=wan; . /etc/hotplug.d/iface/99-edgeconsole")
    assert "is away" in taken.attempt("edgeconsole task list").stderr
    assert taken.run("ls /srv/usb") == ""

    taken.run("mv /tmp/disk /srv/usb/edgeconsole")
    wait_for_crontab(taken, TAKEN)


def test_after_a_firmware_upgrade_cron_runs_the_lines_until_edgeconsole_is_back(router):
    bare = router.files()
    router.run(INSTALL)
    take_over(router)
    upgrade_firmware(router, bare)
    reboot(router)
    assert (router / CRONTAB).read_bytes() == LINES
    assert f"Cron runs the lines in {CRONTAB} again" in router.read("/tmp/syslog")

    router.run(f"mv /tmp/python3.11 /usr/bin && {INSTALL}")
    wait_for_crontab(router, TAKEN)
    assert len(json.loads(router.run("edgeconsole task list --json"))) == 1
    router.run("edgeconsole doctor")


@pytest.mark.parametrize(("data_returns", "crontab"), [(True, TAKEN), (False, LINES)], ids=["back", "lost"])
def test_lines_handed_back_while_the_data_is_away_are_taken_again_only_with_it(router, data_returns, crontab):
    bare = router.files()
    router.run(INSTALL)
    take_over(router)
    for _ in range(2):
        upgrade_firmware(router, bare)
        router.run("mv /etc/edgeconsole /tmp/disk")
        reboot(router)
        assert (router / CRONTAB).read_bytes() == LINES
        router.run("mv /tmp/python3.11 /usr/bin && mv /tmp/disk /etc/edgeconsole")
    if not data_returns:
        router.run("rm -r /etc/edgeconsole")
    router.run(INSTALL)
    wait_until(lambda: not (router / "/var/run/edgeconsole.starting").exists())
    assert (router / CRONTAB).read_bytes() == crontab


def test_a_removal_that_cannot_rewrite_a_crontab_leaves_the_service_running(taken):
    taken.run("mkdir /etc/crontabs/.edgeconsole.draft")
    pid = taken.service_pid()
    result = taken.attempt(UNINSTALL)
    assert result.returncode == 1 and "nothing was removed" in result.stderr
    assert taken.service_pid() == pid and (taken / "/etc/rc.d/S95edgeconsole").is_symlink()
    assert (taken / CRONTAB).read_bytes() == TAKEN
