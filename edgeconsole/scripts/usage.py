"""Which tasks name which scripts, and which of those tasks are running."""

import os
import re
from collections.abc import Container
from itertools import pairwise

from edgeconsole.qinglong import lines
from edgeconsole.runner import processes
from edgeconsole.scripts import folder
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing, revisions
from edgeconsole.tasks.runs import history

_STARTERS = r"env|exec|source|\.|task|(?:ba|da|a)?sh|python[0-9.]*|node|lua|perl|ucode|-u"


def tasks_by_script(store: Store, project: str, skipped: Container[str] = ()) -> dict[str, list[str]]:
    """It holds other words of their commands too, so only look scripts up in it."""
    scripts = folder.scripts_of(store.folder.data, project)
    found: dict[str, list[str]] = {}
    with store.read():
        for task_id in editing.task_ids(store, project):
            if task_id not in skipped:
                for name in _names(editing.get(store, project, task_id), scripts):
                    found.setdefault(name, []).append(task_id)
    return found


def tasks_naming(store: Store, project: str, script: str) -> list[str]:
    scripts = folder.scripts_of(store.folder.data, project)
    # The longest part of its name that no quoting alters.
    plain = max(re.findall(r"[\w.-]*", os.path.basename(script)), key=len)
    with store.read():
        return [
            task_id
            for task_id in revisions.ids_mentioning(store, project, plain)
            if script in _names(editing.get(store, project, task_id), scripts)
        ]


def running_in(store: Store, project: str, place: str) -> list[str]:
    """The running tasks that name this script, or this folder or anything in it."""
    scripts = folder.scripts_of(store.folder.data, project)
    with store.read():
        live = {run.key for run in history.live(store) if processes.is_alive(run.attempt.process)}
        tasks = [task for key in sorted(live) if key[0] == project and (task := editing.find(store, *key))]
    return [
        task.summary.task_id
        for task in tasks
        if any(f"{name}/".startswith(f"{place}/") for name in _names(task, scripts))
    ]


def runs(store: Store, project: str, task_id: str, script: str) -> bool:
    """Whether the task starts the script, and does not only mention it."""
    scripts = folder.scripts_of(store.folder.data, project)
    return script in _names(editing.get(store, project, task_id), scripts, only_started=True)


def _names(task: editing.Task, scripts: str, *, only_started: bool = False) -> set[str]:
    config = commands.of_definition(task.definition)
    if config is None or config.argv[1:3] == ["subscription", "update"]:
        return set()
    words = set()
    for command in _commands(config):
        for before, word in pairwise(["env", *command]):
            is_started = re.fullmatch(_STARTERS, os.path.basename(before)) or command[0] == "task"
            if is_started or not only_started:
                words.add(word)
    if not only_started:
        # Also those inside a quoted command, or after a flag's =.
        words.update(word for text in config.argv for word in re.findall(r"[^\s'\";&|()<>=]+", text))
    names = {word.removeprefix(f"{scripts}/").removeprefix("./") for word in words}
    if config.working_directory.startswith(f"{scripts}/"):
        inner = config.working_directory.removeprefix(f"{scripts}/").rstrip("/")
        names |= {inner, *(f"{inner}/{word.removeprefix('./')}" for word in words)}
    return names


def _commands(config: commands.Config) -> list[list[str]]:
    if isinstance(config.command, commands.Argv):
        return [config.argv]
    try:
        return lines.commands_in(config.command.command)
    except ValueError:
        return []
