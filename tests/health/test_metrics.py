import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from edgeconsole import clock
from edgeconsole.authority import credentials
from edgeconsole.authority.access import local_owner
from edgeconsole.orders import devices
from edgeconsole.tasks.runs import control
from tests.support import sample
from tests.support.api import Api


def scrape(api):
    reply = api.get("/metrics")
    assert reply.status == 200 and reply.headers["content-type"].startswith("text/plain; version=0.0.4")
    return {
        (each.name.removeprefix("edgeconsole_"), *each.labels.values()): each.value
        for family in text_string_to_metric_families(reply.content.decode())
        for each in family.samples
    }


def test_each_tasks_last_result_and_the_waiting_orders_are_given(box):
    with box.store() as store:
        for task_id in ("good", "bad:1", "new"):
            sample.add_task(store, task_id, fields={"enabled": task_id != "new"})
        sample.record_run(store, "good", 1)
        sample.record_run(store, "good", 0, 2250)
        sample.record_run(store, "bad:1", 3, 0)
        control.cancel(store, sample.OWNER, control.start(store, sample.OWNER, "good").id)
        device_id = devices.add(store, sample.OWNER, "phone")[0]
        purchase_ids = [sample.waiting_order(store, device_id) for _ in range(3)]
        sample.authorize(store, purchase_ids[0])

    found = scrape(box.serve().api("viewer"))

    for task_id in ("good", "bad:1"):
        ended = found.pop(("task_last_run_timestamp_seconds", "default", task_id))
        assert ended == pytest.approx(time.time(), abs=3600)
    assert found == {
        ("task_enabled", "default", "good"): 1,
        ("task_enabled", "default", "bad:1"): 1,
        ("task_enabled", "default", "new"): 0,
        ("task_last_run_success", "default", "good"): 1,
        ("task_last_run_success", "default", "bad:1"): 0,
        ("task_last_run_duration_seconds", "default", "good"): 2.25,
        ("task_last_run_duration_seconds", "default", "bad:1"): 0,
        ("concerns",): 0,
        ("orders_waiting",): 2,
    }


def test_a_token_sees_just_the_projects_whose_tasks_it_may_read(box, server):
    with box.store() as store:
        for project in ("default", "lab", "shop", "hidden"):
            sample.add_task(store, "t", project=project)
        api = server.api("viewer", "ana", "lab")
        credentials.set_role(store, local_owner("shop"), "ana", "operator")
        credentials.set_role(store, local_owner("hidden"), "ana", "reviewer")

    assert list(scrape(api)) == [("task_enabled", "lab", "t"), ("task_enabled", "shop", "t"), ("concerns",)]
    assert server.api("reviewer").get("/metrics").refusal == (403, "forbidden")
    assert Api(server, None).get("/metrics").refusal == (401, "authentication_required")


def test_a_concern_whose_start_is_not_known_counts_as_old(box, server, monkeypatch):
    api, later_ms = server.api(), clock.now_ms() + 86_400_000
    monkeypatch.setattr(clock, "now_ms", lambda: later_ms)
    box.token("viewer")

    assert scrape(api)["concern_since_timestamp_seconds", "clock_behind", "", ""] == 0
