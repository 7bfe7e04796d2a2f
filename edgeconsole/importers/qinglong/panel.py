"""Everything that an import needs to know about a QingLong panel."""

import os
import re
from collections.abc import Callable
from contextlib import closing
from typing import Any

import msgspec

from edgeconsole.importers.qinglong.database import DATABASE, FILES, DatabaseCopy, Row
from edgeconsole.importers.qinglong.source import PanelFile, members, read_all

_MAX_CONFIG_BYTES = 4 << 20
_CONFIG_FILE = re.compile(r"config/(config\.sh|extra\.sh|task_after\.sh|task_before\.(sh|js|py))")
_SCRIPT = re.compile(r"scripts/(?!(.*/)?node_modules/).*\.(py|js|mjs|ts|sh)")
# What the panel keeps in config/ for itself. It writes crontab.list and the env files from its database.
_OWN_CONFIG = re.compile(r"config/((bak|grpc)(/.*)?|crontab\.list|env\.(sh|js|py)|(auth|token)\.json)")
# The panel gives these to every job.
FOLDER_VARIABLES = {
    "QL_DIR": "/ql",
    "QL_DATA_DIR": "/ql/data",
    "dir_root": "/ql",
    "dir_tmp": "/ql/.tmp",
    "dir_dep": "/ql/data/deps",
    "dir_list_tmp": "/ql/data/log/.tmp",
    "dir_update_log": "/ql/data/log/update",
    "dir_preload": "/ql/shell/preload",
    **{f"dir_{name}": f"/ql/{name}" for name in ("data", "sample", "shell", "static")},
    **{f"dir_{name}": f"/ql/data/{name}" for name in ("config", "db", "log", "raw", "repo", "scripts")},
}
PANEL_FOLDER = "the panel's /ql folder, which it names"
_PANEL_ONLY = {b"QLAPI": "QLAPI, which only the panel provides", b"/ql/": PANEL_FOLDER}


class Panel(msgspec.Struct):
    tables: dict[str, list[Row]] = {}
    config_files: dict[str, str] = {}
    # Each name under scripts/, with what the script there needs that only the panel has.
    scripts: dict[str, list[str]] = {}
    refused: dict[str, str] = {}
    # The names that any shell script, hook or command expands.
    expanded: set[str] = set()

    @property
    def hook_text(self) -> str:
        return "\n".join(self.config_files.get(name, "") for name in ("task_before.sh", "task_after.sh"))


def read_panel(path: str, progress: Callable[[str], None]) -> Panel:
    panel = Panel()
    old_format = False
    with closing(DatabaseCopy()) as database:
        for count, member in enumerate(members(path), 1):
            progress(f"read {count:,} files")
            old_format |= member.name == "db/crontab.db"
            if fault := member.fault or link_fault(member.name, member.link):
                panel.refused[member.name] = fault
            elif member.open and member.name in FILES:
                database.add(member.name, read_all(member))
            elif member.open and _CONFIG_FILE.fullmatch(member.name):
                if member.size > _MAX_CONFIG_BYTES:
                    raise ValueError(
                        f"{member.name} is over {_MAX_CONFIG_BYTES >> 20} MiB, too large to import"
                    )
                text = b"".join(read_all(member)).decode("utf-8-sig", "replace")
                panel.config_files[os.path.basename(member.name)] = text.replace("\r\n", "\n")
            elif member.open and member.name.startswith("config/"):
                if not _OWN_CONFIG.fullmatch(member.name):
                    panel.refused[member.name] = "only scripts/ is copied: copy it too if a script reads it"
            elif member.name.startswith("scripts/"):
                needs = _needs_of(member, panel) if member.open and _SCRIPT.fullmatch(member.name) else ()
                name = member.name.removeprefix("scripts/")
                twin = (member.twin or "").removeprefix("scripts/")
                panel.scripts[name] = panel.scripts.get(twin) or sorted(needs)
                # An archive need not list its folders.
                while (name := os.path.dirname(name)) and name not in panel.scripts:
                    panel.scripts[name] = []

        if DATABASE not in database.files:
            fix = (
                "upgrade QingLong to 2.11 or later first"
                if old_format
                else "give QingLong's data folder or data.tgz"
            )
            raise ValueError(f"{path} holds no {DATABASE}: {fix}")
        panel.tables = database.read_tables()
    for row in panel.tables["Crontabs"]:
        panel.expanded |= expanded_in(
            f"{row.get('command')} {row.get('task_before')} {row.get('task_after')}"
        )
    panel.expanded |= expanded_in(panel.hook_text)
    return panel


def expanded_in(shell: str) -> set[str]:
    return set(re.findall(r"\$\{?(\w+)", re.sub(r"(?m)^[ \t]*#.*", "", shell), re.ASCII))


def leads_to_panel(names: set[str]) -> bool:
    """Whether any names a folder that stays under /ql. Only the scripts are copied."""
    return any(name in FOLDER_VARIABLES and name != "dir_scripts" for name in names)


def link_fault(name: str, link: str | None) -> str | None:
    if link is None or os.path.normpath(os.path.join(os.path.dirname(name), link)).startswith("scripts/"):
        return None
    return f"it links to {link}, outside the scripts folder"


def json_column(row: Row, column: str, shape: Any) -> Any:
    """None for an empty or absent column; older databases lack several."""
    try:
        return msgspec.json.decode(str(row.get(column) or "null"), type=shape | None)
    except (msgspec.DecodeError, RecursionError):
        raise ValueError(f"its {column} column is damaged") from None


def _needs_of(script: PanelFile, panel: Panel) -> set[str]:
    needs = set()
    for chunk in read_all(script):
        needs |= {need for sign, need in _PANEL_ONLY.items() if sign in chunk}
        if script.name.endswith(".sh"):
            names = expanded_in(chunk.decode(errors="replace"))
            panel.expanded |= names
            if leads_to_panel(names):
                needs.add(PANEL_FOLDER)
    return needs
