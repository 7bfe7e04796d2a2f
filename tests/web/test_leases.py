import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from edgeconsole.authority.leases import Leases
from tests.support.api import LEASE, PRESENCE, cron_spec, task_body

REJECTED = (409, "task_authoring_lease_rejected")


def edit(script="echo new", revision=1):
    return task_body(script, expectedRevision=revision)


def test_an_edit_takes_a_read_proof_a_lease_and_a_save_proof(api, box):
    api.create_task("a", "echo old", labels={"team": "net"}, description="Why")
    read_proof = {PRESENCE: api.proof_of(api.post("/tasks/a/authoring"))}
    opened = api.post("/tasks/a/authoring", None, read_proof)
    lease, body = {LEASE: opened["authoring"]["lease"]}, edit()
    assert opened["task"]["spec"]["config"]["command"]["command"] == "echo old"
    assert (opened["task"]["labels"], opened["task"]["description"]) == ({"team": "net"}, "Why")

    assert api.put("/tasks/a", body).refusal == (428, "task_authoring_lease_required")
    assert api.put("/tasks/a", body, lease | read_proof).status == 401
    unspent_read_proof = {PRESENCE: api.proof_of(api.post("/tasks/a/authoring"))}
    assert api.put("/tasks/a", body, lease | unspent_read_proof).status == 401
    challenge = api.put("/tasks/a", body, lease)
    assert api.post("/tasks/a/authoring", None, {PRESENCE: api.proof_of(challenge)}).status == 401
    shown = box.cli("approve", challenge["approvalCode"], "--yes").stdout
    saved = api.put("/tasks/a", body, lease | {PRESENCE: challenge["ticket"]})

    assert "-   | echo old" in shown and "+   | echo new" in shown
    assert (saved.status, saved["status"], saved["task"]["revision"]) == (200, "updated", 2)
    assert api.put("/tasks/a", edit(revision=2), lease).refusal == REJECTED
    actions = [entry["action"] for entry in api.get("/audit")["entries"] if entry["outcome"] == "allowed"]
    assert actions[-3:] == ["task.create", "task.authoring.read", "task.update"]


def test_a_lease_is_bound_to_its_credential_task_and_revision(api, server, box):
    api.create_task("a")
    api.create_task("b")
    lease, same_user = api.open_task("a"), server.api()
    before = box.contents()

    assert same_user.put("/tasks/a", edit(), lease).refusal == REJECTED
    assert same_user.delete("/tasks/a/authoring", lease).refusal == REJECTED
    assert api.put("/tasks/b", edit(), lease).refusal == REJECTED
    assert api.put("/tasks/a", edit(revision=2), lease).refusal == REJECTED
    assert api.put("/tasks/c", task_body(), lease).refusal == (400, "invalid_task_authoring_lease")
    assert box.contents() == before
    assert api.proven("PUT", "/tasks/a", edit(), lease).status == 200


@pytest.mark.parametrize("change", ["disable", "delete", "trigger"])
def test_a_lease_dies_with_the_content_that_it_was_given_for(api, box, change):
    api.create_task("a", triggers=[{"triggerId": "t", "spec": cron_spec("0 4 * * *"), "enabled": True}])
    lease, body = api.open_task("a"), edit()
    proof = {PRESENCE: api.proof_of(api.put("/tasks/a", body, lease))}
    if change == "trigger":
        assert api.proven("DELETE", "/triggers/t?expected_revision=1").status == 200
    else:
        box.cli("task", change, "a")
    before = box.contents()

    assert api.put("/tasks/a", body, lease | proof).refusal == REJECTED
    assert box.contents() == before


def test_a_lease_lasts_ten_minutes(local):
    now = [0.0]
    local.services.leases = Leases(8, lambda: now[0])
    local.create_task("a")
    lease = local.open_task("a")

    now[0] = 599.9
    assert local.put("/tasks/a", edit(), lease).refusal == (428, "local_presence_required")
    now[0] = 600
    assert local.put("/tasks/a", edit(), lease).refusal == REJECTED


@pytest.mark.parametrize(("profile", "slots"), [("edge", 8), ("standalone", 32)])
def test_the_lease_table_has_a_fixed_size(box, profile, slots):
    server = box.serve("--profile", profile)
    server.api().create_task("a")
    *holders, late = [server.api() for _ in range(slots + 1)]
    leases = [holder.open_task("a") for holder in holders]

    assert late.post("/tasks/a/authoring").refusal == (503, "task_authoring_unavailable")
    renewed = holders[0].open_task("a")
    assert holders[0].put("/tasks/a", edit(), leases[0]).refusal == REJECTED
    assert holders[0].delete("/tasks/a/authoring", renewed).json == {"status": "released"}
    assert late.open_task("a")


def test_of_two_racing_saves_one_wins(server):
    editors = [server.api(), server.api("operator")]
    editors[0].create_task("a")
    saves = []
    for editor in editors:
        lease, body = editor.open_task("a"), edit()
        saves.append((editor, body, lease | {PRESENCE: editor.proof_of(editor.put("/tasks/a", body, lease))}))
    start = threading.Barrier(2)

    def save(editor, body, headers):
        start.wait()
        return editor.put("/tasks/a", body, headers).status

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(save, *zip(*saves, strict=True))) == [200, 409]
    assert editors[0].get("/tasks/a")["task"]["revision"] == 2


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ("revoke", (503, "authentication_unavailable")),
        ("role", (409, "task_definition_fence_rejected")),
        ("edit", REJECTED),
    ],
)
def test_a_change_between_the_proof_and_the_commit_stops_the_save(local, box, monkeypatch, change, refusal):
    local.create_task("a")
    lease, body = local.open_task("a"), edit()
    proof = {PRESENCE: local.proof_of(local.put("/tasks/a", body, lease))}
    command = {
        "revoke": ("token", "revoke", local.token.split("_")[1]),
        "role": ("token", "role", "owner", "admin"),
        "edit": ("task", "disable", "a"),
    }[change]
    spend, changed = local.services.presence.demand, []

    def spend_then_change(*arguments):
        spend(*arguments)
        box.cli(*command)
        changed.append(box.contents())

    monkeypatch.setattr(local.services.presence, "demand", spend_then_change)

    assert local.put("/tasks/a", body, lease | proof).refusal == refusal
    assert [box.contents()] == changed


@pytest.mark.parametrize(
    ("table", "code"),
    [("audit", "security_audit_unavailable"), ("idempotency", "task_definition_unavailable")],
)
def test_a_save_fails_closed_when_it_cannot_be_recorded(local, box, table, code):
    local.create_task("a")
    lease = local.open_task("a")
    break_table(local, table)
    before = box.contents(without=())

    assert local.proven("PUT", "/tasks/a", edit(), lease).refusal == (503, code)
    assert box.contents(without=()) == before


def test_no_definition_is_shown_when_the_read_cannot_be_audited(local):
    local.create_task("a", "echo hidden")
    break_table(local, "audit")

    reply = local.proven("POST", "/tasks/a/authoring")

    assert reply.refusal == (503, "security_audit_unavailable")
    assert b"hidden" not in reply.content and local.services.leases.live_until() == 0


def break_table(local, table):
    local.services.store.db.execute(
        f"CREATE TEMP TRIGGER broken BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'broken'); END"
    )
