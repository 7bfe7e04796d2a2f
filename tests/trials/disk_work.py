"""A served data folder on small disks, and each kind of write and read that can be asked of it."""

import io
import json
import re
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

from edgeconsole.authority.access import local_owner
from edgeconsole.backup import sealed
from edgeconsole.cli.main import main
from edgeconsole.importers.crontab import moves
from edgeconsole.orders import devices
from edgeconsole.runner.plan import Plan
from edgeconsole.tasks.runs import history
from tests.importers.qinglong_folder import QingLong
from tests.orders.actors import PNG, WANTED, Admin, Deal, Robot, new_id, sha256
from tests.support import sample
from tests.support.api import PRESENCE, Api, task_body
from tests.support.box import Box
from tests.support.waiting import wait_until
from tests.trials.disk_mounts import Disk, fake_uptime

CRONTAB = "0 0 1 1 * /srv/never.sh\n"
CAUSE = re.compile("full|read-only|no space left", re.IGNORECASE)


class Site:
    """With `is_split`, the runtime folder has a disk of its own, as on a router."""

    def __init__(self, root, is_split):
        self.box = box = Box(root)
        self.data_disk = Disk(root / "flash")
        self.runtime_disk = Disk(root / "ram") if is_split else self.data_disk
        # The spare folder goes there, and must not outlast the test.
        self.spare_disk = Disk(Path("/dev/shm"))
        fake_uptime(root / "uptime", 86400)
        box.data = root / "flash/data"
        box.env["EDGECONSOLE_DATA"] = str(box.data)
        self.flags = ["--runtime", root / "ram/run"] if is_split else []
        self.api, self.server = Api(None, box.token()), None
        # This process ends with the test.
        moves.quiet_wait, sealed.MEMORY_BYTES, sealed.PASSES = lambda now, tasks: 0, 8192, 1

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.box.close()

    def serve(self, doze_after=0):
        self.api.server = self.server = self.box.serve(*self.flags, doze_after=doze_after)

    def command(self, *words, given=""):
        """Run it in this process, and give its error, if any."""
        stdin = io.TextIOWrapper(io.BytesIO(given.encode()))
        with (
            mock.patch("sys.stdin", stdin),
            redirect_stdout(io.TextIOWrapper(io.BytesIO())),
            redirect_stderr(io.StringIO()) as errors,
        ):
            status = main(["--data", str(self.box.data), *map(str, words)])
        return errors.getvalue() or f"status {status}" if status else None

    def proven(self, method, path, body=None):
        reply = self.api.request(method, path, body)
        if reply.status != 428:
            return reply
        return self.api.request(method, path, body, {PRESENCE: self.api.proof_of(reply)})

    def settle(self):
        with self.box.store() as store:
            waiting = "SELECT 1 FROM events WHERE due_ms IS NULL"
            wait_until(lambda: not (history.live(store) or store.value(waiting)), 60)

    def concerns(self):
        """The kinds that `status` names."""
        report = json.loads(self.box.cli("status", "--json", check=False).stdout)
        return {concern["kind"] for concern in report["concerns"]}

    def deal(self, step):
        with self.box.store() as store:
            robot = Robot(self.api, *devices.add(store, local_owner(), step))
        return Deal(Admin(self.api, self.api.token), robot).reach(step)

    def populate(self):
        with self.box.store() as store:
            for name in ("job", "spare", "doomed"):
                sample.add_task(store, name, "echo hello")
        self.run = self.api.finished(self.api.start("job")["runId"])
        steps = ("WAITING", "GRANTED", "ACKNOWLEDGED", "RUNNING", "PENDING")
        self.deals = {step: self.deal(step) for step in steps}
        self.crontab = self.box.root / "etc/crontabs/root"
        self.crontab.parent.mkdir(parents=True)
        self.crontab.write_text(CRONTAB)
        self.panel = QingLong(self.box.root / "ql")
        self.panel.write("scripts/a.sh", "echo a\n" * 2000)
        self.panel.job("a", "task a.sh")
        self.settle()

    def state(self):
        """Every row; and who runs what: the enabled tasks, the crontab and the plan."""
        with self.box.store() as store:
            enabled = store.rows("SELECT id FROM tasks WHERE enabled")
            (plan := Plan(store.folder.plan)).reread()
        planned = sorted(plan.tasks.keys() - plan.disabled), plan.secret_names("default", "")
        rows = self.box.contents(without=["scheduler", "notes_taken"])
        return rows, enabled, self.crontab.read_text(), planned

    def writes(self):
        """Each gives its error, or None once it has succeeded. None of them needs another."""
        deals, command = self.deals, self.command
        secret = {"name": "b", "plaintext": "x", "mutationId": new_id(), "expectedCurrentVersion": 0}
        requests = {
            "create a task": lambda: self.proven("PUT", "/tasks/new", task_body()),
            "delete a task": lambda: self.proven("DELETE", "/tasks/doomed?expected_revision=1"),
            "store a secret": lambda: self.proven("PUT", "/secrets", secret),
            "file a purchase": lambda: deals["PENDING"].admin.post("", WANTED),
            "collect an authorization": deals["GRANTED"].collect,
            "upload a screenshot": lambda: deals["RUNNING"].on_execution("evidence", PNG + bytes(20_000)),
            "authorize": deals["WAITING"].authorize,
            "use an authorization": deals["ACKNOWLEDGED"].begin,
            "open a task": lambda: self.proven("POST", "/tasks/job/authoring"),
        }
        return {name: lambda request=request: error_of(request()) for name, request in requests.items()} | {
            "task add": lambda: command("task", "add", "more", "--cron", "@yearly", "--shell", ": " * 4000),
            "task disable": lambda: command("task", "disable", "spare"),
            "secret set": lambda: command("secret", "set", "a", given="hunter2"),
            "token create": lambda: command("token", "create", "ana"),
            "device add": lambda: command("device", "add", "tablet"),
            "order add": lambda: command("order", "add", "Cable", "--sku", "2 m", "--currency", "EUR"),
            "import crontab": lambda: command("import", "crontab", self.crontab, "--take-over"),
            "import qinglong": lambda: command("import", "qinglong", self.panel.folder, "--apply"),
        }

    def check_reads(self):
        deal = self.deals["WAITING"]
        purchase = f"/api/v1/tasks/{deal.id}"
        paths = [
            "/tasks",
            "/runs",
            "/audit",
            "/secrets",
            "/api/v3/status",
            "/metrics",
            "/api/v1/tasks",
            purchase,
        ]
        paths.append(f"{purchase}/evidence/{sha256(PNG + deal.id.encode())}")
        for path in paths:
            assert self.api.get(path).status == 200, path
        assert self.api.output(self.run) == "hello\n"
        assert self.deals["RUNNING"].on_execution("heartbeat").status == 200
        commands = ["task list", "task show job", "task log job", "status", "audit --verify", "export"]
        for words in commands:
            assert self.command(*words.split()) is None, words
        path = self.box.root / "rescued.backup"
        assert self.command("backup", path, "--passphrase-stdin", given=sample.PASSPHRASE) is None
        return len(paths) + len(commands) + 3


def error_of(reply):
    if reply.status < 400:
        return None
    assert reply.status in (503, 507), reply
    return reply["message"]
