"""Where the server's Python begins, at its first start and after each doze. A failure backs off."""

import gc
import os
import signal
import sys
import time

from edgeconsole import footprint
from edgeconsole.faults import describe_fault
from edgeconsole.text import warn

FAILURES_VARIABLE = "EDGECONSOLE_FAILED_WAKES"
LONGEST_BACKOFF_SECONDS = 60


def main() -> None:
    began = time.monotonic()
    # Loading makes no garbage worth looking for.
    gc.disable()
    footprint.refuse_optional_modules()
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The shell waited on this descriptor.
    null = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null, 0)
    os.close(null)
    try:
        footprint.load_msgspec()
        from edgeconsole.process.server import Server

        server = Server(began)
    except Exception as error:
        _try_again_later(error)
    gc.freeze()
    gc.enable()
    try:
        server.run()
    except Exception as error:
        warn(describe_fault(error))
        sys.exit(1)


def _try_again_later(error: Exception) -> None:
    failures = int(os.environ.get(FAILURES_VARIABLE, 0))
    seconds = min(2**failures, LONGEST_BACKOFF_SECONDS)
    warn(f"cannot wake, and will try again in {seconds} s: {str(error) or type(error).__name__}")
    time.sleep(seconds)
    os.execve(sys.executable, sys.orig_argv, os.environ | {FAILURES_VARIABLE: str(failures + 1)})
