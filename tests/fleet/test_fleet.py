import json
import subprocess
from pathlib import Path

import pytest

from edgeconsole.authority.access import local_owner
from edgeconsole.fleet import applying, fleet_file
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.secrets import vault
from tests.backup.backups import peak_kib
from tests.support import sample
from tests.support.api import cron_spec
from tests.support.measures import add_tasks


def task(task_id, script="true", *, config=None, **fields):
    config = {"command": {"kind": "shell", "command": script}} | (config or {})
    return {"taskId": task_id, "spec": {"schema": "qinglong/command@v1", "config": config}} | fields


def trigger(trigger_id, expression="30 4 * * *"):
    return {"triggerId": trigger_id, "spec": cron_spec(expression)}


def after(task_id, leader):
    spec = {"schema": "edgeconsole/after@v1", "config": {"taskId": leader}}
    return task(task_id, triggers=[{"triggerId": f"{task_id}-after", "spec": spec}])


def file_of(*tasks):
    return json.dumps({"schema": "edgeconsole/fleet@v1", "tasks": tasks}, indent=2, ensure_ascii=False)


def apply(box, content, *flags, **options):
    (box.root / "tasks.json").write_bytes(content if isinstance(content, bytes) else content.encode())
    return box.cli("apply", "tasks.json", *flags, **options)


def actions(box, content, *flags):
    return {
        step["taskId"]: step["action"]
        for step in json.loads(apply(box, content, "--json", *flags).stdout)["steps"]
    }


def test_an_export_makes_another_box_and_project_the_same(box, known, other_box):
    exported = box.cli("export").stdout
    with other_box.store() as store:
        for name in ("token", "shop/COOKIE/bo", "notify-ntfy-url"):
            vault.put(store, local_owner("branch"), name, "its own")

    other_box.cli("--project", "branch", "apply", "-", input=exported)

    assert other_box.cli("--project", "branch", "export").stdout == exported
    assert [each["taskId"] for each in json.loads(exported)["tasks"]] == [
        "imported",
        "nightly",
        "notify-ntfy",
    ]
    for private in (sample.SECRET, "cookie-of-ana", "127.0.0.1", "qlsecret"):
        assert private not in exported


def test_a_second_apply_writes_nothing(box):
    content = file_of(
        task(
            "a",
            triggers=[trigger("z", "30  4 * * *"), trigger("y")],
            config={"x-own": {"b": 1.0, "a": 1e300}},
        ),
        task("b", kind="workflow", description="两行\n文字", labels={"team": "net"}, enabled=False),
    )
    assert actions(box, content) == {"a": "create", "b": "create"}
    stored = (box.data / "edgeconsole.db").read_bytes()

    assert json.loads(apply(box, content, "--prune", "--json").stdout)["changed"] is False
    assert "Nothing to change" in apply(box, box.cli("export").stdout).stdout
    assert (box.data / "edgeconsole.db").read_bytes() == stored


def test_one_change_is_one_line_of_the_plan_and_of_the_export(box):
    apply(box, file_of(task("a", "echo one", config={"retries": 1, "overlap": "allow"}), task("b")))
    before = box.cli("export").stdout.splitlines()

    told = apply(
        box, file_of(task("b"), task("a", "echo \x1btwo", config={"overlap": "allow", "retries": 1}))
    )

    assert told.stdout.splitlines()[:3] == ["update a", "  -   | echo one", "  +   | echo \\x1btwo"]
    assert (
        sum(old != new for old, new in zip(before, box.cli("export").stdout.splitlines(), strict=True)) == 1
    )


def test_only_prune_deletes_and_a_dry_run_changes_nothing(box):
    apply(box, file_of(task("a"), task("b")))
    before, content = box.contents(without=()), file_of(task("a", enabled=False), task("c"))

    planned = actions(box, content, "--prune", "--dry-run")
    assert planned == {"a": "update", "b": "delete", "c": "create"}
    assert box.contents(without=()) == before

    assert "kept (--prune deletes them): b" in apply(box, content).stdout
    assert actions(box, content, "--prune") == {"b": "delete"}
    assert [(each["taskId"], each["enabled"]) for each in box.json("task", "list")] == [
        ("a", False),
        ("c", True),
    ]


def test_triggers_can_swap_tasks_and_follow_a_renamed_one(box):
    apply(box, file_of(*(task(name, triggers=[trigger(f"of-{name}")]) for name in "abc")))
    content = file_of(
        task("a", triggers=[trigger("of-b")]),
        task("b", triggers=[trigger("of-a")]),
        task("a2", triggers=[trigger("of-c")]),
    )

    assert "belongs to task c" in apply(box, content, check=False).stderr
    apply(box, content, "--prune")

    assert {row[1]: row[2] for row in box.contents()["triggers"]} == {"of-b": "a", "of-a": "b", "of-c": "a2"}


def test_chains_are_judged_as_the_whole_file_leaves_them(box):
    apply(box, file_of(after("a", "z"), task("z")))

    assert actions(box, file_of(task("a"), after("z", "a"))) == {"a": "update", "z": "update"}
    assert "a after z after a" in apply(box, file_of(after("a", "z")), "--dry-run", check=False).stderr
    assert "follow a, which is no task" in apply(box, file_of(after("z", "a")), "--prune", check=False).stderr
    assert actions(box, file_of(), "--prune") == {"a": "delete", "z": "delete"}


def test_a_failure_halfway_undoes_all_of_it(box, monkeypatch):
    apply(box, file_of(task("old")))
    before, save = box.contents(without=()), editing.save_checked

    def fail_on_b(store, caller, task_id, *rest):
        if task_id == "b":
            raise OSError("disk full")
        return save(store, caller, task_id, *rest)

    monkeypatch.setattr(editing, "save_checked", fail_on_b)
    drafts = fleet_file.read(file_of(task("a"), task("b")).encode(), "default")
    with box.store() as store, pytest.raises(OSError, match="disk full"):
        applying.apply(store, sample.OWNER, drafts, prune=True)

    assert box.contents(without=()) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_means_the_same(box, encoding):
    content = file_of(task("a", "echo 夜"))
    apply(box, content)

    assert actions(box, content.replace("\n", "\r\n").encode(encoding), "--prune") == {}


def with_secrets(*references):
    variables = [{"name": f"V{n}", "kind": "secret", "secretRef": each} for n, each in enumerate(references)]
    return file_of(task("a", config={"environment": variables}))


BAD_FILES = {
    "it is empty": "\n",
    "line 3, column 3 is not JSON": file_of().replace(",", ""),
    "not UTF-8": file_of(task("a", "echo 测试")).encode("gbk"),
    "schema is missing": '{"tasks": []}',
    "taskId is not a known key": json.dumps(task("a")),
    "tasks is missing": '{"schema": "edgeconsole/fleet@v1"}',
    "'enabled' stands twice": file_of(task("a", enabled=True)).replace("true\n", 'true, "enabled": false'),
    "NaN is not JSON": file_of(task("a", config={"x-n": float("nan")})),
    "nested too deeply": "[" * 100_000,
    "larger than 16 MiB": " " * (17 << 20),
    "task a: taskId is repeated": file_of(task("a"), task("a")),
    "tasks[1]: taskId must be": file_of(task("a"), task("no spaces")),
    "task a: enable is not a known key": file_of(task("a", enable=False)),
    "task a: enabled must be bool": file_of(task("a", enabled="false")),
    "task b: spec.config.timeout is not a known": file_of(task("a"), task("b", config={"timeout": 5})),
    "task a: triggers[0].spec.config.expression": file_of(task("a", triggers=[trigger("t", "61 * * * *")])),
    "task b: trigger t belongs to task a": file_of(*(task(name, triggers=[trigger("t")]) for name in "ab")),
    "makes a follow old, which is no task": file_of(after("a", "old")),
    "would make a circle": file_of(after("a", "b"), after("b", "c"), after("c", "a")),
    "task a: spec.config.okExit[0] must be int <= 255": file_of(task("a", config={"okExit": [256]})),
    "lacks: one, 'two words'": with_secrets({"name": "two words"}, {"name": "one"}),
    "or a version of it": with_secrets({"name": "token", "version": 2}),
    "overlap must be one of allow, forbid, skip": file_of(task("a", config={"overlap": "yes"})),
    "command.kind must be one of argv, shell": file_of(task("a", config={"command": {"kind": "sh"}})),
    "secretRef.name is missing": with_secrets({}),
}


@pytest.mark.parametrize("problem", BAD_FILES)
def test_a_bad_file_is_refused_by_its_cause_and_changes_nothing(box, problem):
    with box.store() as store:
        sample.add_task(store, "old")
        vault.put(store, sample.OWNER, "token", "value")
    before = box.contents(without=())

    done = apply(box, BAD_FILES[problem], "--prune", check=False)

    assert done.returncode == 1 and "tasks.json was not applied" in done.stderr and problem in done.stderr
    assert box.contents(without=()) == before


def test_a_tasks_own_data_may_look_like_a_task(box):
    own = {"x-after": [{"taskId": "b", "of": {"taskId": "c"}}]}
    apply(box, file_of(task("a", config=own)))

    assert json.loads(box.cli("export").stdout)["tasks"][0]["spec"]["config"]["x-after"] == own["x-after"]


@pytest.mark.parametrize("count", [0, 2])
def test_an_export_is_indented_like_any_json_and_says_if_it_is_empty(box, count):
    add_tasks(box, count)

    done = box.cli("export")

    assert done.stdout == json.dumps(json.loads(done.stdout), indent=2) + "\n"
    assert ("has no tasks" in done.stderr) == (count == 0)


def test_many_tasks_take_little_more_memory_than_their_file_and_hold_up_no_writer(box):
    commands = [("export",), ("export", "kubernetes", "--image", "jobs"), ("apply", box.root / "tasks.json")]
    apply(box, file_of(task("first", triggers=[trigger("t")])))
    few = [peak_kib(box, *command) for command in commands]
    add_tasks(box, 3000)
    file_kib = (box.root / "tasks.json").write_text(box.cli("export").stdout) // 1024

    for command, before in zip(commands, few, strict=True):
        assert peak_kib(box, *command) - before < 4 * file_kib, command

    with subprocess.Popen([*box.command, "export"], stdout=subprocess.PIPE, env=box.env) as stalled:
        stalled.stdout.read(1)
        box.cli("task", "disable", "first")


def test_the_manuals_example_applies(box):
    manual = (Path(__file__).parents[2] / "docs/fleets.md").read_text()
    box.cli("secret", "set", "ddns-token", input="value")

    assert actions(box, manual.split("```json")[1].split("```")[0]) == {"ddns": "create"}
