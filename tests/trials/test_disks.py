"""Full and read-only disks: a write is refused by name, reads go on, and all is well once the disk is."""

import itertools
import time

import pytest

from tests.support import sample
from tests.support.api import PRESENCE, task_body
from tests.support.waiting import wait_until
from tests.trials.disk_mounts import in_own_mounts
from tests.trials.disk_work import CAUSE, Site, error_of
from tests.trials.sizes import size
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


@pytest.mark.parametrize("harm", size(["read-only"], HARMS))
@in_own_mounts
def test_no_job_runs_unrecorded_and_schedules_resume_by_themselves(tmp_path, harm):
    ledger = tmp_path / "ledger"
    with Site(tmp_path, True) as site:
        site.command("task", "add", "tick", "--cron", "* * * * * *", "--shell", f"echo >> {ledger}")
        site.serve()
        wait_until(ledger.exists)
        site.server.stop()
        ledger.unlink()

        with site.data_disk.harmed(harm):
            site.serve()
            wait_until(lambda: CAUSE.search(site.server.log()))
            time.sleep(size(0, 40))
            assert not ledger.exists()

        wait_until(lambda: ledger.exists() and "can be written again" in site.server.log(), 60)
        assert site.server.log().count("no run can be started") == 1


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

        assert api.output(api.finished(api.start("job")["runId"])) == "hello\n"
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
