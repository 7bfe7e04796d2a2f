"""A real server whose wall clock libfaketime steps. Nothing pokes it: it has to notice by itself."""

import glob
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from edgeconsole.tasks.runs import history
from edgeconsole.tasks.schedules import timetable
from tests.support.api import PRESENCE, task_body
from tests.support.waiting import wait_until
from tests.trials.sizes import FULL, size


class FakeClock:
    """In the quick form it stands still between steps, and waits are 100 times shorter."""

    def __init__(self, box):
        self._box, self._file, self.server_pids = box, box.root / "clock", []
        [library] = glob.glob("/usr/lib/*/faketime/libfaketime.so.1")
        box.env |= {
            "LD_PRELOAD": library,
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        self.set("2027-03-26T12:00+01:00")

    def serve(self, **options):
        """It dozes in bash, since a preloaded library cannot reach into a statically linked BusyBox."""
        server = self._box.serve("--doze-shell", shutil.which("bash"), **options)
        self.server_pids.append(server.pid)
        return server

    def set(self, text):
        wanted, draft = datetime.fromisoformat(text), self._file.with_name("next-clock")
        draft.write_text(
            size(f"{wanted.astimezone(UTC):%F %T} x100", f"{wanted.timestamp() - time.time():+.3f}")
        )
        draft.replace(self._file)


@pytest.fixture
def clock(box):
    made = FakeClock(box)
    yield made
    # libfaketime cleans up at exit, and so never in a process that execs.
    for pid in made.server_pids:
        for name in ("faketime_shm", "sem.faketime_sem"):
            Path(f"/dev/shm/{name}_{pid}").unlink(missing_ok=True)


def ms(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def next_unclaimed_ms(store):
    """From what the server has stored and noted. This process has the true clock, so it must not read it."""
    with store.read():
        return timetable.earliest_unclaimed(store, ms("2030-01-01T00:00+00:00"))[0]


@pytest.mark.parametrize("state", ["awake", "dozing"])
def test_each_step_is_noticed_and_causes_the_right_runs(box, clock, state):
    ledger, delays = box.root / "ledger", []
    for name, flags in (("skips", []), ("catches-up", ["--catch-up"])):
        schedule = ["--cron", "30 2 * * *", "--tz", "Europe/Berlin", *flags]
        box.cli("task", "add", name, *schedule, "--shell", f"echo {name} >> {ledger}")
    server = clock.serve(console=False, doze_after=0 if state == "dozing" else "never")

    def step(reading, next_due, runs):
        wait_until(lambda: server.is_dozing() == (state == "dozing"))
        clock.set(reading)
        began = time.monotonic()
        with box.store() as store:
            wait_until(lambda: next_unclaimed_ms(store) == ms(next_due), 120)
            delays.append(time.monotonic() - began)
            wait_until(lambda: not history.live(store))
            entries = history.latest(store, "default", None, 100)
        names = ledger.read_text().split()
        assert (names.count("skips"), names.count("catches-up")) == runs
        return [(run.task_id, run.attempt.error, *run.due_times) for run in entries if run.status == "missed"]

    step("2027-03-27T02:30+01:00", "2027-03-28T03:00+02:00", (1, 1))
    for reading, seconds in size(
        [("2027-03-27T02:29:30+01:00", 0.7), ("2027-03-27T02:30+01:00", 0.7)],
        [("2027-03-27T02:29+01:00", 120)],
    ):
        clock.set(reading)
        time.sleep(seconds)
    step("2027-03-28T03:00+02:00", "2027-03-29T02:30+02:00", (2, 2))
    step("1970-01-10T12:00+01:00", "1970-01-11T02:30+01:00", (2, 2))
    assert step("2027-03-28T03:05+02:00", "2027-03-29T02:30+02:00", (2, 2)) == []
    missed = step("2028-12-28T12:00+01:00", "2028-12-29T02:30+01:00", (2, 3))

    assert missed == [
        ("skips", "clock_step", 641, ms("2027-03-29T02:30+02:00"), ms("2028-12-28T02:30+01:00"))
    ]
    assert "staying in memory" not in server.log()
    noticed = f", each noticed within {max(delays):.1f} s" if FULL else ""
    print(f"\nlibfaketime, {state}: {len(delays) + 1} steps{noticed}; no double run, burst or stall")


def test_leases_and_proofs_keep_their_true_lifetimes(box, clock):
    api = clock.serve(doze_after=0).api()
    for name in ("a", "b"):
        api.create_task(name)
    body = task_body("echo new", expectedRevision=1)
    lease, other_lease = api.open_task("a"), api.open_task("b")
    challenge = api.put("/tasks/a", body, lease)
    proofs = [{PRESENCE: api.proof_of(api.post("/tasks/a/authoring"))} for _ in range(2)]
    began = time.monotonic()

    clock.set("2028-12-28T12:00+01:00")
    box.cli("approve", challenge["approvalCode"], "--yes")
    assert api.put("/tasks/a", body, lease | {PRESENCE: challenge["ticket"]}).status == 200

    clock.set("2025-06-01T12:00+02:00")
    another = task_body("echo new", expectedRevision=1)
    requests = {
        115: (lambda: api.post("/tasks/a/authoring", None, proofs[0]), (200, None)),
        121: (lambda: api.post("/tasks/a/authoring", None, proofs[1]), (401, "local_presence_rejected")),
        595: (lambda: api.put("/tasks/b", another, other_lease), (428, "local_presence_required")),
        601: (lambda: api.put("/tasks/b", another, other_lease), (409, "task_authoring_lease_rejected")),
    }
    for age in size([115, 595], requests):
        time.sleep(size(0, max(0, began + age - time.monotonic())))
        request, answer = requests[age]
        assert request().refusal == answer, age
    ends = "; a proof lasted 115 s and not 121, a lease 595 s and not 601" if FULL else ""
    print(f"\nlibfaketime, leases and proofs: they outlived steps of 21 and 43 months{ends}")
