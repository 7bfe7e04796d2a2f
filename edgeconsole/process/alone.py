"""Executing one run where no server does, for `task run --wait`."""

import select
import time
from collections.abc import Callable

from edgeconsole.process import loop
from edgeconsole.process.database import OpenDatabase
from edgeconsole.process.signals import Signals
from edgeconsole.runner.runner import Runner
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.tasks.runs import direct, noted

# Without a server's pipe to poke, `task stop` is noticed by looking.
_CHECK_SECONDS = 0.5


def run_alone(
    store: Store, run_id: str, request: direct.Request | None, on_output: Callable[[], object]
) -> None:
    """The caller holds the folder's lock. `request` starts the run if the database would not queue it."""
    files.make_private_folder(store.folder.runtime)
    signals, database = Signals(), OpenDatabase(store)
    runner = Runner(noted.places_of(store.folder), only_run=run_id)
    if request is not None:
        runner.obey(request)
    check_at = 0.0
    while True:
        if signals.stop_requested and not runner.is_halted:
            runner.stop_all(loop.STOP_GRACE_SECONDS)
        if time.monotonic() >= check_at:
            runner.notice_change()
            check_at = time.monotonic() + _CHECK_SECONDS
        seconds = runner.advance(database)
        on_output()
        is_over = run_id not in runner.queue.runs and (
            runner.recovery.has_read_database or request is not None
        )
        if is_over or (signals.stop_requested and not runner.children.live):
            signals.hand_back()
            return
        loop.wait(select.poll(), min(seconds, _CHECK_SECONDS), runner, signals)
