"""The WSGI application of one listener: the console with both APIs, or the device routes alone.

Either also serves QingLong's Open API, so that a tool on the LAN does not need the console there.

Each table of routes is a Bottle app of its own, built when it is first needed. Bottle compiles its patterns
again for every route that is added, so one app for all would slow every wake.
"""

import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

import bottle

from edgeconsole.web import areas, dispatch
from edgeconsole.web.api_request import Services
from edgeconsole.web.server.origins import Origins

_DEVICE_PATH = f"/api/{areas.DEVICE_AREA}/"
_PAGES, _OPEN, _NOT_FOUND = "pages", "open", "not found"
_ANY_PATH = "/<:re:(?s:.*)>"


class App:
    def __init__(self, services: Services, origins: Origins, *, devices_only: bool) -> None:
        self.checks = dispatch.Checks(services, origins)
        # On the monotonic clock. Devices are counted apart, since they say when they will be back.
        self.last_request_at = self.last_device_request_at = -float("inf")
        self._services, self._origins, self._devices_only = services, origins, devices_only
        self._apps: dict[str, bottle.Bottle] = {}

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., object]) -> Iterable[bytes]:
        _repair_hashlib()
        # Routes match the path as it was sent: decoded first, %2F in an id would become a separator.
        path, _, environ["QUERY_STRING"] = environ["REQUEST_URI"].partition("?")
        # nginx sends //api/ for /panel/api/ when its location is /panel, with no last slash.
        environ["PATH_INFO"] = path = "/" + path.lstrip("/")
        body: Iterable[bytes] = self._app_for(environ)(environ, start_response)
        if not (path.startswith(_DEVICE_PATH) or self._devices_only):
            self.last_request_at = time.monotonic()
        elif bottle.response.status_code != 204:
            # After a 204 there is no work, and the device will not be back for minutes.
            self.last_device_request_at = time.monotonic()
        return body

    def _app_for(self, environ: dict[str, Any]) -> bottle.Bottle:
        for name in self._names_to_try(environ["PATH_INFO"]):
            app = self._app(name)
            try:
                app.match(environ)
            except bottle.HTTPError:
                continue
            return app
        return self._app(_NOT_FOUND)

    def _names_to_try(self, path: str) -> tuple[str, ...]:
        if path.lower().startswith("/open/"):
            return (_OPEN,)
        if self._devices_only and not path.startswith(_DEVICE_PATH):
            return ()
        return (_PAGES,) if dispatch.is_page(path) else areas.tables_for(path)

    def _app(self, name: str) -> bottle.Bottle:
        if name not in self._apps:
            self._apps[name] = self._build(name)
        return self._apps[name]

    def _build(self, name: str) -> bottle.Bottle:
        app = bottle.Bottle()
        # Bottle's own error page would print the exception.
        app.config["catchall"] = False
        app.uninstall(True)
        app.install(self.checks)
        if name == _PAGES:
            from edgeconsole.web import pages

            pages.add_routes(app)
        elif name == _OPEN:
            from edgeconsole.web.open.gate import Gate

            app.route(_ANY_PATH, "ANY", Gate(self._services, self._origins, self.checks).answer, skip=True)
        elif name == _NOT_FOUND:
            app.route(_ANY_PATH, "ANY", self._refuse_unknown_path)
        else:
            for route in areas.load_table(name):
                rule = route.path.replace("{", "<").replace("}", ">")
                app.route(rule, route.method, route.handler, entry=route)
        return app

    def _refuse_unknown_path(self) -> None:
        if self._devices_only:
            raise dispatch.not_found("this address serves only devices and applications")
        if dispatch.is_page(bottle.request.path):
            raise dispatch.not_found("there is no such page; the console is at /")
        raise dispatch.not_found()


def _repair_hashlib() -> None:
    """Loaded while memory was short, hashlib does not fail: it leaves out the hashes, for good."""
    hashlib = sys.modules.get("hashlib")
    if hashlib is not None and not hasattr(hashlib, "sha256"):
        from importlib import reload

        reload(hashlib)
