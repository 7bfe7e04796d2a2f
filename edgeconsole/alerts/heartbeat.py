"""Telling Healthchecks or Uptime Kuma that the scheduler works. They raise the alarm when the calls stop."""

import re
from urllib.parse import SplitResult, parse_qsl, urlencode

from edgeconsole.alerts import delivery
from edgeconsole.alerts.delivery import Request, Undelivered
from edgeconsole.errors import Invalid

NAME = "heartbeat"
EXAMPLE_URL = "https://hc-ping.com/UUID or https://kuma.example.org/api/push/TOKEN"
CONCERNS_VARIABLE = "EDGECONSOLE_CONCERNS"
DEFAULT_SECONDS = 300
# With these, jobs start and alerts leave as they should. Any other concern reports the box as down.
_HARMLESS = ("missed", "clock_step", "output_lost", "evidence_full", "order_needs_person")
# Each unit: its seconds, how many of it fill the next unit, and the schedule of a step in it.
_UNITS = {"h": (3600, 24, "0 */{} * * *"), "m": (60, 60, "*/{} * * * *"), "s": (1, 60, "*/{} * * * * *")}


def parse_interval(text: str) -> int:
    """The seconds in a value of --every."""
    match = re.fullmatch("([0-9]{1,5}) ?([smh])", text.strip().lower())
    seconds = int(match[1]) * _UNITS[match[2]][0] if match else 0
    schedule(seconds)
    return seconds


def schedule(seconds: int) -> str:
    """Cron's steps start afresh each minute, hour or day, so only some intervals are even."""
    for unit_seconds, cycle, expression in _UNITS.values():
        count, rest = divmod(seconds, unit_seconds)
        if count and not rest and cycle % count == 0:
            return expression.format(count)
    raise Invalid("--every", "must have a unit and divide a minute, an hour or a day, such as 30s, 5m or 2h")


def check_url(url: str) -> SplitResult:
    parts = delivery.parse_url(url, EXAMPLE_URL)
    path = parts.path.rstrip("/")
    if not path or path.endswith("/api/push"):
        raise delivery.malformed(EXAMPLE_URL)
    if re.search(r"/(start|fail|log|[-0-9a-f]{36}/[0-9]+)$", path):
        raise Invalid("the URL", "must be the check's own, without /start, /fail, /log or an exit status")
    return parts._replace(path=path)


def faults_among(concerns: str) -> list[str]:
    return [kind for kind in concerns.split(",") if kind and kind not in _HARMLESS]


def ping(url: str, faults: list[str]) -> None:
    """Report the box as up, or with any `faults` as down."""
    parts = check_url(url)
    message = f"edgeconsole: {', '.join(faults)}" if faults else "OK"
    if "/api/push/" in parts.path:
        # Uptime Kuma shows its URL with status=up in it.
        query = dict(parse_qsl(parts.query)) | {"status": "down" if faults else "up", "msg": message}
        request = Request(parts._replace(query=urlencode(query)))
    else:
        path = f"{parts.path}/fail" if faults else parts.path
        request = Request(parts._replace(path=path), message.encode(), {"Content-Type": "text/plain"})
    reply = delivery.exchange(request)
    quoted = delivery.quotation(reply, url, EXAMPLE_URL)
    delivery.require_success(reply, quoted)
    if reply.is_page:
        raise delivery.unconfirmed(quoted)
    # The hosted Healthchecks answers a ping that it ignores with status 200, as in "OK (rate-limited)".
    if reply.body.startswith(b"OK (") or reply.fields.get("ok") is False:
        raise Undelivered(f"the monitor ignored the ping{quoted}", is_temporary=False)
