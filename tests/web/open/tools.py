"""A cookie tool's side of QingLong's Open API, and a panel for it to work on."""

import json
from urllib.parse import urlencode

from edgeconsole.authority.access import local_owner
from edgeconsole.tasks.secrets import accounts, apps, vault
from tests.support.api import Api

OWNER = local_owner()


class Tool(Api):
    """Paths are under /open."""

    def __init__(self, server, client_id, secret):
        super().__init__(server, None)
        self.client_id, self.secret = client_id, secret
        self.token = self.ask_for_token()["data"]["token"]

    def ask_for_token(self, **other):
        keys = {"client_id": self.client_id, "client_secret": self.secret} | other
        return self.send("GET", f"/open/auth/token?{urlencode(keys)}", None, {})

    def request(self, method, path, body=None, headers=None):
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        sent = {"authorization": f"Bearer {self.token}", "content-type": "application/json"}
        return self.send(method, f"/open{path}", content, sent | (headers or {}))

    def envs(self, *keys):
        return [tuple(row[key] for key in keys) for row in self.get("/envs")["data"]]


def new_tool(server, *variables, name="sync", may_run=False):
    with server.box.store() as store:
        app, secret = apps.add(store, OWNER, name, list(variables), may_run=may_run)
    return Tool(server, app.client_id, secret)


def fill_panel(box):
    """COOKIE has the ids 7 and 9, and BANK has 8."""
    with box.store() as store, store.write():
        accounts.add(store, OWNER, "qinglong/COOKIE", "pt_key=ana-key-0001;", remark="Ana", wanted_id=7)
        accounts.add(store, OWNER, "qinglong/COOKIE", "pt_key=ben-key-0002;", remark="Ben", wanted_id=9)
        accounts.add(store, OWNER, "qinglong/BANK", "precious-value", remark="savings", wanted_id=8)
        vault.put(store, OWNER, "other/COOKIE", "precious-too")
