"""After long use, the server's memory, its descriptors and its files have stopped growing."""

import http.client
import itertools
import json
import os
from contextlib import closing, suppress
from pathlib import Path

import apsw
import pytest

from edgeconsole.authority import access, audit, idempotency
from edgeconsole.errors import Conflict
from edgeconsole.process.alone import OpenDatabase
from edgeconsole.runner.children import Children
from edgeconsole.runner.steps import Outcome
from edgeconsole.tasks.runs import control
from tests.support.api import start_body, task_body
from tests.support.rig import Rig
from tests.support.waiting import wait_until
from tests.trials.scene import ROUTES, Request, Scene, secret_body
from tests.trials.sizes import FULL, size

KIB = 1024
FILES = ("notes", "claims", "plan", "edgeconsole.db")
TASKS = "/api/v3/projects/default/tasks"


def keep_alive(server):
    return closing(http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=60))


def status_of(link, request):
    link.request(*request)
    reply = link.getresponse()
    reply.read()
    return reply.status


def settled_descriptors(server):
    """Once our own closed connections are gone from it, which leaves the listener."""

    def count():
        with suppress(FileNotFoundError):
            names = [str(path.readlink()) for path in Path(f"/proc/{server.pid}/fd").iterdir()]
            return sum(name.startswith("socket:") for name in names) == 1 and len(names)

    return wait_until(count)


def test_memory_and_descriptors_level_off_under_requests(server):
    scene, total = Scene(server), size(5000, 200_000)
    owner = scene.owner
    reads = [scene.request(route) for route in ROUTES if route.method == "GET"]
    edits = itertools.count(1)

    def requests():
        """Ids and searches are new each time, so that a cache without a bound would show."""
        for number in itertools.count():
            yield from ((request.with_token(owner.token), 200) for request in reads)
            yield Request("GET", "/app.js", None, {"accept-encoding": "gzip"}), 200
            yield Request("GET", f"/page-{number}", None, {"host": f"10.0.0.1:{number}"}), 404
            yield Request("GET", TASKS, None, {}).with_token(f"ql3c_{number}_a"), 401
            yield Request("GET", f"{TASKS}/absent-{number}", None, {}).with_token(owner.token), 404
            path = f"/api/v1/device/executions/{scene.deal.execution_id}/heartbeat"
            yield Request("POST", path, None, {}).signed(scene.robot.id, scene.robot.key), 200
            schedule = {"expression": f"{number % 60} {number % 23} * * *", "timezone": f"<A{number:02}>1"}
            headers = {"content-type": "application/json"}
            preview = Request("POST", "/api/v3/schedule-preview", json.dumps(schedule).encode(), headers)
            yield preview.with_token(owner.token), 200

    def serve(count):
        for _ in range(count // 250):
            with keep_alive(server) as link:
                for request, status in itertools.islice(stream, 250):
                    assert status_of(link, request) == status, request
            body = task_body(expectedRevision=next(edits))
            assert owner.proven("PUT", "/tasks/edited", body, owner.open_task("edited")).status == 200
        return settled_descriptors(server), server.memory()[1]

    owner.create_task("edited")
    stream = requests()
    (descriptors, private), (last_descriptors, last_private) = serve(total // 2), serve(total // 2)

    assert last_descriptors == descriptors
    # Each edit adds a record of some 300 bytes, until the plan is written afresh.
    plan_bytes = (server.box.data / "plan").stat().st_size
    assert plan_bytes <= 40 * KIB
    assert last_private - private <= 256 * KIB
    print(
        f"\nsoak, {total:,} requests: in the second half, private memory {private // KIB:,} to"
        f" {last_private // KIB:,} KiB, descriptors {descriptors} to {last_descriptors};"
        f" plan {plan_bytes:,} bytes"
    )


def fill_what_is_kept_by_count(box):
    """The quick size is too short to reach these two limits by itself."""
    with box.store() as store, store.write():
        for _ in range(audit.ENTRIES_KEPT):
            audit.record(store, access.local_owner(), "run.start", "prints", "a" * 70)
        for number in range(idempotency.RECORDS_KEPT):
            key = idempotency.IdempotencyKey("start default", f"{number:36}", None, Conflict("reused", ""))
            idempotency.once(store, key, lambda: "a" * 560)


def test_memory_descriptors_and_files_level_off_under_runs(box, server, api):
    total = size(400, 20_000)
    assert api.proven("PUT", "/secrets", secret_body("shop/KEY", "a long value")).status == 201
    secret = {"name": "KEY", "kind": "secret", "secretRef": api.get("/secrets")["secrets"][0]["latestRef"]}
    tasks = [
        api.create_task("prints", 'echo "$KEY"; seq 300', config={"environment": [secret]}),
        api.create_task("fails", "read -r line; exit 3", config={"stdin": "a line\n"}),
    ]
    if not FULL:
        fill_what_is_kept_by_count(box)

    def run(count):
        for _ in range(count // 20):
            started = [api.post(f"/tasks/{task['taskId']}/runs", start_body(task)) for task in tasks * 10]
            assert [api.finished(reply["runId"])["status"] for reply in started[-2:]] == [
                "succeeded",
                "failed",
            ]
        files = [path for path in box.data.rglob("*") if path.is_file()]
        return {
            "descriptors": settled_descriptors(server),
            "files": len(files),
            "rows": sum(map(len, box.contents(without=()).values())),
            "KiB stored": sum(path.stat().st_size for path in files) // KIB,
            "KiB private": server.memory()[1] // KIB,
        }

    # The audit log is full after 10,000 starts.
    before, after = run(total * 3 // 5), run(total * 2 // 5)

    allowed = {"KiB stored": before["KiB stored"] // 50, "KiB private": 256}
    assert not [name for name in before if after[name] - before[name] > allowed.get(name, 0)], (before, after)
    assert Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text() == ""
    changes = ", ".join(f"{name} {before[name]:,} to {after[name]:,}" for name in before)
    print(f"\nsoak, {total:,} runs: in the last two fifths, {changes}")


@pytest.mark.parametrize("is_database_held", [False, True])
def test_the_notes_level_off_under_routine_runs(tmp_path, monkeypatch, is_database_held):
    """In this process, on a clock that jumps from one due time to the next, and with no real commands."""
    total, sizes = size(4400, 40_000), []
    monkeypatch.setattr(Children, "launch", lambda *_: Outcome(rig.now_ms, exit_code=0))
    monkeypatch.setattr(os, "fdatasync", int)
    with (
        closing(Rig(tmp_path, monkeypatch)) as rig,
        closing(apsw.Connection(rig.store.folder.database)) as db,
    ):
        rig.save("watchdog", cron="* * * * *")
        rig.settle()
        rig.store.db.set_busy_timeout(0)
        db.execute("BEGIN EXCLUSIVE" if is_database_held else "BEGIN")
        for _ in range(total):
            rig.now_ms += 60_000
            rig.runner.advance(OpenDatabase(rig.store))
            stored = [(tmp_path / "data" / name).stat().st_size for name in FILES]
            sizes.append((len(rig.runner.notes.pending), *stored))
        db.execute("ROLLBACK")
        assert rig.runs("watchdog")[-1].created_at_ms == rig.now_ms

    before, after = (list(map(max, *half)) for half in (sizes[: total // 2], sizes[total // 2 :]))
    assert all(late <= early * 1.2 for early, late in zip(before, after, strict=True)), (before, after)
    figures = ", ".join(f"{name} {size:,} bytes" for name, size in zip(FILES, after[1:], strict=True))
    state = "held" if is_database_held else "free"
    print(f"\nsoak, {total:,} routine runs, database {state}: at most {after[0]} notes, {figures}")


def test_nothing_piles_up_from_one_doze_to_the_next(box):
    total = size(16, 2000)
    box.cli("task", "add", "job", "--", "/bin/true")
    server = box.serve(doze_after=0)
    api, process = server.api(), Path(f"/proc/{server.pid}")
    listing = Request("GET", TASKS, None, {}).with_token(api.token)

    def wake_by_run():
        with box.store() as store:
            run = control.start(store, access.local_owner(), "job")
            sql = "SELECT status = 'succeeded' FROM runs WHERE id = ?"
            wait_until(lambda: store.value(sql, run.id))

    def is_waiting():
        """In the shell, and past its start."""
        return server.is_dozing() and process.joinpath("stat").read_text().rpartition(") ")[2][0] == "S"

    def doze(count):
        for _ in range(count // 4):
            with keep_alive(server) as link:
                # The second request comes on a connection that was kept through a doze.
                for wake in (lambda: status_of(link, listing),) * 2 + (
                    wake_by_run,
                    lambda: api.get("/tasks").status,
                ):
                    wait_until(is_waiting, pause=0.005)
                    assert wake() in (200, None)
        return wait_until(measure)

    def measure():
        """A closed connection wakes it once more, so a figure counts only if it dozed throughout."""
        descriptors = settled_descriptors(server)
        with suppress(OSError, KeyError):
            sizes = [len(process.joinpath(name).read_bytes()) for name in ("environ", "cmdline")]
            found = is_waiting() and (len(server.descriptors()), sum(sizes), server.memory()[1] // KIB)
            return is_waiting() and found and found[0] == descriptors and found

    before, after = doze(total // 2), doze(total // 2)

    assert after[0] == before[0] and after[1] <= before[1] and after[2] <= before[2] + 32, (before, after)
    assert server.process.poll() is None and "edgeconsole:" not in server.log()
    print(
        f"\nsoak, {total:,} dozes: in the second half, private memory {before[2]} to {after[2]} KiB,"
        f" descriptors {before[0]} to {after[0]}, environment and arguments {before[1]} to {after[1]} bytes"
    )
