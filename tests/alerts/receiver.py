"""A push service on loopback, which can be made to fail."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


class Receiver(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        # With no status, a request hangs until `release` is set, and is then dropped.
        self.status, self.release = 200, threading.Event()
        self.tries, self.messages = 0, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.release.set()
        self.shutdown()
        self.server_close()

    def bodies(self):
        return [json.loads(message.body) for message in self.messages]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), self.server.status
        self.server.tries += 1
        if status is None:
            self.server.release.wait()
            return
        if status == 200:
            self.server.messages.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        self.send_response(status)
        self.send_header("Location", "/portal")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        return
