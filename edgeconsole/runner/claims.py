"""The claims file. One small synced write, into room that the file already has, claims all that is due."""

from __future__ import annotations

import os
from contextlib import suppress

from edgeconsole.runner import frames
from edgeconsole.runner.records import Plain
from edgeconsole.store import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

# Claims take turns in two sectors, so a torn one leaves the one before it, and its runs had not started.
_SLOT_BYTES = 512


class Claim(Plain):
    number: int = 0
    # No due time up to here is started again.
    mark_ms: int = 0
    # Where the mark stood before the clock was last corrected backwards. It may turn out to have been right.
    earlier_marks_ms: Sequence[int] = ()
    # The boot whose `boot` event was raised.
    boot_id: str | None = None


def read(path: str) -> Claim | None:
    try:
        content = files.read_bytes(path)
    except OSError:
        return None
    rows = [row for start in (0, _SLOT_BYTES) for row in frames.unpack(content[start:][:_SLOT_BYTES])[0][:1]]
    return Claim(*max(rows)) if rows else None


def write(path: str, claim: Claim) -> bool:
    """Says whether the claim will outlast a power cut."""
    with suppress(OSError):
        number = claim.number + 1
        record = frames.pack([number, *claim.row()[1:]])
        try:
            descriptor = os.open(path, os.O_WRONLY)
        except FileNotFoundError:
            files.replace_file(path, record.ljust(_SLOT_BYTES, b"\0") * 2)
        else:
            with open(descriptor, "wb", buffering=0):
                if os.pwrite(descriptor, record, number % 2 * _SLOT_BYTES) < len(record):
                    return False
                os.fdatasync(descriptor)
        claim.number = number
        return True
    return False
