"""The socket's life, and what the app says and does whether or not a server runs."""

import csv
import io
import os
import uuid

from edgeconsole.resources import STATIC
from tests.browser.scenes import save_task
from tests.support.waiting import wait_until

CRONTAB = "0 4 1 1 * echo one\n0 5 1 1 * echo two #some-package\n61 * * * * echo never\n"


def test_a_request_wakes_a_server_that_has_no_port_and_it_dozes_again(router, root, store):
    save_task(store, "hello", "Hello")
    server = router.serve(doze_after=0)

    for _ in range(2):
        wait_until(server.is_dozing)
        assert root.ask_box("/status")["server"]["state"] == "dozing"
        assert root.get("/tasks")["tasks"][0]["taskId"] == "hello"
    assert server.url is None


def test_a_body_and_a_reply_of_several_chunks_pass_whole(router, root):
    router.serve()
    titles = [f"{number} {'保险丝' * 25}" for number in range(300)]
    sheet = "title,sku,currency\n" + "".join(f"{title},5 A,USD\n" for title in titles)
    body = b'{"csv": "%s"}' % sheet.replace("\n", "\\n").encode()

    assert len(body) > 2 * 32768
    assert root.post("/api/v1/tasks/import", body, {"Idempotency-Key": "a&b=c"}).status == 200

    export = root.get("/api/v1/tasks/export")
    assert "connection" not in export.headers
    rows = csv.DictReader(io.StringIO(export.content.decode("utf-8-sig")))
    assert sorted(row["title"] for row in rows) == sorted(titles)


def test_a_request_is_shown_whole_however_long(router, root):
    router.serve()
    script = {"name": "long.sh", "content": "true\n" * 12_000 + "reboot\n", "mutationId": str(uuid.uuid4())}
    code = root.put("/scripts", script)["approvalCode"]

    assert root.get(f"/api/luci/approvals/{code}")["summary"].endswith("+ true\n+ reboot")


def test_luci_has_every_project(router, root, box):
    box.cli("--project", "lab", "task", "add", "hello", "--", "true")
    router.serve()

    roles = {each["projectId"]: each["role"] for each in root.get("/api/v3/me")["projects"]}

    assert roles == {"default": "owner", "lab": "owner"}
    assert root.get("/api/v3/status?project=lab")["tasks"]["total"] == 1


def test_the_socket_outlives_a_kill_and_is_not_taken_from_a_live_server(router, root, store, other_box):
    save_task(store, "hello", "Hello")
    router.serve().kill()
    assert root.get("/tasks").refusal == (503, "service_stopped")
    (router.door / "page/of-an-older-version").symlink_to("/gone")

    router.serve()
    second = other_box.serve("--luci", router.door, console=False)

    assert "another server is using it" in second.log() and second.process.poll() is None
    assert len(root.get("/tasks")["tasks"]) == 1
    assert [os.readlink(link) for link in (router.door / "page").iterdir()] == [STATIC]


def test_a_folder_that_others_can_enter_gets_no_socket_and_the_tasks_still_run(router):
    (router.door / "other").mkdir(parents=True)
    router.door.chmod(0o755)

    server = router.serve()

    assert "LuCI cannot reach the console" in server.log() and server.process.poll() is None
    assert os.listdir(router.door) == ["other"]


def test_status_tells_a_stopped_service_from_unreadable_data_and_a_missing_program(router, root, box, store):
    save_task(store, "hello", "Hello", cron="0 4 * * *")
    status = root.ask_box("/status")
    assert status["server"]["state"] == "stopped" and status["problem"] is None

    (box.data / "edgeconsole.db").write_bytes(b"not a database" * 100)
    assert "edgeconsole.db" in root.ask_box("/status")["problem"]

    router.command.write_text("#!/bin/sh\nexit 127\n")
    assert root.ask_box("/status").refusal == (503, "cannot_run")


def test_looking_makes_no_database_and_the_crontab_shows_without_one(router, root, box):
    router.crontab.write_text(f"#edgeconsole# {CRONTAB}")

    assert root.ask_box("/status")["problem"] is None
    assert [job["isOurs"] for job in root.ask_box("/crontab")["jobs"]] == [True, False]
    assert not box.data.exists()


def test_the_crontab_is_taken_over_only_as_shown_and_only_by_a_running_service(router, root, box):
    assert root.ask_box("/crontab")["jobs"] == []
    router.crontab.write_text(CRONTAB)
    before, shown = box.contents()["tasks"], root.ask_box("/crontab")
    assert [(job["line"], job["isSuggested"]) for job in shown["jobs"]] == [(1, True), (2, False)]
    assert [each["line"] for each in shown["skipped"]] == [3]
    choice = {"digest": shown["digest"], "skip": []}

    assert root.ask_box("/crontab/take-over", choice)["code"] == "service_stopped"
    router.serve()
    assert root.ask_box("/crontab/take-over", {"skip": "all"})["code"] == "invalid_request"
    router.crontab.write_text(CRONTAB + "0 6 1 1 * echo unseen\n")
    assert root.ask_box("/crontab/take-over", choice)["code"] == "crontab_changed"

    assert router.crontab.read_text() == CRONTAB + "0 6 1 1 * echo unseen\n"
    assert box.contents()["tasks"] == before
