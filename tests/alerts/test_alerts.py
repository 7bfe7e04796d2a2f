import base64
import json
import socket
import ssl
import subprocess
import sys
from contextlib import closing

import pytest

from edgeconsole.alerts import destinations
from edgeconsole.authority.access import local_owner
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.secrets import vault
from tests.alerts.receiver import Receiver
from tests.support import sample

TOPIC = "hard-to-guess-topic"


def add(box, service, url, *flags, **options):
    return box.cli("notify", "add", service, *flags, input=f"{url}\n", **options)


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
    assert "choose another id" in add(box, "webhook", receiver.url, "--id", "mine", check=False).stderr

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
    box.command = [
        sys.executable,
        "-c",
        "import sys; sys.modules['_ssl'] = None; import edgeconsole.__main__",
    ]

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


def test_adding_again_changes_the_options_that_are_given_and_keeps_the_rest(box, receiver):
    def arguments():
        with box.store() as store:
            return editing.get(store, "default", "notify-webhook").definition.spec.config["command"]["args"][
                3:
            ]

    add(box, "webhook", receiver.url, "--lang", "zh")
    add(box, "webhook", receiver.url, "--no-log")
    box.cli("notify", "test")
    assert arguments() == ["--lang=zh", "--no-log"] and receiver.bodies()[0]["title"].endswith("测试")

    add(box, "webhook", receiver.url, "--lang", "en", "--log")
    assert arguments() == []


@pytest.mark.parametrize(
    ("before", "after"),
    [(["order.waiting", "run.failed", "run.recovered"], sorted(destinations.EVENTS)), (["run.failed"],) * 2],
    ids=["as released", "chosen"],
)
def test_adding_again_brings_newer_events_unless_the_owner_chose_them(box, before, after):
    with box.store() as store:
        destinations.add(store, sample.OWNER, "bell", "webhook", "http://127.0.0.1:9/")
        task = editing.get(store, "default", "bell")
        kept = [entry for entry in task.triggers if entry.spec.config["event"] in before]
        editing.save(store, sample.OWNER, "bell", editing.Document(task.definition, kept), 1)

        destinations.add(store, sample.OWNER, "bell", "webhook", "http://127.0.0.1:9/new")

        assert [
            entry.spec.config["event"] for entry in editing.get(store, "default", "bell").triggers
        ] == after


def test_only_the_projects_present_destinations_are_listed(box):
    with box.store() as store:
        for task_id in ("off", "gone"):
            destinations.add(store, sample.OWNER, task_id, "slack", "http://127.0.0.1:9/a")
        destinations.add(store, local_owner("lab"), "other", "ntfy", "http://127.0.0.1:9/a")
        destinations.add_heartbeat(store, sample.OWNER, "beat", "http://127.0.0.1:9/a")
        sample.add_task(store, "plain")
        editing.set_enabled(store, sample.OWNER, "off", False)
        editing.delete(store, sample.OWNER, "gone")

        assert destinations.listing(store, "default") == [
            ("beat", "heartbeat", True),
            ("off", "slack", False),
        ]
