"""Filters on the audit log, and search within a run's log."""

import random

import pytest

from edgeconsole import clock
from edgeconsole.authority import access, credentials
from edgeconsole.tasks.runs import log_search
from tests.support.api import secret_body, trigger_body


def test_the_audit_log_is_filtered_and_gives_names_and_values(local, box, monkeypatch):
    owner = local.token
    local.proven("PUT", "/triggers/t", trigger_body(local.create_task("a", name="备份")))
    local.create_task("aa")
    local.proven("PUT", "/secrets", secret_body("a"))
    local.token = box.token("operator", "ana")
    later = clock.now_ms() + 10_000
    monkeypatch.setattr(clock, "now_ms", lambda: later)
    run_id = local.start("a")["runId"]
    local.delete("/tasks/a?expected_revision=7")
    local.token = owner

    def found(query):
        return [(entry["action"], entry["values"]) for entry in local.get(f"/audit?{query}")["entries"]]

    created, started = ("task.create", {"revision": 1}), ("run.start", {"runId": run_id})
    path = "/api/v3/projects/default/tasks/a"
    refused = ("task.update", {"code": "task_definition_fence_rejected", "method": "DELETE", "path": path})
    scheduled = ("trigger.put", {"revision": 1, "triggerId": "t"})
    assert found("task_id=a") == [created, scheduled, started, refused]
    assert {entry["taskName"] for entry in local.get("/audit?task_id=a")["entries"]} == {"备份"}
    assert found("user=ana") == found(f"from_ms={later}") == [started, refused]
    assert found("action=task&outcome=allowed") == found("action=task.create") == [created, created]
    assert found(f"task_id=a&until_ms={later - 1}&before_sequence=99") == [scheduled, created]
    assert found("action=tas") == []
    assert found("action=secret") == [("secret.put", {"version": 1})]
    choices = local.get("/audit/filters")
    assert {"ana", "owner"} < set(choices["users"]) and "trigger.put" in choices["actions"]
    assert [entry["action"] for entry in box.json("audit", "--task", "aa")] == ["task.create"]


@pytest.mark.parametrize("seen_by", ["the server", "the command line"])
def test_a_token_that_was_seen_to_expire_stays_dead_when_the_clock_goes_back(
    local, box, monkeypatch, seen_by
):
    with box.store() as store:
        local.token = credentials.create(store, access.local_owner(), "ana", "owner", expires_at_ms=2000)[0]

    def status_at(now_ms):
        with monkeypatch.context() as patch:
            patch.setattr(clock, "now_ms", lambda: now_ms)
            return local.get("/tasks").status

    assert status_at(1000) == 200
    if seen_by == "the server":
        assert status_at(3000) == 401
    else:
        assert "expired" in box.cli("token", "list").stdout

    assert status_at(1000) == 401
    monkeypatch.setattr(clock, "now_ms", lambda: 1000)
    with box.store() as reopened:
        assert [token.user for token in credentials.list_tokens(reopened) if token.expired] == ["ana"]


def test_a_log_is_searched_on_the_server(api):
    api.create_task("a", "echo one; echo 'an Error: 磁盘已满'; echo error")
    run = api.finished(api.start("a")["runId"])
    path = f"/runs/{run['id']}/attempts/{run['latestAttempt']['id']}/log/matches"
    first = {"offset": 4, "text": "an Error: 磁盘已满"}

    assert api.get(f"{path}?text=%E7%A3%81%E7%9B%98").json == {"matches": [first]}
    assert api.get(f"{path}?text=ERROR&limit=1").json == {"matches": [first], "nextOffset": 27}
    assert api.get(f"{path}?text=ERROR&offset=27").json == {"matches": [{"offset": 27, "text": "error"}]}
    assert api.get(path).refusal == api.get(f"{path}?text=%ff").refusal == (400, "invalid_run_log_read_query")


@pytest.mark.parametrize("seed", range(20))
def test_paging_finds_every_line_that_matches_wherever_the_windows_fall(seed):
    chance = random.Random(seed)
    lines = ["".join(chance.choices("abc", k=chance.choice((0, 5, 12, 60)))) + "\n" for _ in range(40)]
    log, offset, found = "".join(lines).encode(), 0, []

    while offset is not None:
        page = log_search.search(log[offset : offset + 20], offset, len(log), "abca", 2)
        found += [log.count(b"\n", 0, match.offset) for match in page.matches]
        offset = page.next_offset

    assert sorted(set(found)) == [number for number, line in enumerate(lines) if "abca" in line]
