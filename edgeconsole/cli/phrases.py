"""Amounts in words, and asking a yes-or-no question."""

import re
import sys

NO_SERVER = "No server is running, so nothing starts until you run `edgeconsole serve`."
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"([0-9.]+) ?([smhd]) ?"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def parse_duration(text: str) -> int:
    """The milliseconds in 90, 1.5s, 30m, 1h30m or 7d. Raises ValueError."""
    text = text.strip().lower()
    parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART})+", text) else [(text, "s")]
    seconds = sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)
    if not 0 <= seconds < 1e12:
        raise ValueError("not a length of time")
    return round(seconds * 1000)


def listed(names: list[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def size(byte_count: int) -> str:
    power = min(4, max(0, byte_count.bit_length() - 1) // 10)
    return f"{round(byte_count / 1024**power, 1):g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def confirm(question: str, *, default: bool) -> bool:
    """Ask until the answer is clear. The end of the input is a no."""
    sys.stdout.flush()
    while True:
        print(f"{question} {'[Y/n]' if default else '[y/N]'} ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        answer = line.strip().lower()
        if not answer:
            return bool(line) and default
        if answer in ("y", "yes", "n", "no"):
            return answer.startswith("y")
