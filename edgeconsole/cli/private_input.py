"""Reading a passphrase or a URL, which an argument would put in the process list and the shell's history."""

import getpass
import sys

from edgeconsole.errors import BadInput

_MAX_BYTES = 4096


def from_stdin(what: str) -> str:
    """The first line, without its line end."""
    line = sys.stdin.buffer.readline(_MAX_BYTES + 1)
    if len(line) > _MAX_BYTES:
        raise BadInput("invalid_input", f"the {what} must be at most {_MAX_BYTES} bytes")
    return _required(what, line.decode("utf-8-sig").rstrip("\r\n"))


def from_terminal(what: str, prompt: str) -> str:
    try:
        return _required(what, getpass.getpass(prompt))
    except EOFError:
        return _required(what, "")


def _required(what: str, text: str) -> str:
    if not text:
        raise BadInput("invalid_input", f"no {what} was given")
    return text
