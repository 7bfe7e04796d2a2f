"""Full and read-only disks: a change is refused by name, jobs and reads go on, and all is well afterwards."""

import itertools
import re
from contextlib import closing

import pytest

from edgeconsole.tasks.runs import control, history, noted
from edgeconsole.tasks.schedules import trigger_specs
from tests.alerts.receiver import Receiver
from tests.support import sample
from tests.support.api import PRESENCE, task_body
from tests.support.waiting import wait_until
from tests.trials.disk_mounts import fake_uptime, in_own_mounts
from tests.trials.disk_work import CAUSE, Site, error_of
from tests.trials.sizes import FULL, size
from tests.trials.soundness import check_database

HARMS = ["full", "crammed", "read-only"]
LAYOUTS = {True: "data and runtime apart", False: "data and runtime together"}


def check_sound(site):
    site.settle()
    with site.box.store() as store:
        check_database(store)


def check_refusals(site):
    before, writes = site.state(), site.writes()
    for name, write in writes.items():
        error = write()
        assert error and CAUSE.search(error), f"{name}: {error}"
        assert site.state() == before, name
    return len(writes)


@pytest.mark.parametrize(
    ("harm", "is_split"),
    size([("crammed", True), ("read-only", False)], list(itertools.product(HARMS, LAYOUTS))),
)
@in_own_mounts
def test_a_data_disk_that_takes_no_writes(tmp_path, harm, is_split):
    with Site(tmp_path, is_split) as site:
        site.serve()
        site.populate()
        # Linux makes no mount read-only while a file on it is open for writing.
        wait_until(site.server.is_dozing)

        with site.data_disk.harmed(harm):
            site.check_reads()
            site.server.stop()
            site.serve("never")
            reads, writes = site.check_reads(), check_refusals(site)

        for name, write in site.writes().items():
            assert write() is None, name
        check_sound(site)
    print(f"\n{harm} disk, {LAYOUTS[is_split]}: {writes} writes refused by name, {reads} reads went on")


@pytest.mark.parametrize("is_split", size([True], LAYOUTS))
@in_own_mounts
def test_a_disk_that_fills_up_at_any_point_of_a_write(tmp_path, is_split):
    refusals = 0
    with Site(tmp_path, is_split) as site:
        site.serve("never")
        site.populate()
        for name, write in site.writes().items():
            for spare_blocks in range(0, 200, size(3, 1)):
                before = site.state()
                with site.data_disk.harmed("full", spare_blocks):
                    error = write()
                if error is None:
                    break
                assert CAUSE.search(error), f"{name}: {error}"
                # A take-over first stores its tasks, disabled, as a step of its own.
                compared = slice(name == "import crontab", None)
                assert site.state()[compared] == before[compared], f"{name}, {spare_blocks} blocks free"
                refusals += 1
            assert error is None and spare_blocks, name
            check_sound(site)
    print(f"\nfilling disk, {LAYOUTS[is_split]}: {refusals} writes ran out of room, and none was half done")


def add_jobs(site, ledger):
    """Each writes its name and its run's id there."""
    ledger.touch()
    record = f"echo $EDGECONSOLE_TASK_ID $EDGECONSOLE_RUN_ID >> {ledger}"
    with site.box.store() as store:
        sample.add_task(store, "tick", record, triggers=[trigger_specs.cron("* * * * * *", "UTC", "skip")])
        sample.add_task(store, "listener", record, triggers=[trigger_specs.on_event("wan.up")])
        sample.add_task(store, "job", record)
        sample.add_task(store, "fails", f"{record}; exit 3")
        sample.add_task(store, "cleanup", f"{record}; rm -rf {site.data_disk.path}/ballast")
    return lambda name: [line.split()[1] for line in ledger.read_text().splitlines() if line.startswith(name)]


@pytest.mark.parametrize(
    ("harm", "is_split"),
    size([("crammed", False), ("read-only", True)], list(itertools.product(HARMS, LAYOUTS))),
)
@in_own_mounts
def test_jobs_and_alerts_go_on_and_their_history_arrives_afterwards(tmp_path, harm, is_split):
    with Site(tmp_path, is_split) as site, closing(Receiver()) as receiver:
        runs_of = add_jobs(site, tmp_path / "ledger")
        assert site.command("notify", "add", "webhook", given=receiver.url) is None
        site.serve()
        wait_until(lambda: runs_of("tick"))
        site.server.stop()
        ticks = len(runs_of("tick"))

        def was_told(pattern):
            return any(re.search(pattern, message.body.decode()) for message in receiver.messages)

        with site.data_disk.harmed(harm):
            site.serve()
            assert site.api.start("job").status == 202
            for words in ("task run job --wait", "emit wan.up", "task run fails"):
                assert site.command(*words.split()) is None, words
            wait_until(lambda: len(runs_of("tick")) > ticks + 1 and was_told("fails") and was_told(CAUSE))
            assert [len(runs_of(name)) for name in ("job", "listener", "fails")] == [2, 1, 1]
            assert "database" in site.concerns()
            checked = site.box.cli("doctor", check=False)
            assert checked.returncode == 1 and CAUSE.search(checked.stdout), checked.stdout
            assert site.command("task", "run", "cleanup", "--wait") is None
            assert not (site.data_disk.path / "ballast").exists()

        # Only the quick form has a change to hurry the server's next try.
        assert FULL or site.command("task", "disable", "cleanup") is None
        executed = {run_id for name in ("job", "listener", "fails", "cleanup") for run_id in runs_of(name)}
        executed |= set(runs_of("tick")[-5:])
        with site.box.store() as store:
            wait_until(lambda: noted.stored_among(store, list(executed)) == executed, 60)
            starts = store.value("SELECT count(*) FROM audit WHERE action IN ('run.start', 'event.emit')")
            check_database(store)
        assert starts == 5 and len(runs_of("tick")) == len(set(runs_of("tick")))
        wait_until(lambda: not site.concerns() & {"database", "claims", "runtime"}, 60)
    print(f"\n{harm} disk, {LAYOUTS[is_split]}: jobs ran, alerts left, and the history arrived afterwards")


@pytest.mark.parametrize("harm", size(["read-only"], HARMS))
@in_own_mounts
def test_just_after_a_boot_a_schedule_runs_only_if_its_claim_is_durable(tmp_path, harm):
    with Site(tmp_path, True) as site:
        runs_of = add_jobs(site, tmp_path / "ledger")
        site.serve()
        wait_until(lambda: runs_of("tick"))
        site.server.stop()
        ticks = len(runs_of("tick"))
        fake_uptime(tmp_path / "uptime", 599)

        with site.data_disk.harmed(harm), site.box.store() as store:
            site.serve()
            # The claims file already has its room, so only a read-only disk refuses a claim.
            if harm == "read-only":
                wait_until(lambda: history.latest(store, "default", "tick", 1)[0].attempt.error == "no_claim")
                assert site.command("task", "run", "job", "--wait") is None
                assert "claims" in site.concerns()
                assert (len(runs_of("tick")), len(runs_of("job"))) == (ticks, 1)
                fake_uptime(tmp_path / "uptime", 600)
            wait_until(lambda: len(runs_of("tick")) > ticks)


@in_own_mounts
def test_a_run_that_waits_on_a_read_only_disk_is_not_started_at_every_boot(tmp_path):
    with Site(tmp_path, True) as site:
        runs_of = add_jobs(site, tmp_path / "ledger")
        site.serve()
        site.server.stop()
        with site.box.store() as store:
            control.start(store, sample.OWNER, "job")
        fake_uptime(tmp_path / "uptime", 30)

        with site.data_disk.harmed("read-only"):
            for _ in range(2):
                site.serve()
                site.settle()
                site.server.stop()
                (tmp_path / "ram/run/notes").unlink()

        assert len(runs_of("job")) <= 1


@in_own_mounts
def test_a_damaged_database_stops_no_schedule_and_revives_no_disabled_one(tmp_path):
    with Site(tmp_path, True) as site:
        runs_of = add_jobs(site, tmp_path / "ledger")
        assert site.command("task", "edit", "job", "--cron", "* * * * * *") is None
        assert site.command("task", "disable", "job") is None
        (site.box.data / "edgeconsole.db").write_bytes(b"noise" * 1000)

        site.serve()

        wait_until(lambda: len(runs_of("tick")) > 1)
        assert runs_of("job") == [] and "database" in site.concerns()


@pytest.mark.parametrize("harm", size(["crammed", "read-only"], HARMS))
@in_own_mounts
def test_a_runtime_disk_that_takes_no_writes_stops_no_run(tmp_path, harm):
    with Site(tmp_path, True) as site:
        site.serve()
        site.populate()
        with site.box.store() as store:
            sample.add_task(store, "loud", "head -c 3000000 /dev/zero")
        wait_until(site.server.is_dozing)
        api = site.api

        with site.runtime_disk.harmed(harm):
            site.check_reads()
            error = error_of(api.put("/tasks/new", task_body()))
            assert error and CAUSE.search(error), error
            site.server.stop()
            site.serve()
            wait_until(site.server.is_dozing)
            assert site.command("task", "run", "loud", "--wait") is None
            run = api.finished(api.start("loud")["runId"])
            assert (run["status"], "\0" * 20_000 in api.output(run)) == ("succeeded", False)
            assert run["latestAttempt"]["outputLost"] and {"runtime", "output_lost"} <= site.concerns()
            # A full disk still has room for the empty file that the notes are once they are stored.
            assert harm == "full" or list(site.spare_disk.path.glob("*/notes"))

        assert api.output(api.finished(api.start("job")["runId"])) == "hello\n"
        wait_until(lambda: not list(site.spare_disk.path.glob("*/notes")))
        body = task_body()
        challenge = api.put("/tasks/new", body)
        with site.runtime_disk.harmed(harm):
            assert CAUSE.search(site.command("approve", challenge["approvalCode"], "--yes"))
        assert site.command("approve", challenge["approvalCode"], "--yes") is None
        assert api.put("/tasks/new", body, {PRESENCE: challenge["ticket"]}).status == 201
    print(f"\n{harm} runtime disk: runs and reads went on; proofs and approvals were refused by name")


@pytest.mark.parametrize("harm", HARMS)
@in_own_mounts
def test_a_first_start_names_the_cause_and_leaves_nothing_in_the_way(tmp_path, harm):
    with Site(tmp_path, False) as site:
        site.box.data = site.box.env["EDGECONSOLE_DATA"] = str(tmp_path / "flash/new")
        with site.data_disk.harmed(harm):
            refused = site.box.cli("serve", check=False)
        assert refused.returncode == 1 and CAUSE.search(refused.stderr), refused
        assert site.box.data in refused.stderr

        site.serve()
        assert site.server.api().get("/tasks").status == 200
