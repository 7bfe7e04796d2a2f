"""A data folder, with the real command line and real servers on it."""

import json
import os
import subprocess
import sys
from contextlib import closing

from edgeconsole.authority import access, credentials
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from tests.support.server import Server


class Box:
    def __init__(self, root, command=(sys.executable, "-m", "edgeconsole")):
        self.root = root
        self.data = root / "data"
        self.command = list(command)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("EDGECONSOLE_")}
        self.env = inherited | {"EDGECONSOLE_DATA": str(self.data), "TZ": "UTC"}
        self._servers = []

    def cli(self, *args, input="", check=True, env=None, text=True):
        """Run one command. With `check` it must succeed; it may never end in a traceback."""
        done = subprocess.run(
            [*self.command, *map(str, args)],
            input=input if text or isinstance(input, bytes) else input.encode(),
            capture_output=True,
            text=text,
            env=self.env | (env or {}),
            cwd=self.root,
            timeout=120,
        )
        errors = done.stderr if text else done.stderr.decode(errors="replace")
        assert "Traceback" not in errors and "internal fault" not in errors, errors
        assert done.returncode == 0 or not check, errors
        return done

    def json(self, *args):
        return json.loads(self.cli(*args, "--json").stdout)

    def store(self):
        """Use it in a `with`."""
        return closing(Store(Folder(str(self.data))))

    def token(self, role="owner", user=None, project="default"):
        with self.store() as store:
            return credentials.create(store, access.local_owner(project), user or role, role)[0]

    def contents(self, *, without=("audit", "scheduler")):
        """Every row of every table, to show that a refusal changed nothing. Refusals are audited."""
        with self.store() as store, store.read():
            tables = [name for (name,) in store.rows("SELECT name FROM sqlite_schema WHERE type = 'table'")]
            return {name: store.rows(f"SELECT * FROM {name}") for name in tables if name not in without}

    def serve(self, *flags, console=True, doze_after="never", env=None, prefix=()):
        """Start a server, on a free loopback port if it has a console. `doze_after=None` is the default's."""
        if console:
            flags = ("--console", *flags, *(() if "--listen" in flags else ("--listen", "127.0.0.1:0")))
        if doze_after is not None:
            flags = (*flags, "--doze-after", doze_after)
        server = Server(self, [*prefix, *self.command, "serve", *map(str, flags)], self.env | (env or {}))
        self._servers.append(server)
        server.await_start()
        return server

    def close(self):
        for server in self._servers:
            server.stop()
        for server in self._servers:
            assert "Traceback" not in server.log() and "internal fault" not in server.log(), server.log()
