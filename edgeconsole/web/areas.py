"""Which modules of routes may hold a path. Each is loaded by the first request that needs it."""

from edgeconsole.web.routes import Route, Routes

DEVICE_AREA = "v1/device"
# By the API's version and the first fixed word of the path: the tables to try, in order.
AREAS = {
    "v3/tasks": ("tasks", "runs", "editing", "history", "pauses"),
    "v3/task-batches": ("batches",),
    "v3/pause": ("pauses",),
    "v3/alerts": ("alerts",),
    "v3/secret-uses": ("secrets",),
    "v3/task-overview": ("overview",),
    "v3/task-labels": ("labels",),
    "v3/triggers": ("triggers",),
    "v3/secrets": ("secrets",),
    "v3/scripts": ("scripts",),
    "v3/runs": ("runs", "logs"),
    "v3/presence": ("editing",),
    "v3/audit": ("account",),
    "v3/me": ("account",),
    "v3/status": ("status",),
    "v3/zones": ("triggers",),
    "v3/schedule-preview": ("triggers",),
    "v1/tasks": ("orders",),
    "v1/reason-codes": ("orders",),
    "v1/devices": ("orders",),
    DEVICE_AREA: ("devices",),
    "metrics": ("metrics",),
}


def load_table(name: str) -> Routes:
    match name:
        case "tasks":
            from edgeconsole.web.v3.task_routes import ROUTES
        case "runs":
            from edgeconsole.web.v3.run_routes import ROUTES
        case "editing":
            from edgeconsole.web.v3.editing_routes import ROUTES
        case "overview":
            from edgeconsole.web.v3.overview_routes import ROUTES
        case "labels":
            from edgeconsole.web.v3.label_routes import ROUTES
        case "triggers":
            from edgeconsole.web.v3.trigger_routes import ROUTES
        case "secrets":
            from edgeconsole.web.v3.secret_routes import ROUTES
        case "scripts":
            from edgeconsole.web.v3.script_routes import ROUTES
        case "batches":
            from edgeconsole.web.v3.batch_routes import ROUTES
        case "alerts":
            from edgeconsole.web.v3.alert_routes import ROUTES
        case "history":
            from edgeconsole.web.v3.history_routes import ROUTES
        case "pauses":
            from edgeconsole.web.v3.pause_routes import ROUTES
        case "logs":
            from edgeconsole.web.v3.log_routes import ROUTES
        case "account":
            from edgeconsole.web.v3.account_routes import ROUTES
        case "status":
            from edgeconsole.web.v3.status_routes import ROUTES
        case "orders":
            from edgeconsole.web.v1.order_routes import ROUTES
        case "devices":
            from edgeconsole.web.v1.device_routes import ROUTES
        case "luci":
            # In no area, since only LuCI's socket has them.
            from edgeconsole.web.luci_routes import ROUTES
        case "metrics":
            from edgeconsole.web.metrics_routes import ROUTES
    return ROUTES


def tables_for(path: str) -> tuple[str, ...]:
    match path.split("/"):
        case ["", "api", version, "projects", _, word, *_] | ["", "api", version, word, *_]:
            return AREAS.get(f"{version}/{word}", ())
    return AREAS.get(path.removeprefix("/"), ())


def all_routes() -> list[Route]:
    names = dict.fromkeys(name for area in AREAS.values() for name in area)
    return [route for name in names for route in load_table(name)]
