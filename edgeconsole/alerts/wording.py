"""What an alert says, worked out from the variables that the scheduler gives an event's task."""

import os
import re
import socket
import time
from collections.abc import Mapping

from edgeconsole import clock, validation
from edgeconsole.text import visible

TEST = "test"
# ntfy turns a message of over 4,096 bytes into an attachment.
TAIL_BYTES = 2000
TAIL_LINES = 20
_COLOUR = "\x1b\\[[0-9;]*m"


class Alert(validation.Record, kw_only=True):
    """Also the body that a webhook gets. `id` stays the same when a delivery is repeated."""

    id: str
    event: str
    host: str
    project_id: str
    at_ms: int
    title: str = ""
    message: str = ""
    task_id: str | None = None
    run_id: str | None = None
    status: str | None = None
    exit_code: int | None = None
    order_id: str | None = None


def compose(variables: Mapping[str, str]) -> Alert:
    """A run that no event started sends a test."""

    def fact(name: str) -> str | None:
        return variables.get(f"EDGECONSOLE_EVENT_{name}") or None

    exit_code = fact("EXIT_CODE")
    alert = Alert(
        id=variables.get("EDGECONSOLE_RUN_ID", ""),
        event=fact("NAME") or TEST,
        host=visible(socket.gethostname()),
        project_id=variables.get("EDGECONSOLE_PROJECT_ID", "default"),
        at_ms=int(fact("AT_MS") or clock.now_ms()),
        task_id=fact("TASK_ID"),
        run_id=fact("RUN_ID"),
        status=fact("STATUS"),
        exit_code=None if exit_code is None else int(exit_code),
        order_id=fact("ORDER_ID"),
    )
    # A delivery may be hours late, so each message says when its event was.
    when = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(alert.at_ms // 1000))
    task = alert.task_id if alert.project_id == "default" else f"{alert.project_id}/{alert.task_id}"
    if alert.event == "run.failed":
        title = f"{task} failed"
        lines = [f"{task} {_ending(alert, fact('ERROR'))} at {when}.", *_tail(fact("LOG") or os.devnull)]
    elif alert.event == "run.recovered":
        title, lines = f"{task} recovered", [f"{task} succeeded again at {when}."]
    elif alert.event == "order.waiting":
        title = "an order waits"
        lines = [f"Order {alert.order_id} has waited for your decision in the console since {when}."]
    elif alert.event == TEST:
        title, lines = "test", [f"Alerts from edgeconsole on {alert.host} arrive here."]
    else:
        title, lines = alert.event, [f"The event {alert.event} happened at {when}."]
    alert.title, alert.message = f"{alert.host}: {title}", "\n".join(lines)
    return alert


def _ending(alert: Alert, error: str | None) -> str:
    if alert.status == "timed_out":
        return "timed out"
    if alert.exit_code is not None:
        return f"failed with exit code {alert.exit_code}"
    return f"failed ({(error or 'no reason given').replace('_', ' ')})"


def _tail(path: str) -> list[str]:
    """The end of a log. Secrets were masked as it was written."""
    try:
        with open(path, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - TAIL_BYTES))
            text = file.read(TAIL_BYTES).decode(errors="replace")
    except OSError:
        return ["Its log is no longer kept."]
    lines = re.sub(_COLOUR, "", text).expandtabs(4).rstrip().splitlines()[-TAIL_LINES:]
    shown = "\n".join(map(visible, lines)).encode()[-TAIL_BYTES:].decode(errors="ignore")
    return ["", shown] if shown else []
