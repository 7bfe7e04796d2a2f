"""RFC 9421 signatures with RFC 9530 digests, in the one profile that devices use."""

import hashlib
import hmac
from binascii import b2a_base64

from msgspec import Struct

from edgeconsole import clock
from edgeconsole.errors import Refusal, Unauthenticated
from edgeconsole.orders import devices
from edgeconsole.web.api_request import ApiRequest
from edgeconsole.web.routes import Reply

MAX_SKEW_SECONDS = 300
_ALGORITHM = '"hmac-sha256"'
_REQUEST_COMPONENTS = '("@method" "@path" "content-digest")'
_REPLY_COMPONENTS = '("@status" "content-digest" "signature";req;key="sig1")'


class _Seal(Struct, gc=False):
    """Signs the reply to one request, so that it fits no other."""

    device_id: str
    key: bytes
    request_signature: str

    def __call__(self, reply: Reply) -> None:
        assert isinstance(reply.body, bytes)
        digest, created = _content_digest(reply.body), clock.now_ms() // 1000
        parameters = f'{_REPLY_COMPONENTS};created={created};keyid="{self.device_id}";alg={_ALGORITHM}'
        base = (
            f'"@status": {reply.status}\n"content-digest": {digest}\n'
            f'"signature";req;key="sig1": {self.request_signature}\n"@signature-params": {parameters}'
        )
        reply.headers = {
            **reply.headers,
            "Content-Digest": digest,
            "Signature-Input": f"sig1={parameters}",
            "Signature": f"sig1={_sign(self.key, base)}",
        }


def admit(request: ApiRequest) -> None:
    """Set `request.peer` to the id of the device that signed this request, and have the reply signed."""
    signature_input, digest = request.header("signature-input"), request.header("content-digest")
    device_id, created = _read_parameters(signature_input)
    key = devices.key_of(request.store, device_id)
    base = (
        f'"@method": {request.method}\n"@path": {request.path}\n"content-digest": {digest}\n'
        f'"@signature-params": {signature_input.removeprefix("sig1=")}'
    )
    signature = _sign(key, base)
    if not hmac.compare_digest(f"sig1={signature}".encode(), request.header("signature").encode()):
        raise devices.unknown_key()
    devices.require_active(request.store, device_id)
    request.seal = _Seal(device_id, key, signature)
    now_ms = clock.now_ms()
    now = now_ms // 1000
    if abs(now - created) > MAX_SKEW_SECONDS:
        message = f"created is over {MAX_SKEW_SECONDS} s from the server's clock; sign again with server_time"
        raise Unauthenticated("signature_expired", message, server_time=now)
    if digest != _content_digest(request.content):
        request.seal = None
        raise _invalid("Content-Digest must be sha-256=:BASE64: of the body as it is sent")
    request.peer = device_id
    devices.note_heard(request.store, device_id, now_ms)


def _read_parameters(signature_input: str) -> tuple[str, int]:
    """The key id and the time. Libraries order the three parameters differently, so any order does."""
    components, *pairs = signature_input.split(";")
    given = dict(pair.partition("=")[::2] for pair in pairs)
    key_id, created = given.get("keyid", ""), given.get("created", "")
    if (
        components == f"sig1={_REQUEST_COMPONENTS}"
        and len(pairs) == 3
        and given.get("alg") == _ALGORITHM
        and key_id[:1] == key_id[-1:] == '"'
        and created.isdecimal()
        and len(created) <= 15
    ):
        return key_id[1:-1], int(created)
    form = f'sig1={_REQUEST_COMPONENTS};created=SECONDS;keyid="DEVICE_ID";alg={_ALGORITHM}'
    raise _invalid(f"sign the request, with Signature-Input: {form}")


def _content_digest(content: bytes) -> str:
    return f"sha-256=:{b2a_base64(hashlib.sha256(content).digest(), newline=False).decode()}:"


def _sign(key: bytes, base: str) -> str:
    return f":{b2a_base64(hmac.digest(key, base.encode(), hashlib.sha256), newline=False).decode()}:"


def _invalid(message: str) -> Refusal:
    return Unauthenticated("invalid_signature", message)
