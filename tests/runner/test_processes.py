"""What a command is given, and how it and its children end."""

import os
import pwd
import signal

import pytest

from edgeconsole.runner import launch, live_attempt
from edgeconsole.tasks.runs import control, views
from edgeconsole.tasks.secrets import refs, vault
from tests.support.rig import is_alive, wait_for


def argv(file, *args):
    return {"kind": "argv", "file": str(file), "args": list(args)}


def test_output_and_errors_share_one_log_and_the_exit_code_is_kept(rig):
    rig.save("job", r"echo out; echo err >&2; printf '\377\0'; exit 7")

    run = rig.run("job")

    assert (run.status, run.attempt.exit_code, rig.log(run)) == ("failed", 7, b"out\nerr\n\xff\0")
    assert [event.type for event in views.events(run)] == [
        *("run.created", "run.queued", "run.dispatching", "attempt.starting", "attempt.running"),
        *("run.running", "attempt.failed", "run.failed"),
    ]


def test_arguments_reach_the_program_without_a_shell(rig):
    rig.save("job", command=argv("/usr/bin/printf", "[%s]", "$HOME; *", "", "签到"))

    assert rig.log(rig.run("job")).decode() == "[$HOME; *][][签到]"


def test_the_environment_is_the_documented_one_and_nothing_of_the_servers(rig, monkeypatch):
    monkeypatch.setenv("SERVER_ONLY", "1")
    rig.save(
        "job", command=argv("/usr/bin/env"), environment=[{"name": "A", "kind": "public", "value": "b c"}]
    )
    account = pwd.getpwuid(os.geteuid())

    run = rig.run("job")

    assert dict(line.split("=", 1) for line in rig.log(run).decode().splitlines()) == {
        "PATH": launch.DEFAULT_PATH,
        "SHELL": "/bin/sh",
        "HOME": account.pw_dir,
        "USER": account.pw_name,
        "LOGNAME": account.pw_name,
        "TZ": "UTC",
        "EDGECONSOLE_PROJECT_ID": "default",
        "EDGECONSOLE_TASK_ID": "job",
        "EDGECONSOLE_RUN_ID": run.id,
        "EDGECONSOLE_ATTEMPT": "1",
        "A": "b c",
    }


def test_a_command_gets_its_input_and_working_directory(rig):
    rig.save("fed", "pwd; cat; umask", stdin="line\n", workingDirectory=str(rig.path))
    rig.save("unfed", "cat")

    assert rig.log(rig.run("fed")).decode() == f"{rig.path}\nline\n0022\n"
    assert rig.run("unfed").status == "succeeded"


def test_another_account_is_used_by_root_and_refused_to_anyone_else(rig):
    rig.save("job", "id -un", user="nobody")

    run = rig.run("job")

    expected = (None, b"nobody\n") if os.geteuid() == 0 else ("permission_denied", b"")
    assert (run.attempt.error, rig.log(run)) == expected


@pytest.fixture
def inheritable_file(tmp_path):
    """As the lock and the listening sockets are after a doze."""
    with open(tmp_path / "servers-own", "w") as file:
        os.set_inheritable(file.fileno(), True)
        yield str(tmp_path / "servers-own")


def holders_of(path):
    found = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            found |= {int(pid) for fd in os.scandir(f"/proc/{pid}/fd") if os.readlink(fd.path) == path}
        except OSError:
            continue
    return found


def test_a_service_that_the_script_leaves_behind_lives_on_and_holds_nothing_of_the_servers(
    rig, inheritable_file
):
    service = f"{rig.held_until_release()}; head -c 1000000 /dev/zero && touch {rig.path}/wrote"
    rig.save("restart", f"({service}) & echo restarted")
    try:
        run = rig.run("restart")
        assert (run.status, rig.log(run)) == ("succeeded", b"restarted\n")
        assert holders_of(inheritable_file) == {os.getpid()}
    finally:
        rig.release()

    wait_for((rig.path / "wrote").exists)


def test_a_service_that_never_stops_writing_does_not_keep_the_run_alive(rig):
    rig.save("restart", f"echo $$ > {rig.path}/group; yes &")
    try:
        assert rig.run("restart").status == "succeeded"
    finally:
        os.killpg(int((rig.path / "group").read_text()), signal.SIGKILL)


def test_cancelling_ends_the_whole_group_and_leaves_no_zombie(rig):
    rig.save("parent", "sleep 999 & echo $$ $!; wait")
    run = rig.start("parent")
    shell, child = map(int, rig.first_line(run).split())

    control.cancel(rig.store, rig.owner, run.id)
    rig.settle()

    assert (rig.reread(run).status, rig.reread(run).attempt.signal) == ("cancelled", "SIGTERM")
    assert not os.path.exists(f"/proc/{shell}")
    assert not is_alive(child)


@pytest.mark.parametrize(
    "script", ["trap '' TERM; echo $$; sleep 999", "sh -c \"trap '' TERM; echo \\$\\$; sleep 999\" & wait"]
)
def test_whatever_ignores_term_is_killed_after_the_grace(rig, script):
    rig.save("stubborn", script)
    run = rig.start("stubborn")
    pid = int(rig.first_line(run))

    rig.runner.stop_all(0.1)
    rig.settle()

    assert (rig.reread(run).status, rig.reread(run).cancel_reason) == ("cancelled", "shutdown")
    wait_for(lambda: not is_alive(pid))


def test_a_timeout_follows_the_monotonic_clock_and_is_not_retried(rig):
    rig.save("hangs", "exec sleep 999", timeoutMs=50, retries=3)

    run = rig.run("hangs")

    assert (run.status, run.cancel_reason, len(run.attempts)) == ("timed_out", "timeout", 1)


def test_a_forward_step_of_the_wall_clock_times_nothing_out(rig):
    rig.save("slow", rig.held_until_release(), timeoutMs=600_000)
    rig.start("slow")
    rig.turn()

    rig.now_ms += 86_400_000
    rig.turn()
    rig.release()
    rig.settle()

    assert rig.statuses("slow") == ["succeeded"]


def test_a_stopped_command_may_clean_up_and_what_it_says_is_logged(rig):
    rig.save("tidy", "trap 'echo tidied; exit 0' TERM; echo ready; while :; do sleep 0.01; done 2>/dev/null")
    run = rig.start("tidy")
    rig.first_line(run)

    control.cancel(rig.store, rig.owner, run.id)
    assert rig.turn() <= live_attempt.GRACE_SECONDS
    rig.settle()

    assert (rig.reread(run).status, rig.log(run)) == ("cancelled", b"ready\ntidied\n")


def test_a_command_that_closes_its_output_is_still_waited_for(rig):
    rig.save("quiet", "exec >&- 2>&-; sleep 0.05; kill -USR1 $$")

    run = rig.run("quiet")

    assert (run.status, run.attempt.exit_code, run.attempt.signal) == ("failed", None, "SIGUSR1")


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"command": argv("/no/such/file")}, "file_not_found"),
        ({"command": argv("/etc/passwd")}, "permission_denied"),
        ({"workingDirectory": "/no/such/folder"}, "directory_not_found"),
        ({"user": "no-such-user"}, "user_not_found"),
    ],
)
def test_a_command_that_cannot_start_fails_with_a_fixed_word_and_leaks_no_descriptor(rig, settings, error):
    rig.save("job", **settings)
    rig.run("job")
    descriptors = len(os.listdir("/proc/self/fd"))

    run = rig.run("job")

    assert (run.status, run.attempt.error) == ("failed", error)
    assert len(os.listdir("/proc/self/fd")) == descriptors


def test_a_script_without_an_interpreter_line_is_named_as_such(rig):
    script = rig.path / "script"
    script.write_text("echo hi\n")
    script.chmod(0o700)
    rig.save("job", command=argv(script))

    assert rig.run("job").attempt.error == "not_executable"


@pytest.mark.parametrize(
    "script",
    [
        "timeout 600 sh -c 'echo $$; exec sleep 777'; echo done",
        "setsid -w sh -c 'echo $$; exec env -i sleep 777'",
        "(setsid sh -c 'echo $$; exec sleep 777' &); sleep 777",
        "(setsid env -i sh -c 'echo $$; exec sleep 777' &); sleep 777",
    ],
)
def test_a_stop_ends_what_has_moved_to_another_group_or_session(rig, script):
    rig.save("service", f"({rig.held_until_release()}; touch {rig.path}/alive) >/dev/null 2>&1 &")
    rig.run("service")
    rig.save("job", script)
    run = rig.start("job")
    pid = int(rig.first_line(run))

    control.cancel(rig.store, rig.owner, run.id)
    rig.settle()

    assert rig.reread(run).status == "cancelled" and not is_alive(pid)
    rig.release()
    wait_for((rig.path / "alive").exists)


def test_a_variable_that_no_program_can_be_given_fails_that_run_alone(rig):
    vault.put(rig.store, rig.owner, "shop/A", "value")
    rig.save("job", "false", retries=1, environmentBundleRef=refs.spell("default", "shop"))
    rig.run("job")
    rig.save("job")
    vault.put(rig.store, rig.owner, "shop/A=B", "value")

    rig.now_ms += 1000
    rig.settle()

    assert (rig.runs("job")[0].status, rig.runs("job")[0].attempt.error) == ("failed", "start_failed")
    assert rig.run("job").status == "succeeded"
