"""What a cookie tool can do with its variables, and what it cannot."""

import re

import pytest

from tests.support.waiting import wait_until
from tests.web.open.tools import Tool, fill_panel, new_tool

ANA, BEN = "pt_key=ana-key-0001;", "pt_key=ben-key-0002;"
# The first ids that are not the panel's.
NEW, NEXT = 1_000_001, 1_000_002


@pytest.fixture
def tool(server):
    fill_panel(server.box)
    return new_tool(server, "COOKIE", "SPARE")


def test_a_tool_renews_adds_switches_and_deletes_and_a_task_gets_exactly_that(tool, box):
    awkward = "a=1&b=$(touch pwned) `id` '\"\\\n账号"
    box.cli("task", "add", "job", "--bundle", "qinglong", "--shell", f'printf %s "$COOKIE" > {box.root}/seen')

    renewed = tool.put("/envs", {"id": "7", "name": "COOKIE", "value": "fresh-cookie"})["data"]
    [added] = tool.post("/envs", [{"name": "COOKIE", "value": awkward, "remarks": "<b>"}])["data"]
    assert tool.put("/envs/disable", ["9", 404]).json == {"code": 200}
    box.cli("task", "run", "job", "--wait")

    assert (box.root / "seen").read_text() == f"fresh-cookie&{awkward}"
    assert (renewed["remarks"], added["id"], added["value"]) == ("Ana", NEW, awkward)
    assert re.fullmatch(r"20..-..-..T..:..:..\....Z", added["updatedAt"])
    assert tool.envs("id", "status") == [(7, 0), (9, 1), (NEW, 0)]

    tool.request("DELETE", "/envs", [7, NEW])
    assert tool.post("/envs", [{"name": "COOKIE", "value": "again"}])["data"][0]["id"] == NEXT
    with box.store() as store:
        audited = store.rows(
            "SELECT action, subject, address FROM audit WHERE user = 'app:sync' AND is_routine"
        )
    assert [(action, subject[-2:]) for action, subject, _ in audited] == [
        ("secret.put", "01"),
        ("secret.put", "03"),
        ("secret.disable", "02"),
        ("secret.delete", "01"),
        ("secret.delete", "03"),
        ("secret.put", "04"),
    ]
    assert {address for _, _, address in audited} == {"127.0.0.1"}


def test_accounts_are_searched_moved_pinned_labelled_and_renamed(tool):
    tool.post("/envs", [{"name": "COOKIE", "value": "pt_pin=%E5%BC%A0;"}, {"name": "SPARE", "value": "x"}])
    for text, ids in {
        "ben": [9],
        "%E5%BC%A0": [NEW],
        "spare": [NEXT],
        "": [7, 9, NEW, NEXT],
        "savings": [],
    }.items():
        assert [row["id"] for row in tool.get(f"/envs/?searchValue={text}&t=1")["data"]] == ids

    tool.put(f"/envs/{NEW}/move", {"fromIndex": 2, "toIndex": 0})
    assert tool.put("/envs/7/move", {"fromIndex": 1, "toIndex": 10**30}).status == 200
    tool.put("/envs/pin", [9])
    assert tool.envs("id", "isPinned") == [(9, 1), (NEW, 0), (7, 0), (NEXT, 0)]
    assert tool.envs("position") == sorted(tool.envs("position"), reverse=True)

    tool.put("/envs/unpin", [9])
    tool.post("/envs/labels", {"ids": [7], "labels": ["vip", "old"]})
    tool.request("DELETE", "/envs/labels", {"ids": [7], "labels": ["old"]})
    tool.put("/envs/name", {"ids": [7], "name": "SPARE"})
    form = {"content-type": "application/x-www-form-urlencoded"}
    tool.put("/envs", b"id=9&name=COOKIE&value=a%26b&remarks=", form)

    assert tool.envs("id", "name", "value", "remarks", "labels")[1:] == [
        (9, "COOKIE", "a&b", "", []),
        (NEXT, "SPARE", "x", "", []),
        (7, "SPARE", ANA, "Ana", ["vip"]),
    ]


def test_what_lies_beyond_its_rights_is_refused_with_the_reason_and_never_named(tool, box):
    before, only = box.contents(), "only COOKIE, SPARE"
    for method, path, body, reason in [
        ("GET", "/envs/8", None, only),
        ("PUT", "/envs", {"id": 8, "name": "COOKIE", "value": "x"}, only),
        ("PUT", "/envs", {"id": 7, "name": "NODE_OPTIONS", "value": "x"}, only),
        ("POST", "/envs", [{"name": "COOKIE", "value": "x"}, {"name": "PATH", "value": "x"}], only),
        ("POST", "/envs", [{"name": "COOKIE/../PATH", "value": "x"}], only),
        ("PUT", "/envs/name", {"ids": [7], "name": "cookie"}, only),
        ("PUT", "/envs/name", {"ids": [8], "name": "COOKIE"}, only),
        ("PUT", "/envs/disable", [7, 8], only),
        ("PUT", "/envs/8/move", {"fromIndex": 0, "toIndex": 1}, only),
        ("DELETE", "/envs", [7, 8], only),
        ("GET", "/crons", None, "--run"),
        ("PUT", "/crons/run", [1], "--run"),
        ("GET", "/configs/config.sh", None, "only its variables"),
        ("POST", "/scripts", {}, "only its variables"),
    ]:
        reply = tool.request(method, path, body)
        assert reply.refusal == (401, 401) and reason in reply["message"], (path, reply)
        assert not re.search(b"BANK|precious|savings", reply.content)

    assert tool.envs("value") == [(ANA,), (BEN,)]
    assert box.contents() == before
    with box.store() as store:
        assert store.value("SELECT count(*) FROM audit WHERE outcome = 'refused' AND user = 'app:sync'") == 14


def test_bad_input_is_refused_in_qinglongs_forms_and_changes_nothing(tool, box):
    before = box.contents()
    fine = {"name": "COOKIE", "value": "fine"}
    for body, problem in [
        ([fine, fine | {"value": "a\0b"}], "without NUL"),
        ([fine | {"value": "x" * 16385}], "16384 bytes"),
        ([fine | {"value": ""}], "length >= 1"),
        ([fine | {"value": 5}], "must be str"),
        ([fine | {"status": 1}], "not a known key"),
        ([fine | {"remarks": "\x1b[2J"}], "control characters"),
        (b'[{"name": "COOKIE", "value": "\\ud800"}]', "JSON"),
        (b"[" + b" " * 90_000 + b"]", "at most 81920 bytes"),
        (fine, "expected array"),
    ]:
        reply = tool.post("/envs", body)
        assert (reply.status, reply["statusCode"], reply["message"]) == (400, 400, "Validation failed")
        assert problem in reply["validation"]["body"]["message"]

    for twice in (tool.post("/envs", [fine, fine]), tool.put("/envs", fine | {"id": 7, "value": BEN})):
        assert (twice.refusal, twice["message"]) == ((500, 400), "Validation error")
    assert tool.get("/envs/404").refusal == (500, 500)
    assert tool.get("/Envs").refusal == tool.post("/envs", []).refusal == (400, 400)
    assert tool.get("/envs/7/what/not").refusal == (404, 404)
    assert box.contents() == before


def test_a_tool_can_neither_make_a_variable_too_long_to_start_a_program_nor_fill_the_disk(tool):
    def add(number):
        return tool.post("/envs", [{"name": "SPARE", "value": f"{number:016384}"}])

    ids = [add(number)["data"][0]["id"] for number in range(7)]
    assert "128 KiB" in add(7)["validation"]["body"]["message"]
    tool.put("/envs/disable", ids)
    for number in range(7, 32):
        ids.append(add(number)["data"][0]["id"])
        tool.put("/envs/disable", ids[-1:])

    assert "512 KiB" in add(32)["message"]
    assert tool.put("/envs/enable", ids).status == 400
    assert set(tool.envs("name", "status")) == {("COOKIE", 0), ("SPARE", 1)}


def test_tokens_reads_and_writes_that_change_nothing_do_not_touch_the_disk(tool, box):
    def stamps():
        return {path: path.stat().st_mtime_ns for path in box.data.rglob("*") if path.is_file()}

    before = stamps()

    assert tool.ask_for_token(client_secret="wrong").refusal == (200, 400)
    assert tool.get("/envs", {"authorization": "Bearer é"}).refusal == (401, 401)
    tool.token = tool.ask_for_token()["data"]["token"]
    assert tool.put("/envs", {"id": 7, "name": "COOKIE", "value": ANA, "remarks": "Ana"}).status == 200
    assert tool.put("/envs/enable", [7, 9]).status == tool.get("/envs").status == 200

    assert stamps() == before


def test_a_token_outlives_a_doze_and_a_restart_but_not_its_application(box):
    fill_panel(box)
    first = box.serve(doze_after="0")
    tool = new_tool(first, "COOKIE")
    wait_until(first.is_dozing)
    assert tool.envs("id") == [(7,), (9,)]
    first.stop()
    tool.server = box.serve()
    assert tool.envs("id") == [(7,), (9,)]

    box.cli("app", "revoke", "sync")

    assert (tool.get("/envs").refusal, tool.ask_for_token().refusal) == ((401, 401), (200, 400))
    kept = b"".join(path.read_bytes() for path in box.root.rglob("*") if path.is_file())
    assert tool.secret.encode() not in kept and tool.token.encode() not in kept


def test_the_device_listener_serves_tools_and_their_tokens_open_nothing_else(box):
    fill_panel(box)
    server = box.serve("--device-listen", "127.0.0.1:0")
    tool = new_tool(server, "COOKIE")
    owner = server.api()
    bearer = {"authorization": f"Bearer {tool.token}"}
    assert owner.get("/secrets", bearer).status == 401
    assert owner.send("GET", "/open/envs", None, {"authorization": f"Bearer {owner.token}"}).status == 401

    server.url = server.device_url
    on_the_lan = Tool(server, tool.client_id, tool.secret)

    assert on_the_lan.get("/envs", {"origin": "chrome-extension://abc"}).status == 200
    assert on_the_lan.get("/envs", {"host": "elsewhere.example"}).refusal == (421, 421)
    assert owner.get("/secrets").status == 404
