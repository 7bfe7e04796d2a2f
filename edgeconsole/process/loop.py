"""One turn of the main loop: sleep until something is ready or due, and serve the running commands."""

import select
import time
from collections.abc import Callable

from edgeconsole.process.signals import Signals, empty_pipe
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.tasks.runs.scheduler import Scheduler

# procd sends KILL five seconds after TERM.
STOP_GRACE_SECONDS = 2.0
_ALONE_CHECK_SECONDS = 0.5


def wait(poller: "select.poll", seconds: float, scheduler: Scheduler, signals: Signals) -> list[int]:
    """Give the descriptors that are ready."""
    outputs = {item.output: item for item in scheduler.live_attempts if item.output is not None}
    for descriptor in (signals.descriptor, *outputs):
        poller.register(descriptor, select.POLLIN)
    # Linux may stretch a wait by a thousandth, so a long one ends early and is followed by a short one.
    ready = [descriptor for descriptor, _ in poller.poll(max(0.0, seconds) * 998)]
    for descriptor in ready:
        if descriptor in outputs:
            outputs[descriptor].read_output()
        elif descriptor == signals.descriptor:
            empty_pipe(descriptor)
            scheduler.reap()
    return ready


def run_alone(store: Store, run_id: str, on_output: Callable[[], object]) -> None:
    """Execute one queued run where no server does. The caller holds the folder's lock."""
    files.make_private_folder(store.folder.runtime)
    signals = Signals()
    scheduler = Scheduler(store, is_first_start=True, only_run=run_id)
    check_at = 0.0
    while True:
        if signals.stop_requested:
            scheduler.stop_all(STOP_GRACE_SECONDS)
        # Without a server's pipe to poke, `task stop` is noticed by looking.
        if time.monotonic() >= check_at:
            scheduler.notice_change()
            check_at = time.monotonic() + _ALONE_CHECK_SECONDS
        seconds = scheduler.advance()
        on_output()
        if store.value("SELECT finished_at_ms IS NULL FROM runs WHERE id = ?", run_id) != 1 or (
            signals.stop_requested and all(item.outcome is not None for item in scheduler.live_attempts)
        ):
            signals.hand_back()
            return
        wait(select.poll(), min(seconds, _ALONE_CHECK_SECONDS), scheduler, signals)
