"""Jobs that both cron and edgeconsole would run, or neither."""

import glob
import os
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from edgeconsole.importers.crontab import handed_back, ignored
from edgeconsole.importers.crontab.conversion import keyed_jobs
from edgeconsole.importers.crontab.file import open_crontab
from edgeconsole.importers.crontab.lines import TAKEN, split_lines
from edgeconsole.importers.crontab.moves import listed
from edgeconsole.importers.preview import BOOT
from edgeconsole.importers.storing import KEY, imported_from
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing

_PLACES = ("/etc/crontabs/*", "/var/spool/cron/crontabs/*", "/etc/crontab", "/etc/cron.d/*")


class Double(Struct):
    path: str
    line: int
    project: str
    task_id: str
    # False if only the command is the same and the schedule differs, which the owner may intend.
    is_same_job: bool


class _Scheduled(Struct):
    project: str
    task_id: str
    key: str | None
    schedules: set[str]


def find(store: Store) -> Iterator[Double]:
    by_key, by_command = _scheduled_tasks(store)
    lent = lent_crontabs(store)
    for path in _system_crontabs():
        if os.path.realpath(path) in lent:
            continue
        try:
            crontab = open_crontab(path, None)
            jobs = {} if ignored.reason(crontab) else keyed_jobs(crontab)[0]
        except (OSError, ValueError):
            continue  # Another account's, or no crontab.
        for key, job in jobs.items():
            if job.line.taken:
                continue
            for task in by_key.get(key) or by_command.get(_words(job.command), []):
                is_same_job = task.key == key or job.schedule in task.schedules
                # An imported task with another schedule came from another line, and this one was left.
                if is_same_job or task.key is None:
                    yield Double(path, job.line.numbers[0], task.project, task.task_id, is_same_job)


def lent_crontabs(store: Store) -> list[str]:
    """Those whose taken-over lines cron has until a server starts."""
    noted = () if store.folder.is_served() else handed_back.read(store.folder)
    return [path for path in noted if imported_from(store, path)]


def taken_by_another_folder(store: Store) -> Iterator[str]:
    """Crontabs with lines that neither cron nor this folder's server runs."""
    for path in _system_crontabs():
        with suppress(OSError, ValueError):
            crontab = open_crontab(path, None)
            is_taken = any(line.startswith(TAKEN) for line in split_lines(crontab.text))
            is_ours = os.fsencode(crontab.path) in listed(store.folder) or imported_from(store, crontab.path)
            if is_taken and not is_ours:
                yield path


def _system_crontabs() -> list[str]:
    """Those that this account can see, each once."""
    paths = {os.path.realpath(path): path for place in _PLACES[::-1] for path in glob.glob(place)}
    return sorted(paths.values())


def _scheduled_tasks(
    store: Store,
) -> tuple[dict[str | None, list[_Scheduled]], dict[tuple[str, ...], list[_Scheduled]]]:
    by_key, by_command = defaultdict(list), defaultdict(list)
    with store.read():
        for project, task in editing.every_task(store):
            configs = [trigger.spec.config for trigger in task.triggers if trigger.enabled]
            schedules = {config["expression"] for config in configs if "expression" in config}
            schedules |= {BOOT for config in configs if config.get("event") == "boot"}
            if schedules and task.summary.enabled and (command := commands.of_definition(task.definition)):
                scheduled = _Scheduled(
                    project, task.summary.task_id, task.definition.labels.get(KEY), schedules
                )
                argv = command.argv
                by_key[scheduled.key].append(scheduled)
                is_script = len(argv) == 3 and argv[1] == "-c"
                by_command[_words(argv[2]) if is_script else tuple(argv)].append(scheduled)
    return by_key, by_command


def _words(command: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(command))
    except ValueError:
        return (command,)
