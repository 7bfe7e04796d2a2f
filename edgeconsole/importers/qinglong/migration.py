"""A whole QingLong panel: previewing its import, and carrying it out."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

from msgspec import Struct

from edgeconsole.authority.access import Caller
from edgeconsole.cron.zones import canonical_zone
from edgeconsole.errors import Invalid, Refusal
from edgeconsole.importers import storing
from edgeconsole.importers.preview import Preview, Skipped, spell_ranges
from edgeconsole.importers.qinglong import extras, subscriptions, variables
from edgeconsole.importers.qinglong.config import ConfigFile, read_config
from edgeconsole.importers.qinglong.extras import Extra
from edgeconsole.importers.qinglong.jobs import PanelContext, convert_job, job_key
from edgeconsole.importers.qinglong.panel import Panel, is_copied, read_panel
from edgeconsole.importers.qinglong.scripts import copy_files
from edgeconsole.importers.qinglong.source import members
from edgeconsole.qinglong import home as homes
from edgeconsole.qinglong import libraries
from edgeconsole.qinglong.lines import has_code
from edgeconsole.qinglong.needs import PANEL_PATH, Inspector
from edgeconsole.qinglong.project_files import ProjectFiles
from edgeconsole.scripts.folder import home_of
from edgeconsole.store.database import Store
from edgeconsole.text import visible

_DEFAULT_ZONE, _DEFAULT_ZONE_RULE = "Asia/Shanghai", "CST-8"
# The audit log's word for removing each kind of extra.
_REMOVALS = {"alert": "task.delete", "application": "app.revoke", "subscription": "subscription.remove"}
# Those that hold for every job. A job's own are among its notes.
_DIFFERENCES = (
    "a run fails if any script in it does, though `task a && task b` still goes on to b",
    "a run that falls due while the last one is going is skipped, unless the job allowed several instances",
    "logs are kept by edgeconsole, without the panel's start and end lines; $dir_log starts empty",
    "scripts get this box's Python, Node and programs, which may be older than the image's",
    "a library that is listed without a version is installed in its newest one, not the panel's",
    "a job's shell and other programs see the panel's variables too, and none gets $ID or $log_name",
)


class Migration(Struct):
    path: str
    home: str
    preview: Preview
    variables: list[variables.Variable]
    # config.sh and the hooks, as they are to be written.
    config_files: dict[str, bytes]
    libraries: libraries.Wanted
    extras: list[Extra]
    differences: list[str]


def preview_migration(
    path: str, data: str, project: str, zone: str | None, has_crond: bool, progress: Callable[[str], None]
) -> Migration:
    """Raises ValueError if `path` is no QingLong 2 data folder or backup."""
    home = home_of(data, project)
    homes.check_path(home)
    for folder in ("scripts", "config", "db", "deps"):
        if f"{home}/".startswith(os.path.join(os.path.realpath(path), folder, "")):
            raise ValueError(
                f"the data folder is inside {path}, which must not change: choose another --data"
            )
    with ExitStack() as cleanup:
        panel = read_panel(path, cleanup, progress)
        _check_fit(panel, path, home)
        preview = Preview("qinglong", canonical_zone(zone) if zone else _zone_of(panel), home=home)
        config = read_config(panel.config_files.get("config.sh", ""))
        found, unusable = variables.preview_variables(panel.tables["Envs"], config.variables(panel.expanded))
        accounts = {each.name: "&".join(each.values).count("&") + 1 for each in found if each.values}
        config_files = _config_files(panel, config, set(accounts))
        coming = panel.files | {name: partial(bytes, content) for name, content in config_files.items()}
        inspector = Inspector(ProjectFiles(home, coming), extras.system_packages(panel))
        troubles = {
            name: f"the variable {name}"
            for name in variables.names_in_use(panel.tables["Envs"]) - accounts.keys()
            if name
        }
        with_path = [
            each.name for each in found if any(re.search(r"(?<![\w.])/ql/", value) for value in each.values)
        ]
        troubles |= dict.fromkeys([] if inspector.is_linked_from_root() else with_path, PANEL_PATH)
        shared = PanelContext(
            inspector, project, preview.zone, has_crond, config.settings, accounts, troubles
        )
        _convert_jobs(panel, shared, preview, progress)

    preview.skipped += unusable
    wanted = extras.wanted_libraries(panel, path, home, preview)
    others = [
        *subscriptions.preview_subscriptions(panel, config.settings, preview.zone),
        *extras.applications(panel),
        *extras.notification(panel),
        *extras.concurrency(panel),
    ]
    preview.skipped += [each for each in others if isinstance(each, Skipped)]
    preview.skipped += _left_behind(panel)
    preview.warnings += _warnings(panel)
    carried = [each for each in others if isinstance(each, Extra)]
    differences = list(_differences(config, set(accounts)))
    differences += [f"the variable {name} names a path under /ql, which is not changed" for name in with_path]
    return Migration(path, home, preview, found, config_files, wanted, carried, differences)


def compare(migration: Migration, store: Store | None, project: str, progress: Callable[[str], None]) -> None:
    if store:
        subscriptions.leave_out_retired(migration.preview, store, project)
        _compare_all_but_jobs(migration, store, project)
    storing.compare(migration.preview, store, project, progress)


def migrate(migration: Migration, store: Store, caller: Caller, progress: Callable[[str], None]) -> None:
    """Files go first, so that no stored task lacks them. All that is stored shares one transaction."""
    preview = migration.preview
    homes.install(migration.home)
    retired = subscriptions.leave_out_retired(preview, store, caller.project)
    wanted = (
        member for member in members(migration.path) if is_copied(member.name) and member.name not in retired
    )
    for name, reason in copy_files(wanted, migration.config_files, migration.home, progress).items():
        preview.skipped.append(_skipped(f"file {name}", reason))
    libraries.save(migration.home, migration.libraries)
    with store.write():
        _compare_all_but_jobs(migration, store, caller.project)
        variables.store_all(migration.variables, store, caller)
        for extra in [each for each in migration.extras if each.status == "new"]:
            try:
                with store.write():
                    extra.store(store, caller)
            except (Invalid, Refusal) as refusal:
                migration.extras.remove(extra)
                preview.skipped.append(_skipped(f"{extra.kind} {extra.name}", str(refusal)))
        storing.store_jobs(preview, store, caller, progress)
        subscriptions.adopt_tasks(store, caller, preview)


def _check_fit(panel: Panel, path: str, home: str) -> None:
    had_config = any(os.path.exists(f"{home}/config/{name}") for name in ("config.sh", "task_before.sh"))
    if had_config and not panel.config_files:
        raise ValueError(
            f"{path} holds no configuration, so the tasks of the last import would lose their time limits: "
            "tick it when you make the backup"
        )
    # Unquoted, as scripts have them, `rm -r $dir_log/*` would then remove something else.
    used = sorted(name for name in panel.expanded if name.startswith(("dir_", "QL_DIR", "QL_DATA_DIR")))
    if used and shlex.quote(home) != home:
        raise ValueError(
            f"its jobs use ${used[0]}, and {home} needs quoting in a shell: choose another --data"
        )


def _config_files(panel: Panel, config: ConfigFile, secrets: set[str]) -> dict[str, bytes]:
    texts = {name: text for name, text in panel.config_files.items() if has_code(text)}
    if panel.config_files:
        texts["config.sh"] = config.without(secrets, secrets & variables.names_in_use(panel.tables["Envs"]))
    return {f"config/{name}": text.encode(errors="surrogateescape") for name, text in texts.items()}


def _convert_jobs(
    panel: Panel, shared: PanelContext, preview: Preview, progress: Callable[[str], None]
) -> None:
    rows = [row for row in panel.tables["Crontabs"] if subscriptions.row_of_job(row) is None]
    for count, row in enumerate(rows, 1):
        progress(f"read the scripts of {count:,} of {len(rows):,} jobs")
        try:
            preview.jobs.append(convert_job(row, shared))
        except ValueError as error:
            preview.passed_over.add(job_key(row))
            preview.skipped.append(_skipped(f"job {row.get('name') or row['id']}", str(error)))


def _compare_all_but_jobs(migration: Migration, store: Store, project: str) -> None:
    migration.preview.skipped += variables.compare(migration.variables, store, project)
    removed = {kind: storing.audited(store, project, action) for kind, action in _REMOVALS.items()}
    for extra in list(migration.extras):
        if extra.is_stored(store, project):
            extra.status = "kept"
        elif extra.name in removed.get(extra.kind, ()):
            migration.extras.remove(extra)
            migration.preview.skipped.append(_skipped(f"{extra.kind} {extra.name}", "it was removed here"))


def _skipped(item: str, reason: str) -> Skipped:
    """Escaped, since a file's name need not be UTF-8."""
    return Skipped(None, visible(reason), visible(item))


def _zone_of(panel: Panel) -> str:
    name = panel.system.timezone or _DEFAULT_ZONE
    try:
        return canonical_zone(name)
    except ValueError as error:
        if name == _DEFAULT_ZONE:
            return _DEFAULT_ZONE_RULE
        raise ValueError(f"name the panel's zone with --tz: {error}") from None


def _left_behind(panel: Panel) -> Iterator[Skipped]:
    if has_code(panel.config_files.get("extra.sh", "")):
        reason = (
            "it ran when the panel started; it is copied, so add a task with --on boot if it is still needed"
        )
        yield _skipped("config/extra.sh", reason)
    yield from (_skipped(f"file {name}", reason) for name, reason in panel.refused.items())


def _warnings(panel: Panel) -> Iterator[str]:
    if not any(name.startswith("scripts/") for name in panel.files):
        yield "the source holds no scripts: a backup has them only if they were ticked for it"
    if not panel.config_files:
        yield (
            "the source holds no configuration, so config.sh's variables, time limit and the shared hooks "
            "are missing: a backup has it only if it was ticked"
        )


def _differences(config: ConfigFile, secrets: set[str]) -> Iterator[str]:
    yield from _DIFFERENCES
    for name in sorted(secrets & {"PATH", "QL_DIR"}):
        yield f"the panel's variable {name} is stored, but jobs keep their own: set it in config/config.sh"
    if code := [each.line for each in config.statements if not each.name]:
        yield f"config.sh's code (line {spell_ranges(code)}) still runs, but its values are not secrets"
