"""Saving tasks: what is refused, what is kept, and going back."""

import random

import msgspec
import pytest

from edgeconsole.errors import Invalid, Refusal
from edgeconsole.tasks.definitions import catalog, editing, summaries, trigger_edits
from edgeconsole.tasks.schedules import trigger_specs, triggers
from edgeconsole.tasks.secrets import vault
from tests.support.rig import at, contents, draft, secret_variable


def script_of(rig, task_id):
    return editing.get(rig.store, "default", task_id).definition.spec.config["command"]["command"]


def public(name, value="v"):
    return {"name": name, "kind": "public", "value": value}


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"command": {"kind": "argv", "file": "echo", "args": []}}, "spec.config.command.file"),
        ({"command": {"kind": "shell", "command": ""}}, "spec.config.command.command"),
        ({"command": {"kind": "shell", "command": "a\0b"}}, "spec.config.command.command"),
        ({"command": {"kind": "shell", "command": "x" * 16385}}, "spec.config.command.command"),
        ({"command": {"kind": "shell", "command": "x", "shell": "/bin/zsh"}}, "spec.config.command.shell"),
        ({"workingDirectory": "tmp"}, "spec.config.workingDirectory"),
        ({"timeoutMs": 0}, "spec.config.timeoutMs"),
        ({"timeout": 5}, "spec.config.timeout"),
        ({"retries": 11}, "spec.config.retries"),
        ({"environment": [public("1A")]}, "spec.config.environment[0].name"),
        ({"environment": [public("QL3_A")]}, "spec.config.environment[0].name"),
        ({"environment": [public("A"), public("A")]}, "spec.config.environment[1].name"),
        ({"environment": [public(f"A{n}", "x" * 16000) for n in range(5)]}, "spec"),
        ({"x-deep": msgspec.json.decode("[" * 12 + "]" * 12)}, "spec.config"),
        ({"cron": "0 0 30 2 *"}, "triggers[0].spec.config.expression"),
        ({"cron": "@daily", "zone": "Mars/Olympus"}, "triggers[0].spec.config.timezone"),
        ({"on": "Wan Up"}, "triggers[0].spec.config.event"),
    ],
)
def test_a_bad_definition_is_refused_by_field_and_changes_nothing(rig, settings, field):
    rig.save("job", cron="@hourly")
    before = contents(rig.store)

    with pytest.raises(Invalid) as invalid:
        rig.save("job", **settings)

    assert invalid.value.field == field
    assert contents(rig.store) == before


@pytest.mark.parametrize(
    ("task_id", "expected", "problem"),
    [("job", None, "already exists"), ("job", 1, "at revision 2, not 1"), ("other", 1, "no longer exists")],
)
def test_a_save_against_the_wrong_revision_is_refused(rig, task_id, expected, problem):
    rig.save("job")
    rig.save("job")
    before = contents(rig.store)

    with pytest.raises(Refusal, match=problem):
        editing.save(rig.store, rig.owner, task_id, draft(task_id), expected)

    assert contents(rig.store) == before


def test_what_was_stored_can_be_saved_again_unchanged_with_its_own_keys(rig):
    rig.save("job", cron="0  4 * * *", zone="utc", **{"x-mine": {"big": 2**63, "list": [1.5, None]}})
    first = editing.get(rig.store, "default", "job")

    editing.save(rig.store, rig.owner, "job", editing.Document(first.definition, first.triggers), 1)

    second = editing.get(rig.store, "default", "job")
    assert (second.definition, second.triggers) == (first.definition, first.triggers)
    assert second.definition.spec.config["x-mine"] == {"big": 2**63, "list": [1.5, None]}
    assert second.triggers[0].spec == trigger_specs.cron("0 4 * * *", "UTC")
    assert triggers.get(rig.store, "default", "job:1").revision == 1


def test_a_trigger_id_cannot_be_taken_from_another_task(rig):
    rig.save("first", cron="@daily")

    with pytest.raises(Refusal, match="belongs to task first"):
        editing.save(rig.store, rig.owner, "second", draft("first", cron="@hourly"), None)


def test_a_trigger_put_alone_changes_what_a_lease_is_bound_to_and_plans_the_run(rig):
    task = rig.save("job")
    before = editing.content_state(rig.store, "default", "job")
    change = trigger_edits.Change(
        expected_revision=None,
        task_id="job",
        task_revision=1,
        task_content_digest=task.content_digest,
        spec=trigger_specs.cron("@daily", "UTC"),
        enabled=True,
    )

    trigger_edits.put(rig.store, rig.owner, "nightly", change)
    assert editing.content_state(rig.store, "default", "job") != before
    assert rig.next_due("job") == at("2027-03-02T00:00:00")
    with pytest.raises(Refusal, match="exists at revision 1"):
        trigger_edits.put(rig.store, rig.owner, "nightly", change)

    trigger_edits.delete(rig.store, rig.owner, "nightly", 1)
    assert rig.next_due("job") is None


def test_another_kind_of_task_is_listed_but_never_runs(rig):
    wanted = draft("flow", cron="0 13 * * *")
    wanted.definition.kind = "workflow"
    editing.save(rig.store, rig.owner, "flow", wanted, None)

    rig.go_to("2027-03-01T13:00:00")

    with pytest.raises(Refusal, match="commands can run here"):
        rig.start("flow")
    assert (catalog.page(rig.store, "default")[0].kind, rig.runs("flow")) == ("workflow", [])


def test_a_rollback_brings_back_the_command_and_its_schedule_but_does_not_enable(rig):
    rig.save("job", "echo old", cron="@daily")
    rig.save("job", "echo new", cron="@hourly", on="boot")
    editing.set_enabled(rig.store, rig.owner, "job", False)

    assert str(editing.version_to_undo_to(rig.store, "default", "job")) == "1"
    saved = editing.roll_back(rig.store, rig.owner, "job", 1)

    assert (saved.revision, saved.enabled, script_of(rig, "job")) == (4, False, "echo old")
    assert triggers.of_task(rig.store, "default", "job") == draft("job", cron="@daily").triggers


def test_a_deleted_task_can_be_brought_back_and_its_revisions_continue(rig):
    rig.save("job", "echo hi", cron="@daily")
    editing.delete(rig.store, rig.owner, "job")
    assert triggers.page(rig.store, "default", "", 10) == []

    saved = editing.roll_back(rig.store, rig.owner, "job", 1)

    assert (saved.revision, script_of(rig, "job")) == (2, "echo hi")
    assert rig.next_due("job") == at("2027-03-02T00:00:00")


def test_a_rollback_to_a_secret_that_is_gone_is_refused(rig):
    vault.put(rig.store, rig.owner, "key", "value")
    rig.save("job", environment=[secret_variable("A", "key")])
    rig.save("job")
    vault.delete(rig.store, rig.owner, "key")
    before = contents(rig.store)

    with pytest.raises(Invalid, match="'key'"):
        editing.roll_back(rig.store, rig.owner, "job", 1)

    assert contents(rig.store) == before


@pytest.mark.parametrize(
    "change",
    [
        {"stdin": "x"},
        {"user": "nobody"},
        {"workingDirectory": "/tmp"},
        {"timeoutMs": 1},
        {"overlap": "allow"},
        {"x-mine": 1},
        {"group": "slow"},
        {"okExit": [0, 2]},
        {"failOn": ["ERROR"]},
        {"alertAfter": 3},
        {"jitterMs": 1},
        {"environment": [public("LD_PRELOAD")]},
        {"command": {"kind": "shell", "command": "true", "shell": "/bin/bash"}},
        {"command": {"kind": "shell", "command": "true", "x-mine": 1}},
        {"cron": "@daily", "catch_up": True},
        {"cron": "@daily", "zone": "CST-8"},
        {"enabled": False},
    ],
)
def test_every_change_shows_in_the_words_that_an_owner_approves(change):
    before, after = draft("job", cron="@daily"), draft("job", **{"cron": "@daily"} | change)

    lines = summaries.difference(
        *(summaries.describe(each.definition, each.triggers) for each in (before, after))
    )

    assert any(line.startswith("+ ") for line in lines)


def test_one_argument_with_a_space_does_not_read_like_two():
    def words(*args):
        wanted = draft("job", command={"kind": "argv", "file": "/bin/rm", "args": list(args)})
        return summaries.describe(wanted.definition, [])[-1]

    assert (words("a", "b"), words("a b")) == ("command: /bin/rm a b", 'command: /bin/rm "a b"')
    assert words("'a", "b'", "#", "c") == """command: /bin/rm "'a" "b'" "#" c"""


@pytest.mark.parametrize("length", [0, 1, 8, 600])
def test_a_difference_holds_all_of_both_sides(length):
    chance = random.Random(length)
    for _ in range(20):
        before, after = (chance.choices("abc", k=chance.randint(length // 2, length)) for _ in range(2))

        lines = summaries.difference(before, after)

        assert [line[2:] for line in lines if line[0] != "+"] == before
        assert [line[2:] for line in lines if line[0] != "-"] == after


def test_one_line_added_to_a_long_script_is_one_line_of_the_difference():
    script = [f"echo {number}" for number in range(1000)]
    before, after = (
        draft("job", "\n".join(script)),
        draft("job", "\n".join([*script[:900], "new", *script[900:]])),
    )

    assert summaries.changes(before, after) == [
        "- shell (/bin/sh, 1000 lines):",
        "+ shell (/bin/sh, 1001 lines):",
        "+   | new",
    ]
