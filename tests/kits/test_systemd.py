"""The Debian kit under the real systemd and cron, in qemu. The tests are steps of one journey."""

import json
import os

import pytest

from tests.kits.debian_machine import SECOND_DISK, DebianMachine
from tests.kits.scratch_root import UNINSTALL
from tests.trials.sizes import FULL

pytestmark = pytest.mark.skipif(
    not FULL or os.geteuid() != 0,
    reason="it takes minutes and root, so it is part of `make soak`",
)

INSTALL = "sh /root/edgeconsole-*/install.sh"
CRONTAB = "/var/spool/cron/crontabs/root"
LINE = "* * * * * echo $(date +\\%R) ${EDGECONSOLE_TASK_ID:-cron} >>/root/ticks"
IS_TAKEN = f"grep -q '^#edgeconsole# ' {CRONTAB}"
IS_SERVED = "edgeconsole status --json 2>&1 | grep -Eq '\"(running|dozing)\"'"
MAIN_PID = "systemctl show --property=MainPID --value edgeconsole"


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    machine = DebianMachine(tmp_path_factory.mktemp("debian"))
    try:
        machine.boot()
        machine.run(f"cd /root && tar -xzf kit.tar.gz && {INSTALL}")
        machine.run(f"echo '{LINE}' | crontab - && edgeconsole import crontab {CRONTAB} --take-over")
        yield machine
    finally:
        machine.cut_power()


def wait_for_a_tick_by(machine, scheduler):
    before = machine.run("touch /root/ticks && wc -l </root/ticks").strip()
    machine.wait_for(f"[ $(wc -l </root/ticks) -gt {before} ]")
    ticks = [line.split() for line in machine.run("sleep 3; cat /root/ticks").splitlines()]
    assert ticks[-1][1] == scheduler
    assert len({minute for minute, _ in ticks}) == len(ticks)


def test_the_service_runs_the_line_dozes_and_comes_back_after_a_stray_term(machine):
    wait_for_a_tick_by(machine, "echo")
    machine.run("edgeconsole doctor")
    machine.wait_for('edgeconsole status --json | grep -q \'"state": "dozing"\'')
    pid = machine.run(MAIN_PID).strip()

    machine.run(f"kill {pid}")

    machine.wait_for(f"[ $({MAIN_PID}) != {pid} ] && {IS_SERVED}")
    machine.run(IS_TAKEN)


def test_a_task_may_stop_and_start_the_service(machine):
    script = "systemctl stop edgeconsole; echo stopped; systemctl start edgeconsole; touch /run/started"
    machine.run(f"edgeconsole task add cycle --shell '{script}' && edgeconsole task run cycle")

    machine.wait_for(f"[ -e /run/started ] && {IS_SERVED}")
    machine.wait_for("journalctl -t edgeconsole | grep -q 'nothing runs the taken-over crontab lines'")
    [run] = json.loads(machine.run("edgeconsole task runs cycle --json"))
    assert run["status"] == "unknown"


def test_the_socket_unit_serves_the_console_and_outlasts_an_upgrade(machine):
    fetch = "python3 -c \"import urllib.request as r; print(r.urlopen('http://127.0.0.1:5700/').status)\""
    machine.run("systemctl stop edgeconsole && systemctl enable --now edgeconsole.socket")
    assert machine.run(fetch) == "200\n"
    pid = machine.run(MAIN_PID)

    machine.run(INSTALL)

    assert machine.run(MAIN_PID) != pid and machine.run(fetch) == "200\n"
    machine.run(f"{IS_TAKEN} && systemctl disable --now edgeconsole.socket && systemctl restart edgeconsole")


def test_cron_has_the_line_after_a_boot_with_the_service_disabled(machine):
    machine.run("systemctl disable edgeconsole")
    machine.reboot()
    machine.run(f"! {IS_TAKEN}")
    wait_for_a_tick_by(machine, "cron")

    machine.run("systemctl enable --now edgeconsole")
    machine.wait_for(IS_TAKEN)
    wait_for_a_tick_by(machine, "echo")


def test_cron_has_the_line_while_the_data_disk_is_away(machine):
    mount = f"mount {SECOND_DISK} /srv"
    machine.run(f"systemctl stop edgeconsole && {mount} && mv /var/lib/edgeconsole /srv/")
    machine.run("echo EDGECONSOLE_DATA=/srv/edgeconsole >>/etc/default/edgeconsole")
    machine.run("systemctl start edgeconsole")
    machine.wait_for(f"{IS_SERVED} && {IS_TAKEN}")

    machine.reboot()

    machine.wait_for(f"! {IS_TAKEN}")
    status, output = machine.attempt("edgeconsole task list")
    assert status == 1 and "nothing is mounted on /srv" in output
    assert machine.run("ls /srv") == ""
    machine.run(mount)
    machine.wait_for(f"{IS_SERVED} && {IS_TAKEN}")


def test_a_removal_with_the_disk_away_hands_the_line_back_and_leaves_no_unit(machine):
    machine.run(f"systemctl stop edgeconsole && umount /srv && {IS_TAKEN} && {UNINSTALL}")

    assert machine.run("crontab -l") == f"{LINE}\n"
    assert machine.run("find /etc/systemd /usr -name '*edgeconsole*'") == ""
    wait_for_a_tick_by(machine, "cron")
