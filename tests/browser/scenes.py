"""Made-up tasks and purchases, written to a data folder by the product's own functions."""

import hashlib
import struct
import uuid
import zlib

from edgeconsole import clock
from edgeconsole.authority.access import local_owner
from edgeconsole.cron import schedule
from edgeconsole.orders import delivery, devices, inputs, proposals, purchases, views, work
from edgeconsole.runner import steps
from edgeconsole.runner.records import Results
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.runs import history, results
from edgeconsole.tasks.schedules import jobs, trigger_specs

OWNER = local_owner()
HOUR_MS = 3_600_000
MARKUP = """"'></a><img id=injected src=x onerror=alert(1)>{0}$&"""


def shell(script, **config):
    return {"command": {"kind": "shell", "command": script}} | config


def save_task(store, task_id, name, config=None, *, cron=None, zone="local", kind="command", **fields):
    """Create the task, or replace it. Without `cron`, its triggers stay."""
    spec = Spec("qinglong/command@v1", config or shell("true"))
    definition = Definition(name=name, kind=kind, spec=spec, **{"labels": {}, "enabled": True} | fields)
    triggers = cron and [trigger_specs.TriggerEntry(f"{task_id}-time", trigger_specs.cron(cron, zone), True)]
    stored = editing.find(store, "default", task_id)
    draft = editing.Document(definition, triggers)
    return editing.save(store, OWNER, task_id, draft, stored and stored.summary.revision)


def add_history(store, task, exit_codes, cron="0 * * * *", every_ms=HOUR_MS):
    """Runs at the last few due times, oldest first."""
    at_ms = clock.now_ms() - len(exit_codes) * every_ms - 10_000
    job = jobs.of_task(store, "default", task.task_id)
    fared = Results(job.created_at_ms)
    with store.write():
        for age, exit_code in zip(range(len(exit_codes), 0, -1), exit_codes, strict=True):
            at_ms = schedule.next_due(cron, "UTC", at_ms)
            run = steps.new_run(job, at_ms, "past")
            steps.begin(run, at_ms)
            took_ms = 900 + age * 7919 % 1300 + 2000 * bool(exit_code)
            steps.finish(run, job, steps.Outcome(exit_code=exit_code, finished_at_ms=at_ms + took_ms))
            history.insert(store, run)
            fared.failures_in_a_row = fared.failures_in_a_row + 1 if exit_code else 0
        results.save(store, job.key, fared)


def add_household(store):
    for task_id, name, cron, exit_codes, every_ms in [
        ("backup", "Back up settings to the NAS", "30 2 * * *", [0] * 8 + [23, 23], 24 * HOUR_MS),
        ("adblock", "Update block lists", "0 5 * * *", [0] * 10, 24 * HOUR_MS),
        ("cert", "Renew the certificate", "0 3 * * 1", [0] * 4, 168 * HOUR_MS),
        ("ddns", "Refresh dynamic DNS", "*/10 * * * *", [0] * 20 + [1] + [0] * 4, HOUR_MS // 6),
        ("speed", "Measure line speed", "15 */6 * * *", [0, 0, 1] + [0] * 7, 6 * HOUR_MS),
    ]:
        task = save_task(store, task_id, name, shell(f"exit {exit_codes[-1]}"), cron=cron)
        add_history(store, task, exit_codes, cron, every_ms)
        save_task(
            store,
            "wifi-off",
            "Guest Wi-Fi off at night",
            shell("/root/bin/guest-wifi off"),
            cron="0 23 * * 1-5",
            enabled=False,
        )


def add_many_tasks(store, count):
    with store.write():
        for number in range(count):
            save_task(store, f"job-{number:05}", f"Job {number}", cron=f"{number % 60} 4 29 2 *")


def plain_picture(seed):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = (b"\0" + hashlib.sha256(seed.encode()).digest()[:3] * 360) * 640
    size = struct.pack(">IIBBBBB", 360, 640, 8, 2, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", size)
        + chunk(b"IDAT", zlib.compress(rows))
        + chunk(b"IEND", b"")
    )


def offer(title, price, sku="2 m, grey", **fields):
    return {"title": title, "sku_summary": sku, "unit_price_minor": price} | fields


CABLES = [
    offer(
        "Example Cat 6 patch cable",
        450,
        model_reason="Length and colour both match.",
        url="https://shop.invalid/1",
    ),
    offer("Sample flat Cat 6 cable", 399, "2 m, white", model_reason="Cheapest, but the colour differs."),
    offer("Demo braided Cat 8 cable", 1290, "2 m, black", model_reason="A higher grade than was asked for."),
]


class Purchase:
    """A purchase that a device has sent `offers` for. Its methods are that device's next steps."""

    def __init__(
        self, box, title="Network cable", offers=CABLES, picture=plain_picture, device=None, **fields
    ):
        self.box = box
        wanted = {
            "sku": "Cat 6, 2 m, grey",
            "quantity": 2,
            "currency": "USD",
            "max_total_minor": 2000,
        } | fields
        with box.store() as store:
            purchases.file(store, OWNER, inputs.NewPurchase(title=title, **wanted))
            self.device = devices.add(store, OWNER, device or f"phone {uuid.uuid4()}")[0]
            claimed = work.claim(store, self.device)[0]
            self.id, self.execution = claimed.task.id, claimed.execution.id

            def upload(seed):
                return proposals.upload(store, self.device, self.execution, picture(seed)).sha256

            def candidate(index, found):
                shots = [upload(f"{index} {kind}") for kind in ("page", "specification")]
                fingerprints = inputs.CandidateFingerprints("c" * 64, "d" * 64, *shots)
                return inputs.Candidate(**{"fingerprints": fingerprints} | found)

            batch = inputs.Batch(
                claimed.task.content_sha256, [candidate(*each) for each in enumerate(offers)]
            )
            proposals.propose(store, self.device, self.execution, batch)

    def detail(self):
        with self.box.store() as store:
            return views.detail(store, OWNER, self.id)

    def statuses(self):
        return [authorization.status for authorization in self.detail().order_authorizations]

    def collect(self):
        with self.box.store() as store:
            delivery.collect(store, self.device, self.detail().order_authorizations[-1].id)

    def order(self, reference):
        self.collect()
        granted, attempt_id = self.detail().order_authorizations[-1], str(uuid.uuid4())
        with self.box.store() as store:
            delivery.acknowledge(store, self.device, granted.id)
            attempt = inputs.OrderAttempt(attempt_id, "d" * 64, granted.unit_price_minor, granted.quantity)
            delivery.begin(store, self.device, granted.id, attempt)
            delivery.report(
                store, self.device, granted.id, inputs.Result(attempt_id, "ORDER_CREATED", reference)
            )

    def give_up(self, note):
        with self.box.store() as store:
            work.finish(store, self.device, self.execution, inputs.Finish("MANUAL_REQUIRED", note))
