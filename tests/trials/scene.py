"""A server with one of everything on it, and a sound request for each route in the route table."""

import json
import re
import uuid
from contextlib import closing
from typing import NamedTuple

from edgeconsole import clock, device, ids
from edgeconsole.web import areas
from tests.orders.actors import PNG, WANTED, Deal, ServedSite, sha256
from tests.support.api import PRESENCE, SHEET, TYPED_PURCHASE, cron_spec, start_body, task_body

ROUTES = areas.all_routes()
# It stands in every part of the task that a token alone may not see.
HIDDEN = "hidden-9f3c1b7e"
SPARE_SECRET = "SPARE"


class Request(NamedTuple):
    method: str
    path: str
    content: bytes | None
    headers: dict[str, str]

    def with_headers(self, headers):
        return self._replace(headers=self.headers | headers)

    def with_token(self, token):
        return self.with_headers({"authorization": f"Bearer {token}"})

    def signed(self, device_id, key, seconds_ago=0):
        created = clock.now_ms() // 1000 - seconds_ago
        path = self.path.partition("?")[0]
        return self.with_headers(device.sign_request(device_id, key, path, self.content or b"", created))


def is_for_devices(route):
    return route.path.startswith("/api/v1/device/")


def secret_body(name, value, version=0):
    return {"name": name, "plaintext": value, "mutationId": _new_id(), "expectedCurrentVersion": version}


def _script_body(name):
    return {"name": name, "content": f"echo {HIDDEN}\n", "mutationId": _new_id()}


class Scene:
    def __init__(self, server):
        self.server, self.owner = server, server.api()
        self.task = self.owner.create_task("job", **self._definition())
        self.run = self.owner.finished(self.owner.start("job")["runId"])
        assert self.owner.proven("PUT", "/secrets", secret_body(SPARE_SECRET, HIDDEN)).status == 201
        assert self.owner.proven("PUT", "/triggers/yearly", self._trigger()).status == 201
        assert self.owner.proven("PUT", "/scripts", _script_body("job.sh")).status == 201
        site = ServedSite(server)
        with closing(site.store):
            admin, self.robot = site.admin(), site.robot()
        self.deal = Deal(admin, self.robot).reach("GRANTED")
        self._bodies = self._order_bodies()

    def request(self, route):
        """Without a token or signature. A PUT makes something new each time."""
        path = re.sub(r"\{(\w+)\}", lambda found: self._id(route, found[1]), route.path)
        query = route.query and route.query.__name__
        if query == "RevisionQuery":
            path += "?expected_revision=1"
        elif query == "SecretDeleteQuery":
            path += f"?name={ids.to_base64url(SPARE_SECRET.encode())}&expected_version=1"
        elif query == "MatchQuery":
            path += "?text=done"
        elif query == "ScriptNameQuery":
            path += "?name=job.sh"
        if route.body is None:
            return Request(route.method, path, None, {})
        content = (
            PNG + b"new" if route.body is bytes else json.dumps(self._body(route.body.__name__)).encode()
        )
        headers = {"content-type": "application/json", "idempotency-key": _new_id()}
        return Request(route.method, path, content, headers)

    def send(self, request):
        return self.owner.send(*request)

    def withdraw(self, challenge, token):
        path = f"/presence/{challenge['authorizationId']}"
        headers = {"authorization": f"Bearer {token}", PRESENCE: challenge["ticket"]}
        assert self.owner.delete(path, headers).status == 200

    def _id(self, route, name):
        if route.method == "PUT" and name != "projectId":
            return _new_id()
        return {
            "projectId": "default",
            "taskId": self.deal.id if route.path.startswith("/api/v1/") else "job",
            "triggerId": "yearly",
            "runId": self.run["id"],
            "attemptId": self.run["latestAttempt"]["id"],
            "executionId": self.deal.execution_id,
            "authorizationId": self.deal.granted["id"],
            "sha256": sha256(PNG + self.deal.id.encode()),
        }[name]

    def _body(self, shape):
        makers = {
            "TaskPut": lambda: task_body(**self._definition(), triggers=[]),
            "TriggerPut": self._trigger,
            "SecretPut": lambda: secret_body(_new_id(), HIDDEN),
            "AccountPost": lambda: {"variable": "shop/COOKIE", "plaintext": HIDDEN},
            "SecretEdit": lambda: {"name": SPARE_SECRET, "remark": _new_id()},
            "ScriptPut": lambda: _script_body(f"{_new_id()}.sh"),
            "StartPost": lambda: start_body(self.task),
            "EnabledPost": lambda: {"enabled": False, "expectedRevision": 1},
            "CancelPost": lambda: {"schema": "qinglong/run-cancellation@v1", "mutationId": _new_id()},
            "RollbackPost": lambda: {"revision": 1, "expectedRevision": 1},
            "PausePost": lambda: {"paused": True},
            "TaskBatch": lambda: {"action": "disable", "tasks": {"job": 1}},
            "NewAlert": lambda: {"service": "webhook", "url": "http://127.0.0.1:9/hook"},
            "PreviewPost": lambda: {"expression": "30 4 * * *", "timezone": "UTC"},
        }
        return makers[shape]() if shape in makers else self._bodies[shape]

    def _definition(self):
        variables = [{"name": "PLAIN", "kind": "public", "value": HIDDEN}]
        return {
            "script": f"echo done # {HIDDEN}",
            "config": {"environment": variables, "stdin": HIDDEN, "timeoutMs": 60_000, "x-note": HIDDEN},
            "description": HIDDEN,
            "labels": {"team": HIDDEN},
        }

    def _trigger(self):
        return {
            "expectedRevision": None,
            "mutationId": _new_id(),
            "taskId": "job",
            "taskRevision": 1,
            "taskContentDigest": self.task["contentDigest"],
            "spec": cron_spec("7 3 29 2 *"),
            "enabled": True,
            "occurredAtMs": 1800000000000,
        }

    def _order_bodies(self):
        deal = self.deal
        choice = deal.choice(supersedes_authorization_id=deal.granted["id"])
        reasons = {"accept_reason_codes": ["SKU_MATCH"], "reject_reason_code": "NOT_BEST_MATCH"}
        version = {name: choice[name] for name in ("execution_id", "expected_task_version")}
        return {
            "Nothing": {},
            "NewPurchase": WANTED,
            "TypedPurchase": TYPED_PURCHASE,
            "Sheet": SHEET,
            "Choice": choice,
            "ShortChoice": {name: value for name, value in choice.items() if name != "items"} | reasons,
            "Rejection": version | {"reject_reason_code": "SKU_MISMATCH", "search_again": True},
            "Resolution": {"order_reference": None, "note": "settled"},
            "Batch": deal.batch(),
            "Finish": {"outcome": "FAILED", "note": "gave up"},
            "OrderAttempt": deal.attempt(),
            "Result": {"attempt_id": deal.attempt_id, "outcome": "FAILED"},
        }


def _new_id():
    return str(uuid.uuid4())
