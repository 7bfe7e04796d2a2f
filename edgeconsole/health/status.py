"""The state of the box at a glance, for `edgeconsole status` and the status page."""

import os

from edgeconsole import __version__, clock, validation
from edgeconsole.orders import evidence, overview
from edgeconsole.store import files, server_note
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.runs import logs
from edgeconsole.tasks.schedules import timetable

# NTP's small corrections are not worth a warning.
_CLOCK_SLACK_MS = 2000
_IN_PROJECT = "project = coalesce(?, project)"


class Server(validation.Record):
    state: str
    pid: int | None = None
    rss_bytes: int | None = None
    dozing: str | None = None
    doze_after_seconds: float | None = None


class Storage(validation.Record):
    database_bytes: int
    free_bytes: int
    log_bytes: int
    log_limit_bytes: int
    evidence_bytes: int
    evidence_limit_bytes: int
    evidence_full: bool


class Clock(validation.Record):
    now_ms: int
    timezone: str
    behind_ms: int


class Tasks(validation.Record):
    total: int
    enabled: int
    failing: int
    live_runs: int
    next_run_at_ms: int | None = None


class Orders(validation.Record):
    waiting: int


class Report(validation.Record):
    version: str
    profile: str
    server: Server
    storage: Storage
    clock: Clock
    tasks: Tasks
    orders: Orders


def report(store: Store, project: str | None = None) -> Report:
    """Tasks are counted in `project`, or in all. Nothing is written, and a dozing server dozes on."""
    with store.read():
        return Report(
            __version__,
            store.profile.name,
            _server(store.folder),
            _storage(store),
            clock_state(store),
            _tasks(store, project),
            Orders(overview.waiting_count(store)),
        )


def failing_tasks(store: Store, project: str | None, limit: int) -> list[str]:
    sql = f"SELECT project, id FROM tasks WHERE failing AND enabled AND {_IN_PROJECT} LIMIT ?"
    return [
        task_id if found in (project, "default") else f"{task_id} (project {found})"
        for found, task_id in store.rows(sql, project, limit)
    ]


def _server(folder: Folder) -> Server:
    note = server_note.read(folder)
    if note is None:
        return Server("stopped")
    try:
        rss_bytes = int(files.read_bytes(f"/proc/{note.pid}/statm").split()[1]) * os.sysconf("SC_PAGESIZE")
    except OSError:
        rss_bytes = None
    state = "dozing" if note.is_dozing() else "running"
    return Server(state, note.pid, rss_bytes, note.dozing, note.doze_after_seconds)


def _storage(store: Store) -> Storage:
    folder = store.folder
    return Storage(
        database_bytes=os.path.getsize(folder.database),
        free_bytes=files.free_bytes(folder.data),
        log_bytes=logs.used_bytes(folder),
        log_limit_bytes=store.profile.all_logs_bytes,
        evidence_bytes=evidence.used_bytes(store),
        evidence_limit_bytes=folder.evidence_quota_bytes,
        evidence_full=evidence.is_full(store),
    )


def clock_state(store: Store) -> Clock:
    recorded_ms = max(
        timetable.planned_at_ms(store),
        store.value("SELECT at_ms FROM audit ORDER BY sequence DESC LIMIT 1") or 0,
        store.value("SELECT created_at_ms FROM runs ORDER BY sequence DESC LIMIT 1") or 0,
    )
    now_ms = clock.now_ms()
    behind_ms = recorded_ms - now_ms
    return Clock(now_ms, timetable.local_zone(store), behind_ms if behind_ms > _CLOCK_SLACK_MS else 0)


def _tasks(store: Store, project: str | None) -> Tasks:
    total, enabled, failing = store.row(
        "SELECT count(*), count(*) FILTER (WHERE enabled), count(*) FILTER (WHERE enabled AND failing)"
        f" FROM tasks WHERE {_IN_PROJECT}",
        project,
    )
    live = store.value(f"SELECT count(*) FROM runs WHERE finished_at_ms IS NULL AND {_IN_PROJECT}", project)
    due_ms = store.value(
        f"SELECT min(next_due_ms) FROM triggers WHERE next_due_ms IS NOT NULL AND {_IN_PROJECT}", project
    )
    return Tasks(total, enabled, failing, live, due_ms)
