"""The programs and files that a command needs, read from its text.

This is no shell: it leaves out what it cannot be sure of, so as to raise no false alarms.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

_SUBSTITUTION = r"\$\((?:[^()]|\([^()]*\))*+\)|\$\{[^}]*\}|`[^`]*`"
_WORD = rf"""(?:{_SUBSTITUTION}|'[^']*'|"(?:{_SUBSTITUTION}|\\.|[^"\\])*+"|\\.|[^\s;&|()<>'"\\`])++"""
_TOKEN = re.compile(
    r"(?:[ \t]|\\\n|#[^\n]*)*+(?!\(\(|\w+=\()"
    rf"(?:(?:[0-9]*[<>]&|[0-9]*<|[0-9&]*>[>|]?)[ \t]*(?P<target>{_WORD})"
    rf"|(?P<function>\w+)[ \t]*\(\)|(?P<operator>[;&|()\n])|(?P<word>{_WORD}))",
    re.DOTALL,
)
_KEYWORDS = re.compile(r"[!{}]|do|elif|else|exec|if|then|time|until|while|\w+\+?=.*", re.DOTALL)
# After these, commands cannot be told from patterns and data.
_UNREADABLE = ("case", "function", "[[", "alias")
_BUILT_INS = re.compile(
    r"[:\[]|break|builtin|command|continue|declare|disown|done|echo|eval|exit|export|false|fi|for|getopts|hash"
    r"|jobs|kill|let|local|mapfile|printf|pwd|read|readonly|return|set|shift|shopt|test|trap|true|type|typeset"
    r"|ulimit|umask|unset|wait"
)
_SHELLS = re.compile(r"(ba|a|da|z)?sh")
_INTERPRETERS = re.compile(rf"{_SHELLS.pattern}|lua|node|perl|php[0-9-]*(cli)?|python[0-9.]*|ruby|ucode")
# Programs that run another, and how many operands come before it.
_WRAPPERS = {"env": 0, "flock": 1, "ionice": 0, "nice": 0, "nohup": 0, "setsid": 0, "sudo": 0, "timeout": 1}
# Known options of those programs, each with its value if it takes one. Any other option ends the reading.
_OPTIONS = {
    "flock": r"-[nsx]+|-w \S+",
    "ionice": r"-[cn] ?[0-9]",
    "nice": r"-n ?-?[0-9]+",
    "python": r"-[BEIOsu]+",
    "sh": r"-[eux]+",
    "timeout": r"-[ks] \S+",
}


class Need(NamedTuple):
    kind: Literal["program", "script", "folder", "account"]
    # An absolute path, or the name of an account or of a program that is looked for on `search_path`.
    name: str
    search_path: str = ""


class Reader:
    """Follows one command. `folder` and `search_path` become None once they cannot be known."""

    def __init__(self, folder: str | None, search_path: str | None, mentioned: Iterable[str] = ()) -> None:
        self._folder, self._search_path = folder, search_path
        # What the command names before it runs it, it has probably tested for or made.
        self._mentioned = set(mentioned)

    def of_argv(self, argv: list[str]) -> Iterator[Need]:
        while argv:
            program, *operands = argv
            yield from self._need("program", program)
            name = os.path.basename(program)
            operands = _without_options(name, operands)
            if _SHELLS.fullmatch(name) and len(operands) > 1 and re.fullmatch(r"-[eux]*c", operands[0]):
                yield from Reader(self._folder, self._search_path, self._mentioned)._of_script(operands[1])
                return
            if not operands or operands[0].startswith("-"):
                return
            if _INTERPRETERS.fullmatch(name):
                yield from self._need("script", operands[0])
            if name not in _WRAPPERS or "=" in operands[0]:
                return
            argv = operands[_WRAPPERS[name] :]
            if argv and argv[0].startswith("-"):
                return

    def _of_script(self, script: str) -> Iterator[Need]:
        words: list[str] = []
        position, folder_at_start = 0, self._folder
        script += "\n"
        # No token matches a here-document, arithmetic, an array or an open quote, so reading ends there.
        while token := _TOKEN.match(script, position):
            position = token.end()
            if token["word"]:
                words.append(token["word"])
            elif token["operator"]:
                while words and _KEYWORDS.fullmatch(words[0]):
                    if words.pop(0).startswith("PATH="):
                        self._search_path = None
                if words and words[0] in _UNREADABLE:
                    return
                yield from self._of_step([_literal(word) for word in words])
                words = []
                if token["operator"] == ")" and self._folder != folder_at_start:
                    self._folder = None
            else:
                self._mentioned.add(_literal(token["target"] or token["function"]))

    def _of_step(self, words: list[str]) -> Iterator[Need]:
        match words:
            case ["cd", folder] if folder and not folder.startswith("-"):
                yield from self._need("folder", folder)
                self._folder = self._resolve(folder)
                return
            case ["cd" | "pushd" | "popd", *_]:
                self._folder = None
            case ["." | "source" | "eval" as command, operand, *_]:
                if command != "eval" and "/" in operand:
                    yield from self._need("script", operand)
                self._search_path = None  # It may define functions, or change PATH.
            case ["export", *assignments] if any(
                each.startswith("PATH=") or not each for each in assignments
            ):
                self._search_path = None
            case [first, *_] if not _BUILT_INS.fullmatch(first):
                yield from self.of_argv(words)
        self._mentioned.update(words[1:])

    def _need(self, kind: Literal["program", "script", "folder"], word: str) -> Iterator[Need]:
        if not word or word in self._mentioned:
            return
        if kind == "program" and "/" not in word:
            if self._search_path is not None:
                yield Need(kind, word, self._search_path)
        elif (path := self._resolve(word)) and not any(above in self._mentioned for above in _upwards(path)):
            yield Need(kind, path)

    def _resolve(self, path: str) -> str | None:
        if self._folder is None and not path.startswith("/"):
            return None
        return os.path.normpath(os.path.join(self._folder or "", path))


def _without_options(program: str, operands: list[str]) -> list[str]:
    known = _OPTIONS.get("sh" if _SHELLS.fullmatch(program) else program.rstrip("0123456789."))
    while known and (lengths := [n for n in (1, 2) if re.fullmatch(known, " ".join(operands[:n]))]):
        operands = operands[lengths[0] :]
    return operands


def _upwards(path: str) -> Iterator[str]:
    while path.strip("/"):
        yield path
        path = os.path.dirname(path)


def _literal(word: str) -> str:
    """Without its quotes, or empty if the shell would expand it."""
    if re.search(r"[$`*?]|^~|\[.+\]|\{.*,", re.sub(r"'[^']*'", "", word)):
        return ""
    try:
        return "".join(shlex.split(word))
    except ValueError:
        return ""
