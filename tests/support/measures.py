"""Measurements of memory and writes. The budget tests and the benchmark share them."""

import compileall
import os
import re
import socket
import subprocess
import sys
import time
import tomllib
from contextlib import closing, suppress
from pathlib import Path

import edgeconsole
from edgeconsole.authority import access
from edgeconsole.runner import steps
from edgeconsole.runner.records import Results
from edgeconsole.tasks.definitions import catalog, editing, specs
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.runs import history, results
from edgeconsole.tasks.schedules import jobs, trigger_specs
from tests.support.server import memory_of
from tests.support.waiting import wait_until

# What a browser asks for to show the task list, beside the page's files.
FIRST_SCREEN = ("/api/v3/me", "/api/v3/status", "/task-overview?limit=64")


def compile_package():
    """An installed package has bytecode. Compiling it in the server would cost megabytes."""
    compileall.compile_dir(os.path.dirname(edgeconsole.__file__), quiet=1)


def add_tasks(box, count):
    """Each has a daily schedule, which is half a day away."""
    hour = (time.gmtime().tm_hour + 12) % 24
    with box.store() as store, store.write():
        for number in range(count):
            command = {"kind": "argv", "file": "/bin/echo", "args": ["job", str(number)]}
            spec = specs.Spec("qinglong/command@v1", {"command": command})
            definition = Definition(name=f"Job {number}", kind="command", spec=spec, labels={}, enabled=True)
            daily = trigger_specs.TriggerEntry(
                f"daily-{number}", trigger_specs.cron(f"{number % 60} {hour} * * *"), True
            )
            draft = editing.Document(definition, [daily])
            editing.save(store, access.local_owner(), f"job-{number:05}", draft, None)


def add_runs(box, per_task):
    """A history of successes for each task, recorded without running anything."""
    at_ms = int(time.time() * 1000) - 86_400_000
    with box.store() as store, store.write():
        for item in catalog.page(store, "default"):
            job = jobs.of_task(store, "default", item.task_id)
            for _ in range(per_task):
                at_ms += 100
                run = steps.new_run(job, at_ms, "earlier")
                steps.begin(run, at_ms)
                steps.finish(run, job, steps.Outcome(exit_code=0, finished_at_ms=at_ms + 50))
                history.insert(store, run)
            fared = Results(job.created_at_ms, usual_ms=50, last_duration_ms=50, last_ended_ms=at_ms + 50)
            results.save(store, job.key, fared)


def fill_for_routine(box, cron="* * * * *", command=("/bin/true",)):
    """100 tasks, of which one runs often. Their histories are full, so that each new run pushes one out."""
    add_tasks(box, 99)
    box.cli("task", "add", "watchdog", "--cron", cron, "--", *command)
    add_runs(box, 50)


def budgets():
    return tomllib.loads((Path(__file__).parents[2] / "packaging" / "budgets.toml").read_text())


def bare_interpreter_bytes():
    command = [sys.executable, "-I", "-S", "-c", "print(flush=True); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        resident = memory_of(process.pid)[0]
        process.communicate(b"\n")
    return resident


def wakeups(pid):
    return int(re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def own_cpu_seconds(pid):
    """Exact, and kept across an exec."""
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


def handover_bytes(pid):
    """What the process holds in files in memory, which its RSS leaves out."""
    held = 0
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if os.readlink(path).startswith("/memfd:"):
                held += path.stat().st_blocks * 512
    return held


def file_stamps(folder):
    """The poke pipe is left out: it holds nothing, and only the command line writes to it."""
    return {
        path: (path.stat().st_mtime_ns, path.stat().st_size)
        for path in folder.rglob("*")
        if not path.is_fifo()
    }


def await_doze(server):
    """Until the shell has settled into its wait."""

    def is_settled():
        before = wakeups(server.pid)
        time.sleep(0.1)
        return (
            server.is_dozing()
            and "(sleeping)" in Path(f"/proc/{server.pid}/status").read_text()
            and wakeups(server.pid) == before
        )

    wait_until(is_settled, 60)


def load_console(api):
    for path in ("/", "/app.js", "/base.css"):
        assert api.send("GET", path, None, {"accept-encoding": "gzip"}).status == 200
    for path in FIRST_SCREEN:
        assert api.get(path).status == 200


def repeat_request(api, path, count):
    """On one connection, in batches, so that the client costs little."""
    host, port = api.server.url.removeprefix("http://").split(":")
    line = f"GET /api/v3/projects/default{path} HTTP/1.1"
    request = f"{line}\r\nHost: {host}\r\nAuthorization: Bearer {api.token}\r\n\r\n".encode()
    with closing(socket.create_connection((host, int(port)))) as link, link.makefile("rb") as replies:
        link.sendall(request)
        first = b"".join(iter(replies.readline, b"\r\n"))
        size = len(first) + 2 + len(replies.read(int(re.search(rb"Content-Length: (\d+)", first)[1])))
        for _ in range(count // 10):
            link.sendall(request * 10)
            assert replies.read(size * 10).count(b"HTTP/1.1 200") == 10


def running_bytes(box):
    """RSS beside a scheduled job that the server woke for. The job itself reads it."""
    report = box.root / "memory-of-parent"
    report.unlink(missing_ok=True)
    script = f"sleep 0.2; grep Rss: /proc/$PPID/smaps_rollup >> {report}"
    box.cli("task", "add", "measured", "--cron", "*/5 * * * * *", "--shell", script)
    server = box.serve(console=False, doze_after=None)
    await_doze(server)
    report.write_text("")
    resident = int(wait_until(report.read_text).split()[1]) * 1024
    server.stop()
    box.cli("task", "delete", "measured")
    return resident
