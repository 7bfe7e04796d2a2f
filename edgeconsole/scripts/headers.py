"""A script's name and schedule, from the lines in which QingLong 2.21 looks for them.

Its rules come first, in its order. Where they find nothing, so that QingLong would pick a time at random, a
few more spellings are tried.
"""

import os
import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

# Scripts are often minified into one line of megabytes, and may be written to make a pattern slow.
_LINE_CHARACTERS = 400
_LINES_TRIED = 20
_FIELD = r"[0-9*+,./-]{0,180}[0-9*]"
_FIELDS = re.compile(rf'(?<![0-9*])(?=[0-9*])((?:{_FIELD} ){{4,5}}{_FIELD})[ ,"]')
_LABELLED = re.compile(r"cron[^\w\n]{1,6}?(?=([0-9*].{8,400}))", re.IGNORECASE)
_WORDS = "mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_ANY_FIELD = rf"(?:[0-9*?/,L-]|#(?=[1-5])|{_WORDS})+"
_LEADING_FIELDS = re.compile(rf"(?:{_ANY_FIELD} ){{4,5}}{_ANY_FIELD}(?<![/,-])(?=[\s;,]|$)", re.IGNORECASE)
# In a comment or at a line's very start. QingLong also finds it in `hostname:` and `def f(name: str)`.
_NAME = re.compile(r"^(?:[ \t]{0,16}(?:#|//|/?\*{1,2})[ \t@]{0,8})?name:(.{0,400})", re.MULTILINE)


class Header(Struct, frozen=True, array_like=True):
    name: str
    # Empty if there is none.
    schedule: str


def read(content: bytes, path: str) -> Header:
    """`path` is the script's within its repository."""
    text = content.decode("utf-8-sig", errors="replace").replace("\r", "\n")
    file_name = os.path.basename(path)
    return Header(_name(text) or file_name, _schedule(text, file_name, is_in_folder="/" in path))


def _schedule(text: str, file_name: str, *, is_in_folder: bool) -> str:
    beside_name = _beside_file_name(text, file_name)
    candidates = [
        # A slash in the name breaks QingLong's pattern, so its other rules win there.
        "" if is_in_folder else beside_name,
        _after(text, "cron:").partition(":")[0],
        _after(text, 'cron "').partition('"')[0],
        beside_name,
    ]
    named = list(filter(None, map(_plain, candidates)))
    guessed = [_plain(match[1]) for match in islice(_LABELLED.finditer(text), _LINES_TRIED)]
    for candidate in named + guessed:
        # Without any remark that follows.
        if fields := _LEADING_FIELDS.match(candidate):
            return fields[0]
    return named[0] if named else ""


def _beside_file_name(text: str, file_name: str) -> str:
    """As in `0 8 * * * https://example.org/sign.js, tag=Sign`. Of several, the first in sorted order."""
    found = []
    for line in islice(_starts_of_lines_with(text, file_name), _LINES_TRIED):
        # QingLong takes the star of a block comment for a field, and runs the script every second.
        if match := _FIELDS.search(re.sub(r"^(?:\s+|\s*/\*?)\* (?=(?:[0-9*]\S* ){5})", "", line)):
            found.append(re.sub(r"\*+([0-9*])", r"\1", match[1], count=1))
    return min(found, default="")


def _starts_of_lines_with(text: str, word: str) -> Iterator[str]:
    """Each up to the word."""
    at = text.find(word)
    while at >= 0:
        yield text[max(0, at - _LINE_CHARACTERS) : at].rpartition("\n")[2]
        at = text.find(word, at + 1)


def _name(text: str) -> str:
    argument = re.split(r"[()]", _after(text, "new Env").partition("(")[2])[0]
    between_quotes = re.split("['\"]", argument)[1:-1]
    name = _plain(between_quotes[-1] if between_quotes else argument)
    if not name and "name:" in text and (labelled := _NAME.search(text)):
        name = _plain(labelled[1])
    return name.partition(":")[0].strip()


def _after(text: str, word: str) -> str:
    """The rest of the first line that holds the word."""
    return text.partition(word)[2][:_LINE_CHARACTERS].partition("\n")[0]


def _plain(text: str) -> str:
    """Without quotes, control characters and the end of a comment, and short enough for a task's name."""
    shown = "".join(
        character if character.isprintable() else " " for character in text if character not in "'\""
    )
    return " ".join(shown.split()).removesuffix(" */").encode()[:255].decode(errors="ignore")
