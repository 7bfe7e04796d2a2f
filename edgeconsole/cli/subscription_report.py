"""Subscriptions and their updates, in words and as JSON."""

import os
from collections import Counter
from functools import partial
from typing import Literal

from edgeconsole import validation
from edgeconsole.cli import output, phrases
from edgeconsole.errors import NotFound, Unavailable
from edgeconsole.scripts import (
    diffs,
    folder,
    library,
    plans,
    records,
    subscribed_tasks,
    subscriptions,
    updates,
)
from edgeconsole.scripts.plans import Plan, TaskStep
from edgeconsole.scripts.records import Stamp, Subscription
from edgeconsole.scripts.shelf import Shelf
from edgeconsole.scripts.sources import Source
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog

_DONE = {
    "add": "added",
    "change": "changed",
    "remove": "removed",
    "retire": "retired",
    "keep": "left alone",
    "link": "found",
}


class View(validation.Record, kw_only=True):
    name: str
    status: Literal["failing", "waiting", "unscheduled", "unfetched", "current"]
    # Why it is failing, or not scheduled.
    problem: str | None = None
    failing_since_ms: int | None = None
    source: Source
    task_id: str
    last_run_at_ms: int | None = None
    next_run_at_ms: int | None = None
    applied: Stamp | None = None
    # What `approve` takes.
    waiting_code: str | None = None
    is_held: bool = False
    has_login: bool = False
    changed_here: list[str] = []


class Update(Plan, kw_only=True):
    code: str
    left_out: dict[str, str]
    # By script, what the box lacks to run it.
    lacks: dict[str, list[str]]


class Details(View, kw_only=True):
    folder: str
    scripts: int
    update: Update | None = None


def view(store: Store, subscription: Subscription) -> View:
    state = subscription.state
    item = next(iter(catalog.page(store, subscription.project, only_id=subscription.task_id)), None)
    last = item.last_run if item else None
    found = View(
        name=subscription.name,
        status="current",
        has_login=subscriptions.has_login(store, subscription),
        source=subscription.source,
        task_id=subscription.task_id,
        last_run_at_ms=last.finished_at_ms if last else None,
        next_run_at_ms=item.next_run_at_ms if item else None,
        applied=state.applied,
        waiting_code=state.waiting.code if state.waiting else None,
        is_held=state.is_held,
    )
    if item is None:
        found.problem = f"its task was deleted; `{subscription.command('set')}` brings it back"
    elif item.next_run_at_ms is None or item.paused_until_ms is not None:
        found.problem = f"task {item.task_id} is disabled, paused or without a schedule"
    elif not store.folder.is_served():
        found.problem = "no server is running"
    failure = records.failure_of(store, subscription)
    try:
        applied = Shelf(store, subscription.project, subscription.name).version(
            state.applied.digest if state.applied else None
        )
        found.changed_here = plans.changed_here(store, subscription.project, applied)
    except Unavailable as damage:
        failure = damage.message
    if failure:
        found.status, found.problem, found.failing_since_ms = "failing", failure, state.failing_since_ms
    elif state.waiting:
        found.status = "waiting"
    elif not state.seen:
        found.status = "unfetched"
    elif found.problem:
        found.status = "unscheduled"
    return found


def details(store: Store, subscription: Subscription) -> Details:
    project, applied = subscription.project, subscription.state.applied
    version = Shelf(store, project, subscription.name).version(applied.digest if applied else None)
    return validation.extend(
        view(store, subscription),
        Details,
        folder=os.path.join(folder.scripts_of(store.folder.data, project), subscription.source.folder),
        scripts=len(version.files),
        update=waiting_update(store, subscription) if subscription.state.waiting else None,
    )


def waiting_update(store: Store, subscription: Subscription) -> Update:
    stamp = subscription.state.waiting
    assert stamp is not None
    return _as_update(store, subscription, updates.preview(store, subscription), stamp)


def table(views: list[View]) -> None:
    rows = [
        (
            each.name,
            _state(each),
            "follows" if each.source.follows and not each.is_held else "asks",
            output.local_time(each.applied.at_ms if each.applied else None),
            output.local_time(each.next_run_at_ms),
            each.source.url,
        )
        for each in views
    ]
    output.table(("NAME", "STATE", "UPDATES", "APPLIED", "NEXT LOOK", "URL"), rows)
    output.say(*(f"{each.name}: {_problem(each)}" for each in views if each.problem))


def describe(subscription: Subscription, found: Details) -> None:
    source, applied = found.source, found.applied
    mode = "are applied without asking" if source.follows else "wait for your yes"
    facts = {
        "state": _state(found) + (f"; {_problem(found)}" if found.problem else ""),
        "failing since": found.failing_since_ms and output.local_time(found.failing_since_ms),
        "file" if source.is_file else "repository": source.url,
        **{
            name: getattr(source, name)
            for name in ("branch", "include", "exclude", "dependencies", "extensions", "proxy")
        },
        "login": found.has_login and f"the secret {subscription.login_secret}",
        "default schedule": source.default_schedule,
        "zone": source.zone,
        "updates": "wait for your yes, since a rollback" if found.is_held else mode,
        "new scripts": not source.adds_tasks and "get no tasks",
        "dropped scripts": not source.retires_tasks and "keep their tasks",
        "task": found.task_id,
        "last run": output.local_time(found.last_run_at_ms),
        "next run": output.local_time(found.next_run_at_ms),
        "place": f"{found.folder} ({phrases.counted(found.scripts, 'file')})",
        "applied": applied and _when(applied),
        "changed here": phrases.listed(found.changed_here),
    }
    output.say(*(f"{name + ':':18}{fact}" for name, fact in facts.items() if fact))
    if found.update is not None:
        output.say("")
        waiting(subscription, found.update)


def waiting(subscription: Subscription, update: Update) -> None:
    stamp = subscription.state.waiting
    assert stamp is not None
    output.say(f"Update {update.code} of {subscription.name} waits, fetched {_when(stamp)}.")
    _list_steps(update)
    _list_warnings(update)
    output.say(f"In all: {_totals(update)}.")


def how_to_approve(subscription: Subscription, *, with_diff: bool) -> None:
    assert subscription.state.waiting is not None
    if with_diff:
        output.hint(f"Read it:  {subscription.command('show')} --diff")
    output.hint(f"Apply it: {subscription.command('approve')} {subscription.state.waiting.code}")


def done(store: Store, subscription: Subscription, plan: Plan, title: str, *, in_full: bool = True) -> None:
    assert subscription.state.applied is not None
    if in_full:
        _list_steps(plan)
        _list_warnings(_as_update(store, subscription, plan, subscription.state.applied))
    output.say(f"{title}: {_totals(plan)}.")


def steps(plan: Plan, title: str) -> None:
    _list_steps(plan)
    output.say(f"{title}: {_totals(plan)}.")


def differences(store: Store, subscription: Subscription, update: Update, only: list[str]) -> None:
    assert subscription.state.waiting is not None
    shelf = Shelf(store, subscription.project, subscription.name)
    version = shelf.version(subscription.state.waiting.digest)
    chosen = [in_place(subscription, script) for script in only]
    for script in set(chosen).difference(step.script for step in update.files):
        raise NotFound("script_not_found", f"the update does not touch {script}")
    applied = subscription.state.applied
    base = shelf.version(applied.digest if applied else None)
    for step in update.files:
        script = step.script
        if script not in version.files or (chosen and script not in chosen):
            continue
        after = shelf.get(version.files[script].digest)
        if step.action == "keep":
            # What the owner misses now, and would get from `reset`.
            before = shelf.get(base.files[script].digest) if script in base.files else None
            difference(script, before, after, " (at the source only; yours stays)")
        else:
            difference(script, library.find(store, subscription.project, script), after)


def difference(script: str, before: bytes | None, after: bytes, aside: str = "") -> None:
    output.say("", f"{'add' if before is None else 'change'} {script}{aside}")
    if script.endswith(".pyc"):
        output.say(f"({phrases.size(len(after))} of compiled code, which cannot be read)")
    else:
        output.say(*diffs.lines(before, after))


def in_place(subscription: Subscription, script: str) -> str:
    """A script may be named with or without its subscription's folder."""
    place = subscription.source.folder
    return script if f"{script}/".startswith(f"{place}/") else f"{place}/{script}"


def _as_update(store: Store, subscription: Subscription, plan: Plan, stamp: Stamp) -> Update:
    from edgeconsole.qinglong.needs import Inspector
    from edgeconsole.qinglong.project_files import ProjectFiles

    shelf = Shelf(store, subscription.project, subscription.name)
    version = shelf.version(stamp.digest)
    written = [step.script for step in plan.files if step.action in ("add", "change")]
    coming = {f"scripts/{script}": partial(shelf.get, version.files[script].digest) for script in written}
    inspector = Inspector(
        ProjectFiles(folder.home_of(store.folder.data, subscription.project), coming, replaces=True)
    )
    lacks = {
        script: inspector.of_job(subscribed_tasks.line_for(script)).lacks
        for script in written
        if script in version.tasks
    }
    lacking = {script: missing for script, missing in lacks.items() if missing}
    return validation.extend(plan, Update, code=stamp.code, left_out=version.left_out, lacks=lacking)


def _state(found: View) -> str:
    words = {
        "failing": "FAILING",
        "waiting": "an update waits",
        "unscheduled": "not being updated",
        "unfetched": "not fetched with these settings",
        "current": "up to date",
    }
    return words[found.status] + but_for_changes(found)


def but_for_changes(found: View) -> str:
    return f" ({len(found.changed_here):,} changed or removed here)" if found.changed_here else ""


def _problem(found: View) -> str | None:
    return f"at the last try: {found.problem}" if found.failing_since_ms else found.problem


def _when(stamp: Stamp) -> str:
    return output.local_time(stamp.at_ms) + (f", commit {stamp.commit[:10]}" if stamp.commit else "")


def _list_steps(plan: Plan) -> None:
    if plan.files:
        output.say("Files:", *(f"  {step.action:7}{step.script}{_aside(step.note)}" for step in plan.files))
    if plan.tasks:
        output.say(
            "Tasks:",
            *(f"  {step.action:7}{step.task_id}{_wishes(step)}{_aside(step.note)}" for step in plan.tasks),
        )


def _wishes(step: TaskStep) -> str:
    said = [] if step.name is None else [f'named "{step.name}"']
    if step.schedules is not None:
        said.append(f"at {' and '.join(step.schedules)}" if step.schedules else "only when started")
    return ", ".join([f": {'runs ' * (step.action == 'add')}{step.script}", *said])


def _aside(note: str) -> str:
    return f" ({note})" if note else ""


def _list_warnings(update: Update) -> None:
    if update.left_out:
        output.say("Left out:", *(f"  {path} ({reason})" for path, reason in update.left_out.items()))
    by_lack: dict[str, list[str]] = {}
    for script, lacks in update.lacks.items():
        for lack in lacks:
            by_lack.setdefault(lack, []).append(script)
    if by_lack:
        output.say("These would fail for lack of something (`edgeconsole deps install` adds modules):")
        output.say(*(f"  {phrases.listed(scripts, 3)}: {lack}" for lack, scripts in by_lack.items()))


def _totals(plan: Plan) -> str:
    parts = [
        f"{phrases.counted(number, noun)} {_DONE[action]}"
        for noun, actions in (
            ("file", [step.action for step in plan.files]),
            ("task", [step.action for step in plan.tasks]),
        )
        for action, number in Counter(actions).items()
    ]
    return ", ".join(parts) or "no file or task differs"
