"""Where alerts go."""

from edgeconsole import validation
from edgeconsole.alerts import approved, destinations
from edgeconsole.alerts.approved import AlertSaved
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import PROJECT, Reply, Routes
from edgeconsole.web.v3 import proofs

ROUTES = Routes(PROJECT, permission="secret.manage", unavailable="alert_unavailable")


class AlertService(validation.Record):
    service: str
    example_url: str


class AlertTask(validation.Record):
    task_id: str
    service: str
    enabled: bool


class AlertList(validation.Record):
    services: list[AlertService]
    alerts: list[AlertTask]


@ROUTES.add(
    "GET", "/alerts", "List the alert tasks, and the services to choose from", replies={200: AlertList}
)
def list_alerts(request: ApiRequest) -> AlertList:
    found = destinations.listing(request.store, request.project)
    return AlertList(
        [AlertService(service, example) for service, example in approved.EXAMPLE_URLS.items()],
        [AlertTask(alert.task_id, alert.service, alert.enabled) for alert in found],
    )


@ROUTES.add(
    "PUT",
    "/alerts/{taskId}",
    "Add an alert or change its URL, and start a run that sends a test message",
    body=approved.NewAlert,
    body_cap=4096,
    replies={200: AlertSaved, 201: AlertSaved},
    bad_field="invalid_alert",
    **proofs.REPEATABLE,
)
def put_alert(request: ApiRequest, task_id: str) -> Reply:
    saved = approved.save(proofs.approval(request), task_id, request.body)
    return Reply(201 if isinstance(saved, AlertSaved) and saved.status == "created" else 200, saved)
