"""Starting a task's command: its account, environment, input and process group."""

import errno
import os
import pwd
import subprocess
import sys

from edgeconsole import resources
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands
from edgeconsole.tasks.runs.history import Run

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


class LaunchError(Exception):
    """Its one argument is a fixed word: a token alone reads it, so it may hold nothing of the definition."""


def task_variables(store: Store, project: str, config: commands.Config) -> tuple[dict[str, str], list[str]]:
    """The variables that the task defines, and the secret values among them."""
    variables: dict[str, str] = {}
    hidden: list[str] = []
    uses = commands.secret_uses(config)
    if uses:
        from edgeconsole.tasks.secrets import vault

        try:
            if config.environment_bundle_ref:
                for name, parts in vault.reveal_bundle(store, project, uses.pop().key[0]).items():
                    variables[name] = "&".join(parts)
                    hidden += parts
            named = [
                variable for variable in config.environment if isinstance(variable, commands.SecretVariable)
            ]
            for variable, use in zip(named, uses, strict=True):
                variables[variable.name] = vault.reveal(store, project, use.ref.name, use.ref.version)
                hidden.append(variables[variable.name])
        except LookupError:
            raise LaunchError("secret_unavailable") from None
    public = {
        item.name: item.value for item in config.environment if isinstance(item, commands.PublicVariable)
    }
    return variables | public, hidden


def start(
    run: Run, config: commands.Config, variables: dict[str, str], output: int
) -> "subprocess.Popen[bytes]":
    account = _account(config.user)
    is_other_user = account.pw_uid != os.geteuid()
    directory = config.working_directory or (account.pw_dir if os.path.isdir(account.pw_dir) else "/")
    if not os.path.isdir(directory):
        raise LaunchError("directory_not_found")
    environment = _base_environment(run, account) | variables
    try:
        with open(os.memfd_create("stdin") if config.stdin else os.devnull, "r+b") as stdin:
            stdin.write(config.stdin.encode())
            stdin.seek(0)
            return subprocess.Popen(
                [argument.encode() for argument in _argv(config)],
                stdin=stdin,
                stdout=output,
                stderr=output,
                cwd=directory.encode(),
                env={
                    name.encode(): value.encode(errors="surrogateescape")
                    for name, value in environment.items()
                },
                start_new_session=True,
                umask=0o022,
                user=account.pw_uid if is_other_user else None,
                group=account.pw_gid if is_other_user else None,
                extra_groups=os.getgrouplist(account.pw_name, account.pw_gid) if is_other_user else None,
            )
    except OSError as error:
        raise LaunchError(_ERROR_WORDS.get(error.errno or 0, "start_failed")) from None


def _argv(config: commands.Config) -> list[str]:
    file, *arguments = config.argv
    if file == LAUNCHER and not os.path.exists(LAUNCHER):
        return [sys.executable, "-I", "-c", _BOOTSTRAP, resources.LIBRARY, *arguments]
    return config.argv


def _account(user: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(user) if user else pwd.getpwuid(os.geteuid())
    except KeyError:
        if user:
            raise LaunchError("user_not_found") from None
        # Containers often run under an id that has no entry.
        return pwd.struct_passwd((str(os.geteuid()), "", os.geteuid(), os.getegid(), "", "/", "/bin/sh"))


def _base_environment(run: Run, account: pwd.struct_passwd) -> dict[str, str]:
    environment = {
        "PATH": DEFAULT_PATH,
        "SHELL": "/bin/sh",
        "HOME": account.pw_dir,
        "USER": account.pw_name,
        "LOGNAME": account.pw_name,
        "EDGECONSOLE_PROJECT_ID": run.project,
        "EDGECONSOLE_TASK_ID": run.task_id,
        "EDGECONSOLE_RUN_ID": run.id,
        "EDGECONSOLE_ATTEMPT": str(len(run.attempts)),
    }
    if "TZ" in os.environ:
        environment["TZ"] = os.environ["TZ"]
    if run.event is not None:
        facts = run.event.facts | {"NAME": run.event.name, "AT_MS": str(run.created_at_ms)}
        environment |= {f"EDGECONSOLE_EVENT_{name}": value for name, value in facts.items()}
    return environment
