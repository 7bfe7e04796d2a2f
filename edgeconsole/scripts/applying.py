"""Carrying a plan out: waiting for running scripts, then changing files and tasks together."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from edgeconsole.authority import access
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict
from edgeconsole.qinglong import home
from edgeconsole.scripts import folder, moves, records, subscribed_tasks, usage
from edgeconsole.scripts.plans import Plan, TaskStep
from edgeconsole.scripts.records import Subscription
from edgeconsole.scripts.shelf import Shelf, Version
from edgeconsole.scripts.subscriptions import CONFLICT
from edgeconsole.store import events
from edgeconsole.store.database import Store

PATIENCE_SECONDS = 900
_POLL_SECONDS = 0.25

# Told once what a change is waiting for.
Progress = Callable[[str], None]


@contextmanager
def alone(
    store: Store, project: str, name: str, check: Callable[[Subscription], None], progress: Progress
) -> Iterator[Subscription]:
    """Wait until none of its scripts runs, and keep them from starting. No lock is held while waiting."""
    records.get(store, project, name)
    deadline, has_told = time.monotonic() + PATIENCE_SECONDS, False
    while True:
        with ExitStack() as locks:
            locks.enter_context(moves.turn(store, project))
            subscription = records.get(store, project, name)
            check(subscription)
            running = _lock_scripts(store, subscription, locks)
            if running is None:
                yield subscription
                return
        if time.monotonic() > deadline:
            message = f"{running} is still running; nothing changes until it ends or is stopped"
            raise Conflict("scripts_busy", message)
        if not has_told:
            progress(f"Waiting for {running} to end, for up to {PATIENCE_SECONDS // 60} minutes.")
            has_told = True
        time.sleep(_POLL_SECONDS)


@contextmanager
def carried_out(
    store: Store, caller: Caller, subscription: Subscription, plan: Plan, target: Version, serial: int | None
) -> Iterator[None]:
    """The transaction in which the plan takes effect. `serial` is as in `Moves`."""
    project, shelf = subscription.project, Shelf(store, subscription.project, subscription.name)
    writes = [step.script for step in plan.files if step.action in ("add", "change")]
    removals = [step.script for step in plan.files if step.action == "remove"]
    drafts = ((shelf.get(target.files[name].digest), target.files[name].is_executable) for name in writes)
    if any(step.action == "add" for step in plan.tasks):
        try:
            home.install(folder.home_of(store.folder.data, project))
        except ValueError as error:
            raise Conflict(CONFLICT, str(error)) from None
    with (
        moves.committed(store, project, moves.Moves(subscription.name, serial, writes, removals), drafts),
        access.change(store, caller, "task.update", CONFLICT),
    ):
        for step in plan.tasks:
            _take_step(store, caller, subscription, step)
        events.withdraw(store, subscription.event_key)
        yield


def _lock_scripts(store: Store, subscription: Subscription, locks: ExitStack) -> str | None:
    """Gives what is running, if anything is. The `task` command holds a script's top folder shared."""
    scripts, place = folder.scripts_of(store.folder.data, subscription.project), subscription.source.folder
    folder.path_of(scripts, place)
    holder = None
    # One file is replaced in one step, and must not wait for all the scripts beside it.
    if not subscription.source.is_file:
        lock = os.path.join(scripts, place.partition("/")[0])
        folder.make_folders(lock)
        try:
            locks.enter_context(moves.locked(lock, fcntl.LOCK_EX, wait=False))
        except Conflict:
            holder = f"a script in {lock}"
    # A task that runs a script without the `task` command takes no lock.
    task_ids = usage.running_in(store, subscription.project, place)
    return f"task {', '.join(task_ids)}" if task_ids else holder


def _take_step(store: Store, caller: Caller, subscription: Subscription, step: TaskStep) -> None:
    if step.action in ("add", "change"):
        save = subscribed_tasks.add if step.action == "add" else subscribed_tasks.change
        save(store, caller, subscription, step.script, step.task_id, step.name, step.schedules)
    elif step.action == "retire":
        subscribed_tasks.retire(store, caller, step.script, step.task_id)
    elif step.action == "link":
        subscribed_tasks.link_existing(store, subscription, step.script, step.task_id)
