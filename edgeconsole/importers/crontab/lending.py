"""While the service cannot run: which lines cron should not get, and taking the others from it again."""

import os
import time

from edgeconsole import clock
from edgeconsole.authority.access import local_owner
from edgeconsole.importers import storing
from edgeconsole.importers.crontab import handed_back, moves
from edgeconsole.importers.crontab.conversion import keyed_jobs
from edgeconsole.importers.crontab.file import Crontab, dialect_of, open_crontab, read_text
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.schedules import jobs, planning, timetable
from edgeconsole.text import warn


def take_again(
    folder: Folder, store: Store | None, crontab_path: str, lines: list[str], since_ms: int
) -> bool:
    """For a server that starts. Says whether it took any: cron keeps those of another data folder."""
    tasks = [] if store is None else storing.imported_from(store, crontab_path)
    # A restored backup has the tasks, but not the list.
    if os.fsencode(crontab_path) not in moves.listed(folder) and not any(task.enabled for task in tasks):
        return False
    time.sleep(moves.quiet_wait(time.time(), len(tasks)))
    has_moved = os.path.exists(crontab_path) and handed_back.comment_out(crontab_path, lines)
    if has_moved and store is not None:
        # What cron has run is neither missed, nor to be started late.
        with store.write():
            for task in tasks:
                planning.pass_over(store, task.project, task.task_id, since_ms, clock.now_ms())
        moves.update_list(store, crontab_path, read_text(crontab_path))
    if store is not None:
        _disable_withdrawn(store, tasks, crontab_path, lines)
    handed_back.forget(folder, crontab_path)
    return has_moved


def _disable_withdrawn(store: Store, tasks: list[storing.ImportedTask], path: str, lines: list[str]) -> None:
    """A line that was changed while cron had it would run twice, and a deleted one would live on."""

    def keys_in(text: str) -> set[str]:
        return set(keyed_jobs(Crontab(path, path, dialect_of(path) or "busybox", None, text))[0])

    gone = keys_in("\n".join(lines) + "\n") - keys_in(read_text(path) if os.path.exists(path) else "")
    for task in tasks:
        if task.enabled and task.key in gone:
            editing.set_enabled(store, local_owner(task.project), task.task_id, False)
            warn(f"task {task.task_id} is disabled, as its line in {path} was changed or deleted meanwhile")


def switched_off_lines(data: str, crontab_path: str) -> list[int]:
    """For the kit's crontabs.sh: those whose tasks are disabled, deleted, or paused without an end."""
    store = Store(Folder(data), upgrade=False)
    if os.fsencode(crontab_path) not in moves.listed(store.folder):
        return []
    box_pause_ms = timetable.moment(store).box_pause_ms

    def is_on(task: storing.ImportedTask) -> bool:
        job = jobs.of_task(store, task.project, task.task_id) if task.enabled else None
        return job is not None and max(job.paused_until_ms, box_pause_ms) != timetable.FOREVER_MS

    tasks = storing.imported_from(store, crontab_path)
    off = {task.key for task in tasks} - {task.key for task in tasks if is_on(task)}
    cron_jobs, _ = keyed_jobs(open_crontab(crontab_path, None))
    return [number for key, cron_job in cron_jobs.items() if key in off for number in cron_job.line.numbers]
