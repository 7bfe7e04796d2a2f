"""An HTTP client for both APIs. A path that does not start with /api/ or /metrics is inside the project."""

import base64
import http.client
import json
import uuid
from contextlib import closing

from tests.support.waiting import wait_until

PRESENCE = "x-qinglong-local-presence"
LEASE = "x-qinglong-task-authoring-lease"
FINAL = ("succeeded", "failed", "cancelled", "timed_out", "missed", "unknown")
TYPED_PURCHASE = {"title": "Fuse", "sku": "5 A", "currency": "USD", "quantity": "2", "budget": "12,50"}
SHEET = {"csv": "title,sku,currency\nFuse,5 A,USD\n"}


class Response:
    def __init__(self, status, headers, content):
        self.status, self.headers, self.content = status, headers, content
        self.json = json.loads(content) if content and "json" in headers.get("content-type", "") else None

    def __getitem__(self, key):
        assert key in self.json, self
        return self.json[key]

    def __repr__(self):
        return f"<{self.status} {self.content[:600]!r}>"

    @property
    def refusal(self):
        return self.status, self.json.get("code")


class Api:
    def __init__(self, server, token, project="default"):
        self.server, self.token, self.project = server, token, project

    def request(self, method, path, body=None, headers=None):
        """`body` is JSON data, or bytes to send as they are. A header set to None is left out."""
        if not path.startswith(("/api/", "/metrics")):
            path = f"/api/v3/projects/{self.project}{path}"
        sent = {"authorization": self.token and f"Bearer {self.token}"}
        if body is not None:
            sent["content-type"] = "application/json"
        sent = {name: value for name, value in (sent | (headers or {})).items() if value is not None}
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        return self.send(method, path, content, sent)

    def send(self, method, path, content, headers):
        with closing(http.client.HTTPConnection(self.server.url.removeprefix("http://"), timeout=60)) as link:
            link.request(method, path, content, headers)
            reply = link.getresponse()
            return Response(reply.status, reply.headers, reply.read())

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, path, body=None, headers=None):
        return self.request("POST", path, body, headers)

    def put(self, path, body=None, headers=None):
        return self.request("PUT", path, body, headers)

    def delete(self, path, headers=None):
        return self.request("DELETE", path, None, headers)

    def proof_of(self, challenge):
        """Read it from the proof file, as the folder's owner can."""
        assert challenge.refusal == (428, "local_presence_required"), challenge
        with (
            self.server.box.store() as store,
            open(f"{store.folder.presence}/{challenge['proofFileName']}") as file,
        ):
            return json.load(file)["proof"]

    def proven(self, method, path, body=None, headers=None):
        """Make a request that needs presence: take its challenge, and repeat it with the proof."""
        proof = self.proof_of(self.request(method, path, body, headers))
        return self.request(method, path, body, (headers or {}) | {PRESENCE: proof})

    def create_task(self, task_id, script="echo hello", **fields):
        reply = self.proven("PUT", f"/tasks/{task_id}", task_body(script, **fields))
        assert reply.status == 201, reply
        return reply["task"]

    def open_task(self, task_id):
        """Give the header that carries a new lease."""
        return {LEASE: self.proven("POST", f"/tasks/{task_id}/authoring")["authoring"]["lease"]}

    def start(self, task_id):
        task = self.get(f"/tasks/{task_id}")["task"]
        return self.post(f"/tasks/{task_id}/runs", start_body(task))

    def finished(self, run_id):
        return wait_until(lambda: (run := self.get(f"/runs/{run_id}")["run"])["status"] in FINAL and run)

    def output(self, run):
        """The first piece of a run's latest log."""
        reply = self.get(f"/runs/{run['id']}/attempts/{run['latestAttempt']['id']}/log")
        return base64.b64decode(reply["content"]).decode()


def task_body(script="echo hello", config=None, **fields):
    command = {"command": {"kind": "shell", "command": script}}
    return {
        "expectedRevision": None,
        "mutationId": str(uuid.uuid4()),
        "name": "Hello",
        "kind": "command",
        "spec": {"schema": "qinglong/command@v1", "config": command | (config or {})},
        "labels": {},
        "enabled": True,
        "occurredAtMs": 1800000000000,
    } | fields


def start_body(task):
    return {
        "schema": "qinglong/task-start@v1",
        "mutationId": str(uuid.uuid4()),
        "expectedRevision": task["revision"],
        "expectedContentDigest": task["contentDigest"],
    }


def cron_spec(expression, timezone="UTC"):
    config = {"expression": expression, "timezone": timezone, "misfirePolicy": "skip"}
    return {"schema": "qinglong/cron@v1", "config": config}


def trigger_body(task, expression="0 4 * * *", **fields):
    return {
        "expectedRevision": None,
        "mutationId": str(uuid.uuid4()),
        "taskId": task["taskId"],
        "taskRevision": task["revision"],
        "taskContentDigest": task["contentDigest"],
        "spec": cron_spec(expression, "utc"),
        "enabled": True,
        "occurredAtMs": 0,
    } | fields


def secret_body(name, value="hunter2", version=0):
    return {
        "name": name,
        "plaintext": value,
        "mutationId": str(uuid.uuid4()),
        "expectedCurrentVersion": version,
    }
