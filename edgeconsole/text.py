"""Making other people's text safe to show on a terminal or in a service log."""

import sys


def visible(text: str) -> str:
    """Spell out control, bidi and other invisible characters, so that one line stays one honest line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def warn(message: str) -> None:
    """Write a line to standard error. A service log that is full or gone must not stop the caller."""
    try:
        print(f"edgeconsole: {visible(message)}", file=sys.stderr, flush=True)
    except OSError:
        return
