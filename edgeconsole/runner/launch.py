"""Starting a task's command. Whatever the task names is touched only by the child, so only that can hang."""

from __future__ import annotations

import errno
import os
import pwd
import sys
from contextlib import suppress

from edgeconsole import resources
from edgeconsole.runner.plan import Plan
from edgeconsole.runner.records import Job, Run
from edgeconsole.runner.signal_calls import signal

DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Where a kit installs its launcher. On a box without one, this path means the running installation.
LAUNCHER = "/usr/bin/edgeconsole"
_BOOTSTRAP = "import sys; sys.path.insert(0, sys.argv.pop(1)); import edgeconsole.__main__"
_ERROR_WORDS = {
    errno.ENOENT: "file_not_found",
    errno.ENOTDIR: "file_not_found",
    errno.EACCES: "permission_denied",
    errno.EPERM: "permission_denied",
    errno.ENOEXEC: "not_executable",
    errno.E2BIG: "environment_too_large",
}
# Python catches or ignores these. An exec resets only the caught ones, and a hung child never gets there.
_RESET_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ)
_REPORT = 3


class LaunchError(Exception):
    """Its one argument is a fixed word: a token alone reads it, so it may hold nothing of the definition."""


def variables_of(
    run: Run, job: Job, plan: Plan, master_key: bytes, concern_kinds: str
) -> tuple[dict[str, str], list[str]]:
    """The variables that the run and its task define, and the secret values among them."""
    variables = {
        "EDGECONSOLE_PROJECT_ID": run.project,
        "EDGECONSOLE_TASK_ID": run.task_id,
        "EDGECONSOLE_RUN_ID": run.id,
        "EDGECONSOLE_ATTEMPT": str(run.attempt_number),
    }
    if run.trigger_id is not None:
        variables["EDGECONSOLE_TRIGGER_ID"] = run.trigger_id
    if run.event is not None:
        events = [
            facts | {"NAME": name, "AT_MS": str(at_ms)}
            for (name, facts), at_ms in [(run.event, run.created_at_ms), *run.joined_events]
        ]
        variables |= {f"EDGECONSOLE_EVENT_{name}": value for name, value in events[0].items()}
        if job.role == "alert":
            import json

            variables["EDGECONSOLE_EVENTS"] = json.dumps(events, ensure_ascii=False)
    if job.role == "heartbeat":
        variables["EDGECONSOLE_CONCERNS"] = concern_kinds
    hidden: list[str] = []
    if job.secrets or job.bundle:
        from edgeconsole.runner import sealing

        try:
            secrets, hidden = sealing.reveal_all(job, plan, master_key)
        except LookupError:
            raise LaunchError("secret_unavailable") from None
        variables |= secrets
    return variables | dict(job.variables), hidden


def start(job: Job, variables: dict[str, str], output: int, report: int) -> int:
    """Give the child's id. If it cannot become the command, it writes that id and a word to `report`."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _RESET_SIGNALS)
    try:
        pid = os.fork()
        if pid == 0:
            _be_child(job, variables, output, report)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return pid


def discard_from_now_on(pipe: int) -> None:
    """A service that a command left may hold its pipe. A closed one would kill it, a full one block it."""
    os.set_blocking(pipe, True)
    with suppress(OSError):
        if os.fork() == 0:
            try:
                os.setsid()
                os.dup2(pipe, 0)
                os.dup2(os.dup2(os.open(os.devnull, os.O_WRONLY), 1), 2)
                os.closerange(3, os.sysconf("SC_OPEN_MAX"))
                os.chdir("/")
                os.execve("/bin/cat", ["/bin/cat"], {})
            finally:
                os._exit(127)
    os.close(pipe)


def _be_child(job: Job, variables: dict[str, str], output: int, report: int) -> None:
    word = "start_failed"
    try:
        os.setsid()
        os.dup2(output, 1)
        os.dup2(output, 2)
        report = os.dup2(report, _REPORT, inheritable=False) if report != _REPORT else report
        # A child that hangs must not hold the server's lock, its sockets or other runs' pipes.
        os.closerange(_REPORT + 1, os.sysconf("SC_OPEN_MAX"))
        for number in _RESET_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        _execute(job, variables)
    except LaunchError as error:
        word = error.args[0]
    except OSError as error:
        word = _ERROR_WORDS.get(error.errno or 0, word)
    finally:
        try:
            os.write(report, f"{os.getpid()} {word}\n".encode())
        finally:
            os._exit(127)


def _execute(job: Job, variables: dict[str, str]) -> None:
    with open(os.memfd_create("stdin") if job.stdin else os.devnull, "r+b") as stdin:
        stdin.write(job.stdin.encode())
        stdin.seek(0)
        os.dup2(stdin.fileno(), 0)
    account = _account(job.user)
    argv = list(job.argv)
    if argv[0] == LAUNCHER and not os.path.exists(LAUNCHER):
        argv[:1] = [sys.executable, "-I", "-c", _BOOTSTRAP, resources.LIBRARY]
    try:
        os.chdir((job.directory or (account.pw_dir if os.path.isdir(account.pw_dir) else "/")).encode())
    except (FileNotFoundError, NotADirectoryError):
        raise LaunchError("directory_not_found") from None
    if account.pw_uid != os.geteuid():
        os.initgroups(account.pw_name, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)
    os.umask(0o022)
    environment = {"PATH": DEFAULT_PATH, "SHELL": "/bin/sh", "HOME": account.pw_dir}
    environment |= {"USER": account.pw_name, "LOGNAME": account.pw_name}
    if "TZ" in os.environ:
        environment["TZ"] = os.environ["TZ"]
    os.execve(
        argv[0].encode(),
        [word.encode() for word in argv],
        {
            name.encode(): value.encode(errors="surrogateescape")
            for name, value in (environment | variables).items()
        },
    )


def _account(user: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(user) if user else pwd.getpwuid(os.geteuid())
    except KeyError:
        if user:
            raise LaunchError("user_not_found") from None
        # Containers often run under an id that has no entry.
        return pwd.struct_passwd((str(os.geteuid()), "", os.geteuid(), os.getegid(), "", "/", "/bin/sh"))
