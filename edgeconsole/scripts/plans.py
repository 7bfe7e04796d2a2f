"""What a change of a subscription's version would do, around all that the owner has changed."""

import os
import re
from collections.abc import Iterator
from typing import Literal

from edgeconsole import validation
from edgeconsole.scripts import folder, records, shelf, subscribed_tasks, usage
from edgeconsole.scripts.folder import MAX_FILE_BYTES
from edgeconsole.scripts.records import Link, Subscription
from edgeconsole.scripts.shelf import Version, Wish
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog, editing, revisions
from edgeconsole.tasks.schedules import triggers

_NOT_A_SCRIPT = "?"
_LINKED = "it runs this script already, so no second task is added"


class FileStep(validation.Record):
    action: Literal["add", "change", "remove", "keep"]
    script: str
    note: str = ""


class TaskStep(validation.Record):
    # "link" takes a task that runs the script already for its own.
    action: Literal["add", "change", "retire", "link", "keep"]
    script: str
    task_id: str
    # Of a change, only those that change.
    name: str | None = None
    schedules: tuple[str, ...] | None = None
    note: str = ""


class Plan(validation.Record):
    files: list[FileStep]
    tasks: list[TaskStep]


def make(
    store: Store, subscription: Subscription, base: Version, target: Version, *, is_undo: bool = False
) -> Plan:
    """An undo takes away what the update added, and adds nothing but what it retired."""
    with store.read():
        planner = _Planner(store, subscription, base, target, is_undo)
    # Outside the read, since it may take long, and writers would wait.
    file_steps = list(planner.file_steps())
    with store.read():
        task_steps = list(planner.task_steps({step.script for step in file_steps if step.action == "keep"}))
    needed = planner.still_needed(task_steps)
    for step in file_steps:
        if step.action == "remove" and step.script in needed:
            step.action, step.note = "keep", f"no longer subscribed, but task {needed[step.script]} names it"
    _keep_helpers(store, subscription.project, file_steps, needed)
    return Plan(file_steps, task_steps)


def _keep_helpers(store: Store, project: str, steps: list[FileStep], needed: dict[str, str]) -> None:
    """A script that stays for its task keeps the files that it mentions, and those keep theirs."""
    scripts = folder.scripts_of(store.folder.data, project)
    staying = [step.script for step in steps if step.action == "keep" and step.script in needed]
    going = [step for step in steps if step.action == "remove"]
    while staying and going:
        script = staying.pop()
        if digest_on_disk(store, project, script) in (None, _NOT_A_SCRIPT):
            continue
        content = files.read_bytes(os.path.join(scripts, script))
        for step in going:
            # As an import would name it.
            stem = re.sub(r"(?:/__init__|/index)?\.\w+$", "", step.script).rpartition("/")[2]
            if stem.encode() in content and re.search(
                rb"(?<!\w)%s(?!\w)" % re.escape(stem.encode()), content
            ):
                step.action, step.note = "keep", f"no longer subscribed, but {script} mentions it"
                staying.append(step.script)
        going = [step for step in going if step.action == "remove"]


def digest_on_disk(store: Store, project: str, script: str) -> str | None:
    """None if nothing is there."""
    scripts = folder.scripts_of(store.folder.data, project)
    path = os.path.join(scripts, script)
    if folder.link_in(scripts, script):
        return _NOT_A_SCRIPT
    if not os.path.exists(path):
        return None
    if not os.path.isfile(path) or os.path.getsize(path) > MAX_FILE_BYTES:
        return _NOT_A_SCRIPT
    # Or each daily look would write every script's access time. Only a file's owner may ask for that.
    flags = os.O_RDONLY | (os.O_NOATIME if os.geteuid() == os.stat(path).st_uid else 0)
    with open(os.open(path, flags), "rb") as file:
        return shelf.digest_of(store, file.read())


def changed_here(store: Store, project: str, applied: Version) -> list[str]:
    return [
        script
        for script, file in applied.files.items()
        if digest_on_disk(store, project, script) != file.digest
    ]


class _Planner:
    def __init__(
        self, store: Store, subscription: Subscription, base: Version, target: Version, is_undo: bool
    ) -> None:
        self._store, self._project, self._base, self._target = store, subscription.project, base, target
        self._is_undo = is_undo
        self._adds = target.adds_tasks and not is_undo
        self._retires = subscription.source.retires_tasks or is_undo
        self._scripts = folder.scripts_of(store.folder.data, self._project)
        self._links = {
            script: link
            for script, link in records.links(store, subscription).items()
            # Otherwise the owner has used the retired task's id since.
            if not link.retired_revision
            or link.retired_revision == revisions.latest_number(store, self._project, link.task_id)
        }
        self._taken_ids = {link.task_id for link in self._links.values()}
        self._other_tasks = usage.tasks_by_script(store, self._project, skipped=self._taken_ids)

    def file_steps(self) -> Iterator[FileStep]:
        base, target = self._base, self._target
        for script in sorted(base.files.keys() - target.files.keys()):
            here = digest_on_disk(self._store, self._project, script)
            if here is None or (base.is_adopted and script not in base.tasks):
                continue
            if here == base.files[script].digest:
                yield FileStep("remove", script)
            else:
                yield FileStep("keep", script, "no longer subscribed, but changed here")
        for script, new in sorted(target.files.items()):
            old = base.files.get(script)
            if old is not None and (old == new or (base.is_adopted and old.digest == new.digest)):
                continue
            here = digest_on_disk(self._store, self._project, script)
            if old is not None and here == old.digest:
                yield FileStep("change", script)
            elif old is None and here is None and not self._is_blocked(script):
                yield FileStep("add", script)
            elif here != new.digest:
                fate = "changed here" if here else "removed here"
                yield FileStep("keep", script, fate if old else "something else is in its place")

    def task_steps(self, kept_files: set[str]) -> Iterator[TaskStep]:
        for script in sorted(self._base.tasks.keys() | self._target.tasks.keys()):
            old, new = self._base.tasks.get(script), self._target.tasks.get(script)
            link = self._links.get(script)
            if link and catalog.find(self._store, self._project, link.task_id):
                if new is None:
                    yield self._retire(script, link, is_file_changed=script in kept_files)
                # The task of a script that stays as the owner has it keeps that script's header.
                elif old is not None and old != new and script not in kept_files:
                    yield from self._change(script, link, old, new)
            elif new is not None and script not in kept_files:
                yield from self._add(script, link, new)

    def still_needed(self, task_steps: list[TaskStep]) -> dict[str, str]:
        """The scripts that a task which stays would miss, each with that task."""
        needed = {script: task_ids[0] for script, task_ids in self._other_tasks.items()}
        return needed | {step.script: step.task_id for step in task_steps if step.action == "keep"}

    def _is_blocked(self, script: str) -> bool:
        """Whether a file stands where one of its folders must go."""
        while script := os.path.dirname(script):
            path = os.path.join(self._scripts, script)
            if os.path.exists(path) and not os.path.isdir(path):
                return True
        return False

    def _add(self, script: str, link: Link | None, wish: Wish) -> Iterator[TaskStep]:
        others = self._other_tasks.get(script, []) if link is None else []
        if running := [each for each in others if usage.runs(self._store, self._project, each, script)]:
            link = Link(running[0], records.OWNERS)
            yield TaskStep("link", script, link.task_id, note=_LINKED)
            if (old := self._base.tasks.get(script)) is not None:
                yield from self._change(script, link, old, wish)
        elif link and link.retired_revision and self._is_undo:
            yield TaskStep("add", script, link.task_id, note="as it was")
        # Any other link without a task is of one that the owner deleted.
        elif (link and link.retired_revision) or (link is None and self._adds):
            task_id = link.task_id if link else self._free_id(script)
            yield TaskStep("add", script, task_id, wish.name, wish.schedules, wish.note)

    def _change(self, script: str, link: Link, old: Wish, new: Wish) -> Iterator[TaskStep]:
        task = editing.get(self._store, self._project, link.task_id)
        step, kept = TaskStep("change", script, link.task_id), []
        if task.definition.name == old.name != new.name:
            step.name = new.name
        elif old.name != new.name != task.definition.name:
            kept.append("name")
        schedules = subscribed_tasks.schedules_of(task)
        if schedules == old.schedules != new.schedules:
            step.schedules, step.note = new.schedules, new.note
        elif old.schedules != new.schedules != schedules:
            kept.append("schedule")
        if step.name is not None or step.schedules is not None:
            yield step
        if kept:
            yield TaskStep("keep", script, link.task_id, note=f"the {' and '.join(kept)} that it has here")

    def _retire(self, script: str, link: Link, *, is_file_changed: bool) -> TaskStep:
        task = editing.get(self._store, self._project, link.task_id)
        if not self._retires:
            reason = "this subscription retires no tasks"
        elif is_file_changed or subscribed_tasks.fingerprint(self._store, task) != link.fingerprint:
            reason = "changed here"
        elif followers := triggers.followers_of(self._store, self._project, link.task_id):
            reason = f"task {followers[0]} starts after it"
        else:
            return TaskStep("retire", script, link.task_id)
        return TaskStep("keep", script, link.task_id, note=f"no longer subscribed, but {reason}")

    def _free_id(self, script: str) -> str:
        task_id = subscribed_tasks.free_id(self._store, self._project, script, self._taken_ids)
        self._taken_ids.add(task_id)
        return task_id
