"""The text of a crontab, read as its own cron reads it. Nothing here touches the system."""

import re
from collections.abc import Iterator

from msgspec import Struct

from edgeconsole.cron.schedule import normalize
from edgeconsole.importers.preview import BOOT, Skipped
from edgeconsole.importers.timing import WEEKDAY, busybox_schedule, debian_schedule
from edgeconsole.tasks.definitions.commands import is_variable_name

DIALECTS = ("busybox", "debian", "system")
TAKEN = "#edgeconsole# "

_BLANKS = re.compile(r"[ \t]+")
_ASSIGNMENT = re.compile(r"""(["']?)([^\s="']+)\1\s*=\s*(.*)""")
_BUSYBOX_VARIABLES = ("MAILTO", "SHELL", "PATH")
_MAX_VARIABLES = 200
_TIME_FIELD = re.compile(rf"(?:[-0-9*?,/#]|(?<=[0-9])L|{'|'.join(WEEKDAY.names)})+", re.IGNORECASE)


class Line(Struct):
    """One logical line; only BusyBox lets it span several physical ones."""

    numbers: range
    text: str
    taken: bool


class CronJob(Struct):
    line: Line
    schedule: str
    command: str
    notes: list[str]
    user: str | None = None
    stdin: str | None = None
    environment: dict[str, str] = {}
    comment: str = ""


def split_lines(text: str) -> list[str]:
    """Physical lines with their endings. A lone CR among LFs is part of a command, as in `tr -d '^M'`."""
    return re.findall(r"[^\n]*\n|[^\n]+" if "\n" in text else r"[^\r]*\r|[^\r]+", text)


def parse(text: str, dialect: str) -> tuple[list[CronJob], list[Skipped]]:
    """Every job, including those already taken over, and every line that cannot become one.

    Raises ValueError for a fault of the whole file.
    """
    jobs, skipped = [], []
    environment: dict[str, str] = {}
    comments: list[str] = []
    for line in _logical_lines(text, dialect):
        number = line.numbers[0]
        if line.text.startswith("#"):
            comments.append(line.text.strip("# \t"))
            if len(line.numbers) > 1:
                reason = (
                    f"the comment on line {number} ends in a backslash, so BusyBox reads on into this line"
                )
                skipped += [Skipped(swallowed, reason) for swallowed in line.numbers[1:]]
            continue
        try:
            if assignment := _ASSIGNMENT.fullmatch(line.text):
                environment = environment | _variable(assignment[2], assignment[3], line.text, dialect)
            elif line.text.strip():
                job = _job(line, dialect)
                job.environment = environment
                if len(comments) == 1 and _is_title(comments[0]):
                    job.comment = comments[0]
                jobs.append(job)
        except ValueError as error:
            skipped.append(Skipped(number, str(error)))
        if len(environment) > _MAX_VARIABLES:
            raise ValueError(
                f"by line {number} there are over {_MAX_VARIABLES} variables, too many for a task"
            )
        comments = []
    return jobs, skipped


def _is_title(comment: str) -> bool:
    """Not if it may be a disabled job: viewers may see a task's name, but must not see commands."""
    return len(comment) <= 80 and not re.search(r"[/=*@\udc80-\udcff]|dom\s+mon", comment)


def _logical_lines(text: str, dialect: str) -> Iterator[Line]:
    physical = split_lines(text)
    parts: list[str] = []
    for number, raw in enumerate(physical, 1):
        part = raw.removeprefix(TAKEN).removeprefix("\ufeff").rstrip("\r\n")
        continued = dialect == "busybox" and part.endswith("\\")
        parts.append(part[:-1] if continued else part)
        if not continued or number == len(physical):
            first = number + 1 - len(parts)
            yield Line(
                range(first, number + 1), "".join(parts).lstrip(" \t"), physical[first - 1].startswith(TAKEN)
            )
            parts = []


def _variable(name: str, value: str, text: str, dialect: str) -> dict[str, str]:
    _require_text(text)
    if dialect == "busybox":
        if name not in _BUSYBOX_VARIABLES or not text.startswith(f"{name}="):
            raise ValueError(f"BusyBox ignores this line: it knows only {'=, '.join(_BUSYBOX_VARIABLES)}=")
        return {name: re.split(r"[ \t#]", text)[0].partition("=")[2]}
    if not is_variable_name(name):
        raise ValueError(f"{name!r} cannot be a variable's name: use letters, digits and _")
    value = value.rstrip()
    if value.startswith(("'", '"')):
        if value.find(value[0], 1) != len(value) - 1:
            raise ValueError(f"the value of {name} must end at its closing quote")
        value = value[1:-1].rstrip()  # cron trims the end even inside quotes
        if inner := re.fullmatch(r"""(["'])(.*)\1""", value):
            value = inner[2]  # and takes off a second pair
    return {name: value}


def _job(line: Line, dialect: str) -> CronJob:
    text, _, remark = line.text.partition("#") if dialect == "busybox" else (line.text, "", "")
    time_fields = 1 if text.startswith("@") else 5
    columns = time_fields + (dialect == "system")
    *words, command = _BLANKS.split(text.rstrip(" \t"), columns)
    _require_text(text)
    if odd := re.search(r"[^!-~]", "".join(words[:time_fields])):
        raise ValueError(
            f"the schedule holds {odd[0]!a}, which cron does not know: type it again in plain ASCII"
        )
    if len(words) < columns:
        cut = "; BusyBox stops reading at the #" if remark else ""
        user = ", a user" if dialect == "system" else ""
        raise ValueError(f"not a job: expected five time fields or an @name{user} and a command{cut}")

    if time_fields == 1:
        schedule = BOOT if words[0].lower() == BOOT else normalize(words[0])
        notes = []
        if words[0] != words[0].lower():
            notes.append(f"cron knows {words[0]} only in lower case, so this never ran before")
        elif dialect == "busybox":
            notes.append(
                f"OpenWrt's BusyBox may be built without {words[0]}, in which case this never ran before"
            )
        if dialect == "busybox":
            # BusyBox takes an @name's command from an uncut copy of the line.
            command, remark = _BLANKS.split(line.text.rstrip(" \t"), 1)[1], ""
    else:
        schedule, notes = (busybox_schedule if dialect == "busybox" else debian_schedule)(words[:5])

    job = CronJob(line, schedule, command, notes, user=words[-1] if dialect == "system" else None)
    if dialect != "busybox":
        _split_at_percent(job)
    elif remark and (not text.endswith((" ", "\t")) or command.count("'") % 2 or command.count('"') % 2):
        notes.append(
            "BusyBox ends the command at its first #, even inside quotes or a word, and so does the task"
        )
    _require_text(job.command)
    _check_first_word(job)
    return job


def _split_at_percent(job: CronJob) -> None:
    match = re.fullmatch(r"((?:\\.?|[^\\%])*)(?:%(.*))?", job.command)
    assert match
    job.command = re.sub(r"\\([%\\])", r"\1", match[1])
    if not job.command.strip():
        raise ValueError("the command is empty, as cron ends it at the first %")
    if match[2] is not None:
        job.notes.append(
            "cron ends the command at its first bare % and feeds it the rest as input, and so does the task; "
            "if the % was meant for the command, edit the task"
        )
    if match[2]:
        fed = re.sub(r"\\?%", lambda found: "\n" if found[0] == "%" else "%", match[2])
        job.stdin = fed if fed.endswith("\n") else fed + "\n"


def _check_first_word(job: CronJob) -> None:
    word = job.user or job.command.split(" ")[0].split("\t")[0]
    if _TIME_FIELD.fullmatch(word) and not word.startswith(("/", "#")):
        job.notes.append(
            f"the schedule ends after five fields, so {word!r} is not part of it and the job has probably "
            "always failed: look for a stray space or a seconds field"
        )


def _require_text(text: str) -> None:
    if re.search(r"[\udc80-\udcff]", text):
        raise ValueError("this line is not UTF-8: save the file as UTF-8")
