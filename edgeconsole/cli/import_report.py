"""Showing an import's preview, before or after it is stored."""

from collections import Counter
from itertools import compress
from typing import TYPE_CHECKING, Any

from edgeconsole.cli import output
from edgeconsole.cli.phrases import counted
from edgeconsole.cron import zones
from edgeconsole.importers.crontab.file import Crontab
from edgeconsole.importers.preview import ImportedJob, Preview, spell_ranges

if TYPE_CHECKING:
    from edgeconsole.importers.qinglong.migration import Migration
    from edgeconsole.qinglong.libraries import Library

_READERS = {
    "busybox": "a BusyBox crontab",
    "debian": "a Debian user's crontab",
    "system": "a Debian system crontab",
}


def print_crontab(preview: Preview, crontab: Crontab) -> None:
    output.say(f"{crontab.given_path}, read as {_READERS[crontab.dialect]}; {_zone(preview)}")
    _print_table(
        ("LINE", "TASK", "STATUS", "USER", "SCHEDULE", "COMMAND"),
        [
            (d.line, d.task_id, d.status, d.config.get("user", ""), d.schedules[0], d.command)
            for d in preview.jobs
        ],
    )
    _print_remarks(preview)


def print_qinglong(move: "Migration", installed: "set[Library]") -> None:
    preview = move.preview
    output.say(f"{move.path}, read as a QingLong 2 panel; {_zone(preview)}")
    _print_table(
        ("TASK", "STATUS", "READY", "SCHEDULE", "NAME"),
        [(d.task_id, d.status, "no" if d.lacks else "ready", _schedules(d), d.name) for d in preview.jobs],
    )
    _print_table(
        ("VARIABLE", "STATUS", "SECRET", "SWITCH", "IN LOGS"),
        [
            (
                variable.name,
                variable.status,
                part.secret,
                "" if part.enabled else "off",
                "not masked" if part.is_setting else "",
            )
            for variable in move.variables
            for part in variable.parts
        ],
    )
    _print_table(
        ("LIBRARY", "WITH", "INSTALLED"),
        [
            (each.shown, each.installer, "yes" if each in installed else "no")
            for each in move.libraries.libraries
        ],
    )
    _print_table(
        ("ALSO", "NAME", "STATUS", "NOTE"),
        [
            (each.kind, each.name, each.status, each.note if each.status == "new" else "")
            for each in move.extras
        ],
    )
    _print_remarks(preview)
    output.say("", "Unlike in QingLong:", *(f"  {difference}" for difference in move.differences))


def panel_json(move: "Migration", installed: "set[Library]") -> dict[str, Any]:
    return {
        "variables": [
            {
                "name": each.name,
                "status": each.status,
                "secrets": [part.secret for part in each.parts],
                "notMasked": [part.secret for part in each.parts if part.is_setting],
            }
            for each in move.variables
        ],
        "libraries": [
            {"installer": each.installer, "name": each.shown, "installed": each in installed}
            for each in move.libraries.libraries
        ],
        "also": [
            {"kind": each.kind, "name": each.name, "status": each.status, "note": each.note}
            for each in move.extras
        ],
        "differences": move.differences,
    }


def print_json(preview: Preview, more: dict[str, Any] | None = None) -> None:
    report: dict[str, Any] = {
        "tasks": [
            {
                "taskId": job.task_id,
                "line": job.line,
                "name": job.name or job.task_id,
                "cron": job.schedules[0] if job.schedules else None,
                "schedules": job.schedules,
                "timezone": preview.zone,
                "command": job.command,
                "config": job.config,
                "status": job.status,
                "ready": not job.lacks,
                "lacks": job.lacks,
                "notes": job.notes,
            }
            for job in preview.jobs
        ],
        "skipped": preview.skipped,
    }
    output.print_json(report | (more or {}))


def finish(preview: Preview, next_steps: list[str]) -> None:
    output.hint("", *(f"warning: {warning}" for warning in preview.warnings), *next_steps)


def tally(preview: Preview) -> str:
    """Such as `3 tasks (1 new, 2 unchanged)`."""
    statuses = Counter(job.status for job in preview.jobs)
    if len(statuses) == 1:
        return counted(len(preview.jobs), f"{preview.jobs[0].status} task")
    detail = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
    return counted(len(preview.jobs), "task") + (f" ({detail})" if detail else "")


def _print_table(header: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    """Without the columns that are empty."""
    filled = [any(row[column] for row in rows) for column in range(len(header))]
    if rows:
        output.say("")
        output.table(list(compress(header, filled)), [list(compress(row, filled)) for row in rows])


def _print_remarks(preview: Preview) -> None:
    jobs = preview.jobs
    _print_grouped("Not ready", [(f"lacks {lack}", d.line or d.task_id) for d in jobs for lack in d.lacks])
    _print_grouped("Notes", [(note, d.line or d.task_id) for d in jobs for note in d.notes])
    _print_grouped("Not imported", [(each.reason, each.line or each.item or "") for each in preview.skipped])


def _print_grouped(title: str, remarks: list[tuple[str, int | str]]) -> None:
    """Each remark once, after all the lines or names that it is about."""
    groups: dict[str, list[int | str]] = {}
    for remark, subject in remarks:
        groups.setdefault(remark, []).append(subject)
    if groups:
        output.say("", f"{title}:")
    for remark, subjects in groups.items():
        if lines := [subject for subject in subjects if isinstance(subject, int)]:
            output.say(f"  {'line' if len(lines) == 1 else 'lines'} {spell_ranges(lines)}: {remark}")
        else:
            output.say(f"  {', '.join(map(str, subjects))}: {remark}")


def _schedules(job: ImportedJob) -> str:
    if not job.schedules:
        return "by hand"
    more = f" and {len(job.schedules) - 1} more" if len(job.schedules) > 1 else ""
    return job.schedules[0] + more + (" (off)" if job.paused else "")


def _zone(preview: Preview) -> str:
    local = preview.zone == zones.LOCAL
    return f"times in the local zone ({zones.local_zone_name()})" if local else f"times in {preview.zone}"
