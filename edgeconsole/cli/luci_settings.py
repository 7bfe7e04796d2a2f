"""Trying the LuCI form's settings before they are saved: the service would not start on bad ones."""

import os

from edgeconsole import settings
from edgeconsole.errors import BadInput
from edgeconsole.process import listeners
from edgeconsole.store import files, mounts, server_note
from edgeconsole.store.folder import Folder


def check(options: dict[str, str], current: Folder) -> None:
    """`options` are UCI's, with a list's items joined by spaces. Nothing is made or changed."""
    chosen = settings.resolve({}, {each.variable: options.get(each.name, "") for each in settings.SETTINGS})
    note = server_note.read(current)
    our_ports = {address.rpartition(":")[2] for address in (note.listen if note else [])}
    console = (chosen.listen or [settings.DEFAULT_LISTEN]) if chosen.console else []
    _check_addresses(console + chosen.device_listen, our_ports)

    if chosen.metrics_file.endswith("/") or os.path.isdir(chosen.metrics_file):
        raise _refused(f"{chosen.metrics_file} is a folder; name a file, such as /var/prometheus/edge.prom")
    data = options.get("data", "")
    for path in map(os.path.realpath, filter(None, (data, chosen.runtime))):
        if os.path.exists(path) and not (os.path.isdir(path) and set(os.listdir(path)) <= {"lost+found"}):
            files.require_private_folder(path)
    if data and os.path.realpath(data) != current.data and mounts.is_in_ram(os.path.realpath(data)):
        raise _refused(
            f"{data} is in RAM, so every task would be lost at a reboot; choose the flash or a disk"
        )


def _check_addresses(addresses: list[str], our_ports: set[str]) -> None:
    if len(set(addresses)) < len(addresses):
        raise _refused("an address is given twice; give each its own port")
    for address in addresses:
        host, _, port = address.rpartition(":")
        # The running server holds its ports until it is restarted.
        for listener in listeners.bind(f"{host}:0" if port in our_ports else address):
            listener.close()


def _refused(message: str) -> BadInput:
    return BadInput("invalid_setting", message)
