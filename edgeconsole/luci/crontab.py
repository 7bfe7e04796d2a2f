"""The box's crontab as the LuCI app shows it, takes it over and hands it back."""

import os

from blake3 import blake3

from edgeconsole import validation
from edgeconsole.authority.access import DEFAULT_PROJECT, Caller
from edgeconsole.cron import zones
from edgeconsole.errors import Conflict
from edgeconsole.importers import storing
from edgeconsole.importers.crontab import handed_back, moves
from edgeconsole.importers.crontab.conversion import PACKAGE_TAG, preview_crontab
from edgeconsole.importers.crontab.file import Crontab, open_crontab
from edgeconsole.importers.crontab.lines import TAKEN, split_lines
from edgeconsole.importers.preview import ImportedJob, Skipped
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from edgeconsole.text import visible


class Job(validation.Record):
    line: int | None
    task_id: str
    schedule: str
    command: str
    # Whether its line is commented out, and whether its task is enabled. Both or neither should hold.
    taken: bool
    enabled: bool
    notes: list[str]
    # A package's own line is safer with cron, since the package may write it again.
    is_suggested: bool
    # Cron got the line back while the service could not run, and loses it when that starts.
    is_lent: bool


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


def overview(folder: Folder, store: Store | None, path: str) -> Overview:
    if not os.path.exists(path):
        # As on a new router.
        return Overview(path, "", folder.is_served(), 0, [], [], [])
    crontab = open_crontab(path, None)
    preview = preview_crontab(crontab, zones.LOCAL, [], os.geteuid())
    storing.compare(preview, store, DEFAULT_PROJECT, _ignore_progress)
    lines = [line.removesuffix("\n") for line in split_lines(crontab.text)]
    lent = handed_back.read(folder).get(crontab.path, [])
    return Overview(
        path=path,
        digest=_digest(crontab),
        is_served=folder.is_served(),
        taken_lines=sum(line.startswith(TAKEN) for line in lines),
        jobs=[_view(job, lines[(job.line or 1) - 1], lent) for job in preview.jobs],
        skipped=preview.skipped,
        # The page has tick boxes in place of that flag.
        warnings=[warning for warning in preview.warnings if "--skip" not in warning],
    )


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


def _view(job: ImportedJob, line: str, lent: list[str]) -> Job:
    return Job(
        line=job.line,
        task_id=job.task_id,
        schedule=job.schedules[0],
        command=visible(job.command),
        taken=job.taken,
        enabled=job.enabled,
        notes=job.notes + [f"lacks {lack}" for lack in job.lacks],
        is_suggested=not PACKAGE_TAG.search(line),
        is_lent=line in lent,
    )


def _digest(crontab: Crontab) -> str:
    return blake3(crontab.text.encode(errors="surrogateescape")).hexdigest(16)


def _ignore_progress(text: str) -> None:
    pass
