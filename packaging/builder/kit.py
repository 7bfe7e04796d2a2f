"""Lays out the files of one kit."""

import functools
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from builder import PACKAGING, PROJECT, Files, archives, bytecode, luci, moved, notices, read_tree, wheels
from builder.targets import OPENWRT_PACKAGES, Target

# What only the console and the device routes use.
WEB_PATHS = (
    *("lib/bottle.pyc", "lib/waitress/", "lib/edgeconsole/web/", "lib/edgeconsole/static/"),
    "system/luci/",
)

# What a wake or the first screen loads stays in loose files, which cost the least time and memory to import.
# The rest is compressed. Orders come first and apart, so that a device's poll reads only a short directory.
ZIPS = {
    "orders.zip": ("orders/",),
    "commands.zip": (
        *("cli/", "importers/", "alerts/", "backup/", "fleet/", "qinglong/", "scripts/"),
        *("__main__.pyc", "device.pyc", "interrupts.pyc", "settings.pyc"),
    ),
}
# Files for the scripts' own interpreters, which are written out as they are.
RUNTIME = "qinglong/runtime/"


def kit_files(version: str, target: Target) -> Files:
    libraries = wheels.libraries(target)
    third_party = {path: content for library in libraries for path, content in library.files.items()}
    files = read_tree(PACKAGING / "kit")
    files |= moved(bytecode.compiled(third_party, target.python) | _own_files(target), into="lib/")
    if target.libc == "glibc":
        # OpenWrt's shell has no programmable completion.
        files |= moved(_completion_scripts(), into="system/debian/usr/share/")
    else:
        files |= moved(luci.files(), into="system/luci/")
    files["KIT"] = _facts(version, target)
    files["LICENSES.txt"] = notices.licences(libraries)
    files["sbom.cdx.json"] = notices.sbom(version, target, libraries)
    files["WEB_FILES"] = "".join(f"{path}\n" for path in sorted(files) if path.startswith(WEB_PATHS)).encode()
    files["MANIFEST"] = archives.digest_list(files)
    return files


def _own_files(target: Target) -> Files:
    modules = read_tree(PROJECT / "edgeconsole", "*.py")
    source = {f"edgeconsole/{path}": text for path, text in modules.items() if not path.startswith(RUNTIME)}
    for name in ZIPS:
        source["edgeconsole/__init__.py"] += f"__path__.append(__path__[0] + '/{name}')\n".encode()
    files = moved(bytecode.compiled(source, target.python), out_of="edgeconsole/")
    files |= moved(read_tree(PROJECT / "edgeconsole" / RUNTIME), into=RUNTIME)
    for name, paths in ZIPS.items():
        files[name] = archives.zipped(
            {path: files.pop(path) for path in list(files) if path.startswith(paths)}
        )
    for folder in ("sql", "static"):
        files |= moved(read_tree(PROJECT / folder), into=f"{folder}/")
    return moved(files, into="edgeconsole/")


@functools.cache
def _completion_scripts() -> Files:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "tools.completion", folder], cwd=PROJECT, check=True)
        return read_tree(Path(folder))


def _facts(version: str, target: Target) -> bytes:
    """Shell variables, for the launcher and the installer."""
    facts = {
        "KIT_VERSION": version,
        "KIT_ARCHITECTURE": target.architecture,
        "KIT_MACHINE": target.machine,
        "KIT_LIBC": target.libc,
        "KIT_PYTHON": target.python,
        "KIT_NEEDS": " ".join(f"{package}:{module}" for package, module in OPENWRT_PACKAGES.items()),
    }
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in facts.items()).encode()
