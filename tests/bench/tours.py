"""Walks through every route and every command, which time each step."""

import email
import json
import re
from collections import defaultdict
from functools import cached_property

from edgeconsole import ids
from edgeconsole.web import areas
from tests.bench import clients
from tests.orders.actors import Deal, ServedSite, new_id
from tests.support.api import (
    LEASE,
    PRESENCE,
    SHEET,
    TYPED_PURCHASE,
    Api,
    Response,
    cron_spec,
    secret_body,
    task_body,
    trigger_body,
)


def route_of(method, path):
    """Its path in the route table. QingLong's Open API is not in that."""
    if path.startswith("/open/"):
        return re.sub(r"\d+", "{id}", path)
    routes = (route for route in areas.all_routes() if route.method == method)
    matching = (route for route in routes if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", route.path), path))
    return min(matching, key=lambda route: route.path.count("{")).path


class LazyResponse(Response):
    """Parsing a large reply at once would hold up the thread that is timing the server's stalls."""

    def __init__(self, status, headers, content):
        self.status, self.headers, self.content = status, headers, content

    @cached_property
    def json(self):
        return Response(self.status, self.headers, self.content).json


class RouteTour(Api):
    def __init__(self, server):
        super().__init__(server, server.box.token())
        self.samples = defaultdict(list)
        self.site = ServedSite(server)
        self.site.request = self.request
        self.admin, self.robot = self.site.admin(), self.site.robot()
        self._key = server.box.json("app", "add", "tour", "--variable", "COOKIE", "--run")

    def send(self, method, path, content, headers):
        request = clients.http_request(method, path, headers, content or b"")
        seconds, head, body = clients.exchange(clients.port_of(self.server), request)
        line, _, fields = head.partition(b"\r\n")
        reply = LazyResponse(int(line.split()[1]), email.message_from_bytes(fields), body)
        if reply.status != 428:
            assert reply.status < 300, (path, reply)
            self.samples[f"{method} {route_of(method, path.partition('?')[0])}"].append(seconds)
        return reply

    def walk(self, name):
        self._tasks(name)
        self._orders()
        self._scripts(f"{name}.sh")
        self._accounts(name)

    def _tasks(self, name):
        task = self.create_task(name)
        self.proven("PUT", f"/triggers/{name}", trigger_body(task))
        self.proven("PUT", "/secrets", secret_body(name))
        run = self.finished(self.start(name)["runId"])
        self.output(run)
        self.post(
            f"/runs/{run['id']}/cancellation", {"schema": "qinglong/run-cancellation@v1", "mutationId": "m"}
        )
        for path in (
            *("/tasks", "/task-overview", "/triggers", f"/triggers/{name}", "/secrets", "/runs", "/audit"),
            *(
                f"/runs/{run['id']}/events",
                f"/runs/{run['id']}/steps",
                "/api/v3/me",
                "/api/v3/status",
                "/metrics",
                "/api/v3/zones",
                "/audit/filters",
                "/alerts",
                f"/tasks/{name}/revisions",
                f"/runs/{run['id']}/attempts/{run['latestAttempt']['id']}/log/matches?text=hello",
            ),
        ):
            self.get(path)
        config = cron_spec("*/5 4 * * 1-5")["config"]
        self.post("/api/v3/schedule-preview", {key: config[key] for key in ("expression", "timezone")})
        challenge = self.post(f"/tasks/{name}/authoring")
        self.delete(f"/presence/{challenge['authorizationId']}", {PRESENCE: challenge["ticket"]})
        self.delete(f"/tasks/{name}/authoring", self.open_task(name))
        self.proven("PUT", f"/tasks/{name}", task_body(expectedRevision=1), self.open_task(name))
        self.proven("DELETE", f"/triggers/{name}?expected_revision=1")
        self.proven("DELETE", f"/secrets?name={ids.to_base64url(name.encode())}&expected_version=1")
        self.proven("POST", f"/tasks/{name}/enabled", {"enabled": False, "expectedRevision": 2})
        for paused in (True, False):
            self.proven("POST", "/api/v3/pause", {"paused": paused})
            self.proven("POST", f"/tasks/{name}/pause", {"paused": paused})
        self.proven("POST", f"/tasks/{name}/history")
        self.proven("POST", f"/tasks/{name}/rollback", {"revision": 1, "expectedRevision": 3})
        self.proven("DELETE", f"/tasks/{name}?expected_revision=4")
        self.proven("PUT", f"/alerts/{name}-alert", {"service": "webhook", "url": "http://127.0.0.1:9/hook"})
        self.proven("POST", "/secret-uses")
        self.proven("POST", "/task-labels")
        self.proven("POST", "/task-batches", {"action": "delete", "tasks": {f"{name}-alert": 1}})

    def _scripts(self, name):
        def save(content, headers=None):
            self.proven(
                "PUT", "/scripts", {"name": name, "content": content, "mutationId": new_id()}, headers
            )

        def lease():
            return {LEASE: self.proven("POST", authoring)["lease"]}

        authoring = f"/scripts/authoring?name={name}"
        save("echo hello\n" * 200)
        self.delete(authoring, lease())
        save("echo again\n" * 200, lease())
        self.get("/scripts")

    def _accounts(self, name):
        def call(method, path, body=None):
            headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
            return self.send(method, f"/open/{path}", body and json.dumps(body).encode(), headers)["data"]

        added = {"variable": "qinglong/COOKIE", "plaintext": f"key={name};"}
        account = self.proven("POST", "/secrets/accounts", added)
        self.proven("PUT", "/secrets/details", {"name": account["name"], "remark": name})
        query = "client_id={client_id}&client_secret={client_secret}".format_map(self._key)
        token = self.send("GET", f"/open/auth/token?{query}", None, {})["data"]["token"]
        last = call("GET", "envs")[-1]
        call("PUT", "envs", {"id": last["id"], "name": "COOKIE", "value": f"key={name}-renewed;"})
        call("GET", f"crons/{call('GET', 'crons')['data'][-1]['id']}/log")

    def _orders(self):
        admin = self.admin
        ordered = Deal(admin, self.robot).reach("CONSUMED")
        for path in ("", "/export", "/api/v1/reason-codes", "/api/v1/devices"):
            admin.get(path)
        admin.get(f"/{ordered.id}/evidence/{ordered.granted['fingerprints']['detail_evidence_sha256']}")
        rejected = Deal(admin, self.robot).reach("WAITING")
        form = {
            "accept_reason_codes": ["SKU_MATCH"],
            "reject_reason_code": "NOT_BEST_MATCH",
        } | rejected.choice()
        del form["items"]
        rejected.authorize(form, new_id(), "/form")
        rejected.revoke()
        rejected.reject()
        rejected.cancel()
        stuck = Deal(admin, self.robot).reach("RUNNING")
        stuck.on_execution("heartbeat")
        stuck.on_execution("finish", {"outcome": "MANUAL_REQUIRED"})
        admin.post(f"/{stuck.id}/resolve", {"order_reference": None, "note": "Nothing was ordered"})
        admin.post("/form", TYPED_PURCHASE)
        admin.post("/import/preview", SHEET)
        admin.post("/import", SHEET | {"again": True})
        self.cancel_pending("&search=Fuse")

    def cancel_pending(self, filters=""):
        """Or the device would be given these before the purchase that it is meant to get."""
        for purchase in self.admin.get(f"?status=PENDING{filters}")["tasks"]:
            self.admin.post(f"/{purchase['id']}/cancel")


class CommandTour:
    def __init__(self, server):
        self.samples = defaultdict(list)
        self._box, self._api = server.box, server.api()

    def _time(self, command, *more, **options):
        done = []
        seconds = clients.seconds_of(lambda: done.append(self._box.cli(*command.split(), *more, **options)))
        self.samples[command].append(seconds)
        return done[0].stdout

    def walk(self, name):
        time, root = self._time, self._box.root
        time("secret set", name, input="value")
        time("task add", name, "--cron", "0 4 * * *", "--", "/bin/echo", "hello")
        time("task edit", name, env={"EDITOR": "sed -i s/hello/again/", "VISUAL": ""})
        time("task run --wait", name)
        for command in ("show", "log", "runs", "history", "disable", "enable"):
            time(f"task {command}", name)
        time("task stop", name, check=False)
        time("task rollback", name, 1)
        time("task delete", name)
        time("secret delete", name)
        time("approve --yes", self._api.post("/tasks/job-00000/authoring")["approvalCode"])
        time("token revoke", time("token create", name).split("_")[1])
        time("device add", name)
        time("device revoke", name)
        purchase = self._box.json("order", "add", "Cable", "--sku", "blue", "--currency", "USD")["id"]
        time("order show", purchase)
        time("order cancel", purchase)
        time("order add", "Cable", "--sku", "blue", "--currency", "USD")
        time("schedule", "0 4 * * *")
        time("emit", "wan.up")
        time("import crontab --dialect busybox --apply", "-", input=f"0 4 1 1 * echo {name}\n")
        for command in (
            "task list",
            "secret list",
            "token list",
            "device list",
            "order list",
            "status",
            "audit",
        ):
            time(command)
        time("audit --verify")
        time("db migrate")
        time("doctor", check=False)
        (root / "fleet.json").write_text(time("export"))
        time("apply", "fleet.json")
        time("export kubernetes", "--image", "example/jobs", check=False)
        time("backup --passphrase-stdin", f"{name}.backup", input="a long passphrase")
        time("restore --passphrase-stdin", f"{name}.backup", "--data", root / name, input="a long passphrase")
