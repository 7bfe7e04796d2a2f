"""Checksummed records in a file that is only appended to, and that a power cut may leave with a torn end."""

from __future__ import annotations

import marshal
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A length and a checksum.
_HEADER_BYTES = 8
# Every supported Python reads this one.
_MARSHAL_VERSION = 4


def encode(value: Any) -> bytes:
    return marshal.dumps(value, _MARSHAL_VERSION)


def pack(value: Any) -> bytes:
    body = encode(value)
    return len(body).to_bytes(4) + crc32(body).to_bytes(4) + body


def unpack(content: bytes) -> tuple[list[Any], int]:
    """The records up to the first damaged one, and how many bytes they take."""
    values, start = [], 0
    while (end := start + _HEADER_BYTES + int.from_bytes(content[start : start + 4])) <= len(content):
        body = content[start + _HEADER_BYTES : end]
        if not body or crc32(body).to_bytes(4) != content[start + 4 : start + _HEADER_BYTES]:
            break
        values.append(marshal.loads(body))
        start = end
    return values, start
