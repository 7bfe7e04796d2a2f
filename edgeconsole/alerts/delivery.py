"""Sending one alert over HTTP. The URL is a secret, so no message here holds any part of it."""

import base64
import http.client
import os
import re
import socket
from urllib.parse import SplitResult, parse_qs, quote, unquote_to_bytes, urlsplit

import msgspec

from edgeconsole import __version__
from edgeconsole.alerts.wording import Alert
from edgeconsole.errors import Invalid

EXAMPLE_URLS = {
    "ntfy": "https://ntfy.sh/TOPIC",
    "gotify": "https://gotify.example.org/message?token=TOKEN",
    "webhook": "https://example.org/hook",
}
URL_VARIABLE = "EDGECONSOLE_NOTIFY_URL"
TIMEOUT_SECONDS = 15
# Each event's priority on ntfy (1 to 5) and Gotify (0 to 10), and the emoji that ntfy shows.
_URGENCY = {
    "run.failed": (4, 8, "rotating_light"),
    "run.recovered": (3, 4, "white_check_mark"),
    "order.waiting": (4, 8, "shopping_cart"),
}
_ORDINARY = (3, 4, "bell")


class Undelivered(Exception):
    def __init__(self, reason: str, *, is_temporary: bool) -> None:
        super().__init__(reason)
        self.is_temporary = is_temporary


def check_url(service: str, url: str) -> SplitResult:
    malformed = Invalid("the URL", f"must look like {EXAMPLE_URLS[service]}")
    try:
        parts = urlsplit(url)
        is_reachable = bool(parts.hostname and parts.hostname.encode("idna")) and parts.port != 0
    except ValueError:
        raise malformed from None
    if parts.scheme not in ("http", "https") or not is_reachable or not url.isprintable() or " " in url:
        raise malformed
    if "#" in url:
        raise Invalid("the URL", "holds a #, where it would be cut off; write that as %23")
    if service == "ntfy" and not re.search(r"/[-_A-Za-z0-9]{1,64}\Z", parts.path):
        raise malformed
    if service == "gotify" and not (parts.path.endswith("/message") and "token" in parse_qs(parts.query)):
        raise malformed
    if parts.scheme == "https" and not hasattr(http.client, "HTTPSConnection"):
        advice = "on OpenWrt, install the packages python3-openssl and ca-bundle"
        raise Invalid("an https URL", f"needs Python's ssl module, which is not installed; {advice}")
    return parts


def send(service: str, url: str, alert: Alert) -> None:
    parts = check_url(service, url)
    headers, body = _request(service, alert)
    headers["User-Agent"] = f"edgeconsole/{__version__}"
    if parts.username is not None:
        login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
    target = quote((parts.path or "/") + (parts.query and f"?{parts.query}"), safe="%/?:@!$&'()*+,;=[]")
    # Not urllib: it follows a redirect with a GET, whose success would pass for a delivery.
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    connection = kind(parts.hostname or "", parts.port or kind.default_port, timeout=TIMEOUT_SECONDS)
    try:
        connection.request("POST", target, body, headers)
        status = connection.getresponse().status
    except (OSError, http.client.HTTPException) as error:
        raise Undelivered(_describe(error), is_temporary=True) from None
    finally:
        connection.close()
    if not 200 <= status < 300:
        raise _turned_away(status)


def _request(service: str, alert: Alert) -> tuple[dict[str, str], bytes]:
    ntfy_priority, gotify_priority, emoji = _URGENCY.get(alert.event, _ORDINARY)
    if service == "ntfy":
        title = alert.title.encode("ascii", "backslashreplace").decode()
        headers = {"Title": title, "Priority": str(ntfy_priority), "Tags": emoji}
        return headers | {"Content-Type": "text/plain; charset=utf-8"}, alert.message.encode()
    gotify = {"title": alert.title, "message": alert.message, "priority": gotify_priority}
    return {"Content-Type": "application/json"}, msgspec.json.encode(gotify if service == "gotify" else alert)


def _describe(error: OSError | http.client.HTTPException) -> str:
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


def _turned_away(status: int) -> Undelivered:
    # While the line is down, a modem or a provider may redirect every request to a page of its own.
    if status < 400:
        return Undelivered(f"the server redirects (HTTP {status}); give the final URL", is_temporary=True)
    if status in (408, 425, 429) or status >= 500:
        return Undelivered(f"the server is busy or failing (HTTP {status})", is_temporary=True)
    advice = "its token or password" if status in (401, 403) else "the URL"
    return Undelivered(f"the server refused the message (HTTP {status}); check {advice}", is_temporary=False)
