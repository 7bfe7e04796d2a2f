"""Lays out the files of one kit."""

import functools
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path, PurePosixPath

from builder import PACKAGING, PROJECT, Files, archives, bytecode, luci, moved, notices, read_tree, wheels
from builder.targets import OPENWRT_PACKAGES, Target

# What only the console and the device routes use.
WEB_PATHS = (
    *("lib/bottle.pyc", "lib/waitress/", "lib/edgeconsole/web/", "lib/edgeconsole/static/"),
    "system/luci/",
)

# What a wake or the first screen loads stays in loose files, which cost the least time and memory to import.
# These hold the rest, by the beginnings of the paths. The server's is not compressed, as clients wait on it.
ROUTES_ZIP, COMMANDS_ZIP = "routes.zip", "commands.zip"
ZIPS = {
    ROUTES_ZIP: (
        *("orders/", "web/v1/", "web/open/", "tasks/batches.", "tasks/secrets/apps."),
        *(f"web/v3/{name}_routes." for name in ("alert", "batch", "history", "label", "script")),
    ),
    COMMANDS_ZIP: (
        *("cli/", "importers/", "alerts/", "backup/", "fleet/", "qinglong/", "scripts/"),
        *("__main__.", "device.", "interrupts.", "settings.", "health/doctor", "process/alone."),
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
    modules = {path: source for path, source in modules.items() if not path.startswith(RUNTIME)}
    for path in modules:
        if path.endswith("__init__.py"):
            modules[path] += _search_zips(path.removesuffix("__init__.py"))
    compiled = bytecode.compiled(moved(modules, into="edgeconsole/"), target.python)
    files = moved(compiled, out_of="edgeconsole/")
    files |= moved(read_tree(PROJECT / "edgeconsole" / RUNTIME), into=RUNTIME)
    for name, paths in ZIPS.items():
        members = {path: files.pop(path) for path in list(files) if path.startswith(paths)}
        files[name] = archives.zipped(members, compressed=name == COMMANDS_ZIP)
    for folder in ("sql", "static"):
        files |= moved(read_tree(PROJECT / folder), into=f"{folder}/")
    return moved(files, into="edgeconsole/")


def _search_zips(package: str) -> bytes:
    """Lines for a loose package, such as "web/", that add the zips with further modules of its own."""
    lines = [
        f"__path__.append((__path__[0] + '/').removesuffix('{package}') + '{name}/{package}')\n"
        for name, paths in ZIPS.items()
        if any(PurePosixPath(path).parent == PurePosixPath(package) for path in paths)
    ]
    return "".join(lines).encode()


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
