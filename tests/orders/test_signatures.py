import base64
import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from http_message_signatures import (
    HTTPMessageSigner,
    HTTPMessageVerifier,
    HTTPSignatureKeyResolver,
    InvalidSignature,
    algorithms,
)

from edgeconsole import clock, device
from edgeconsole.orders import devices
from tests.orders.actors import Deal, Robot, new_id

REQUEST = ("@method", "@path", "content-digest")
REPLY = ("@status", "content-digest", '"signature";req;key="sig1"')


class OneKey(HTTPSignatureKeyResolver):
    def __init__(self, key):
        self.resolve_public_key = self.resolve_private_key = lambda key_id: key


def library(kind, key):
    return kind(signature_algorithm=algorithms.HMAC_SHA256, key_resolver=OneKey(key))


def as_request(path, headers):
    return SimpleNamespace(method="POST", url=f"http://router.invalid{path}", headers=headers)


def test_the_server_accepts_the_librarys_request_and_the_library_accepts_its_reply(served):
    deal = Deal(served.admin(), served.robot()).reach("RUNNING")
    signer, verifier = (
        library(HTTPMessageSigner, deal.robot.key),
        library(HTTPMessageVerifier, deal.robot.key),
    )
    finish = f"/executions/{deal.execution_id}/finish"
    for route, body, status in (
        ("/claims", b"", 200),
        (finish, b'{"outcome": "FAILED"}', 200),
        (finish, b'{"outcome": "CANCELED"}', 409),
        ("/claims", b"", 204),
    ):
        path = f"/api/v1/device{route}"
        request = as_request(path, {"content-type": "application/json"})
        signer.sign(request, key_id=deal.robot.id, label="sig1", covered_component_ids=REQUEST, body=body)

        reply = served.request("POST", path, body, request.headers)

        assert reply.status == status
        response = SimpleNamespace(status_code=status, headers=dict(reply.headers), request=request)
        assert len(verifier.verify(response, require_components=REPLY, body=reply.content)) == 1
        response.request = as_request(path, deal.robot.signed("/other")[3])
        with pytest.raises(InvalidSignature):
            verifier.verify(response)


def test_the_library_accepts_the_clients_request_and_the_client_accepts_its_reply():
    key, path = bytes(range(32)), "/api/v1/device/claims"
    request = as_request(path, device.sign_request("phone", key, path, b"{}", clock.now_ms() // 1000))
    assert len(library(HTTPMessageVerifier, key).verify(request, require_components=REQUEST, body=b"{}")) == 1

    response = SimpleNamespace(status_code=200, headers={}, request=request)
    signer = library(HTTPMessageSigner, key)
    signer.sign(response, key_id="phone", label="sig1", covered_component_ids=REPLY, body=b"[1]")

    asked, signed = (
        request.headers["Signature"],
        (response.headers["Signature-Input"], response.headers["Signature"]),
    )
    assert device.is_signed_reply(key, asked, 200, *signed, b"[1]")
    assert not device.is_signed_reply(key, asked, 200, *signed, b"[2]")
    assert not device.is_signed_reply(key, asked, 201, *signed, b"[1]")
    assert not device.is_signed_reply(key, "sig1=:AAAA:", 200, *signed, b"[1]")
    assert not device.is_signed_reply(bytes(32), asked, 200, *signed, b"[1]")


def test_the_manuals_vectors_are_what_the_client_sends_and_the_server_answers(site, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "devices.md").read_text()
    given = json.loads(re.search(r'\{"device_id": .*\}', manual)[0])
    robot = Robot(site, given["device_id"], base64.b64decode(given["key"]))
    monkeypatch.setattr(devices, "key_of", lambda *_: robot.key)
    monkeypatch.setattr(clock, "now_ms", lambda: 1_800_000_000_000)
    with site.store.write():
        site.store.execute("INSERT INTO devices (id, name, created_at) VALUES (?, 'manual', '')", robot.id)

    with_body = robot.signed(f"/executions/{robot.id[:-1]}2/finish", b'{"outcome":"NO_MATCH"}')
    for headers in (robot.signed("/claims")[3], robot.post("/claims").headers, with_body[3]):
        names = ("Content-Digest", "Signature-Input", "Signature")
        assert "".join(f"{name}: {headers[name]}\n" for name in names) in manual


@pytest.mark.parametrize(
    ("header", "spoil"),
    [
        ("Signature", lambda value: None),
        ("Signature", lambda value: "sig1=:" + "A" * 43 + "=:"),
        ("Signature", lambda value: f"{value}, {value}"),
        ("Signature", lambda value: "é"),
        ("Signature-Input", lambda value: None),
        ("Signature-Input", lambda value: value.replace(' "content-digest"', "")),
        ("Signature-Input", lambda value: value.replace("created=", "created=0")),
        ("Signature-Input", lambda value: value.replace("created=", "created=²")),
        ("Signature-Input", lambda value: value.replace("created=", "created=" + "9" * 5000)),
        ("Signature-Input", lambda value: value.replace("hmac-sha256", "none")),
        ("Signature-Input", lambda value: value.replace('keyid="', 'keyid="é')),
        ("Content-Digest", lambda value: None),
    ],
)
def test_a_spoiled_header_is_refused_and_writes_nothing(site, deal, header, spoil):
    method, path, content, headers = deal.robot.signed("/claims")
    before = site.store.db.total_changes()

    reply = site.request(method, path, content, headers | {header: spoil(headers[header])})

    assert (reply.refusal, reply.headers["Signature"]) == ((401, "invalid_signature"), None)
    assert site.store.db.total_changes() == before


def test_a_signature_fits_one_key_one_path_and_one_body(site, deal):
    finish = f"/executions/{deal.reach('RUNNING').execution_id}/finish"
    method, path, content, headers = deal.robot.signed(finish, {"outcome": "FAILED"})
    never_added = new_id()
    before = site.store.db.total_changes()

    for request in (
        (method, path.replace("finish", "heartbeat"), content, headers),
        (method, path, content.replace(b"FAILED", b"CANCELED"), headers),
        Robot(site, deal.robot.id, bytes(32)).signed("/claims"),
        Robot(site, never_added, devices.key_of(site.store, never_added)).signed("/claims"),
    ):
        assert site.request(*request).refusal == (401, "invalid_signature")
    assert site.store.db.total_changes() == before


@pytest.mark.parametrize(("skew", "status"), [(-301, 401), (-300, 201), (300, 201), (301, 401)])
def test_a_clock_may_be_five_minutes_off_and_is_otherwise_told_the_time(deal, pass_time, skew, status):
    now = clock.now_ms() // 1000

    reply = deal.robot.post("/claims", created=now + skew)

    assert reply.status == status
    if status == 401:
        assert (reply["code"], reply["server_time"], deal.status) == ("signature_expired", now, "PENDING")


def test_a_key_opens_no_admin_route_and_a_token_no_device_route(site, deal):
    signed = device.sign_request(deal.robot.id, deal.robot.key, f"/api/v1/tasks/{deal.id}/cancel", b"", 0)
    bearer = {"authorization": f"Bearer {deal.admin.token}"}

    as_admin = site.refusal(lambda: site.request("POST", f"/api/v1/tasks/{deal.id}/cancel", b"", signed))
    as_device = site.refusal(lambda: site.request("POST", "/api/v1/device/claims", b"", bearer))

    assert (as_admin, as_device) == ((401, "authentication_required"), (401, "invalid_signature"))


def test_the_database_holds_no_device_key(site, robot):
    stored = Path(site.store.folder.database).read_bytes()
    assert robot.id.encode() in stored
    assert not any(
        form in stored for form in (robot.key, robot.key.hex().encode(), robot.printed_key.encode())
    )
