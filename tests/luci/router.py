"""uhttpd, rpcd and LuCI's dispatcher as OpenWrt 24.10's behave, around the app's real files."""

import http.client
import json
import os
import shlex
import shutil
import subprocess
import threading
from contextlib import suppress
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from mimetypes import guess_type
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from tests.support.api import Api

APP = Path(__file__).parents[2] / "packaging/luci"
STANDINS = Path(__file__).parent / "standins"
CGI = "/cgi-bin/edgeconsole"
GROUP = "luci-app-edgeconsole"
MENU = json.loads((APP / f"usr/share/luci/menu.d/{GROUP}.json").read_text())
ACL = json.loads((APP / f"usr/share/rpcd/acl.d/{GROUP}.json").read_text())[GROUP]
# rpcd always has this session. It is nobody's, whatever the owner has granted to it.
NOBODY = "0" * 32

# Of the headers that we might send, uhttpd gives a script only these.
_PASSED_ON = ("Authorization", "Cookie", "Host", "Origin", "Referer")
_PAGE = """<!doctype html><html lang="{language}"><meta charset="utf-8"><link rel="icon" href="data:,">
<meta name="viewport" content="initial-scale=1"><body style="margin: 0">
<div class="modal" style="position: fixed; background: white"></div><div id="view"></div>
<script>L = {{ env: {env}, view: "{view}" }}</script><script type="module" src="/luci.js"></script>"""


class Router:
    def __init__(self, box, root):
        self.box, self.root = box, root
        self.door = root / "var/run/edgeconsole-luci"
        self.crontab = root / "etc/crontabs/root"
        self.command = root / "usr/bin/edgeconsole"
        for path in (self.door, self.crontab, self.command):
            path.parent.mkdir(parents=True)
        environment = shlex.join(f"{name}={box.env[name]}" for name in ("EDGECONSOLE_DATA", "TZ"))
        self.command.write_text(
            f'#!/bin/sh\nexec env {environment} {shlex.join(box.command)} "$@" --crontab {self.crontab}\n'
        )
        self.command.chmod(0o755)
        self.language = "en"
        self.sessions = {}
        self._add_session(NOBODY, {}, ["read", "write"])
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), _Uhttpd)
        self.http.router = self
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        threading.Thread(target=self.http.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, *flags, console=False, **settings):
        return self.box.serve("--luci", self.door, *flags, console=console, **settings)

    def sign_in(self, user="root", access=("read", "write")):
        session = os.urandom(16).hex()
        self._add_session(session, {"username": user}, list(access))
        return Visitor(self, session)

    def sign_out(self, visitor):
        del self.sessions[visitor.token]
        self._save_sessions()

    def close(self):
        self.http.shutdown()
        self.http.server_close()

    def _add_session(self, session, values, access):
        groups = {"luci-base": ["read", "write"], GROUP: access}
        self.sessions[session] = {"values": values, "acls": {"access-group": groups}}
        self._save_sessions()

    def _save_sessions(self):
        (self.root / "sessions.new").write_text(json.dumps(self.sessions, ensure_ascii=False))
        (self.root / "sessions.new").replace(self.root / "sessions.json")


class Visitor(Api):
    """Sends what the app's views would. Its `token` is the LuCI session's id."""

    def send(self, method, path, content, headers):
        ours = {
            name: value for name, value in headers.items() if name not in ("authorization", "content-type")
        }
        sent = {name: value for name, value in headers.items() if name == "content-type"}
        sent["authorization"] = f"LuCI {self.token} {urlencode(ours)}"
        return super().send(method, CGI + path, content, sent)

    def ask_box(self, path, body=None):
        content = None if body is None else json.dumps(body).encode()
        return self.send("GET" if body is None else "POST", f"/box{path}", content, {})

    def answer(self, challenge, approved=True):
        body = {"requestDigest": challenge["requestDigest"], "approved": approved}
        return self.post(f"/api/luci/approvals/{challenge['approvalCode']}", body)

    def proof_of(self, challenge):
        """A tap on Approve turns the ticket into one."""
        assert self.answer(challenge).status == 200
        return challenge["ticket"]


class _Uhttpd(BaseHTTPRequestHandler):
    def answer(self):
        router, path = self.server.router, urlsplit(self.path).path
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with suppress(ConnectionError):
            if path.startswith(CGI):
                self._run_script(router, body)
            elif path.startswith("/cgi-bin/luci/"):
                self._dispatch(router, path.removeprefix("/cgi-bin/luci/"))
            elif path == "/ubus/":
                self._execute(router, *body.decode().split(" ", 1))
            else:
                self._send_file(router, path)

    do_GET = do_POST = do_PUT = do_DELETE = do_OPTIONS = answer

    def log_message(self, *_):
        pass

    def _reply(self, status, headers, content):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def _run_script(self, router, body):
        variables = {f"HTTP_{name.upper()}": self.headers[name] for name in _PASSED_ON} | {
            "PATH": os.defpath,
            "SCRIPT_NAME": CGI,
            "REQUEST_URI": self.path,
            "REQUEST_METHOD": self.command,
            "REMOTE_ADDR": "192.168.1.7",
            "CONTENT_TYPE": self.headers["Content-Type"],
            "CONTENT_LENGTH": self.headers["Content-Length"],
        }
        command = [shutil.which("node"), STANDINS / "ucode.cjs", APP / f"www{CGI}", router.root]
        environment = {name: value for name, value in variables.items() if value is not None}
        printed = subprocess.run(command, input=body, stdout=subprocess.PIPE, env=environment).stdout
        head, blank_line, content = printed.partition(b"\r\n\r\n")
        if not blank_line:
            return self._reply(http.client.BAD_GATEWAY, {}, b"The process did not produce any response")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return self._reply(int(headers.pop("Status", "200")[:3]), headers, content)

    def _dispatch(self, router, path):
        session = getattr(SimpleCookie(self.headers["Cookie"]).get("sysauth_http"), "value", None)
        if session not in router.sessions:
            return self._reply(403, {"Content-Type": "text/html"}, b"<h2>Authorization Required</h2>")
        action = MENU[path]["action"]
        if action["type"] == "firstchild":
            action = min((MENU[name] for name in MENU if name != path), key=lambda node: node["order"])[
                "action"
            ]
        env = json.dumps({"sessionid": session, "readonly": "write" not in self._access(router, session)})
        page = _PAGE.format(language=router.language, env=env, view=action["path"])
        return self._reply(200, {"Content-Type": "text/html", "X-Frame-Options": "SAMEORIGIN"}, page.encode())

    def _access(self, router, session):
        return router.sessions[session]["acls"]["access-group"][GROUP]

    def _execute(self, router, session, command):
        if not any(command in ACL[level].get("file", {}) for level in self._access(router, session)):
            return self._reply(403, {}, b"")
        if command == "/etc/init.d/edgeconsole restart":
            router.serve()
        return self._reply(200, {}, b'{"code": 0}')

    def _send_file(self, router, path):
        file = STANDINS / "luci.js" if path == "/luci.js" else APP / f"www{path}"
        if path.startswith("/luci-static/edgeconsole/"):
            file = router.door / "page" / path.removeprefix("/luci-static/edgeconsole/")
        if not file.is_file():
            return self._reply(404, {}, b"")
        return self._reply(200, {"Content-Type": guess_type(file)[0]}, file.read_bytes())
