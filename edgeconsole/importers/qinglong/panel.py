"""Everything that an import needs to know about a QingLong panel."""

import os
import re
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import IO, Any

import msgspec

from edgeconsole.importers.qinglong.database import DATABASE, FILES, DatabaseCopy, Row
from edgeconsole.importers.qinglong.source import PanelFile, members, read_all
from edgeconsole.qinglong.lines import expanded_in
from edgeconsole.qinglong.project_files import MAX_SCRIPT_BYTES

_MAX_CONFIG_BYTES = 4 << 20
_CONFIG_FILE = re.compile(r"config/(config\.sh|extra\.sh|task_after\.sh|task_before\.(sh|js|py))")
_SCRIPT = re.compile(r"(?!.*/node_modules/).*\.(py|[cm]?js|ts|sh)")
# What the panel keeps in config/ for itself. It writes crontab.list and the env files from its database.
_OWN_CONFIG = re.compile(r"config/((bak|grpc)(/.*)?|crontab\.list|env\.(sh|js|py)|(auth|token)\.json)")


class SystemSettings(msgspec.Struct, rename="camel"):
    timezone: str | None = None
    lang: str | None = None
    cron_concurrency: int | str | None = None
    python_mirror: str | None = None
    node_mirror: str | None = None
    dependence_proxy: str | None = None


class Panel(msgspec.Struct):
    tables: dict[str, list[Row]] = {}
    # config.sh, extra.sh and the hooks, with Unix line endings.
    config_files: dict[str, str] = {}
    # All else that is copied, as ProjectFiles takes it. A folder's name ends in a slash.
    files: dict[str, Callable[[], bytes] | None] = {}
    refused: dict[str, str] = {}
    # The names that any shell script, hook or command expands.
    expanded: set[str] = set()

    def setting(self, kind: str, shape: Any) -> Any:
        rows = [row for row in self.tables["Auths"] if row.get("type") == kind]
        return json_column(rows[-1], "info", shape) if rows else None

    @property
    def system(self) -> SystemSettings:
        return self.setting("systemConfig", SystemSettings) or SystemSettings()


def read_panel(path: str, cleanup: ExitStack, progress: Callable[[str], None]) -> Panel:
    """Its files can be read until `cleanup` closes."""
    panel = Panel()
    old_format = False
    # An archive can be read only in order, so its scripts wait in a file that has no name.
    spool = None if os.path.isdir(path) else cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    aliases = {}
    with closing(DatabaseCopy()) as database:
        for count, member in enumerate(members(path), 1):
            progress(f"read {count:,} files")
            old_format |= member.name == "db/crontab.db"
            if fault := member.fault or link_fault(member.name, member.link):
                panel.refused[member.name] = fault
            elif member.open and member.name in FILES:
                database.add(member.name, read_all(member))
            elif member.open and _CONFIG_FILE.fullmatch(member.name):
                panel.config_files[os.path.basename(member.name)] = _config_text(member)
            elif member.link and _CONFIG_FILE.fullmatch(member.name):
                panel.refused[member.name] = (
                    "it is a link: put the file itself in its place, and import again"
                )
            elif not is_copied(member.name):
                continue
            elif member.link or member.twin:
                aliases[member.name] = member.twin or _target_of(member.name, member.link or "")
            elif member.open is None:
                panel.files[f"{member.name}/"] = None
            else:
                read = _reader(member, spool) if _SCRIPT.fullmatch(member.name) else None
                panel.files[member.name] = read
                if read and member.name.endswith(".sh"):
                    panel.expanded |= expanded_in(read().decode(errors="replace"))

        if DATABASE not in database.files:
            fix = (
                "upgrade QingLong to 2.11 or later first"
                if old_format
                else "give QingLong's data folder or data.tgz"
            )
            raise ValueError(f"{path} holds no {DATABASE}: {fix}")
        panel.tables = database.read_tables()
    for name, target in aliases.items():
        panel.files[name if target in panel.files else f"{name}/"] = panel.files.get(target)
    for row in panel.tables["Crontabs"]:
        panel.expanded |= expanded_in(
            f"{row.get('command')} {row.get('task_before')} {row.get('task_after')}"
        )
    for name in ("config.sh", "task_before.sh", "task_after.sh"):
        panel.expanded |= expanded_in(panel.config_files.get(name, ""))
    return panel


def is_copied(name: str) -> bool:
    """Whether it is copied as it is."""
    is_special = _OWN_CONFIG.fullmatch(name) or _CONFIG_FILE.fullmatch(name)
    return name.startswith(("scripts/", "deps/", "config/")) and not is_special


def link_fault(name: str, link: str | None) -> str | None:
    top = name.partition("/")[0]
    if link is None or _target_of(name, link).startswith(f"{top}/"):
        return None
    return f"it links to {link}, outside the {top} folder"


def json_column(row: Row, column: str, shape: Any) -> Any:
    """None for an empty or absent column; older databases lack several."""
    try:
        return msgspec.json.decode(str(row.get(column) or "null"), type=shape | None)
    except (msgspec.DecodeError, RecursionError):
        raise ValueError(f"its {column} column is damaged") from None


def text_column(row: Row, column: str) -> str:
    return str(row.get(column) or "").replace("\r\n", "\n").strip()


def _target_of(name: str, link: str) -> str:
    return os.path.normpath(os.path.join(os.path.dirname(name), link))


def _config_text(member: PanelFile) -> str:
    if member.size > _MAX_CONFIG_BYTES:
        raise ValueError(f"{member.name} is over {_MAX_CONFIG_BYTES >> 20} MiB, too large to import")
    return re.sub("\r\n?", "\n", b"".join(read_all(member)).decode("utf-8-sig", "surrogateescape"))


def _reader(member: PanelFile, spool: IO[bytes] | None) -> Callable[[], bytes]:
    def read() -> bytes:
        # Too large to be checked, which its length alone says.
        return bytes(MAX_SCRIPT_BYTES + 1) if member.size > MAX_SCRIPT_BYTES else b"".join(read_all(member))

    if spool is None or member.size > MAX_SCRIPT_BYTES:
        return read
    start = spool.tell()
    spool.write(read())
    spool.flush()
    return partial(os.pread, spool.fileno(), member.size, start)
