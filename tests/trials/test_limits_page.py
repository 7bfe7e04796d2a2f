"""Each figure in docs/limits.md is the code's: its constant, or the last value that its check accepts."""

import re
from pathlib import Path

import pytest

from edgeconsole import validation
from edgeconsole.authority import audit, idempotency, leases, presence
from edgeconsole.cli import private_input
from edgeconsole.cli import schedule as schedule_command
from edgeconsole.cli.task import edit
from edgeconsole.cron import schedule
from edgeconsole.errors import Invalid
from edgeconsole.fleet import fleet_file
from edgeconsole.importers.crontab import file, lines
from edgeconsole.importers.qinglong import source
from edgeconsole.orders import evidence, executions, granting, inputs, purchases, sheets
from edgeconsole.process import listeners
from edgeconsole.profiles import PROFILES
from edgeconsole.runner import log_writer, run_queue, steps
from edgeconsole.scripts import applying, approved, download, fetching, folder, git, library, subscriptions
from edgeconsole.store import events
from edgeconsole.tasks import batches
from edgeconsole.tasks.definitions import commands, deletions, editing, revisions
from edgeconsole.tasks.schedules import pauses, trigger_specs, triggers
from edgeconsole.tasks.secrets import accounts, apps, vault
from edgeconsole.web import areas, dispatch, routes
from edgeconsole.web.open import envs
from edgeconsole.web.server import channels, connections
from edgeconsole.web.v1 import order_routes, signatures
from edgeconsole.web.v3 import log_routes
from tests.orders.actors import WANTED

UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "minutes": 60, "hours": 3600, "days": 86400}
PLAIN_UNITS = dict.fromkeys(("", "s", "bytes", "characters"), 1)


def page():
    text = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    return {
        label: [
            int(number.replace(",", "")) * (UNITS | PLAIN_UNITS)[unit]
            for number, _, unit in (figure.partition(" ") for figure in figures.split(" / "))
        ]
        for label, figures in re.findall(r"^\| (.+?) \| (.+?) \|", text, re.MULTILINE)
        if label != "Limit"
    }


def by_profile(name, times=1):
    return [getattr(profile, name) * times for profile in PROFILES.values()]


def body_cap(*shape_names):
    found = {route.body.__name__: route.body_cap for route in areas.all_routes() if route.body}
    (cap,) = {found[name] for name in shape_names}
    return cap


def task(**fields):
    plain = {"name": "a", "kind": "command", "labels": {}, "enabled": True}
    spec = {"schema": commands.SCHEMA, "config": {}}
    editing.check_shape(validation.convert(plain | {"spec": spec} | fields, revisions.Definition))


def config(**fields):
    commands.normalize({"command": {"kind": "shell", "command": "true"}} | fields, None)


def purchase(**fields):
    validation.convert(WANTED | fields, inputs.NewPurchase).check()


CONSTANTS = {
    "URL": dispatch.MAX_URL_BYTES,
    "Headers": channels.MAX_HEADER_BYTES,
    "Body of a task": body_cap("TaskPut"),
    "Body of a trigger or secret": body_cap("TriggerPut", "SecretPut"),
    "Body of any other task request": body_cap("StartPost", "CancelPost", "EnabledPost", "PreviewPost"),
    "Body of a purchase, review or batch of candidates": body_cap("NewPurchase", "Choice", "Batch"),
    "Body of any other device request": body_cap("Finish", "OrderAttempt", "Result"),
    "JSON reply of the task API, except a whole definition": routes.MAX_REPLY_BYTES,
    "Error of a device's clock": signatures.MAX_SKEW_SECONDS,
    "Open connections": by_profile("connections"),
    "Connections in that queue, for each listener": listeners._BACKLOG,
    "Time to send a request, or to stay idle": channels.TIMEOUT_SECONDS,
    "The same while others wait for a connection": connections.PATIENCE_SECONDS,
    "Time to send a screenshot, or to take a large reply": channels.TRANSFER_SECONDS,
    "Screenshots being received at once": connections.MAX_UPLOADS,
    "Large replies that clients have yet to take": by_profile("connections", connections.HELD_BYTES_PER_SLOT),
    "Requests waiting for approval": by_profile("pending_proofs"),
    "Life of a request for approval": presence.LIFETIME_SECONDS,
    "Open editors": by_profile("lease_slots"),
    "Life of an editor's lease": leases.LIFETIME_SECONDS,
    "Refusals audited in a burst": audit.REFUSAL_BURST,
    "Pause between further audited refusals": audit.SECONDS_PER_REFUSAL,
    "Spec, as compact JSON": editing._BOUNDS.total_bytes,
    "One string in a spec, such as a script": editing._BOUNDS.string_bytes,
    "Members of a list in a spec, such as arguments or variables": editing._BOUNDS.members,
    "Values in a spec": editing._BOUNDS.values,
    "Nesting in a spec": editing._BOUNDS.depth,
    "Triggers of a task": triggers.MAX_PER_TASK,
    "Spec of a trigger": trigger_specs._BOUNDS.total_bytes,
    "One field of a schedule": schedule._MAX_FIELD_LENGTH,
    "Value of a secret": vault.MAX_VALUE_BYTES,
    "Secrets that a task names; a bundle counts as one": commands.MAX_REFS,
    "Variable joined from a bundle, with its name": vault.MAX_VARIABLE_BYTES,
    "Runs at once on the box": run_queue.MAX_RUNNING,
    "Runs at once of one task": run_queue.MAX_COPIES,
    "Wait of a scheduled run for its group": run_queue.LONGEST_GROUP_WAIT_MS / 1000,
    "Unfinished runs of one task": run_queue.MAX_UNFINISHED_PER_TASK,
    "Attempts of a run that keeps trying": steps.MAX_ATTEMPTS,
    "Attempts of an alert": steps.MAX_ALERT_ATTEMPTS,
    "Length of a pause that has an end": pauses.LONGEST_MS / 1000,
    "Purchases that a token's user files in a day": purchases.MAX_FILED_A_DAY,
    "Their text": purchases.MAX_TEXT_BYTES_A_DAY,
    "Authorizations of one search": granting.MAX_AUTHORIZATIONS,
    "Tasks in one batch": batches.MAX_TASKS,
    "Rows of a sheet": sheets.MAX_ROWS,
    "Sheet of purchases": sheets.MAX_BYTES,
    "Events that wait for the server": events.MAX_WAITING,
    "Start of a log": by_profile("log_head_bytes"),
    "End of a log": log_writer.TAIL_BYTES,
    "All logs": by_profile("all_logs_bytes"),
    "Runs kept of a task": by_profile("runs_kept_per_task"),
    "Revisions kept of a task": revisions.REVISIONS_KEPT,
    "Deleted tasks that keep their history": deletions.HISTORIES_KEPT,
    "Versions kept of a secret": vault.VERSIONS_KEPT,
    "Audit entries kept": audit.ENTRIES_KEPT,
    "Replies kept for a repeated `mutationId`": idempotency.RECORDS_KEPT,
    "Candidates in a batch": inputs.MAX_CANDIDATES,
    "Screenshot": body_cap("bytes"),
    "Screenshots of an execution": evidence.MAX_PER_EXECUTION,
    "All screenshots, unless `--evidence-quota-mib` is set": by_profile("evidence_bytes"),
    "A device's silence while it works": executions.WORKING_MS / 1000,
    "Wait for a review and its order": executions.WAITING_MS / 1000,
    "Script": folder.MAX_FILE_BYTES,
    "Script in the console": approved.MAX_OPENED_BYTES,
    "Name of a script": folder.MAX_NAME_BYTES,
    "Versions kept of a script": library.VERSIONS_KEPT,
    "Their size, compressed, beyond the last two": library.HISTORY_BYTES,
    "Removed scripts that keep their history": library.REMOVED_KEPT,
    "Name of a subscription": subscriptions._MAX_NAME_CHARACTERS,
    "Files of a subscription": fetching.MAX_FILES,
    "Their size": fetching.MAX_TOTAL_BYTES,
    "Clone of a repository": git.MAX_CLONE_BYTES,
    "Time for a clone": git.TIMEOUT_SECONDS,
    "Time for one file's download": download._TOTAL_SECONDS,
    "Wait of an update for running scripts": applying.PATIENCE_SECONDS,
    "Accounts of a variable": accounts.MAX_ACCOUNTS,
    "Remark": accounts.MAX_REMARK_BYTES,
    "Labels of an account": accounts.MAX_LABELS,
    "One such label": accounts.MAX_LABEL_BYTES,
    "Applications of a project": apps.MAX_APPS,
    "Variables of an application": apps.MAX_VARIABLES,
    "What applications may store in one variable, on or off": envs.MAX_STORED_BYTES,
    "Body of a request to `/open`": routes.MAX_BODY_BYTES,
    "Crontab": file.MAX_BYTES,
    "Variables in a crontab": lines._MAX_VARIABLES,
    "QingLong archive, unpacked": source.MAX_BYTES,
    "Files in a QingLong archive": source.MAX_FILES,
    "Fleet file": fleet_file.MAX_BYTES,
    "File saved by `task edit`": edit._MAX_BYTES,
    "Passphrase or alert URL on standard input": private_input._MAX_BYTES,
    "Times listed by `schedule -n`": schedule_command._MAX_TIMES,
}
CHECKS = {
    "Items in a page": lambda n: validation.convert(n, routes.Limit),
    "Purchases in a page": lambda n: validation.convert({"limit": n}, order_routes.PurchaseQuery),
    "Bytes in one read of a log": lambda n: validation.convert({"length": n}, log_routes.LogQuery),
    "Id of a task, trigger, project or user": lambda n: validation.check_id("id", "a" * n),
    "Name": lambda n: task(name="a" * n),
    "Description": lambda n: task(description="a" * n),
    "Labels": lambda n: task(labels={str(number): "a" for number in range(n)}),
    "Value of a label": lambda n: task(labels={"a": "a" * n}),
    "Path of a program or working folder": lambda n: config(workingDirectory="/" * n),
    "Name of a variable": lambda n: config(environment=[{"name": "A" * n, "kind": "public", "value": ""}]),
    "Timeout": lambda n: config(timeoutMs=n * 1000),
    "Retries": lambda n: config(retries=n),
    "Failures in a row before an alert": lambda n: config(alertAfter=n),
    "Texts that fail a run": lambda n: config(failOn=[str(number) for number in range(n)]),
    "Jitter": lambda n: config(jitterMs=n * 1000),
    "Name of an event": lambda n: events.check_name("event", "a" * n),
    "Name of a secret": lambda n: vault.check_shape("a" * n, ""),
    "Title, SKU or order reference": lambda n: purchase(title="a" * n),
    "Description, or a candidate's other text": lambda n: purchase(description="a" * n),
    "Note": lambda n: validation.convert("é" * n, inputs.Note),
    "Quantity": lambda n: purchase(quantity=n),
    "Unit price, in minor units": lambda n: validation.convert(n, inputs.Price),
}


def test_a_figure_with_a_constant_equals_it():
    stated = {label: figures for label, figures in page().items() if label not in CHECKS}

    assert stated == {
        label: value if isinstance(value, list) else [value] for label, value in CONSTANTS.items()
    }


@pytest.mark.parametrize("label", CHECKS)
def test_the_stated_figure_is_accepted_and_one_more_is_refused(label):
    (figure,) = page()[label]

    CHECKS[label](figure)
    with pytest.raises(Invalid):
        CHECKS[label](figure + 1)
