import base64
import shutil

from tests.support.api import start_body
from tests.support.waiting import wait_until

CANCEL = {"schema": "qinglong/run-cancellation@v1", "mutationId": "stop-1"}


def log_path(started):
    return f"/runs/{started['runId']}/attempts/{started['attemptId']}/log"


def test_a_started_run_ends_with_its_events_and_its_log(api):
    task = api.create_task("a", "printf 0123456789; exit 3")

    started = api.start("a")
    run = api.finished(started["runId"])

    assert (started.status, started["runStatus"], started["runVersion"]) == (202, "queued", 2)
    assert (run["status"], run["latestAttempt"]["exitCode"]) == ("failed", 3)
    assert run["taskRevision"] == f"qltd:v1:1:{task['contentDigest']}"
    events = api.get(f"/runs/{run['id']}/events?after_sequence=5&limit=2")
    assert [event["type"] for event in events["events"]] == ["run.running", "attempt.failed"]
    assert (events["hasMore"], events["nextAfterSequence"]) == (True, 7)
    assert api.get(f"/runs/{run['id']}/events?after_sequence=99")["nextAfterSequence"] == 99
    assert api.get(f"/runs/{run['id']}/steps").json == {"steps": [], "hasMore": False, "next": None}
    piece = api.get(f"{log_path(started)}?offset=2&length=3")
    assert base64.b64decode(piece["content"]) == b"234"
    assert piece["range"] == {"start": 2, "endExclusive": 5, "totalBytes": 10, "nextOffset": 5}
    assert api.get(f"{log_path(started)}?offset=99")["range"] == {
        "start": 10,
        "endExclusive": 10,
        "totalBytes": 10,
    }


def test_a_start_is_repeatable_and_fenced(local, box):
    task, off = local.create_task("a"), local.create_task("off", enabled=False)
    body = start_body(task)
    first = local.post("/tasks/a/runs", body)
    before = box.contents()

    repeated = local.post("/tasks/a/runs", body)

    assert (repeated.status, repeated.json) == (200, first.json | {"status": "existing"})
    assert local.post("/tasks/absent/runs", body)["reason"] == "mutation_conflict"
    assert local.post("/tasks/absent/runs", start_body(task)).refusal == (404, "task_not_found")
    assert local.post("/tasks/a/runs", start_body(off))["reason"] == "definition_changed"
    assert local.post("/tasks/off/runs", start_body(off))["reason"] == "task_disabled"
    bad = local.post("/tasks/a/runs", body | {"schema": "other"})
    assert (bad["code"], bad["schema"]) == ("invalid_task_start_request", "qinglong/task-start@v1")
    assert box.contents() == before


def test_runs_are_listed_newest_first_in_pages_and_by_task(local):
    local.create_task("a")
    local.create_task("b")
    started = [local.start(task_id) for task_id in "abaab"]
    expected = [item["runId"] for item in sorted(started, key=lambda r: (r["createdAtMs"], r["runId"]))][::-1]

    first = local.get("/runs?limit=3")
    cursor = f"after_created_at_ms={first['next']['createdAtMs']}&after_run_id={first['next']['runId']}"

    assert [run["id"] for run in first["runs"] + local.get(f"/runs?{cursor}")["runs"]] == expected
    assert [run["taskId"] for run in local.get("/runs?task_id=b")["runs"]] == ["b", "b"]
    assert local.get(log_path(started[0])).status == 202


def test_a_running_command_is_cancelled_once(api):
    api.create_task("a", "echo ready; sleep 999")
    started = api.start("a")
    path = f"/runs/{started['runId']}/cancellation"
    live = wait_until(lambda: (reply := api.get(log_path(started))).status == 200 and reply)

    accepted = api.post(path, CANCEL)

    assert live["truncation"] == {"truncated": "unknown"}
    assert (accepted.status, accepted["status"], accepted["cancelReason"]) == (202, "accepted", "user")
    assert api.finished(started["runId"])["status"] == "cancelled"
    assert api.post(path, CANCEL)["status"] == "already_terminal"
    assert api.post("/runs/absent/cancellation", CANCEL).refusal == (404, "run_not_found")


def test_a_log_is_hidden_lost_or_retired(box):
    runtime = box.root / "runtime"
    server = box.serve("--runtime", runtime)
    api = server.api()
    api.create_task("a")
    started = api.start("a")
    api.finished(started["runId"])

    assert server.api("reviewer").get(log_path(started)).refusal == (404, "artifact_not_found")
    [log] = (runtime / "logs").glob("*.log")
    log.unlink()
    assert api.get(log_path(started)).refusal == (503, "artifact_unavailable")
    server.stop()
    shutil.rmtree(runtime)
    retired = box.serve("--runtime", runtime).api().get(log_path(started))
    assert (retired.status, retired["status"], retired["byteLength"]) == (410, "retired", 6)


def test_a_run_starts_once_and_stops_while_the_database_takes_no_writes(api, box):
    marks = box.root / "marks"
    body = start_body(api.create_task("a", f"echo started >> {marks}; sleep 60"))

    # While a read is open, no commit can finish.
    with box.store() as reader, reader.read():
        reader.rows("SELECT id FROM tasks")
        started = api.post("/tasks/a/runs", body)
        assert started.status == 202, started
        wait_until(marks.exists)
        assert api.post("/tasks/a/runs", body)["runId"] == started["runId"]
        assert api.post(f"/runs/{started['runId']}/cancellation", CANCEL).status == 202
        assert api.finished(started["runId"])["status"] == "cancelled"

    assert api.post("/tasks/a/runs", body)["status"] == "existing"
    entries = wait_until(lambda: len(found := api.get("/audit?action=run")["entries"]) == 2 and found)
    assert [(entry["action"], entry["user"]) for entry in entries] == [
        ("run.start", "owner"),
        ("run.stop", "owner"),
    ]
    assert marks.read_text() == "started\n"
