"""Scripts over the API: a lease and two approvals, as for a task."""

import uuid

from edgeconsole.scripts import moves
from tests.support.api import LEASE, PRESENCE

LONG = "".join(f"echo {number}\n" for number in range(20_000))


def body(name, content, **more):
    return {"name": name, "content": content, "mutationId": str(uuid.uuid4()), **more}


def test_an_edit_takes_two_approvals_and_the_second_shows_the_difference(owner, api):
    owner("script", "add", "net/签 到.sh", "--cron", "@yearly", input=LONG.encode())
    path = "/scripts/authoring?name=net/%E7%AD%BE+%E5%88%B0.sh"
    assert "echo" not in api.get("/scripts").content.decode() + api.post(path).content.decode()
    opened = api.proven("POST", path)
    assert opened["content"] == LONG

    edit = body("net/签 到.sh", None, changes=[{"start": 10, "end": 11, "lines": ["echo \x1b[2Kten"]}])
    headers = {LEASE: opened["lease"]}
    challenge = api.put("/scripts", edit, headers)
    shown = owner("approve", challenge["approvalCode"], "--yes").out
    assert "tasks that name it: script\n@ line 8\n  echo 7\n" in shown
    assert "- echo 10\n+ echo \\x1b[2Kten\n  echo 11\n" in shown

    approved = headers | {PRESENCE: challenge["ticket"]}
    assert api.put("/scripts", edit | {"changes": []}, approved).status == 401
    assert owner("script", "show", "net/签 到.sh").out == LONG
    assert [api.put("/scripts", edit, approved)["status"] for _ in range(2)] == ["updated", "existing"]
    assert owner("script", "show", "net/签 到.sh").out == LONG.replace("echo 10\n", "echo \x1b[2Kten\n")
    assert api.put("/scripts", body("net/签 到.sh", "again"), headers).refusal == (
        409,
        "task_authoring_lease_rejected",
    )
    assert [action for action, _ in owner.audited("script.")] == [
        "script.add",
        "script.read",
        "script.update",
    ]


def test_what_is_stale_unleased_or_outside_is_refused_before_the_owner_is_asked(owner, api):
    for name, content in (("a.sh", b"echo"), ("b.sh", b"echo"), ("c.pyc", b"\xff")):
        owner("script", "add", name, input=content)
    (owner.scripts / "key").symlink_to(owner.box.data / "master.key")
    headers = {LEASE: api.proven("POST", "/scripts/authoring?name=a.sh")["lease"]}
    for wrong in (body("a.sh", None), body("a.sh", None, changes=[{"start": 0, "end": 2, "lines": []}])):
        assert api.put("/scripts", wrong, headers).refusal == (400, "invalid_script")
    with owner.box.store() as store, moves.turn(store, "default"):
        assert api.put("/scripts", body("a.sh", "x"), headers).refusal == (409, "scripts_busy")
    (owner.scripts / "a.sh").write_text("echo by hand")
    before = owner.everything()

    for name in ("a.sh", "b.sh"):
        assert api.put("/scripts", body(name, "x"), headers).refusal == (409, "task_authoring_lease_rejected")
    assert api.put("/scripts", body("a.sh", "x"))["reason"] == "script_exists"
    assert api.post("/scripts/authoring?name=c.pyc").refusal == (422, "script_not_editable")
    assert api.post("/scripts/authoring?name=d.sh").refusal == (404, "script_not_found")
    for name in ("../../../master.key", "key", "/etc/passwd"):
        assert api.post(f"/scripts/authoring?name={name}").refusal == (400, "invalid_script_name")
        assert api.put("/scripts", body(name, "x")).refusal == (400, "invalid_script_name")
    assert owner.everything() == before

    first = api.get("/scripts?limit=2")
    rest = api.get(f"/scripts?limit=2&after={first['next']}")
    assert [each["name"] for each in first["scripts"] + rest["scripts"]] == ["a.sh", "b.sh", "c.pyc"]


def test_untouched_lines_keep_their_ends_and_a_shell_script_from_windows_is_mended(following, api):
    changes = [{"start": 0, "end": 1, "lines": ["A"]}, {"start": 2, "end": 3, "lines": ["C", "D"]}]
    for name, before, after in (
        ("mixed.sh", b"a\nb\r\nc", b"A\nb\r\nC\nD"),
        ("windows.py", b"a\r\nb\r\nc", b"A\r\nb\r\nC\r\nD"),
        ("ana_repo/sign.sh", b"a\r\nb\r\nc\r\n", b"A\nb\nC\nD\n"),
    ):
        (following.scripts / name).write_bytes(before)
        edit = body(name, None, changes=changes)
        headers = {LEASE: api.proven("POST", f"/scripts/authoring?name={name}")["lease"]}
        challenge = api.put("/scripts", edit, headers)
        shown = following("approve", challenge["approvalCode"], "--yes").out
        api.put("/scripts", edit, headers | {PRESENCE: challenge["ticket"]})
        assert (following.scripts / name).read_bytes() == after
    assert "subscription daily will no longer update it" in shown
