import json
import os
import stat

import pytest

from edgeconsole.authority.presence import Presence
from tests.support.api import PRESENCE, task_body

REJECTED = (401, "local_presence_rejected")


def test_a_challenge_leaves_a_private_one_line_proof_file_until_it_is_spent(api, box):
    body = task_body()
    challenge = api.put("/tasks/a", body)
    path = box.data / "console-presence" / challenge["proofFileName"]
    file = json.loads(path.read_text())

    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and path.read_text().count("\n") == 1
    assert (file["schemaVersion"], file["kind"]) == (1, "qinglong3-local-presence-proof")
    for key in ("authorizationId", "requestDigest", "expiresAtMs", "approvalCode"):
        assert file[key] == challenge[key]
    assert file["proof"].encode() not in challenge.content
    assert api.put("/tasks/a", body, {PRESENCE: file["proof"]}).status == 201
    assert not path.exists()


def test_a_ticket_works_only_once_its_code_is_approved(api, box):
    body = task_body("echo \x1b[2J\u202e")
    challenge = api.put("/tasks/a", body)
    ticket = {PRESENCE: challenge["ticket"]}
    assert api.put("/tasks/a", body, ticket).refusal == (428, "local_presence_pending")

    shown = box.cli("approve", challenge["approvalCode"].lower(), "--yes")

    assert "owner" in shown.stdout and "127.0.0.1" in shown.stdout and r"echo \x1b[2J\u202e" in shown.stdout
    assert api.put("/tasks/a", body, ticket).status == 201


def test_a_proof_fits_only_its_own_request_and_credential_and_survives_wrong_tries(api, server, box):
    body = task_body()
    proof = {PRESENCE: api.proof_of(api.put("/tasks/a", body))}
    same_user = server.api()
    before = box.contents()

    assert api.put("/tasks/b", body, proof).refusal == REJECTED
    assert api.put("/tasks/a", body | {"name": "Other"}, proof).refusal == REJECTED
    assert api.post("/tasks/a/authoring", None, proof).refusal == REJECTED
    assert same_user.put("/tasks/a", body, proof).refusal == REJECTED
    assert api.put("/tasks/a", body, {PRESENCE: proof[PRESENCE][:-1]}).refusal == REJECTED
    assert box.contents() == before
    assert api.put("/tasks/a", body, proof).status == 201


def test_a_proof_works_once(api):
    api.create_task("a")
    proof = {PRESENCE: api.proof_of(api.post("/tasks/a/authoring"))}

    assert api.post("/tasks/a/authoring", None, proof).status == 200
    assert api.post("/tasks/a/authoring", None, proof).refusal == REJECTED


def test_a_proof_expires_after_two_minutes_and_its_file_goes(local, box):
    now = [0.0]
    local.services.presence = Presence(local.services.store, lambda: now[0])
    body = task_body()
    proofs = [{PRESENCE: local.proof_of(local.put(f"/tasks/{name}", body))} for name in "ab"]

    now[0] = 119.9
    assert local.put("/tasks/a", body | {"name": "x"}, proofs[0]).refusal == REJECTED
    assert len(os.listdir(box.data / "console-presence")) == 2
    now[0] = 120
    assert local.put("/tasks/a", body, proofs[0]).refusal == REJECTED
    assert os.listdir(box.data / "console-presence") == []


@pytest.mark.parametrize(("profile", "slots"), [("edge", 8), ("standalone", 32)])
def test_pending_proofs_are_limited_and_withdrawing_one_frees_its_slot(box, profile, slots):
    server = box.serve("--profile", profile)
    api = server.api()
    challenges = [api.post("/tasks/a/authoring") for _ in range(slots)]
    assert {challenge.status for challenge in challenges} == {428}
    assert api.post("/tasks/a/authoring").refusal == (503, "local_presence_unavailable")
    path, ticket = f"/presence/{challenges[0]['authorizationId']}", {PRESENCE: challenges[0]["ticket"]}

    assert server.api().delete(path, ticket).refusal == REJECTED
    assert api.delete(path, ticket).json == {"status": "released"}
    assert api.post("/tasks/a/authoring").status == 428


def test_no_challenge_is_written_to_a_folder_that_others_can_read(api, box):
    (box.data / "console-presence").mkdir(0o755)

    assert api.put("/tasks/a", task_body()).refusal == (503, "local_presence_unavailable")
    assert os.listdir(box.data / "console-presence") == []


def test_proof_files_go_at_a_stop_and_after_a_crash_at_the_next_start(box):
    server = box.serve()
    server.api().post("/tasks/a/authoring")
    server.kill()
    assert len(os.listdir(box.data / "console-presence")) == 1

    server = box.serve()
    assert os.listdir(box.data / "console-presence") == []
    assert server.api().post("/tasks/a/authoring").status == 428
    assert server.stop() == 0
    assert os.listdir(box.data / "console-presence") == []
