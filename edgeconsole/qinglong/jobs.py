"""The task that runs a QingLong command line, be it imported or subscribed."""

import os
import re
import shlex
from typing import Any

from msgspec import Struct

from edgeconsole.cron.zones import LOCAL
from edgeconsole.qinglong import lines
from edgeconsole.qinglong.home import panel_folder
from edgeconsole.runner.launch import DEFAULT_PATH
from edgeconsole.tasks.definitions import commands
from edgeconsole.tasks.secrets import refs

BUNDLE = "qinglong"
GROUP = "qinglong"
# Gives the line the panel's folder variables, and makes the job fail if any `task` in it does.
_PREAMBLE = '. "$QL_DIR/shell/share.sh"\n'
_OWN = ("task_before", "task_after", "work_dir")
_PANEL_PATH = re.compile(r"(?<![\w./-])/ql(?:(/data)(?![\w.-])|(?![\w.-]))")
_QUOTED_OR_NOT = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|(?:\\.|(?<!\S)#[^\n]*|[^'"\\])+""", re.DOTALL)
_BASH_ONLY = re.compile(r"&>|\[\[|<<<|[<>]\(|\$'|\$\{?RANDOM|\bsource\s|\{[^}\s]*(\.\.|,)[^}\s]*\}")


class Job(Struct):
    """The columns of a QingLong job that bear on how it runs."""

    line: str
    task_before: str = ""
    task_after: str = ""
    work_dir: str = ""

    @property
    def hooks(self) -> str:
        return f"{self.task_before}\n{self.task_after}".strip()


def config_of(job: Job, home: str, project: str, zone: str = LOCAL) -> dict[str, Any]:
    """The task's qinglong/command@v1 config. It needs `home.install` to run. Raises ValueError."""
    line = relocate(lines.with_task(job.line))
    if not line:
        raise ValueError("the job has no command")
    lines.check_quotes(line)
    texts = relocate(job.task_before), relocate(job.task_after), relocate_folder(job.work_dir)
    own = {name: text for name, text in zip(_OWN, texts, strict=True) if text}
    if not lines.is_one_command(line) and line.startswith("task "):
        # As in QingLong, they are for the first command alone.
        line = " ".join([*(f"{name}={shlex.quote(text)}" for name, text in own.items()), line])
        own = {}
    panel = panel_folder(home)
    variables = {"QL_DIR": panel, "PATH": f"{panel}/bin:{DEFAULT_PATH}"} | own
    if zone != LOCAL:
        variables["TZ"] = zone
    return {
        "command": {
            "kind": "shell",
            "command": line if lines.is_one_command(line) and "$" not in line else _PREAMBLE + line,
            "shell": "/bin/bash" if _BASH_ONLY.search(job.line) else "/bin/sh",
        },
        "environment": [
            {"name": name, "kind": "public", "value": value} for name, value in variables.items()
        ],
        "environmentBundleRef": refs.spell(project, BUNDLE),
        "workingDirectory": panel,
        "group": GROUP,
    }


def relocate(shell: str) -> str:
    """With paths under /ql starting at a variable, so that the text holds in any data folder."""

    def in_piece(piece: re.Match[str]) -> str:
        form = {"'": "'\"$%s\"'", '"': "${%s}"}.get(piece[0][0], '"$%s"')
        return _PANEL_PATH.sub(lambda path: form % ("dir_data" if path[1] else "dir_root"), piece[0])

    return _QUOTED_OR_NOT.sub(in_piece, shell)


def relocate_folder(folder: str) -> str:
    """`task` takes a relative one from the scripts folder."""
    return re.sub(r"^/ql/data(/scripts)?(?![^/])", lambda match: "." if match[1] else "..", folder)


def job_of(config: commands.Config) -> Job | None:
    """None unless `config_of` made the task. The owner may have edited it since."""
    variables = {
        each.name: each.value for each in config.environment if isinstance(each, commands.PublicVariable)
    }
    if not (home_of_task(variables) and isinstance(config.command, commands.Shell)):
        return None
    return Job(
        config.command.command.removeprefix(_PREAMBLE), **{name: variables.get(name, "") for name in _OWN}
    )


def home_of_task(variables: dict[str, str]) -> str | None:
    """None unless these are the variables of a task that `config_of` made."""
    folder, name = os.path.split(variables.get("QL_DIR", ""))
    return folder if name == "ql" and folder != "/" else None
