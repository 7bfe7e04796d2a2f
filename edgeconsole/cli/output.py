"""Printing results. Stored text is made visible, so it cannot drive the terminal."""

import sys
import time
from collections.abc import Iterable, Sequence

import msgspec

from edgeconsole.text import visible


def say(*lines: str) -> None:
    """The result, on standard output."""
    sys.stdout.write("".join(f"{visible(line)}\n" for line in lines))


def hint(*lines: str) -> None:
    """Advice and progress, on standard error, where a pipe does not take them for the result."""
    sys.stdout.flush()
    sys.stderr.write("".join(f"{visible(line)}\n" for line in lines))


def print_json(value: object) -> None:
    sys.stdout.write(f"{json_text(value)}\n")


def json_text(value: object) -> str:
    text = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    if not text.replace("\n", "").isprintable():
        # JSON itself lets C1 controls and bidi marks through.
        text = "".join(c if c.isprintable() or c == "\n" else _escaped(c) for c in text)
    return text


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(header), *([visible(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        sys.stdout.write("  ".join(padded).rstrip() + "\n")


def local_time(at_ms: int | None) -> str:
    return "-" if at_ms is None else time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(at_ms // 1000))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import east_asian_width

    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def _escaped(character: str) -> str:
    digits = character.encode("utf-16-be").hex()
    return "".join(f"\\u{digits[start : start + 4]}" for start in range(0, len(digits), 4))
