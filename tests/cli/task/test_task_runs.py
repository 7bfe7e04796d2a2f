"""`task run`, `runs`, `stop` and `log`, with a server and without one."""

import os
import signal
import subprocess

import pytest

from edgeconsole.profiles import MIB
from tests.cli.driving import add, on_terminal, refused, started
from tests.support.rig import is_alive
from tests.support.waiting import wait_until

UNTIL_RELEASED = "until [ -e released ]; do sleep 0.01; done"


@pytest.fixture(params=["alone", "served"])
def anywhere(request, box):
    if request.param == "served":
        box.serve(console=False, doze_after=None)
    return box


def statuses(box):
    return [run["status"] for run in box.json("task", "runs")]


def test_wait_prints_the_output_unchanged_and_exits_with_the_commands_status(anywhere):
    add(anywhere, "job", r"printf 'a\033[2J\r\377\0'; exit 7")

    done = anywhere.cli("task", "run", "job", "--wait", check=False, text=False)

    assert (done.returncode, done.stdout, done.stderr) == (7, b"a\x1b[2J\r\xff\0", b"job: failed (exit 7)\n")
    assert anywhere.cli("task", "log", "job", text=False).stdout == done.stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--timeout", "0.05", "--", "/bin/sleep", "60"], 124, "timed out"),
        (["--", "/no/such/file"], 127, "was not found"),
        (["--", "/etc/passwd"], 126, "permission"),
        (["--shell", "kill -KILL $$"], 137, "SIGKILL"),
    ],
)
def test_a_run_without_an_exit_code_has_the_status_that_a_shell_would_give(box, words, status, message):
    box.cli("task", "add", "job", *words)

    done = box.cli("task", "run", "job", "--wait", check=False)

    assert done.returncode == status
    assert message in done.stderr


def test_wait_sees_a_run_through_its_retries(box):
    add(box, "job", "echo try $EDGECONSOLE_ATTEMPT; [ $EDGECONSOLE_ATTEMPT = 2 ]", "--retries", "3")

    done = box.cli("task", "run", "job", "--wait")

    assert (done.stdout, done.stderr) == ("try 1\ntry 2\n", "[attempt 1 failed; the run is tried again]\n")


def test_without_a_server_a_run_waits_says_so_and_starts_with_one(box):
    add(box, "job", "echo hi")

    assert "No server is running" in box.cli("task", "run", "job").stderr
    assert "no server is running" in box.cli("task", "log", "job", "-f", check=False).stderr
    box.serve(console=False)

    assert box.cli("task", "log", "job", "-f").stdout == "hi\n"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, "stop"])
def test_a_waited_run_is_stopped_by_ctrl_c_term_or_task_stop(anywhere, how):
    add(anywhere, "job", "echo $$; exec sleep 999")
    default_int = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}

    with started(anywhere, "task", "run", "job", "--wait", **default_int) as waiter:
        pid = int(waiter.stdout.readline())
        if how == "stop":
            assert anywhere.cli("task", "stop", "job").stderr == ""
        else:
            waiter.send_signal(how)
        assert waiter.wait(30) in (130, 143)

    wait_until(lambda: statuses(anywhere) == ["cancelled"])
    assert not is_alive(pid)


def test_interrupting_the_wait_for_a_retry_ends_the_run(box):
    add(box, "job", "false", "--retries", "10")

    with started(box, "task", "run", "job", "--wait") as waiter:
        assert b"tried again" in waiter.stderr.readline()
        waiter.terminate()
        assert waiter.wait(30) != 0

    assert statuses(box) == ["cancelled"]


def test_two_waits_without_a_server_take_turns(box):
    add(box, "job", f"echo go; {UNTIL_RELEASED}", "--workdir", box.root)

    with started(box, "task", "run", "job", "--wait") as first:
        first.stdout.readline()
        with started(box, "task", "run", "job", "--wait") as second:
            wait_until(lambda: statuses(box) == ["queued", "running"])
            (box.root / "released").touch()
            assert (first.wait(30), second.wait(30), second.stdout.read()) == (0, 0, b"go\n")


def test_a_reader_that_leaves_early_does_not_cut_the_run_short(box):
    add(box, "job", f"echo one; {UNTIL_RELEASED}; seq 100000; touch finished", "--workdir", box.root)

    with started(box, "task", "run", "job", "--wait") as waiter:
        waiter.stdout.readline()
        waiter.stdout.close()
        (box.root / "released").touch()
        assert waiter.wait(30) == 0

    assert (box.root / "finished").exists()


def test_a_command_has_default_signals_however_edgeconsole_was_started(box):
    box.cli("task", "add", "job", "--", "/bin/grep", "^Sig[IB]", "/proc/self/status")

    def as_a_careless_parent():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    with started(box, "task", "run", "job", "--wait", preexec_fn=as_a_careless_parent) as waiter:
        masks = waiter.communicate(timeout=30)[0].split()[1::2]

    standard_signals = 2**31 - 1
    assert [int(mask, 16) & standard_signals for mask in masks] == [0, 0]


def test_following_goes_on_past_the_logs_head_without_repeating_a_byte(box):
    box.serve(console=False)
    script = f"head -c {MIB} /dev/zero; echo one; {UNTIL_RELEASED}; echo two"
    add(box, "job", script, "--workdir", box.root)
    box.cli("task", "run", "job")

    with started(box, "task", "log", "job", "-f") as follower:
        assert follower.stdout.readline() == bytes(MIB) + b"one\n"
        (box.root / "released").touch()
        assert (follower.stdout.read(), follower.wait(30)) == (b"two\n", 0)


def test_a_long_output_ends_with_its_end_and_says_how_much_is_missing(box):
    add(box, "job", f"head -c {3 * MIB} /dev/zero; echo end")

    printed = box.cli("task", "run", "job", "--wait", text=False).stdout

    missing = sum(int(part.split()[0]) for part in printed.split(b"[edgeconsole: ")[1:])
    assert printed.endswith(b"\0end\n")
    assert printed.count(0) + missing == 3 * MIB


def test_on_a_terminal_a_log_keeps_its_colours_and_nothing_else(box):
    add(box, "job", r"printf '\033[31m红\033]0;title\007\033[2J\r\302\233\377'")

    for words in (("run", "job", "--wait"), ("log", "job")):
        with on_terminal(box, "task", *words) as terminal:
            assert terminal.finish() == 0

        assert terminal.shown.decode().startswith("\x1b[31m红\\x1b]0;title\\x07\\x1b[2J\n\\x9b\\xff\x1b[0m\n")


def test_an_earlier_run_is_read_by_the_id_that_the_list_shows_even_after_a_delete(box):
    add(box, "job", "echo $EDGECONSOLE_RUN_ID")
    refused(box, [(["task", "log", "job"], "has not run yet"), (["task", "runs", "-n", "0"], "-n must be")])
    first, second = (box.cli("task", "run", "job", "--wait").stdout for _ in range(2))
    box.cli("task", "delete", "job")

    rows = box.cli("task", "runs", "job").stdout.splitlines()[1:]

    assert [box.cli("task", "log", row.split()[0]).stdout for row in rows] == [second, first]
    assert box.cli("task", "log", "job").stdout == second


def test_stop_ends_the_running_run_and_drops_the_waiting_ones(box):
    box.serve(console=False)
    add(box, "job", "exec sleep 999")
    for _ in range(2):
        box.cli("task", "run", "job")
    wait_until(lambda: statuses(box) == ["queued", "running"])

    said = box.cli("task", "stop", "job").stdout

    assert [line.split()[0] for line in said.splitlines()] == ["Dropped", "Stopping"]
    wait_until(lambda: statuses(box) == ["cancelled", "cancelled"])
    assert box.cli("task", "stop", "job").stdout == "job is not running.\n"


def test_when_the_server_is_killed_a_wait_settles_the_run_and_leaves_no_process(box):
    server = box.serve(console=False)
    add(box, "job", "echo $$; exec sleep 999")

    with started(box, "task", "run", "job", "--wait", stderr=subprocess.STDOUT) as waiter:
        pid = int(waiter.stdout.readline())
        server.kill()
        assert waiter.wait(30) == 1
        assert b"interrupted" in waiter.stdout.read()

    wait_until(lambda: not is_alive(pid))


def test_a_log_that_a_reboot_took_says_so(box):
    add(box, "job", "echo hi")
    box.cli("task", "run", "job", "--wait")
    for name in os.listdir(box.data / "logs"):
        os.unlink(box.data / "logs" / name)

    assert "this log is gone" in box.cli("task", "log", "job").stderr


def test_emit_starts_the_tasks_that_wait_for_the_event(box):
    box.serve(console=False, doze_after=None)
    add(box, "job", "echo $EDGECONSOLE_EVENT_NAME", "--on", "wan.up")

    assert box.cli("emit", "wan.down").stdout == "No enabled task waits for wan.down.\n"
    refused(box, [(["emit", "WAN UP"], "lower-case")])
    assert box.cli("emit", "wan.up").stdout == "Queued 1 run for wan.up.\n"

    assert box.cli("task", "log", "job", "-f").stdout == "wan.up\n"
