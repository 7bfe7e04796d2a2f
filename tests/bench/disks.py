"""Folders on the kinds of disk that a router has."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

_SECTOR_BYTES = 512


def in_memory():
    """Use it in a `with`."""
    return tempfile.TemporaryDirectory(prefix="edgeconsole-bench-", dir="/dev/shm")


@contextmanager
def ext4(folder):
    """Mount a new ext4 with its journal, and give a function that counts the bytes written to its device."""
    folder.mkdir(mode=0o700)
    image = folder.with_suffix(".img")
    # Lazily, the kernel would write the empty tables while we count.
    options = ["-b", "4096", "-I", "256", "-E", "lazy_itable_init=0,lazy_journal_init=0"]
    subprocess.run(["mkfs.ext4", "-q", *options, image, "64M"], check=True, capture_output=True)
    subprocess.run(["mount", "-o", "loop,noatime", image, folder], check=True)
    try:
        device = folder.stat().st_dev
        counters = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat")

        def written_bytes():
            # Within a minute, the kernel would have written all that is dirty.
            subprocess.run(["sync", "--file-system", folder], check=True)
            return int(counters.read_text().split()[6]) * _SECTOR_BYTES

        (folder / "lost+found").rmdir()
        folder.chmod(0o700)
        yield written_bytes
    finally:
        subprocess.run(["umount", folder], check=True)
