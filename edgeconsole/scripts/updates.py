"""Looking for an update, and applying one, going back, or taking all of a subscription away."""

import os
from contextlib import suppress

import apsw
from msgspec.structs import replace

from edgeconsole import clock
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Invalid, NotFound, Refusal, Unavailable
from edgeconsole.scripts import (
    applying,
    fetching,
    folder,
    leftovers,
    library,
    moves,
    plans,
    records,
    subscriptions,
)
from edgeconsole.scripts.applying import Progress
from edgeconsole.scripts.plans import Plan
from edgeconsole.scripts.records import Stamp, State, Subscription
from edgeconsole.scripts.shelf import File, Shelf, Version, digest_of
from edgeconsole.scripts.subscriptions import CONFLICT
from edgeconsole.store import events
from edgeconsole.store.database import Store, describe_failure
from edgeconsole.tasks.secrets import vault

WAITING_EVENT = "subscription.waiting"


def update(
    store: Store, caller: Caller, name: str, progress: Progress, *, alerts: bool = True
) -> Plan | None:
    """Fetch what is new, and give what was done if the source is followed. A failure is noted for `list`."""
    subscription = records.get(store, caller.project, name)
    try:
        moves.recover(store, caller.project)
        subscription = _fetch(store, caller, subscription, alerts)
        waiting, done = subscription.state.waiting, None
        if waiting and subscription.applies_unasked:
            done = apply(store, caller, name, None, progress)
    except (Refusal, Invalid, OSError, apsw.Error) as error:
        reason = str(error) if isinstance(error, Refusal | Invalid) else describe_failure(error)
        # The disk may be what failed. The run's own failure then tells of it.
        with suppress(Refusal, OSError, apsw.Error):
            _note_outcome(store, subscription, reason)
        raise Conflict("update_failed", f"subscription {name} was not updated: {reason}") from None
    _note_outcome(store, subscription, "")
    return done


def _login_of(store: Store, subscription: Subscription) -> str:
    is_stored = subscriptions.has_login(store, subscription)
    return vault.reveal(store, subscription.project, subscription.login_secret) if is_stored else ""


def preview(store: Store, subscription: Subscription) -> Plan:
    """What applying the waiting update would do now."""
    return plans.make(store, subscription, *_versions(store, subscription, subscription.state.waiting))


def apply(store: Store, caller: Caller, name: str, code: str | None, progress: Progress) -> Plan:
    """`code` is that of the version to which the owner said yes. None relies on their standing yes."""

    def check(subscription: Subscription) -> None:
        waiting = subscription.state.waiting
        if waiting is None:
            raise NotFound(
                "no_update", f"no update of {name} waits; `{subscription.command('update')}` looks for one"
            )
        if code != waiting.code and not (code is None and subscription.applies_unasked):
            message = (
                f"that is not the code of the update that waits now; see `{subscription.command('show')}`"
            )
            raise Conflict(CONFLICT, message)

    with applying.alone(store, caller.project, name, check, progress) as subscription:
        state = subscription.state
        assert state.waiting is not None
        applied = Stamp(state.waiting.digest, clock.now_ms(), state.waiting.commit)
        after = replace(state, applied=applied, waiting=None, is_held=False)
        how = "followed" if code is None else "approved"
        return _go_to(
            store, caller, subscription, after, "subscription.apply", f"version {applied.code}, {how}"
        )


def roll_back(store: Store, caller: Caller, name: str, progress: Progress) -> Plan:
    def check(subscription: Subscription) -> None:
        if subscription.state.previous is None:
            message = (
                f"{name} has no earlier version; `{subscription.command('remove')} --purge` takes it all away"
            )
            raise NotFound("revision_not_found", message)

    with applying.alone(store, caller.project, name, check, progress) as subscription:
        state = subscription.state
        assert state.previous is not None
        applied = Stamp(state.previous.digest, clock.now_ms(), state.previous.commit)
        waiting = state.waiting or state.applied
        after = replace(state, applied=applied, previous=None, is_held=True)
        after.waiting = waiting if waiting and waiting.digest != applied.digest else None
        detail = f"version {applied.code}"
        return _go_to(store, caller, subscription, after, "subscription.rollback", detail, is_undo=True)


def reset(store: Store, caller: Caller, seen: Subscription, scripts: list[str], progress: Progress) -> Plan:
    """Put the source's content in place of the owner's. `seen` is the subscription as they were shown it."""
    project, shelf = caller.project, Shelf(store, caller.project, seen.name)

    def check(subscription: Subscription) -> None:
        if subscription.state.applied != seen.state.applied:
            raise Conflict(CONFLICT, f"{seen.name} was updated meanwhile; try again")

    with applying.alone(store, project, seen.name, check, progress) as subscription:
        here, source = _versions(store, subscription, subscription.state.applied)
        own = {script: library.find(store, project, script) for script in scripts}
        for script, content in own.items():
            del here.files[script]
            if content is not None:
                here.files[script] = File(digest_of(store, content))
                if script in here.tasks:
                    here.tasks[script] = fetching.wish_of(subscription.source, script, content)
        plan = plans.make(store, subscription, here, source)
        subscription.state.serial += 1
        with applying.carried_out(store, caller, subscription, plan, source, subscription.state.serial):
            records.save(store, subscription)
            for script, content in own.items():
                library.record(store, caller, script, shelf.get(source.files[script].digest), content)
    return plan


def remove(store: Store, caller: Caller, name: str) -> None:
    """Its scripts and their tasks stay."""
    records.get(store, caller.project, name)
    with moves.turn(store, caller.project):
        with access.change(store, caller, "task.update", CONFLICT):
            subscription = records.get(store, caller.project, name)
            # One whose shelf is damaged can still be removed.
            with suppress(Unavailable):
                applied, nothing = _versions(store, subscription, None)
                leftovers.note(store, caller.project, applied.files, nothing)
            subscriptions.forget(store, caller, subscription)
            events.withdraw(store, subscription.event_key)
        Shelf(store, caller.project, name).remove()


def purge(store: Store, caller: Caller, name: str, progress: Progress) -> Plan:
    """Remove it with the scripts and tasks that the owner has not changed."""
    with applying.alone(store, caller.project, name, lambda _: None, progress) as subscription:
        base, nothing = _versions(store, subscription, None)
        plan = plans.make(store, subscription, base, nothing, is_undo=True)
        with applying.carried_out(store, caller, subscription, plan, nothing, None):
            leftovers.note(store, caller.project, _left_behind(plan, base, nothing), nothing)
            subscriptions.forget(store, caller, subscription)
        Shelf(store, caller.project, name).remove()
        scripts = folder.scripts_of(store.folder.data, caller.project)
        with suppress(OSError):
            os.rmdir(os.path.join(scripts, subscription.source.folder))
    return plan


def _fetch(store: Store, caller: Caller, before: Subscription, alerts: bool) -> Subscription:
    shelf, latest = Shelf(store, before.project, before.name), before.state.waiting or before.state.applied
    with fetching.Upstream(store, before, _login_of(store, before)) as upstream:
        if upstream.key == before.state.seen and latest and shelf.is_whole(latest.digest):
            return before
        upstream.download()
        with moves.turn(store, before.project):
            subscription = records.get(store, before.project, before.name)
            if (subscription.source, subscription.state.seen) != (before.source, before.state.seen):
                # Another command has fetched or changed it meanwhile.
                if subscription.state.seen == upstream.key:
                    return subscription
                raise Conflict(CONFLICT, "it was changed meanwhile; try again")
            shelf.keep_only(subscription.state.digests)
            try:
                found = Stamp(upstream.put_on(shelf), clock.now_ms(), upstream.commit)
                _offer(store, caller, subscription, found, upstream.key, alerts)
            finally:
                shelf.keep_only(records.get(store, before.project, before.name).state.digests)
    return subscription


def _offer(
    store: Store, caller: Caller, subscription: Subscription, found: Stamp, key: str, alerts: bool
) -> None:
    state = subscription.state
    state.seen = key
    is_news = found.digest not in (stamp.digest for stamp in (state.applied, state.waiting) if stamp)
    if is_news or (state.applied and state.applied.digest == found.digest):
        state.waiting = found if is_news else None
    plan = preview(store, subscription) if is_news else None
    if plan == Plan([], []):
        # It is what the box has already, as after an import, so there is nothing to say yes to.
        state.applied, state.waiting = found, None
    with access.change(store, caller, "task.update", CONFLICT):
        records.save(store, subscription)
        if is_news:
            audit.record(store, caller, "subscription.fetch", subscription.name, f"version {found.code}")
        if state.waiting is None:
            events.withdraw(store, subscription.event_key)
        elif plan and alerts and not subscription.applies_unasked:
            events.add(store, subscription.project, _alert(subscription, plan), key=subscription.event_key)


def _alert(subscription: Subscription, plan: Plan) -> events.Event:
    """It holds no text of the source's."""
    facts = {
        "TASK_ID": subscription.task_id,
        "SUBSCRIPTION": subscription.name,
        "COMMAND": subscription.command("approve"),
        "FILES": str(sum(step.action != "keep" for step in plan.files)),
        "TASKS": str(sum(step.action not in ("keep", "link") for step in plan.tasks)),
    }
    return events.Event(WAITING_EVENT, facts)


def _note_outcome(store: Store, before: Subscription, error: str) -> None:
    """Written only when it changes."""
    stored = records.find(store, before.project, before.name)
    if stored is not None and records.failure_of(store, stored) != error:
        with moves.turn(store, before.project), store.write():
            stored = records.get(store, before.project, before.name)
            since_ms = stored.state.failing_since_ms or clock.now_ms()
            stored.state.error, stored.state.failing_since_ms = error, since_ms if error else None
            stored.state.recovered_at_ms = 0 if error else clock.now_ms()
            records.save(store, stored)


def _versions(store: Store, subscription: Subscription, target: Stamp | None) -> tuple[Version, Version]:
    shelf, applied = Shelf(store, subscription.project, subscription.name), subscription.state.applied
    base_digest, target_digest = (stamp.digest if stamp else None for stamp in (applied, target))
    version = shelf.version(target_digest)
    return leftovers.taken_into(store, subscription, shelf.version(base_digest), version), version


def _go_to(
    store: Store,
    caller: Caller,
    subscription: Subscription,
    after: State,
    action: str,
    detail: str,
    *,
    is_undo: bool = False,
) -> Plan:
    base, target = _versions(store, subscription, after.applied)
    plan = plans.make(store, subscription, base, target, is_undo=is_undo)
    after.serial += 1
    if not is_undo and base.files:
        after.previous = _shelved(store, subscription, base)
    with applying.carried_out(store, caller, subscription, plan, target, after.serial):
        subscription.state = after
        records.save(store, subscription)
        leftovers.note(store, subscription.project, _left_behind(plan, base, target), target)
        audit.record(store, caller, action, subscription.name, detail)
    Shelf(store, subscription.project, subscription.name).keep_only(after.digests)
    return plan


def _shelved(store: Store, subscription: Subscription, base: Version) -> Stamp:
    """What a rollback returns to: the applied version, with any leftovers that the update replaces."""
    shelf, applied = Shelf(store, subscription.project, subscription.name), subscription.state.applied
    shelf.keep_only(subscription.state.digests)
    for script, file in base.files.items():
        if (
            not shelf.has(file.digest)
            and plans.digest_on_disk(store, subscription.project, script) == file.digest
        ):
            shelf.put(library.get(store, subscription.project, script))
    return Stamp(shelf.put_version(base), clock.now_ms(), applied.commit if applied else "")


def _left_behind(plan: Plan, base: Version, target: Version) -> dict[str, File]:
    kept = (step.script for step in plan.files if step.action == "keep")
    return {script: base.files[script] for script in kept if script not in target.files}
