"""The commands of docs/recipes.md, with a stand-in for each program that they name."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from edgeconsole.alerts import destinations
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.schedules.trigger_specs import CRON_SCHEMA
from tests.support import sample
from tests.support.waiting import wait_until

PAGE = Path(__file__).parents[2] / "docs/recipes.md"
RECIPES = dict(re.findall(r"^## (.*)\n(?s:.*?)```sh\n((?s:.*?))```", PAGE.read_text(), re.MULTILINE))
ABSOLUTE_PATH = r"(?<=[ '(])/[\w./-]+"


class Router:
    """A box with stand-ins, each of which notes its call and then does as it was last told."""

    def __init__(self, box):
        self._box = box
        self._calls = box.root / "calls"
        self._calls.touch()

    def follow(self, title, typed=""):
        """Run a recipe's commands. Gives the schedules, and removes them lest one fall due."""
        commands = re.sub(ABSOLUTE_PATH, lambda path: self._stand_in(Path(path[0]).name), RECIPES[title])
        script = f'edgeconsole() {{ {shlex.join(self._box.command)} "$@"; }}\n{commands}'
        subprocess.run(["sh", "-ec", script], input=typed, text=True, env=self._box.env, check=True)
        expressions = []
        with self._box.store() as store:
            for (task_id,) in store.rows("SELECT id FROM tasks"):
                task = editing.get(store, "default", task_id)
                schedules = [entry for entry in task.triggers if entry.spec.schema == CRON_SCHEMA]
                others = [entry for entry in task.triggers if entry not in schedules]
                draft = editing.Document(task.definition, others)
                editing.save(store, sample.OWNER, task_id, draft, task.summary.revision)
                expressions += [entry.spec.config["expression"] for entry in schedules]
        return expressions

    def tell(self, program, script):
        (self._box.root / f"{program}.told").write_text(script)

    def run(self, task_id):
        """Says whether it succeeded."""
        return self._box.cli("task", "run", task_id, "--wait", check=False).returncode == 0

    def calls(self):
        return self._calls.read_text().replace(f"{self._box.root}/", "").splitlines()

    def programs(self):
        return [call.split()[0] for call in self.calls()]

    def _stand_in(self, name):
        path = self._box.root / name
        path.write_text(f'#!/bin/sh\necho {name} "$@" >>{self._calls}\n[ ! -e "$0.told" ] || . "$0.told"\n')
        path.chmod(0o755)
        return str(path)


@pytest.fixture
def router(box):
    return Router(box)


def test_the_watchdog_reconnects_each_time_and_tells_only_of_the_third_failure_in_a_row(
    box, router, receiver
):
    assert router.follow("A WAN watchdog") == ["*/2 * * * *"]
    with box.store() as store:
        destinations.add(store, sample.OWNER, "bell", "webhook", receiver.url)
    box.serve(console=False)

    outcomes = []
    for ping in ("exit 1", '[ "$3" = 9.9.9.9 ]', "exit 1", "exit 1", "echo the third; exit 1"):
        router.tell("ping", ping)
        outcomes.append(router.run("wan"))

    assert outcomes == [False, True, False, False, False] and router.calls().count("ifup wan") == 4
    [alert] = wait_until(receiver.bodies)
    assert len(alert["events"]) == 1 and alert["message"].endswith("the third")


def test_only_a_good_backup_is_uploaded(box, router):
    assert router.follow("Backup, then upload") == ["30 3 * * *"]
    box.serve(console=False)

    router.tell("sysupgrade", "exit 1")
    assert not router.run("backup")
    router.tell("sysupgrade", "exit 0")
    assert router.run("backup")

    wait_until(lambda: "rclone" in router.programs())
    assert router.calls() == ["sysupgrade -b router.tar.gz"] * 2 + ["rclone copy router.tar.gz remote:router"]


def test_the_wifi_follows_the_hour_from_boot_on(box, router):
    assert router.follow("Wi-Fi off at night") == ["0 7,23 * * *"]
    router.tell("date", "echo 06")
    box.serve(console=False)
    wait_until(lambda: "wifi" in router.programs())

    for hour in ("07", "22", "23"):
        router.tell("date", f"echo {hour}")
        assert router.run("wifi")

    assert router.calls()[1::2] == ["wifi down", "wifi up", "wifi up", "wifi down"]


def test_a_certificate_that_is_not_due_is_no_failure_and_restarts_nothing(box, router):
    assert router.follow("Certificate renewal") == ["0 4 * * *"]
    box.serve(console=False)

    outcomes = []
    for status in (2, 1, 0):
        router.tell("acme.sh", f"exit {status}")
        outcomes.append(router.run("certificate"))

    assert outcomes == [True, False, True] and router.programs() == ["acme.sh"] * 3 + ["uhttpd"]


def test_a_working_box_calls_its_monitor(box, router, receiver):
    assert router.follow("Knowing that the box is down", typed=f"{receiver.url}/check") == ["*/5 * * * *"]
    box.serve(console=False)

    assert router.run("notify-heartbeat")

    assert [(request.path, request.body) for request in receiver.messages] == [("/check", b"OK")]
