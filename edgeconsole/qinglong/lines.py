"""Finding the uses of `task` in shell text, to tell what they need. Nothing here changes the text."""

import os
import re
import shlex

from msgspec import Struct

INTERPRETERS = {
    ".py": "python3",
    ".pyc": "python3",
    ".js": "node",
    ".mjs": "node",
    ".ts": "ts-node-transpile-only",
    ".sh": "bash",
}
_TOKEN = re.compile(
    r"""(?P<redirect>(?:[0-9]*[<>]+&?|&>+)[ \t]*(?:'[^']*'|"[^"]*"|[^\s;&|<>()'"])*+)
    |(?P<operator>&&|\|\||\$\(|[;|&()`\n])|(?P<comment>\#.*)|\\\n
    |(?P<word>(?:'[^']*'|"(?:\\(?s:.)|[^"\\])*+"|\\(?s:.)|\$(?!\()|[^\s;&|<>()`'"\\$])++)|(?P<stray>\S)""",
    re.VERBOSE,
)
_KEYWORDS = re.compile(r"[!{]|do|elif|else|exec|if|nohup|then|time|until|while|\w+=.*", re.DOTALL)
_COMPOUND = re.compile(r"[({!]|(?:case|for|if|until|while)\s|\w+=")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Call(Struct):
    """One `task`. `words` are those before `--`, without its options, and `arguments` those after."""

    words: list[str]
    arguments: list[str]
    limit: str | None = None

    @property
    def interpreter(self) -> str:
        """Empty if it runs some other program."""
        return interpreter_of(self.words[0])

    @property
    def mode(self) -> str:
        """As `task` tells them apart: plain, now, desi, conc, arguments or program."""
        if not self.interpreter:
            return "program"
        if len(self.words) == 1:
            return "plain"
        return self.words[1] if self.words[1] in ("now", "desi", "conc") else "arguments"

    @property
    def script(self) -> str | None:
        """The word whose folder it runs in."""
        return next((word for word in self.words if interpreter_of(word) and "://" not in word), None)


def with_task(line: str) -> str:
    """QingLong puts `task` before any other command. That would only break a loop or an assignment."""
    line = line.strip()
    return line if line.split()[:1] in (["task"], ["ql"], []) or _COMPOUND.match(line) else f"task {line}"


def commands_in(shell: str) -> list[list[str]]:
    """The words of each simple command, without their quotes."""
    commands: list[list[str]] = [[]]
    for token in _TOKEN.finditer(shell):
        if token["operator"]:
            commands.append([])
        elif token["word"] and (commands[-1] or not _KEYWORDS.fullmatch(token["word"])):
            commands[-1].append(_unquoted(token["word"]))
    return [words for words in commands if words]


def is_one_command(line: str) -> bool:
    return not any(token["operator"] for token in _TOKEN.finditer(line))


def check_quotes(line: str) -> None:
    for token in _TOKEN.finditer(line):
        if token["stray"]:
            raise ValueError(f"the command has an unmatched {token[0]}")


def call_of(words: list[str]) -> Call:
    """`words` follow `task`. Raises ValueError where `task` would refuse them."""
    limit = None
    while words and words[0].startswith(("-l", "-m")):
        option, *words = words
        if "m" in option[:3]:
            limit = option.partition("m")[2] or (words.pop(0) if words else "")
    split = words.index("--") if "--" in words else len(words)
    call = Call(words[:split], words[split + 1 :], limit)
    if not call.words:
        raise ValueError("`task` is given nothing to run")
    if limit and not is_expanded(limit):
        duration_ms(limit)
    if call.mode in ("desi", "conc"):
        if len(call.words) < 3:
            raise ValueError(f"`{call.mode}` needs the name of a variable")
        if not re.fullmatch(r"[A-Za-z_]\w*|\$\{?\w+\}?", call.words[2], re.ASCII):
            raise ValueError(f"{call.words[2]!r} is not the name of a variable")
        for term in " ".join(call.words[3:]).split():
            if not re.fullmatch(r"(max|0*[1-9][0-9]{0,3})([-~_](max|0*[1-9][0-9]{0,3}))?|.*\$.*", term):
                raise ValueError(f"{term!r} is not an account number from 1, or a range such as 2-4 or 3-max")
    return call


def duration_ms(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)([smhd]?)", text or "0")
    if match is None:
        raise ValueError(f"the time limit {text!r} is not a duration such as 90, 5m or 2h")
    return round(float(match[1]) * _SECONDS[match[2]] * 1000)


def interpreter_of(word: str) -> str:
    return INTERPRETERS.get(os.path.splitext(word)[1], "")


def is_expanded(word: str) -> bool:
    return re.search(r"[$`*]|^~", word) is not None


def expanded_in(shell: str) -> set[str]:
    """The names of the variables that it reads."""
    return set(re.findall(r"\$\{?(\w+)", re.sub(r"(?m)^[ \t]*#.*", "", shell), re.ASCII))


def has_code(script: str) -> bool:
    """False for a script that is all comments, like the hook files that QingLong starts with."""
    return any(line.strip() and not line.lstrip().startswith(("#", "//")) for line in script.splitlines())


def _unquoted(word: str) -> str:
    return "".join(shlex.split(word)) if re.search(r"""['"\\]""", word) else word
