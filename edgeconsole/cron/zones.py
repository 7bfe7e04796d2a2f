"""Time zones by IANA name, by POSIX TZ string, or as the system has it.

Routers often have no zone files, and `zoneinfo` is slow to import, so UTC and fixed offsets need neither.
"""

import os
from datetime import UTC, timedelta, timezone, tzinfo
from functools import lru_cache

LOCAL = "local"
TZ_FILE = "/etc/TZ"
LOCALTIME_FILE = "/etc/localtime"

_ABBREVIATION = r"(?:[A-Za-z]{3,}|<[A-Za-z0-9+-]{3,}>)"
_OFFSET = r"([+-]?)([01]?[0-9]|2[0-3])(?::([0-5][0-9])(?::([0-5][0-9]))?)?"
_SWITCH = r",(?:M[0-9]+\.[1-5]\.[0-6]|J?[0-9]+)(?:/[+-]?[0-9:]+)?"
_POSIX = f"{_ABBREVIATION}{_OFFSET}(?P<summer>{_ABBREVIATION}(?:{_OFFSET})?{_SWITCH}{_SWITCH})?"


def canonical_zone(name: str) -> str:
    """The spelling of a zone to store. Raises ValueError unless this machine can load it."""
    name = name.strip()
    if name.lower() == LOCAL:
        return LOCAL
    if name.upper() == "UTC":
        return "UTC"
    if name[:3].upper() in ("UTC", "GMT") and name[3:4] in ("+", "-") and name[4:].strip("0:"):
        raise ValueError(
            f"time zone {name!r} is ambiguous, as POSIX counts offsets westwards: give a name such as "
            "Asia/Shanghai, or a POSIX string such as CST-8 (8 hours east of UTC)"
        )
    name = _installed_name(name) or name
    _load(name)
    return name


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
    zone = _from_posix(name)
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


def _from_posix(rule: str) -> tzinfo | None:
    import re

    match = re.fullmatch(_POSIX, rule) if len(rule) <= 128 else None
    if match is None:
        return None
    if not match["summer"]:
        hours, minutes, seconds = (int(part or 0) for part in match.group(2, 3, 4))
        offset = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        return timezone(offset if match[1] == "-" else -offset, rule[: match.start(1)].strip("<>"))

    from io import BytesIO
    from zoneinfo import ZoneInfo

    # RFC 8536: two blocks with no transitions and one dummy type, so that the footer rules all time.
    block = b"TZif2" + bytes(31) + b"\0\0\0\1" * 2 + bytes(7)
    try:
        return ZoneInfo.from_file(BytesIO(block * 2 + f"\n{rule}\n".encode()), key=rule)
    except ValueError:
        return None
