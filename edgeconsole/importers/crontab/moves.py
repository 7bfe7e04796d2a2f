"""Moving jobs between cron and edgeconsole, so that each is run by exactly one of them.

The crontab and the database cannot change in one step, so the crontab decides. A journal first names the jobs
that will move; whatever happens next, `recover` enables exactly those of them whose lines are commented out.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from edgeconsole import interrupts
from edgeconsole.authority.access import Caller, local_owner
from edgeconsole.importers import storing
from edgeconsole.importers.crontab import handed_back
from edgeconsole.importers.crontab.conversion import keyed_jobs, lines_in
from edgeconsole.importers.crontab.file import Crontab, open_crontab, read_text, rewrite, with_lines_taken
from edgeconsole.importers.crontab.lines import TAKEN, split_lines
from edgeconsole.importers.preview import Preview
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.store.folder import TAKE_OVER_NAME, TAKEN_OVER_NAME, Folder
from edgeconsole.tasks.definitions import editing

# A kit's settings name a second list, outside the data folder, if that folder is the service's.
_SERVICE_LIST_VARIABLE = "EDGECONSOLE_SERVICE_CRONTABS"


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
        staying = {
            job.task_id
            for job in preview.jobs
            if job.taken and storing.was_ever_enabled(store, caller.project, job.task_id)
        }
        moving = [job for job in preview.jobs if job.task_id not in staying]
        if resting := [job.task_id for job in preview.jobs if job.task_id in staying and not job.enabled]:
            preview.warnings.append(f"nothing runs these, as their tasks are disabled: {', '.join(resting)}")
        cron_jobs, _ = keyed_jobs(crontab)
        numbers = {number for job in moving for number in cron_jobs[job.key].line.numbers}
        text = with_lines_taken(crontab.text, numbers, True)
        if not moving:
            update_list(store, crontab.path, crontab.text)
            return
        with _journalled(store, crontab, [(caller.project, job.key) for job in moving], progress):
            update_list(store, crontab.path, text)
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
            update_list(store, crontab.path, crontab.text)
        left = [line for number, line in enumerate(split_lines(crontab.text), 1) if number in staying_lines]
        handed_back.forget(store.folder, crontab.path, but=left)
    return Undone(
        sorted(numbers),
        [task.task_id for task in moving],
        [t.task_id for t in moving if storing.is_edited(editing.get(store, t.project, t.task_id))],
        [task.task_id for task in enabled if task.key not in cron_jobs],
    )


def hand_back_unknown(store: Store, crontab: Crontab) -> list[int]:
    """After a restore: cron gets the lines that were taken over since the backup. Gives their numbers."""
    cron_jobs, _ = keyed_jobs(crontab)
    known = {
        number
        for task in storing.imported_from(store, crontab.path)
        if task.key in cron_jobs
        and (task.enabled is None or storing.was_ever_enabled(store, task.project, task.task_id))
        for number in cron_jobs[task.key].line.numbers
    }
    lines = dict(enumerate(split_lines(crontab.text), 1))
    unknown = {number for number, line in lines.items() if line.startswith(TAKEN)} - known
    with _locked(store):
        rewrite(crontab, text := with_lines_taken(crontab.text, unknown, False))
        handed_back.forget(
            store.folder, crontab.path, but=[lines[number].removeprefix(TAKEN) for number in known]
        )
        update_list(store, crontab.path, text)
    return sorted(unknown)


def listed(folder: Folder) -> set[bytes]:
    return _paths_in(os.path.join(folder.data, TAKEN_OVER_NAME))


def listed_for_the_service() -> set[bytes]:
    return _paths_in(os.environ.get(_SERVICE_LIST_VARIABLE, ""))


def list_for_the_service(folder: Folder) -> None:
    """Release 0.1.0 kept no such list."""
    for path in listed(folder):
        _set_listed(os.environ[_SERVICE_LIST_VARIABLE], path, True)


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
        update_list(store, source, crontab.text)
    files.remove(path)
    files.sync_folder(store.folder.data)


def update_list(store: Store, crontab_path: str, text: str) -> None:
    """The list lets a plain shell script hand the lines back when edgeconsole itself is gone."""
    path, entry = os.path.join(store.folder.data, TAKEN_OVER_NAME), os.fsencode(crontab_path)
    is_taken = any(line.startswith(TAKEN) for line in split_lines(text))
    if not is_taken and not os.access(path, os.R_OK):
        return  # Release 0.1.0 could leave the list to root. A path too many in it does no harm.
    _set_listed(path, entry, is_taken)
    # A crontab that is newer than the list has been edited by someone else.
    with suppress(OSError):
        os.utime(path)
    if service_list := os.environ.get(_SERVICE_LIST_VARIABLE):
        _set_listed(service_list, entry, is_taken)


def _set_listed(path: str, entry: bytes, is_listed: bool) -> None:
    if is_listed != (entry in (paths := _paths_in(path))):
        files.replace_file(path, b"".join(line + b"\n" for line in sorted(paths ^ {entry})))


def _paths_in(path: str) -> set[bytes]:
    return set(files.read_bytes(path).splitlines()) if os.path.exists(path) else set()


def require_rewritable(crontab: Crontab) -> None:
    if not os.path.isabs(crontab.path) or not crontab.path.isprintable():
        raise ValueError(f"{crontab.given_path} is not a file that cron reads: name the crontab itself")
    if not os.access(os.path.dirname(crontab.path), os.W_OK):
        raise ValueError(f"{crontab.path} cannot be replaced by this account: run the command as root")
