"""The service on OpenWrt: UCI, hotplug, dozing and stopping."""

import json
import socket
import urllib.request

from tests.kits.scratch_root import INSTALL
from tests.support.waiting import wait_until


def test_an_interface_coming_up_starts_its_task(router):
    router.run(INSTALL)
    router.run("edgeconsole task add up --on iface.wan_b.up -- /bin/touch /tmp/up")
    router.run("edgeconsole task add down --on iface.wan_b.down -- /bin/touch /tmp/down")
    router.run("ACTION=ifup INTERFACE=WAN_b; . /etc/hotplug.d/iface/99-edgeconsole")
    wait_until((router / "/tmp/up").exists)
    assert not (router / "/tmp/down").exists()
    router.run("/etc/init.d/edgeconsole disable")
    router.run("ACTION=ifdown INTERFACE=WAN_b; . /etc/hotplug.d/iface/99-edgeconsole")
    wait_until((router / "/tmp/down").exists)


def test_hotplug_never_waits_for_python_and_starts_none_for_an_event_that_no_task_awaits(router):
    router.run(f"{INSTALL} && edgeconsole task add wan --on iface.wan.up --on iface.wan.down -- /bin/true")
    (router / "/usr/bin/edgeconsole").write_text(
        '#!/bin/sh\nuntil [ -e /tmp/go ]; do sleep 1; done\necho "$2" >>/tmp/emitted\n'
    )
    flaps = ["ifdown", "ifup"] * 3
    for action in flaps:
        for name in ("lan", "wan"):
            router.run(f"ACTION={action} INTERFACE={name}; . /etc/hotplug.d/iface/99-edgeconsole")

    (router / "/tmp/go").touch()

    wait_until(lambda: len(router.read("/tmp/emitted").split()) >= len(flaps))
    assert router.read("/tmp/emitted").split() == ["iface.wan.down", "iface.wan.up"] * 3


def test_a_task_that_stops_the_service_lives_to_start_it_and_other_runs_are_stopped(router):
    router.run(f"{INSTALL} && edgeconsole task add other -- /bin/sleep 999 && edgeconsole task run other")
    wait_until(lambda: '"running"' in router.run("edgeconsole task runs other --json"))
    script = "/etc/init.d/edgeconsole stop; echo stopped; /etc/init.d/edgeconsole start; touch /tmp/started"

    router.run(f"edgeconsole task add cycle --retries 1 --shell '{script}' && edgeconsole task run cycle")

    wait_until((router / "/tmp/started").exists)
    wait_until(router.is_served)
    assert last_finished_run(router, "cycle")["status"] == "unknown"
    assert "this run stops the service" in router.run("edgeconsole task log cycle")
    assert last_finished_run(router, "other")["status"] == "cancelled"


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
