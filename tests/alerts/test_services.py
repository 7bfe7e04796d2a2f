import socket
import sys

import pytest

from edgeconsole.alerts import services
from edgeconsole.errors import Invalid
from tests.alerts.imitations import KEY, PATHS, SECRET, Imitation

every_service = pytest.mark.parametrize("service", services.SERVICES)


def failure(task_id, log="/dev/null"):
    return {
        "NAME": "run.failed",
        "AT_MS": "1800000000000",
        "TASK_ID": task_id,
        "EXIT_CODE": "3",
        "LOG": str(log),
    }


@pytest.fixture
def deliver(receiver, notify):
    """Gives the one message that a person reads."""

    def send(service, events, *flags):
        receiver.answer = imitation = Imitation(service)
        done = notify("send", service, *flags, url=receiver.url + PATHS[service], events=events)
        assert done.status == 0, done.err
        [shown] = imitation.shown
        return shown.replace("\u200b", "")

    return send


@every_service
def test_a_log_arrives_as_plain_text_and_calls_nobody(deliver, tmp_path, service):
    log = '*** <!channel> <at user_id="all">x</at> <@ana> @everyone\n```` a & b\n[错误](http://127.0.0.1/)'
    (tmp_path / "log").write_text(log)

    shown = deliver(service, [failure("my_back_up", tmp_path / "log")], "--lang", "zh")

    assert shown.startswith(f"{socket.gethostname()}: my_back_up 运行失败\n") and shown.endswith(f"\n\n{log}")


@every_service
@pytest.mark.parametrize("filler", ["<", "错", '"'])
def test_the_longest_message_fits_and_keeps_the_logs_end(deliver, tmp_path, service, filler):
    (tmp_path / "log").write_text(filler * 5000 + "the cause")

    shown = deliver(service, [failure("t" * 128, tmp_path / "log")])

    assert "failed with exit code 3" in shown and shown.endswith(filler * 50 + "the cause")


@every_service
def test_a_burst_is_one_message_that_names_every_task(deliver, service):
    names = [f"jd-sign-in-{number:02}" for number in range(39)]

    shown = deliver(service, [failure(name) for name in names])

    assert "39 tasks failed" in shown and all(name in shown for name in names)


@every_service
def test_the_largest_burst_fits_and_is_counted(deliver, service):
    shown = deliver(service, [failure(f"{number:03}" + "x" * 125) for number in range(256)])

    assert "256 tasks failed: 000x" in shown


@pytest.mark.parametrize("service", ["dingtalk", "feishu"])
def test_a_wrong_signing_secret_is_a_refusal(receiver, notify, service):
    receiver.answer = Imitation(service)

    done = notify("send", service, url=receiver.url + PATHS[service].replace(SECRET, "SECwrong"))

    assert done.status == 1 and "sign" in done.err and "SECwrong" not in receiver.messages[0].path


PAGE = b"<html>Your line is down</html>"


@pytest.mark.parametrize(
    ("service", "status", "reply", "exit_code", "reason", "wait"),
    [
        ("webhook", 200, {"errcode": 40035}, 1, '{"errcode":40035}', None),
        ("webhook", 200, {"errcode": "310000"}, 1, "310000", None),
        ("webhook", 200, {"code": 19002, "msg": "params error"}, 1, "params error", None),
        ("webhook", 200, {"ok": False}, 1, "refused", None),
        ("webhook", 200, {"success": False}, 1, "refused", None),
        ("ntfy", 200, PAGE, 75, "not this service's confirmation", None),
        ("ntfy", 302, b"", 75, "redirects", None),
        ("ntfy", 429, b"", 75, "busy", None),
        ("ntfy", 502, PAGE, 75, "failing", None),
        ("ntfy", 403, b"", 1, "token", None),
        ("ntfy", 404, b"", 1, "the URL", None),
        ("telegram", 400, {"ok": False, "description": f"no chat for {KEY}"}, 1, "no chat for ***", None),
        ("telegram", 200, {"ok": False}, 1, "refused", None),
        ("telegram", 429, {"ok": False, "parameters": {"retry_after": 35}}, 75, "busy", 35),
        ("bark", 400, {"code": 400, "message": f"failed to get [{KEY}] device token"}, 1, "[***]", None),
        ("serverchan", 200, {"code": 40001, "message": f"错误的Key {KEY.lower()}"}, 1, "错误的Key ***", None),
        ("pushplus", 200, {"code": 903, "msg": "无效的用户令牌"}, 1, "无效的用户令牌", None),
        ("pushplus", 200, {"code": 900}, 75, "busy", 86_400),
        ("pushplus", 200, {"code": 500}, 75, "busy", None),
        ("wecom", 200, {"errcode": 93000, "errmsg": "invalid webhook url"}, 1, "93000", None),
        ("wecom", 200, {"errcode": 45009}, 75, "busy", 60),
        ("wecom", 200, PAGE, 75, "confirmation", None),
        ("dingtalk", 200, {"errcode": 410100}, 75, "busy", 600),
        ("dingtalk", 200, {"status": 1111, "punish": "deny"}, 75, "confirmation", None),
        ("feishu", 200, {"code": 11232}, 75, "busy", 60),
        ("slack", 404, b"no_service", 1, "no_service", None),
        ("slack", 400, b"\x1b[2J\nretry-after: 9", 1, "\\x1b[2J retry-after: 9", None),
        ("discord", 429, {"retry_after": 1.3}, 75, "busy", 2),
    ],
)
def test_a_refusal_is_explained_without_the_url(
    receiver, notify, service, status, reply, exit_code, reason, wait
):
    receiver.status, receiver.reply = status, reply

    done = notify("send", service, url=receiver.url + PATHS[service])

    assert (done.status, done.out, receiver.tries) == (exit_code, f"retry-after: {wait}\n" if wait else "", 1)
    assert reason in done.err and KEY.lower() not in done.err.lower() and "127.0.0.1" not in done.err


@pytest.mark.parametrize(
    "reply",
    [b"", b"thanks", PAGE, b"[" * 70_000, [1], {"errcode": 0}, {"code": 200}, {"code": "OK"}],
    ids=range(8),
)
def test_a_webhook_may_answer_in_its_own_way(receiver, notify, reply):
    receiver.reply = reply

    assert notify("send", "webhook", url=receiver.url).status == 0


@pytest.mark.parametrize(
    ("headers", "last_line"),
    [
        ({"Retry-After": "3600"}, "retry-after: 3600\n"),
        ({"retry-after": "9" * 400}, "retry-after: 86400\n"),
        (
            {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT", "Date": "Wed, 21 Oct 2015 07:18:00 GMT"},
            "retry-after: 600\n",
        ),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, ""),
        ({"Retry-After": "Wed, 21 Oct 99999 07:28:00 GMT"}, ""),
        ({"Retry-After": "soon"}, ""),
    ],
)
def test_the_wait_that_a_server_asks_for_is_passed_on(receiver, notify, headers, last_line):
    receiver.status, receiver.reply_headers = 429, headers

    done = notify("send", "webhook", url=receiver.url)

    assert (done.status, done.out) == (75, last_line)


@every_service
def test_each_example_url_is_accepted(service):
    services.check_url(service, services.EXAMPLE_URLS[service])


@pytest.mark.parametrize(
    ("service", "path"),
    [
        ("telegram", f"/bot1:{KEY}/sendMessage"),
        ("telegram", f"/1:{KEY}/sendMessage?chat_id=1"),
        ("bark", f"/{KEY}/Body"),
        ("bark", "/"),
        ("serverchan", f"/{KEY}"),
        ("pushplus", "/send?token="),
        ("wecom", PATHS["dingtalk"]),
        ("dingtalk", PATHS["wecom"]),
        ("feishu", "/open-apis/bot/v2/hook/"),
        ("slack", "/"),
        ("discord", "/channels/1/2"),
    ],
)
def test_a_url_that_cannot_work_is_refused_with_an_example(service, path):
    with pytest.raises(Invalid) as refusal:
        services.check_url(service, f"http://127.0.0.1{path}")

    assert str(refusal.value) == f"the URL must look like {services.EXAMPLE_URLS[service]}"


def test_apprise_delivers_and_reports_a_failure_without_the_url(receiver, notify):
    url = receiver.url.replace("http", "json") + f"/{KEY}"
    assert notify("send", "apprise", url=url, events=[failure("backup")]).status == 0
    [body] = receiver.bodies()
    assert body["type"] == "failure" and body["message"].startswith("backup failed with exit code 3")

    receiver.status = 500
    done = notify("send", "apprise", url=url)
    assert done.status == 75 and KEY not in done.err + done.out


def test_apprise_needs_its_library_and_one_url_that_it_knows(monkeypatch):
    with pytest.raises(Invalid, match="that Apprise knows"):
        services.check_url("apprise", "nonsense://x")
    with pytest.raises(Invalid, match="one URL"):
        services.check_url("apprise", "json://127.0.0.1/a json://127.0.0.1/b")

    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(Invalid, match="pip install apprise"):
        services.check_url("apprise", "json://127.0.0.1")
