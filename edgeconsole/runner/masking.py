"""Hiding secret values in output that arrives in pieces."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

MASK = b"***"
# Masking "1" or "on" everywhere would ruin a log, and give the value away by doing so.
SHORTEST_MASKED = 3
# So would these.
_SWITCHES = (b"true", b"false", b"yes", b"off", b"none", b"null")
# A shell that echoes a value unquoted joins its lines, so long lines are masked one by one too.
SHORTEST_MASKED_LINE = 8
# Scripts take a cookie apart, so its long fields are masked too, and shorter ones named as credentials.
SHORTEST_MASKED_FIELD = 12
SHORTEST_MASKED_CREDENTIAL = 6
_CREDENTIAL_WORDS = b"auth ck cookie credential key pass pwd secret sess sid sign ticket token"
_SEPARATORS = b";&#@|,?\"'{}[]"


def names_a_credential(name: bytes) -> bool:
    return any(word in name.lower() for word in _CREDENTIAL_WORDS.split())


class Masker:
    def __init__(self, values: Iterable[str]) -> None:
        needles = set()
        for value in values:
            needles.add(value.strip().encode())
            needles.update(
                line
                for line in map(bytes.strip, value.encode().splitlines())
                if len(line) >= SHORTEST_MASKED_LINE
            )
            needles.update(_long_fields(value.encode()))
        self._needles = [
            needle for needle in needles if len(needle) >= SHORTEST_MASKED and needle.lower() not in _SWITCHES
        ]
        self._multiline = [needle for needle in self._needles if b"\n" in needle]
        self._held = b""
        self._held_masked = 0

    def feed(self, chunk: bytes, *, is_last: bool = False) -> bytes:
        """Give what can be shown so far. An ending that may be the start of a secret is held back."""
        if not self._needles:
            return chunk
        data = self._held + chunk
        # Most output ends with its line, and few values go on past one.
        unfinished = [] if is_last else self._multiline if data.endswith(b"\n") else self._needles
        hold_from = min((_partial_start(data, needle) for needle in unfinished), default=len(data))
        pieces, shown_to = [], self._held_masked
        for start, end in sorted(self._matches(data)):
            if start >= hold_from:
                break
            if start >= shown_to:
                pieces += [data[shown_to:start], MASK]
            shown_to = max(shown_to, end)
        pieces.append(data[shown_to:hold_from])
        self._held, self._held_masked = data[hold_from:], max(0, shown_to - hold_from)
        return b"".join(pieces)

    def _matches(self, data: bytes) -> Iterable[tuple[int, int]]:
        for needle in self._needles:
            start = data.find(needle)
            while start >= 0:
                yield start, start + len(needle)
                start = data.find(needle, start + 1)


def _long_fields(value: bytes) -> Iterable[bytes]:
    """Of `pt_key=AAJh…;pt_pin=ana`, `user#password` or JSON, without the names of the fields."""
    value = value.replace(b'": "', b"=").replace(b'":"', b"=").replace(b'":', b"=")
    for field in value.translate(bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))).split():
        name, _, content = field.partition(b"=")
        # Base64 ends in '=' too.
        if not content.strip(b"="):
            name, content = b"", field
        if len(content) >= (
            SHORTEST_MASKED_CREDENTIAL if names_a_credential(name) else SHORTEST_MASKED_FIELD
        ):
            yield content


def _partial_start(data: bytes, needle: bytes) -> int:
    """Where the longest unfinished `needle` at the end of `data` begins."""
    start = data.find(needle[0], max(0, len(data) - len(needle) + 1))
    while start >= 0 and not needle.startswith(data[start:]):
        start = data.find(needle[0], start + 1)
    return len(data) if start < 0 else start
