"""Moving jobs between cron and edgeconsole, so that each is run by exactly one of them.

The crontab and the database cannot change in one step, so the crontab decides. A journal first names the jobs
that will move; whatever happens next, `recover` enables exactly those of them whose lines are commented out.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec

from edgeconsole import clock, interrupts
from edgeconsole.authority.access import Caller, local_owner
from edgeconsole.importers import storing
from edgeconsole.importers.crontab import handed_back
from edgeconsole.importers.crontab.conversion import keyed_jobs, lines_in
from edgeconsole.importers.crontab.file import Crontab, open_crontab, read_text, rewrite, with_lines_taken
from edgeconsole.importers.crontab.lines import TAKEN, split_lines
from edgeconsole.importers.preview import Preview
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.store.folder import TAKE_OVER_NAME, Folder
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.schedules import planning

LIST_NAME = "taken-over"


class _Journal(msgspec.Struct):
    path: bytes
    dialect: str
    # The project and job key of each task that moves.
    tasks: list[tuple[str, str]]


class Undone(msgspec.Struct, rename="camel"):
    lines: list[int]
    disabled: list[str]
    # Of the disabled tasks, those that no longer do what their lines do.
    edited: list[str]
    # Tasks whose lines are no longer in the file.
    still_enabled: list[str]


def take_over(
    store: Store, caller: Caller, crontab: Crontab, preview: Preview, progress: Callable[[str], None]
) -> None:
    """Stores the preview's tasks, enables them and comments their lines out."""
    with _locked(store):
        if os.fsencode(crontab.path) not in listed(store.folder):
            # They were another data folder's, and not all of them may be taken over into this one.
            handed_back.forget(store.folder, crontab.path)
        storing.store_jobs(preview, store, caller, progress)
        # A task that the owner disabled after an earlier take-over stays disabled.
        moving = [
            job
            for job in preview.jobs
            if not (job.taken and storing.was_ever_enabled(store, caller.project, job.task_id))
        ]
        cron_jobs, _ = keyed_jobs(crontab)
        numbers = {number for job in moving for number in cron_jobs[job.key].line.numbers}
        text = with_lines_taken(crontab.text, numbers, True)
        if not moving:
            _update_list(store, crontab.path, crontab.text)
            return
        with _journalled(store, crontab, [(caller.project, job.key) for job in moving], progress):
            _update_list(store, crontab.path, text)
            try:
                with store.write():
                    for job in moving:
                        if not editing.get(store, caller.project, job.task_id).summary.enabled:
                            editing.set_enabled(store, caller, job.task_id, True)
                    rewrite(crontab, text)
            except BaseException:
                # A database that could not commit, say on a full disk, may not be able to recover either.
                if read_text(crontab.path) == text:
                    rewrite(msgspec.structs.replace(crontab, text=text), crontab.text)
                raise


def undo(
    store: Store,
    crontab: Crontab,
    skip: list[range],
    progress: Callable[[str], None],
    caller: Caller | None = None,
) -> Undone:
    """Disables the crontab's tasks and hands their lines back. The caller defaults to the folder's owner."""
    caller = caller or local_owner()
    cron_jobs, skipped = keyed_jobs(crontab)
    left_taken = lines_in(skip, cron_jobs, skipped)
    with _locked(store):
        staying = {
            key for key, cron_job in cron_jobs.items() if left_taken.intersection(cron_job.line.numbers)
        }
        numbers = {
            number for number, line in enumerate(split_lines(crontab.text), 1) if line.startswith(TAKEN)
        }
        staying_lines = {number for key in staying for number in cron_jobs[key].line.numbers}
        numbers -= staying_lines
        # In every project, since cron is about to run their lines again.
        enabled = [task for task in storing.imported_from(store, crontab.path) if task.enabled]
        moving = [task for task in enabled if task.key in cron_jobs and task.key not in staying]
        if numbers or moving:
            with _journalled(store, crontab, [(task.project, task.key) for task in moving], progress):
                with store.write():
                    for task in moving:
                        owner = msgspec.structs.replace(caller, project=task.project)
                        editing.set_enabled(store, owner, task.task_id, False)
                rewrite(crontab, with_lines_taken(crontab.text, numbers, False))
        else:
            _update_list(store, crontab.path, crontab.text)
        left = [line for number, line in enumerate(split_lines(crontab.text), 1) if number in staying_lines]
        handed_back.forget(store.folder, crontab.path, but=left)
    return Undone(
        sorted(numbers),
        [task.task_id for task in moving],
        [t.task_id for t in moving if storing.is_edited(editing.get(store, t.project, t.task_id))],
        [task.task_id for task in enabled if task.key not in cron_jobs],
    )


def take_again(
    folder: Folder, store: Store | None, crontab_path: str, lines: list[str], since_ms: int
) -> bool:
    """For a server that starts. Says whether it took any: cron keeps those of another data folder."""
    tasks = [] if store is None else storing.imported_from(store, crontab_path)
    # A restored backup has the tasks, but not the list.
    if os.fsencode(crontab_path) not in listed(folder) and not any(task.enabled for task in tasks):
        return False
    time.sleep(quiet_wait(time.time(), len(tasks)))
    has_moved = os.path.exists(crontab_path) and handed_back.comment_out(crontab_path, lines)
    if has_moved and store is not None:
        # What cron has run is neither missed, nor to be started late.
        with store.write():
            for task in tasks:
                planning.pass_over(store, task.project, task.task_id, since_ms, clock.now_ms())
        _update_list(store, crontab_path, read_text(crontab_path))
    handed_back.forget(folder, crontab_path)
    return has_moved


def listed(folder: Folder) -> set[bytes]:
    """The paths of the crontabs that have lines taken over into this folder."""
    path = os.path.join(folder.data, LIST_NAME)
    return set(files.read_bytes(path).splitlines()) if os.path.exists(path) else set()


def recover(store: Store) -> None:
    """Completes or reverts a take-over or undo that was cut short. Waits for one that is under way."""
    with _locked(store):
        pass


@contextmanager
def _locked(store: Store) -> Iterator[None]:
    # The key serves as the lock: a file of its own would belong to whichever account came first.
    with open(store.folder.key, "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _settle(store)
        yield


@contextmanager
def _journalled(
    store: Store, crontab: Crontab, tasks: list[tuple[str, str]], progress: Callable[[str], None]
) -> Iterator[None]:
    for _ in range(round(quiet_wait(time.time(), len(tasks)) * 4)):
        progress("waiting for the minute to turn")
        time.sleep(0.25)
    with interrupts.postponed():
        try:
            journal = _Journal(os.fsencode(crontab.path), crontab.dialect, tasks)
            files.replace_file(os.path.join(store.folder.data, TAKE_OVER_NAME), msgspec.json.encode(journal))
            # A running server now waits in `recover`, and so settles at once if this process is killed.
            store.folder.poke()
            yield
        finally:
            _settle(store)


def quiet_wait(now: float, tasks: int) -> float:
    """Seconds until a move may start. Across a full minute, a job could run in both places, or neither."""
    ahead = min(30, 3 + tasks / 200)
    return max(0.0, ahead + 3 - (now + ahead) % 60)


def _settle(store: Store) -> None:
    path = os.path.join(store.folder.data, TAKE_OVER_NAME)
    if not os.path.exists(path):
        return
    journal = msgspec.json.decode(files.read_bytes(path), type=_Journal)
    source, moving = os.fsdecode(journal.path), set(journal.tasks)
    if os.path.exists(source):
        crontab = open_crontab(source, journal.dialect)
        cron_jobs, _ = keyed_jobs(crontab)
        with store.write():
            for task in storing.imported_from(store, source):
                cron_job = cron_jobs.get(task.key)
                if (
                    cron_job
                    and (task.project, task.key) in moving
                    and task.enabled not in (None, cron_job.line.taken)
                ):
                    editing.set_enabled(store, local_owner(task.project), task.task_id, cron_job.line.taken)
        _update_list(store, source, crontab.text)
    files.remove(path)
    files.sync_folder(store.folder.data)


def _update_list(store: Store, crontab_path: str, text: str) -> None:
    """The list lets a plain shell script hand the lines back when edgeconsole itself is gone."""
    path, entry = os.path.join(store.folder.data, LIST_NAME), os.fsencode(crontab_path)
    is_taken = any(line.startswith(TAKEN) for line in split_lines(text))
    if not is_taken and not os.access(path, os.R_OK):
        return  # Release 0.1.0 could leave the list to root. A path too many in it does no harm.
    if is_taken != (entry in (paths := listed(store.folder))):
        files.replace_file(path, b"".join(line + b"\n" for line in sorted(paths ^ {entry})))


def require_rewritable(crontab: Crontab) -> None:
    if not os.path.isabs(crontab.path) or not crontab.path.isprintable():
        raise ValueError(f"{crontab.given_path} is not a file that cron reads: name the crontab itself")
    if not os.access(os.path.dirname(crontab.path), os.W_OK):
        raise ValueError(f"{crontab.path} cannot be replaced by this account: run the command as root")
