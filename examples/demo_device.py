"""A device for trying orders out. Its shop is made up: it has everything, and an order is a line in a file.

edgeconsole device add demo --json > demo.json
PYTHONPATH=. python3 examples/demo_device.py http://127.0.0.1:5700 demo.json

Its journal and its orders go in the folder demo.state, beside that file.
"""

import argparse
import json
import logging
import os
import struct
import sys
import zlib
from collections.abc import Callable
from pathlib import Path

from edgeconsole.device import Authorization, Candidate, Client, Device, Offer, Purchase, fingerprint

# The seller, the price of one in minor units, and the colour of its pictures.
CATALOGUE = (
    ("Imaginary Imports", 499, (52, 120, 200)),
    ("Pretend & Sons", 649, (40, 150, 100)),
    ("Nowhere Outlet", 1899, (210, 110, 40)),
)


class MadeUpShop:
    def __init__(self, order_list: Path) -> None:
        self._order_list = order_list

    def search(self, purchase: Purchase, keep_going: Callable[[], bool]) -> list[Candidate]:
        return [
            Candidate(
                title=f"{purchase['title'][:200]} from {seller} (made up)",
                sku_summary=purchase["sku"],
                unit_price_minor=price,
                card_sha256=fingerprint("card", seller, purchase["title"]),
                detail_sha256=fingerprint(seller, purchase["sku"]),
                detail_screenshot=picture(lambda x, y: (x - 80) ** 2 + (y - 60) ** 2 < 1600, colour),
                specification_screenshot=picture(
                    lambda x, y: y % 24 > 15 and 16 < x < 150 - y // 24 * 20, colour
                ),
                url="https://shop.invalid/item",
                model_reason="Invented by the example device. No such product exists.",
            )
            for seller, price, colour in CATALOGUE
        ]

    def look(self, authorization: Authorization) -> Offer | None:
        for seller, price, _ in CATALOGUE:
            identity = fingerprint(seller, authorization["candidate_sku"])
            if identity == authorization["fingerprints"]["detail_sha256"]:
                return Offer(identity, price, authorization["quantity"])
        return None

    def order(self, authorization: Authorization, attempt_id: str) -> str:
        reference = f"DEMO-{attempt_id[:8]}"
        with self._order_list.open("a") as order_list:
            print(reference, attempt_id, file=order_list, flush=True)
            os.fsync(order_list.fileno())
        return reference

    def find_order(self, authorization: Authorization, attempt_id: str) -> str | None:
        lines = self._order_list.read_text().splitlines() if self._order_list.exists() else []
        return next((line.split()[0] for line in lines if line.endswith(attempt_id)), None)


def picture(is_ink: Callable[[int, int], bool], colour: tuple[int, int, int]) -> bytes:
    """A two-colour PNG of 160 by 120 pixels."""
    rows = b"".join(b"\0" + bytes(is_ink(x, y) for x in range(160)) for y in range(120))
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", 160, 120, 8, 3, 0, 0, 0),
        b"PLTE" + bytes((245, 245, 240, *colour)),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    )
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("url", help="the server's --listen or --device-listen address, as a URL")
    parser.add_argument("credentials", type=Path, help="a file from `edgeconsole device add NAME --json`")
    parser.add_argument("--poll", type=float, default=2, help="seconds between asking for work (default: 2)")
    parser.add_argument("--until-idle", action="store_true", help="exit once there is nothing to do")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    credentials = json.loads(args.credentials.read_bytes())
    state = args.credentials.with_suffix(".state")
    shop = MadeUpShop(state / "orders.txt")
    with Device(Client(args.url, credentials["device_id"], credentials["key"]), state) as device:
        if args.until_idle:
            while device.step(shop):
                pass
        else:
            print("Asking for work. Stop with Ctrl-C.", file=sys.stderr)
            device.run(shop, args.poll)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
