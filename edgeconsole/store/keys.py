"""Keys for each purpose, derived from the data folder's."""

from blake3 import blake3


def derive(master_key: bytes, purpose: str) -> bytes:
    return blake3(master_key, derive_key_context=f"edgeconsole {purpose}").digest()
