import base64
import json
import socket
import ssl
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from edgeconsole.alerts import wording
from edgeconsole.authority.access import local_owner
from edgeconsole.orders import devices
from edgeconsole.tasks.runs import control, history, lifecycle
from edgeconsole.tasks.secrets import vault
from tests.alerts.receiver import Receiver
from tests.support import sample
from tests.support.waiting import wait_until

TOPIC = "hard-to-guess-topic"


@pytest.fixture
def receiver():
    with closing(Receiver()) as made:
        yield made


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


def add(box, service, url, *flags, **options):
    return box.cli("notify", "add", service, *flags, input=f"{url}\n", **options)


def settle(box):
    with box.store() as store:
        busy = "SELECT 1 FROM runs WHERE finished_at_ms IS NULL UNION SELECT 1 FROM events"
        wait_until(lambda: not store.rows(busy))


def test_a_failing_job_sends_exactly_one_alert_and_one_recovery(box, receiver, flaky):
    add(box, "ntfy", f"{receiver.url}/{TOPIC}")
    box.serve(console=False, doze_after=None)

    for status in (0, 3, 3, 4, 0, 0):
        flaky(status)
    settle(box)

    failed, recovered = receiver.messages
    assert (failed.path, failed.headers["Priority"]) == (f"/{TOPIC}", "4")
    assert failed.headers["Title"] == f"{socket.gethostname()}: flaky failed"
    assert failed.body.startswith(b"flaky failed with exit code 3 at 20")
    assert failed.body.endswith(b"\n\nusing ***")
    assert recovered.headers["Title"].endswith("flaky recovered")


def test_a_task_that_cannot_start_or_times_out_says_so(box, receiver):
    add(box, "webhook", receiver.url)
    box.cli("task", "add", "gone", "--", "/no/such/program")
    box.cli("task", "add", "slow", "--timeout", "0.05", "--", "/bin/sleep", "9")
    box.serve(console=False)

    for task_id in ("gone", "slow"):
        box.cli("task", "run", task_id, "--wait", check=False)
    settle(box)

    gone, slow = receiver.bodies()
    assert gone["message"].startswith("gone failed (file not found) at") and "exitCode" not in gone
    assert slow["message"].startswith("slow timed out at") and slow["status"] == "timed_out"


def test_a_waiting_order_is_announced_in_gotifys_format(box, receiver):
    add(box, "gotify", f"{receiver.url}/push/message?token=A.b-c")
    box.serve(console=False)

    with box.store() as store:
        purchase_id = sample.waiting_order(store, devices.add(store, sample.OWNER, "phone")[0])
    settle(box)

    [body], [request] = receiver.bodies(), receiver.messages
    assert (request.path, request.headers["content-type"]) == (
        "/push/message?token=A.b-c",
        "application/json",
    )
    assert set(body) == {"title", "message", "priority"} and purchase_id in body["message"]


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
    receiver.status = 503
    box.serve(console=False)
    wait_until(lambda: receiver.tries == 2)
    receiver.status = 200
    settle(box)

    told = [(body["event"], body.get("exitCode")) for body in receiver.bodies()]
    assert told == [("run.failed", 3), ("run.recovered", 0), ("run.failed", 5)]
    for path in box.root.rglob("*"):
        assert not path.is_file() or TOPIC.encode() not in path.read_bytes(), path


@pytest.mark.parametrize(
    ("outcome", "attempts"),
    [
        ({"exit_code": 75}, lifecycle.MAX_ATTEMPTS),
        ({"stop_reason": "timeout"}, lifecycle.MAX_ATTEMPTS),
        ({"stop_reason": "shutdown"}, lifecycle.MAX_ATTEMPTS),
        ({"error": "interrupted"}, lifecycle.MAX_ATTEMPTS),
        ({"exit_code": 1}, 11),
        ({"stop_reason": "user"}, 1),
    ],
)
def test_only_trouble_that_may_pass_is_retried_for_a_week(box, outcome, attempts):
    add(box, "webhook", "http://127.0.0.1:9/")
    with box.store() as store, store.write():
        run, now_ms = control.start(store, local_owner(), "notify-webhook"), 0
        while run.finished_at_ms is None:
            now_ms = run.retry_at_ms or 0
            lifecycle.begin(store, run, now_ms)
            lifecycle.finish(store, run, lifecycle.Outcome(retries=10, finished_at_ms=now_ms, **outcome))
        assert len(history.get(store, "default", run.id).attempts) == attempts
    assert (now_ms >= 7 * 86_400_000) == (attempts == lifecycle.MAX_ATTEMPTS)


def test_an_ordinary_task_gains_no_attempts_by_exiting_with_75(box):
    with box.store() as store:
        sample.add_task(store, "plain")
        assert sample.record_run(store, "plain", 75).status == "failed"


@pytest.mark.parametrize(
    ("status", "exit_code", "reason"),
    [(302, 75, "redirects"), (429, 75, "busy"), (502, 75, "failing"), (403, 1, "token"), (404, 1, "the URL")],
)
def test_a_refusal_is_explained_without_the_url(box, receiver, status, exit_code, reason):
    receiver.status = status
    variables = {"EDGECONSOLE_NOTIFY_URL": f"{receiver.url}/{TOPIC}"}

    done = box.cli("notify", "send", "ntfy", env=variables, check=False)

    assert done.returncode == exit_code and reason in done.stderr
    assert TOPIC not in done.stderr and "127.0.0.1" not in done.stderr


def test_the_test_message_reports_on_each_alert(box, receiver):
    assert "no alerts" in box.cli("notify", "test", check=False).stderr
    add(box, "ntfy", receiver.url.replace("//", "//ana:p%40ss@") + f"/{TOPIC}")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        add(box, "ntfy", f"http://127.0.0.1:{unused.getsockname()[1]}/{TOPIC}", "--id", "spare")

        done = box.cli("notify", "test", check=False)

    assert done.returncode == 1 and "notify-ntfy: delivered" in done.stdout
    assert "spare: not delivered: the server could not be reached: connection refused" in done.stderr
    assert receiver.messages[0].headers["Authorization"] == f"Basic {base64.b64encode(b'ana:p@ss').decode()}"


def test_adding_again_changes_only_the_url_and_no_other_task(box, receiver):
    add(box, "webhook", "http://127.0.0.1:9/old")
    box.cli("task", "add", "mine", "--", "/bin/true")
    revisions = box.contents()["revisions"]

    add(box, "webhook", f" {receiver.url}/钩?a=b%20c\r")
    assert "choose another --id" in add(box, "webhook", receiver.url, "--id", "mine", check=False).stderr

    box.cli("notify", "test")
    assert receiver.messages[0].path == "/%E9%92%A9?a=b%20c"
    assert box.contents()["revisions"] == revisions


def test_alerts_work_on_the_box_that_they_were_exported_to(box, other_box, receiver):
    add(box, "ntfy", "http://127.0.0.1:9/first")
    exported = box.cli("export").stdout
    with other_box.store() as store:
        vault.put(store, sample.OWNER, "notify-ntfy-url", f"{receiver.url}/second")

    other_box.cli("apply", "-", input=exported)
    other_box.cli("notify", "test")

    assert json.loads(exported)["tasks"][0]["spec"]["config"]["command"]["file"] == "/usr/bin/edgeconsole"
    assert receiver.messages[0].path == "/second"


@pytest.mark.parametrize(
    ("service", "url"),
    [
        ("ntfy", f"ntfy.example/{TOPIC}"),
        ("ntfy", f"http://{TOPIC}.example/"),
        ("gotify", f"http://example.org/{TOPIC}/message"),
        ("webhook", f"file:///{TOPIC}"),
        ("webhook", f"http://example.org:{TOPIC}/"),
        ("webhook", f"http://[{TOPIC}/"),
        ("webhook", f"http://example..org/{TOPIC}"),
        ("webhook", f"http://example.org/{TOPIC}\tx"),
        ("webhook", f"http://example.org/{TOPIC}#x"),
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(box, service, url):
    done = add(box, service, url, check=False)

    assert done.returncode == 1 and "the URL" in done.stderr and TOPIC not in done.stderr
    assert not box.data.exists()


def test_a_url_is_not_taken_as_an_argument(box):
    done = box.cli("notify", "add", "ntfy", "http://example.org/in-plain-view", check=False)

    assert "process list" in done.stderr and "in-plain-view" not in done.stderr and not box.data.exists()


def test_without_ssl_https_is_refused_with_the_packages_name(box):
    box.command = [sys.executable, "-c", "import sys; sys.modules['ssl'] = None; import edgeconsole.__main__"]

    assert "python3-openssl" in add(box, "ntfy", f"https://example.org/{TOPIC}", check=False).stderr
    assert not box.data.exists()
    add(box, "ntfy", f"http://example.org/{TOPIC}")


def test_https_delivers_only_to_a_trusted_certificate(box):
    certificate, key = box.root / "certificate.pem", box.root / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=push -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-out", certificate, "-keyout", key], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with closing(Receiver(tls)) as receiver:
        variables = {"EDGECONSOLE_NOTIFY_URL": receiver.url}
        distrusted = box.cli("notify", "send", "webhook", env=variables, check=False)
        assert distrusted.returncode == 75 and "not trusted" in distrusted.stderr and not receiver.tries
        box.cli("notify", "send", "webhook", env=variables | {"SSL_CERT_FILE": str(certificate)})
        assert receiver.bodies()[0]["event"] == "test"


@pytest.mark.parametrize(
    ("log", "ending"),
    [
        (b"\x01\xff" * 50_000 + "末尾\n".encode(), "\\x01\ufffd末尾"),
        (
            b"line\r\n" * 99 + b"\x1b[31mred\x1b[0m\t\xe2\x80\xaeend\x1b]0;x\n\n",
            "line\nred \\u202eend\\x1b]0;x",
        ),
        (None, "Its log is no longer kept."),
    ],
    ids=["binary", "controls", "pruned"],
)
def test_the_end_of_any_log_fits_a_message_as_plain_text(tmp_path, log, ending):
    if log:
        (tmp_path / "log").write_bytes(log)
    facts = {"NAME": "run.failed", "TASK_ID": "t" * 128, "EXIT_CODE": "1", "LOG": str(tmp_path / "log")}

    message = wording.compose({f"EDGECONSOLE_EVENT_{name}": fact for name, fact in facts.items()}).message

    assert message.endswith(ending) and len(message.encode()) < 4096 and message.count("\n") <= 21
