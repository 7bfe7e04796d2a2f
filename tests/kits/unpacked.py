"""Running a kit where it was unpacked, on the Python that it is for."""

import subprocess
import sys
from pathlib import Path

from tests.kits.artifacts import PACKAGING, tool
from tests.kits.openwrt_python import declared_part
from tests.support.box import Box

TARGETS = [
    f"{architecture}-{libc}-py{python}"
    for architecture in ("amd64", "arm64")
    for libc in ("glibc", "musl")
    for python in ("3.11", "3.13")
]


def python_for(target):
    if target == "amd64-glibc-py3.11":
        return Path("/usr/bin/python3.11")
    if target == "amd64-glibc-py3.13":
        ask = "from builder.bytecode import interpreter; print(interpreter('3.13'), end='')"
        return Path(subprocess.check_output([sys.executable, "-c", ask], cwd=PACKAGING, text=True))
    return declared_part(target) if target.startswith("amd64") else tool(target)


def box_of(kit, target, root):
    box = Box(root, [kit / "bin/edgeconsole"])
    box.env["PATH"] = f"{python_for(target).parent}:/usr/bin:/bin"
    return box
