"""A small shop over HTTP. As a program, this is a device for it, on the reference client.

The device prints each moment of each request, and goes on once it has read a line.
"""

import http.client
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from edgeconsole.device import Candidate, Client, Device, Offer, Unreachable, fingerprint

LISTED_PRICE, CHECKOUT_PRICE = 499, 449
PICTURE = b"\x89PNG\r\n\x1a\n"


class ShopServer(HTTPServer):
    """It takes every order, a repeated one too. It answers nothing while `stalled` is held."""

    def __init__(self, host):
        super().__init__((host, 0), ShopHandler)
        self.orders, self.stalled = [], threading.Lock()


class ShopHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked, orders = json.loads(self.rfile.read(int(self.headers["content-length"]))), self.server.orders
        with self.server.stalled:
            if self.path == "/order":
                orders.append(asked | {"reference": f"S-{len(orders)}", "price": CHECKOUT_PRICE})
        replies = {
            "/search": {"price": LISTED_PRICE},
            "/look": {"price": CHECKOUT_PRICE},
            "/order": orders[-1:],
            "/orders": [order for order in orders if order["remark"] == asked.get("remark")],
        }
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(replies[self.path]).encode())

    def log_message(self, *_):
        pass


class WebShop:
    def __init__(self, address):
        self._address = address

    def _ask(self, path, **body):
        connection = http.client.HTTPConnection(self._address, timeout=30)
        connection.request("POST", path, json.dumps(body))
        return json.load(connection.getresponse())

    def search(self, purchase, keep_going):
        price, identity = self._ask("/search")["price"], fingerprint("cable")
        return [Candidate("Cable", "2 m", price, identity, identity, PICTURE, PICTURE)]

    def look(self, authorization):
        return Offer(fingerprint("cable"), self._ask("/look")["price"], authorization["quantity"])

    def order(self, authorization, attempt_id):
        return self._ask("/order", remark=attempt_id, purchase=authorization["task_id"])[0]["reference"]

    def find_order(self, authorization, attempt_id):
        return next((order["reference"] for order in self._ask("/orders", remark=attempt_id)), None)


class NarratedConnection(http.client.HTTPConnection):
    def request(self, method, url, *more):
        self.step = url.rpartition("/")[2]
        self._tell("before")
        super().request(method, url, *more)

    def getresponse(self):
        if self._tell("sent") == "impatient":
            self.sock.settimeout(0.1)
        response = super().getresponse()
        self._tell("answered")
        return response

    def _tell(self, moment):
        print(moment, self.step, flush=True)
        return sys.stdin.readline().strip()


if __name__ == "__main__":
    url, device_id, key, shop_address = sys.stdin.readline().split()
    http.client.HTTPConnection = NarratedConnection
    try:
        with Device(Client(url, device_id, key, pauses=()), "device.state") as device:
            while device.step(WebShop(shop_address)):
                pass
    except (Unreachable, OSError):
        sys.exit(75)
