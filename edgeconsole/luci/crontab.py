"""The box's crontab as the LuCI app shows it, takes it over and hands it back."""

import os
from contextlib import suppress

from blake3 import blake3
from msgspec import Struct

from edgeconsole import validation
from edgeconsole.authority.access import DEFAULT_PROJECT, Caller
from edgeconsole.cron import zones
from edgeconsole.errors import Conflict
from edgeconsole.importers import storing
from edgeconsole.importers.crontab import handed_back, moves
from edgeconsole.importers.crontab.conversion import PACKAGE_TAG, file_warnings, keyed_jobs, preview_crontab
from edgeconsole.importers.crontab.file import Crontab, open_crontab
from edgeconsole.importers.crontab.lines import TAKEN, split_lines
from edgeconsole.importers.preview import ImportedJob, Skipped
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.definitions import catalog
from edgeconsole.text import visible


class Job(validation.Record):
    line: int | None
    task_id: str
    schedule: str
    command: str
    notes: list[str]
    # What runs it now: see `state_of`.
    state: str
    # Taken over, even if cron has it for now.
    is_ours: bool
    # What a hand-back would undo: its task was switched off, or edited.
    is_off: bool
    is_edited: bool
    # A package's own line is safer with cron, since the package may write it again.
    is_suggested: bool


class Overview(validation.Record):
    path: str
    # Of the file. A take-over names it, so that it moves only the lines that were shown.
    digest: str
    is_served: bool
    can_hand_back: bool
    jobs: list[Job]
    # Enabled tasks whose lines were changed or removed.
    orphans: list[str]
    skipped: list[Skipped]
    warnings: list[str]


class Box(Struct):
    """What decides, besides a job's own line and task, whether it runs."""

    is_served: bool
    cron_runs: bool
    # The lines that cron got back while the service could not run.
    lent: list[str]
    # The ids of the tasks that rest. None if the database cannot be read.
    paused: set[str] | None


class Choice(validation.Request):
    digest: str
    # The lines that stay with cron.
    skip: list[validation.Count]


def overview(folder: Folder, store: Store | None, path: str) -> Overview:
    if not os.path.exists(path):
        # As on a new router.
        return Overview(path, "", folder.is_served(), False, [], [], [], [])
    crontab = open_crontab(path, None)
    cron_jobs, _ = keyed_jobs(crontab)
    preview = preview_crontab(crontab, zones.LOCAL, [], os.geteuid())
    # The comparison adds notes on what a second import would do, which is not this page's subject.
    notes = {job.key: job.notes + [f"lacks {lack}" for lack in job.lacks] for job in preview.jobs}
    storing.compare(preview, store, DEFAULT_PROJECT, _ignore_progress)
    lines = [line.removesuffix("\n") for line in split_lines(crontab.text)]
    lent = handed_back.read(folder).get(crontab.path, [])
    box = Box(folder.is_served(), _cron_runs(), lent, None if store is None else _paused(store))
    jobs = [_view(job, lines[(job.line or 1) - 1], notes[job.key], box) for job in preview.jobs]
    tasks = [] if store is None else storing.imported_from(store, crontab.path)
    return Overview(
        path=path,
        digest=_digest(crontab),
        is_served=box.is_served,
        can_hand_back=any(job.is_ours for job in jobs) or any(line.startswith(TAKEN) for line in lines),
        jobs=jobs,
        orphans=[task.task_id for task in tasks if task.enabled and task.key not in cron_jobs],
        skipped=preview.skipped,
        warnings=list(file_warnings(crontab, cron_jobs.values())),
    )


def state_of(job: ImportedJob, line: str, box: Box) -> str:
    is_paused = job.task_id in (box.paused or ())
    if not job.taken:
        if box.is_served and job.enabled and not is_paused:
            return "twice" if box.cron_runs else "running"
        if not box.cron_runs:
            return "cron_stopped"
        return "lent" if line in box.lent and not box.is_served else "cron"
    if not box.is_served:
        return "stopped"
    if box.paused is None:
        return "unknown"
    if not job.enabled:
        return "disabled"
    if is_paused:
        return "paused"
    return "edited" if job.status == "edited" else "running"


def take_over(store: Store, caller: Caller, path: str, choice: Choice) -> None:
    crontab = open_crontab(path, None)
    if choice.digest != _digest(crontab):
        raise Conflict("crontab_changed", "the crontab changed after it was shown; look at it again")
    if not store.folder.is_served():
        raise Conflict("service_stopped", "nothing would run the jobs; start the service first")
    moves.require_rewritable(crontab)
    skip = [range(line, line + 1) for line in choice.skip]
    preview = preview_crontab(crontab, zones.LOCAL, skip, os.geteuid())
    moves.take_over(store, caller, crontab, preview, _ignore_progress)


def hand_back(store: Store, caller: Caller, path: str) -> moves.Undone:
    crontab = open_crontab(path, None)
    moves.require_rewritable(crontab)
    return moves.undo(store, crontab, [], _ignore_progress, caller)


def _view(job: ImportedJob, line: str, notes: list[str], box: Box) -> Job:
    return Job(
        line=job.line,
        task_id=job.task_id,
        schedule=job.schedules[0],
        command=visible(job.command),
        notes=notes,
        state=state_of(job, line, box),
        is_ours=job.taken or (line in box.lent and not box.is_served),
        is_off=job.status != "new" and not job.enabled,
        is_edited=job.status == "edited",
        is_suggested=not PACKAGE_TAG.search(line),
    )


def _paused(store: Store) -> set[str]:
    is_box_paused = catalog.box_pause_end(store) is not None
    tasks = catalog.page(store, DEFAULT_PROJECT)
    return {task.task_id for task in tasks if is_box_paused or task.paused_until_ms is not None}


def _cron_runs() -> bool:
    for process in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            if files.read_bytes(f"/proc/{process}/comm") == b"crond\n":
                return True
    return False


def _digest(crontab: Crontab) -> str:
    return blake3(crontab.text.encode(errors="surrogateescape")).hexdigest(16)


def _ignore_progress(text: str) -> None:
    pass
