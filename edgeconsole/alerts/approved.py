"""Adding an alert destination from the console, once the owner has approved it."""

from contextlib import suppress
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta

from edgeconsole import validation
from edgeconsole.alerts import destinations, heartbeat, services
from edgeconsole.authority.idempotency import Replay
from edgeconsole.authority.presence import Approval
from edgeconsole.errors import Conflict, Invalid
from edgeconsole.tasks.definitions import catalog
from edgeconsole.tasks.runs import control
from edgeconsole.tasks.secrets import vault

# Apprise is left to the command line: checking one of its URLs would load that library into the server.
EXAMPLE_URLS = {name: service.example for name, service in services.SERVICES.items()} | {
    heartbeat.NAME: heartbeat.EXAMPLE_URL
}
# The id is also the start of its secret's name and of its triggers' ids.
_MAX_ID_LENGTH = 100


class NewAlert(validation.Request):
    service: str
    url: Annotated[str, Meta(min_length=1, max_length=2048)]
    lang: Literal["en", "zh"] | None = None


class AlertSaved(validation.Record):
    status: Literal["created", "updated"]
    task: catalog.Summary
    # The run that sends a test message. There is none if the task is disabled, or has too many waiting.
    run_id: str | None = None


def save(approval: Approval, task_id: str, alert: NewAlert) -> AlertSaved | Replay:
    store, caller, url = approval.store, approval.caller, alert.url.strip()

    def check() -> list[str]:
        secret = destinations.url_secret(store, caller.project, task_id, alert.service)
        exists = catalog.find(store, caller.project, task_id) is not None
        parts = urlsplit(url)
        return [
            f"{'change the URL of' if exists else 'add'} the {alert.service} alert {task_id}, and test it",
            f"  it sends to {parts.scheme}://{parts.netloc.rpartition('@')[2]} (the rest is secret)",
            f"  the URL goes into the secret {secret!r}",
            f"  tasks that get it: {vault.describe_users(store, caller.project, secret) or task_id}",
        ]

    def act() -> AlertSaved:
        if alert.service == heartbeat.NAME:
            is_new = destinations.add_heartbeat(store, caller, task_id, url)
        else:
            is_new = destinations.add(store, caller, task_id, alert.service, url, alert.lang)
        saved = AlertSaved("created" if is_new else "updated", catalog.get(store, caller.project, task_id))
        with suppress(Conflict):
            saved.run_id = control.start(store, caller, task_id).id
        return saved

    _check_shape(task_id, alert.service, url)
    return approval.change("secret.manage", check, act)


def _check_shape(task_id: str, service: str, url: str) -> None:
    validation.check_text("taskId", task_id, _MAX_ID_LENGTH)
    if service not in EXAMPLE_URLS:
        raise Invalid("service", f"must be one of {', '.join(EXAMPLE_URLS)}", reason="choice")
    try:
        if service == heartbeat.NAME:
            heartbeat.check_url(url)
        else:
            services.check_url(service, url)
    except Invalid as invalid:
        raise Invalid("url", invalid.problem, **invalid.details) from None
