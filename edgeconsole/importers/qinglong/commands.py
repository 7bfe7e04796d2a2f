"""QingLong's `task` command lines, rewritten as plain shell."""

import os
import re
import shlex

from msgspec import Struct

from edgeconsole.importers.qinglong.accounts import at_once, designated

INTERPRETERS = {
    ".py": "python3",
    ".pyc": "python3",
    ".js": "node",
    ".mjs": "node",
    ".ts": "ts-node-transpile-only",
    ".sh": "bash",
}
_TOKEN = re.compile(
    r"""(?P<redirect>[0-9]*[<>]+&?|&>+)|(?P<operator>&&|\|\||[;|&\n])|(?P<comment>\#.*)
    |(?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\\(?s:.)|\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`|[^\s;&|<>'"\\])+)|\S""",
    re.VERBOSE,
)
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Context(Struct):
    """What a job's command line depends on besides its own text."""

    scripts: str
    settings: dict[str, str]
    work_dir: str | None = None
    in_bash: bool = False


class TaskCommand(Struct):
    """One use of `task`."""

    shell: str
    folder: str
    program: str
    script: str | None
    words: list[str]
    timeout_ms: int | None = None
    accounts: str | None = None
    notes: list[str] = []


def translate(command: str, context: Context) -> tuple[str, list[TaskCommand]]:
    """The shell text for a command line, to be run in the first call's folder. Raises ValueError."""
    command = command.strip()
    if not command:
        raise ValueError("the job has no command")
    if not command.startswith(("task ", "ql ")):
        command = f"task {command}"

    steps: list[list[re.Match[str]]] = [[]]
    for token in _TOKEN.finditer(command):
        if token.lastgroup is None:
            raise ValueError(f"the command has an unmatched {token[0]}")
        if token["operator"]:
            steps += [[token], []]
        elif not token["comment"]:
            steps[-1].append(token)

    calls, pieces = [], []
    alone = len(steps) == 1 and not context.in_bash
    for step in filter(None, steps):
        if step[0][0] == "ql":
            raise ValueError("`ql` looks after the QingLong panel itself, which is not needed here")
        if step[0][0] != "task":
            pieces.append(command[step[0].start() : step[-1].end()])
            continue
        end = next((index for index, token in enumerate(step) if token["redirect"]), len(step))
        redirects = " " + command[step[end].start() : step[-1].end()] if end < len(step) else ""
        call = _call([token[0] for token in step[1:end]], context)
        calls.append(call)
        if alone and not (redirects and "\n" in call.shell):
            pieces.append(call.shell + redirects)
        else:
            gap = "\n" if "\n" in call.shell else " "
            pieces.append(f"(cd {shlex.quote(call.folder)} || exit;{gap}{call.shell}){redirects}")
    return " ".join(pieces), calls


def _call(words: list[str], context: Context) -> TaskCommand:
    limit = context.settings.get("CommandTimeoutTime", "")
    own_limit = False
    while words and words[0].startswith(("-l", "-m")):
        option, *words = words
        if "m" in option[:3]:
            limit, own_limit = option.partition("m")[2] or (words.pop(0) if words else ""), True
    if not words:
        raise ValueError("`task` is given nothing to run")

    call = _script_call(words, context) if _interpreter(words[0]) else _other_call(words, context)
    if call.program == "bash" and _interpreter(words[0]):
        if own_limit:
            call.notes.append(
                "QingLong puts no time limit on a shell script, even with -m, so the task has none"
            )
    else:
        call.timeout_ms = _duration_ms(_unquote(limit))
    if len(words) == 1 or words[1] == "--":
        _add_delay(call, context.settings)
    return call


def _script_call(words: list[str], context: Context) -> TaskCommand:
    split = words.index("--") if "--" in words else len(words)
    (script, *options), arguments = words[:split], words[split + 1 :]
    mode = options[0] if options else "now"
    if mode not in ("now", "conc", "desi"):
        arguments = options + arguments

    program = _interpreter(script)
    folder, name = _locate(script, context)
    if program == "bash" and context.in_bash:
        # Sourced, so that it sees the functions and plain variables of the hooks.
        shell = f"({' '.join(['set --', *arguments])}; . {shlex.quote('./' + name)})"
    else:
        shell = " ".join([program, shlex.quote(name), *arguments])
    call = TaskCommand(shell, folder, program, os.path.join(folder, name), words[:split])

    if mode in ("conc", "desi"):
        if len(options) < 2:
            raise ValueError(f"`{mode}` needs the name of a variable")
        call.accounts, *chosen = (_unquote(option) for option in options[1:])
        call.shell = (at_once if mode == "conc" else designated)(
            call.accounts, " ".join(chosen).split(), shell
        )
    return call


def _other_call(words: list[str], context: Context) -> TaskCommand:
    """Any other program runs in `scripts`, or beside the first script among its arguments."""
    located = next(
        (word for word in words if _interpreter(word) and "://" not in word and word[0] != "-"), None
    )
    if located is None and "/" in words[0]:
        located = words[0]
    folder, script, rewritten = context.work_dir or context.scripts, None, words
    if located is not None and _unquote(located) == located.strip("'\"") and "$" not in located:
        folder, name = _locate(located, context)
        rewritten = [shlex.quote(f"./{name}") if word == located and "/" in word else word for word in words]
        if located == words[0] or words[0] in ("python", "sh", *INTERPRETERS.values()):
            script = os.path.join(folder, name)
    program = "" if located == words[0] else _unquote(words[0])
    return TaskCommand(" ".join(rewritten), folder, program, script, words)


def _locate(word: str, context: Context) -> tuple[str, str]:
    folder, name = os.path.split(_unquote(word))
    return context.work_dir or os.path.normpath(os.path.join(context.scripts, folder)), name


def _add_delay(call: TaskCommand, settings: dict[str, str]) -> None:
    longest = settings.get("RandomDelay", "")
    endings = tuple(f".{ending}" for ending in settings.get("RandomDelayFileExtensions", "js").split())
    if not re.fullmatch("0*[1-9][0-9]{0,5}", longest) or not _interpreter(call.words[0]):
        return
    if endings and not _unquote(call.words[0]).endswith(endings):
        return
    sleep = f"sleep $(awk -v seed=$$ 'BEGIN {{ srand(seed); print 1 + int(rand() * {int(longest)}) }}')"
    minutes = re.findall("[0-9]+", settings.get("RandomDelayIgnoredMinutes", "0 30"))
    if minutes:
        sleep = (
            f"case $(date +%M) in {'|'.join(minute.zfill(2) for minute in minutes)}) ;; *) {sleep} ;; esac"
        )
    call.shell = f"{sleep}\n{call.shell}"
    call.notes.append(f"waits up to {int(longest)} s before it starts, as RandomDelay in config.sh says")
    if call.timeout_ms:
        call.timeout_ms += int(longest) * 1000


def _duration_ms(text: str) -> int | None:
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)([smhd]?)", text or "0")
    if match is None:
        raise ValueError(f"the time limit {text!r} is not a duration such as 90, 5m or 2h")
    return round(float(match[1]) * _SECONDS[match[2]] * 1000) or None


def _interpreter(word: str) -> str:
    return INTERPRETERS.get(os.path.splitext(_unquote(word))[1], "")


def _unquote(word: str) -> str:
    return " ".join(shlex.split(word))
