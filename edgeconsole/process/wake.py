"""Where the server's Python begins, at its first start and after each doze. A failure is waited out."""

from __future__ import annotations

import gc
import os
import sys
import time
from contextlib import suppress

from edgeconsole import footprint
from edgeconsole.process.signals import STOPPING
from edgeconsole.runner.signal_calls import signal
from edgeconsole.text import warn

FAILURES_VARIABLE = "EDGECONSOLE_FAILED_WAKES"
# Well within the minute by which a due time may be late.
LONGEST_BACKOFF_SECONDS = 8


def main() -> None:
    began = time.monotonic()
    # Loading makes no garbage worth looking for.
    gc.disable()
    footprint.refuse_optional_modules()
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Held until the server can act on them, as it may have runs to stop.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING)
    try:
        # The shell waited on this descriptor.
        null = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null, 0)
        os.close(null)
        from edgeconsole.process.server import Server

        server = Server(began)
    except Exception as error:
        _try_again_later(error)
    gc.freeze()
    gc.enable()
    server.run()


def _try_again_later(error: Exception) -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPPING)
    if "EDGECONSOLE_STOP" in os.environ:
        sys.exit(f"edgeconsole: stopping without a wake: {error}")
    failures = int(os.environ.get(FAILURES_VARIABLE, 0))
    seconds = min(2 ** min(failures, 10), LONGEST_BACKOFF_SECONDS)
    if failures < 4 or failures % 64 == 0:
        warn(f"cannot wake, and will try again in {seconds} s: {str(error) or type(error).__name__}")
    # Under a kit's service, an exit is what gives cron its lines back.
    while (failures := failures + 1) * seconds < float(os.environ.get("WAKE_PATIENCE_SECONDS", "inf")):
        time.sleep(seconds)
        with suppress(OSError):
            os.execve(sys.executable, sys.orig_argv, os.environ | {FAILURES_VARIABLE: str(failures)})
    sys.exit(f"edgeconsole: cannot wake: {error}")
