"""What may change around a server that runs for months: its folders, its zone, its streams."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from contextlib import closing
from pathlib import Path

import apsw
import pytest

import edgeconsole
from edgeconsole.cron import zones
from tests.support.box import Box
from tests.support.waiting import wait_until

SHELLS = pytest.mark.parametrize("shell", ["busybox", "bash"])
QUICK_CHECKS = "import edgeconsole.runner.runner as s; s.CLOCK_CHECK_SECONDS = 0.2"
# Just after a boot nothing starts without a durable claim, and the tests' machine may be that young.
LONG_AFTER_BOOT = "import edgeconsole.clock as c; c.uptime_seconds = lambda: 86_400"


def watchful_server(box, shell, *flags, **options):
    """Its shell looks around each second, which the sixth argument sets."""
    wrapper = box.root / "wrapper"
    wrapper.write_text(f'#!/bin/bash\nexec -a sh {shutil.which(shell)} "${{@:1:5}}" 1 "${{@:7}}"\n')
    wrapper.chmod(0o700)
    server = box.serve("--doze-shell", wrapper, *flags, doze_after=0, **options)
    wait_until(server.is_dozing)
    return server


def patched(box, code):
    """Have the server's Python, which reads no variable or site file, run this code at each wake."""
    stub = (
        "import sys; sys.path[:] = sys.argv[1:]; from edgeconsole.process import handover, wake;"
        f"import os; handover._STUB = os.environ['EDGECONSOLE_STUB']; {code}; wake.main()"
    )
    start = f"from edgeconsole.process import handover; handover._STUB = {stub!r}"
    return [
        box.command[0],
        "-c",
        f"{start}; {code}; import sys; del sys.argv[1:4]; import edgeconsole.__main__",
    ]


def await_a_scheduled_run(box):
    box.cli("task", "add", "later", "--cron", "* * * * * *", "--", "/bin/true")
    wait_until(lambda: "succeeded" in [run["status"] for run in box.json("task", "runs", "later")], pause=0.2)


def replace_by_a_copy(folder):
    subprocess.run(["cp", "-a", folder, f"{folder}.copy"], check=True)
    folder.rename(f"{folder}.old")
    os.rename(f"{folder}.copy", folder)


@SHELLS
def test_a_runtime_folder_that_is_wiped_during_a_doze_is_made_again(box, shell):
    server = watchful_server(box, shell, "--runtime", box.root / "runtime", console=False)

    shutil.rmtree(box.root / "runtime")

    await_a_scheduled_run(box)
    assert box.json("status")["server"]["pid"] == server.pid


def test_runs_go_on_if_the_runtime_folder_cannot_be_made_again(box):
    box.cli("task", "add", "a", "--cron", "*/8 * * * * *", "--", "/bin/true")
    server = watchful_server(box, "busybox", "--runtime", box.root / "runtime", console=False)

    (box.root / "runtime").rename(box.root / "gone")
    (box.root / "runtime").touch()
    wait_until(lambda: "folders are back" in server.log())

    earlier = box.json("task", "runs", "a")
    wait_until(lambda: len(box.json("task", "runs", "a")) > len(earlier), pause=0.5)
    assert not server.is_dozing() and server.log().count("\n") == 2


@SHELLS
def test_a_data_folder_that_is_replaced_during_a_doze_is_locked_and_served(box, shell):
    watchful_server(box, shell, "--runtime", box.root / "runtime", console=False)

    replace_by_a_copy(box.data)

    def is_locked():
        with box.store() as store:
            lock = store.folder.try_lock()
        return lock is None or os.close(lock)

    wait_until(is_locked, pause=0.5)
    await_a_scheduled_run(box)


def test_a_data_folder_that_is_gone_is_waited_for_and_never_started_afresh(box):
    box.cli("task", "add", "kept", "--", "/bin/echo", "still here")
    server = watchful_server(box, "busybox", console=False)

    box.data.rename(box.root / "unplugged")
    wait_until(lambda: "edgeconsole.db is gone" in server.log())
    assert [concern["kind"] for concern in box.json("status")["concerns"]][:1] == ["database"]
    assert "its disk is away" in box.cli("task", "list", check=False).stderr
    assert box.cli("doctor", check=False).returncode == 1 and not box.data.exists()
    (box.root / "unplugged").rename(box.data)

    assert box.cli("task", "run", "kept", "--wait").stdout == "still here\n"


@pytest.mark.parametrize("part", ["edgeconsole", "edgeconsole/runner/plan.py", "python"])
def test_a_package_or_interpreter_that_is_away_at_a_wake_is_waited_for(box, part):
    place = box.root / "installed"
    shutil.copytree(
        Path(edgeconsole.__file__).parent, place / "edgeconsole", ignore=shutil.ignore_patterns("static")
    )
    (place / "python").symlink_to(sys.executable)
    # Without the checkout on the path.
    libraries = os.pathsep.join([str(place), sysconfig.get_path("purelib")])
    box.cli("task", "add", "a", "--shell", f"touch {box.root}/ran")
    own = Box(box.root, [str(place / "python"), "-S", "-m", "edgeconsole"])
    server = own.serve(console=False, doze_after=0, env={"PYTHONPATH": libraries})
    try:
        wait_until(server.is_dozing)
        (place / part).rename(box.root / "away")
        box.cli("task", "run", "a")
        time.sleep(0.5)
        assert server.process.poll() is None and not (box.root / "ran").exists()

        (box.root / "away").rename(place / part)

        wait_until((box.root / "ran").exists)
    finally:
        own.close()


def test_a_server_that_is_frozen_over_a_due_time_is_overdue_on_the_command_line(box):
    box.cli("task", "add", "a", "--cron", "* * * * * *", "--", "/bin/true")
    server = box.serve(console=False)
    wait_until(lambda: box.json("task", "runs"), pause=0.2)
    impatient = "import edgeconsole.health.concerns as c; c.OVERDUE_MS = 3000; import edgeconsole.__main__"
    watcher = Box(box.root, [sys.executable, "-c", impatient])

    server.process.send_signal(signal.SIGSTOP)
    try:
        [concern] = wait_until(lambda: watcher.json("status")["concerns"], pause=0.5)
        assert (concern["kind"], concern["taskId"]) == ("overdue", "a")
        assert watcher.cli("doctor", check=False).returncode == 1
    finally:
        server.process.send_signal(signal.SIGCONT)

    wait_until(lambda: not watcher.json("status")["concerns"], pause=0.2)


def test_events_starts_and_stops_get_through_while_the_database_is_held_and_are_audited_afterwards(box):
    box.cli("task", "add", "listens", "--on", "wan.up", "--", "/bin/sleep", "600")
    box.cli("task", "add", "cleans", "--", "/bin/echo", "cleaned")
    box.serve(console=False, doze_after=0)

    with box.store() as store, store.read():
        store.value("SELECT count(*) FROM tasks")
        assert box.cli("emit", "wan.up").stdout == "Queued 1 run for wan.up.\n"
        assert box.cli("task", "run", "cleans", "--wait").stdout == "cleaned\n"
        assert "Stopping run" in box.cli("task", "stop", "listens").stdout
        wait_until(lambda: box.json("task", "runs", "listens")[0]["status"] == "cancelled", pause=0.2)

    with box.store() as store:
        store.folder.poke()
        wait_until(lambda: store.value("SELECT count(*) FROM runs WHERE finished_at_ms") == 2, pause=0.2)
        assert store.rows("SELECT action FROM audit WHERE sequence > 2") == [
            ("event.emit",),
            ("run.start",),
            ("run.stop",),
        ]


def test_the_metrics_file_follows_runs_and_lets_the_server_doze(box):
    box.cli("task", "add", "a", "--", "/bin/false")
    path = box.root / "edge.prom"
    server = box.serve("--metrics-file", path, console=False, doze_after=0)

    box.cli("task", "run", "a", "--wait", check=False)

    failed = 'edgeconsole_task_last_run_success{project="default",task="a"} 0'
    wait_until(lambda: server.is_dozing() and failed in path.read_text())
    assert path.stat().st_mode & 0o777 == 0o644
    assert "--metrics-file must name" in box.cli("serve", "--metrics-file", "/absent/x", check=False).stderr


@pytest.mark.parametrize("name", ["data", "runtime"])
def test_a_server_that_stays_awake_follows_a_replaced_folder_too(box, name):
    quick = patched(box, QUICK_CHECKS)
    server = box.serve("--runtime", box.root / "runtime", prefix=quick)
    api = server.api()
    assert api.get("/tasks").status == 200

    replace_by_a_copy(box.root / name)

    await_a_scheduled_run(box)
    wait_until(lambda: box.json("status")["server"].get("pid") == server.pid)
    assert api.get("/tasks/later").status == 200


def test_a_zone_that_changes_just_before_a_doze_moves_the_due_times(box):
    zone_file = box.root / "TZ"
    zone_file.write_text("UTC0\n")
    box.cli("task", "add", "a", "--cron", f"0 {(time.gmtime().tm_hour + 12) % 24} * * *", "--", "/bin/true")
    [before] = box.json("task", "list")
    own_file = patched(box, f"import {zones.__name__} as z; z.TZ_FILE = {str(zone_file)!r}")
    server = box.serve(console=False, doze_after=3, prefix=["env", "-u", "TZ", *own_file])

    zone_file.write_text("CET-1\n")

    wait_until(lambda: box.json("task", "list")[0]["nextRunAtMs"] == before["nextRunAtMs"] - 3_600_000)
    wait_until(server.is_dozing)


def test_a_shell_without_a_clock_of_its_own_dozes_whatever_the_path_is(box):
    wrapper = box.root / "wrapper"
    wrapper.write_text(
        f'#!/bin/bash\necho >>{box.root}/dozes\nexec -a sh /bin/bash -c "unset EPOCHSECONDS; $2" "${{@:3}}"\n'
    )
    wrapper.chmod(0o700)

    server = box.serve("--doze-shell", wrapper, console=False, doze_after=0, env={"PATH": "/absent"})
    wait_until(server.is_dozing)
    time.sleep(1.5)

    assert (box.root / "dozes").read_text() == "\n"


@pytest.mark.parametrize("closing", ["<&-", "<&- >&- 2>&-"])
def test_streams_that_are_closed_at_the_start_do_no_harm(box, closing):
    closed = ["sh", "-c", f'exec "$@" {closing}', "sh", *box.command]
    add = ["task", "add", "a", "--", "/bin/echo", "hello"]
    assert subprocess.run([*closed, *add], env=box.env, capture_output=True, check=False).returncode == 0

    with subprocess.Popen([*closed, "serve"], env=box.env, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: box.json("status")["server"]["state"] == "dozing", pause=0.2)
            assert box.cli("task", "run", "a", "--wait").stdout == "hello\n"
            with box.store() as store:
                assert store.folder.try_lock() is None
        finally:
            process.terminate()


def test_a_full_poke_pipe_blocks_nobody_and_loses_nothing(box):
    box.cli("task", "add", "a", "--", "/bin/true")
    server = box.serve(console=False, doze_after=0)
    wait_until(server.is_dozing)
    server.process.send_signal(signal.SIGSTOP)
    try:
        with open(os.open(box.data / "poke", os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as pipe:
            while pipe.write(b"." * 4096):
                pass
        box.cli("task", "run", "a")
    finally:
        server.process.send_signal(signal.SIGCONT)

    wait_until(lambda: box.json("task", "runs", "a")[0]["status"] == "succeeded" and server.is_dozing())


def test_the_first_start_after_an_upgrade_runs_the_jobs_though_the_database_cannot_be_migrated(box):
    box.cli("task", "add", "a", "--cron", "* * * * * *", "--shell", f"touch {box.root}/ran")
    box.cli("db", "migrate", "--to", 2)

    with closing(apsw.Connection(str(box.data / "edgeconsole.db"))) as other:
        other.execute("BEGIN; SELECT * FROM tasks").fetchall()
        box.serve(console=False)
        wait_until((box.root / "ran").exists)

    assert "succeeded" in wait_until(lambda: box.cli("task", "runs", "a").stdout, pause=0.2)


def test_a_connection_that_finds_no_memory_fails_alone(box):
    box.cli("task", "add", "a", "--shell", f"until [ -e {box.root}/go ]; do sleep 0.1; done")
    server = box.serve()
    api = server.api()
    box.cli("task", "run", "a")
    wait_until(lambda: box.json("task", "runs")[0]["status"] == "running", pause=0.2)
    size = int(Path(f"/proc/{server.pid}/statm").read_text().split()[0]) * resource.getpagesize()

    before = resource.prlimit(server.pid, resource.RLIMIT_AS, (size + 512 * 1024, resource.RLIM_INFINITY))
    assert api.get("/tasks").status == 503
    resource.prlimit(server.pid, resource.RLIMIT_AS, before)

    wait_until(lambda: api.get("/tasks").status == 200, pause=0.5)
    (box.root / "go").touch()
    wait_until(lambda: box.json("task", "runs")[0]["status"] == "succeeded", pause=0.2)


def test_another_folder_in_place_of_a_missing_one_does_not_stop_the_jobs(box):
    box.cli("task", "add", "kept", "--cron", "* * * * * *", "--shell", f"touch {box.root}/ran")
    server = box.serve(console=False, prefix=patched(box, f"{QUICK_CHECKS}; {LONG_AFTER_BOOT}"))

    box.cli("--data", box.root / "stray", "task", "add", "stray", "--", "/bin/true")
    box.data.rename(box.root / "unplugged")
    (box.root / "stray").rename(box.data)
    wait_until(lambda: "folders are back" in server.log())
    time.sleep(1.5)

    (box.root / "ran").unlink(missing_ok=True)
    wait_until((box.root / "ran").exists)
    assert not (box.data / "claims").exists() and not (box.data / "notes").exists()
    box.data.rename(box.root / "stray")
    (box.root / "unplugged").rename(box.data)
    assert box.cli("task", "run", "kept", "--wait").returncode == 0


def test_a_database_that_was_deleted_is_not_replaced_by_an_empty_one(box):
    box.cli("task", "add", "a", "--", "/bin/true")
    (box.data / "edgeconsole.db").unlink()

    assert "restore" in box.cli("status", check=False).stderr
    assert not (box.data / "edgeconsole.db").exists()
