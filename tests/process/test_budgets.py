"""The memory and write budgets, with 100 tasks stored."""

import shutil
import time

import pytest

from tests.support import measures, quick_hour


@pytest.fixture
def budgets(box):
    measures.compile_package()
    measures.add_tasks(box, 100)
    return measures.budgets()


@pytest.mark.parametrize(("shell", "name"), [("busybox", "ash"), ("bash", "bash")])
def test_dozing_is_small_quiet_and_writes_nothing(box, budgets, shell, name):
    server = box.serve("--doze-shell", shutil.which(shell), doze_after=0)
    measures.await_doze(server)
    before = measures.wakeups(server.pid), measures.file_stamps(box.data)

    time.sleep(2)

    resident, private = server.memory()
    assert resident <= budgets["memory"][f"dozing_rss_{name}"]
    assert private <= budgets["memory"]["dozing_private"]
    assert 0 < measures.handover_bytes(server.pid) <= budgets["memory"]["handover"]
    assert (measures.wakeups(server.pid), measures.file_stamps(box.data)) == before


def test_waking_and_reading_write_nothing(box, budgets):
    server = box.serve(doze_after=0)
    api = server.api()
    measures.await_doze(server)
    before = measures.file_stamps(box.data)

    for path in ("/tasks", "/task-overview", "/runs", "/api/v3/status", "/api/v1/tasks"):
        assert api.get(path).status == 200
        measures.await_doze(server)

    assert measures.file_stamps(box.data) == before


def test_the_console_stays_small_and_flat_through_50_000_requests(box, budgets):
    server = box.serve()
    api = server.api()
    measures.load_console(api)
    above_bare = server.memory()[0] - measures.bare_interpreter_bytes()

    measures.repeat_request(api, "/tasks", 5_000)
    early = server.memory()[0]
    measures.repeat_request(api, "/tasks", 45_000)

    assert above_bare < budgets["memory"]["console_rss_above_bare_interpreter"]
    assert server.memory()[0] <= min(budgets["memory"]["awake_rss_after_load"], early + 256 * 1024)


def test_a_server_is_small_while_it_runs_a_scheduled_job(box, budgets):
    assert measures.running_bytes(box) <= budgets["memory"]["rss_running_a_job"]


def test_an_hour_of_routine_runs_writes_little_to_the_data_disk(box):
    measures.compile_package()
    measures.fill_for_routine(box)
    limits = measures.budgets()["writes"]

    hour = quick_hour.total(quick_hour.measure(box, "--runtime", box.root / "runtime"))

    assert 0 < hour.written / 60 <= limits["bytes_per_run"]
    assert 1 <= hour.syncs / 60 <= limits["syncs_per_run"]
