"""Keeping out of memory the modules that our libraries load if they can, and that we never use."""

import sys

# Without OpenSSL (4 MiB), hashlib falls back on Python's own SHA-256, as it does on OpenWrt.
_UNUSED = ("_hashlib", "ssl", "typing_extensions", "_bz2", "_lzma", "ujson", "_uuid")


def refuse_unused_modules() -> None:
    """For the server and the quick commands. Importing one then fails at once, and is done without."""
    for name in _UNUSED:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
