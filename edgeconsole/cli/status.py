"""`edgeconsole status`: one screen on the server, storage, clock and work."""

from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args, Parser
from edgeconsole.cli.phrases import counted, duration, size
from edgeconsole.health import status
from edgeconsole.store import server_note


def register(parser: Parser) -> None:
    parser.epilog = "It counts all projects unless --project names one, and does not wake a dozing server."
    options.runs(parser, _status, json=True)


def _status(args: Args) -> None:
    store = options.open_store(args)
    project = options.project(args) if hasattr(args, "project") else None
    report = status.report(store, project)
    if args.json:
        output.print_json(report)
        return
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
        "Orders": f"{report.orders.waiting:,} waiting for review",
    }
    output.say(*(f"{label:<10} {text}" for label, text in lines.items() if text))
    if concerns := _concerns(report, status.failing_tasks(store, project, 10)):
        output.say("", "Needs attention:", *(f"  {concern}" for concern in concerns))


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


def _concerns(report: status.Report, failing: list[str]) -> list[str]:
    concerns = []
    if report.server.state == "stopped" and report.tasks.enabled:
        concerns.append("No task starts until `edgeconsole serve` is running.")
    if failing:
        more = f" and {report.tasks.failing - len(failing):,} more" * (report.tasks.failing > len(failing))
        concerns.append(f"Failing: {', '.join(failing)}{more}. `edgeconsole task log ID` shows why.")
    if report.clock.behind_ms:
        concerns.append(
            f"The clock is {duration(report.clock.behind_ms)} behind the last thing recorded; check NTP."
        )
    if report.storage.free_bytes < 256 * 1024:
        concerns.append("The disk that holds the data folder is nearly full; once it is, no run can start.")
    if report.storage.evidence_full:
        concerns.append("Evidence storage is full, so devices get no new purchases.")
    return concerns
