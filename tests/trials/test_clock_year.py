"""The real runner and database on a simulated clock that is stepped at random, through daylight saving."""

import os
import random
import time
from collections import Counter, defaultdict
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from edgeconsole import clock
from edgeconsole.authority.access import local_owner
from edgeconsole.process.alone import OpenDatabase
from edgeconsole.runner import due_times, records
from edgeconsole.runner.children import Children
from edgeconsole.runner.run_queue import RunQueue
from edgeconsole.runner.runner import Runner
from edgeconsole.runner.steps import Outcome
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.runs import history, noted
from tests.support.rig import at, draft
from tests.trials import clock_oracle
from tests.trials.clock_oracle import DAY, HOUR, MINUTE, SCHEDULES, SECOND, Stretch
from tests.trials.sizes import size

# The zone as the runner gets it, and as the oracle does.
ZONES = {
    "UTC": "UTC",
    "CST-8": "Asia/Shanghai",
    "CET-1CEST,M3.5.0,M10.5.0/3": "Europe/Berlin",
    **{
        name: name
        for name in (
            "America/New_York",
            "America/Santiago",  # changes at midnight
            "America/St_Johns",
            "Europe/Dublin",  # counts winter as the exception
            "Australia/Lord_Howe",  # changes by half an hour
            "Pacific/Chatham",
            "Antarctica/Troll",  # changes by two hours
        )
    },
}
NEW_YEAR = at("2027-01-01T00:00:07")
TASKS = {
    f"{policy}{number}": (expression, policy == "catch-up")
    for number, expression in enumerate(SCHEDULES)
    for policy in ("skip", "catch-up")
}


class Router:
    """`true` is the real time, and `reading` what the router's clock says."""

    def __init__(self, store, start, chance):
        self.store, self.chance, self.true, self.reading = store, chance, start, start
        self.stretches, self.counts = [], Counter()
        self.runner, self._booted, self._error = None, start, 0
        self._missed_counts = Counter()

    def uptime_seconds(self):
        return (self.reading - self._error - self._booted) / SECOND

    def reboot(self):
        """Half of them are power cuts, which take the notes with them."""
        self.counts["reboots"] += 1
        if self.chance.random() < 0.5:
            os.unlink(self.runner.places.notes[0])
        for descriptor in self.runner.children.descriptors:
            os.close(descriptor)
        self.runner, self._booted = None, self.true

    def launch(self, run, _job, _concern_kinds):
        """Stands in for a command, which ends at once."""
        self._runs[run.task_id].append(self.reading)
        self.counts["runs"] += 1
        return Outcome(self.reading, exit_code=0)

    def live(self, span, error=0):
        """Set the clock to be wrong by `error`, and let `span` pass. A sleeping server sees the step late."""
        start, self._error, self._runs, missed = self.true + error, error, defaultdict(list), {}
        self.reading = noticed = start + (self.chance.randrange(min(span, 55 * SECOND)) if self.runner else 0)
        self.runner = runner = self.runner or Runner(noted.places_of(self.store.folder))
        runner.has_news = True
        while self.reading <= start + span:
            runner.advance(OpenDatabase(self.store))
            if not runner.has_news:
                missed = missed or self._newly_missed()
                self.reading = max(self.reading, runner.due_ms)
        assert not any(self._newly_missed().values()), "a time was missed on a steady clock"
        self.stretches.append(Stretch(start, noticed, start + span, not error, self._runs, missed))
        self.true += span

    def _newly_missed(self):
        """By task: how many more due times its history gives as missed than at the last look."""
        found = dict.fromkeys(TASKS, 0)
        for task in TASKS:
            for run in history.latest_of_task(self.store, "default", task, -1):
                if run.status == "missed":
                    found[task] += run.due_times[0] - self._missed_counts[run.id]
                    self._missed_counts[run.id] = run.due_times[0]
        self.counts["missed"] += sum(found.values())
        return found

    def span(self, shortest, longest):
        """As likely to be seconds as hours."""
        return round(shortest * (longest / shortest) ** self.chance.random())

    def some_due_time(self, zone, after):
        expression = self.chance.choice(list(SCHEDULES)[:-1])
        return clock_oracle.due_between(expression, zone, after, after + 2 * DAY)[0]

    def have_a_mishap(self, zone):
        chance, span = self.chance, self.span
        calm = span(5 * HOUR, size(1, 4) * DAY)
        if chance.random() < 0.5:
            # Just after a job has begun, as when it is the job that reboots the router.
            calm = self.some_due_time(zone, self.true + calm) + 3 * SECOND - self.true
        self.live(calm)
        error = chance.choice(
            [
                span(SECOND, 170 * MINUTE),
                -span(SECOND, 110 * MINUTE),
                span(5 * HOUR, 3650 * DAY),
                -span(5 * HOUR, 3650 * DAY),
                DAY * 9 - self.true,
            ]
        )
        if chance.random() < 0.6:
            self.true += span(15 * SECOND, chance.choice([2 * MINUTE, 2 * DAY]))
            if chance.random() < 0.3:
                # Back about a minute after a due time, where late turns into missed.
                self.true, error = self.some_due_time(zone, self.true) + chance.randrange(90 * SECOND), 0
            self.reboot()
        self.live(span(5 * SECOND, chance.choice([2 * MINUTE, 8 * HOUR])), error)
        self.counts["steps"] += 2 * bool(error)


def changes_in_2027(zone):
    days = range(NEW_YEAR, NEW_YEAR + 365 * DAY, DAY)
    offsets = [datetime.fromtimestamp(day / 1000, zone).utcoffset() for day in days]
    return [day for day, offset, later in zip(days, offsets, offsets[1:], strict=False) if offset != later]


def simulate(folder, monkeypatch, name, start, end):
    zone = ZoneInfo(ZONES[name])
    with closing(Store(Folder(str(folder)))) as store, monkeypatch.context() as patch:
        store.db.execute("PRAGMA synchronous = OFF")
        router = Router(store, start, random.Random(f"{name} {start}"))
        patch.setattr(clock, "now_ms", lambda: router.reading)
        patch.setattr(clock, "uptime_seconds", router.uptime_seconds)
        patch.setattr(time, "monotonic", router.uptime_seconds)
        patch.setattr(records, "boot_id", lambda: str(router.counts["reboots"]))
        patch.setattr(Children, "launch", router.launch)
        # These two only save time: a step of years is not counted out, and nothing waits for the disk.
        patch.setattr(due_times, "_MAX_COUNTED", clock_oracle.COUNTED * len(SCHEDULES))
        patch.setattr(os, "fdatasync", int)
        for task, (expression, catches_up) in TASKS.items():
            wanted = draft(task, cron=expression, zone=name, catch_up=catches_up)
            editing.save(store, local_owner(), task, wanted, None)
        while router.true < end:
            router.have_a_mishap(zone)
        router.live(DAY)
    miscounts = []
    for task, (expression, catches_up) in TASKS.items():
        miscounts += clock_oracle.check(task, expression, zone, catches_up, router.stretches)
    assert not miscounts, miscounts[:5]
    return router.counts + Counter(days=(router.true - start) // DAY)


def test_no_double_run_burst_or_stall_in_any_zone(tmp_path, monkeypatch):
    counts = Counter()
    for number, name in enumerate(ZONES):
        changes = changes_in_2027(ZoneInfo(ZONES[name])) or [NEW_YEAR] * 2
        change = changes[number % 2]
        start, end = size((change - 2 * DAY, change + 2 * DAY), (NEW_YEAR, NEW_YEAR + 365 * DAY))
        counts += simulate(tmp_path / str(number), monkeypatch, name, start, end)
    print(
        f"\nsimulated clock: {counts['days']:,} days in {len(ZONES)} zones, {counts['steps']:,} steps,"
        f" {counts['reboots']:,} reboots, {counts['runs']:,} runs, {counts['missed']:,} times missed;"
        " no double run, burst or stall"
    )


@pytest.mark.parametrize(
    ("correction_ms", "finding"), [(0, "a double run"), (100 * 365 * DAY, "a stall|no catching up")]
)
def test_the_trial_fails_if_every_step_back_or_none_is_a_correction(
    tmp_path, monkeypatch, correction_ms, finding
):
    monkeypatch.setattr(due_times, "CORRECTION_MS", correction_ms)

    with pytest.raises(AssertionError, match=finding):
        simulate(tmp_path / "data", monkeypatch, "UTC", NEW_YEAR, NEW_YEAR + size(25, 90) * DAY)


def test_the_trial_fails_if_missed_times_leave_no_trace(tmp_path, monkeypatch):
    monkeypatch.setattr(RunQueue, "record_unstarted", lambda *_: None)

    with pytest.raises(AssertionError, match="missed"):
        simulate(tmp_path / "data", monkeypatch, "UTC", NEW_YEAR, NEW_YEAR + size(4, 90) * DAY)
