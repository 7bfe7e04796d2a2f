"""History, rollback, batches, alerts and secret users, and sending any approved change again."""

import json
import uuid
from contextlib import closing

import pytest

from edgeconsole import clock, ids
from edgeconsole.tasks import batches
from tests.alerts.receiver import Receiver
from tests.support.api import PRESENCE, cron_spec, secret_body, task_body, trigger_body
from tests.support.waiting import wait_until


def new_key():
    return {"idempotency-key": str(uuid.uuid4())}


def summary_of(api, challenge):
    assert challenge.status == 428, challenge
    path = api.server.box.data / "console-presence" / challenge["proofFileName"]
    return json.loads(path.read_text())["summary"].split("\n")[1:]


def batch(api, action, *task_ids):
    tasks = {task_id: api.get(f"/tasks/{task_id}")["task"]["revision"] for task_id in task_ids}
    results = api.proven("POST", "/task-batches", {"action": action, "tasks": tasks})["results"]
    return {result["taskId"]: result.get("reason", result["status"]) for result in results}


def after(leader):
    spec = {"schema": "edgeconsole/after@v1", "config": {"taskId": leader}}
    return [{"triggerId": f"after-{leader}", "spec": spec, "enabled": True}]


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/tasks/a/enabled", {"enabled": False, "expectedRevision": 1}),
        ("POST", "/tasks/a/rollback", {"revision": 1, "expectedRevision": 1}),
        ("POST", "/task-batches", {"action": "run", "tasks": {"a": 1}}),
        ("POST", "/api/v3/pause", {"paused": True}),
        ("PUT", "/alerts/hook", {"service": "webhook", "url": "https://hooks.example/a"}),
        ("DELETE", "/tasks/a?expected_revision=1", None),
        ("DELETE", "/triggers/t?expected_revision=1", None),
        ("DELETE", f"/secrets?name={ids.to_base64url(b'KEY')}&expected_version=1", None),
    ],
)
def test_a_change_that_is_sent_again_gets_its_first_reply_and_changes_nothing(local, box, method, path, body):
    local.proven("PUT", "/triggers/t", trigger_body(local.create_task("a")))
    local.proven("PUT", "/secrets", secret_body("KEY"))
    key = new_key()
    proof = {PRESENCE: local.proof_of(local.request(method, path, body, key))}
    first = local.request(method, path, body, key | proof)
    assert first.status in (200, 201), first
    local.create_task("other")
    before = box.contents()

    for headers in (key | proof, key):
        again = local.request(method, path, body, headers)
        assert (again.status, again.json, again.headers["idempotent-replayed"]) == (200, first.json, "true")
    assert local.delete("/tasks/other?expected_revision=1", key).refusal == (422, "idempotency_key_reused")
    assert local.request(method, path, body, proof).status in (401, 404, 409)
    assert box.contents() == before


def test_a_token_sees_the_authors_and_an_approval_the_versions_and_a_rollback(local, box):
    task = local.create_task("a", "echo first")
    local.proven("PUT", "/triggers/t", trigger_body(task))
    local.token = box.token("operator", "ana")
    local.proven("PUT", "/tasks/a", task_body("echo second", expectedRevision=1), local.open_task("a"))

    listed = local.get("/tasks/a/revisions")
    versions = local.proven("POST", "/tasks/a/history")["revisions"]
    back = {"revision": 1, "expectedRevision": 2}
    shown = summary_of(local, local.post("/tasks/a/rollback", back))

    authors = [(found["revision"], found.get("amendment"), found["savedBy"]) for found in listed["revisions"]]
    assert authors == [(2, None, "ana"), (1, 1, "owner"), (1, None, "owner")]
    assert b"echo" not in listed.content
    assert [(v["task"]["spec"]["config"]["command"]["command"], len(v["triggers"])) for v in versions] == [
        ("echo second", 1),
        ("echo first", 1),
        ("echo first", 0),
    ]
    assert shown[0] == "roll task a back to revision 1"
    assert shown[-2:] == ["-   | echo second", "+   | echo first"]
    assert local.proven("POST", "/tasks/a/rollback", back)["task"]["revision"] == 3
    assert "echo first" in box.cli("export").stdout and local.get("/triggers")["triggers"] == []
    assert local.post("/tasks/a/rollback", back)["reason"] == "revision_changed"
    assert local.post("/tasks/a/rollback", {"revision": 9, "expectedRevision": 3}).status == 404


def test_an_approved_rollback_does_not_undo_a_schedule_that_was_saved_since(local, box):
    local.create_task("a", "echo first")
    edit = task_body("echo second", expectedRevision=1)
    task = local.proven("PUT", "/tasks/a", edit, local.open_task("a"))["task"]
    back = {"revision": 1, "expectedRevision": 2}
    proof = {PRESENCE: local.proof_of(local.post("/tasks/a/rollback", back))}
    local.proven("PUT", "/triggers/t", trigger_body(task))
    before = box.contents()

    assert local.post("/tasks/a/rollback", back, proof).refusal == (401, "local_presence_rejected")
    assert box.contents() == before


def test_who_gets_a_secret_takes_an_approval_and_a_refused_rollback_does_not_tell(local, box):
    ref = local.proven("PUT", "/secrets", secret_body("hidden-name"))["secret"]["latestRef"]
    local.create_task("a", config={"environment": [{"name": "K", "kind": "secret", "secretRef": ref}]})

    assert local.post("/secret-uses").refusal == (428, "local_presence_required")
    assert local.proven("POST", "/secret-uses")["uses"] == [
        {"name": "hidden-name", "isBundle": False, "taskId": "a", "taskName": "Hello"}
    ]

    local.proven("PUT", "/tasks/a", task_body(expectedRevision=1), local.open_task("a"))
    box.cli("secret", "delete", "hidden-name")
    refused = local.post("/tasks/a/rollback", {"revision": 1, "expectedRevision": 2})
    assert refused["reason"] == "rollback_refused" and b"hidden-name" not in refused.content
    assert local.proven("POST", "/secret-uses")["uses"] == []


def test_a_typed_secret_follows_the_rule_of_the_command_line(local, box):
    before = box.contents()
    empty = local.put("/secrets", secret_body("KEY", "\n") | {"typed": True})

    assert (empty.status, empty["field"], empty["reason"]) == (400, "plaintext", "empty")
    assert box.contents() == before
    local.proven("PUT", "/secrets", secret_body("KEY", "abc\n") | {"typed": True})
    assert local.services.store.value("SELECT value_bytes FROM secrets") == 3


def test_one_approval_lists_every_task_and_each_gets_its_own_result(local):
    local.create_task("a", name="备份")
    local.create_task("b", enabled=False, triggers=after("a"))

    challenge = local.post("/task-batches", {"action": "run", "tasks": {"b": 1, "a": 1}})

    assert summary_of(local, challenge) == ["run these 2 tasks:", "  a '备份'", "  b 'Hello'"]
    assert batch(local, "run", "a", "b") == {"a": "done", "b": "task_disabled"}
    assert batch(local, "stop", "a", "b") == {"a": "done", "b": "unchanged"}
    assert batch(local, "enable", "a", "b") == {"a": "unchanged", "b": "done"}
    assert batch(local, "disable", "a", "b") == {"a": "done", "b": "done"}
    assert [task["enabled"] for task in local.get("/tasks")["tasks"]] == [False, False]
    assert local.post("/task-batches", {"action": "delete", "tasks": {"a": 2}})["reason"] == "followed"
    assert batch(local, "delete", "a", "b") == {"a": "done", "b": "done"}
    assert local.get("/tasks")["tasks"] == []


def test_the_box_a_task_and_many_tasks_are_paused_and_resumed(local, box):
    for task_id in "abc":
        local.create_task(task_id)
    end_ms = clock.now_ms() + 3_600_000

    def paused():
        return {task["taskId"]: task["pausedUntilMs"] for task in local.get("/tasks?state=paused")["tasks"]}

    assert summary_of(local, local.post("/tasks/a/pause", {"paused": True})) == [
        "pause task a 'Hello' until resumed"
    ]
    assert local.proven("POST", "/tasks/a/pause", {"paused": True})["status"] == "paused"
    assert batch(local, "pause", "b") == {"b": "done"}
    assert paused() == {"a": 0, "b": 0} and len(local.get("/task-overview?state=paused")["tasks"]) == 2
    assert batch(local, "resume", *"abc") == {"a": "done", "b": "done", "c": "unchanged"}
    local.proven("POST", "/api/v3/pause", {"paused": True, "untilMs": end_ms})
    assert paused() == dict.fromkeys("abc", end_ms) and local.get("/api/v3/me")["pausedUntilMs"] == end_ms
    assert local.get("/audit?action=box")["entries"][0]["values"] == {"untilMs": end_ms}
    assert local.proven("POST", "/api/v3/pause", {"paused": False})["status"] == "resumed"
    assert paused() == {} and "pausedUntilMs" not in local.get("/api/v3/me").json

    before = box.contents()
    for body in ({"paused": True, "untilMs": 1}, {"paused": False, "untilMs": end_ms}):
        assert local.post("/api/v3/pause", body).refusal == (400, "invalid_pause")
    assert local.post("/tasks/gone/pause", {"paused": True}).refusal == (404, "task_not_found")
    assert box.contents() == before


def test_a_batch_that_cannot_be_what_was_meant_is_refused_before_the_owner_is_asked(local, box):
    local.create_task("a")
    too_many = {f"t{number}": 1 for number in range(batches.MAX_TASKS + 1)}
    before = box.contents()

    for tasks, refusal in (
        ({}, (400, "invalid_task_batch")),
        (too_many, (400, "invalid_task_batch")),
        ({"a b": 1}, (400, "invalid_task_batch")),
        ({"a": 1, "gone": 1}, (404, "task_not_found")),
        ({"a": 2}, (409, "task_definition_fence_rejected")),
    ):
        assert local.post("/task-batches", {"action": "disable", "tasks": tasks}).refusal == refusal
    assert box.contents() == before


def test_when_storage_fails_half_way_a_batch_says_which_tasks_were_changed(local, monkeypatch):
    monkeypatch.setattr(batches, "_SECONDS_PER_TRANSACTION", 0)
    for task_id in "abc":
        local.create_task(task_id)
    local.services.store.db.execute(
        "CREATE TRIGGER jam BEFORE UPDATE ON tasks WHEN new.id = 'b' BEGIN SELECT raise(ABORT, 'jam'); END"
    )

    assert batch(local, "disable", *"abc") == {"a": "done", "b": "storage", "c": "storage"}
    assert [task["enabled"] for task in local.get("/tasks")["tasks"]] == [False, True, True]


def test_a_batch_starts_and_stops_runs_while_the_database_takes_no_writes(api, box):
    for task_id in "ab":
        api.create_task(task_id, f"touch {box.root / task_id}; sleep 60")
    api.create_task("off", enabled=False)

    # While a read is open, no commit can finish.
    with box.store() as reader, reader.read():
        reader.rows("SELECT id FROM tasks")
        assert batch(api, "run", "a", "b", "off") == {"a": "done", "b": "done", "off": "task_disabled"}
        wait_until(lambda: (box.root / "a").exists() and (box.root / "b").exists())
        assert batch(api, "stop", "a", "b", "off") == {"a": "done", "b": "done", "off": "unchanged"}
        assert [api.finished(run["id"])["status"] for run in api.get("/runs")["runs"]] == ["cancelled"] * 2
        assert batch(api, "disable", "a") == {"a": "storage"}


def test_a_new_alert_does_not_replace_the_secret_of_another_task(local, box):
    ref = local.proven("PUT", "/secrets", secret_body("ddns-url"))["secret"]["latestRef"]
    local.create_task("a", config={"environment": [{"name": "URL", "kind": "secret", "secretRef": ref}]})
    before = box.contents()

    refused = local.put("/alerts/ddns", {"service": "webhook", "url": "https://hooks.example/a"})

    assert refused.status == 409 and "secret ddns-url" in refused["message"]
    assert box.contents() == before


def test_an_alert_is_added_under_an_approval_that_shows_only_its_host_and_is_tested(api, box):
    with closing(Receiver()) as receiver:
        alert = {"service": "webhook", "url": f"{receiver.url}/private-path", "lang": "zh"}
        shown = "\n".join(summary_of(api, api.put("/alerts/hook", alert)))
        saved = api.proven("PUT", "/alerts/hook", alert)

        assert receiver.url in shown and "private-path" not in shown
        assert api.finished(saved["runId"])["status"] == "succeeded"
        assert [message.path for message in wait_until(lambda: receiver.messages)] == ["/private-path"]
    assert api.get("/alerts")["alerts"] == [{"taskId": "hook", "service": "webhook", "enabled": True}]

    before = box.contents()
    assert api.put("/alerts/hook", alert | {"url": "ftp://a"})["field"] == "url"
    assert api.put("/alerts/hook", alert | {"service": "apprise"})["field"] == "service"
    assert (
        api.put("/alerts/hook", {"service": "ntfy", "url": "https://ntfy.example/t"})["reason"]
        == "task_exists"
    )
    assert api.put("/alerts/other", {"service": "ntfy", "url": "https://ntfy.example/t"}).status == 428
    assert box.contents() == before


def test_every_listed_zone_can_be_used(local):
    zones = local.get("/api/v3/zones")["zones"]

    assert zones[0] == "UTC" and zones[1:] == sorted(zones[1:]) and "Asia/Shanghai" in zones
    for zone in zones[::40]:
        config = cron_spec("0 4 * * *", zone)["config"]
        del config["misfirePolicy"]
        assert local.post("/api/v3/schedule-preview", config)["timezone"] == zone
