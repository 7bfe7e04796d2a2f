"""A client for a device that proposes and places orders. Copy this one file: it needs only Python 3.11.

    with Device(Client("http://192.168.1.1:5701", device_id, key), "/var/lib/my-device") as device:
        device.run(MyShop())

The shop is your code (see `Shop`). This client signs requests, believes only signed replies, corrects its
clock, retries, and calls `Shop.order` at most once for an authorization, whatever crashes in between.
"""

import base64
import fcntl
import hashlib
import hmac
import http.client
import json
import logging
import os
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, TypedDict
from urllib.parse import urlsplit

log = logging.getLogger("edgeconsole.device")

_REQUEST_COMPONENTS = '("@method" "@path" "content-digest")'
_REPLY_COMPONENTS = '("@status" "content-digest" "signature";req;key="sig1")'
_MAX_REPLY_BYTES = 1 << 20


class Purchase(TypedDict):
    id: str
    title: str
    sku: str
    quantity: int
    currency: str
    max_total_minor: int | None
    description: str | None
    content_sha256: str


class Authorization(TypedDict):
    """Permission to create one unpaid order. `fingerprints["detail_sha256"]` names the candidate."""

    id: str
    task_id: str
    candidate_sku: str
    quantity: int
    unit_price_minor: int
    currency: str
    fingerprints: dict[str, str]


@dataclass(frozen=True)
class Candidate:
    """Without both digests and both screenshots (PNG, JPEG or WebP), it is shown but cannot be chosen."""

    title: str
    sku_summary: str
    unit_price_minor: int
    card_sha256: str | None
    detail_sha256: str | None
    detail_screenshot: bytes | None
    specification_screenshot: bytes | None
    url: str | None = None
    model_reason: str | None = None


@dataclass(frozen=True)
class Offer:
    """What the shop's order form shows now."""

    detail_sha256: str
    unit_price_minor: int
    quantity: int


class Shop(Protocol):
    def search(self, purchase: Purchase, keep_going: Callable[[], bool]) -> Sequence[Candidate]:
        """Find up to five candidates. In a long search, call `keep_going` often, and stop if it says no."""

    def look(self, authorization: Authorization) -> Offer | None:
        """Fill in the order form, and do not submit it. None means that the item is gone."""

    def order(self, authorization: Authorization, attempt_id: str) -> str | None:
        """Submit, without paying. Give the order's reference, or None if the shop surely made no order."""

    def find_order(self, authorization: Authorization, attempt_id: str) -> str | None:
        """After a crash, look in the order list. None means surely no order; if unsure, raise."""


class Unreachable(Exception):
    """No signed answer came, so the request may or may not have been carried out."""


class Refused(Exception):
    """The server's signed refusal."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(f"{status} {code}: {message}")
        self.status, self.code = status, code


class Reply(NamedTuple):
    status: int
    body: Any


def fingerprint(*stable_facts: str) -> str:
    """A digest of what identifies an item, such as shop, item id and variant. Never include a price."""
    return hashlib.sha256(json.dumps(stable_facts).encode()).hexdigest()


def sign_request(device_id: str, key: bytes, path: str, body: bytes, created: int) -> dict[str, str]:
    """The three headers of a signed POST."""
    digest = _content_digest(body)
    parameters = f'{_REQUEST_COMPONENTS};created={created};keyid="{device_id}";alg="hmac-sha256"'
    base = f'"@method": POST\n"@path": {path}\n"content-digest": {digest}\n"@signature-params": {parameters}'
    return {"Content-Digest": digest, "Signature-Input": f"sig1={parameters}", "Signature": _sign(key, base)}


def is_signed_reply(
    key: bytes, request_signature: str, status: int, signature_input: str, signature: str, body: bytes
) -> bool:
    """Whether this is the server's reply to the very request that had that Signature header."""
    base = (
        f'"@status": {status}\n"content-digest": {_content_digest(body)}\n'
        f'"signature";req;key="sig1": {request_signature.removeprefix("sig1=")}\n'
        f'"@signature-params": {signature_input.removeprefix("sig1=")}'
    )
    is_our_profile = signature_input.startswith(f"sig1={_REPLY_COMPONENTS};")
    return is_our_profile and hmac.compare_digest(_sign(key, base).encode(), signature.encode())


def _content_digest(body: bytes) -> str:
    return f"sha-256=:{base64.b64encode(hashlib.sha256(body).digest()).decode()}:"


def _sign(key: bytes, base: str) -> str:
    return f"sig1=:{base64.b64encode(hmac.digest(key, base.encode(), 'sha256')).decode()}:"


def _acceptable(reference: object) -> str | None:
    """An order's reference as the server takes it. A refused result would hold up all other work for good."""
    text = "".join(c if c.isprintable() else " " for c in str("" if reference is None else reference))
    return text.strip().encode()[:1024].decode(errors="ignore") or None


class Client:
    """Signed calls. `pauses` are the seconds between tries; every device route is safe to repeat."""

    def __init__(self, url: str, device_id: str, key: str, pauses: Sequence[float] = (0.5, 2, 8)) -> None:
        self._url, self._device_id, self._key = urlsplit(url), device_id, base64.b64decode(key)
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ValueError("the URL must look like http://192.168.1.1:5701")
        if len(self._key) != 32:
            raise ValueError("the key must be 32 bytes in base64, as `edgeconsole device add` prints it")
        self._pauses = pauses
        self._clock_error = 0.0

    def post(self, route: str, body: dict[str, Any] | bytes = b"") -> Reply:
        """`route` follows /api/v1/device. Raises Refused or Unreachable."""
        is_json = not isinstance(body, bytes)
        content = body if isinstance(body, bytes) else json.dumps(body, ensure_ascii=False).encode()
        media_type = "application/json" if is_json else "application/octet-stream"
        pauses = list(self._pauses)
        while True:
            try:
                reply = self._exchange(route, content, media_type)
                if reply.status == 401 and reply.body["code"] == "signature_expired":
                    self._clock_error = reply.body["server_time"] - time.time()
                    reply = self._exchange(route, content, media_type)
                if reply.status in (401, 503):
                    raise Unreachable(reply.body["message"])
                break
            except (OSError, http.client.HTTPException, Unreachable) as error:
                if not pauses:
                    raise Unreachable(f"{self._url.netloc}: {error}") from error
                time.sleep(pauses.pop(0))
        if reply.status >= 400:
            raise Refused(reply.status, reply.body["code"], reply.body["message"])
        return reply

    def _exchange(self, route: str, content: bytes, media_type: str) -> Reply:
        # A proxy strips its own prefix, so the path is signed as the server will see it.
        path = f"/api/v1/device{route}"
        signed = sign_request(self._device_id, self._key, path, content, int(time.time() + self._clock_error))
        is_plain = self._url.scheme == "http"
        connection = (http.client.HTTPConnection if is_plain else http.client.HTTPSConnection)(
            self._url.netloc, timeout=30
        )
        try:
            headers = {**signed, "Content-Type": media_type}
            connection.request("POST", self._url.path.rstrip("/") + path, content, headers)
            response = connection.getresponse()
            body = response.read(_MAX_REPLY_BYTES)
        finally:
            connection.close()
        signature = (response.getheader("Signature-Input", ""), response.getheader("Signature", ""))
        if not is_signed_reply(self._key, signed["Signature"], response.status, *signature, body):
            raise Unreachable(f"an unsigned reply, which may be anyone's: {response.status} {body[:200]!r}")
        return Reply(response.status, json.loads(body) if body else None)


class Journal:
    """A file for each go-ahead, on disk before the shop is touched. One process holds the folder."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).resolve()
        self._folder.mkdir(mode=0o700, exist_ok=True)
        parent = os.open(self._folder.parent, os.O_RDONLY)
        os.fsync(parent)
        os.close(parent)
        self._descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            # A second process would report "no order" while the first is still submitting.
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise RuntimeError(f"another process is running this device from {self._folder}") from None

    def close(self) -> None:
        os.close(self._descriptor)

    def knows(self, authorization_id: str) -> bool:
        return any(self._folder.glob(f"{authorization_id}.*"))

    def write(self, entry: dict[str, Any]) -> None:
        draft = self._folder / "draft"
        with draft.open("w") as file:
            json.dump(entry, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._path(entry, "submitting"))
        os.fsync(self._descriptor)

    def unreported(self) -> list[dict[str, Any]]:
        return [json.loads(path.read_text()) for path in sorted(self._folder.glob("*.submitting"))]

    def mark_reported(self, entry: dict[str, Any]) -> None:
        self._path(entry, "submitting").replace(self._path(entry, "reported"))

    def _path(self, entry: dict[str, Any], state: str) -> Path:
        return self._folder / f"{entry['authorization']['id']}.{state}"


class Device:
    """`state_folder` must outlive a crash and a reboot."""

    def __init__(self, client: Client, state_folder: str | os.PathLike[str]) -> None:
        self._client, self._journal = client, Journal(state_folder)
        # Kept until sent: searching again would add screenshots, and the first ones would still take room.
        self._unsent: dict[str, Sequence[Candidate]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._journal.close()

    def run(self, shop: Shop, idle_seconds: float = 300) -> None:
        """Work for ever. What the shop raises comes out here; calling `run` again is always safe."""
        while True:
            try:
                if self.step(shop):
                    continue
            except (Unreachable, Refused) as error:
                if isinstance(error, Refused) and error.code != "evidence_full":
                    raise
                log.warning("will try again: %s", error)
            time.sleep(idle_seconds)

    def step(self, shop: Shop) -> bool:
        """Do the next piece of work, and say whether there was any."""
        for entry in self._journal.unreported():
            self._report(shop, entry)
        work = self._client.post("/claims").body
        if work is None:
            return False
        execution, directive = f"/executions/{work['execution']['id']}", work["directive"]
        log.info("%s %r", directive, work["task"]["title"])
        try:
            if directive == "SEARCH":
                self._search(shop, execution, work["task"])
            elif directive == "STOP":
                self._client.post(f"{execution}/finish", {"outcome": "CANCELED"})
            else:
                self._use(shop, execution, work["authorization"]["id"])
        except Refused as refusal:
            if directive == "SEARCH" and refusal.status in (400, 413, 415):
                # Or every claim would bring this purchase back, and no other would get its turn.
                note = f"The device's candidates were refused: {refusal}"[:500]
                self._client.post(f"{execution}/finish", {"outcome": "FAILED", "note": note})
            if refusal.status != 409:
                raise
            # An admin or an expiry changed the purchase first. The next claim says what to do.
            log.info("%s", refusal)
        return True

    def _search(self, shop: Shop, execution: str, purchase: Purchase) -> None:
        def keep_going() -> bool:
            return bool(self._client.post(f"{execution}/heartbeat").body["directive"] == "SEARCH")

        def upload(image: bytes | None) -> str | None:
            return self._client.post(f"{execution}/evidence", image).body["sha256"] if image else None

        found = self._unsent.get(execution) or shop.search(purchase, keep_going)
        self._unsent = {execution: found}
        if not keep_going():
            return
        if not found:
            self._client.post(f"{execution}/finish", {"outcome": "NO_MATCH"})
            return
        candidates = [
            {
                "title": candidate.title,
                "sku_summary": candidate.sku_summary,
                "unit_price_minor": candidate.unit_price_minor,
                "url": candidate.url,
                "model_reason": candidate.model_reason,
                "fingerprints": {
                    "card_sha256": candidate.card_sha256,
                    "detail_sha256": candidate.detail_sha256,
                    "detail_evidence_sha256": upload(candidate.detail_screenshot),
                    "specification_evidence_sha256": upload(candidate.specification_screenshot),
                },
            }
            for candidate in found
        ]
        batch = {"task_content_sha256": purchase["content_sha256"], "candidates": candidates}
        self._client.post(f"{execution}/candidates", batch)
        self._unsent = {}
        log.info("%d candidates wait for review", len(candidates))

    def _use(self, shop: Shop, execution: str, authorization_id: str) -> None:
        route = f"/authorizations/{authorization_id}"
        authorization = self._client.post(f"{route}/collect").body["authorization"]
        entry: dict[str, Any] = {"authorization": authorization, "attempt_id": authorization["attempt_id"]}
        if entry["attempt_id"] is not None:
            # The go-ahead was given before a crash, and is never given again.
            self._journal.write(entry)
            self._report(shop, entry)
            return
        if self._journal.knows(authorization_id):
            note = (
                "The device has already used this authorization; the server's data may have been rolled back"
            )
            self._client.post(f"{execution}/finish", {"outcome": "MANUAL_REQUIRED", "note": note})
            return
        self._client.post(f"{route}/acknowledge")
        # An item that is gone matches no identity, which hands the choice back to the admin.
        offer = shop.look(authorization) or Offer("0" * 64, 0, 0)
        entry["attempt_id"] = attempt_id = str(uuid.uuid4())
        go_ahead = self._client.post(f"{route}/begin", {"attempt_id": attempt_id, **vars(offer)}).body
        self._journal.write(entry)
        if go_ahead["proceed"]:
            entry["order_reference"] = shop.order(authorization, attempt_id)
            self._journal.write(entry)
        self._report(shop, entry)

    def _report(self, shop: Shop, entry: dict[str, Any]) -> None:
        authorization, attempt_id = entry["authorization"], entry["attempt_id"]
        if "order_reference" not in entry:
            entry["order_reference"] = shop.find_order(authorization, attempt_id)
            self._journal.write(entry)
        reference = entry["order_reference"]
        outcome = "FAILED" if reference is None else "ORDER_CREATED"
        result = {"attempt_id": attempt_id, "outcome": outcome, "order_reference": _acceptable(reference)}
        try:
            self._client.post(f"/authorizations/{authorization['id']}/result", result)
            log.info("%s %r", outcome, reference)
        except Refused as refusal:
            if refusal.status not in (404, 409):
                raise
            log.error("a person must check the result %s %r (%s)", outcome, reference, refusal)
        self._journal.mark_reported(entry)
