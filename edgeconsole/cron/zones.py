"""Time zones by IANA name, by POSIX TZ string, or as the system has it.

Routers often have no zone files, and `zoneinfo` is slow to import, so UTC and POSIX strings need neither.
"""

import os
from collections.abc import Iterator
from datetime import UTC, tzinfo
from functools import lru_cache

LOCAL = "local"
TZ_FILE = "/etc/TZ"
LOCALTIME_FILE = "/etc/localtime"
_AREAS = (
    "Africa",
    "America",
    "Antarctica",
    "Arctic",
    "Asia",
    "Atlantic",
    "Australia",
    "Europe",
    "Indian",
    "Pacific",
)


def canonical_zone(name: str) -> str:
    """The spelling of a zone to store. Raises ValueError unless this machine can load it."""
    name = name.strip()
    if name.lower() == LOCAL:
        return LOCAL
    if name.upper() == "UTC":
        return "UTC"
    installed = _installed_name(name)
    if installed is None:
        from edgeconsole.cron import posix

        posix.check_sign(name)
    _load(installed or name)
    return installed or name


def available() -> Iterator[str]:
    """UTC, then in no order the places that this machine has zone files for."""
    from zoneinfo import TZPATH

    yield "UTC"
    for area in _AREAS:
        for root in [root for root in TZPATH if os.path.isdir(os.path.join(root, area))][:1]:
            for folder, _, files in os.walk(os.path.join(root, area)):
                place = os.path.relpath(folder, root)
                yield from (f"{place}/{file}" for file in files)


def load_zone(name: str) -> tzinfo:
    """The rules of a zone. Raises ValueError for one that this machine does not know."""
    return _load(local_zone_name() if name == LOCAL else name)


def local_zone_name() -> str:
    """What `local` means now. Like libc, it settles for UTC when the system's setting is unusable."""
    name = os.environ.get("TZ")
    if name is None:
        name = _read(TZ_FILE).strip() or LOCALTIME_FILE
    name = name.removeprefix(":")
    for candidate in _names_of_file(name) if name.startswith("/") else (name,):
        try:
            zone = _load(candidate or "UTC")
        except ValueError:
            continue
        return "UTC" if zone is UTC else candidate
    return "UTC"


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.read().decode("latin-1")
    except OSError:
        return ""


def _names_of_file(path: str) -> tuple[str, ...]:
    """A zone file's name, if it links into the database, then the POSIX string that ends it."""
    rule = _read(path).removesuffix("\n").rpartition("\n")[2]
    if rule == "UTC0" or not os.path.islink(path):
        return (rule,)
    target = os.readlink(path)
    if "zoneinfo/" not in target:
        target = os.path.realpath(path)
    return target.rpartition("zoneinfo/")[2], rule


@lru_cache(maxsize=64)
def _load(name: str) -> tzinfo:
    if name in ("UTC", "UTC0"):
        return UTC
    from edgeconsole.cron import posix

    zone = posix.parse(name)
    if zone is not None:
        return zone
    installed = _installed_name(name)
    if installed is None:
        raise ValueError(
            f"time zone {name!r} is not known here: give a name such as Europe/Berlin (names need the "
            "zoneinfo package), a POSIX string such as CST-8 or CET-1CEST,M3.5.0,M10.5.0/3, UTC, or local"
        )
    from zoneinfo import ZoneInfo

    return ZoneInfo(installed)


def _installed_name(name: str) -> str | None:
    """Finds a zone file whatever the letter case, without listing the whole database."""
    from zoneinfo import TZPATH

    wanted = name.replace(" ", "_").lower().split("/")
    for root in TZPATH:
        found: list[str] = []
        for part in wanted:
            folder = os.path.join(root, *found)
            entries = os.listdir(folder) if os.path.isdir(folder) else []
            found.append(next((entry for entry in entries if entry.lower() == part), "?"))
        if _read(os.path.join(root, *found)).startswith("TZif"):
            return "/".join(found)
    return None
