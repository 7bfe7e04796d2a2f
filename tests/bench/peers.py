"""Memory, start, listing and lateness of a server that is in use, with 100 jobs, beside supervisor."""

import shutil
import time

from tests.bench import clients, report, supervisord
from tests.bench.report import at_least, at_most, mib
from tests.support import measures
from tests.support.server import memory_of

JOBS = 100
_LATE_RUNS = 8


def measure(scratch):
    with clients.new_box(scratch / "box") as box:
        measures.add_tasks(box, JOBS)
        measures.add_runs(box, 10)
        supervisor = _supervisor(scratch)
        ours = _console(scratch, box, measures.budgets()["memory"])
        woken, started = _wake_and_start_seconds(scratch, box)
        _lateness(box)
    at_least("Listing 100 tasks, against supervisor", ours["lists"] / supervisor["lists"], 4, "×")
    name = f"Wake to first reply ({woken * 1000:.0f} ms), against supervisor's start"
    at_most(name, woken / started, 0.45, "×")
    rows = [
        (name, f"{mib(each['loaded']):.1f}", f"{each['start'] * 1000:.0f}", f"{each['lists']:,.0f}")
        for name, each in {"edgeconsole": ours, "supervisor": supervisor}.items()
    ]
    header = ["", "RSS after load, MiB", "First start to first list, ms", "Lists a second"]
    report.print_table("In use, with 100 jobs", header, rows)


def _supervisor_command(scratch, port):
    return supervisord.command(scratch, port, {f"job{n}": f"/bin/echo job {n}" for n in range(JOBS)})


def _supervisor(scratch):
    port = clients.free_port()
    command = _supervisor_command(scratch, port)
    requests = [
        supervisord.request("getAllProcessInfo", connection=style) for style in ("keep-alive", "close")
    ]
    [start] = clients.medians([_starter(command, port, requests[0], cwd=scratch)], 9)
    with clients.running(command, cwd=scratch) as process:
        clients.first_reply(port, requests[0])
        assert clients.exchange(port, requests[0])[2].count(b"<struct>") == JOBS
        lists = max(clients.rate(scratch, port, [each], count) for each in requests for count in (1, 8))
        return {"start": start, "lists": lists, "loaded": memory_of(process.pid)[0]}


def _starter(command, port, request, **options):
    def start():
        began = time.perf_counter()
        with clients.running(command, **options):
            clients.first_reply(port, request)
            return time.perf_counter() - began

    return start


def _console(scratch, box, limits):
    server = box.serve()
    api, port = server.api(), clients.port_of(server)
    measures.load_console(api)
    above_bare = server.memory()[0] - measures.bare_interpreter_bytes()
    at_most(
        "Console, RSS above a bare interpreter",
        above_bare / 1e6,
        limits["console_rss_above_bare_interpreter"] / 1e6,
        "MB",
    )
    pages = [clients.listing(api, "?limit=64"), clients.listing(api, "?limit=64&after_task_id=job-00063")]
    assert sum(clients.exchange(port, page)[2].count(b'"name"') for page in pages) == JOBS
    lists = max(clients.rate(scratch, port, pages, count) for count in (1, 8)) / len(pages)
    measures.repeat_request(api, "/tasks", 50_000)
    loaded = server.memory()[0]
    at_most("Awake after 50,000 requests, RSS", mib(loaded), 21, "MiB")
    server.stop()
    command = [*box.command, "serve", "--console", "--listen", f"127.0.0.1:{port}"]
    [start] = clients.medians([_starter(command, port, pages[0], env=box.env)], 9)
    return {"lists": lists, "loaded": loaded, "start": start}


def _wake_and_start_seconds(scratch, box):
    """Our wakes and supervisor's starts take turns, each after the same pause."""
    server = box.serve("--doze-shell", shutil.which("busybox"), doze_after=0)
    request = clients.listing(server.api())

    def wake():
        measures.await_doze(server)
        return clients.exchange(clients.port_of(server), request)[0]

    def start():
        measures.await_doze(server)
        return start_supervisor()

    port, listing = clients.free_port(), supervisord.request("getAllProcessInfo", connection="keep-alive")
    start_supervisor = _starter(_supervisor_command(scratch, port), port, listing, cwd=scratch)
    seconds = clients.medians([wake, start], 21)
    server.stop()
    return seconds


def _lateness(box):
    """From the due time to the job's own reading of the clock. The router's day has it from a doze."""
    stamps = box.root / "stamps"
    server = box.serve(console=False)
    box.cli("task", "add", "late", "--cron", "* * * * * *", "--shell", f"/bin/date +%s.%N >> {stamps}")
    time.sleep(_LATE_RUNS + 1)
    server.stop()
    late = [float(stamp) % 1 for stamp in stamps.read_text().split()[1:]]
    at_most(f"Job lateness while awake, worst of {len(late)}", max(late) * 1000, 50, "ms")
