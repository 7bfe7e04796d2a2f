"""The private folder through which LuCI's web server reaches ours: a socket, and a link to the page."""

import errno
import os
import socket
import stat
from binascii import crc32

from edgeconsole.resources import STATIC
from edgeconsole.store import files


def open_door(folder: str) -> socket.socket:
    """Whoever can connect is believed about the LuCI user, so only our own account may."""
    files.make_private_folder(folder)
    path = os.path.join(folder, "socket")
    _remove_stale_socket(path)
    _link_page(os.path.join(folder, "page"))
    listener = socket.create_server(path, family=socket.AF_UNIX)
    os.chmod(path, 0o600)
    return listener


def page_name(socket_path: str) -> str:
    return os.listdir(os.path.join(os.path.dirname(socket_path), "page"))[0]


def _remove_stale_socket(path: str) -> None:
    if os.path.lexists(path) and stat.S_ISSOCK(os.lstat(path).st_mode):
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(path) != errno.ECONNREFUSED:
                raise OSError(errno.EADDRINUSE, "another server is using it")
        os.unlink(path)


def _link_page(folder: str) -> None:
    """uhttpd lets browsers keep a file as long as they like, so the link is named after the content."""
    checksum = 0
    for name in sorted(os.listdir(STATIC)):
        checksum = crc32(files.read_bytes(os.path.join(STATIC, name)), checksum)
    os.makedirs(folder, exist_ok=True)
    for name in os.listdir(folder):
        if os.path.islink(link := os.path.join(folder, name)):
            os.unlink(link)
    os.symlink(STATIC, os.path.join(folder, f"{checksum:08x}"))
