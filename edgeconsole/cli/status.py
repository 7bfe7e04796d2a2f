"""`edgeconsole status`: one screen on the server, storage, clock and work."""

import apsw

from edgeconsole import __version__
from edgeconsole.cli import options, output, pause, phrases
from edgeconsole.cli.options import Args, Parser
from edgeconsole.cli.phrases import counted, size
from edgeconsole.errors import Unavailable
from edgeconsole.health import concerns, status
from edgeconsole.store import server_note
from edgeconsole.store.database import Store, describe_failure
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.runs import results

_PATIENCE_SECONDS = 3.0


def register(parser: Parser) -> None:
    parser.epilog = "It counts all projects unless --project names one, and does not wake a dozing server."
    options.runs(parser, _status, json=True)


def _status(args: Args) -> None:
    folder = options.folder(args)
    project = options.project(args) if hasattr(args, "project") else None
    try:
        store = Store(folder, patience_seconds=_PATIENCE_SECONDS)
        report = status.report(store, project)
    except (apsw.Error, Unavailable) as error:
        if not folder.is_served():
            raise
        _without_database(
            folder, str(error) if isinstance(error, Unavailable) else describe_failure(error), args
        )
        return
    if args.json:
        output.print_json(report)
    else:
        _print(store, report, project)


def _without_database(folder: Folder, reason: str, args: Args) -> None:
    server, found = status.server(folder), list(map(concerns.view, concerns.without_database(folder, reason)))
    if args.json:
        output.print_json({"version": __version__, "server": server, "concerns": found})
    else:
        output.say(f"{'Server':<10} {_server(server)}", "", "Needs attention:", *_lines_of(found))


def _print(store: Store, report: status.Report, project: str | None) -> None:
    storage, tasks, note = report.storage, report.tasks, server_note.read(store.folder)
    next_run = f"; next run {output.local_time(tasks.next_run_at_ms)}" if tasks.next_run_at_ms else ""
    lines = {
        "Version": f"{report.version}, profile {report.profile}",
        "Server": _server(report.server),
        "Listening": ", ".join(note.listen) if note else "",
        "Data": f"{store.folder.data} (database {size(storage.database_bytes)}, "
        f"{size(storage.free_bytes)} free)",
        "Logs": f"{size(storage.log_bytes)} of {size(storage.log_limit_bytes)}",
        "Evidence": f"{size(storage.evidence_bytes)} of {size(storage.evidence_limit_bytes)}",
        "Clock": f"{output.local_time(report.clock.now_ms)} (zone {report.clock.timezone})",
        "Tasks": f"{tasks.total:,} ({tasks.enabled:,} enabled), "
        f"{counted(tasks.live_runs, 'live run')}{next_run}",
        "Paused": pause.in_words(report.paused_until_ms)
        and f"{pause.in_words(report.paused_until_ms)}; schedules and events rest",
        "Orders": f"{report.orders.waiting:,} waiting for review",
    }
    output.say(*(f"{label:<10} {text}" for label, text in lines.items() if text))
    attention = _lines_of(report.concerns)
    if failing := results.failing(store, project):
        names = [
            task if found in (project, "default") else f"{task} (project {found})" for found, task in failing
        ]
        attention.append(f"  Failing: {phrases.listed(names)}. `edgeconsole task log ID` shows why.")
    if attention:
        output.say("", "Needs attention:", *attention)


def _server(server: status.Server) -> str:
    if server.state == "stopped":
        return "stopped"
    facts = [
        server.state,
        f"pid {server.pid}" if server.pid else "",
        f"{size(server.rss_bytes)} of memory" if server.rss_bytes else "",
        {
            "on": f"dozes after {server.doze_after_seconds or 0:g} s idle",
            "off": "never dozes",
            "unavailable": "cannot doze, as no shell here can wait for it (BusyBox ash or bash 5.2 can)",
        }.get(server.dozing or ""),
    ]
    return ", ".join(filter(None, facts))


def _lines_of(found: list[concerns.ConcernView]) -> list[str]:
    lines = []
    for each in found:
        project = f" (project {each.project_id})" * (each.project_id not in (None, "default"))
        since = f" Since {output.local_time(each.since_ms)}." if each.since_ms else ""
        lines += [f"  {each.what}{since}{project}", f"    {each.stops}", f"    {each.remedy}"]
    return lines
