"""GET /metrics, in Prometheus' text format."""

import msgspec

from edgeconsole.authority import credentials
from edgeconsole.authority.access import PERMISSIONS
from edgeconsole.orders import overview
from edgeconsole.tasks.runs.history import Run
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import Reply, Routes

ROUTES = Routes("")
TEXT = "text/plain; version=0.0.4; charset=utf-8"

_TASK_GAUGES = {
    "edgeconsole_task_enabled": "Whether the task is enabled.",
    "edgeconsole_task_last_run_success": "Whether the task's last result was a success.",
    "edgeconsole_task_last_run_duration_seconds": "How long the attempt that gave that result took.",
    "edgeconsole_task_last_run_timestamp_seconds": "When that attempt ended.",
}
# A cancelled run has no result, so the one before it stands.
_LAST_RESULTS = (
    "SELECT id, enabled, (SELECT state FROM runs INDEXED BY runs_by_task"
    " WHERE project = t.project AND task_id = t.id AND status IN ('succeeded', 'failed', 'timed_out')"
    " ORDER BY sequence DESC LIMIT 1) FROM tasks t WHERE project = ? ORDER BY id"
)


@ROUTES.add(
    "GET",
    "/metrics",
    "Read each task's last result and the number of waiting orders, for Prometheus",
    permission="task.read",
    checks_permission=True,
    replies={200: [TEXT]},
)
def read_metrics(request: ApiRequest) -> Reply:
    """One scrape covers every project whose tasks the caller may read."""
    roles = credentials.roles_of(request.store, request.caller.user)
    projects = [project for project, role in roles.items() if "task.read" in PERMISSIONS[role]]
    if not projects:
        request.caller.require("task.read")
    # A gauge's lines must stand together, and one pass over the tasks fills all of them.
    gauges = {name: bytearray(_heading(name, meaning)) for name, meaning in _TASK_GAUGES.items()}
    decode = msgspec.msgpack.Decoder(Run).decode
    for project in projects:
        for task_id, enabled, state in request.store.db.execute(_LAST_RESULTS, (project,)):
            values = (enabled, *_result(decode(state))) if state else (enabled,)
            for (name, lines), value in zip(gauges.items(), values, strict=False):
                # An id holds no character that a label would have to escape.
                lines += f'{name}{{project="{project}",task="{task_id}"}} {value}\n'.encode()
    sections: list[bytes | bytearray] = [*gauges.values()]
    if request.caller.may("order.read"):
        name = "edgeconsole_orders_waiting"
        sections.append(_heading(name, "Purchases that need a reviewer's decision."))
        sections.append(f"{name} {overview.waiting_count(request.store)}\n".encode())
    return Reply(200, b"".join(sections), content_type=TEXT)


def _heading(name: str, meaning: str) -> bytes:
    return f"# HELP {name} {meaning}\n# TYPE {name} gauge\n".encode()


def _result(run: Run) -> tuple[int, float, float]:
    ended_ms = run.finished_at_ms or 0
    # The clock may have been stepped back during the run.
    duration_ms = max(0, ended_ms - (run.attempt.started_at_ms or ended_ms))
    return int(run.status == "succeeded"), duration_ms / 1000, ended_ms / 1000
