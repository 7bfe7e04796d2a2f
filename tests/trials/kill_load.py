"""Clients that keep working while the server is killed, and remember all that they were promised."""

import http.client
import itertools
import os
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress

from edgeconsole.authority.access import local_owner
from edgeconsole.orders import devices
from edgeconsole.runner.plan import Plan
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.runs import history
from edgeconsole.tasks.secrets import vault
from tests.orders.actors import Admin, Deal, Robot, new_id
from tests.support.api import LEASE, PRESENCE, Api, cron_spec, start_body, task_body

# Fewer than the history keeps, so that every run is seen before it is pruned.
STARTS_PER_SERVER = 8
STATUSES = ("PENDING_DELIVERY", "DELIVERED", "ACKNOWLEDGED", "EXECUTING", "CONSUMED")


class Finished(Exception):
    pass


class PatientApi(Api):
    """A request that a kill cuts off goes again, unchanged, to the next server."""

    def __init__(self, token):
        super().__init__(None, token)
        self.is_open, self.is_finished = threading.Event(), False
        self.counts = Counter()

    def send(self, method, path, content, headers):
        while self.is_open.wait() and not self.is_finished:
            # Every reply has a length, so one without was cut inside its head.
            with suppress(OSError, http.client.HTTPException):
                reply = super().send(method, path, content, headers)
                if reply.status == 204 or "content-length" in reply.headers:
                    self.counts["replies"] += 1
                    return reply
        raise Finished


class Load:
    def __init__(self, box):
        self.box, self.api, self.ledger = box, PatientApi(box.token()), box.root / "ledger"
        self.ledger.touch()
        record = f"echo $EDGECONSOLE_RUN_ID $EDGECONSOLE_TASK_ID >> {self.ledger}"
        box.cli("task", "add", "ticking", "--cron", "* * * * * *", "--allow-overlap", "--shell", record)
        box.cli("task", "add", "started", "--allow-overlap", "--shell", record)
        box.cli("task", "add", "edited", "--shell", "echo 1")
        with box.store() as store:
            self.robot = Robot(self.api, *devices.add(store, local_owner(), "phone"))
        self.revision, self.run_ids, self.cli_names = 1, [], []
        self.authorizations, self.go_aheads = {}, []
        self.seen_runs, self.command = {}, None
        self.starts_left = 0
        self.faults, self.threads = [], []

    def start(self):
        for work in (self._edit, self._start_runs, self._order, self._use_cli):
            self.threads.append(threading.Thread(target=self._guard, args=[work], daemon=True))
            self.threads[-1].start()

    def finish(self):
        self.api.is_finished = True
        self.api.is_open.set()
        for thread in self.threads:
            thread.join(120)

    def open(self, server):
        self.api.server, self.starts_left = server, STARTS_PER_SERVER
        self.api.is_open.set()

    def kill_command(self):
        if self.command is not None:
            self.command.kill()

    def executed(self):
        """Each run's id with its task, as the commands wrote them down."""
        lines = [line.split() for line in self.ledger.read_text().splitlines()]
        assert len(lines) == len(dict(lines)), "a run was executed twice"
        return dict(lines)

    def check_plan(self, path):
        """Before any server has repaired it: it is all there is if the database cannot be read."""
        revision, names, plan = self.revision, list(self.cli_names), Plan(path)
        plan.reread()
        job = plan.job(("default", "edited"))
        assert job.revision >= revision and job.argv[-1] == f"echo {job.revision}", "the plan is stale"
        planned = {task_id for _, task_id in plan.tasks} | set(plan.secret_names("default", ""))
        assert set(names) <= planned, "the plan is stale"

    def check_ticks(self):
        """With no server running. A kill between a claim and its note leaves an `unknown` entry instead."""
        unknown = sum(run.due_times[0] for run in self.seen_runs.values() if run.status == "unknown")
        assert len(self.executed().keys() - self.seen_runs.keys()) <= unknown, (
            "a command ran without a record"
        )
        return unknown

    def check(self, store):
        """Promises are noted before the database is read, as the clients go on meanwhile."""
        if self.faults:
            raise self.faults[0]
        revision, names, run_ids = self.revision, list(self.cli_names), list(self.run_ids)
        promised, executed = dict(self.authorizations), self.executed()
        with store.read():
            task = editing.get(store, "default", "edited")
            self.seen_runs |= {run.id: run for run in history.latest(store, "default", None, 10_000)}
            stored = dict(store.rows("SELECT id, status FROM authorizations"))
            known = {name for (name,) in store.rows("SELECT id FROM tasks UNION SELECT name FROM secrets")}
            latest = [name for name in names if name.startswith("secret") and name in known][-3:]
            assert [vault.reveal(store, "default", name) for name in latest] == latest
        assert task.summary.revision >= revision, "an edit was lost"
        assert task.definition.spec.config["command"]["command"] == f"echo {task.summary.revision}"
        assert [each.trigger_id for each in task.triggers] in ([f"t{task.summary.revision}"], [])
        assert set(names) <= known, "a command's change was lost"
        assert set(run_ids) <= self.seen_runs.keys(), "an accepted run was lost"
        for key, status in promised.items():
            assert key in stored and STATUSES.index(stored[key]) >= STATUSES.index(status), "a step was lost"
        by_hand = {run_id for run_id, task_id in executed.items() if task_id == "started"}
        assert by_hand <= self.seen_runs.keys(), "a command ran without a record"
        ticks = [run for run in self.seen_runs.values() if run.task_id == "ticking"]
        seconds = [(run.due_times[1] if run.due_times else run.created_at_ms) // 1000 for run in ticks]
        assert len(seconds) == len(set(seconds)), "a due time ran twice"
        go_aheads = list(self.go_aheads)
        assert len(go_aheads) == len(set(go_aheads)), "an authorization was used twice"

    def _guard(self, work):
        try:
            for number in itertools.count():
                work(number)
        except Finished:
            pass
        except BaseException as fault:
            self.faults.append(fault)

    def _edit(self, _):
        """Proofs and leases die with their server. A save that was stored is answered without them."""
        wanted, server = self.revision + 1, self.api.server
        trigger = {"triggerId": f"t{wanted}", "spec": cron_spec("@yearly"), "enabled": True}
        body = task_body(f"echo {wanted}", expectedRevision=self.revision, triggers=[trigger])
        opened = self._proven(server, "POST", "/tasks/edited/authoring", None, {})
        if opened is not None:
            assert opened["task"]["revision"] == self.revision, "an edit was lost, or stored though refused"
            saved = self._proven(server, "PUT", "/tasks/edited", body, {LEASE: opened["authoring"]["lease"]})
            if saved is not None:
                self.revision = saved["task"]["revision"]
                assert self.revision == wanted

    def _proven(self, server, method, path, body, headers):
        reply = self.api.request(method, path, body, headers)
        if reply.status == 428:
            try:
                reply = self.api.request(method, path, body, headers | {PRESENCE: self.api.proof_of(reply)})
            except FileNotFoundError:
                return None
        if reply.status == 200:
            return reply
        assert reply["code"] in ("local_presence_rejected", "task_authoring_lease_rejected"), reply
        assert self.api.server is not server, reply
        return None

    def _start_runs(self, _):
        while self.starts_left <= 0 and not self.api.is_finished:
            time.sleep(0.02)
        self.starts_left -= 1
        reply = self.api.post("/tasks/started/runs", start_body(self.api.get("/tasks/started")["task"]))
        self.run_ids.append(reply["runId"])

    def _order(self, _):
        deal = Deal(Admin(self.api, self.api.token), self.robot)
        for step, status in zip(("GRANTED", "DELIVERED", "ACKNOWLEDGED"), STATUSES, strict=False):
            self.authorizations[deal.reach(step).granted["id"]] = status
        key = deal.granted["id"]
        for _ in range(3):
            if deal.begin()["proceed"]:
                self.go_aheads.append(key)
            self.authorizations[key] = "EXECUTING"
            assert deal.begin(attempt_id=new_id()).refusal == (409, "authorization_used")
        assert deal.result()["task_status"] == "SUCCEEDED"
        self.authorizations[key] = "CONSUMED"

    def _use_cli(self, number):
        if self.api.is_finished:
            raise Finished
        name = f"secret{number}" if number % 2 else f"task{number}"
        words = ["secret", "set", name] if number % 2 else ["task", "add", name, "--", "/bin/true"]
        self.command = command = subprocess.Popen(
            [*self.box.command, *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=self.box.env,
        )
        errors = command.communicate(name.encode())[1]
        assert command.returncode in (0, -9), errors
        if command.returncode == 0:
            self.cli_names.append(name)
        else:
            self.api.counts["killed commands"] += 1


def is_writing(box):
    with suppress(FileNotFoundError):
        return os.path.getsize(box.data / "edgeconsole.db-journal") > 0
    return False
