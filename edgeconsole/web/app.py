"""The Bottle app of one listener: the console with both APIs, or the device routes alone."""

import time
from collections.abc import Callable, Iterable
from typing import Any

import bottle

from edgeconsole import ids
from edgeconsole.errors import Refusal, Unavailable
from edgeconsole.web import areas, dispatch
from edgeconsole.web.calls import Call, Services
from edgeconsole.web.routes import Reply
from edgeconsole.web.server.origins import Origins

_DEVICE_PATH = f"/api/{areas.DEVICE_AREA}/"


class App:
    def __init__(self, services: Services, origins: Origins, *, devices_only: bool) -> None:
        self.is_draining = False
        # On the monotonic clock. Devices are counted apart, since they say when they will be back.
        self.last_request_at = self.last_device_request_at = -float("inf")
        self._services, self._origins, self._devices_only = services, origins, devices_only
        self._pages: bottle.Bottle | None = None
        self._api = _new_app()
        self._api.route("/<:re:(?s:.*)>", "ANY", self._answer, skip=True)

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., object]) -> Iterable[bytes]:
        target = environ["REQUEST_URI"]
        if target.startswith("//api/"):
            # What nginx sends for /panel/api/ when its location is /panel, with no last slash.
            target = environ["REQUEST_URI"] = target[1:]
        if target.startswith(_DEVICE_PATH) or self._devices_only:
            self.last_device_request_at = time.monotonic()
        else:
            self.last_request_at = time.monotonic()
        is_page = not (self._devices_only or target.startswith(("/api/", "/metrics")))
        body: Iterable[bytes] = (self._page_app() if is_page else self._api)(environ, start_response)
        return body

    def _answer(self) -> bytes:
        environ = bottle.request.environ
        try:
            self._check_door(environ)
            self._origins.check_origin(environ)
            if self._devices_only and not environ["REQUEST_URI"].startswith(_DEVICE_PATH):
                raise areas.not_found("this address serves only the signed device routes")
        except Refusal as refusal:
            return _send(dispatch.refuse(refusal))
        return _send(dispatch.answer(Call(self._services, environ)))

    def _check_door(self, environ: dict[str, Any]) -> None:
        if self.is_draining:
            raise Unavailable("server_draining", "the server is stopping; try again when it is back")
        self._origins.check_host(environ)

    def _page_app(self) -> bottle.Bottle:
        if self._pages is None:
            from edgeconsole.web import pages

            app = _new_app()
            app.add_hook("before_request", self._guard_page)
            missing = areas.not_found("there is no such page; the console is at /")
            app.error_handler.update(dict.fromkeys((404, 405), lambda _: _send(dispatch.refuse(missing))))
            pages.add_routes(app)
            self._pages = app
        return self._pages

    def _guard_page(self) -> None:
        try:
            self._check_door(bottle.request.environ)
        except Refusal as refusal:
            reply = dispatch.refuse(refusal)
            raise bottle.HTTPResponse(reply.body, reply.status, headers_of(reply)) from None


def _new_app() -> bottle.Bottle:
    app = bottle.Bottle()
    # Bottle's own error page would print the exception. Waitress's refusal, in channels.py, does not.
    app.config["catchall"] = False
    return app


def headers_of(reply: Reply) -> dict[str, str]:
    return {
        "Content-Type": reply.content_type,
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
        "X-Request-Id": f"local:{ids.new_uuid()}",
        **reply.headers,
    }


def _send(reply: Reply) -> bytes:
    assert isinstance(reply.body, bytes)
    response = bottle.response
    response.status = reply.status
    for name, value in headers_of(reply).items():
        response.set_header(name, value)
    return reply.body
