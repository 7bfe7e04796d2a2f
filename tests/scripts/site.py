"""A repository of stand-in scripts, and an owner who types commands in the test's own process."""

import base64
import io
import json
import os
import subprocess
import sys
from types import SimpleNamespace

from edgeconsole.cli.main import main
from edgeconsole.scripts import subscribed_tasks
from edgeconsole.tasks.definitions import editing
from tests.alerts.receiver import Receiver
from tests.backup.backups import tree


def script(says, cron="0 8 * * *", name="Sign"):
    return f"# cron: {cron}\n# new Env('{name}')\necho {says}\n"


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main", "--template=")

    def git(self, *words, input=b""):
        command = ["git", "-c", "user.name=Ana", "-c", "user.email=ana@example.org", *words]
        done = subprocess.run(command, cwd=self.path, input=input, check=True, stdout=subprocess.PIPE)
        return done.stdout.decode().strip()

    def commit(self, files):
        """None removes a file."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=Change")

    def blob(self, content):
        return self.git("hash-object", "-w", "--stdin", input=content.encode())

    def raw_tree(self, entries):
        """Of (mode, name, object id), without the checks that git would make."""
        content = b"".join(
            b"%s %s\0%s" % (mode.encode(), name, bytes.fromhex(found)) for mode, name, found in entries
        )
        return self.git("hash-object", "-w", "-t", "tree", "--literally", "--stdin", input=content)

    def commit_tree(self, tree_id):
        self.git("update-ref", "refs/heads/main", self.git("commit-tree", "-m", "Odd", tree_id))


def serve_over_http(repository, login):
    """git's own server, behind a password."""
    server = Receiver()

    def answer(request):
        if request.headers["authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
            server.reply_headers = {"WWW-Authenticate": 'Basic realm="git"'}
            return 401, b""
        path, _, query = request.path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(repository.path.parent.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
        }
        said = subprocess.check_output(["git", "http-backend"], input=request.body, env=variables)
        head, _, body = said.partition(b"\r\n\r\n")
        server.reply_headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return 200, body

    server.answer = answer
    return server


class Owner:
    def __init__(self, box, capture, monkeypatch):
        self.box, self._capture, self._monkeypatch = box, capture, monkeypatch
        self.home = box.data / "qinglong/default"
        self.scripts = self.home / "scripts"

    def __call__(self, *words, input=b"", status=0):
        """Gives what it printed, as `out` and `err`."""
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input)))
        self._capture.readouterr()
        found = main(["--data", str(self.box.data), *map(str, words)])
        out, err = self._capture.readouterr()
        assert found == status and "internal fault" not in err, out + err
        return SimpleNamespace(out=out, err=err)

    def json(self, *words):
        return json.loads(self(*words, "--json").out)

    def shown(self):
        return self.json("subscription", "show", "daily")

    def approve(self):
        return self("subscription", "approve", "daily", self.shown()["waitingCode"])

    def files(self):
        """The scripts of the repository `ana/repo`, with their contents."""
        folder = self.scripts / "ana_repo"
        return {
            str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()
        }

    def tasks(self):
        """Each task's name and schedules, but for those that look for updates."""
        with self.box.store() as store, store.read():
            return {
                task.summary.task_id: (task.definition.name, *subscribed_tasks.schedules_of(task))
                for _, task in editing.every_task(store)
                if not task.summary.task_id.startswith("subscription-")
            }

    def audited(self, start):
        with self.box.store() as store:
            return store.rows(
                "SELECT action, subject FROM audit WHERE action LIKE ? ORDER BY sequence", f"{start}%"
            )

    def everything(self):
        return self.box.contents(), tree(self.scripts)
