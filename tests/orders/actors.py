"""An admin and a device that speak the wire, to a real server or to the app in this process."""

import base64
import hashlib
import json
import uuid
from wsgiref.headers import Headers

import webtest

from edgeconsole import clock, device
from edgeconsole.authority import access, credentials
from edgeconsole.orders import devices
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from edgeconsole.web.api_request import Services
from edgeconsole.web.app import App
from edgeconsole.web.server.origins import Origins
from tests.support.api import Api, Response

PNG = b"\x89PNG\r\n\x1a\n"
MINUTE, DAY = 60_000, 86_400_000
WANTED = {"title": "Cable", "sku": "2 m, blue", "quantity": 2, "currency": "USD", "max_total_minor": 5000}


def new_id():
    return str(uuid.uuid4())


def sha256(content):
    return hashlib.sha256(content if isinstance(content, bytes) else content.encode()).hexdigest()


class Site:
    """A data folder behind the real app, without sockets, so that a test may set the clock."""

    def __init__(self, data, note=None):
        self._folder = Folder(str(data), note)
        self.store = None
        self.restart()

    def restart(self):
        if self.store is not None:
            self.store.close()
        self.store = Store(self._folder)
        self._app = App(Services(self.store), Origins([], []), devices_only=False)

    def request(self, method, path, content, headers):
        request = webtest.TestRequest.blank(path, {"REQUEST_URI": path}, method=method, body=content or b"")
        request.headers.update({name: value for name, value in headers.items() if value is not None})
        reply = request.get_response(self._app)
        return Response(reply.status_int, Headers(list(reply.headerlist)), reply.body)

    def admin(self, role="admin", user=None):
        return Admin(self, credentials.create(self.store, access.local_owner(), user or role, role)[0])

    def robot(self, name="phone"):
        return Robot(self, *devices.add(self.store, access.local_owner(), name))

    def contents(self):
        """Every row, but for audited refusals."""
        tables = [name for (name,) in self.store.rows("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        rows = {name: self.store.rows(f"SELECT * FROM {name}") for name in tables}
        return rows | {"audit": self.store.rows("SELECT * FROM audit WHERE outcome != 'refused'")}

    def refusal(self, call):
        """The status and code that `call` is refused with, having changed nothing."""
        before = self.contents()
        reply = call()
        assert self.contents() == before
        assert reply.status >= 400 and reply["message"], reply
        return reply.refusal


class ServedSite(Site):
    """The same over the sockets of a running server."""

    def __init__(self, server):
        self.store = Store(Folder(str(server.box.data)))
        self.request = Api(server, None).request


class Admin:
    def __init__(self, site, token):
        self.site, self.token = site, token

    def get(self, path=""):
        whole = path if path.startswith("/api/") else f"/api/v1/tasks{path}"
        return self.site.request("GET", whole, None, {"authorization": f"Bearer {self.token}"})

    def post(self, path, body=None, key=None, **more_headers):
        headers = {"authorization": f"Bearer {self.token}", "content-type": "application/json"}
        headers |= {"idempotency-key": key or new_id()} | more_headers
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        return self.site.request("POST", f"/api/v1/tasks{path}", content, headers)

    def file(self, **changes):
        reply = self.post("", WANTED | changes)
        assert reply.status == 201, reply
        return reply.json


class Robot:
    def __init__(self, site, device_id, key):
        self.site, self.id, self.key = site, device_id, key

    @property
    def printed_key(self):
        return base64.b64encode(self.key).decode()

    def signed(self, route, body=b"", created=None):
        """The arguments of `Site.request`."""
        path, content = (
            f"/api/v1/device{route}",
            body if isinstance(body, bytes) else json.dumps(body).encode(),
        )
        created = clock.now_ms() // 1000 if created is None else created
        headers = device.sign_request(self.id, self.key, path, content, created)
        return "POST", path, content, {"content-type": "application/json", **headers}

    def post(self, route, body=b"", created=None):
        request = self.signed(route, body, created)
        reply = self.site.request(*request)
        signature = reply.headers.get("signature-input", ""), reply.headers.get("signature", "")
        is_signed = device.is_signed_reply(
            self.key, request[3]["Signature"], reply.status, *signature, reply.content
        )
        assert is_signed or reply.refusal == (401, "invalid_signature"), reply
        return reply


class Deal:
    """One purchase, which `reach` walks along the usual path."""

    STEPS = ("PENDING", "RUNNING", "WAITING", "GRANTED", "DELIVERED", "ACKNOWLEDGED", "EXECUTING", "CONSUMED")

    def __init__(self, admin, robot, filed=None, **wanted):
        self.admin, self.robot, self.attempt_id = admin, robot, new_id()
        self.filed = filed or admin.file(**wanted)
        self.id, self._step = self.filed["id"], 0

    def reach(self, step):
        moves = (
            self.claim,
            self.propose,
            self.authorize,
            self.collect,
            self.acknowledge,
            self.begin,
            self.result,
        )
        for move in moves[self._step : self.STEPS.index(step)]:
            reply = move()
            assert reply.status in (200, 201), reply
        self._step = self.STEPS.index(step)
        return self

    @property
    def detail(self):
        return self.admin.get(f"/{self.id}").json

    @property
    def status(self):
        return self.detail["task"]["status"]

    @property
    def statuses(self):
        return [each["status"] for each in self.detail["order_authorizations"]]

    @property
    def events(self):
        return [event["type"] for event in self.detail["events"]]

    def claim(self):
        reply = self.robot.post("/claims")
        assert reply["task"]["id"] == self.id
        self.execution_id = reply["execution"]["id"]
        return reply

    def on_execution(self, action, body=b""):
        return self.robot.post(f"/executions/{self.execution_id}/{action}", body)

    def batch(self):
        """Two candidates that can be chosen, one that lacks a screenshot, and one over the budget."""
        shot = self.on_execution("evidence", PNG + self.id.encode())["sha256"]
        candidates = [
            {
                "title": f"Page text {name}",
                "sku_summary": f"variant {name}",
                "unit_price_minor": price,
                "url": f"https://shop.invalid/{name}",
                "fingerprints": {
                    "card_sha256": sha256(f"card {name}"),
                    "detail_sha256": sha256(name),
                    "detail_evidence_sha256": shot,
                    "specification_evidence_sha256": None if name == "c" else shot,
                },
            }
            for name, price in (("a", 1000), ("b", 2500), ("c", 900), ("d", 2501))
        ]
        return {"task_content_sha256": self.filed["content_sha256"], "candidates": candidates}

    def propose(self):
        reply = self.on_execution("candidates", self.batch())
        self.keys = reply["candidate_keys"]
        return reply

    def choice(self, index=0, **changes):
        items = [
            {
                "candidate_key": key,
                "label": label,
                "primary_reason_code": code,
                "reason_codes": [code],
                "note": "",
            }
            for key in self.keys
            for label, code in [
                ("ACCEPT", "SKU_MATCH") if key == self.keys[index] else ("REJECT", "NOT_BEST_MATCH")
            ]
        ]
        return {
            "execution_id": self.execution_id,
            "task_content_sha256": self.filed["content_sha256"],
            "expected_task_version": self.detail["task"]["version"],
            "candidate_key": self.keys[index],
            "reason_schema_version": 1,
            "primary_reason_code": "SELECTED_BEST_MATCH",
            "note": "",
            "supersedes_authorization_id": None,
            "items": items,
        } | changes

    def authorize(self, body=None, key=None, route=""):
        reply = self.admin.post(f"/{self.id}/order-authorizations{route}", body or self.choice(), key)
        if reply.status == 201:
            self.granted = reply["authorization"]
        return reply

    def revoke(self):
        return self.admin.post(f"/{self.id}/order-authorizations/{self.granted['id']}/revoke")

    def cancel(self):
        return self.admin.post(f"/{self.id}/cancel")

    def reject(self, **changes):
        body = {"execution_id": self.execution_id, "expected_task_version": self.detail["task"]["version"]}
        body |= {"reject_reason_code": "SKU_MISMATCH", "note": "", "search_again": True}
        return self.admin.post(f"/{self.id}/reject", body | changes)

    def resolve(self, reference, **more):
        return self.admin.post(f"/{self.id}/resolve", {"order_reference": reference} | more)

    def on_authorization(self, action, body=b""):
        return self.robot.post(f"/authorizations/{self.granted['id']}/{action}", body)

    def collect(self):
        return self.on_authorization("collect")

    def acknowledge(self):
        return self.on_authorization("acknowledge")

    def attempt(self, **changes):
        offer = {name: self.granted[name] for name in ("unit_price_minor", "quantity")}
        identity = self.granted["fingerprints"]["detail_sha256"]
        return {"attempt_id": self.attempt_id, "detail_sha256": identity, **offer} | changes

    def begin(self, **changes):
        return self.on_authorization("begin", self.attempt(**changes))

    def result(self, **changes):
        body = {"attempt_id": self.attempt_id, "outcome": "ORDER_CREATED", "order_reference": "A-1"}
        return self.on_authorization("result", body | changes)
