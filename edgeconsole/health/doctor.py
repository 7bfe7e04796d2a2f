"""A check-up of the data folder, the clock and the server. It changes nothing and wakes nothing."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

import apsw

from edgeconsole import validation
from edgeconsole.backup import needs
from edgeconsole.cron import zones
from edgeconsole.errors import Refusal
from edgeconsole.health import concerns, status
from edgeconsole.profiles import MIB
from edgeconsole.store import files, migrations, mounts
from edgeconsole.store.database import Store, describe_failure
from edgeconsole.store.folder import Folder

# 2026-01-01. No release is older, so a clock that reads earlier was never set.
_EARLIEST_MS = 1_767_225_600_000
_MAX_NAMED = 5


class Finding(validation.Record):
    check: str
    level: Literal["ok", "warning", "fault"]
    message: str


Findings = Iterator[Finding]


def some_of(names: list[str]) -> str:
    more = len(names) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def unless_found(findings: Findings, check: str, all_is_well: str) -> list[Finding]:
    return list(findings) or [Finding(check, "ok", all_is_well)]


def permissions(folder: Folder) -> list[Finding]:
    return unless_found(_open_folders(folder), "permissions", "the data is private to its owner")


def open_database(folder: Folder) -> tuple[Store | None, Finding]:
    """The store is None unless the other checks can read it."""
    if (reason := mounts.why_away(folder.data)) is not None:
        if os.path.exists(folder.database):
            reason = f"the data that is there now lies under the mount point, and {reason}"
        return None, Finding("database", "fault", f"the disk that holds {folder.data} is away: {reason}")
    if not (os.path.exists(folder.database) or os.path.exists(folder.plan) or folder.is_served()):
        return None, Finding("database", "warning", f"{folder.data} holds no data yet; start the service")
    try:
        store = Store(folder, upgrade=False)
        store.check_integrity()
    except Refusal as refusal:
        return None, Finding("database", "fault", refusal.message)
    except apsw.Error as error:
        return None, Finding("database", "fault", f"it cannot be read: {describe_failure(error)}")
    if migrations.version_of(store.db) < migrations.latest_version():
        return None, Finding("database", "warning", "its format is old; run `edgeconsole db migrate`")
    return store, Finding("database", "ok", f"{folder.database} is sound")


def examine(store: Store) -> list[Finding]:
    report = status.report(store)
    room = f"{report.storage.free_bytes // MIB:,} MiB free for the data"
    return [
        *unless_found(_space(store.folder, report), "space", room),
        *unless_found(_clock(report.clock), "clock", "it is set, and past everything recorded"),
        *unless_found(_zone(store), "zone", f"local time is {report.clock.timezone}"),
        _server(report),
        *unless_found(_concerns(report), "concerns", "there are none"),
        *unless_found(_needs(store), "programs", "those that the tasks name are on this box"),
    ]


def of_concern(concern: concerns.ConcernView) -> Finding:
    # These are over by the time that they are shown.
    is_past = concern.kind in ("missed", "clock_step", "output_lost")
    return Finding(
        concern.kind, "warning" if is_past else "fault", f"{concern.what} {concern.stops} {concern.remedy}"
    )


def _concerns(report: status.Report) -> Findings:
    # The checks above have said more about the others.
    named = ("server_stopped", "clock_behind", "evidence_full", "runs_twice")
    yield from (of_concern(concern) for concern in report.concerns if concern.kind not in named)
    if report.paused_until_ms is not None:
        yield Finding(
            "pause", "warning", "the box is paused, so schedules and events rest; see `edgeconsole resume`"
        )


def _needs(store: Store) -> Findings:
    for sentence in needs.describe(needs.missing(store)):
        yield Finding("programs", "warning", sentence)


def _open_folders(folder: Folder) -> Findings:
    for path in filter(os.path.exists, dict.fromkeys((folder.data, folder.runtime))):
        try:
            files.require_private_folder(path)
        except Refusal as refusal:
            yield Finding("permissions", "fault", refusal.message)
        above = path
        while above != "/":
            above = os.path.dirname(above)
            mode = os.stat(above).st_mode
            if mode & stat.S_IWOTH and not mode & stat.S_ISVTX:
                yield Finding("permissions", "fault", f"anyone can swap {path}; run: chmod o-w {above}")


def _space(folder: Folder, report: status.Report) -> Findings:
    storage = report.storage
    free = f"{storage.free_bytes // 1024:,} KiB are free in {folder.data}"
    log_growth = storage.log_limit_bytes - storage.log_bytes
    if not files.takes_writes(folder.data, doubt_below_bytes=float("inf")):
        yield Finding("space", "fault", f"{folder.data} takes no writes: its disk is full or read-only")
    elif storage.free_bytes < 256 * 1024:
        yield Finding("space", "fault", f"only {free}, so changes may be refused")
    elif storage.free_bytes < storage.database_bytes + MIB:
        yield Finding("space", "warning", f"only {free}; an upgrade needs room for a copy of the database")
    elif os.path.isdir(folder.runtime) and files.free_bytes(folder.runtime) < log_growth:
        limit = f"{storage.log_limit_bytes // MIB:,} MiB"
        yield Finding("space", "warning", f"logs may grow to {limit}, which would fill {folder.runtime}")
    for concern in report.concerns:
        if concern.kind == "evidence_full":
            yield Finding("space", "warning", f"{concern.what} {concern.stops} {concern.remedy}")
    if mounts.is_in_ram(folder.data):
        yield Finding("space", "warning", f"{folder.data} is in RAM, so a reboot loses every task and key")


def _clock(clock: status.Clock) -> Findings:
    if clock.now_ms < _EARLIEST_MS:
        yield Finding("clock", "fault", "it has not been set, so schedules run at wrong times; check NTP")
    elif clock.behind_ms:
        seconds = clock.behind_ms // 1000
        yield Finding("clock", "fault", f"it is {seconds:,} s behind the last thing recorded; check NTP")


def _zone(store: Store) -> Findings:
    setting = os.environ.get("TZ")
    if setting is None:
        with suppress(FileNotFoundError):
            setting = os.fsdecode(files.read_bytes(zones.TZ_FILE)).strip()
    if setting and zones.local_zone_name() == "UTC" and not setting.startswith(("/", ":/")):
        try:
            zones.load_zone(setting.removeprefix(":"))
        except ValueError as error:
            yield Finding("zone", "fault", f"local schedules follow UTC, since the system's {error}")
    schedules = store.rows(
        "SELECT CAST(spec AS TEXT) ->> '$.config.timezone' AS zone, task_id FROM triggers"
        " WHERE event IS NULL AND enabled ORDER BY zone, task_id"
    )
    tasks_by_zone: dict[str, list[str]] = {}
    for zone, task_id in schedules:
        tasks_by_zone.setdefault(zone, []).append(task_id)
    for zone, task_ids in tasks_by_zone.items():
        try:
            zones.load_zone(zone)
        except ValueError as error:
            yield Finding("zone", "fault", f"{some_of(task_ids)} cannot be scheduled: {error}")


def _server(report: status.Report) -> Finding:
    server = report.server
    if server.state == "stopped":
        return Finding(
            "server", "fault" if report.tasks.enabled else "warning", "it is not running, so no task starts"
        )
    if server.dozing == "unavailable":
        advice = "it needs BusyBox ash or bash 5.2, and must not be process 1"
        return Finding("server", "warning", f"it runs, but cannot doze and stays in memory; {advice}")
    if server.state == "dozing":
        return Finding("server", "ok", "it is dozing")
    habit = {"on": ", and dozes when idle", "off": ", and is set never to doze"}
    return Finding("server", "ok", f"it is running{habit.get(server.dozing or '', '')}")
