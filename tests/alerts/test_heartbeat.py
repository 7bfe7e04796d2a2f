from itertools import pairwise

import pytest

from edgeconsole.alerts import destinations, heartbeat
from edgeconsole.cron.schedule import next_due
from edgeconsole.errors import Invalid
from edgeconsole.tasks.definitions import commands, editing
from tests.support import sample

CHECK = "/ping/5bf66975-0000-4bf5-bcc8-b8d8a82ea278"
KUMA = "/api/push/Ab12Cd34"


@pytest.fixture
def ping(receiver, notify, monkeypatch):
    def run(path, concerns=""):
        monkeypatch.setenv("EDGECONSOLE_CONCERNS", concerns)
        return notify("heartbeat", url=receiver.url + path)

    return run


@pytest.mark.parametrize(
    ("path", "concerns", "request_line", "body"),
    [
        (CHECK, "", f"POST {CHECK}", b"OK"),
        (CHECK, "missed,clock_step,order_needs_person", f"POST {CHECK}", b"OK"),
        (f"{CHECK}/", "missed,stuck,database", f"POST {CHECK}/fail", b"edgeconsole: stuck, database"),
        (
            "/key/box?create=1",
            "alerts_undelivered",
            "POST /key/box/fail?create=1",
            b"edgeconsole: alerts_undelivered",
        ),
        (f"{KUMA}?status=up&msg=OK&ping=", "", f"GET {KUMA}?status=up&msg=OK", b""),
        (
            f"{KUMA}?status=up&msg=OK&ping=",
            "overdue",
            f"GET {KUMA}?status=down&msg=edgeconsole%3A+overdue",
            b"",
        ),
    ],
)
def test_the_box_is_reported_up_only_while_its_jobs_and_alerts_work(
    receiver, ping, path, concerns, request_line, body
):
    assert ping(path, concerns).status == 0

    [request] = receiver.messages
    assert (f"{request.method} {request.path}", request.body) == (request_line, body)


@pytest.mark.parametrize(
    ("path", "status", "reply", "reason"),
    [
        (CHECK, 404, b"not found", "not found"),
        (CHECK, 200, b"OK (rate-limited)", "rate-limited"),
        (CHECK, 503, b"", "503"),
        (KUMA, 404, {"ok": False, "msg": "Monitor not found or not active."}, "not active"),
        (KUMA, 200, b"<!DOCTYPE html>", "confirmation"),
    ],
)
def test_a_ping_that_is_not_taken_fails_and_asks_for_no_retry(receiver, ping, path, status, reply, reason):
    receiver.status, receiver.reply = status, reply

    done = ping(path)

    assert (done.status, done.out, receiver.tries) == (1, "", 1) and reason in done.err


def test_only_the_scheduler_can_report_the_box_as_up(box, receiver, notify):
    assert notify("heartbeat", url=receiver.url + CHECK).status == 1 and not receiver.tries

    box.cli("notify", "add", "heartbeat", input=receiver.url + CHECK)
    assert "down: server_stopped" in box.cli("notify", "test").stdout
    assert [request.path for request in receiver.messages] == [f"{CHECK}/fail"]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("30s", 30), ("60s", 60), ("5m", 300), ("120 M", 7200), ("1h", 3600), ("24h", 86_400)],
)
def test_the_schedule_keeps_an_even_interval(text, seconds):
    expression, times = heartbeat.schedule(heartbeat.parse_interval(text)), [0]
    for _ in range(30):
        times.append(next_due(expression, "UTC", times[-1]))

    assert {later - earlier for earlier, later in pairwise(times)} == {seconds * 1000}


@pytest.mark.parametrize("text", ["5", "0m", "7m", "90m", "48h", "-5m", "often", ""])
def test_an_uneven_interval_is_refused_with_ones_that_work(text):
    with pytest.raises(Invalid, match=r"--every .* 5m"):
        heartbeat.parse_interval(text)


@pytest.mark.parametrize("path", ["", "/api/push/", f"{CHECK}/fail", f"{CHECK}/start", f"{CHECK}/0"])
def test_a_url_that_would_never_say_up_or_down_is_refused(path):
    with pytest.raises(Invalid, match="the URL"):
        heartbeat.check_url(f"http://127.0.0.1{path}")


def test_a_heartbeat_is_never_late_rings_only_after_half_an_hour_and_keeps_its_interval(box):
    with box.store() as store:
        for seconds in (None, 60, None):
            destinations.add_heartbeat(store, sample.OWNER, "beat", f"http://127.0.0.1:9{CHECK}", seconds)
        task = editing.get(store, "default", "beat")

    config, [trigger] = commands.parse(task.definition.spec.config), task.triggers
    assert (config.retries, config.keep_trying, config.overlap, config.alert_after) == (0, False, "skip", 30)
    assert trigger.spec.config == {"expression": "*/1 * * * *", "timezone": "UTC", "misfirePolicy": "skip"}
