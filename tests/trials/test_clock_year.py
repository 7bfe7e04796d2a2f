"""The real scheduler and database on a simulated clock that is stepped at random, through daylight saving."""

import random
from collections import Counter, defaultdict
from contextlib import closing
from datetime import datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from edgeconsole.tasks.runs.lifecycle import Outcome

from edgeconsole import clock
from edgeconsole.authority.access import local_owner
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.runs import scheduler
from edgeconsole.tasks.schedules import timetable
from tests.support.rig import at, draft
from tests.trials import clock_oracle
from tests.trials.clock_oracle import DAY, HOUR, MINUTE, SCHEDULES, SECOND, Stretch
from tests.trials.sizes import size

# The zone as the scheduler gets it, and as the oracle does.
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

    def boot(self):
        self.scheduler = scheduler.Scheduler(self.store, is_first_start=True)
        self._is_booting = True

    def live_attempt(self, _store, run, _budget):
        """Stands in for a command, which ends at once."""
        self._runs[run.task_id].append(self.reading)
        self.counts["runs"] += 1
        outcome = Outcome(exit_code=0, finished_at_ms=self.reading)
        return SimpleNamespace(run=run, outcome=outcome, advance=lambda: None, next_deadline=lambda: None)

    def live(self, span, error=0):
        """Set the clock to be wrong by `error`, and let `span` pass. A sleeping server sees the step late."""
        start, self._runs = self.true + error, defaultdict(list)
        self.reading = start + (0 if self._is_booting else self.chance.randrange(55 * SECOND))
        self._is_booting = False
        self.scheduler.notice_change()
        while self.reading <= start + span:
            self.scheduler.advance()
            if self.scheduler.is_idle:
                self.reading = max(self.reading, self.scheduler.due_ms)
        self.stretches.append(Stretch(start, start + span, not error, self._runs))
        self.true += span

    def span(self, shortest, longest):
        """As likely to be seconds as hours."""
        return round(shortest * (longest / shortest) ** self.chance.random())

    def have_a_mishap(self, zone):
        chance, span = self.chance, self.span
        calm = span(5 * HOUR, size(1, 4) * DAY)
        if chance.random() < 0.5:
            # Just after a job has begun, as when it is the job that reboots the router.
            expression, after = chance.choice(list(SCHEDULES)[:-1]), self.true + calm
            due = clock_oracle.due_between(expression, zone, after, after + 2 * DAY)[0]
            calm = due + 3 * SECOND - self.true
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
            self.boot()
            self.counts["reboots"] += 1
        self.live(span(5 * SECOND, chance.choice([2 * MINUTE, 8 * HOUR])), error)
        self.counts["steps"] += 2


def changes_in_2027(zone):
    days = range(NEW_YEAR, NEW_YEAR + 365 * DAY, DAY)
    offsets = [datetime.fromtimestamp(day / 1000, zone).utcoffset() for day in days]
    return [day for day, offset, later in zip(days, offsets, offsets[1:], strict=False) if offset != later]


def simulate(folder, monkeypatch, name, start, end):
    zone = ZoneInfo(ZONES[name])
    with closing(Store(Folder(str(folder)))) as store:
        store.db.execute("PRAGMA synchronous = OFF")
        router = Router(store, start, random.Random(f"{name} {start}"))
        monkeypatch.setattr(clock, "now_ms", lambda: router.reading)
        monkeypatch.setattr("edgeconsole.runner.live_attempt.LiveAttempt", router.live_attempt)
        for task, (expression, catches_up) in TASKS.items():
            wanted = draft(task, cron=expression, zone=name, catch_up=catches_up)
            editing.save(store, local_owner(), task, wanted, None)
        router.boot()
        while router.true < end:
            router.have_a_mishap(zone)
        router.live(DAY)
    for task, (expression, catches_up) in TASKS.items():
        clock_oracle.check(task, expression, zone, catches_up, router.stretches)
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
        f" {counts['reboots']:,} reboots, {counts['runs']:,} runs; no double run, burst or stall"
    )


@pytest.mark.parametrize(
    ("correction_ms", "finding"), [(0, "a double run"), (100 * 365 * DAY, "a stall|no catching up")]
)
def test_the_trial_fails_if_every_step_back_or_none_is_a_correction(
    tmp_path, monkeypatch, correction_ms, finding
):
    monkeypatch.setattr(timetable, "CORRECTION_MS", correction_ms)

    with pytest.raises(AssertionError, match=finding):
        simulate(tmp_path / "data", monkeypatch, "UTC", NEW_YEAR, NEW_YEAR + size(15, 90) * DAY)
