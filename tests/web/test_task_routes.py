import uuid

from edgeconsole import ids
from tests.support.api import cron_spec, secret_body, task_body, trigger_body

SUMMARY = {"taskId", "revision", "name", "kind", "specSchema", "enabled", "contentDigest", "createdAtMs"}


def test_a_token_alone_sees_no_definition(api):
    api.create_task("a", "echo hidden", description="hidden", labels={"hidden": "hidden"})

    assert set(api.get("/tasks/a")["task"]) == SUMMARY | {"updatedAtMs"}
    for path in ("/tasks", "/tasks/a", "/task-overview", "/audit"):
        reply = api.get(path)
        assert reply.status == 200 and b"hidden" not in reply.content


def test_no_refusal_tells_a_token_alone_which_secrets_a_task_uses(api, server):
    used, unused = (
        {"environment": [{"name": "KEY", "kind": "secret", "secretRef": stored["secret"]["latestRef"]}]}
        for stored in [api.proven("PUT", "/secrets", secret_body(name)) for name in ("used", "unused")]
    )
    api.create_task("hidden", config=used)
    operator = server.api("operator")

    right, wrong = (operator.put("/tasks/hidden", task_body(config=guess)) for guess in (used, unused))
    deletion = api.delete(f"/secrets?name={ids.to_base64url(b'used')}&expected_version=1")

    assert (right.status, right.content) == (409, wrong.content)
    assert deletion.status == 409 and b"hidden" not in deletion.content


def test_tasks_are_listed_in_pages_and_by_project(local, box):
    for task_id in "cab":
        local.create_task(task_id)

    for route in ("/tasks", "/task-overview"):
        first, second = local.get(f"{route}?limit=2"), local.get(f"{route}?limit=2&after_task_id=b")
        assert [task["taskId"] for task in first["tasks"] + second["tasks"]] == ["a", "b", "c"]
        assert (first["hasMore"], first["next"], second["hasMore"]) == (True, {"taskId": "b"}, False)
        assert "next" not in second.json
    assert local.get("/api/v3/projects/other/tasks").refusal == (403, "forbidden")
    box.token(project="other")
    assert local.get("/api/v3/projects/other/tasks/a").refusal == (404, "task_not_found")


def test_an_overview_page_is_cut_to_fit_a_reply(local):
    for number in range(24):
        entries = [
            {"triggerId": f"{number}-{n}", "spec": cron_spec("0 4 * * *"), "enabled": True} for n in range(32)
        ]
        local.create_task(f"t{number:02}", triggers=entries)

    first = local.get("/task-overview")
    rest = local.get(f"/task-overview?after_task_id={first['next']['taskId']}")

    assert len(first["tasks"]) + len(rest["tasks"]) == 24 and len(first.content) <= 80 * 1024


def test_a_bad_definition_names_its_field_before_any_challenge(local, box):
    argv = {"kind": "argv", "file": "echo", "args": []}
    never = [{"triggerId": "t", "spec": cron_spec("0 0 30 2 *"), "enabled": True}]
    cases = {
        "mutationId": task_body(mutationId=str(uuid.uuid1())),
        "name": task_body(name="a\x07"),
        "extra": task_body(extra=1),
        "kind": task_body(kind="script"),
        "labels": task_body(labels={"UPPER": "x"}),
        "expectedRevision": task_body(expectedRevision=0),
        "triggers": task_body(triggers=None),
        "triggers[0].spec.config.expression": task_body(triggers=never),
        "spec.config.command.file": task_body(config={"command": argv}),
        "spec.config.timeout": task_body(config={"timeout": 5}),
        "spec.config.retries": task_body(config={"retries": 11}),
        "spec.config.environmentBundleRef": task_body(config={"environmentBundleRef": "shop"}),
    }
    before = box.contents()

    for field, body in cases.items():
        reply = local.put("/tasks/a", body)
        assert (*reply.refusal, reply["field"]) == (400, "invalid_task_definition", field)
        assert field in reply["message"]
    assert box.contents() == before and not (box.data / "console-presence").exists()


def test_a_repeated_put_needs_no_proof_and_a_reused_mutation_id_is_refused(api, server, box):
    body = task_body()
    created = api.proven("PUT", "/tasks/a", body)
    same_user = server.api()
    before = box.contents()

    repeated = api.put("/tasks/a", dict(reversed(body.items())))

    assert (repeated.status, repeated.json) == (200, created.json | {"status": "existing"})
    for reply in (
        api.put("/tasks/b", body),
        same_user.put("/tasks/a", body),
        api.put("/tasks/a", task_body()),
    ):
        assert reply.refusal == (409, "task_definition_fence_rejected")
    assert box.contents() == before


def test_the_shape_is_checked_before_the_permission(server):
    viewer = server.api("viewer")

    assert viewer.put("/tasks/a", task_body(name="")).status == 400
    assert viewer.put("/tasks/a", task_body()).status == 403


def test_a_task_is_disabled_and_deleted_under_one_proof_and_its_revisions_continue(local):
    local.create_task("a", triggers=[{"triggerId": "t", "spec": cron_spec("0 4 * * *"), "enabled": True}])
    assert "nextRunAtMs" in local.get("/tasks")["tasks"][0]

    disabled = local.proven("POST", "/tasks/a/enabled", {"enabled": False, "expectedRevision": 1})

    assert (disabled["task"]["enabled"], disabled["task"]["revision"]) == (False, 2)
    assert "nextRunAtMs" not in local.get("/tasks")["tasks"][0]
    assert local.delete("/tasks/a?expected_revision=1").status == 409
    assert local.proven("DELETE", "/tasks/a?expected_revision=2").json == {"status": "deleted"}
    assert local.get("/triggers/t").refusal == (404, "trigger_not_found")
    assert local.proven("POST", "/tasks/a/authoring").refusal == (404, "task_not_found")
    assert local.create_task("a")["revision"] == 3


def test_a_trigger_is_stored_canonically_and_follows_its_task(local):
    task = local.create_task("a")
    body = trigger_body(task, "0  4 * * *")

    created = local.proven("PUT", "/triggers/t", body)
    local.proven("PUT", "/tasks/a", task_body(expectedRevision=1), local.open_task("a"))

    assert (created.status, created["trigger"]["spec"]) == (201, cron_spec("0 4 * * *", "UTC"))
    assert local.put("/triggers/t", body)["status"] == "existing"
    assert local.get("/triggers/t")["trigger"]["taskRevision"] == 2
    listing = local.get("/triggers").json
    assert (listing["truncated"], listing["next"]) == (False, None)
    assert {"spec", "taskContentDigest"}.isdisjoint(listing["triggers"][0])


def test_a_trigger_is_refused_when_it_is_bad_or_stale(local, box):
    task, other, off = local.create_task("a"), local.create_task("b"), local.create_task("c", enabled=False)
    local.proven("PUT", "/triggers/t", trigger_body(task))
    before = box.contents()

    assert local.put("/triggers/u", trigger_body(task, "61 * * * *")).refusal == (400, "invalid_trigger")
    for trigger_id, body in (
        ("t", trigger_body(task)),
        ("t", trigger_body(other, expectedRevision=1)),
        ("u", trigger_body(task, taskContentDigest="0" * 64)),
        ("u", trigger_body(off)),
    ):
        assert local.put(f"/triggers/{trigger_id}", body).refusal == (409, "trigger_fence_rejected")
    assert box.contents() == before


def test_a_schedule_is_previewed_in_its_zone(local):
    preview = local.post("/api/v3/schedule-preview", {"expression": "0 7 * * *", "timezone": "CST-8"})

    assert [due["local"][10:] for due in preview["next"]] == ["T07:00:00+08:00"] * 5
    assert {due["atMs"] % 86_400_000 for due in preview["next"]} == {23 * 3_600_000}
    bad = local.post("/api/v3/schedule-preview", {"expression": "0 7 * * *", "timezone": "Mars/Olympus"})
    assert (bad.status, bad["field"]) == (400, "timezone")


def test_a_secret_is_versioned_listed_and_kept_while_in_use(api, server):
    names = ["a", "密码"]
    created = [api.proven("PUT", "/secrets", secret_body(name)) for name in names]
    environment = [{"name": "KEY", "kind": "secret", "secretRef": created[0]["secret"]["latestRef"]}]
    using = task_body('echo "$KEY" ${#KEY}', {"environment": environment})
    assert server.api("operator").put("/tasks/t", using).status == 403
    api.proven("PUT", "/tasks/t", using)

    assert api.put("/secrets", secret_body("a")).refusal == (409, "secret_fence_rejected")
    renewed = api.proven("PUT", "/secrets", secret_body("a", "a longer one", 1))

    assert (created[0].status, renewed.status, renewed["secret"]["currentVersion"]) == (201, 200, 2)
    assert api.output(api.finished(api.start("t")["runId"])) == "*** 12\n"
    first = api.get("/secrets?limit=1")
    assert [secret["name"] for secret in api.get(f"/secrets?after={first['next']['after']}")["secrets"]] == [
        "密码"
    ]
    a, other = (ids.to_base64url(name.encode()) for name in names)
    assert api.delete(f"/secrets?name={a}&expected_version=2").refusal == (409, "secret_fence_rejected")
    assert api.proven("DELETE", f"/secrets?name={other}&expected_version=1").status == 200
    assert api.delete(f"/secrets?name={other}&expected_version=1").refusal == (404, "secret_not_found")


def test_the_audit_log_is_paged_both_ways(local):
    local.create_task("a")

    forward, backward = local.get("/audit?limit=1&after_sequence=1"), local.get("/audit?before_sequence=4")

    assert (forward["hasMore"], forward["nextAfterSequence"]) == (True, 2)
    assert [entry["sequence"] for entry in backward["entries"]] == [3, 2, 1]


def test_me_gives_the_roles_and_the_servers_zone(box):
    me = box.serve(env={"TZ": "CST-8"}).api("operator", "ana").get("/api/v3/me")

    assert (me["user"], me["profile"], me["timezone"], me["utcOffsetMinutes"]) == (
        "ana",
        "edge",
        "CST-8",
        480,
    )
    assert [(item["projectId"], item["role"]) for item in me["projects"]] == [("default", "operator")]


def test_the_status_counts_only_what_the_token_may_read(api, server):
    api.create_task("a")
    api.create_task("b")
    server.api(project="lab").create_task("c")
    callers = [api, server.api("viewer", "lab-only", "lab"), server.api("reviewer")]

    assert [caller.get("/api/v3/status")["tasks"]["total"] for caller in callers] == [2, 1, 0]


def test_a_space_in_a_search_may_be_sent_either_way(local):
    local.create_task("a", name="Renew the certificate")
    local.create_task("b", name="the+certificate")

    for search, found in (("the+cert", "a"), ("the%20cert", "a"), ("the%2Bcert", "b")):
        assert [task["taskId"] for task in local.get(f"/task-overview?search={search}")["tasks"]] == [found]
