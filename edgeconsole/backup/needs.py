"""What tasks need from the box, and a backup does not hold: programs, scripts, folders and accounts."""

import os
import pwd
import select
import shutil
import signal
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from edgeconsole.backup.shell_needs import Need, Reader
from edgeconsole.qinglong import lines
from edgeconsole.runner.launch import DEFAULT_PATH, LAUNCHER
from edgeconsole.scripts import records
from edgeconsole.store import mounts
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing

# For one look-up. A sleeping disk takes longer, so it is reported as silent and not as missing.
PATIENCE_SECONDS = 3.0
_MAX_NAMED = 5


class Missing(Struct):
    project: str
    task_id: str
    enabled: bool
    # Such as "the program rsync".
    what: str


def missing(store: Store) -> list[Missing]:
    """For the tasks of every project. A dead mount costs PATIENCE_SECONDS, and is named."""
    needed = []
    with store.read():
        for project, task in editing.every_task(store):
            if config := commands.of_definition(task.definition):
                needed.append((project, task.summary.task_id, task.summary.enabled, list(_needs_of(config))))
        needed += [
            (project, each.task_id, True, [Need("program", "git", DEFAULT_PATH)])
            for project in records.projects(store)
            for each in records.of_project(store, project)
            if not each.source.is_file
        ]
    lacks = _look_up_all(list(dict.fromkeys(need for *_, needs in needed for need in needs)))
    return [
        Missing(project, task_id, enabled, what)
        for project, task_id, enabled, needs in needed
        for what in dict.fromkeys(lacks[need] for need in needs)
        if what
    ]


def describe(lacking: list[Missing]) -> list[str]:
    """One sentence for each thing, with the tasks that need it."""
    tasks = defaultdict(list)
    for each in lacking:
        project = "" if each.project == "default" else f" (project {each.project})"
        tasks[each.what].append(each.task_id + project + ("" if each.enabled else " (disabled)"))
    sentences = []
    for what, names in tasks.items():
        more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
        sentences.append(f"this box lacks {what}, needed by {', '.join(names[:_MAX_NAMED])}{more}")
    return sentences


def _needs_of(config: commands.Config) -> Iterator[Need]:
    search_path: str | None = DEFAULT_PATH
    for variable in config.environment:
        if variable.name == "PATH":
            search_path = variable.value if isinstance(variable, commands.PublicVariable) else None
    if config.user:
        yield Need("account", config.user)
    if config.working_directory:
        yield Need("folder", config.working_directory)
    # As a task's own program, the launcher's path stands for the running installation.
    if config.argv[0] != LAUNCHER:
        yield from Reader(config.working_directory or None, search_path).of_argv(config.argv)
    if search_path and isinstance(config.command, commands.Shell):
        yield from _interpreters_of(config.command.command, search_path)


def _interpreters_of(shell: str, search_path: str) -> Iterator[Need]:
    """Those that QingLong's `task` command would start."""
    for program, *words in lines.commands_in(shell) if "/ql/bin:" in search_path else ():
        if (
            program == "task"
            and words
            and (interpreter := lines.interpreter_of(words[0])) in ("node", "python3")
        ):
            yield Need("program", interpreter, search_path)


def _look_up_all(needs: list[Need]) -> dict[Need, str]:
    """What each need lacks, or an empty text."""
    lacks: dict[Need, str] = {}
    while waiting := [need for need in needs if need not in lacks]:
        lacks.update(zip(waiting, _look_up_in_child(waiting), strict=False))
        if silent := next((need for need in waiting if need not in lacks), None):
            place = silent.search_path or _disk_of(silent.name)
            for need in waiting:
                if f"{need.search_path or need.name}/".startswith(f"{place}/"):
                    lacks.setdefault(need, f"an answer from {place} (is its disk there?)")
    return lacks


def _disk_of(path: str) -> str:
    """The path itself if it seems to be on the system's disk, since a link must then lead to another."""
    point = mounts.mount_point_of(path)
    return path if point == "/" else point


def _look_up_in_child(needs: list[Need]) -> list[str]:
    """The answers, up to the first that does not come. Nothing can interrupt a process on a dead mount."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            # If it never ends, it must hold neither a lock nor the pipe that a caller reads our output from.
            os.closerange(0, writing)
            os.closerange(writing + 1, 1024)
            for need in needs:
                os.write(writing, os.fsencode(_lack(need)) + b"\0")
        finally:
            os._exit(0)
    os.close(writing)
    answers = bytearray()
    try:
        while select.select([reading], [], [], PATIENCE_SECONDS)[0] and (chunk := os.read(reading, 65536)):
            answers += chunk
    finally:
        os.close(reading)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0 if answers.count(0) == len(needs) else os.WNOHANG)
    return [os.fsdecode(answer) for answer in bytes(answers).split(b"\0")[:-1]]


def _lack(need: Need) -> str:
    absent = f"the {need.kind} {need.name}"
    try:
        if need.kind == "account":
            pwd.getpwnam(need.name)
        elif need.kind == "program" and not need.name.startswith("/"):
            return "" if shutil.which(need.name, path=need.search_path) else absent
        elif need.kind == "folder":
            os.stat(os.path.join(need.name, ""))
        elif not os.stat(need.name).st_mode & 0o111 and need.kind == "program":
            return f"permission to execute {need.name}"
        elif need.kind == "program":
            return _interpreter_lack(need.name)
    except PermissionError:
        pass  # The task's account may see more than this one.
    except (OSError, KeyError, ValueError):
        return absent
    return ""


def _interpreter_lack(program: str) -> str:
    """OpenWrt has no bash, and a script that names it fails with a puzzling "not found"."""
    opening = b""
    with suppress(OSError), open(os.open(program, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        opening = file.readline(256)
    match os.fsdecode(opening[2:]).split() if opening.startswith(b"#!") else []:
        case [interpreter, *_] if not os.path.exists(interpreter):
            return f"the program {interpreter}"
        case ["/usr/bin/env", name] if not shutil.which(name, path=DEFAULT_PATH):
            return f"the program {name}"
    return ""
