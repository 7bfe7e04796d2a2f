"""Checking an installed kit against its manifest, and that a firmware upgrade would keep the data."""

import glob
import hashlib
import os
import stat
from itertools import chain

from edgeconsole.health.doctor import Finding, Findings, some_of, unless_found
from edgeconsole.resources import LIBRARY
from edgeconsole.store import files
from edgeconsole.store.folder import Folder

_KIT = os.path.dirname(LIBRARY)
_UNLISTED = {"MANIFEST", "HEADLESS"}
_HOME = "/usr/lib/edgeconsole"


def kit() -> list[Finding]:
    # A kit's launcher cannot start without this file.
    if not os.path.isfile(os.path.join(_KIT, "KIT")):
        return []
    findings = chain(_differences(), _unfinished_install())
    return unless_found(findings, "kit", f"the files in {_KIT} match the manifest")


def firmware_upgrade(folder: Folder) -> list[Finding]:
    """Only on OpenWrt, and for data on the firmware's own flash."""
    if not (os.path.exists("/etc/openwrt_release") and os.path.exists(folder.data)):
        return []
    if os.stat(folder.data).st_dev != os.stat("/").st_dev:
        return []
    lists = [*glob.glob("/lib/upgrade/keep.d/*"), *glob.glob("/etc/sysupgrade.conf")]
    kept = [path for name in lists for line in _lines(name) if line[:1] == "/" for path in glob.glob(line)]
    if any(os.path.join(folder.data, "").startswith(os.path.join(path, "")) for path in kept):
        return [Finding("firmware", "ok", "an upgrade keeps the data")]
    advice = f"run: echo {folder.data}/ >>/etc/sysupgrade.conf"
    return [Finding("firmware", "warning", f"an upgrade would delete the data; {advice}")]


def _differences() -> Findings:
    found = {
        os.path.relpath(os.path.join(parent, name), _KIT): os.lstat(os.path.join(parent, name))
        for parent, folders, names in os.walk(_KIT)
        for name in (".", *folders, *names)
    }
    present = {path for path, facts in found.items() if not stat.S_ISDIR(facts.st_mode)}
    if "MANIFEST" not in present:
        yield _fault("missing", ["MANIFEST"])
        return
    listed = {line[66:]: line[:64] for line in _lines(os.path.join(_KIT, "MANIFEST"))}
    left_out = _lines(os.path.join(_KIT, "WEB_FILES")) if {"HEADLESS", "WEB_FILES"} <= present else []
    changed = {
        path
        for path in present & listed.keys()
        if not stat.S_ISREG(found[path].st_mode) or _digest(path) != listed[path]
    }
    for problem, paths in {
        "missing": listed.keys() - present - set(left_out),
        "changed": changed,
        "not in the manifest": present - listed.keys() - _UNLISTED,
        "writable by others": {path for path, facts in found.items() if _is_open(facts)},
    }.items():
        if paths:
            yield _fault(problem, sorted(paths))


def _unfinished_install() -> Findings:
    if os.path.realpath(f"{_HOME}/current") != _KIT:
        return
    if left := sorted({*glob.glob(f"{_HOME}/[0-9]*"), *glob.glob(f"{_HOME}/installing")} - {_KIT}):
        message = f"an install is under way, or was cut short and left {some_of(left)}"
        yield Finding("kit", "warning", f"{message}; restarting the service clears up after it")


def _is_open(facts: os.stat_result) -> bool:
    is_shared = not stat.S_ISLNK(facts.st_mode) and bool(facts.st_mode & 0o022)
    return is_shared or facts.st_uid not in (0, os.geteuid())


def _fault(problem: str, paths: list[str]) -> Finding:
    return Finding("kit", "fault", f"{problem}: {some_of(paths)}; install the kit again")


def _digest(path: str) -> str:
    with open(os.path.join(_KIT, path), "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _lines(path: str) -> list[str]:
    return [line.strip() for line in os.fsdecode(files.read_bytes(path)).splitlines()]
