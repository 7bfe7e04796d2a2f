"""A whole QingLong panel: previewing its import, and carrying it out."""

import os
import shlex
from collections.abc import Callable, Iterator

from msgspec import Struct

from edgeconsole.authority.access import Caller
from edgeconsole.cron.zones import LOCAL, canonical_zone
from edgeconsole.importers import storing
from edgeconsole.importers.preview import Preview, Skipped
from edgeconsole.importers.qinglong.config import ConfigFile, has_code, read_config
from edgeconsole.importers.qinglong.jobs import PanelContext, convert_job, job_key
from edgeconsole.importers.qinglong.panel import FOLDER_VARIABLES, Panel, json_column, read_panel
from edgeconsole.importers.qinglong.scripts import copy_scripts
from edgeconsole.importers.qinglong.variables import BUNDLE, Variable, preview_variables
from edgeconsole.store.database import Store
from edgeconsole.tasks.secrets import refs, vault
from edgeconsole.text import visible

_DEFAULT_ZONE, _DEFAULT_ZONE_RULE = "Asia/Shanghai", "CST-8"
_INSTALLERS = {0: "npm", 1: "pip", 2: "the system's package manager"}


class Migration(Struct):
    path: str
    target: str
    preview: Preview
    variables: list[Variable]


class _SystemSettings(Struct):
    timezone: str | None = None


def preview_migration(
    path: str, data: str, project: str, zone: str | None, progress: Callable[[str], None]
) -> Migration:
    """Raises ValueError if `path` is no QingLong 2 data folder or backup."""
    target = os.path.join(data, "qinglong", project)
    for folder in ("scripts", "config", "db"):
        if f"{target}/".startswith(os.path.join(os.path.realpath(path), folder, "")):
            raise ValueError(
                f"the data folder is inside {path}, which must not change: choose another --data"
            )
    panel = read_panel(path, progress)
    config = read_config(panel.config_files.get("config.sh", ""))
    if not panel.config_files and os.path.isdir(os.path.join(target, "config")):
        raise ValueError(
            f"{path} holds no configuration, so the tasks of the last import would lose their hooks "
            "and time limits: tick it when you make the backup"
        )
    # The panel runs shell jobs in the shell that read config.sh, so they see what it does not export too.
    unexported = {name: value for name, value in config.settings.items() if name in panel.expanded}
    variables, unusable = preview_variables(panel.tables["Envs"], unexported | config.exported)
    values = {variable.name: variable.value for variable in variables if variable.bundle == BUNDLE}
    preview = Preview("qinglong", canonical_zone(zone) if zone else _zone_of(panel))

    given = {"PYTHONUNBUFFERED": "1"} | ({} if preview.zone == LOCAL else {"TZ": preview.zone})
    given |= _folder_variables(panel, os.path.join(target, "scripts"))
    environment = {name: value for name, value in given.items() if name not in values}
    bundle_ref = refs.spell(project, BUNDLE) if values else None
    shared = PanelContext(panel, target, config.settings, values, environment, bundle_ref)
    for row in panel.tables["Crontabs"]:
        try:
            preview.jobs.append(convert_job(row, shared))
        except ValueError as error:
            preview.passed_over.add(job_key(row))
            preview.skipped.append(Skipped(None, str(error), f"job {row.get('name') or row['id']}"))
    preview.skipped += unusable
    preview.skipped += [_skipped(item, reason) for item, reason in _left_behind(panel, config)]
    if not panel.scripts:
        preview.warnings.append(
            "the source holds no scripts: a backup has them only if they were ticked for it"
        )
    if not panel.config_files:
        preview.warnings.append(
            "the source holds no configuration, so config.sh's variables, time limit and the shared hooks "
            "are missing: a backup has it only if it was ticked"
        )
    return Migration(path, target, preview, variables)


def compare(migration: Migration, store: Store | None, project: str, progress: Callable[[str], None]) -> None:
    if store:
        _compare_variables(migration, store, project)
    storing.compare(migration.preview, store, project, progress)


def migrate(migration: Migration, store: Store, caller: Caller, progress: Callable[[str], None]) -> None:
    """Scripts go first, so that no stored task lacks them; secrets and tasks share one transaction."""
    for name, reason in copy_scripts(migration.path, migration.target, progress).items():
        migration.preview.skipped.append(_skipped(f"file {name}", reason))
    with store.write():
        _compare_variables(migration, store, caller.project)
        for variable in migration.variables:
            if variable.status == "new":
                for name, value in variable.parts.items():
                    vault.put(store, caller, name, value)
        storing.store_jobs(migration.preview, store, caller, progress)


def _folder_variables(panel: Panel, scripts: str) -> dict[str, str]:
    """If one of these were unset, it could turn `rm -r $dir_log/*` into `rm -r /*`."""
    folders = FOLDER_VARIABLES | {"dir_scripts": scripts}
    if "dir_scripts" in panel.expanded and shlex.quote(scripts) != scripts:
        raise ValueError(
            f"its jobs use $dir_scripts, and {scripts} needs quoting in a shell: choose another --data"
        )
    return {name: folder for name, folder in folders.items() if name in panel.expanded}


def _compare_variables(migration: Migration, store: Store, project: str) -> None:
    """A variable that has a secret here is left alone: a renewed or removed cookie must not come back."""
    stored: dict[tuple[str, ...], list[str]] = {}
    for secret in vault.page(store, project, "", -1):
        stored.setdefault(tuple(secret.name.split("/")[:2]), []).append(secret.name)
    for variable in migration.variables:
        if names := stored.get((variable.bundle, variable.name)):
            here = "&".join(vault.reveal(store, project, name) for name in names)
            variable.status = "unchanged" if here == variable.value else "kept"
        if variable.status == "kept":
            reason = "its secrets here differ, and were kept: change them with `edgeconsole secret set`"
            migration.preview.skipped.append(_skipped(f"variable {variable.name}", reason))


def _skipped(item: str, reason: str) -> Skipped:
    """Escaped, since a file's name need not be UTF-8."""
    return Skipped(None, visible(reason), visible(item))


def _zone_of(panel: Panel) -> str:
    name = _DEFAULT_ZONE
    for row in panel.tables["Auths"]:
        if row.get("type") == "systemConfig" and (settings := json_column(row, "info", _SystemSettings)):
            name = settings.timezone or name
    try:
        return canonical_zone(name)
    except ValueError as error:
        if name == _DEFAULT_ZONE:
            return _DEFAULT_ZONE_RULE
        raise ValueError(f"name the panel's zone with --tz: {error}") from None


def _left_behind(panel: Panel, config: ConfigFile) -> Iterator[tuple[str, str]]:
    # Never a subscription's address, which may hold a password.
    for row in panel.tables["Subscriptions"]:
        name = row.get("name") or row.get("alias") or row["id"]
        yield (
            f"subscription {name}",
            "its scripts are copied as they are now; a task that runs git can update them",
        )
    for row in panel.tables["Dependences"]:
        installer = _INSTALLERS.get(row.get("type", -1), "its package manager")
        yield f"dependency {row.get('name')}", f"install it with {installer} if a script needs it"
    for row in panel.tables["Apps"]:
        if row.get("name") != "system":
            yield (
                f"application {row.get('name')}",
                "QingLong 2's API is not served: see `edgeconsole token create`",
            )
    if any(row.get("type") == "notification" for row in panel.tables["Auths"]):
        yield "the panel's notification settings", "set alerts up with `edgeconsole notify add`"
    if config.unread_lines:
        lines = ", ".join(map(str, config.unread_lines))
        yield (
            f"config.sh, line {lines}",
            "only plain assignments are read: move the rest into the tasks that need it",
        )
    if has_code(panel.config_files.get("extra.sh", "")):
        yield (
            "config/extra.sh",
            "it ran when the panel started: add a task with --on boot if it is still needed",
        )
    for name in ("task_before.js", "task_before.py"):
        if has_code(panel.config_files.get(name, "")):
            yield f"config/{name}", "the panel loaded it into each script: import it in those that need it"
    for name, reason in panel.refused.items():
        yield f"file {name}", reason
