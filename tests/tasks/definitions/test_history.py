"""One version for a task and its triggers: what the history keeps, and what QingLong 3's clients see."""

import json
import shutil
from pathlib import Path

import apsw
import msgspec
import pytest

from edgeconsole.errors import Invalid, Refusal
from edgeconsole.store import migrations
from edgeconsole.tasks.definitions import editing, revisions, trigger_edits
from edgeconsole.tasks.schedules import trigger_specs, triggers
from tests.cli.driving import add, in_process
from tests.support import sample
from tests.support.api import task_body, trigger_body

RELEASED = Path(__file__).parents[2] / "fixtures/format-2"


@pytest.fixture
def store(box):
    with box.store() as opened:
        yield opened


def put_trigger(store, trigger_id, spec, enabled=True):
    task, stored = editing.get(store, "default", "job").summary, triggers.find(store, "default", trigger_id)
    change = trigger_edits.Change(
        expected_revision=stored and stored.revision,
        task_id="job",
        task_revision=task.revision,
        task_content_digest=task.content_digest,
        spec=spec,
        enabled=enabled,
    )
    trigger_edits.put(store, sample.OWNER, trigger_id, change)


def test_a_schedule_changed_over_http_is_in_the_history_and_is_not_undone_by_an_older_file(
    box, server, capsys
):
    cli, ana = in_process(box, capsys), server.api("operator")
    add(box, "job", "echo old", "--cron", "0 4 * * *")
    saved = box.root / "job.json"
    saved.write_text(cli("task", "show", "job", "--json").stdout.replace("old", "new"))
    task = ana.get("/tasks/job")["task"]
    ana.proven("PUT", "/triggers/job:1", trigger_body(task, "0 5 * * *", expectedRevision=1))
    ana.proven("DELETE", "/triggers/job:1?expected_revision=2")
    before = box.contents(without=())

    stale = cli("task", "edit", "job", "--from", saved)

    assert "stale" in stale.stderr and 'set "revision" to 1 and "amendment" to 2' in stale.stderr
    assert box.contents(without=()) == before
    history = json.loads(cli("task", "history", "job", "--json").stdout)
    assert [(each.get("amendment"), each["savedBy"]) for each in history[1:]] == [
        (1, "operator"),
        (2, "operator"),
    ]
    assert "Saved revision 1.1 of job as revision 2" in cli("task", "rollback", "job").stdout
    assert ana.get("/triggers/job:1")["trigger"]["spec"]["config"]["expression"] == "0 5 * * *"
    cli("task", "rollback", "job", "1")
    assert ana.get("/triggers/job:1")["trigger"]["spec"]["config"]["expression"] == "0 4 * * *"


def test_a_client_keeps_one_task_revision_while_it_changes_triggers(server):
    api = server.api("owner")
    task = api.create_task("a")
    lease = api.open_task("a")

    for trigger_id in ("one", "two"):
        saved = api.proven("PUT", f"/triggers/{trigger_id}", trigger_body(task))["trigger"]
        assert (saved["taskRevision"], saved["taskContentDigest"]) == (1, task["contentDigest"])

    assert api.get("/tasks/a")["task"] == task
    stale = api.put("/tasks/a", task_body(expectedRevision=1), lease)
    assert stale.refusal == (409, "task_authoring_lease_rejected")
    assert (
        api.proven("PUT", "/tasks/a", task_body(expectedRevision=1), api.open_task("a"))["task"]["revision"]
        == 2
    )
    assert len(api.get("/triggers")["triggers"]) == 2


def test_chains_are_checked_over_http_before_anyone_is_asked(box, server):
    api = server.api("owner")
    first, second = api.create_task("first"), api.create_task("second")

    def after(task, leader):
        return trigger_body(task) | {"spec": msgspec.to_builtins(trigger_specs.after(leader))}

    api.proven("PUT", "/triggers/chain", after(second, "first"))
    before = box.contents()

    for leader in ("second", "absent"):
        reply = api.put("/triggers/back", after(first, leader))
        assert (reply.refusal, reply["field"]) == ((400, "invalid_trigger"), "spec.config.taskId")
    assert api.delete("/tasks/first?expected_revision=1")["followers"] == ["second"]
    assert box.contents() == before


def test_no_number_of_enables_and_disables_pushes_an_edit_out(store):
    daily = trigger_specs.cron("@daily", "UTC")
    sample.add_task(store, "job", "echo old")
    put_trigger(store, "daily", daily)

    with store.write():
        for number in range(120):
            editing.set_enabled(store, sample.OWNER, "job", number % 2 == 1)
        assert str(editing.version_to_undo_to(store, "default", "job")) == "1"
        for number in range(120):
            put_trigger(store, "daily", daily, enabled=number % 2 == 1)

    kept = [str(saved.version) for saved in revisions.of_task(store, "default", "job")]
    assert kept == ["1", "1.1", *(f"121.{number}" for number in range(71, 121))]
    editing.roll_back(store, sample.OWNER, "job", 1)
    assert triggers.of_task(store, "default", "job") == []


def test_a_running_revision_outlives_any_number_of_edits(store):
    sample.add_task(store, "job", "echo first")
    sample.record_run(store, "job", None)

    with store.write():
        for revision in range(1, 60):
            document = editing.get(store, "default", "job").document
            document.definition.name = f"name {revision}"
            editing.save(store, sample.OWNER, "job", document, revision)

    assert [saved.revision for saved in revisions.of_task(store, "default", "job")] == [1, *range(11, 61)]


def test_the_history_names_who_deleted_a_task_even_once_it_is_back(box, store, capsys):
    sample.add_task(store, "job")
    editing.delete(store, msgspec.structs.replace(sample.OWNER, user="ana"), "job")
    editing.roll_back(store, sample.OWNER, "job", 1)

    lines = in_process(box, capsys)("task", "history", "job").stdout.splitlines()

    assert [line.split()[-1] for line in lines if line.startswith("deleted ")] == ["ana"]


def test_a_stored_trigger_that_would_be_refused_today_blocks_neither_an_edit_nor_a_rollback(
    store, monkeypatch
):
    with monkeypatch.context() as earlier:
        earlier.setattr(trigger_specs, "OWN_EVENTS", ("run.fail",))
        sample.add_task(store, "job", triggers=[trigger_specs.on_event("run.fail")])

    document = editing.get(store, "default", "job").document

    editing.save(store, sample.OWNER, "job", document, 1)
    editing.delete(store, sample.OWNER, "job")
    editing.roll_back(store, sample.OWNER, "job", 2)

    assert editing.get(store, "default", "job").document == document


@pytest.mark.parametrize("name", ["boot", "run.failed", "order.waiting", "concern.raised", "run.mine"])
def test_nobody_else_may_raise_the_products_events(name):
    with pytest.raises(Invalid, match="kept for edgeconsole's own events"):
        trigger_specs.check_event("the event", name, is_emitted=True)


def test_the_released_history_is_upgraded_whole_and_can_go_back(box):
    box.data.mkdir(0o700)
    for name in ("edgeconsole.db", "master.key"):
        shutil.copy(RELEASED / name, box.data)
    query = (
        "SELECT project, task_id, revision, saved_at_ms, saved_by, definition, triggers FROM revisions"
        " ORDER BY project, task_id, revision"
    )
    released = apsw.Connection(str(box.data / "edgeconsole.db")).execute(query).fetchall()

    with box.store() as store:
        for project, task_id in store.rows("SELECT project, id FROM tasks"):
            assert editing.get(store, project, task_id).triggers == triggers.of_task(store, project, task_id)
        assert len(editing.get(store, "default", "nightly").triggers) == 2
        switches = store.rows("SELECT task_id, revision FROM revisions WHERE NOT is_edit ORDER BY 1")
        assert switches == [("elsewhere", 2), ("notify-ntfy", 2)]

        migrations.migrate(store.db, 2)
        assert store.rows(query) == released


def test_the_older_format_is_refused_while_tasks_follow_others(store):
    sample.add_task(store, "first")
    sample.add_task(store, "job", triggers=[trigger_specs.after("first")])

    with pytest.raises(Refusal, match="remove --after first"):
        migrations.migrate(store.db, 2)

    assert migrations.version_of(store.db) == migrations.latest_version()
