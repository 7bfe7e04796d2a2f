"""Finding the lines of a log that hold a text."""

from edgeconsole import validation

# How much of a log one search looks at.
WINDOW_BYTES = 256 * 1024
_CONTEXT_BYTES = 200


class LogMatch(validation.Record):
    # In bytes, of the first that `text` shows.
    offset: int
    text: str


class LogMatches(validation.Record):
    matches: list[LogMatch]
    next_offset: int | None = None


def search(window: bytes, start: int, total_bytes: int, text: str, limit: int) -> LogMatches:
    """`window` is the log from `start` on. The case of ASCII letters is ignored."""
    wanted, end = text.encode().lower(), len(window)
    has_more = start + end < total_bytes
    if has_more:
        # The line that the window cuts is left to the next search, unless it fills the whole window.
        end = window.rfind(b"\n") + 1 or end
    folded, position = window.lower(), 0
    matches: list[LogMatch] = []
    while (found := folded.find(wanted, position, end)) >= 0:
        line_start = window.rfind(b"\n", 0, found) + 1
        if len(matches) == limit:
            return LogMatches(matches, start + line_start)
        line_end = window.find(b"\n", found)
        position = end if line_end < 0 else line_end + 1
        first, last = (
            max(line_start, found - _CONTEXT_BYTES),
            min(position, found + len(wanted) + _CONTEXT_BYTES),
        )
        matches.append(LogMatch(start + first, window[first:last].decode(errors="replace").rstrip("\r\n")))
    if not has_more:
        return LogMatches(matches)
    # In a line that goes on, a match may lie across the window's end.
    return LogMatches(matches, start + (end if window[end - 1 : end] == b"\n" else end - len(wanted) + 1))
