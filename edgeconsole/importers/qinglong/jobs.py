"""One QingLong job as a task."""

import os
import re
import shlex
import shutil
from functools import cache, partial
from typing import Any

from msgspec import Struct

from edgeconsole.cron.schedule import normalize
from edgeconsole.importers.preview import BOOT, ImportedJob, one_line, public_variables, shell_command, slug
from edgeconsole.importers.qinglong.commands import Context, TaskCommand, translate
from edgeconsole.importers.qinglong.config import has_code
from edgeconsole.importers.qinglong.database import Row
from edgeconsole.importers.qinglong.panel import (
    PANEL_FOLDER,
    Panel,
    expanded_in,
    json_column,
    leads_to_panel,
)
from edgeconsole.importers.timing import busybox_schedule
from edgeconsole.runner.launch import DEFAULT_PATH

_MAX_LABELS = 28
_BUILT_INS = (".", ":", "cd", "echo", "eval", "exec", "exit", "export", "source")
_PANEL_PATH = re.compile(r"(?<![\w./-])/ql/(?:data/)?scripts(?![\w.-])")
_which = cache(partial(shutil.which, path=DEFAULT_PATH))


class PanelContext(Struct):
    """What all the jobs of one panel share."""

    panel: Panel
    target: str
    settings: dict[str, str]
    variables: dict[str, str]
    environment: dict[str, str]
    bundle_ref: str | None

    @property
    def scripts(self) -> str:
        return os.path.join(self.target, "scripts")

    def relocate(self, shell: str) -> str:
        if shlex.quote(self.scripts) != self.scripts and _PANEL_PATH.search(shell):
            raise ValueError(
                "it names /ql/data/scripts, and the path that replaces it needs quoting in a shell"
            )
        return _PANEL_PATH.sub(lambda _: self.scripts, shell)


class _Extra(Struct):
    schedule: str


def job_key(row: Row) -> str:
    """The time tells apart the jobs of two panels, whose ids both count from 1."""
    return one_line(f"{row['id']} {row.get('createdAt') or ''}", 256)


def convert_job(row: Row, shared: PanelContext) -> ImportedJob:
    """Raises ValueError, with the reason, for a job that cannot be carried over."""
    original = str(row.get("command") or "")
    notes: list[str] = []
    before, after = (_hooks(row, moment, shared) for moment in ("task_before", "task_after"))
    context = Context(shared.scripts, shared.settings, _work_dir(row, shared, notes), bool(before or after))
    command, calls = translate(shared.relocate(original), context)
    main = calls[0]
    if context.in_bash:
        command = _between_hooks(command, main, before, after)
    if any(call.program not in ("python3", "node", "ts-node-transpile-only") for call in calls):
        command = _trimming(shared.variables) + command

    config: dict[str, Any] = {
        "command": shell_command(
            command, "/bin/bash" if context.in_bash or _needs_bash(original) else "/bin/sh"
        ),
        "environment": public_variables(shared.environment),
        "workingDirectory": main.folder if _exists(main.folder, shared) else shared.scripts,
    }
    if shared.bundle_ref:
        config["environmentBundleRef"] = shared.bundle_ref
    if all(call.timeout_ms for call in calls):
        config["timeoutMs"] = sum(call.timeout_ms or 0 for call in calls)
    if row.get("allow_multiple_instances"):
        config["overlap"] = "allow"

    labels = [
        text for label in json_column(row, "labels", list[Any]) or () if (text := one_line(str(label), 256))
    ]
    if len(labels) > _MAX_LABELS:
        notes.append(f"only {_MAX_LABELS} labels fit; left out: {', '.join(labels[_MAX_LABELS:])}")
    paused = bool(row.get("isDisabled")) or row.get("status") == 2
    if paused:
        notes.append(
            "disabled in QingLong, so its schedules are off until `edgeconsole task enable` names it"
        )

    name = one_line(str(row.get("name") or ""), 255)
    script = os.path.splitext(os.path.basename(main.script or main.program))[0]
    lacks = [lack for call in calls for lack in _lacks(call, shared)]
    if config["command"]["shell"] == "/bin/bash" and not os.path.exists("/bin/bash"):
        lacks.append("the program bash")
    shell = f"{command}\n{shared.panel.hook_text}"
    if re.search(r"^[^#\n]*(?<![\w./-])/ql/", shell, re.MULTILINE) or leads_to_panel(expanded_in(shell)):
        lacks.append(PANEL_FOLDER)
    return ImportedJob(
        key=job_key(row),
        stem=(slug(name) if name.isascii() else "") or slug(script) or f"job-{row['id']}",
        name=name,
        description="From QingLong",
        command=command,
        config=config,
        schedules=_schedules(row, notes),
        labels={f"label-{number}": label for number, label in enumerate(labels[:_MAX_LABELS], 1)},
        paused=paused,
        notes=notes + [note for call in calls for note in call.notes],
        lacks=list(dict.fromkeys(lacks)),
    )


def _schedules(row: Row, notes: list[str]) -> list[str]:
    extras = json_column(row, "extra_schedules", list[_Extra]) or []
    schedules = []
    for text in [str(row.get("schedule") or "@once").strip(), *(extra.schedule.strip() for extra in extras)]:
        try:
            if text.startswith("@boot"):
                schedules.append(BOOT)
            elif len(text.split()) == 5 and not extras and not re.search(r"[?#]|(?<![uU])[lL]|(^|\s)/", text):
                expression, differences = busybox_schedule(text.split())
                schedules.append(expression)
                notes += differences
            elif not text.startswith("@once"):
                schedules.append(_node_schedule(text))
        except ValueError as error:
            notes.append(f"the schedule '{text}' is left out: {error}")
    return list(dict.fromkeys(schedules))


def _node_schedule(text: str) -> str:
    fields = [f"*{field}" if field.startswith("/") else field for field in text.split()]
    if len(fields) >= 5 and not {fields[-3], fields[-1]} & {"*", "?", "*/1"}:
        # Node's scheduler takes a match of either day field, even of one that starts with a star.
        fields[-3], fields[-1] = fields[-3].replace("*", "1-31"), fields[-1].replace("*", "0-7")
    return normalize(" ".join(fields))


def _work_dir(row: Row, shared: PanelContext, notes: list[str]) -> str | None:
    given = str(row.get("work_dir") or "").strip()
    if not given:
        return None
    folder = os.path.normpath(os.path.join(shared.scripts, _PANEL_PATH.sub(lambda _: shared.scripts, given)))
    if _exists(folder, shared):
        return folder
    notes.append(
        f"its working folder {given} is missing, so it runs in the script's folder, as QingLong would"
    )
    return None


def _hooks(row: Row, moment: str, shared: PanelContext) -> list[str]:
    hooks = []
    if has_code(shared.panel.config_files.get(f"{moment}.sh", "")):
        hooks.append(f". {shlex.quote(os.path.join(shared.target, 'config', f'{moment}.sh'))}")
    own = str(row.get(moment) or "").replace("\r\n", "\n").strip()
    if has_code(own):
        # Under eval, a slip in a hook cannot stop the job from running.
        hooks.append(f"eval {shlex.quote(shared.relocate(own))}")
    return hooks


def _between_hooks(command: str, main: TaskCommand, before: list[str], after: list[str]) -> str:
    # Hooks often switch on $1, the script's name.
    lines = [f"set -- {' '.join(main.words)}", *before]
    if not after:
        return "\n".join([*lines, command])
    # The trap lets the shell outlive a time limit's TERM, so that the after hooks still run.
    return "\n".join([*lines, "trap : TERM", command, "_status=$?", *after, 'exit "$_status"'])


def _trimming(variables: dict[str, str]) -> str:
    """QingLong gives shell jobs each variable without the blanks around it."""
    trim = '@="${@#"${@%%[![:space:]]*}"}"; @="${@%"${@##*[![:space:]]}"}"\n'
    return "".join(trim.replace("@", name) for name, value in variables.items() if value != value.strip())


def _needs_bash(command: str) -> bool:
    return re.search(r"&>|\[\[|<<<|[<>]\(|\$'|\$\{?RANDOM|\bsource\s", command) is not None


def _lacks(call: TaskCommand, shared: PanelContext) -> list[str]:
    lacks = []
    if (
        call.program
        and call.program not in _BUILT_INS
        and "=" not in call.program
        and not _which(call.program)
    ):
        lacks.append(f"the program {call.program}")
    if call.script:
        name = call.script.removeprefix(f"{shared.scripts}/")
        if not _exists(call.script, shared):
            lacks.append(f"the script {name}")
        lacks += shared.panel.scripts.get(name, [])
    if call.accounts and call.accounts not in shared.variables:
        lacks.append(f"the variable {call.accounts}")
    return lacks


def _exists(path: str, shared: PanelContext) -> bool:
    """Whether the path will be there once the scripts are copied."""
    name = path.removeprefix(f"{shared.scripts}/")
    return path == shared.scripts or name in shared.panel.scripts or os.path.exists(path)
