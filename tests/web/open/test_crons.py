"""What a tool with --run can do with tasks."""

import pytest

from edgeconsole.tasks.definitions import editing
from tests.support import measures
from tests.support.rig import draft
from tests.support.waiting import wait_until
from tests.web.open.tools import OWNER, new_tool


@pytest.fixture
def tool(server):
    """Job 12 came from QingLong, and goes on until it is stopped."""
    imported = draft("sign-in", "echo signed in; exec sleep 600 # private", cron="41 3 * * *")
    imported.definition.labels = {"import/key": "12 2026-01-02", "label-1": "private"}
    with server.box.store() as store:
        editing.save(store, OWNER, "sign-in", imported, None)
        editing.save(store, OWNER, "resting", draft("resting", enabled=False), None)
        editing.save(store, OWNER, "chatty", draft("chatty", "printf 'caf\\351\\n'"), None)
    return new_tool(server, may_run=True)


def numbers(tool, query=""):
    return {row["name"]: row["id"] for row in tool.get(f"/crons{query}")["data"]["data"]}


def test_a_job_is_run_watched_and_stopped_by_the_id_that_it_had(tool):
    assert tool.get("/crons/12/log").json == {"code": 200, "data": "", "logStatus": "notFound"}

    assert tool.put("/crons/run", ["12"]).json == {"code": 200}
    wait_until(lambda: tool.get("/crons/12/log")["data"] == "signed in\n")
    assert (tool.get("/crons/12")["data"]["status"], tool.get("/crons/12/log")["logStatus"]) == (0, "running")
    tool.put("/crons/stop", [12])
    wait_until(lambda: tool.get("/crons/12")["data"]["status"] == 1)

    [file] = tool.get("/crons/12/logs")["data"]
    assert tool.get("/crons/12")["data"]["log_path"] == f"sign-in/{file['filename']}"
    assert tool.get(f"/logs/detail?path={file['directory']}&file={file['filename']}")["data"] == "signed in\n"
    assert tool.get("/logs/detail?path=..&file=master.key").status == 404
    assert tool.get("/crons/12/log")["logStatus"] == "completed"


def test_any_other_task_has_a_number_too_and_its_log_may_be_any_bytes(tool):
    number = numbers(tool)["chatty"]

    tool.put("/crons/run", [number])

    wait_until(lambda: tool.get(f"/crons/{number}/log")["logStatus"] == "completed")
    assert tool.get(f"/crons/{number}/log")["data"] == "caf\ufffd\n"
    assert 10**9 <= number < 2**31
    assert (
        numbers(tool, "?searchValue=name:SIGN&filters={}&queryString=null")
        == numbers(tool, "?page=2&size=2")
        == {"sign-in": 12}
    )


def test_the_last_log_does_not_pass_for_that_of_a_run_that_waits(tool, box):
    number = numbers(tool)["chatty"]
    box.cli("task", "run", "chatty", "--wait", text=False)
    box.cli("group", "set", "one", "--limit", "1")
    for task_id in ("sign-in", "chatty"):
        box.cli("task", "edit", task_id, "--group", "one")

    tool.put("/crons/run", [12, number])

    wait_until(lambda: tool.get("/crons/12")["data"]["status"] == 0)
    assert tool.get(f"/crons/{number}")["data"]["status"] == 3
    assert tool.get(f"/crons/{number}/log").json == {"code": 200, "data": "", "logStatus": "running"}


def test_an_id_that_two_panels_gave_runs_neither_job(tool, box):
    other = draft("other-panel")
    other.definition.labels = {"import/key": "12 2026-05-06"}
    with box.store() as store:
        editing.save(store, OWNER, "other-panel", other, None)

    assert tool.put("/crons/run", [12]).refusal == (500, 500)
    assert len(set(numbers(tool).values()) - {12}) == 4


def test_edgeconsoles_own_tasks_are_out_of_reach(tool, box):
    number = numbers(tool)["chatty"]
    box.cli("task", "run", "chatty", "--wait", text=False)
    log_path = tool.get(f"/crons/{number}")["data"]["log_path"]

    box.cli("task", "edit", "chatty", "--", "/usr/bin/edgeconsole", "backup", box.root)

    assert (list(numbers(tool)), tool.get("/crons")["data"]["total"]) == (["resting", "sign-in"], 2)
    assert tool.put("/crons/run", [number]).status == tool.get(f"/crons/{number}/log").status == 500
    assert tool.get("/logs/detail?path={}&file={}".format(*log_path.split("/"))).status == 404


def test_commands_schedules_and_labels_can_be_neither_seen_nor_guessed_nor_changed(tool, box):
    before = box.contents()
    for path in ("/crons", "/crons/12"):
        assert not any(text in tool.get(path).content for text in (b"private", b"sleep", b"41 3"))
    assert numbers(tool, "?searchValue=private") == {}

    for method, path, body in [
        ("GET", "/crons?searchValue=command:sleep", None),
        ("GET", '/crons?queryString={"filters":[{"property":"command"}]}', None),
        ("POST", "/crons", {"command": "id", "schedule": "* * * * *"}),
        ("PUT", "/crons", {"id": 12, "command": "id", "schedule": "* * * * *"}),
        ("DELETE", "/crons", [12]),
        ("PUT", "/crons/disable", [12]),
        ("POST", "/crons/labels", {"ids": [12], "labels": ["x"]}),
    ]:
        reply = tool.request(method, path, body)
        assert reply.refusal == (401, 401) and "never see or change a command" in reply["message"], path
    assert "is disabled" in tool.put("/crons/run", [12, numbers(tool)["resting"]])["message"]
    assert tool.put("/crons/run", [12, 404]).refusal == tool.get("/crons/404").refusal == (500, 500)
    assert "has no variables" in tool.get("/envs")["message"]
    assert box.contents() == before


def test_a_list_that_takes_many_steps_is_whole_and_its_pages_join(tool, box):
    before = numbers(tool)
    measures.add_tasks(box, 300)

    everything = numbers(tool)
    pages = [tool.get(f"/crons?page={page}&size=70")["data"] for page in range(1, 7)]

    assert len(set(everything.values())) == len(before) + 300 and before.items() <= everything.items()
    assert [row["id"] for page in pages for row in page["data"]] == list(everything.values())
    assert {page["total"] for page in pages} == {len(everything)}
    assert tool.get(f"/crons/{everything['Job 299']}")["data"]["name"] == "Job 299"
