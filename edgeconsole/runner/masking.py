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
# Scripts take a credential apart and print its fields. How the names of the secret ones end:
_SECRET_ENDINGS = b"auth cookie key pass passwd password pwd secret sess session sid sign ticket token"
# These say whose account it is, which is what a log of an expired cookie is read for.
_IDENTITY_ENDINGS = b"account mail mobile name nick phone pin uid uin user user_id userid"
_SEPARATORS = b";&#@|,?\"'{}[]"
# The shortest field to mask: named as secret, mixing letters and digits, with no name, and any other.
_NAMED_BYTES, _MIXED_BYTES, _NAMELESS_BYTES, _OTHER_BYTES = 6, 8, 12, 16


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
            needles.update(_secret_fields(value.encode()))
        self._needles = [
            needle for needle in needles if len(needle) >= SHORTEST_MASKED and needle.lower() not in _SWITCHES
        ]
        self._with_blanks = [needle for needle in self._needles if len(needle.split()) > 1]
        self._held = b""
        self._held_masked = 0

    def feed(self, chunk: bytes, *, is_last: bool = False) -> bytes:
        """Give what can be shown so far. An ending that may be the start of a secret is held back."""
        if not self._needles:
            return chunk
        data = self._held + chunk
        unfinished = [] if is_last else self._possibly_unfinished(data)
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

    def _possibly_unfinished(self, data: bytes) -> list[bytes]:
        """Cookies make hundreds of needles with no blank, which can only have begun in the last word."""
        last_word = set(data[max(data.rfind(b" "), data.rfind(b"\n")) + 1 :])
        begun = [needle for needle in self._needles if needle[0] in last_word] if last_word else []
        return self._with_blanks + begun

    def _matches(self, data: bytes) -> Iterable[tuple[int, int]]:
        for needle in self._needles:
            start = data.find(needle)
            while start >= 0:
                yield start, start + len(needle)
                start = data.find(needle, start + 1)


def _secret_fields(value: bytes) -> Iterable[bytes]:
    """Of `pt_key=AAJh…;pt_pin=ana`, `user#password`, a URL or JSON, without the names of the fields."""
    value = value.replace(b'": "', b"=").replace(b'":"', b"=").replace(b'":', b"=")
    for field in _split(value, _SEPARATORS):
        name, _, content = field.partition(b"=")
        # Base64 ends in '=' too.
        if not content.strip(b"="):
            name, content = b"", field
        if name.lower().endswith(tuple(_SECRET_ENDINGS.split())):
            if len(content) >= _NAMED_BYTES:
                yield content
        elif not name.lower().endswith(tuple(_IDENTITY_ENDINGS.split())):
            if b"://" not in content and _looks_secret(content, _OTHER_BYTES if name else _NAMELESS_BYTES):
                yield content
            if b":" in content:
                yield from (piece for piece in _split(content, b":/") if _looks_secret(piece, _OTHER_BYTES))


def _split(text: bytes, separators: bytes) -> list[bytes]:
    return text.translate(bytes.maketrans(separators, b" " * len(separators))).split()


def _looks_secret(text: bytes, long_bytes: int) -> bool:
    is_host = b"." in text and text.islower() and text.partition(b":")[0].rpartition(b".")[2].isalpha()
    is_mixed = text.lower() != text.upper() and text.translate(None, b"0123456789") != text
    return not is_host and len(text) >= (_MIXED_BYTES if is_mixed else long_bytes)


def _partial_start(data: bytes, needle: bytes) -> int:
    """Where the longest unfinished `needle` at the end of `data` begins."""
    start = data.find(needle[0], max(0, len(data) - len(needle) + 1))
    while start >= 0 and not needle.startswith(data[start:]):
        start = data.find(needle[0], start + 1)
    return len(data) if start < 0 else start
