"""Events as triggers: boot, failures and recoveries, and the owner's own."""

from edgeconsole.authority.access import local_owner
from edgeconsole.runner import records
from edgeconsole.store import events
from edgeconsole.tasks.runs import control, history
from tests.support.rig import contents


def test_boot_fires_once_for_each_boot_of_the_machine_not_for_each_start(rig, monkeypatch):
    rig.save("at-boot", "echo $EDGECONSOLE_EVENT_NAME", on="boot")
    rig.settle()
    rig.restart()
    rig.settle()
    assert [rig.log(run) for run in rig.runs("at-boot")] == [b"boot\n"]

    monkeypatch.setattr(records, "boot_id", lambda: "the next boot")
    rig.restart()
    rig.settle()

    assert len(rig.runs("at-boot")) == 2


def test_a_streak_of_failures_raises_one_alarm_and_its_end_one_recovery(rig):
    report = 'echo $EDGECONSOLE_EVENT_TASK_ID $EDGECONSOLE_EVENT_STATUS "$EDGECONSOLE_EVENT_EXIT_CODE"'
    rig.save("alarm", f'{report}; cat "$EDGECONSOLE_EVENT_LOG"', on="run.failed")
    rig.save("relief", report, on="run.recovered")
    for script in ("true", "echo broken; exit 2", "exit 3", "true", "true"):
        rig.save("job", script)
        rig.run("job")
    rig.save("job", "exec sleep 60", timeoutMs=1)
    rig.run("job")

    assert [rig.log(run) for run in rig.runs("alarm")] == [b"job failed 2\nbroken\n", b"job timed_out \n"]
    assert [rig.log(run) for run in rig.runs("relief")] == [b"job succeeded 0\n"]


def test_an_alarm_that_fails_raises_no_alarm(rig):
    rig.save("alarm", "false", on="run.failed")
    rig.save("second-alarm", "false", on="run.failed")
    rig.save("job", "false")

    rig.run("job")

    assert rig.statuses("alarm") == rig.statuses("second-alarm") == ["failed"]


def test_tasks_that_fail_together_each_get_their_alarm(rig):
    rig.save("alarm", "echo $EDGECONSOLE_EVENT_TASK_ID", on="run.failed")
    for task_id in "abc":
        rig.save(task_id, "false")
        rig.start(task_id)

    rig.settle()

    assert sorted(rig.log(run) for run in rig.runs("alarm")) == [b"a\n", b"b\n", b"c\n"]


def test_a_cancelled_run_neither_starts_nor_ends_a_streak(rig):
    rig.save("alarm", on="run.failed")
    rig.save("relief", on="run.recovered")
    rig.save("job", "false")
    rig.run("job")

    control.cancel(rig.store, rig.owner, rig.start("job").id)
    rig.run("job")

    assert (len(rig.runs("alarm")), len(rig.runs("relief"))) == (1, 0)


def test_an_emitted_event_starts_the_enabled_listeners_of_its_own_project(rig):
    rig.save("listens", on="wan.up")
    rig.save("disabled", on="wan.up", enabled=False)
    rig.save("other-event", on="wan.down")
    rig.save("other-project", on="wan.up", caller=local_owner("lab"))

    assert control.emit(rig.store, rig.owner, "wan.up") == 1
    rig.settle()

    assert [(run.task_id, run.status) for run in history.latest(rig.store, "default", None, 9)] == [
        ("listens", "succeeded")
    ]


def test_an_event_that_nobody_waits_for_writes_nothing(rig):
    before = contents(rig.store)

    assert control.emit(rig.store, rig.owner, "wan.up") == 0

    assert contents(rig.store) == before


def test_another_features_event_is_delivered_once_with_its_facts(rig):
    rig.save("tell", "echo $EDGECONSOLE_EVENT_ORDER_ID", on="order.waiting")
    with rig.store.write():
        events.add(rig.store, "default", events.Event("order.waiting", {"ORDER_ID": "o-1"}))

    rig.settle()
    rig.settle()

    assert [rig.log(run) for run in rig.runs("tell")] == [b"o-1\n"]


def test_a_held_event_comes_at_its_time_unless_it_is_withdrawn(rig):
    rig.save("tell", "echo $EDGECONSOLE_EVENT_ORDER_ID", on="order.deadline")
    with rig.store.write():
        for key in ("kept", "withdrawn"):
            events.add(
                rig.store,
                "default",
                events.Event("order.deadline", {"ORDER_ID": key}),
                rig.now_ms + 9000,
                key,
            )
        events.withdraw(rig.store, "withdrawn")
    rig.settle()
    assert (rig.runs("tell"), rig.runner.due_ms) == ([], rig.now_ms + 9000)

    rig.pokes, rig.now_ms = False, rig.now_ms + 9000
    rig.settle()

    assert [rig.log(run) for run in rig.runs("tell")] == [b"kept\n"]
