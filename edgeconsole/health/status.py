"""The state of the box at a glance, for `edgeconsole status` and the status page."""

import os

from edgeconsole import __version__, clock, validation
from edgeconsole.health import concerns
from edgeconsole.store import files, server_note
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.definitions import catalog
from edgeconsole.tasks.runs import history, logs, results
from edgeconsole.tasks.schedules import timetable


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


class Disk(validation.Record):
    role: str
    free_bytes: int
    writable: bool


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
    disks: list[Disk]
    concerns: list[concerns.ConcernView]
    # The box's pause. 0 stands for one that lasts until it is lifted.
    paused_until_ms: int | None = None


def report(store: Store, project: str | None = None, *, with_orders: bool = True) -> Report:
    """Tasks are counted in `project`, or in all. Nothing is stored, and a dozing server dozes on."""
    from edgeconsole.orders import overview

    with store.read():
        found = concerns.current(store, None if project is None else [project], with_orders)
        return Report(
            __version__,
            store.profile.name,
            server(store.folder),
            _storage(store),
            clock_state(store),
            _tasks(store, project),
            Orders(overview.waiting_count(store) if with_orders else 0),
            _disks(store.folder),
            [concerns.view(concern) for concern in found],
            catalog.box_pause_end(store),
        )


def server(folder: Folder) -> Server:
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
    from edgeconsole.orders import evidence

    folder = store.folder
    return Storage(
        database_bytes=os.path.getsize(folder.database),
        free_bytes=files.free_bytes(folder.data),
        log_bytes=logs.used_bytes(folder),
        log_limit_bytes=store.profile.all_logs_bytes,
        evidence_bytes=evidence.used_bytes(store),
        evidence_limit_bytes=folder.evidence_quota_bytes,
        evidence_full=evidence.lacks_room(store),
    )


def _disks(folder: Folder) -> list[Disk]:
    """The data folder's, and each other that is in use."""
    disks: dict[int, Disk] = {}
    for role, path in (("data", folder.data), ("runtime", folder.runtime), ("evidence", folder.evidence)):
        if os.path.isdir(path) and (device := os.stat(path).st_dev) not in disks:
            disks[device] = Disk(role, files.free_bytes(path), concerns.takes_writes(path))
    return list(disks.values())


def clock_state(store: Store) -> Clock:
    now_ms = clock.now_ms()
    return Clock(now_ms, timetable.local_zone(store), concerns.clock_behind_ms(store, now_ms))


def _tasks(store: Store, project: str | None) -> Tasks:
    total, enabled = store.row(
        "SELECT count(*), count(*) FILTER (WHERE enabled) FROM tasks WHERE project = coalesce(?, project)",
        project,
    )
    live = sum(project in (None, run.project) for run in history.live(store))
    failing = len(results.failing(store, project))
    return Tasks(total, enabled, failing, live, timetable.next_due_of_project(store, project))
