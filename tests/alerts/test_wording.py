import json
import re
import socket
import string
import time

import pytest

from edgeconsole.alerts import destinations, phrases, wording
from edgeconsole.runner import concerns

WHEN = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(1_800_000_000))
STUCK = {
    "KIND": "stuck",
    "TASK_ID": "sync",
    "WHAT": "It hangs.",
    "STOPS": "No more runs.",
    "REMEDY": "Stop it.",
}
TEA = {"ORDER_ID": "p1", "TITLE": "Green\n\u202etea", "QUANTITY": "2"}


def event(name, **facts):
    return {"NAME": name, "AT_MS": 1_800_000_000_000, **facts}


def told(*events, language="en", **options):
    variables = {"EDGECONSOLE_EVENTS": json.dumps(events), "EDGECONSOLE_RUN_ID": "run"}
    alert = next(wording.versions(variables, language, **options))
    alert.title = alert.title.removeprefix(f"{socket.gethostname()}: ")
    return alert


@pytest.mark.parametrize(
    ("happened", "title", "message"),
    [
        (
            event("run.failed", TASK_ID="a", EXIT_CODE="0", ERROR="fail_on"),
            "a failed",
            f"a failed (it printed a failure text) at {WHEN}.",
        ),
        (
            event("run.failed", TASK_ID="a", EXIT_CODE="", ERROR="SIGKILL"),
            "a failed",
            f"a failed (SIGKILL) at {WHEN}.",
        ),
        (
            event("concern.raised", **STUCK),
            "a run is stuck (sync)",
            f"{WHEN}: It hangs.\nNo more runs.\nStop it.",
        ),
        (
            event("concern.cleared", **STUCK),
            "no longer: a run is stuck (sync)",
            f"Cleared at {WHEN}: It hangs.",
        ),
        (
            event("order.failed", NOTE="sold\nout", **TEA),
            "an order failed",
            f'"Green \\u202etea" × 2 failed at {WHEN}. No order was made.\n'
            "The device says: sold\\nout\nPurchase p1",
        ),
        (event("wan.up"), "wan.up", f"The event wan.up happened at {WHEN}."),
    ],
)
def test_one_event_is_told_in_full(happened, title, message):
    alert = told(happened)

    assert (alert.title, alert.message) == (title, message)


@pytest.mark.parametrize(
    "happened",
    [
        *(event(name, TASK_ID="甲", ERROR="start_failed") for name in ("run.failed", "run.recovered")),
        *(
            event(name, TITLE="茶", REASON="silent")
            for name in destinations.EVENTS
            if name.startswith("order.")
        ),
        *(event("concern.raised", KIND=kind, WHAT="English") for kind in phrases.CONCERN_TITLES),
        event("concern.cleared", KIND="database", WHAT="English"),
    ],
    ids=lambda happened: happened.get("KIND", happened["NAME"]),
)
def test_a_chinese_alert_holds_no_english(happened):
    text = told(happened, language="zh").text.replace(WHEN, "")

    assert set(re.findall("[A-Za-z]+", text)) <= {"cron", "edgeconsole", "status", "notify", "test"}


def test_every_kind_of_concern_has_its_words():
    assert phrases.CONCERN_TITLES.keys() == phrases.CHINESE_CONCERN_ADVICE.keys() == concerns._WORDING.keys()


def test_both_languages_tell_the_same_facts():
    pairs = [pair for words in phrases.EVENTS.values() for pair in words[1:]]
    pairs += [pair for name, pair in vars(phrases).items() if name.isupper() and type(pair) is tuple]

    for english, chinese in pairs:
        names = [{part[1] for part in string.Formatter().parse(text)} - {None} for text in (english, chinese)]
        assert names[0] == names[1], english


def test_a_burst_is_titled_by_how_things_stand_and_tells_the_way_there():
    flapping = [event("run.failed", TASK_ID="wan", EXIT_CODE="1"), event("run.recovered", TASK_ID="wan")]

    assert (told(*flapping).title, told(*flapping).is_urgent) == ("wan recovered", False)
    assert (
        told(*flapping).message == f"wan failed with exit code 1 at {WHEN}.\n\nwan succeeded again at {WHEN}."
    )
    worse = told(*flapping, event("concern.raised", **STUCK))
    assert (worse.title, worse.is_urgent) == ("a run is stuck (sync), wan recovered", True)


def test_a_concern_keeps_its_remedy_in_a_long_burst():
    failures = [event("run.failed", TASK_ID=f"t{number}") for number in range(39)]

    alert = told(*failures, event("concern.raised", **STUCK))

    assert alert.title == "a run is stuck (sync), 39 tasks failed" and "Stop it." in alert.message


def test_a_sheet_of_purchases_is_one_list_of_products():
    alert = told(
        *(event("order.waiting", ORDER_ID=name, TITLE=name, QUANTITY="1") for name in "ABCDEFGHIJKL")
    )

    assert alert.title == "12 orders wait for review" and alert.message.count("× 1") == 12


def test_a_webhook_gets_every_event_under_an_id_that_changes_when_one_joins():
    first, second = event("run.failed", TASK_ID="a", EXIT_CODE="2"), event("concern.raised", **STUCK)

    body = told(first, second).webhook_body()

    assert (body["event"], body["taskId"], body["exitCode"]) == ("run.failed", "a", 2)
    assert [(each.task_id, each.concern) for each in body["events"]] == [("a", None), ("sync", "stuck")]
    assert told(first).id == "run" != body["id"]


@pytest.mark.parametrize("count", [1, 39])
def test_the_log_can_be_left_out(tmp_path, count):
    (tmp_path / "log").write_text("private")
    events = [event("run.failed", TASK_ID=f"t{number}", LOG=str(tmp_path / "log")) for number in range(count)]

    assert "private" in told(*events).message and "private" not in told(*events, with_log=False).message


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

    message = told(event("run.failed", TASK_ID="t" * 128, EXIT_CODE="1", LOG=str(tmp_path / "log"))).message

    assert message.endswith(ending) and len(message.encode()) < 4096 and message.count("\n") <= 21
