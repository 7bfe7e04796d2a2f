"""A client that knows the server by docs/openapi.json alone, and holds every reply to it."""

import base64
import hashlib
import hmac
import json
import time
from pathlib import Path
from urllib.parse import urlsplit

import requests
import schemathesis
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from edgeconsole.authority.access import local_owner
from edgeconsole.orders import devices
from tests.support.api import PRESENCE

DOCUMENT_PATH = Path(__file__).parents[2] / "docs/openapi.json"
DOCUMENT = json.loads(DOCUMENT_PATH.read_bytes())
OPERATIONS = {
    operation["operationId"]: (method.upper(), path)
    for path, methods in DOCUMENT["paths"].items()
    for method, operation in methods.items()
}
CHECKS = [status_code_conformance, content_type_conformance, response_schema_conformance]


class Client:
    def __init__(self, server):
        self.server, self.token = server, server.box.token()
        self.schema = schemathesis.openapi.from_dict(DOCUMENT)
        self.session = requests.Session()
        self.session.trust_env = False
        self.seen = set()
        with server.box.store() as store:
            self.device_id, self.device_key = devices.add(store, local_owner(), "phone")
            self.presence = Path(store.folder.presence)

    def operation(self, operation_id):
        method, path = OPERATIONS[operation_id]
        return self.schema[path][method]

    def send(self, case):
        """Answers a challenge as the owner would, so that the reply behind it is checked too."""
        reply = self._send(case, {})
        if reply.status_code == 428 and "proofFileName" in reply.json():
            proof = json.loads((self.presence / reply.json()["proofFileName"]).read_bytes())["proof"]
            reply = self._send(case, {PRESENCE: proof})
        return reply

    def _send(self, case, headers):
        # Only this server: a redirect would be an undocumented reply, not a place to go.
        reply = case.call(
            self.server.url,
            self.session,
            auth=lambda request: self._authenticate(request, headers),
            allow_redirects=False,
        )
        # The server turns a fault of its own into 503.
        assert reply.status_code < 500, reply.text
        case.validate_response(reply, checks=CHECKS)
        self.seen.add((case.operation.definition.raw["operationId"], reply.status_code))
        return reply

    def _authenticate(self, request, headers):
        path = urlsplit(request.url).path
        request.headers.update(headers)
        if not path.startswith("/api/v1/device/"):
            request.headers["Authorization"] = f"Bearer {self.token}"
            return request
        body = request.body.encode() if isinstance(request.body, str) else request.body or b""
        digest = f"sha-256=:{base64.b64encode(hashlib.sha256(body).digest()).decode()}:"
        parameters = '("@method" "@path" "content-digest")'
        parameters += f';created={int(time.time())};keyid="{self.device_id}";alg="hmac-sha256"'
        base = (
            f'"@method": POST\n"@path": {path}\n"content-digest": {digest}\n"@signature-params": {parameters}'
        )
        signature = base64.b64encode(hmac.digest(self.device_key, base.encode(), "sha256")).decode()
        request.headers.update(
            {
                "Content-Digest": digest,
                "Signature-Input": f"sig1={parameters}",
                "Signature": f"sig1=:{signature}:",
            }
        )
        return request
