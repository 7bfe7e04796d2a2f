"""Real small file systems, in a mount namespace that only a child of the test has."""

import ctypes
import errno
import functools
import itertools
import os
import shutil
import subprocess
import sys
import traceback
from contextlib import contextmanager

import pytest

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
BLOCK_BYTES, DISK_BYTES = 4096, 4 << 20


def in_own_mounts(test):
    """Run the test in a forked child, which takes its mounts with it when it ends."""

    @functools.wraps(test)
    def forked(**fixtures):
        reading, writing = os.pipe()
        if not (child := os.fork()):
            status = 1
            try:
                _leave_shared_mounts()
                test(**fixtures)
                status = 0
            except BaseException:
                os.write(writing, traceback.format_exc().encode())
            finally:
                sys.stdout.flush()
                os._exit(status)
        os.close(writing)
        with open(reading) as pipe:
            failure = pipe.read()
        if os.waitpid(child, 0)[1]:
            pytest.fail(failure, pytrace=False)

    return forked


def _leave_shared_mounts():
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS | (CLONE_NEWUSER if user else 0)):
        raise OSError(ctypes.get_errno(), "this trial needs root, or user namespaces")
    if user:
        for name, text in (("setgroups", "deny"), ("uid_map", f"0 {user} 1"), ("gid_map", f"0 {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    _mount("--make-rprivate", "/")


def _mount(*arguments):
    subprocess.run(["mount", *map(str, arguments)], check=True)


def fake_uptime(path, seconds):
    """From now on, /proc/uptime gives this here. A later call with the same file changes it."""
    is_mounted = path.exists()
    with open(path, "r+" if is_mounted else "w") as file:
        file.write(f"{seconds:010.2f} 0.00\n")
    if not is_mounted:
        _mount("--bind", path, "/proc/uptime")


class Disk:
    def __init__(self, path):
        self.path = path
        path.mkdir(exist_ok=True)
        _mount("-t", "tmpfs", "-o", f"size={DISK_BYTES},nr_inodes=200", "small", path)

    @contextmanager
    def harmed(self, harm, spare_blocks=0):
        """`harm` is read-only, full, or crammed: so full that not even an empty file fits, as on jffs2."""
        if harm == "read-only":
            _mount("-o", "remount,ro", self.path)
        else:
            self._fill(harm == "crammed", spare_blocks)
        try:
            yield
        finally:
            if harm == "read-only":
                _mount("-o", "remount,rw", self.path)
            else:
                shutil.rmtree(self.path / "ballast", ignore_errors=True)

    def _fill(self, to_the_last_name, spare_blocks):
        ballast = self.path / "ballast"
        ballast.mkdir()
        with open(ballast / "bulk", "wb", buffering=0) as bulk:
            # A short write, since a server may take or free a block at any moment.
            written = bulk.write(bytes(DISK_BYTES))
            bulk.truncate(max(0, written - spare_blocks * BLOCK_BYTES))
        try:
            for number in itertools.count() if to_the_last_name else ():
                (ballast / str(number)).touch()
        except OSError as error:
            assert error.errno == errno.ENOSPC
