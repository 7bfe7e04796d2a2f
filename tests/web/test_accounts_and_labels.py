"""A token changes an account, or learns a label, only with an approval."""

from edgeconsole.tasks.secrets import vault
from tests.support import sample
from tests.support.api import secret_body


def test_adding_switching_and_unmasking_wait_for_an_approval(api, box):
    new = {"variable": "qinglong/COOKIE", "plaintext": "cookie\n", "remark": "Ana"}
    name = api.proven("POST", "/secrets/accounts", new)["name"]
    before = box.contents()
    for change in ({"enabled": False}, {"setting": True}, {"remark": "Ben"}):
        assert api.put("/secrets/details", {"name": name} | change).status == 428
    assert api.post("/secrets/accounts", new).status == 428
    assert api.post("/secrets/accounts", new | {"variable": "COOKIE"})["reason"] == "not_a_variable"
    assert api.put("/secrets/details", {"name": name}).status == 400
    assert api.put("/secrets/details", {"name": "absent", "remark": ""}).status == 404
    assert box.contents() == before

    api.proven("PUT", "/secrets/details", {"name": name, "enabled": False})
    [listed] = api.get("/secrets")["secrets"]
    assert (listed["remark"], listed["enabled"], listed["variable"]) == ("Ana", False, "qinglong/COOKIE")
    renewed = api.proven("PUT", "/secrets", secret_body(name, version=1) | {"enabled": True})["secret"]
    assert (renewed["currentVersion"], renewed["remark"], "enabled" in renewed) == (2, "Ana", False)
    with box.store() as store:
        assert vault.reveal(store, "default", name, 1) == "cookie"


def test_the_approval_says_when_a_new_secret_will_not_be_masked(api, box):
    for value, is_said in (("100", True), ("a-credential", False)):
        code = api.put("/secrets", secret_body("qinglong/GOAL", value))["approvalCode"]
        assert ("unmasked" in box.cli("approve", code, "--yes").stdout) == is_said


def test_a_label_filters_only_by_a_handle_that_an_approval_gave_to_this_user(server, api):
    api.create_task("a", labels={"label-1": "每日", "team": "net", "import/key": "1"})
    api.create_task("b", labels={"label-2": "每日", "urgent": "true"}, enabled=False)
    api.create_task("c")

    def filtered(client, query):
        return [task["taskId"] for task in client.get(f"/task-overview?{query}")["tasks"]]

    assert api.post("/task-labels").status == 428
    labels = api.proven("POST", "/task-labels")["labels"]

    assert [(label["text"], label["tasks"]) for label in labels] == [
        ("team=net", 1),
        ("urgent", 1),
        ("每日", 2),
    ]
    daily = f"label={labels[2]['handle']}"
    assert filtered(api, daily) == filtered(api, f"{daily}&failing=0") == ["a", "b"]
    assert filtered(api, f"{daily}&state=disabled") == ["b"]
    assert filtered(api, "label=urgent") == filtered(server.api("operator"), daily) == []


def test_labels_are_counted_once_among_more_tasks_than_one_step_reads(box, api):
    with box.store() as store, store.write():
        for number in range(600):
            sample.add_task(store, f"job-{number}", fields={"labels": {"third": str(number % 3)}})

    labels = api.proven("POST", "/task-labels")["labels"]

    assert {label["text"]: label["tasks"] for label in labels} == {f"third={n}": 200 for n in range(3)}
