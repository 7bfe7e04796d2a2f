"""Which disk a folder is on, and telling a folder that is new from one whose disk is away."""

import os
import re
import shlex
from contextlib import suppress

from edgeconsole.errors import Unavailable
from edgeconsole.store import files

# The service notes here where its data's disk is mounted, since that may be in no table.
LAST_MOUNT = "/etc/edgeconsole.mount"
_FSTAB, _UCI_FSTAB, _MOUNTED = "/etc/fstab", "/etc/config/fstab", "/proc/self/mounts"
_FOR_DISKS = ("/mnt/", "/media/")


def require_disk(data: str) -> None:
    """An empty database on a mount point would look like lost data, and hide the real one."""
    if (reason := why_away(data)) is not None:
        message = f"the disk that holds {data} is away: {reason}"
        raise Unavailable("disk_away", message)


def why_away(data: str) -> str | None:
    data, mounted = os.path.realpath(data), _kinds_by_point(_MOUNTED)
    expected = {
        _FSTAB: list(_kinds_by_point(_FSTAB)),
        _UCI_FSTAB: re.findall(r"""^\s*option\s+target\s+['"]?([^'"\n]+)""", _text(_UCI_FSTAB), re.MULTILINE),
        LAST_MOUNT: _text(LAST_MOUNT).splitlines(),
    }
    for table, points in expected.items():
        for point in [os.path.realpath(point) for point in points if point.startswith("/")]:
            if point != "/" and _is_within(data, point) and point not in mounted:
                return f"nothing is mounted on {point}. Mount it or, if it is gone, take it out of {table}"
    # OpenWrt and desktops mount disks there without any table.
    is_for_a_disk = os.path.dirname(data).startswith(_FOR_DISKS)
    if is_for_a_disk and not os.path.exists(data) and mount_point_of(data) == "/":
        command = f"mkdir -p {shlex.quote(data)}"
        return f"nothing is mounted there. Mount it or, to use the system's own disk, run: {command}"
    return None


def remember_disk(data: str) -> None:
    point = mount_point_of(data)
    with suppress(OSError):
        if point == "/":
            files.remove(LAST_MOUNT)
        elif _text(LAST_MOUNT) != f"{point}\n":
            files.replace_file(LAST_MOUNT, os.fsencode(f"{point}\n"), mode=0o644)


def is_in_ram(path: str) -> bool:
    return _kinds_by_point(_MOUNTED).get(mount_point_of(path)) in ("tmpfs", "ramfs")


def mount_point_of(path: str) -> str:
    """From the kernel's table, so it follows no link, and does not hang on a dead mount."""
    above = (point for point in _kinds_by_point(_MOUNTED) if _is_within(path, point))
    return max(above, key=len, default="/")


def _is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def _kinds_by_point(table: str) -> dict[str, str]:
    rows = [line.split() for line in _text(table).splitlines() if not line.lstrip().startswith("#")]
    return {row[1].replace(r"\040", " "): "".join(row[2:3]) for row in rows if len(row) > 1}


def _text(path: str) -> str:
    try:
        return os.fsdecode(files.read_bytes(path))
    except OSError:
        return ""
