"""`status`, `audit` and `db`."""

import os
import select

from edgeconsole import __version__, clock
from edgeconsole.health import status
from edgeconsole.store import migrations
from tests.cli.driving import add, refused
from tests.support.waiting import wait_until


def test_status_counts_the_work_and_names_what_needs_attention(box):
    add(box, "broken", "echo no; false", "--cron", "@yearly")
    add(box, "off", "true", "--disabled")
    add(box, "elsewhere", "true", "--project", "lab")
    box.cli("task", "run", "broken", "--wait", check=False)
    box.cli("task", "run", "elsewhere", "--project", "lab")

    report, words = box.json("status"), box.cli("status").stdout

    due_ms = box.json("task", "list")[0]["nextRunAtMs"]
    assert (report["version"], report["profile"], report["server"]) == (
        __version__,
        "edge",
        {"state": "stopped"},
    )
    assert report["tasks"] == {"total": 3, "enabled": 2, "failing": 1, "liveRuns": 1, "nextRunAtMs": due_ms}
    assert box.json("status", "--project", "lab")["tasks"] == {
        "total": 1,
        "enabled": 1,
        "failing": 0,
        "liveRuns": 1,
    }
    assert report["storage"]["databaseBytes"] == os.path.getsize(box.data / "edgeconsole.db")
    assert (report["storage"]["logBytes"], report["clock"]["behindMs"], report["orders"]) == (
        4096,
        0,
        {"waiting": 0},
    )
    assert "Failing: broken." in words
    assert "The server is not running." in words


def test_status_says_when_the_clock_is_behind_the_last_thing_recorded(box, monkeypatch):
    later_ms = clock.now_ms() + 640 * 86_400_000
    monkeypatch.setattr(clock, "now_ms", lambda: later_ms)
    box.token()

    assert "The clock is 640 days behind" in box.cli("status").stdout


def test_a_concern_whose_start_is_not_known_is_given_none(box, monkeypatch):
    add(box, "daily", "true", "--cron", "@daily")
    later_ms = clock.now_ms() + 86_400_000
    monkeypatch.setattr(clock, "now_ms", lambda: later_ms)
    box.token()

    shown = box.json("status")["concerns"]

    assert {each["kind"]: each.get("sinceMs") for each in shown} == {
        "server_stopped": None,
        "clock_behind": None,
    }
    assert "Since" not in box.cli("status").stdout


def test_status_describes_a_running_and_a_dozing_server(box):
    server = box.serve()
    awake = box.json("status")["server"]
    assert server.url.removeprefix("http://") in box.cli("status").stdout
    server.stop()
    dozer = box.serve(console=False, doze_after=None)
    wait_until(dozer.is_dozing)

    asleep = box.json("status")["server"]

    assert (awake["state"], awake["pid"], awake["dozing"]) == ("running", server.pid, "off")
    assert (asleep["state"], asleep["pid"], asleep["dozing"]) == ("dozing", dozer.pid, "on")
    assert 0 < asleep["rssBytes"] < awake["rssBytes"]


def test_no_listing_sends_the_server_anything_that_would_wake_it(box):
    add(box, "job", "true")
    with box.store() as store:
        _, pipe = store.folder.open_poke_pipe()
        assert status.report(store).server.state == "running"

    for words in ("status", "task list", "task runs", "audit --verify", "approve", "token list"):
        box.cli(*words.split())

    assert select.select([pipe], [], [], 0)[0] == []
    os.close(pipe)


def test_audit_lists_the_latest_entries_oldest_first(box):
    for task_id in "abc":
        add(box, task_id, "true")
    add(box, "d", "true", "--project", "lab")

    rows = box.cli("audit", "-n", "2").stdout.splitlines()[1:]

    assert [row.split()[6:8] for row in rows] == [["task.create", "c"], ["task.create", "d"]]
    assert [entry["subject"] for entry in box.json("audit", "--project", "default")] == ["a", "b", "c"]


def test_verify_prints_a_head_that_later_shows_a_cut_and_fails_on_a_changed_entry(box):
    box.token()
    head = box.cli("audit", "--verify").stdout.split()[-1]
    box.token("viewer")
    box.cli("audit", "--head", head)

    with box.store() as store:
        store.db.execute("DELETE FROM audit WHERE sequence > 1")
        refused(
            box, [(["audit", "--head", head], "was removed"), (["audit", "--head", "x"], "must be N:HASH")]
        )
        store.db.execute("UPDATE audit SET user = 'someone else'")
    refused(box, [(["audit", "--verify"], "broken at entry 1")])


def test_migrate_goes_down_and_up_but_never_destroys_data_or_runs_under_a_server(box):
    latest = migrations.latest_version()

    assert f"from format {latest} to 0" in box.cli("db", "migrate", "--to", "0").stdout
    assert f"from format 0 to {latest}" in box.cli("db", "migrate").stdout
    add(box, "job", "true")
    refused(
        box,
        [(["db", "migrate", "--to", "0"], "would destroy"), (["db", "migrate", "--to", "99"], "must be 0")],
    )
    box.serve(console=False)
    assert "stop it first" in box.cli("db", "migrate", "--to", "0", check=False).stderr


def test_every_command_refuses_an_emptied_database_and_leaves_it(box):
    add(box, "job", "true")
    os.truncate(box.data / "edgeconsole.db", 0)

    for words in (
        "status",
        "task list",
        "task add new --shell true",
        "db migrate",
        "token create ana",
        "serve",
    ):
        done = box.cli(*words.split(), check=False)
        assert (done.returncode, "edgeconsole restore" in done.stderr) == (1, True), words

    assert os.path.getsize(box.data / "edgeconsole.db") == 0
