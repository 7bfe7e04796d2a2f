"""One QingLong job as a task."""

import os
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from edgeconsole.importers.preview import ImportedJob, one_line, public_variables, slug
from edgeconsole.importers.qinglong.database import Row
from edgeconsole.importers.qinglong.panel import json_column, text_column
from edgeconsole.importers.qinglong.schedules import schedules_of
from edgeconsole.qinglong import jobs, lines
from edgeconsole.qinglong.lines import Call
from edgeconsole.qinglong.needs import Inspector

_MAX_LABELS = 28
# As in accounts.sh.
_ACCOUNTS_AT_ONCE = 32


class PanelContext(Struct):
    """What all the jobs of one panel share."""

    inspector: Inspector
    project: str
    zone: str
    has_crond: bool
    # Those of config.sh.
    settings: dict[str, str]
    # The number of accounts in each variable.
    accounts: dict[str, int]
    # What a job lacks if it names one of these variables.
    troubles: dict[str, str]


def job_key(row: Row) -> str:
    """The time tells apart the jobs of two panels, whose ids both count from 1."""
    return one_line(f"{row['id']} {row.get('createdAt') or ''}", 256)


def calls_of(row: Row) -> list[Call]:
    """Raises ValueError for a line that `task` would refuse."""
    found = lines.commands_in(lines.with_task(text_column(row, "command")))
    if any(words[0] == "ql" for words in found):
        raise ValueError("`ql` looks after the QingLong panel itself, which is not needed here")
    return [lines.call_of(words[1:]) for words in found if words[0] == "task"]


def convert_job(row: Row, shared: PanelContext) -> ImportedJob:
    """Raises ValueError, with the reason, for a job that cannot be carried over."""
    inspector, home = shared.inspector, shared.inspector.files.home
    hooks = [text_column(row, column) for column in ("task_before", "task_after")]
    before, after = (hook if lines.has_code(hook) else "" for hook in hooks)
    job = jobs.Job(text_column(row, "command"), before, after, text_column(row, "work_dir"))
    config = jobs.config_of(job, home, shared.project, shared.zone)
    if "TZ" in shared.accounts:
        config["environment"] = [each for each in config["environment"] if each["name"] != "TZ"]
    if row.get("allow_multiple_instances"):
        config["overlap"] = "allow"

    calls, line = calls_of(row), jobs.relocate(lines.with_task(job.line))
    found = inspector.of_job(line, jobs.relocate_folder(job.work_dir), jobs.relocate(job.hooks))
    lacks, notes = (
        found.lacks,
        found.notes + list(_differences(job, calls, [path for path, _ in found.loads], shared)),
    )
    lacks += [
        f"the variable {call.words[2]}"
        for call in calls
        if call.mode in ("desi", "conc") and _accounts_of(call, job, shared) == 0
    ]
    if shared.troubles:
        scripts = [path for path, _ in found.loads if lines.interpreter_of(path)]
        code = b"\n".join([f"{line} {job.hooks}".encode(), *map(inspector.files.read, scripts)])
        lacks += [
            lack
            for name, lack in shared.troubles.items()
            if re.search(rb"\b%s\b" % re.escape(name.encode()), code)
        ]
    if config["command"]["shell"] == "/bin/bash" and not os.path.exists("/bin/bash"):
        lacks.append("the program bash")
    if limits := [limit for call in calls if (limit := _limit_of(call, shared))]:
        # `conc` gives each account the limit anew.
        is_one_run = lines.is_one_command(line) and calls[0].mode != "conc"
        if is_one_run and not _has_hooks(job, shared) and not lines.is_expanded(limits[0]):
            config["timeoutMs"] = lines.duration_ms(limits[0]) + _delay_of(calls[0], shared.settings) * 1000
            config["environment"] += public_variables({"EDGECONSOLE_TASK_LIMIT": limits[0]})
        elif not inspector.has_program("timeout"):
            lacks.append("the program timeout")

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

    name = one_line(text_column(row, "name"), 255)
    main = (calls[0].script or calls[0].words[0]) if calls else ""
    script = os.path.splitext(os.path.basename(main))[0]
    return ImportedJob(
        key=job_key(row),
        stem=(slug(name) if name.isascii() else "") or slug(script) or f"job-{row['id']}",
        name=name,
        description="From QingLong",
        command=line,
        config=config,
        schedules=schedules_of(row, shared.has_crond, notes),
        labels={f"label-{number}": label for number, label in enumerate(labels[:_MAX_LABELS], 1)},
        paused=paused,
        notes=list(dict.fromkeys(notes)),
        lacks=list(dict.fromkeys(lacks)),
    )


def _has_hooks(job: jobs.Job, shared: PanelContext) -> bool:
    return bool(job.hooks) or any(map(shared.inspector.has_hook, ("task_before.sh", "task_after.sh")))


def _limit_of(call: Call, shared: PanelContext) -> str:
    """QingLong puts none on a shell script."""
    limit = call.limit or shared.settings.get("CommandTimeoutTime", "")
    return (
        limit if call.interpreter != "bash" and (lines.is_expanded(limit) or lines.duration_ms(limit)) else ""
    )


def _delay_of(call: Call, settings: dict[str, str]) -> int:
    """The longest, in seconds."""
    longest = settings.get("RandomDelay", "")
    endings = tuple(f".{ending}" for ending in settings.get("RandomDelayFileExtensions", "js").split())
    is_delayed = call.mode == "plain" and (not endings or call.words[0].endswith(endings))
    return int(longest) if is_delayed and re.fullmatch("[0-9]{1,6}", longest) else 0


def _accounts_of(call: Call, job: jobs.Job, shared: PanelContext) -> int | None:
    """None if a hook or config.sh may set the variable."""
    name, files = call.words[2], shared.inspector.files
    if name in shared.accounts:
        return shared.accounts[name]
    paths = [f"{files.home}/config/{file}" for file in ("config.sh", "task_before.sh")]
    setters = b"\n".join([job.task_before.encode(), *map(files.read, filter(files.is_file, paths))])
    is_set = re.search(rf'\b{re.escape(name)}=(?!"\$\{{{re.escape(name)}-\}}")'.encode(), setters)
    return None if is_set or lines.is_expanded(name) else 0


def _differences(job: jobs.Job, calls: list[Call], loaded: list[str], shared: PanelContext) -> Iterator[str]:
    files = shared.inspector.files
    folder = os.path.normpath(os.path.join(files.scripts, jobs.relocate_folder(job.work_dir)))
    if not files.is_folder(folder):
        yield f"its working folder {job.work_dir} is missing, so it runs in the script's, as in QingLong"
    for hook in (job.task_before, job.task_after):
        if (comment := re.search(r"(?m)(^|\s)#.*", hook)) and lines.has_code(hook[comment.end() :]):
            yield "QingLong joined a hook's lines, so a comment hid all that followed; here those lines run"
    has_after_hook = job.task_after or shared.inspector.has_hook("task_after.sh")
    if has_after_hook and any(call.interpreter == "bash" for call in calls):
        scripts = [path for path in loaded if path.endswith(".sh") and path.startswith(files.scripts)]
        if any(re.search(rb"\bexit\b|\bset -\w*e", files.read(path)) for path in scripts):
            yield "unlike in QingLong, after hooks run if the script exits early, unless it traps EXIT"
    for call in calls:
        if delay := _delay_of(call, shared.settings):
            yield f"on schedule it waits up to {delay} s before it starts, as RandomDelay in config.sh says"
        if call.interpreter == "bash" and call.limit:
            yield "QingLong puts no time limit on a shell script, even with -m, so the task has none"
        if call.arguments and call.mode in ("arguments", "program"):
            yield "as in QingLong, the words after -- are dropped, since other words come before them"
        if call.mode == "program" and call.script:
            yield f"it gets the panel's variables, which QingLong hid from a script run by {call.words[0]}"
        if call.mode in ("desi", "conc"):
            yield from _differences_of_accounts(call, job, shared)


def _differences_of_accounts(call: Call, job: jobs.Job, shared: PanelContext) -> Iterator[str]:
    name, count = call.words[2], _accounts_of(call, job, shared)
    if count and any(int(number) > count for number in re.findall("[0-9]{1,9}", " ".join(call.words[3:]))):
        yield f"{name} has no account after {count}: those are passed over, where QingLong gave an empty one"
    if (
        call.mode == "conc"
        and count
        and count > _ACCOUNTS_AT_ONCE
        and "task_conc_limit" not in shared.settings
    ):
        yield f"it runs {_ACCOUNTS_AT_ONCE} accounts at a time, unless config.sh sets task_conc_limit"
    if call.interpreter == "bash":
        return
    preloaded = "task_before.py" if call.interpreter == "python3" else "task_before.js"
    if shared.inspector.has_hook(preloaded):
        yield f"config/{preloaded} sees only the chosen accounts of {name}; in QingLong it saw all"
