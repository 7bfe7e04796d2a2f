"""One turn of the main loop: sleep until something is ready or due, and serve the running commands."""

from __future__ import annotations

import select

from edgeconsole.process.signals import Signals, empty_pipe
from edgeconsole.runner.runner import Runner

# procd sends KILL five seconds after TERM.
STOP_GRACE_SECONDS = 2.0


def wait(poller: select.poll, seconds: float, runner: Runner, signals: Signals) -> list[int]:
    """Give the descriptors that are ready."""
    outputs = runner.children.outputs
    for descriptor in (signals.descriptor, *outputs):
        poller.register(descriptor, select.POLLIN)
    # Linux may stretch a wait by a thousandth, so a long one ends early and is followed by a short one.
    ready = [descriptor for descriptor, _ in poller.poll(max(0.0, seconds) * 998)]
    for descriptor in ready:
        if descriptor in outputs:
            runner.read_output(outputs[descriptor])
        elif descriptor == signals.descriptor:
            empty_pipe(descriptor)
            runner.notice_children()
    return ready
