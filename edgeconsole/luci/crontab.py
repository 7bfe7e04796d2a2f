"""The box's crontab as the LuCI app shows it, takes it over and hands it back."""

import os

from blake3 import blake3

from edgeconsole import validation
from edgeconsole.authority.access import Caller
from edgeconsole.cron import zones
from edgeconsole.errors import Conflict
from edgeconsole.importers import storing
from edgeconsole.importers.crontab import moves
from edgeconsole.importers.crontab.conversion import preview_crontab
from edgeconsole.importers.crontab.file import Crontab, open_crontab
from edgeconsole.importers.crontab.lines import TAKEN, split_lines
from edgeconsole.importers.preview import Skipped
from edgeconsole.store.database import Store


class Job(validation.Record):
    line: int | None
    task_id: str
    schedule: str
    command: str
    # Whether its line is commented out, and whether its task is enabled. Both or neither should hold.
    taken: bool
    enabled: bool
    notes: list[str]


class Overview(validation.Record):
    path: str
    # Of the file. A take-over names it, so that it moves only the lines that were shown.
    digest: str
    is_served: bool
    taken_lines: int
    jobs: list[Job]
    skipped: list[Skipped]
    warnings: list[str]


class Choice(validation.Request):
    digest: str
    # The lines that stay with cron.
    skip: list[validation.Count]


def overview(store: Store, caller: Caller, path: str) -> Overview:
    caller.require_presence()
    crontab = _open(path)
    preview = preview_crontab(crontab, zones.LOCAL, [], os.geteuid())
    storing.compare(preview, store, caller.project, _ignore_progress)
    jobs = [
        Job(job.line, job.task_id, job.schedules[0], job.command, job.taken, job.enabled, job.notes)
        for job in preview.jobs
    ]
    for job, imported in zip(jobs, preview.jobs, strict=True):
        job.notes += [f"lacks {lack}" for lack in imported.lacks]
    return Overview(
        path=path,
        digest=_digest(crontab),
        is_served=store.folder.is_served(),
        taken_lines=sum(line.startswith(TAKEN) for line in split_lines(crontab.text)),
        jobs=jobs,
        skipped=preview.skipped,
        warnings=preview.warnings,
    )


def take_over(store: Store, caller: Caller, path: str, choice: Choice) -> None:
    caller.require_presence()
    crontab = _open(path)
    if choice.digest != _digest(crontab):
        raise Conflict("crontab_changed", "the crontab changed after it was shown; look at it again")
    if not store.folder.is_served():
        raise Conflict("service_stopped", "nothing would run the jobs; start the service first")
    moves.require_rewritable(crontab)
    skip = [range(line, line + 1) for line in choice.skip]
    preview = preview_crontab(crontab, zones.LOCAL, skip, os.geteuid())
    moves.take_over(store, caller, crontab, preview, _ignore_progress)


def hand_back(store: Store, caller: Caller, path: str) -> moves.Undone:
    caller.require_presence()
    crontab = _open(path)
    moves.require_rewritable(crontab)
    return moves.undo(store, crontab, [], _ignore_progress, caller)


def _open(path: str) -> Crontab:
    """A new router has no crontab at all."""
    return open_crontab(path, None) if os.path.exists(path) else Crontab(path, path, "busybox", "root", "")


def _digest(crontab: Crontab) -> str:
    return blake3(crontab.text.encode(errors="surrogateescape")).hexdigest(16)


def _ignore_progress(text: str) -> None:
    pass
