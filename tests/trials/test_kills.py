"""`kill -9` of the server and of commands, while both are busy."""

import random
import subprocess
import time

import pytest

from edgeconsole.tasks.runs import history
from tests.support.waiting import wait_until
from tests.trials.kill_load import Load, is_writing
from tests.trials.sizes import size
from tests.trials.soundness import check_database


@pytest.fixture
def load(box):
    made = Load(box)
    yield made
    made.finish()


def serve_and_check(box, load, *, thoroughly=True):
    """The server is the first to open the folder, as it is after a crash."""
    server = box.serve()
    with box.store() as store:
        load.check(store)
        if thoroughly:
            check_database(store)
    load.open(server)
    return server


def kill_while_starting(box, chance):
    with subprocess.Popen([*box.command, "serve"], env=box.env, stdout=subprocess.PIPE) as starting:
        starting.stdout.readline()
        time.sleep(chance.uniform(0, 0.15))
        starting.kill()


def await_replies(load, count):
    """By work and not by time, or a slow machine would be killed before it had done anything."""
    wanted = load.api.counts["replies"] + count
    wait_until(lambda: load.faults or load.api.counts["replies"] >= wanted, 120, pause=0.002)


def await_write(box):
    """Chance alone would seldom hit a transaction."""
    deadline = time.monotonic() + 1
    while not is_writing(box) and time.monotonic() < deadline:
        time.sleep(0.0002)


def test_no_promise_is_broken_and_nothing_happens_twice(box, load):
    chance, kills, inside_a_write = random.Random(9), size(8, 1000), 0
    load.start()
    for number in range(kills):
        server = serve_and_check(box, load, thoroughly=number % 10 == 0)
        await_replies(load, chance.randrange(40))
        time.sleep(chance.uniform(0, 0.02))
        if number % 2:
            await_write(box)
        load.api.is_open.clear()
        server.kill()
        if chance.random() < 0.4:
            load.kill_command()
        inside_a_write += is_writing(box)
        load.check_plan(str(box.data / "plan"))
        if number % 8 == 1:
            kill_while_starting(box, chance)

    server = serve_and_check(box, load)
    wait_until(lambda: load.faults or (load.revision > 1 and load.go_aheads and load.cli_names), 120)
    load.finish()
    with box.store() as store:
        wait_until(lambda: not history.live(store))
        assert server.stop() == 0
        load.check(store)
        check_database(store)
    executed, unknown = load.executed(), load.check_ticks()
    ends = [load.seen_runs[run_id].attempt for run_id in load.run_ids if run_id not in executed]
    assert {attempt.error for attempt in ends} <= {"interrupted"}, "a run was dropped without saying so"
    counts = load.api.counts
    print(
        f"\nkill -9: {kills:,} kills of the server ({inside_a_write} with a write open),"
        f" {len(range(1, kills, 8))} more as it started, {counts['killed commands']} of commands;"
        f" {counts['replies']:,} replies, {load.revision - 1:,} edits, {len(load.cli_names):,} commands,"
        f" {len(executed):,} runs and {len(load.go_aheads):,} go-aheads; none lost, none twice;"
        f" {unknown} due times shown as unknown"
    )


def test_the_trial_notices_a_database_or_a_plan_that_forgets(box, load):
    before = {path: path.read_bytes() for path in (box.data / "edgeconsole.db", box.data / "plan")}
    server = serve_and_check(box, load)
    load.start()
    wait_until(lambda: load.faults or load.revision > 1, 120)
    load.finish()
    server.stop()

    for path, content in before.items():
        path.write_bytes(content)

    with pytest.raises(AssertionError, match="the plan is stale"):
        load.check_plan(str(box.data / "plan"))
    with box.store() as store, pytest.raises(AssertionError, match="an edit was lost"):
        load.check(store)
