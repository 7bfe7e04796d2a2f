"""Adding and changing subscriptions. An ordinary task looks for each one's updates."""

import os
from collections.abc import Container

import msgspec

from edgeconsole import clock, validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Invalid
from edgeconsole.runner.launch import LAUNCHER
from edgeconsole.scripts import fetching, folder, moves, records, sources, subscribed_tasks
from edgeconsole.scripts.records import Link, Stamp, State, Subscription
from edgeconsole.scripts.records import find as find
from edgeconsole.scripts.shelf import File, Shelf, Version
from edgeconsole.scripts.sources import Source
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import trigger_specs
from edgeconsole.tasks.secrets import refs, vault

CONFLICT = "subscription_conflict"
# The task does not need it, but a secret that a task names is masked in its log, and cannot be deleted.
_LOGIN_VARIABLE = "EDGECONSOLE_SUBSCRIPTION_LOGIN"
_MAX_NAME_CHARACTERS = 64


def check_new(store: Store, project: str, name: str, source: Source) -> Subscription:
    """Refuse what `add` would, and give the subscription as it would be stored."""
    if not validation.is_id(name) or len(name) > _MAX_NAME_CHARACTERS:
        raise Invalid(
            "the name", f"must be 1 to {_MAX_NAME_CHARACTERS} letters, digits, '.', '_' or '-', such as daily"
        )
    new = Subscription(project, name, sources.checked(source), State())
    place = new.source.folder
    folder.path_of(folder.scripts_of(store.folder.data, project), place)
    for other in records.of_project(store, project):
        if other.name == name:
            raise Conflict(CONFLICT, f"subscription {name} exists; `{other.command('set')}` changes it")
        if records.owner_of([other], place) or records.owner_of([new], other.source.folder):
            raise Conflict(
                CONFLICT,
                f"subscription {other.name} has the place {other.source.folder}; give another --folder",
            )
    if editing.find(store, project, new.task_id):
        raise Conflict(CONFLICT, f"the id {new.task_id} is another task's; choose another name")
    return new


def add(
    store: Store,
    caller: Caller,
    name: str,
    source: Source,
    schedule: str | None = None,
    login: str = "",
    enabled: bool = True,
) -> Subscription:
    """Nothing is fetched. Without a `schedule` it looks once a day; an empty one means only by hand."""
    with access.change(store, caller, "task.create", CONFLICT):
        new = check_new(store, caller.project, name, source)
        records.save(store, new)
        _save_task(store, caller, new, schedule, login or None, enabled=enabled)
        audit.record(store, caller, "subscription.add", name, _mode(new.source))
    return new


def change(
    store: Store,
    caller: Caller,
    name: str,
    settings: dict[str, object],
    schedule: str | None,
    login: str | None,
) -> None:
    """`settings` are fields of Source. None leaves the schedule or the login as it is, and "" removes it."""
    with moves.turn(store, caller.project), access.change(store, caller, "task.update", CONFLICT):
        subscription = records.get(store, caller.project, name)
        before = subscription.source
        subscription.source = sources.checked(msgspec.structs.replace(before, **settings))
        is_elsewhere = sources.host_of(subscription.source.url) != sources.host_of(before.url)
        if is_elsewhere and login is None and has_login(store, subscription):
            raise Invalid("--url", "names another host, which would get the login; add --login or --no-login")
        if msgspec.structs.replace(subscription.source, follows=before.follows) != before:
            # It was chosen by the old settings.
            subscription.state.waiting, subscription.state.seen = None, ""
        if settings.get("follows"):
            subscription.state.is_held = False
        records.save(store, subscription)
        _save_task(store, caller, subscription, schedule, login)
        audit.record(store, caller, "subscription.change", name, _mode(subscription.source))


def adopt(
    store: Store, caller: Caller, name: str, task_ids: dict[str, str], edited: Container[str] = ()
) -> None:
    """After an import: what is in its place counts as applied, and these tasks, by script, as its own.

    Those whose ids are in `edited` were changed here before, and are never retired.
    """
    project = caller.project
    with moves.turn(store, project), access.change(store, caller, "task.update", CONFLICT):
        subscription = records.get(store, project, name)
        state, known = subscription.state, records.links(store, subscription)
        own = {
            script: task_id
            for script, task_id in task_ids.items()
            if records.owner_of([subscription], script)
        }
        if state.applied is None and (found := _found_in_place(store, subscription, own)):
            state.applied, state.waiting, state.seen = found, None, ""
            records.save(store, subscription)
            audit.record(store, caller, "subscription.apply", name, f"version {found.code}, imported")
        for script in own.keys() - known.keys():
            if own[script] in edited:
                records.link(store, project, script, Link(own[script], records.OWNERS))
            else:
                subscribed_tasks.note_as_unchanged(store, project, script, own[script])


def has_login(store: Store, subscription: Subscription) -> bool:
    return vault.current_version(store, subscription.project, subscription.login_secret) > 0


def forget(store: Store, caller: Caller, subscription: Subscription) -> None:
    """Within a turn and a transaction. Its scripts and their tasks stay."""
    records.delete(store, subscription)
    if _is_its_task(subscription, editing.find(store, caller.project, subscription.task_id)):
        editing.delete(store, caller, subscription.task_id)
    _drop_login(store, caller, subscription)
    audit.record(store, caller, "subscription.remove", subscription.name)


def _mode(source: Source) -> str:
    return "follows" if source.follows else "waits for approval"


def _found_in_place(store: Store, subscription: Subscription, task_ids: dict[str, str]) -> Stamp | None:
    source, version = subscription.source, Version(is_adopted=True)
    scripts = folder.scripts_of(store.folder.data, subscription.project)
    shelf, selection = Shelf(store, subscription.project, subscription.name), sources.Selection(source)
    shelf.keep_only(subscription.state.digests)
    inside = folder.names_in(os.path.join(scripts, source.folder), f"{source.folder}/")
    shared = fetching.shared_files(os.path.dirname(scripts))
    # Not the files in which scripts keep their state.
    taken = (
        name
        for name in inside
        if selection.has_extension(name) or name.removeprefix(f"{source.folder}/") in shared
    )
    for script in [source.folder] if source.is_file else taken:
        path = os.path.join(scripts, script)
        if (
            not folder.link_in(scripts, script)
            and os.path.isfile(path)
            and os.path.getsize(path) <= folder.MAX_FILE_BYTES
        ):
            content = files.read_bytes(path)
            version.files[script] = File(shelf.put(content), os.access(path, os.X_OK))
            if script in task_ids:
                version.tasks[script] = fetching.wish_of(source, script, content)
    if not version.files:
        return None
    digest = shelf.put_version(version)
    os.sync()
    return Stamp(digest, clock.now_ms())


def _command(subscription: Subscription) -> dict[str, object]:
    arguments = ["subscription", "update", subscription.name, "--project", subscription.project]
    return {"kind": "argv", "file": LAUNCHER, "args": arguments}


def _is_its_task(subscription: Subscription, task: editing.Task | None) -> bool:
    return task is not None and task.definition.spec.config.get("command") == _command(subscription)


def _save_task(
    store: Store,
    caller: Caller,
    subscription: Subscription,
    schedule: str | None,
    login: str | None,
    *,
    enabled: bool = True,
) -> None:
    """The owner's other edits to it stay, and one that they deleted comes back."""
    project, task_id = subscription.project, subscription.task_id
    stored = editing.find(store, project, task_id)
    document = (
        editing.get(store, project, task_id).document if stored else _new_task(store, subscription, enabled)
    )
    if login:
        vault.put(store, caller, subscription.login_secret, login)
    config = document.definition.spec.config
    config["environment"] = [each for each in config["environment"] if each["name"] != _LOGIN_VARIABLE]
    if login != "" and has_login(store, subscription):
        reference = refs.spell(project, subscription.login_secret)
        config["environment"].append({"name": _LOGIN_VARIABLE, "kind": "secret", "secretRef": reference})
    if schedule is not None or stored is None:
        try:
            expression = subscribed_tasks.daily_for(subscription.source.url) if schedule is None else schedule
            model = trigger_specs.cron("", subscription.source.zone, "fire_once")
            subscribed_tasks.set_schedules(
                store, project, task_id, document, [expression] if expression else [], model
            )
        except Invalid as invalid:
            raise Invalid("--cron", invalid.problem) from None
    if stored is None or not editing.is_same(document, stored.document):
        editing.save(store, caller, task_id, document, stored.summary.revision if stored else None)
    if login == "":
        _drop_login(store, caller, subscription)


def _new_task(store: Store, subscription: Subscription, enabled: bool) -> editing.Document:
    config = {
        "command": _command(subscription),
        "environment": [folder.data_variable(store.folder.data)],
        "timeoutMs": 3600_000,
        "overlap": "skip",
        "retries": 2,
    }
    name, spec = f"Subscription {subscription.name}", Spec(commands.SCHEMA, config)
    return editing.Document(Definition(name=name, kind="command", spec=spec, labels={}, enabled=enabled), [])


def _drop_login(store: Store, caller: Caller, subscription: Subscription) -> None:
    name = subscription.login_secret
    if vault.current_version(store, caller.project, name) and not vault.describe_users(
        store, caller.project, name
    ):
        vault.delete(store, caller, name)
