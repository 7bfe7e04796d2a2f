"""Who gets in through LuCI, and who may approve. Every request goes through the app's real CGI script."""

import json
import select
import socket
import stat

import pytest

from edgeconsole.authority import access, credentials
from edgeconsole.errors import Invalid
from tests.browser.scenes import save_task, shell
from tests.luci.router import CGI, NOBODY, Visitor
from tests.support.api import LEASE, PRESENCE, SHEET, Api, task_body

SWITCH = "/tasks/hello/enabled"
OFF = {"enabled": False, "expectedRevision": 1}
UNKNOWN = (401, "authentication_required")
FORBIDDEN = (403, "forbidden")


@pytest.fixture(autouse=True)
def hello(store):
    save_task(store, "hello", "Hello", shell("echo private"))


def audited(store):
    return store.rows("SELECT user, address, action, outcome, detail FROM audit WHERE sequence > 1")


def is_still_waiting(asker, challenge):
    return asker.post(SWITCH, OFF, {PRESENCE: challenge["ticket"]}).refusal == (428, "local_presence_pending")


def test_an_edit_takes_the_lease_and_both_proofs_and_is_audited_under_the_luci_user(router, store):
    router.serve()
    user = router.sign_in("爸爸's")
    body = task_body("echo edited", expectedRevision=1)

    assert user.put("/tasks/hello", body).refusal == (428, "task_authoring_lease_required")
    lease = user.open_task("hello")
    assert router.sign_in("爸爸's").put("/tasks/hello", body, lease).status == 409
    assert user.proven("PUT", "/tasks/hello", body, lease).status == 200

    assert [entry[:3] for entry in audited(store) if entry[3] == "allowed"] == [
        ("luci:爸爸's", "192.168.1.7", "task.authoring.read"),
        ("luci:爸爸's", "192.168.1.7", "task.update"),
    ]
    assert user.token not in repr(store.rows("SELECT * FROM audit"))
    assert user.ask_box("/status")["tasks"]["total"] == 1


def test_without_a_session_that_has_access_nothing_reaches_the_server_or_starts_python(router, box):
    router.door.mkdir()
    door = socket.create_server(str(router.door / "socket"), family=socket.AF_UNIX)
    router.command.write_text(f"#!/bin/sh\ntouch {router.root}/started\n")
    token, signed_in, signed_out = box.token(), router.sign_in(), router.sign_in()
    router.sign_out(signed_out)
    # What another site can make a browser send, and what the thief of a token has.
    cookie = {"cookie": f"sysauth_http={signed_in.token}", "origin": "http://evil.example"}
    strangers = [cookie, {"authorization": f"Bearer {token}"}, {"authorization": f"LuCI {token}"}]

    for headers in strangers:
        assert Api(router, None).send("GET", f"{CGI}/api/v3/me", None, headers).refusal == UNKNOWN
    preflight = Api(router, None).send("OPTIONS", f"{CGI}/api/v3/me", None, cookie)
    assert preflight.status == 401 and "access-control-allow-origin" not in preflight.headers
    for visitor, refusal in [
        (signed_out, UNKNOWN),
        (Visitor(router, NOBODY), UNKNOWN),
        (router.sign_in("guest", access=[]), FORBIDDEN),
    ]:
        assert visitor.get("/tasks").refusal == refusal
        assert visitor.ask_box("/crontab/hand-back", {}).refusal == refusal
    (router.root / "sessions.json").unlink()
    assert signed_in.get("/tasks").refusal == UNKNOWN

    with door:
        assert select.select([door], [], [], 0)[0] == []
    assert not (router.root / "started").exists()


def test_a_read_only_user_reads_as_a_viewer_and_cannot_approve(router, root, box):
    router.serve()
    router.crontab.write_text("0 4 * * * echo private\n")
    reader = router.sign_in("reader", access=["read"])
    challenge, digest = root.post(SWITCH, OFF), root.ask_box("/crontab")["digest"]
    before = box.contents()
    posing = {"x-luci-visitor": json.dumps({"user": "root", "access": ["write"], "address": ""})}

    assert reader.get("/api/v3/me", posing)["projects"][0]["role"] == "viewer"
    assert reader.get("/tasks").status == 200
    refused = [
        reader.post(SWITCH, OFF),
        reader.post("/tasks/hello/authoring"),
        reader.get("/secrets"),
        reader.get(f"/api/luci/approvals/{challenge['approvalCode']}"),
        reader.answer(challenge),
        reader.ask_box("/crontab"),
        reader.ask_box("/crontab/take-over", {"digest": digest, "skip": []}),
        reader.ask_box("/crontab/hand-back", {}),
    ]

    assert [reply["code"] for reply in refused] == ["forbidden"] * len(refused)
    assert is_still_waiting(root, challenge)
    assert box.contents() == before
    assert router.crontab.read_text() == "0 4 * * * echo private\n"


def test_a_token_cannot_approve_or_pose_as_luci_on_the_consoles_own_port(router, box):
    owner = router.serve(console=True).api()
    challenge, before = owner.post(SWITCH, OFF), box.contents()
    posing = {"x-luci-visitor": json.dumps({"user": "root", "access": ["write"], "address": ""})}
    answer = {"requestDigest": challenge["requestDigest"], "approved": True}

    reply = owner.post(f"/api/luci/approvals/{challenge['approvalCode']}", answer, posing)

    assert reply.refusal == (404, "route_not_found")
    assert owner.get("/tasks", posing | {"authorization": f"LuCI {NOBODY}"}).refusal == UNKNOWN
    assert is_still_waiting(owner, challenge)
    assert box.contents() == before


def test_another_persons_request_takes_their_code_and_one_yes_serves_it_once(router, root, box, store):
    ana = router.serve(console=True).api("operator", "ana")
    challenge = ana.post(SWITCH, OFF)
    code, ticket = challenge["approvalCode"], {PRESENCE: challenge["ticket"]}

    assert root.get("/api/luci/approvals").status == 404
    assert root.answer(challenge.json | {"approvalCode": "000000"}).refusal == (404, "approval_not_found")
    assert root.answer(challenge.json | {"requestDigest": "0" * 64}).refusal == (409, "approval_changed")
    assert is_still_waiting(ana, challenge)
    shown = root.get(f"/api/luci/approvals/{code.lower()}")["summary"]
    assert shown + "\n" == box.cli("approve", code, check=False).stdout
    assert root.answer(challenge).status == 200

    assert root.answer(challenge, approved=False).refusal == (404, "approval_not_found")
    assert root.post(SWITCH, OFF, ticket).refusal == (401, "local_presence_rejected")
    assert ana.post("/tasks/hello/authoring", None, ticket).refusal == (401, "local_presence_rejected")
    assert ana.post(SWITCH, OFF, ticket).status == 200
    assert ("luci:root", "192.168.1.7", "request.approve", "allowed", "for ana") in audited(store)


def test_a_no_and_a_sign_out_each_leave_the_task_as_it_was(router, root, box):
    router.serve()
    before, declined, approved = box.contents(), root.post(SWITCH, OFF), root.post(SWITCH, OFF)
    root.answer(declined, approved=False)
    root.answer(approved)

    assert root.post(SWITCH, OFF, {PRESENCE: declined["ticket"]})["reason"] == "declined"
    router.sign_out(root)
    assert root.post(SWITCH, OFF, {PRESENCE: approved["ticket"]}).refusal == UNKNOWN
    assert router.sign_in().post(SWITCH, OFF, {PRESENCE: approved["ticket"]}).status == 401
    assert box.contents() == before


def test_the_socket_is_private_and_has_only_the_consoles_routes(router, root, box):
    router.serve()
    before = box.contents()

    modes = [stat.S_IMODE(path.stat().st_mode) for path in (router.door, router.door / "socket")]
    assert modes == [0o700, 0o600]
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(str(router.door / "socket"))
        link.sendall(b"GET /api/v3/me HTTP/1.0\r\nHost: localhost\r\n\r\n")
        assert link.recv(100).startswith(b"HTTP/1.0 401")
    for path in ("/api/v1/device/tasks/claim-next", "/metrics", "/app.js", "/box/status;id", "/box/nothing"):
        assert root.send("POST", path, None, {})["code"] == "route_not_found"
    assert root.post("/tasks/hello/authoring", None, {LEASE: "x" * 161}).status == 400
    assert root.post("/api/v1/tasks/import", SHEET | {"csv": "x" * 3_000_000}).status == 413
    assert box.contents() == before


def test_no_token_user_can_take_a_luci_name(store):
    with pytest.raises(Invalid, match="luci:"):
        credentials.create(store, access.local_owner(), "luci:root", "owner")

    assert credentials.list_tokens(store) == []
