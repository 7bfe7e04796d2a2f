"""One walk through both APIs, which earns every reply that is not an error."""

import re
import shutil
import uuid
from contextlib import closing

from openapi_schema_validator import OAS31Validator

from tests.alerts.receiver import Receiver
from tests.contract.client import DOCUMENT, OPERATIONS
from tests.support.api import (
    FINAL,
    LEASE,
    PRESENCE,
    SHEET,
    TYPED_PURCHASE,
    Api,
    cron_spec,
    start_body,
    task_body,
)
from tests.support.sample import IMAGE
from tests.support.waiting import wait_until


class Tour:
    def __init__(self, client):
        self.client, self.ids = client, {"projectId": "default"}
        # The last request of each operation that worked, for the fuzzer to start from.
        self.examples = {}

    def case(self, operation_id, body=None, headers=None, **query):
        method, path = OPERATIONS[operation_id]
        parts = {"path_parameters": {name: self.ids[name] for name in re.findall("{(.*?)}", path)}}
        parts |= {"query": query, "headers": {"Idempotency-Key": str(uuid.uuid4())} | (headers or {})}
        if body is not None:
            media_type = "image/png" if isinstance(body, bytes) else "application/json"
            parts |= {"body": body, "media_type": media_type}
            shape = DOCUMENT["paths"][path][method.lower()]["requestBody"]["content"][media_type]
            OAS31Validator(shape.get("schema", {}) | {"components": DOCUMENT["components"]}).validate(body)
        self.examples[operation_id] = parts
        return self.client.operation(operation_id).Case(**parts)

    def do(self, *request, **query):
        reply = self.client.send(self.case(*request, **query))
        assert reply.status_code < 300 or reply.status_code == 410, reply.text
        return reply.json() if reply.content.startswith(b"{") else None

    def walk(self):
        self.tasks()
        self.scripts()
        self.alerts()
        self.runs()
        self.orders()
        for operation_id, (method, _) in OPERATIONS.items():
            if method == "GET" and operation_id not in self.examples:
                self.do(operation_id)

    def tasks(self):
        do, self.ids["taskId"], self.ids["triggerId"] = self.do, "hello", "yearly"
        for name in ("kept", "gone"):
            for version in (0, 1):
                secret = {"name": name, "plaintext": "x", "expectedCurrentVersion": version}
                do("putV3Secrets", secret | {"mutationId": str(uuid.uuid4())})
        do("deleteV3Secrets", name="Z29uZQ", expected_version=2)
        account = do("postV3SecretsAccounts", {"variable": "shop/COOKIE", "plaintext": "x", "remark": "Ana"})
        do("putV3SecretsDetails", {"name": account["name"], "enabled": False})
        do("getV3Secrets", limit=1)
        do("putV3TasksTaskId", task_body())
        do("deleteV3TasksTaskId", expected_revision=1)
        do("putV3TasksTaskId", task_body(description="Says hello"))
        lease = do("postV3TasksTaskIdAuthoring")["authoring"]["lease"]
        do("deleteV3TasksTaskIdAuthoring", None, {LEASE: lease})
        lease = do("postV3TasksTaskIdAuthoring")["authoring"]["lease"]
        do("putV3TasksTaskId", task_body(expectedRevision=2), {LEASE: lease})
        task = do("postV3TasksTaskIdEnabled", {"enabled": True, "expectedRevision": 3})["task"]
        trigger = {"taskId": "hello", "taskRevision": 4, "taskContentDigest": task["contentDigest"]}
        trigger |= {"spec": cron_spec("0 0 29 2 *"), "enabled": True, "occurredAtMs": 0}
        for revision in (None, 1, None):
            do(
                "putV3TriggersTriggerId",
                trigger | {"expectedRevision": revision, "mutationId": str(uuid.uuid4())},
            )
            if revision:
                do("deleteV3TriggersTriggerId", expected_revision=2)
        do("getV3TasksTaskId")
        do("getV3TasksTaskIdRevisions")
        do("postV3TasksTaskIdHistory")
        do("postV3TasksTaskIdRollback", {"revision": 4, "amendment": 1, "expectedRevision": 4})
        do("postV3TaskBatches", {"action": "enable", "tasks": {"hello": 5}})
        for paused in (True, False):
            do("postV3Pause", {"paused": paused})
            do("postV3TasksTaskIdPause", {"paused": paused})
        do("postV3SchedulePreview", {"expression": "@daily", "timezone": "CST-8"})
        challenge = Api(self.client.server, self.client.token).post("/tasks/hello/authoring")
        self.ids["authorizationId"] = challenge["authorizationId"]
        do("deleteV3PresenceAuthorizationId", None, {PRESENCE: challenge["ticket"]})

    def scripts(self):
        def save(headers=None):
            body = {"name": "hello.sh", "content": "echo hello", "mutationId": str(uuid.uuid4())}
            self.do("putV3Scripts", body, headers)

        def lease():
            return {LEASE: self.do("postV3ScriptsAuthoring", name="hello.sh")["lease"]}

        save()
        self.do("deleteV3ScriptsAuthoring", None, lease(), name="hello.sh")
        save(lease())

    def runs(self):
        do, log = self.do, "getV3RunsRunIdAttemptsAttemptIdLog"
        cancel = {"schema": "qinglong/run-cancellation@v1", "mutationId": "stop"}
        self.ids["taskId"] = "slow"
        do("putV3TasksTaskId", task_body("sleep 60"))
        for task_id in ("slow", "hello"):
            self.ids["taskId"] = task_id
            start = start_body(do("getV3TasksTaskId")["task"])
            self.ids |= {name: do("postV3TasksTaskIdRuns", start)[name] for name in ("runId", "attemptId")}
            if task_id == "slow":
                do(log)
                do("postV3RunsRunIdCancellation", cancel)
            wait_until(lambda: do("getV3RunsRunId")["run"]["status"] in FINAL)
        do("postV3RunsRunIdCancellation", cancel)
        do(log, length=2)
        do(f"{log}Matches", text="hello")
        shutil.rmtree(self.client.server.box.data / "logs")
        do(log)

    def alerts(self):
        self.ids["taskId"] = "alert"
        with closing(Receiver()) as receiver:
            for _ in range(2):
                self.do("putV3AlertsTaskId", {"service": "webhook", "url": receiver.url})
            self.do("getV3Alerts")
            self.do("postV3SecretUses")
            self.do("postV3TaskLabels")
            self.do("postV3TaskBatches", {"action": "delete", "tasks": {"alert": 1}})

    def orders(self):
        do, device = self.do, "postV1DeviceAuthorizationsAuthorizationId"
        do("postV1DeviceClaims")
        self.search()
        do("postV1DeviceExecutionsExecutionIdFinish", {"outcome": "MANUAL_REQUIRED"})
        do("postV1TasksTaskIdResolve", {"order_reference": None, "note": "nothing was ordered"})
        rejection = {key: value for key, value in self.search().items() if key.startswith("ex")}
        do(
            "postV1TasksTaskIdReject",
            rejection | {"reject_reason_code": "OUT_OF_STOCK", "search_again": True},
        )
        do("postV1TasksTaskIdCancel")

        choice = self.search()
        granted = do(
            "postV1TasksTaskIdOrderAuthorizationsForm", choice | {"accept_reason_codes": ["SKU_MATCH"]}
        )
        self.ids["authorizationId"] = granted["authorization"]["id"]
        do("postV1TasksTaskIdOrderAuthorizationsAuthorizationIdRevoke")
        item = {
            "candidate_key": choice["candidate_key"],
            "label": "ACCEPT",
            "primary_reason_code": "SKU_MATCH",
        }
        choice["items"] = [item | {"reason_codes": ["SKU_MATCH"]}]
        choice["expected_task_version"] = do("getV1TasksTaskId")["task"]["version"]
        self.ids["authorizationId"] = do("postV1TasksTaskIdOrderAuthorizations", choice)["authorization"][
            "id"
        ]
        do(f"{device}Collect")
        do(f"{device}Acknowledge")
        attempt = {"attempt_id": str(uuid.uuid4())}
        do(
            f"{device}Begin",
            attempt | {"detail_sha256": self.ids["sha256"], "unit_price_minor": 5, "quantity": 1},
        )
        do(f"{device}Result", attempt | {"outcome": "ORDER_CREATED", "order_reference": "A-1"})
        do("getV1TasksTaskId")
        self.search()
        do("postV1TasksForm", TYPED_PURCHASE)
        do("postV1TasksImportPreview", SHEET)
        do("postV1TasksImport", SHEET)

    def search(self):
        """Takes a new purchase as far as its review, and gives the start of a choice."""
        do, device = self.do, "postV1DeviceExecutionsExecutionId"
        wanted = {"title": "Cable", "sku": "C6", "quantity": 1, "currency": "EUR", "max_total_minor": None}
        purchase = do("postV1Tasks", wanted)
        do("postV1DeviceClaims")
        self.ids |= {"taskId": purchase["id"], "executionId": do("postV1DeviceClaims")["execution"]["id"]}
        do(f"{device}Heartbeat")
        self.ids["sha256"] = shot = do(f"{device}Evidence", IMAGE)["sha256"]
        kinds = ("card", "detail", "detail_evidence", "specification_evidence")
        candidate = {"title": "Cable", "sku_summary": "2 m", "unit_price_minor": 5}
        candidate["fingerprints"] = {f"{kind}_sha256": shot for kind in kinds}
        content = {"task_content_sha256": purchase["content_sha256"]}
        proposed = do(f"{device}Candidates", content | {"candidates": [candidate]})
        return content | {
            "execution_id": self.ids["executionId"],
            "expected_task_version": proposed["task_version"],
            "candidate_key": proposed["candidate_keys"][0],
            "reason_schema_version": 1,
            "primary_reason_code": "SELECTED_ONLY_MATCH",
        }
