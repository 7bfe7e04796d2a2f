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
        self.reply, self.reply_headers = b"", {"Location": "/portal"}
        # If set, it gives the status and the reply for each request.
        self.answer = None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.release.set()
        self.shutdown()
        self.server_close()

    def bodies(self):
        return [json.loads(message.body) for message in self.messages]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        request = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
        status, reply = server.answer(request) if server.answer else (server.status, server.reply)
        server.tries += 1
        if status is None:
            server.release.wait()
            return
        if status == 200:
            server.messages.append(request)
        self.send_response_only(status)
        for name, value in server.reply_headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

    do_GET = do_POST

    def log_message(self, *_):
        return
