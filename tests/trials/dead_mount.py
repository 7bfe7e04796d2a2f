"""A mount that never answers, as when a file server has gone. Use it under `in_own_mounts`."""

import ctypes
import os
from contextlib import contextmanager


@contextmanager
def dead_mount(path):
    """FUSE with no daemon. Whatever waits on it gets an error when the block ends."""
    path.mkdir(exist_ok=True)
    device = os.open("/dev/fuse", os.O_RDWR)
    try:
        options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
        if ctypes.CDLL(None, use_errno=True).mount(b"dead", bytes(path), b"fuse", 0, options):
            raise OSError(ctypes.get_errno(), "this test needs to mount FUSE")
        yield
    finally:
        os.close(device)
