"""Power cuts around the runner's files: the plan, the claims and the notes."""

import os
import shutil
import uuid
from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple

import apsw
import pytest

from edgeconsole.backup import archive
from edgeconsole.runner import launch, records
from edgeconsole.store.folder import SavedSettings
from edgeconsole.tasks.runs import exchange, history
from edgeconsole.tasks.schedules import pauses, plan_file
from edgeconsole.tasks.secrets import vault
from tests.backup.backups import bring_back
from tests.support import sample
from tests.support.rig import Rig, at, secret_variable
from tests.trials.power_trial import cut_everywhere
from tests.trials.sizes import size
from tests.trials.soundness import check_database

MINUTES = ("04:29", "04:30", "04:31", "04:32")


class Start(NamedTuple):
    task_id: str
    at_ms: int
    script: str
    secret: str | None


class Router:
    """A data folder on flash. Its runtime folder is the same one, or in RAM."""

    def __init__(self, root, monkeypatch, *, is_split):
        self.flash, self._ram, self._monkeypatch = root / "flash", root / "ram", monkeypatch
        self._note = SavedSettings(runtime=str(self._ram) if is_split else "")
        self.flash.mkdir()

    @contextmanager
    def booted(self, on_start=lambda start: None):
        """Its clock is a little behind at each boot, as on a box that keeps no time while it is off."""

        def start(job, variables, *pipes, real=launch.start):
            on_start(Start(job.task_id, rig.now_ms, job.argv[-1], variables.get("KEY")))
            return real(job, variables, *pipes)

        boot_id = uuid.uuid4().hex
        shutil.rmtree(self._ram, ignore_errors=True)
        self._ram.mkdir(0o700)
        with self._monkeypatch.context() as patch:
            patch.setattr(launch, "start", start)
            patch.setattr(records, "boot_id", lambda: boot_id)
            rig = Rig(self.flash, patch, self._note)
            rig.now_ms = moment("04:28") + 30_000
            try:
                yield rig
            finally:
                rig.store.close()
                for descriptor in rig.runner.children.descriptors:
                    os.close(descriptor)

    @contextmanager
    def database(self, *, is_readable):
        def fail(*_):
            raise apsw.CorruptError

        with self._monkeypatch.context() as patch:
            for name in () if is_readable else ("read", "write"):
                patch.setattr(exchange, name, fail)
            yield

    def recover(self):
        with self.booted():
            pass

    def starts_of_a_morning(self, minutes, *, is_readable):
        """Gives them with the history, once the database is back and the server has stopped."""
        starts = []
        with self.booted(starts.append) as rig:
            with self.database(is_readable=is_readable):
                rig.settle()
                for minute in minutes:
                    go_to(rig, minute)
            rig.settle()
            stop(rig)
            check_database(rig.store)
            return starts, history.latest(rig.store, "default", None, 1000)


def moment(minute):
    return at(f"2027-03-02T{minute}")


def go_to(rig, minute):
    rig.now_ms = moment(minute)
    rig.settle()


def stop(rig):
    rig.runner.stop_all(0)
    rig.turn()


def due_times_in(runs, task_id):
    """How often the history accounts for each minute, by a run or by an entry for several."""
    found = Counter()
    for run in runs:
        if run.task_id == task_id:
            count, first_ms, last_ms = run.due_times or (1, run.created_at_ms, run.created_at_ms)
            times = range(first_ms, last_ms + 1, 60_000)
            assert count == len(times)
            found.update(times)
    return found


def cut_a_morning(router, name, *, is_readable):
    told = []
    with router.booted() as rig:
        rig.save("watchdog", cron="* * * * *")
        rig.save("fails", "exit 3", cron="31 4 * * *")
        rig.save("by-hand")

    def live(promise):
        def tell(what):
            told.append(what)
            promise()

        with router.booted(tell) as rig:
            rig.settle()
            for minute in MINUTES[:3]:
                go_to(rig, minute)
            tell("failed")
            rig.start("by-hand")
            tell("queued")
            rig.settle()
            tell("succeeded")
            go_to(rig, MINUTES[3])
            stop(rig)
            tell("stopped")

    def check(promises):
        before = told[:promises]
        after, runs = router.starts_of_a_morning(MINUTES, is_readable=is_readable)
        starts = [each for each in before + after if isinstance(each, Start)]
        assert len(starts) == len(set(starts)), "a due time ran twice"
        assert due_times_in(runs, "watchdog") == Counter(map(moment, MINUTES)), "the history is not true"
        assert due_times_in(runs, "fails") == Counter([moment("04:31")]), "the history is not true"
        ends = {(run.task_id, run.status, run.attempt.error) for run in runs}
        assert "failed" not in before or ("fails", "failed", None) in ends, "a failure was lost"
        by_hand = sum(start.task_id == "by-hand" for start in starts)
        assert by_hand <= 1, "a person's run was started twice"
        assert "queued" not in before or by_hand or ("by-hand", "failed", "interrupted") in ends
        assert "succeeded" not in before or ("by-hand", "succeeded", None) in ends, "a result was lost"
        allowed = {("succeeded", None)}
        allowed |= set() if "stopped" in before else {("unknown", "power_cut"), ("failed", "interrupted")}
        assert {end[1:] for end in ends if end[0] == "watchdog"} <= allowed, "a result was lost"

    cut_everywhere(name, router.flash, live, router.recover, check, is_costly=True)


@pytest.mark.parametrize(
    ("is_split", "is_readable"),
    size([(False, False)], [(True, True), (True, False), (False, True), (False, False)]),
)
def test_no_due_time_runs_twice_and_each_is_in_the_history(tmp_path, monkeypatch, is_split, is_readable):
    name = f"runs, notes {'in RAM' if is_split else 'on flash'}, database {'un' * (not is_readable)}readable"
    cut_a_morning(Router(tmp_path, monkeypatch, is_split=is_split), name, is_readable=is_readable)


@pytest.mark.parametrize("is_readable", [True, False])
def test_notes_that_a_cut_brings_back_change_no_history(tmp_path, monkeypatch, is_readable):
    """The quick form seldom meets this outcome by chance."""
    router = Router(tmp_path, monkeypatch, is_split=False)
    notes = router.flash / "data/notes"
    with router.booted() as rig:
        rig.save("watchdog", cron="* * * * *")
        rig.save("by-hand")
        rig.settle()
        go_to(rig, "04:29")
        rig.start("by-hand")
        rig.until(lambda: rig.runner.children.live)
        old = notes.read_bytes()
        go_to(rig, "04:30")
        stop(rig)
    notes.write_bytes(old)

    starts, runs = router.starts_of_a_morning(MINUTES[:2], is_readable=is_readable)

    assert (starts, [run.status for run in runs]) == ([], ["succeeded"] * 3)


def test_runs_before_a_change_of_schedule_are_not_lost_or_invented(tmp_path, monkeypatch):
    router = Router(tmp_path, monkeypatch, is_split=True)
    with router.booted() as rig:
        rig.save("changed", cron="* * * * *")
        rig.settle()
        go_to(rig, "04:29")
        rig.now_ms += 5000
        rig.save("changed", cron="0 5 * * *")
        rig.save("added", cron="* * * * *")
        rig.settle()
        go_to(rig, "04:30")

    _, runs = router.starts_of_a_morning([], is_readable=True)

    assert due_times_in(runs, "changed") == Counter([moment("04:29")])
    assert due_times_in(runs, "added") == Counter([moment("04:30")])


def cut_changes(router, name, *, is_readable):
    def save(rig, task_id, script="true", **more):
        rig.save(task_id, script, cron="30 4 * * *", **more)

    with router.booted() as rig:
        vault.put(rig.store, rig.owner, "key", "old")
        save(rig, "edited", ": old", environment=[secret_variable("KEY", "key")])
        save(rig, "disabled")
        save(rig, "paused")

    def edit(rig):
        # This change also writes the whole plan afresh.
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(plan_file, "_SLACK_BYTES", -(1 << 20))
            save(rig, "edited", ": new", environment=[secret_variable("KEY", "key")])

    changes = [
        lambda rig: save(rig, "disabled", enabled=False),
        lambda rig: vault.put(rig.store, rig.owner, "key", "new"),
        edit,
        lambda rig: pauses.pause(rig.store, rig.owner, "paused", None),
    ]
    disabled, paused = ("disabled", "true", None), ("paused", "true", None)
    wanted = [
        [disabled, ("edited", ": old", "old"), paused],
        [("edited", ": old", "old"), paused],
        [("edited", ": old", "new"), paused],
        [("edited", ": new", "new"), paused],
        [("edited", ": new", "new")],
    ]

    def change(promise):
        with router.booted() as rig:
            for each in changes:
                each(rig)
                promise()

    def check(promises):
        starts, _ = router.starts_of_a_morning(["04:30"], is_readable=is_readable)
        started = sorted((start.task_id, start.script, start.secret) for start in starts)
        assert started in wanted[promises : promises + 2], "a change did not hold"

    cut_everywhere(name, router.flash, change, router.recover, check, is_costly=True)


@pytest.mark.parametrize("is_readable", size([False], [True, False]))
def test_an_acknowledged_change_decides_what_starts(tmp_path, monkeypatch, is_readable):
    name = f"changes, database {'un' * (not is_readable)}readable"
    cut_changes(Router(tmp_path, monkeypatch, is_split=True), name, is_readable=is_readable)


@pytest.mark.parametrize(("cut", "finding"), [(cut_a_morning, "ran twice"), (cut_changes, "did not hold")])
def test_the_trial_fails_if_claims_and_the_plan_are_not_synced(tmp_path, monkeypatch, cut, finding):
    monkeypatch.setattr("tests.trials.power_flash.SYNCS", ["fsync"])

    with pytest.raises(AssertionError, match=finding):
        cut(Router(tmp_path, monkeypatch, is_split=True), "unsynced", is_readable=False)


def test_a_restore_brings_its_own_plan_and_none_of_the_old_notes(tmp_path, monkeypatch, box, quick_keys):
    router, path = Router(tmp_path, monkeypatch, is_split=False), tmp_path / "sample.backup"
    with box.store() as store:
        sample.add_task(store, "new", triggers=[sample.trigger_specs.cron("* * * * *", "UTC", "skip")])
        archive.save(store, str(path), sample.PASSPHRASE)
    with router.booted() as rig:
        rig.save("old", cron="* * * * *")
        rig.settle()
        go_to(rig, "04:29")
        assert rig.runner.notes.contents("run")

    def restore(promise):
        with router.booted() as rig:
            rig.now_ms = moment("04:29") + 30_000
            bring_back(router.flash / "data", path)
        promise()

    def check(promises):
        starts, runs = router.starts_of_a_morning(["04:29", "04:30"], is_readable=False)
        state = [(start.task_id, start.at_ms) for start in starts], sorted(run.task_id for run in runs)
        old, new = ([("old", moment("04:30"))], ["old", "old"]), ([("new", moment("04:30"))], ["new"])
        assert state in (old, new)[promises:]

    cut_everywhere(
        "a restore beside a plan and notes", router.flash, restore, router.recover, check, is_costly=True
    )
