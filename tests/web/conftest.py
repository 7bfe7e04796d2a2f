import pytest
from webtest import TestApp

from edgeconsole.web.api_request import Services
from edgeconsole.web.app import App
from edgeconsole.web.server.origins import Origins
from tests.support.api import Api, Response


class InProcessApi(Api):
    """The app without a socket, so that a test can reach its clocks and its database connection."""

    def __init__(self, box, services, token):
        super().__init__(self, token)
        self.box, self.services = box, services
        self._app = TestApp(App(services, Origins([], []), devices_only=False), lint=False)

    def send(self, method, path, content, headers):
        reply = self._app.request(
            path,
            method=method,
            body=content or b"",
            headers=headers,
            environ={"REQUEST_URI": path},
            status="*",
        )
        return Response(reply.status_int, reply.headers, reply.body)


@pytest.fixture
def local(box):
    token = box.token()
    with box.store() as store:
        yield InProcessApi(box, Services(store), token)
