"""The one list of concerns: those that the runner has raised, and those that only show from outside it."""

import os
from collections.abc import Collection, Iterator

from edgeconsole import clock, validation
from edgeconsole.profiles import MIB
from edgeconsole.runner import notes
from edgeconsole.runner.concerns import Concern, span
from edgeconsole.runner.watch import FULL_DISK
from edgeconsole.store import files, server_note
from edgeconsole.store.database import Store
from edgeconsole.store.folder import TAKEN_OVER_NAME, Folder
from edgeconsole.tasks.runs import noted
from edgeconsole.tasks.schedules import timetable

# A server that is at work has claimed a due time long before this.
OVERDUE_MS = 20_000
# NTP's small corrections are not worth a warning.
_CLOCK_SLACK_MS = 2000
# Only a live server can have these, so they say nothing once it has stopped.
_OF_A_LIVE_SERVER = ("stuck", "ceiling", "database", "claims", "runtime", "clock_behind")
_MAKE_ROOM = "End some purchases, free some space, or raise --evidence-quota-mib."


class ConcernView(validation.Record, kw_only=True):
    kind: str
    since_ms: int | None = None
    project_id: str | None = None
    task_id: str | None = None
    run_id: str | None = None
    order_id: str | None = None
    count: int | None = None
    what: str
    stops: str
    remedy: str


def current(store: Store, projects: Collection[str] | None = None, with_orders: bool = True) -> list[Concern]:
    """Of the box, and of `projects` or all of them. Nothing is stored, and a dozing server dozes on."""
    with store.read():
        now_ms, server = clock.now_ms(), server_note.read(store.folder)
        raised = [
            concern
            for concern in (Concern(*row) for row in noted.concerns(store))
            if not concern.is_over(now_ms) and (server is not None or concern.kind not in _OF_A_LIVE_SERVER)
        ]
        seen = [*_server(store, server, now_ms), *_disks(store.folder), *_clock(store, now_ms)]
        seen += _doubles(store) if server is not None else ()
        orders = list(_orders(store)) if with_orders else []
    kinds = {concern.kind for concern in raised}
    found = [concern for concern in seen if concern.kind not in kinds] + raised + orders
    return [each for each in found if projects is None or each.project is None or each.project in projects]


def without_database(folder: Folder, reason: str) -> list[Concern]:
    """What can be said while the database cannot be read."""
    _, _, rows = notes.read(folder.notes).get(("concerns", None), (b"", 0, []))
    found = [Concern(*row) for row in rows] if folder.is_served() else [Concern("server_stopped")]
    if all(concern.kind != "database" for concern in found):
        found.insert(0, Concern("database", detail=reason))
    # Without the folder's settings, the server's own list cannot be found.
    if folder.is_served() and not rows and not os.path.exists(folder.data):
        found.append(Concern("claims"))
    return found


def view(concern: Concern) -> ConcernView:
    what, stops, remedy = concern.sentences()
    is_order = concern.kind == "order_needs_person"
    return ConcernView(
        kind=concern.kind,
        since_ms=concern.since_ms,
        project_id=concern.project,
        task_id=concern.task_id,
        run_id=None if is_order else concern.run_id,
        order_id=concern.run_id if is_order else None,
        count=concern.count,
        what=what,
        stops=stops,
        remedy=remedy,
    )


def clock_behind_ms(store: Store, now_ms: int) -> int:
    recorded_ms = max(
        timetable.planned_at_ms(store),
        store.value("SELECT at_ms FROM audit ORDER BY sequence DESC LIMIT 1") or 0,
        store.value("SELECT created_at_ms FROM runs ORDER BY sequence DESC LIMIT 1") or 0,
    )
    return recorded_ms - now_ms if recorded_ms - now_ms > _CLOCK_SLACK_MS else 0


def takes_writes(path: str) -> bool:
    return files.takes_writes(path, doubt_below_bytes=MIB)


def _server(store: Store, server: server_note.ServerNote | None, now_ms: int) -> Iterator[Concern]:
    if server is None:
        if store.value("SELECT 1 FROM tasks WHERE enabled LIMIT 1"):
            yield Concern("server_stopped")
    elif server.pid != os.getpid() and (late := timetable.earliest_unclaimed(store, now_ms - OVERDUE_MS)):
        yield Concern("overdue", late[0], *late[1])


def _disks(folder: Folder) -> Iterator[Concern]:
    if not takes_writes(folder.data):
        yield Concern("database", detail=FULL_DISK)
    if folder.runtime != folder.data and os.path.exists(folder.runtime) and not takes_writes(folder.runtime):
        yield Concern("runtime")


def _clock(store: Store, now_ms: int) -> Iterator[Concern]:
    if behind_ms := clock_behind_ms(store, now_ms):
        yield Concern("clock_behind", detail=span(behind_ms))


def _doubles(store: Store) -> Iterator[Concern]:
    """A taken-over line that is uncommented again. Looking costs the importer, so it waits for an edit."""
    listing = os.path.join(store.folder.data, TAKEN_OVER_NAME)
    try:
        edited_ns = max(os.stat(path).st_mtime_ns for path in files.read_bytes(listing).splitlines())
        if edited_ns <= os.stat(listing).st_mtime_ns:
            return
    except (OSError, ValueError):
        return
    stamp = (edited_ns, store.value("SELECT plan_generation FROM scheduler"))
    if store.cache.get("doubles", (None,))[0] != stamp:
        from edgeconsole.importers.crontab import doubles

        store.cache["doubles"] = stamp, [each for each in doubles.find(store) if each.is_same_job][:10]
    for each in store.cache["doubles"][1]:
        place = f"line {each.line} of {each.path}"
        yield Concern("runs_twice", None, each.project, each.task_id, detail=place)


def _orders(store: Store) -> Iterator[Concern]:
    if not store.value("SELECT 1 FROM purchases LIMIT 1"):
        return
    from edgeconsole.orders import evidence, overview

    # A data disk that takes no writes has been named already.
    if evidence.lacks_room(store) and takes_writes(store.folder.data):
        away = evidence.why_away(store)
        yield Concern("evidence_full", detail=f"Their disk is away: {away}" if away else _MAKE_ROOM)
    for purchase_id, title, since_ms in overview.needing_a_person(store)[:10]:
        yield Concern("order_needs_person", since_ms, run_id=purchase_id, detail=f'"{title[:80]}"')
