"""Requests that are as large as their limits allow."""

import random
from pathlib import Path

from edgeconsole.orders import evidence, sheets
from edgeconsole.scripts import approved, folder
from edgeconsole.tasks import batches
from tests.orders.actors import PNG, Deal, new_id
from tests.support.api import LEASE


def sheet(tour, name):
    rows = [f"{name} {number},blue,2,USD,12.50,{name}-{number}\n" for number in range(sheets.MAX_ROWS)]
    body = {"csv": "title,sku,quantity,currency,budget,reference\n" + "".join(rows)}
    # Each user may file only so many in a day.
    filer = tour.site.admin(user=name)
    filer.post("/import/preview", body)
    filer.post("/import", body)


def screenshot(tour, name):
    deal = Deal(tour.admin, tour.robot).reach("RUNNING")
    deal.on_execution("evidence", (PNG + name.encode()).ljust(evidence.MAX_BYTES, b"\0"))
    deal.on_execution("finish", {"outcome": "FAILED"})


def batch(tour, name):
    tasks = {f"job-{number:05}": 1 for number in range(batches.MAX_TASKS)}
    for action in ("pause", "resume"):
        tour.proven("POST", "/task-batches", {"action": action, "tasks": tasks})


def script(tour, name):
    numbers = random.Random(name)
    lines = [
        f"total = add(total, {numbers.getrandbits(40):020})\n" for _ in range(approved.MAX_OPENED_BYTES // 42)
    ]
    Path(folder.scripts_of(str(tour.server.box.data), "default"), f"{name}.py").write_text("".join(lines))
    lease = tour.proven("POST", f"/scripts/authoring?name={name}.py")["lease"]
    changes = [{"start": line, "end": line + 1, "lines": ["pass"]} for line in (10, 10_000, 20_000)]
    body = {"name": f"{name}.py", "changes": changes, "mutationId": new_id()}
    tour.proven("PUT", "/scripts", body, {LEASE: lease})


def log(tour, name):
    tour.create_task(name, "yes a line of ordinary length, as scripts print | head -c 1048576")
    run = tour.finished(tour.start(name)["runId"])
    tour.get(f"/runs/{run['id']}/attempts/{run['latestAttempt']['id']}/log/matches?text=nothing")


# The sheet is last, or the device would be given its purchases.
WALKS = {
    "Uploading a screenshot of 1 MiB": screenshot,
    "Pausing and resuming 1,000 tasks": batch,
    "Opening and saving a script of 1 MiB": script,
    "Writing and searching a log of 1 MiB": log,
    "Previewing and filing a sheet of 500 purchases": sheet,
}
