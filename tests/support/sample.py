"""A data folder with something of every kind in it, made through the product's own functions."""

import os

from edgeconsole import clock
from edgeconsole.alerts import destinations
from edgeconsole.authority import credentials
from edgeconsole.authority.access import local_owner
from edgeconsole.orders import devices, granting, inputs, proposals, purchases, views, work
from edgeconsole.runner import steps
from edgeconsole.runner.records import Results
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.runs import control, history, results
from edgeconsole.tasks.schedules import jobs, trigger_specs
from edgeconsole.tasks.secrets import refs, vault

OWNER = local_owner()
PASSPHRASE = "correct horse"
SECRET = "pässword-of-the-shop"
IMAGE = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
SCRIPT = b'#!/bin/sh\necho "imported, with ${#TOKEN} bytes"\n'


def add_task(store, task_id, script="true", *, triggers=(), project="default", fields=None, **config):
    config = {"command": {"kind": "shell", "command": script}} | config
    spec = Spec("qinglong/command@v1", config)
    parts = {"name": task_id, "kind": "command", "spec": spec, "labels": {}, "enabled": True}
    entries = [trigger_specs.TriggerEntry(f"{task_id}:{n}", each, True) for n, each in enumerate(triggers, 1)]
    draft = editing.Document(Definition(**parts | (fields or {})), entries)
    return editing.save(store, local_owner(project), task_id, draft, None)


def secret_variable(name, secret, version=0):
    return {"name": name, "kind": "secret", "secretRef": refs.spell("default", secret, version)}


def record_run(store, task_id, exit_code, milliseconds=1500, project="default"):
    """A run as the runner would record it. Without an exit code, it is left running."""
    with store.write():
        run, now_ms = control.start(store, local_owner(project), task_id), clock.now_ms()
        job = jobs.of_task(store, project, task_id)
        steps.begin(run, now_ms - milliseconds)
        if exit_code is not None:
            steps.finish(run, job, steps.Outcome(exit_code=exit_code, finished_at_ms=now_ms))
        history.update(store, run, "queued")
        if run.finished_at_ms is not None:
            fared = results.all_stored(store).get(job.key) or Results(job.created_at_ms)
            fared.failures_in_a_row = 0 if run.status == "succeeded" else fared.failures_in_a_row + 1
            fared.last_duration_ms, fared.last_ended_ms = milliseconds, now_ms
            results.save(store, job.key, fared)
    return run


def waiting_order(store, device_id):
    """A purchase whose one candidate waits for review. Gives its id."""
    wanted = inputs.NewPurchase("Cable", "CAT6-2M", 2, "EUR", None)
    purchases.file(store, OWNER, wanted)
    claimed, _ = work.claim(store, device_id)
    shot = proposals.upload(store, device_id, claimed.execution.id, IMAGE).sha256
    candidate = inputs.Candidate("Cable", "2 m", 450, inputs.CandidateFingerprints(*[shot] * 4))
    proposals.propose(
        store, device_id, claimed.execution.id, inputs.Batch(claimed.task.content_sha256, [candidate])
    )
    return claimed.task.id


def authorize(store, purchase_id):
    detail = views.detail(store, OWNER, purchase_id)
    choice = inputs.ShortChoice(
        execution_id=detail.execution.id,
        task_content_sha256=detail.task.content_sha256,
        expected_task_version=detail.task.version,
        candidate_key=detail.observations[0].candidate_key,
        reason_schema_version=1,
        primary_reason_code="SELECTED_ONLY_MATCH",
        accept_reason_codes=["SKU_MATCH"],
    )
    granting.authorize(store, OWNER, purchase_id, choice)


def populate(store):
    """Gives what only its holder knows afterwards."""
    scripts = os.path.join(store.folder.data, "qinglong/default/scripts")
    os.makedirs(f"{scripts}/empty", 0o700)
    with open(os.open(f"{scripts}/job.sh", os.O_WRONLY | os.O_CREAT, 0o700), "wb") as file:
        file.write(SCRIPT)
    os.symlink("job.sh", f"{scripts}/link.sh")
    vault.put(store, OWNER, "token", SECRET)
    vault.put(store, OWNER, "shop/COOKIE/ana", "cookie-of-ana")
    add_task(store, "imported", f"{scripts}/link.sh", environment=[secret_variable("TOKEN", "token")])
    add_task(
        store,
        "nightly",
        "echo 夜",
        triggers=[trigger_specs.cron("30 4 * * *", "CST-8", "fire_once"), trigger_specs.on_event("wan.up")],
        environmentBundleRef=refs.spell("default", "shop"),
    )
    add_task(store, "elsewhere", project="lab")
    editing.set_enabled(store, local_owner("lab"), "elsewhere", False)
    destinations.add(store, OWNER, "notify-ntfy", "ntfy", "http://127.0.0.1:9/topic")
    editing.set_enabled(store, OWNER, "notify-ntfy", False)
    record_run(store, "nightly", 0)
    record_run(store, "nightly", 3)
    record_run(store, "imported", None)
    control.start(store, OWNER, "nightly")
    device_id, key = devices.add(store, OWNER, "phone")
    purchase_id = waiting_order(store, device_id)
    authorize(store, purchase_id)
    token, _ = credentials.create(store, OWNER, "ana", "admin")
    return {"token": token, "device_id": device_id, "device_key": key.hex(), "purchase_id": purchase_id}
