"""Footprint, start, listing and lateness with 100 jobs, beside BusyBox crond and supervisor."""

import getpass
import shutil
import statistics
import subprocess
import sys
import time
import xmlrpc.client

from tests.bench import clients, report
from tests.bench.report import at_least, at_most, mib
from tests.support import measures
from tests.support.server import memory_of
from tests.support.waiting import wait_until

JOBS = 100
LIBRARIES = "import apsw, blake3, bottle, cronsim, msgspec, waitress"
_LIST_PROGRAMS = xmlrpc.client.dumps((), "supervisor.getAllProcessInfo").encode()


def measure(scratch):
    budgets = measures.budgets()
    with clients.new_box(scratch / "box") as box:
        measures.add_tasks(box, JOBS)
        measures.add_runs(box, 10)
        crond = _crond(scratch)
        supervisor = _supervisor(scratch)
        ours = _console(scratch, box, budgets["memory"])
        ours["idle"] = _dozing(box, budgets)
        _wake(box)
        ours["late"] = _lateness(box)
        running = mib(measures.headless_running_bytes(box))
        at_most(
            "Headless, running a job, RSS",
            running,
            mib(budgets["memory"]["headless_rss_running_a_job"]),
            "MiB",
        )
        written = measures.database_bytes_per_run(box, 10) / 1024
        at_most(
            "Written to the database per run",
            written,
            budgets["writes"]["database_bytes_per_run"] / 1024,
            "KiB",
        )
    at_least("Listing 100 tasks, against supervisor's best", ours["lists"] / supervisor["lists"], 2, "×")
    header = [
        "",
        "Idle RSS / private, MiB",
        "After load, MiB",
        "Start to first list",
        "Lists a second",
        "Lateness",
    ]
    named = {"edgeconsole": ours, "BusyBox crond": crond, "supervisor": supervisor}
    report.print_table("With 100 jobs", header, [_row(name, figures) for name, figures in named.items()])


def _row(name, figures):
    formats = {
        "idle": lambda sizes: f"{mib(sizes[0]):.1f} / {mib(sizes[1]):.2f}",
        "loaded": lambda size: f"{mib(size):.1f}",
        "start": lambda seconds: f"{seconds * 1000:.0f} ms",
        "lists": lambda count: f"{count:,.0f}",
        "late": lambda seconds: f"{seconds * 1000:.0f} ms",
    }
    return [name, *(show(figures[key]) if key in figures else "" for key, show in formats.items())]


def _crond(scratch):
    crontabs, stamps = scratch / "crontabs", scratch / "crond-stamps"
    crontabs.mkdir()
    lines = [f"{number % 60} 4 1 1 * /bin/echo job {number}\n" for number in range(JOBS - 1)]
    (crontabs / getpass.getuser()).write_text("".join(lines) + f"* * * * * /bin/date +%s.%N >> {stamps}\n")
    with clients.running(["busybox", "crond", "-f", "-L", "/dev/null", "-c", crontabs]) as process:
        stamp = wait_until(lambda: stamps.exists() and stamps.read_text(), 130, 0.5)
        return {"idle": memory_of(process.pid), "late": float(stamp) % 60}


def _supervisor(scratch):
    port, config = clients.free_port(), scratch / "supervisord.conf"
    config.write_text(
        f"[supervisord]\nnodaemon=true\nchildlogdir={scratch}\n[inet_http_server]\nport=127.0.0.1:{port}\n"
        "[rpcinterface:supervisor]\n"
        "supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"
        + "".join(f"[program:job{n}]\ncommand=/bin/echo job {n}\nautostart=false\n" for n in range(JOBS))
    )
    command = [f"{sys.prefix}/bin/supervisord", "-c", config]
    styles = [
        [
            clients.http_request(
                "POST", "/RPC2", {"Content-Type": "text/xml", "Connection": style}, _LIST_PROGRAMS
            )
        ]
        for style in ("keep-alive", "close")
    ]
    start = _start_seconds(command, port, styles[0][0], cwd=scratch)
    with clients.running(command, cwd=scratch) as process:
        clients.first_reply(port, styles[0][0])
        assert clients.exchange(port, styles[0][0])[2].count(b"<struct>") == JOBS
        idle = memory_of(process.pid)
        lists = max(clients.rate(scratch, port, style, count) for style in styles for count in (1, 8))
        return {"idle": idle, "start": start, "lists": lists, "loaded": memory_of(process.pid)[0]}


def _start_seconds(command, port, request, **options):
    def start():
        began = time.perf_counter()
        with clients.running(command, **options):
            clients.first_reply(port, request)
            return time.perf_counter() - began

    return clients.medians([start], 9)[0]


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
    at_most("Awake after 50,000 requests, RSS", mib(loaded), mib(limits["awake_rss_after_load"]), "MiB")
    server.stop()
    command = [*box.command, "serve", "--console", "--listen", f"127.0.0.1:{port}"]
    return {"lists": lists, "loaded": loaded, "start": _start_seconds(command, port, pages[0], env=box.env)}


def _dozing(box, budgets):
    for shell, name in (("bash", "bash"), ("busybox", "ash")):
        server = box.serve("--doze-shell", shutil.which(shell), doze_after=0)
        measures.await_doze(server)
        wakeups, stamps = measures.wakeups(server.pid), measures.file_stamps(box.data)
        time.sleep(60)
        resident, private = server.memory()
        at_most(f"Dozing in {name}, RSS", mib(resident), mib(budgets["memory"][f"dozing_rss_{name}"]), "MiB")
        at_most(f"Dozing in {name}, private", mib(private), mib(budgets["memory"]["dozing_private"]), "MiB")
        at_most(f"Dozing in {name}, wake-ups", measures.wakeups(server.pid) - wakeups, 4, "a minute")
        at_most(
            f"Dozing in {name}, writes",
            len(measures.file_stamps(box.data).items() - stamps.items()),
            0,
            "files",
        )
        server.stop()
    return resident, private


def _wake(box):
    server = box.serve(doze_after=0)
    request = clients.listing(server.api())

    def wake():
        measures.await_doze(server)
        seconds = clients.exchange(clients.port_of(server), request)[0]
        measures.await_doze(server)
        return seconds

    def bare_import():
        return clients.seconds_of(lambda: subprocess.run([sys.executable, "-c", LIBRARIES], check=True))

    woken, imported = clients.medians([wake, bare_import], 21)
    at_most(
        f"Wake to first reply ({woken * 1000:.0f} ms), against importing the libraries",
        woken / imported,
        1.3,
        "×",
    )
    server.stop()


def _lateness(box):
    """From the due time to the job's own reading of the clock."""
    worst = []
    for name, doze_after, period, count in (("awake", "never", 1, 20), ("from a doze", 0, 6, 8)):
        stamps = box.root / f"stamps-{period}"
        stamps.touch()
        server = box.serve(console=False, doze_after=doze_after)
        # Not so close to a due time that the first run would find it still awake.
        time.sleep(period - time.time() % period)
        box.cli(
            "task",
            "add",
            "late",
            "--cron",
            f"*/{period} * * * * *",
            "--shell",
            f"/bin/date +%s.%N >> {stamps}",
        )
        if doze_after == 0:
            wait_until(server.is_dozing)
        time.sleep(period * count)
        box.cli("task", "delete", "late")
        server.stop()
        late = [float(stamp) % period for stamp in stamps.read_text().split()]
        at_most(f"Job lateness {name}, worst of {len(late)}", max(late) * 1000, 50, "ms")
        worst.append(statistics.median(late))
    return max(worst)
