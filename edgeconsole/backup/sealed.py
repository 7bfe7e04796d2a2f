"""The envelope of a backup: a header, then frames that are compressed, encrypted and chained.

The frames are libsodium's secretstream, so one that is changed, moved, dropped or added is noticed.
"""

import os
import struct
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from blake3 import blake3
from nacl import bindings as sodium
from nacl.exceptions import CryptoError
from nacl.pwhash import argon2id

from edgeconsole.errors import BadInput, Refusal, Unauthenticated, Unavailable

MAGIC = b"edgeconsole backup\n"
VERSION = 1
# A router with 128 MB can spare this much for a moment. The passes make up for the small size.
MEMORY_BYTES = 32 << 20
PASSES = 8
MAX_FRAME_BYTES = 128 << 10

# Version, passes, memory, salt, passphrase check and the stream's nonce.
_HEADER = struct.Struct(">BBI16s16s24s")
_CHECKSUM_BYTES = 8
_LENGTH_BYTES = 4
_FINAL = sodium.crypto_secretstream_xchacha20poly1305_TAG_FINAL


def seal(file: BinaryIO, passphrase: str, frames: Iterable[bytes]) -> int:
    """Write a whole backup, and count its bytes."""
    salt = os.urandom(16)
    key, check = _derive(passphrase, salt, PASSES, MEMORY_BYTES)
    state = sodium.crypto_secretstream_xchacha20poly1305_state()
    nonce = sodium.crypto_secretstream_xchacha20poly1305_init_push(state, key)
    header = _HEADER.pack(VERSION, PASSES, MEMORY_BYTES, salt, check, nonce)

    def push(plain: bytes, tag: int = 0) -> int:
        sealed = sodium.crypto_secretstream_xchacha20poly1305_push(state, plain, tag=tag)
        return file.write(len(sealed).to_bytes(_LENGTH_BYTES) + sealed)

    size = file.write(MAGIC + header + _checksum(header))
    size += sum(push(zlib.compress(frame)) for frame in frames)
    return size + push(b"", _FINAL)


class Envelope:
    """An open backup file. Its header is checked first, so that nobody types a passphrase in vain."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self._name = file, name
        opening = file.read(len(MAGIC))
        if opening != MAGIC:
            if MAGIC.startswith(opening):
                raise self.refusal("is cut short; copy it again" if opening else "is empty")
            if opening.startswith(MAGIC[:-1]):
                raise self.refusal("had its line ends changed on the way; copy it again in binary mode")
            raise self.refusal("is not a file that `edgeconsole backup` made")
        header = self._read(_HEADER.size)
        if header[0] > VERSION:
            raise self.refusal("was made by a newer edgeconsole; upgrade this one")
        _, self._passes, self._memory, self._salt, self._check, self._nonce = _HEADER.unpack(header)
        is_affordable = 1 <= self._passes <= 4 * PASSES and 8192 <= self._memory <= 2 * MEMORY_BYTES
        if self._read(_CHECKSUM_BYTES) != _checksum(header) or not is_affordable:
            raise self._damaged()
        self._first_frame_at = file.tell()
        self._key = b""

    def unlock(self, passphrase: str) -> None:
        self._key, check = _derive(passphrase, self._salt, self._passes, self._memory)
        if check != self._check:
            raise Unauthenticated("wrong_passphrase", f"that is not the passphrase of {self._name}")

    def frames(self) -> Iterator[bytes]:
        """Each call starts from the first frame. The file is whole only if the iteration ends."""
        self._file.seek(self._first_frame_at)
        state = sodium.crypto_secretstream_xchacha20poly1305_state()
        sodium.crypto_secretstream_xchacha20poly1305_init_pull(state, self._nonce, self._key)
        while True:
            length = int.from_bytes(self._read(_LENGTH_BYTES))
            if length > MAX_FRAME_BYTES:
                raise self._damaged()
            try:
                packed, tag = sodium.crypto_secretstream_xchacha20poly1305_pull(state, self._read(length))
                if tag == _FINAL:
                    break
                frame = zlib.decompressobj().decompress(packed, MAX_FRAME_BYTES)
            except (CryptoError, zlib.error):
                raise self._damaged() from None
            yield frame
        if self._file.read(1):
            raise self._damaged()

    def refusal(self, problem: str) -> Refusal:
        return BadInput("backup_unusable", f"{self._name} {problem}")

    def _damaged(self) -> Refusal:
        return self.refusal(f"is damaged before byte {self._file.tell():,}; use another copy")

    def _read(self, size: int) -> bytes:
        content = self._file.read(size)
        if len(content) < size:
            raise self.refusal("is cut short; copy it again")
        return content


def _checksum(header: bytes) -> bytes:
    """Tells a damaged header from a wrong passphrase."""
    return blake3(header).digest(_CHECKSUM_BYTES)


def _derive(passphrase: str, salt: bytes, passes: int, memory_bytes: int) -> tuple[bytes, bytes]:
    """The key, and a value that shows whether the passphrase is right."""
    # Keyboards differ in whether they send an accented letter as one character or two.
    spelled = unicodedata.normalize("NFC", passphrase).encode()
    try:
        derived = argon2id.kdf(48, spelled, salt, opslimit=passes, memlimit=memory_bytes)
    except CryptoError:
        message = (
            f"a backup's key needs {memory_bytes >> 20} MiB of free memory; stop something and try again"
        )
        raise Unavailable("out_of_memory", message) from None
    return derived[:32], derived[32:]
