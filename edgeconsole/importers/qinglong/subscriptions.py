"""The panel's subscriptions, and the `ql repo` and `ql raw` jobs that older panels have in their place."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from edgeconsole.authority.access import Caller
from edgeconsole.errors import Invalid
from edgeconsole.importers.preview import ImportedJob, Preview, Skipped, one_line, slug
from edgeconsole.importers.qinglong.database import Row
from edgeconsole.importers.qinglong.extras import Extra
from edgeconsole.importers.qinglong.panel import Panel, json_column, text_column
from edgeconsole.qinglong import lines
from edgeconsole.qinglong.schedules import node_schedule
from edgeconsole.scripts import records, sources, subscribed_tasks, subscriptions
from edgeconsole.scripts.sources import Source
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog

_REPO_WORDS = (
    "url",
    "whitelist",
    "blacklist",
    "dependences",
    "branch",
    "extensions",
    "proxy",
    "add",
    "delete",
)
_RAW_WORDS = ("url", "proxy", "add", "delete")
_UNIT_MINUTES = {"seconds": 1 / 60, "minutes": 1, "hours": 60, "days": 1440}


class _Interval(Struct):
    type: str = "days"
    value: float = 1


def row_of_job(job: Row) -> Row | None:
    """The subscription that a job stands for, if any."""
    match lines.commands_in(text_column(job, "command")):
        case [["ql", "repo", *words]] if words:
            columns = dict(zip(_REPO_WORDS, words, strict=False))
        case [["ql", "raw", *words]] if words:
            columns = dict(zip(_RAW_WORDS, words, strict=False), type="file")
        case _:
            return None
    return (
        columns
        | {key: job.get(key) for key in ("id", "name", "schedule")}
        | {"is_disabled": job.get("isDisabled"), "is_job": True}
    )


def preview_subscriptions(panel: Panel, settings: dict[str, str], zone: str) -> Iterator[Extra | Skipped]:
    rows = panel.tables["Subscriptions"] + [
        row for job in panel.tables["Crontabs"] if (row := row_of_job(job))
    ]
    names: set[str] = set()
    places: set[str] = set()
    for row in rows:
        # Never its address, which may hold a password.
        title = one_line(text_column(row, "name") or text_column(row, "alias"), 128) or str(row["id"])
        try:
            source, login = _source(row, settings, zone)
            if source.folder in places:
                raise ValueError(f"another subscription has its folder, {source.folder}")
            notes = ["its updates wait for your approval"]
            schedule = _schedule(row, notes)
        except (ValueError, Invalid) as error:
            yield Skipped(None, f"{error}; its scripts are copied as they are now", f"subscription {title}")
            continue
        name = (slug(title) if title.isascii() else "") or slug(source.folder) or "scripts"
        name = f"{name}-{len(names) + 1}" if name in names else name
        names.add(name)
        places.add(source.folder)
        if lines.has_code(text_column(row, "sub_before") + "\n" + text_column(row, "sub_after")):
            reason = f"add them as tasks, such as one with --after subscription-{name}"
            yield Skipped(None, reason, f"the commands before and after subscription {title}")
        yield _subscription(name, source, schedule, login, "; ".join(notes))


def leave_out_retired(preview: Preview, store: Store, project: str) -> set[str]:
    """An old copy of the panel must not bring back what a subscription has removed. Gives those files."""
    retired = {
        script
        for subscription in records.of_project(store, project)
        for script, link in records.links(store, subscription).items()
        if catalog.find(store, project, link.task_id) is None
    }
    for job in [job for job in preview.jobs if _script_of(job) in retired]:
        preview.jobs.remove(job)
        preview.leave_out(job, "its script belongs to a subscription, and its task has been removed here")
    return {f"scripts/{script}" for script in retired}


def adopt_tasks(store: Store, caller: Caller, preview: Preview) -> None:
    """Hand each subscription the tasks that run its scripts. Of several for one, it gets the plainest."""
    by_script: dict[str, ImportedJob] = {}
    for job in sorted(preview.jobs, key=lambda job: len(job.command)):
        by_script.setdefault(_script_of(job), job)
    task_ids = {script: job.task_id for script, job in by_script.items()}
    edited = {job.task_id for job in preview.jobs if job.status == "edited"}
    for subscription in records.of_project(store, caller.project):
        subscriptions.adopt(store, caller, subscription.name, task_ids, edited)
        for script, link in records.links(store, subscription).items():
            if task_ids.get(script) == link.task_id and by_script[script].status == "updated":
                subscribed_tasks.note_as_unchanged(store, caller.project, script, link.task_id)


def _script_of(job: ImportedJob) -> str:
    """Empty unless the job is one `task` for one script."""
    match lines.commands_in(job.command):
        case [["task", *words]] if (call := lines.call_of(words)).interpreter:
            return call.words[0].removeprefix("$dir_data/scripts/").removeprefix("./")
    return ""


def _subscription(name: str, source: Source, schedule: str | None, login: str, note: str) -> Extra:
    def is_stored(store: Store, project: str) -> bool:
        return any(each.source.folder == source.folder for each in records.of_project(store, project))

    def add(store: Store, caller: Caller) -> None:
        subscriptions.add(store, caller, name, source, schedule, login, enabled=False)

    return Extra("subscription", name, note, is_stored, add)


def _source(row: Row, settings: dict[str, str], zone: str) -> tuple[Source, str]:
    url, login = sources.split_login(text_column(row, "url"))
    if row.get("type") == "private-repo":
        given = json_column(row, "pull_option", dict[str, Any]) or {}
        if row.get("pull_type") == "ssh-key":
            login = str(given.get("private_key") or "")
        elif given.get("password"):
            login = f"{given.get('username') or ''}:{given['password']}"
    source = Source(
        url,
        is_file=row.get("type") == "file",
        proxy=text_column(row, "proxy") or settings.get("ProxyUrl", ""),
        adds_tasks=_is_on(row, "autoAddCron", row.get("add") or settings.get("AutoAddCron")),
        retires_tasks=_is_on(row, "autoDelCron", row.get("delete") or settings.get("AutoDelCron")),
        default_schedule=settings.get("DefaultCronRule", ""),
        zone=zone,
    )
    if not source.is_file:
        source.branch = text_column(row, "branch")
        source.include, source.exclude = text_column(row, "whitelist"), text_column(row, "blacklist")
        source.dependencies = text_column(row, "dependences")
        source.extensions = text_column(row, "extensions") or settings.get("RepoFileExtensions") or "js py"
    return sources.checked(source), login


def _is_on(row: Row, column: str, word: str | None) -> bool:
    """A subscription has a column for it. A `ql` job has its own word, or else that of config.sh."""
    return word in (None, "true") if row.get("is_job") else row.get(column) != 0


def _schedule(row: Row, notes: list[str]) -> str | None:
    """None is once a day, and an empty one only by hand."""
    if row.get("is_disabled"):
        notes.append("disabled in QingLong, so it has no schedule")
        return ""
    if row.get("schedule_type") != "interval":
        try:
            return node_schedule(text_column(row, "schedule"))[0]
        except ValueError:
            notes.append("its schedule cannot be read, so it looks once a day")
            return None
    interval = json_column(row, "interval_schedule", _Interval) or _Interval()
    minutes = max(1, round(interval.value * _UNIT_MINUTES.get(interval.type, 1440)))
    # A schedule repeats evenly only in a part of an hour or of a day, so it takes the next shorter one.
    if minutes < 60:
        schedule = f"*/{max(n for n in range(1, minutes + 1) if 60 % n == 0)} * * * *"
    elif minutes < 1440:
        schedule = f"0 */{max(n for n in range(1, minutes // 60 + 1) if 24 % n == 0)} * * *"
    else:
        schedule = None
    when = f"on '{schedule}'" if schedule else "once a day"
    notes.append(f"it looks {when}, in place of every {interval.value:g} {one_line(interval.type, 16)}")
    return schedule
