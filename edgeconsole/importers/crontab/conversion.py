"""Crontab jobs as tasks that behave as they did under cron."""

import os
import pwd
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from blake3 import blake3

from edgeconsole.cron.schedule import NAMED
from edgeconsole.cron.zones import load_zone
from edgeconsole.importers.crontab import ignored
from edgeconsole.importers.crontab.file import Crontab
from edgeconsole.importers.crontab.lines import CronJob, parse
from edgeconsole.importers.preview import (
    BOOT,
    ImportedJob,
    Preview,
    Skipped,
    one_line,
    public_variables,
    shell_command,
    slug,
    spell_ranges,
)
from edgeconsole.importers.timing import HOUR, plain_values
from edgeconsole.runner.launch import DEFAULT_PATH

_DEBIAN_PATH = "/usr/bin:/bin"
_BUSYBOX_MAX_USER_LINES = 255
_PATH_ITSELF = re.compile(r"\$PATH\b|\$\{PATH\}")
_HIDDEN_ERRORS = re.compile(r">.*2>&1|&>|\s2>>?\s*[^&>\s]|2>&1\s*\|\s*logger\b")
PACKAGE_TAG = re.compile(r"[ \t](#[A-Za-z][\w.-]*)\s*$", re.ASCII)
_PREPARATIONS = {"[", "cd", "chmod", "command", "export", "mkdir", "sleep", "source", "test", "touch"}
_LAUNCHERS = re.compile(
    r"(ba|a|da|z)?sh|env|exec|flock|(io)?nice|lua|node|nohup|perl|php|python[0-9.]*|run-parts|sudo"
    r"|busybox|timeout|[0-9*,/?-]+"  # The last is what a stray space leaves of a schedule.
)


def keyed_jobs(crontab: Crontab) -> tuple[dict[str, CronJob], list[Skipped]]:
    """Jobs by a key that outlasts moving the line, respacing it or taking it over."""
    cron_jobs, skipped = parse(crontab.text, crontab.dialect)
    seen: Counter[str] = Counter()
    keyed = {}
    for cron_job in cron_jobs:
        identity = " ".join(cron_job.line.text.split())
        seen[identity] += 1
        keyed[blake3(f"{seen[identity]} {identity}".encode(errors="replace")).hexdigest(16)] = cron_job
    return keyed, skipped


def lines_in(spans: list[range], cron_jobs: dict[str, CronJob], skipped: list[Skipped]) -> set[int]:
    """The lines that --skip names. Strict, as a number that is off by one would move the wrong jobs."""
    listed = {number for cron_job in cron_jobs.values() for number in cron_job.line.numbers}
    listed.update(each.line for each in skipped if each.line)
    last, chosen = max(listed, default=0), set()
    for span in spans:
        found = listed.intersection(range(span.start, min(span.stop, last + 1)))
        if not found:
            raise ValueError(f"--skip names line {span.start}, which holds no job: see the preview's numbers")
        chosen |= found
    return chosen


def preview_crontab(crontab: Crontab, zone: str, skip: list[range], server_uid: int = 0) -> Preview:
    """`server_uid` is the account whose server will run the tasks."""
    cron_jobs, skipped = keyed_jobs(crontab)
    left_to_cron = lines_in(skip, cron_jobs, skipped)
    preview = Preview(
        crontab.path, zone, skipped=skipped, warnings=list(file_warnings(crontab, cron_jobs.values()))
    )
    changing_hours = _hours_that_change(zone) if crontab.dialect == "busybox" else set()
    managed = []
    for key, cron_job in cron_jobs.items():
        job = _convert(key, cron_job, crontab, server_uid)
        if left_to_cron.intersection(cron_job.line.numbers):
            preview.leave_out(job, "left as it is by --skip")
            continue
        if _falls_in(cron_job.schedule, changing_hours):
            job.notes.append(
                "when daylight saving skips or repeats this time, BusyBox misses or doubles the run; "
                "the task runs once"
            )
        if not cron_job.line.taken and (tag := PACKAGE_TAG.search(cron_job.line.text)):
            job.notes.append(f"the tag {tag[1]} suggests a package, which may write the line again")
            managed.append(cron_job.line.numbers[0])
        preview.jobs.append(job)
    if managed:
        preview.warnings.append(
            "a job runs twice if its package writes the line again; "
            f"to leave those lines to cron, use --skip {spell_ranges(managed)}"
        )
    return preview


def _convert(key: str, cron_job: CronJob, crontab: Crontab, server_uid: int) -> ImportedJob:
    notes, lacks = list(cron_job.notes), []
    variables = _variables(cron_job, crontab, notes)
    config: dict[str, Any] = {
        "command": shell_command(cron_job.command, variables.get("SHELL") or _default_shell(crontab)),
        "environment": public_variables(variables),
    }
    if user := cron_job.user or crontab.owner:
        config["user"] = user
    home = "/"
    try:
        account = pwd.getpwnam(user) if user else pwd.getpwuid(server_uid)
    except KeyError:
        lacks += [f"the account {user}"] if user else []
    else:
        home = account.pw_dir
        if server_uid not in (0, account.pw_uid):
            lacks.append(f"a server that runs as root, to act as {user}")
    home = variables.get("HOME") or home
    # cron carries on when a home folder is missing, as it is for many system accounts.
    config["workingDirectory"] = home if os.path.isabs(home) and os.path.isdir(home) else "/"
    if cron_job.stdin:
        config["stdin"] = cron_job.stdin
    if crontab.dialect != "busybox":
        config["overlap"] = "allow"
    notes += _command_notes(cron_job, variables.get("PATH", DEFAULT_PATH))

    stem = _program_name(cron_job.command)
    return ImportedJob(
        key=key,
        stem=stem,
        name=one_line(cron_job.comment, 255),
        # Not the line itself, which would keep a password that the owner later moves into a secret.
        description=one_line(f"From {crontab.path}", 4096),
        command=cron_job.command,
        config=config,
        schedules=[cron_job.schedule],
        notes=notes,
        lacks=lacks,
        line=cron_job.line.numbers[0],
        taken=cron_job.line.taken,
    )


def _variables(cron_job: CronJob, crontab: Crontab, notes: list[str]) -> dict[str, str]:
    variables = dict(cron_job.environment)
    variables.pop("LOGNAME", None)  # cron overwrites it
    if crontab.dialect != "busybox":
        variables = {"PATH": _DEBIAN_PATH} | variables
    elif (path := variables.get("PATH")) is not None:
        # The job must find its programs whether its BusyBox obeyed the line or not.
        written = _PATH_ITSELF.sub(DEFAULT_PATH, path.strip("\"'"))
        folders = filter(None, f"{written}:{DEFAULT_PATH}".split(":"))
        variables["PATH"] = ":".join(dict.fromkeys(folders))
        notes.append("older versions of BusyBox ignore PATH=, so the task searches the usual folders as well")
    if "$" in variables.get("PATH", ""):
        notes.append("cron does not expand the $ in PATH=, and nor does the task: write the folders out")
    if variables.get("MAILTO"):
        notes.append("output is kept in the run's log and no longer mailed: see `edgeconsole notify add`")
    if "CRON_TZ" in variables or "TZ" in variables:
        notes.append(
            "this cron passes TZ and CRON_TZ to the command, but keeps the schedule in the system's zone"
        )
    return variables


def _command_notes(cron_job: CronJob, path: str) -> Iterator[str]:
    first, *others = cron_job.command.split(None, 1) or [""]
    is_account = others and cron_job.user is None and "/" not in first and ignored.find_account(first)
    if is_account and not shutil.which(first, path=path):
        yield (
            f"this crontab has no user column, so {first!r} is run as a program and the job has probably "
            "always failed: remove that word"
        )
    last_step = re.split(r"&&|\|\||;", cron_job.command[-1024:].rstrip("; \t)}"))[-1]
    if _HIDDEN_ERRORS.search(last_step):
        yield (
            "the command redirects its output, so the run's log and its alerts cannot say why it failed: "
            "remove the redirection from the task to keep the output here"
        )
    if last_step.endswith("&") and not last_step.endswith("\\&"):
        yield "the command ends in &, so its run succeeds at once and no failure is seen: remove the &"


def _default_shell(crontab: Crontab) -> str:
    """BusyBox's cron takes root's login shell, which some owners change to bash."""
    if crontab.dialect == "busybox" and crontab.is_live:
        with suppress(KeyError):
            shell = pwd.getpwuid(0).pw_shell
            if os.path.basename(shell) in ("bash", "zsh"):
                return shell
    return "/bin/sh"


def _program_name(command: str) -> str:
    """The program that does the job's work. Never an argument, which could be a password."""
    lexer = shlex.shlex(command[:1024], posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    steps: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in ("&&", "||", ";", "|", "(", "{"):
                steps.append([])
            elif "=" not in word and not word.startswith("-"):
                steps[-1].append(word)
    except ValueError:
        pass  # An open quote: the words before it will do.
    names = []
    for step in filter(None, steps):
        name = os.path.basename(step[0])
        if _LAUNCHERS.fullmatch(name):
            script = r"[\w./-]*/[\w.-]+(?<!\.lock)|[\w.-]+\.(sh|py|lua|js|pl|php)"
            name = next((os.path.basename(word) for word in step[1:] if re.fullmatch(script, word)), name)
        names.append(name)
    name = next(
        (name for name in names if name not in _PREPARATIONS and slug(name)), names[0] if names else ""
    )
    return slug(re.sub(r"\.(sh|py|lua|js|pl|php)$", "", name)) or "job"


def file_warnings(crontab: Crontab, cron_jobs: Iterable[CronJob]) -> Iterator[str]:
    is_busybox = crontab.dialect == "busybox"
    is_capped = is_busybox and crontab.owner not in (None, "root")
    if reason := ignored.reason(crontab):
        cron = "BusyBox" if is_busybox else "Debian's cron"
        yield f"{cron} ignores this whole file, so these jobs were not running: {reason}"
    elif is_capped and sum(not cron_job.line.taken for cron_job in cron_jobs) > _BUSYBOX_MAX_USER_LINES:
        yield f"BusyBox reads {_BUSYBOX_MAX_USER_LINES} lines of a user's crontab, so later jobs never ran"
    if "\r\n" in crontab.text:
        yield "the file has Windows line endings, which cron adds to each command; the tasks do not"


def _hours_that_change(zone: str) -> set[int]:
    """The hours of the day that daylight saving will skip or repeat within a year."""
    today = datetime.now(load_zone(zone)).replace(hour=0, minute=45)
    days = [today + timedelta(days=count) for count in range(-1, 367)]
    changes = [day for day in days if day.utcoffset() != (day + timedelta(days=1)).utcoffset()]
    walls = [day + timedelta(hours=count) for day in changes for count in range(25)]
    return {
        wall.hour for wall in walls if wall.replace(fold=0).utcoffset() != wall.replace(fold=1).utcoffset()
    }


def _falls_in(schedule: str, hours: set[int]) -> bool:
    if not hours or schedule == BOOT:
        return False
    minute, hour, *_ = NAMED.get(schedule, schedule).split()
    return "*" not in (minute[0], hour[0]) and bool(hours & (plain_values(HOUR, hour) or set()))
