"""Random identifiers and secrets, and the unpadded base64url that carries them."""

import os


def new_uuid() -> str:
    """A version 4 UUID. Every reply needs one, and uuid.uuid4 takes three times as long."""
    return uuid_from(os.urandom(16).hex())


def uuid_from(digits: str) -> str:
    """A version 4 UUID from 32 or more hex digits that are as good as random."""
    variant = "89ab"[int(digits[16], 16) & 3]
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:32]}"


def new_secret() -> str:
    return to_base64url(os.urandom(32))


def to_base64url(data: bytes) -> str:
    # Not at the top, as the runner needs none of it.
    import base64

    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def from_base64url(text: str) -> bytes:
    """Raises ValueError unless `text` is the one canonical spelling of its bytes."""
    import base64

    data = base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))
    if to_base64url(data) != text:
        raise ValueError("not unpadded base64url")
    return data
