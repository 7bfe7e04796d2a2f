"""A folder of numbered backups, and the ordinary task that adds one to it each night."""

import os
import re
import time

import msgspec

from edgeconsole import clock
from edgeconsole.authority.access import Caller
from edgeconsole.backup import archive
from edgeconsole.errors import Conflict
from edgeconsole.runner.launch import LAUNCHER
from edgeconsole.scripts.folder import DATA_VARIABLE, data_variable
from edgeconsole.store import files
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import trigger_specs
from edgeconsole.tasks.secrets import refs, vault

TASK_ID = "nightly-backup"
SECRET_NAME = "nightly-backup-passphrase"
PASSPHRASE_VARIABLE = "EDGECONSOLE_BACKUP_PASSPHRASE"
_DEFAULT_KEEP = 7
_DEFAULT_SCHEDULE = "30 3 * * *"
_TIMEOUT_MS = 4 * 3600_000


class SetUp(msgspec.Struct):
    task: editing.Task
    keep: int
    is_new: bool
    has_new_passphrase: bool


def save_next(store: Store, folder: str, passphrase: str, keep: int) -> tuple[str, int]:
    """Add a backup, then delete this box's oldest beyond `keep`. Gives the new one's path and size."""
    prefix = f"edgeconsole-{archive.box_id(store)}-"
    # The number gives the order, since a router's date may be wrong.
    own_name = re.compile(rf"{prefix}([0-9]+)-[0-9-]+\.backup")
    earlier = sorted(
        (int(found[1]), found[0]) for found in map(own_name.fullmatch, os.listdir(folder)) if found
    )
    number = max((number for number, _ in earlier), default=0) + 1
    date = time.strftime("%Y-%m-%d", time.localtime(clock.now_ms() // 1000))
    path = os.path.join(folder, f"{prefix}{number:04}-{date}.backup")
    size = archive.save(store, path, passphrase)
    for _, name in earlier[::-1][keep - 1 :]:
        files.remove(os.path.join(folder, name))
    return path, size


def set_up(
    store: Store, caller: Caller, folder: str, passphrase: str, keep: int | None, schedule: str | None
) -> SetUp:
    """Add the task, or change it. What is not given stays as it is, and so do the owner's other edits."""
    with store.write():
        stored = editing.find(store, caller.project, TASK_ID)
        keep_before = _keep_of(stored) if stored else _DEFAULT_KEEP
        had_passphrase = vault.current_version(store, caller.project, SECRET_NAME) > 0
        differs = had_passphrase and vault.reveal(store, caller.project, SECRET_NAME) != passphrase
        if differs or not had_passphrase:
            vault.put(store, caller, SECRET_NAME, passphrase)

        definition = stored.definition if stored else _new_definition()
        config = definition.spec.config | {
            "command": {"kind": "argv", "file": LAUNCHER, "args": _arguments(folder, keep or keep_before)},
            "environment": _environment(definition, store.folder.data, caller.project),
        }
        definition = msgspec.structs.replace(definition, spec=Spec(commands.SCHEMA, config), enabled=True)
        # A box that is off at night takes its backup when it is next on.
        spec = trigger_specs.cron(schedule or _DEFAULT_SCHEDULE, misfire_policy="fire_once")
        triggers = (
            [trigger_specs.TriggerEntry(f"{TASK_ID}:1", spec, True)] if schedule or not stored else None
        )
        revision = stored.summary.revision if stored else None
        editing.save(store, caller, TASK_ID, editing.Document(definition, triggers), revision)
        return SetUp(editing.get(store, caller.project, TASK_ID), keep or keep_before, not stored, differs)


def _mount_point_of(folder: str) -> str:
    path = os.path.realpath(folder)
    while not os.path.ismount(path):
        path = os.path.dirname(path)
    return path


def _arguments(folder: str, keep: int) -> list[str]:
    arguments = ["backup", os.path.abspath(folder), "--keep", str(keep)]
    # With the disk away, its empty mount point would take the backups, on the box's own flash.
    mount_point = _mount_point_of(folder)
    return arguments if mount_point == "/" else [*arguments, "--require-mount", mount_point]


def _new_definition() -> Definition:
    spec = Spec(commands.SCHEMA, {"timeoutMs": _TIMEOUT_MS, "environment": []})
    return Definition(name="Nightly backup", kind="command", spec=spec, labels={}, enabled=True)


def _environment(definition: Definition, data: str, project: str) -> list[dict[str, str]]:
    ours = [
        data_variable(data),
        {"name": PASSPHRASE_VARIABLE, "kind": "secret", "secretRef": refs.spell(project, SECRET_NAME)},
    ]
    stored = definition.spec.config["environment"]
    return ours + [each for each in stored if each["name"] not in (DATA_VARIABLE, PASSPHRASE_VARIABLE)]


def _keep_of(task: editing.Task) -> int:
    config = commands.of_definition(task.definition)
    match config.argv if config else []:
        case [launcher, "backup", _, "--keep", keep, *_] if launcher == LAUNCHER and keep.isdecimal():
            return int(keep)
    message = f"task {TASK_ID} exists, and is not the one that --nightly makes; delete it, or use --project"
    raise Conflict(editing.CONFLICT, message)
