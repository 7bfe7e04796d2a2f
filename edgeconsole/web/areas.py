"""Finding a request's route. A module of routes is loaded by the first request that may need it.

Bottle's own router compiles all its patterns again for each route that is added, and every wake would pay
for that. So Bottle gets one route for the APIs, and paths are compared here, part by part.
"""

from functools import cache
from urllib.parse import unquote

from edgeconsole import validation
from edgeconsole.errors import NotFound, Refusal
from edgeconsole.web.routes import Route

DEVICE_AREA = "v1/device"
# By API version and first fixed word: the modules of this package whose ROUTES to try, in order.
AREAS = {
    "v3/tasks": ("v3.task_routes", "v3.run_routes", "v3.editing_routes"),
    "v3/task-overview": ("v3.overview_routes",),
    "v3/triggers": ("v3.trigger_routes",),
    "v3/secrets": ("v3.secret_routes",),
    "v3/runs": ("v3.run_routes", "v3.log_routes"),
    "v3/presence": ("v3.editing_routes",),
    "v3/audit": ("v3.account_routes",),
    "v3/me": ("v3.account_routes",),
    "v3/status": ("v3.status_routes",),
    "v3/schedule-preview": ("v3.trigger_routes",),
    "v1/tasks": ("v1.order_routes",),
    "v1/reason-codes": ("v1.order_routes",),
    DEVICE_AREA: ("v1.device_routes",),
    "metrics": ("metrics_routes",),
}


def all_routes() -> list[Route]:
    modules = dict.fromkeys(module for area in AREAS.values() for module in area)
    return [route for module in modules for _, route in _routes_of(module)]


def area_of(parts: list[str]) -> str:
    if len(parts) < 4:
        return parts[-1]
    return f"{parts[2]}/{parts[5] if parts[3] == 'projects' and len(parts) > 5 else parts[3]}"


def find(method: str, parts: list[str]) -> tuple[Route, dict[str, str]]:
    """The route for a path that was split at its slashes, and the ids in that path."""
    for module in AREAS.get(area_of(parts), ()):
        for pattern, route in _routes_of(module):
            if route.method == method and len(pattern) == len(parts):
                ids = _match(pattern, parts)
                if ids is None:
                    continue
                if not all(map(validation.is_id, ids.values())):
                    raise NotFound(route.bad_id, "an id in the path is not a valid id; check it")
                return route, ids
    raise not_found("there is no such route; check the method and the path")


def not_found(message: str) -> Refusal:
    return NotFound("route_not_found", message)


def _match(pattern: list[str], parts: list[str]) -> dict[str, str] | None:
    ids = {}
    for expected, part in zip(pattern, parts, strict=True):
        if expected[:1] == "{":
            ids[expected[1:-1]] = unquote(part)
        elif expected != part:
            return None
    return ids


@cache
def _routes_of(module: str) -> list[tuple[list[str], Route]]:
    routes = __import__(f"edgeconsole.web.{module}", fromlist=["ROUTES"]).ROUTES
    return [(route.path.split("/"), route) for route in routes]
