"""Alerts and the heartbeat, from a real server to a receiver."""

import shutil
import socket
from contextlib import suppress
from pathlib import Path

import pytest

from edgeconsole.alerts import destinations
from edgeconsole.orders import devices
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.runs import control, history
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from edgeconsole.tasks.secrets import vault
from tests.support import sample
from tests.support.waiting import wait_until

TOPIC = "hard-to-guess-topic"
RELEASED = Path(__file__).parents[1] / "fixtures/format-2"


@pytest.fixture
def flaky(box):
    """A task that prints a secret, and exits as it is told."""
    box.cli("secret", "set", "key", input="s3cr3t-value")
    script = f'echo "using $KEY"; exit $(cat {box.root}/status)'
    box.cli("task", "add", "flaky", "--secret", "KEY=key", "--shell", script)

    def run(status):
        (box.root / "status").write_text(str(status))
        assert box.cli("task", "run", "flaky", "--wait", check=False).returncode == status

    return run


def add(box, service, url):
    with box.store() as store:
        destinations.add(store, sample.OWNER, "bell", service, url)


def events(receiver):
    return [event for body in receiver.bodies() for event in body["events"]]


def test_a_failing_job_sends_exactly_one_alert_and_one_recovery(box, receiver, flaky):
    add(box, "ntfy", f"{receiver.url}/{TOPIC}")
    box.serve(console=False, doze_after=None)

    flaky(0)
    flaky(3)
    wait_until(lambda: receiver.messages)
    for status in (4, 0, 0):
        flaky(status)
    wait_until(lambda: receiver.messages[1:])

    failed, recovered = receiver.messages
    assert (failed.path, failed.headers["Priority"]) == (f"/{TOPIC}", "4")
    assert failed.headers["Title"] == f"{socket.gethostname()}: flaky failed"
    assert failed.body.startswith(b"flaky failed with exit code 3 at 20")
    assert failed.body.endswith(b"\n\nusing ***")
    assert recovered.headers["Title"].endswith("flaky recovered") and b"failed" not in recovered.body


def test_tasks_that_fail_together_ring_once(box, receiver):
    add(box, "webhook", receiver.url)
    box.cli("task", "add", "job-00", "--on", "go", "--", "/bin/false")
    with box.store() as store, store.write():
        first = editing.get(store, "default", "job-00")
        for number in range(1, 39):
            trigger = TriggerEntry(f"go-{number}", first.triggers[0].spec, True)
            editing.save(
                store, sample.OWNER, f"job-{number:02}", editing.Document(first.definition, [trigger]), None
            )
    box.serve(console=False)

    box.cli("emit", "go")

    [body] = wait_until(receiver.bodies)
    assert body["title"].endswith(": 39 tasks failed") and len(body["events"]) == 39


def test_a_task_that_cannot_start_or_times_out_and_a_waiting_order_say_so(box, receiver):
    add(box, "gotify", f"{receiver.url}/push/message?token=A.b-c")
    box.cli("task", "add", "gone", "--on", "boot", "--", "/no/such/program")
    box.cli("task", "add", "slow", "--on", "boot", "--timeout", "0.05", "--", "/bin/sleep", "9")
    with box.store() as store:
        purchase_id = sample.waiting_order(store, devices.add(store, sample.OWNER, "phone")[0])

    box.serve(console=False)

    expected = ["gone failed (file not found) at", "slow timed out at", f"Purchase {purchase_id}"]
    wait_until(lambda: all(any(text in body["message"] for body in receiver.bodies()) for text in expected))
    assert receiver.messages[0].path == "/push/message?token=A.b-c"
    assert set(receiver.bodies()[0]) == {"title", "message", "priority"}


def test_alerts_outlast_an_outage_and_a_crash_in_mid_delivery_and_keep_their_order(box, receiver, flaky):
    add(box, "webhook", f"{receiver.url}/{TOPIC}")
    server = box.serve(console=False)
    receiver.status = None
    flaky(3)
    wait_until(lambda: receiver.tries)
    flaky(0)
    flaky(5)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            assert TOPIC.encode() not in (process / "cmdline").read_bytes()

    server.kill()
    receiver.status = 200
    box.serve(console=False)
    wait_until(lambda: len(events(receiver)) >= 3)

    told = [(event["event"], event["exitCode"]) for event in events(receiver)]
    assert told == [("run.failed", 3), ("run.recovered", 0), ("run.failed", 5)]
    for path in box.root.rglob("*"):
        assert not path.is_file() or TOPIC.encode() not in path.read_bytes(), path


def test_a_service_that_asks_for_an_hour_gets_it(box, receiver):
    add(box, "webhook", receiver.url)
    receiver.status, receiver.reply_headers = 429, {"Retry-After": "3600"}
    box.serve(console=False)

    with box.store() as store:
        run_id = control.start(store, sample.OWNER, "bell").id
        run = wait_until(
            lambda: (run := history.get(store, "default", run_id)).status == "retry_wait" and run
        )

    assert (run.retry_at_ms - run.attempt.finished_at_ms, receiver.tries) == (3_600_000, 1)


def test_an_alert_of_the_released_version_tells_of_a_concern_and_of_its_end(box, receiver):
    box.data.mkdir(mode=0o700)
    for name in ("edgeconsole.db", "master.key"):
        shutil.copy(RELEASED / name, box.data)
        (box.data / name).chmod(0o600)
    with box.store() as store:
        vault.put(store, sample.OWNER, "notify-ntfy-url", f"{receiver.url}/{TOPIC}")
        for task_id, enabled in (("notify-ntfy", True), ("nightly", False), ("imported", False)):
            editing.set_enabled(store, sample.OWNER, task_id, enabled)
        # It refuses at once and for good, which is a concern.
        destinations.add(store, sample.OWNER, "bell", "webhook", f"{receiver.url}/old")
        bell = editing.get(store, "default", "bell")
        bell.definition.spec.config["retries"] = 0
        editing.save(store, sample.OWNER, "bell", editing.Document(bell.definition, []), 1)
    receiver.answer = lambda request: (404 if request.path == "/old" else 200, b"")
    box.serve(console=False)

    def is_told(text):
        return any(text in request.body for request in receiver.messages if request.path == f"/{TOPIC}")

    box.cli("task", "run", "bell")
    wait_until(lambda: is_told(b"Alerts through bell are not being delivered.\nYou are not told"))

    add(box, "webhook", f"{receiver.url}/new")
    box.cli("notify", "test", "bell")
    wait_until(lambda: is_told(b"Cleared at"))


def test_a_heartbeat_goes_on_through_a_pause_and_a_failed_call_rings_no_alert(box, receiver):
    add(box, "webhook", f"{receiver.url}/bell")
    box.cli("notify", "add", "heartbeat", "--every", "1s", input=f"{receiver.url}/check")
    box.cli("pause")
    receiver.answer = lambda request: (200 if receiver.tries else 503, b"OK")

    box.serve(console=False)

    wait_until(lambda: len(receiver.messages) >= 3)
    assert {(request.path, request.body) for request in receiver.messages} == {("/check", b"OK")}
