"""One HTTP request to a push service or a monitor. The URL is a secret, so no message holds a part of it."""

import base64
import math
import os
import re
import socket
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any
from urllib.parse import SplitResult, quote, unquote, unquote_to_bytes, urlsplit

import msgspec

from edgeconsole import __version__, clock, validation
from edgeconsole.errors import Invalid

URL_VARIABLE = "EDGECONSOLE_NOTIFY_URL"
TIMEOUT_SECONDS = 15
MAX_WAIT_SECONDS = 86_400
_MAX_REPLY_BYTES = 65_536
_QUOTED_CHARACTERS = 200


class Undelivered(Exception):
    def __init__(self, reason: str, *, is_temporary: bool, wait_seconds: float = 0) -> None:
        super().__init__(reason)
        self.is_temporary = is_temporary
        self.wait_seconds = math.ceil(min(max(wait_seconds, 0), MAX_WAIT_SECONDS))


class Request(msgspec.Struct):
    """Without a body it is a GET."""

    url: SplitResult
    body: bytes | None = None
    headers: Mapping[str, str] = {}


class Reply(msgspec.Struct):
    status: int
    # By lower-case name.
    headers: dict[str, str]
    body: bytes

    @property
    def fields(self) -> dict[str, Any]:
        """Empty unless the body is a JSON object."""
        try:
            parsed = validation.parse_json(self.body)
        except Invalid:
            return {}
        return parsed if isinstance(parsed, dict) else {}

    @property
    def is_page(self) -> bool:
        """A web page, such as a modem or a provider serves in place of any site while the line is down."""
        return self.body.lstrip().startswith(b"<")


def malformed(example: str) -> Invalid:
    return Invalid("the URL", f"must look like {example}", reason="url_malformed", example=example)


def parse_url(url: str, example: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        is_reachable = bool(parts.hostname and parts.hostname.encode("idna")) and parts.port != 0
    except ValueError:
        raise malformed(example) from None
    if parts.scheme not in ("http", "https") or not is_reachable or not url.isprintable() or " " in url:
        raise malformed(example)
    if "#" in url:
        raise Invalid(
            "the URL", "holds a #, where it would be cut off; write that as %23", reason="url_fragment"
        )
    if parts.scheme == "https" and not _has_tls():
        advice = "on OpenWrt, install the packages python3-openssl and ca-bundle"
        problem = f"needs Python's ssl module, which is not installed; {advice}"
        raise Invalid("an https URL", problem, reason="tls_missing")
    return parts


def _has_tls() -> bool:
    """Without loading OpenSSL, since the server checks URLs too."""
    from importlib.util import find_spec

    return find_spec("_ssl") is not None


def exchange(request: Request) -> Reply:
    import http.client

    url = request.url
    headers = {**request.headers, "User-Agent": f"edgeconsole/{__version__}"}
    if url.username is not None:
        login = unquote_to_bytes(f"{url.username}:{url.password or ''}")
        headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
    target = quote((url.path or "/") + (url.query and f"?{url.query}"), safe="%/?:@!$&'()*+,;=[]")
    # Not urllib: it follows a redirect with a GET, whose success would pass for a delivery.
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    connection = kind(url.hostname or "", url.port or kind.default_port, timeout=TIMEOUT_SECONDS)
    with closing(connection):
        try:
            connection.request("GET" if request.body is None else "POST", target, request.body, headers)
            response = connection.getresponse()
        except (OSError, http.client.HTTPException) as error:
            raise Undelivered(describe_error(error), is_temporary=True) from None
        reply = Reply(response.status, {name.lower(): value for name, value in response.getheaders()}, b"")
        # For many services the status says it all, and to send again would ring twice.
        with response, suppress(OSError, http.client.HTTPException):
            reply.body = response.read(_MAX_REPLY_BYTES)
    return reply


def quotation(reply: Reply, url: str, example: str) -> str:
    """The reply's start, to end a reason with. Some services repeat the key that they refuse."""
    if reply.is_page:
        return ""
    text = (msgspec.json.encode(reply.fields) if reply.fields else reply.body).decode(errors="replace")
    common = set(re.findall(r"\w+", example))
    private = set(re.findall(r"\w{3,}", f"{url} {unquote(url)}")) - common
    # Telegram's token follows "bot" with nothing between them.
    private |= {word.removeprefix("bot") for word in private if len(word) > 6}
    for word in sorted(private, key=len, reverse=True):
        text = re.sub(word, "***", text, flags=re.IGNORECASE)
    text = " ".join(text.split())[:_QUOTED_CHARACTERS]
    return text and f". It answered: {text}"


def require_success(reply: Reply, quoted: str) -> None:
    status = reply.status
    if 200 <= status < 300:
        return
    # While the line is down, a modem or a provider may redirect every request to a page of its own.
    if status < 400:
        raise Undelivered(f"the server redirects (HTTP {status}); give the final URL", is_temporary=True)
    if status in (408, 425, 429) or status >= 500:
        reason = f"the server is busy or failing (HTTP {status}){quoted}"
        raise Undelivered(reason, is_temporary=True, wait_seconds=_requested_wait(reply))
    advice = "its token or password" if status in (401, 403) else "the URL"
    reason = f"the server refused the message (HTTP {status}); check {advice}{quoted}"
    raise Undelivered(reason, is_temporary=False)


def unconfirmed(quoted: str) -> Undelivered:
    return Undelivered(f"the reply is not this service's confirmation{quoted}", is_temporary=True)


def _requested_wait(reply: Reply) -> float:
    match reply.fields:
        # Discord, and Telegram.
        case {"retry_after": int(wait) | float(wait)} | {"parameters": {"retry_after": int(wait)}}:
            return wait
    header = reply.headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return float(header)
    # A date is measured against the server's clock, since a router's may be wrong.
    now = _epoch_seconds(reply.headers.get("date", "")) or clock.now_ms() / 1000
    return _epoch_seconds(header) - now


def _epoch_seconds(http_date: str) -> int:
    """0 for anything but a date."""
    from email.utils import mktime_tz, parsedate_tz

    try:
        parts = parsedate_tz(http_date)
        return mktime_tz(parts) if parts else 0
    except (ValueError, OverflowError):
        return 0


def describe_error(error: object) -> str:
    """In our own words, since an error's text may name the host."""
    if isinstance(error, socket.gaierror):
        return "the server's name could not be looked up"
    if isinstance(error, TimeoutError):
        return f"the server did not answer within {TIMEOUT_SECONDS} seconds"
    if hasattr(error, "verify_code"):
        return "the server's certificate is not trusted; check the clock and the package ca-bundle"
    if type(error).__module__ == "ssl":
        return "the server does not speak TLS on that port"
    if isinstance(error, OSError) and error.errno:
        return f"the server could not be reached: {os.strerror(error.errno).lower()}"
    return "the server gave no HTTP reply"
