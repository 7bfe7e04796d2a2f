"""Prometheus's own checker reads the metrics, from the file and from the route."""

import subprocess

from edgeconsole.tasks.schedules import trigger_specs
from tests.support import sample
from tests.support.waiting import wait_until


def objections(text):
    done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_promtool_accepts_the_metrics_of_a_running_and_of_a_stopped_server(box):
    with box.store() as store:
        for task_id, exit_code in (("well", 0), ("broken", 3)):
            sample.add_task(store, task_id, triggers=[trigger_specs.cron("0 4 29 2 *")])
            sample.record_run(store, task_id, exit_code)
    file = box.root / "edgeconsole.prom"
    server = box.serve("--metrics-file", file)

    running = wait_until(lambda: file.exists() and file.read_text())
    served = server.api().get("/metrics").content.decode()
    server.stop()
    stopped = file.read_text()

    assert 'task="broken"' in running and 'task="broken"' in served and 'kind="server_stopped"' in stopped
    assert [objections(text) for text in (running, served, stopped)] == ["", "", ""]
    assert objections(running + "no metric\n")
