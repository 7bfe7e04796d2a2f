"""Starts and stops that come over HTTP.

They work while the database takes no writes, so that the page can start a cleanup job on a full disk.
"""

from collections.abc import Callable
from typing import TypeVar

import apsw

from edgeconsole import ids, validation
from edgeconsole.authority import idempotency
from edgeconsole.authority.access import Caller
from edgeconsole.authority.idempotency import IdempotencyKey, Replay
from edgeconsole.errors import Unavailable
from edgeconsole.store.database import Store, is_storage_failure
from edgeconsole.tasks.runs import control, history
from edgeconsole.tasks.runs.history import Run

Result = TypeVar("Result")


def start(
    store: Store,
    caller: Caller,
    task_id: str,
    expected: tuple[int, str],
    key: IdempotencyKey,
    describe: Callable[[Run], Result],
) -> Result | Replay:
    """However often it is called with this key, one run starts."""
    if replay := idempotency.replay_of(store, key):
        return replay
    idempotency.require_unused(store, key)
    # A start that could not be stored leaves no record of its key, so its run's id is made from the key.
    run_id = ids.uuid_from(
        store.digest("run", validation.canonical_json((key.scope, key.value, key.request)))
    )
    if earlier := history.find(store, caller.project, run_id):
        return Replay(validation.canonical_json(describe(earlier)))
    try:
        return idempotency.once(store, key, lambda: describe(control.start(store, caller, task_id, expected)))
    except (apsw.Error, Unavailable) as error:
        from edgeconsole.tasks.runs import direct

        if is_storage_failure(error) and (
            run := direct.start(store.folder, caller, task_id, expected, run_id)
        ):
            return describe(run)
        raise


def cancel(store: Store, caller: Caller, run_id: str) -> tuple[str, Run]:
    """As control.cancel."""
    try:
        return control.cancel(store, caller, run_id)
    except (apsw.Error, Unavailable) as error:
        from edgeconsole.tasks.runs import direct

        if not is_storage_failure(error):
            raise
        run = history.get(store, caller.project, run_id)
        if run.finished_at_ms is not None:
            return "already_terminal", run
        if run.cancel_reason is not None:
            return "already_requested", run
        if stopping := direct.cancel(store.folder, caller, run):
            return "accepted", stopping
        raise
