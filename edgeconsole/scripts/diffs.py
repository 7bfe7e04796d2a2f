"""The difference between two versions of a script, as its owner reads it before saying yes."""

from edgeconsole.tasks.definitions import summaries

_CONTEXT_LINES = 3
_SPLITS = 10


def as_text(content: bytes) -> str | None:
    """None unless it is text."""
    try:
        return None if b"\0" in content else content.decode()
    except UnicodeError:
        return None


def lines(before: bytes | None, after: bytes | None) -> list[str]:
    """Each changed line marked - or +, with a few around it, under the number of the first."""
    marked = summaries.difference(_split(before), _split(after), _SPLITS)
    near_a_change = {
        near
        for at, line in enumerate(marked)
        if line[0] != " "
        for near in range(at - _CONTEXT_LINES, at + _CONTEXT_LINES + 1)
    }
    shown, number = [], 1
    for at, line in enumerate(marked):
        if at in near_a_change:
            if at == 0 or at - 1 not in near_a_change:
                shown.append(f"@ line {number}")
            shown.append(line[:2] + line[2:].expandtabs())
        number += line[0] != "-"
    return shown


def _split(content: bytes | None) -> list[str]:
    if not content:
        return []
    # Whatever stray bytes it holds, since a shell and Node would run it all the same.
    *whole, rest = content.decode(errors="backslashreplace").split("\n")
    return [*whole, rest, "(no line break at the end)"] if rest else whole
