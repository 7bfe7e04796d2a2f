"""`edgeconsole approve`: the owner's yes or no to a request from the console."""

import os
import sys
import time
from collections.abc import Iterator

from edgeconsole import validation
from edgeconsole.authority import approvals
from edgeconsole.cli import options, output, phrases
from edgeconsole.cli.options import Args, Parser
from edgeconsole.errors import BadInput, Invalid, NotFound
from edgeconsole.store.folder import Folder

_CONTINUED = "    ..."


class _Waiting(validation.Record):
    summary: str
    expires_in_ms: int


def register(parser: Parser) -> None:
    parser.epilog = (
        "Without a code, it lists the requests that are waiting. The list has no codes: take the code\n"
        "from the screen on which you made the request, so that you cannot approve someone else's.\n"
        "The exit status is 0 for a yes and 1 for a no."
    )
    parser.add_argument("code", nargs="?", metavar="CODE", help="the six characters that the console shows")
    parser.add_argument("--yes", action="store_true", help="approve without asking")
    options.runs(parser, _approve, json=True)


def _approve(args: Args) -> int:
    folder = options.folder(args)
    if args.code is None:
        if args.yes:
            raise Invalid("--yes", "needs the code that the console shows: edgeconsole approve CODE --yes")
        _list(folder, as_json=args.json)
        return 0
    if args.json:
        raise Invalid("--json", "is for the list of waiting requests; leave out the code or --json")
    request = approvals.find(folder, args.code, time.monotonic())
    _show(request.summary.split("\n"))
    is_approved = args.yes or _ask()
    if request not in approvals.pending(folder, time.monotonic()):
        message = "the request expired or was withdrawn before you answered; make it again"
        raise NotFound("approval_not_found", message)
    approvals.answer(folder, request, approved=is_approved)
    output.say("Approved." if is_approved else "Declined.")
    return 0 if is_approved else 1


def _show(lines: list[str]) -> None:
    """Padding could push a command off the screen, and wrap into what looks like a harmless request."""
    if not sys.stdout.isatty():
        output.say(*lines)
        return
    columns, height = os.get_terminal_size(sys.stdout.fileno())
    rows = [row for line in lines for row in _folded(line, max(columns or 80, 20))]
    output.say(*rows)
    if len(rows) >= (height or 24):
        output.say(f"This request has {len(rows):,} lines, more than the screen. Scroll up and read it all.")


def _folded(line: str, columns: int) -> Iterator[str]:
    row, width = "", 0
    for character in line:
        # Terminals differ on which characters are wide.
        needed = 1 if character.isascii() else 2
        if width + needed > columns:
            yield row
            row, width = _CONTINUED, len(_CONTINUED)
        row, width = row + character, width + needed
    yield row


def _ask() -> bool:
    if not sys.stdin.isatty():
        message = "there is no terminal to ask on, so the request still waits; use `ssh -t`, or add --yes"
        raise BadInput("no_terminal", message)
    return phrases.confirm("Approve this?", default=False)


def _list(folder: Folder, *, as_json: bool) -> None:
    now = time.monotonic()
    waiting = [
        _Waiting(request.summary, int((request.expires_at_monotonic - now) * 1000))
        for request in approvals.pending(folder, now)
    ]
    if as_json:
        output.print_json(waiting)
        return
    for request in waiting:
        who_and_what = " ".join(line.strip() for line in request.summary.split("\n")[:2])
        output.say(f"{who_and_what} ({request.expires_in_ms // 1000} s left)")
    if waiting:
        output.hint("Answer with `edgeconsole approve CODE`, using the code on your own screen.")
    elif folder.is_served():
        output.hint("No request is waiting.")
    else:
        output.hint(f"No request is waiting: no server is running on {folder.data}.")
