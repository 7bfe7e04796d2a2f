"""The file that `export` writes and `apply` reads. It names no box, project, revision or time."""

import json
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from edgeconsole import validation
from edgeconsole.errors import Invalid
from edgeconsole.tasks.definitions import commands, editing
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from edgeconsole.tasks.secrets import refs

SCHEMA = "edgeconsole/fleet@v1"
MAX_BYTES = 16 << 20


class _File(validation.Request):
    schema: Literal["edgeconsole/fleet@v1"]
    tasks: list[Any]


class _Trigger(validation.Request):
    trigger_id: validation.Id
    spec: Spec
    enabled: bool = True


class _Task(validation.Request):
    task_id: validation.Id
    spec: Spec
    name: str = ""
    description: str = ""
    kind: Literal["command", "script", "workflow", "agent", "tool"] = "command"
    enabled: bool = True
    labels: dict[str, str] = {}
    triggers: list[_Trigger] = []


class _SecretName(validation.Request):
    """Stands for a reference, whose own spelling is unreadable and tied to one project."""

    name: str
    version: validation.Version = 0


def read(content: bytes, project: str) -> Iterator[tuple[str, editing.Document]]:
    """Each task's id and draft, with only its shape checked. A bad task is refused when its turn comes."""
    return _drafts(validation.convert(_unpacked(_parse(content)), _File).tasks, project)


def about(subject: str, error: Exception) -> Invalid:
    return Invalid("", f"{subject}: {error}")


def written(task: editing.Task) -> dict[str, Any]:
    definition = task.definition
    spec = _spelled(definition.spec)
    for _, holder, key in _references(definition.kind, Spec(**spec)):
        ref = refs.parse(key, holder[key])
        holder[key] = _SecretName(ref.name, ref.version)
    return {
        "taskId": task.summary.task_id,
        "name": definition.name,
        **({"description": definition.description} if definition.description else {}),
        "kind": definition.kind,
        "enabled": definition.enabled,
        "labels": dict(sorted(definition.labels.items())),
        "triggers": [
            {"triggerId": entry.trigger_id, "enabled": entry.enabled, "spec": _spelled(entry.spec)}
            for entry in task.triggers
        ],
        "spec": spec,
    }


def _spelled(spec: Spec) -> dict[str, Any]:
    """A copy with its keys in order, however they were typed."""
    return {"schema": spec.schema, "config": msgspec.to_builtins(spec.config, order="sorted")}


def _drafts(tasks: list[Any], project: str) -> Iterator[tuple[str, editing.Document]]:
    seen = set()
    for index, found in enumerate(map(_unpacked, tasks)):
        task_id = found.get("taskId") if isinstance(found, dict) else None
        try:
            task = validation.convert(found, _Task)
            if task.task_id in seen:
                raise Invalid("taskId", "is repeated; give each task once")
            seen.add(task.task_id)
            yield task.task_id, _draft(task, project)
        except Invalid as invalid:
            is_named = isinstance(task_id, str) and validation.is_id(task_id)
            raise about(f"task {task_id}" if is_named else f"tasks[{index}]", invalid) from None


def _draft(task: _Task, project: str) -> editing.Document:
    for field, holder, key in _references(task.kind, task.spec):
        if not isinstance(holder[key], str):
            secret = validation.convert(holder[key], _SecretName, at=field)
            holder[key] = refs.spell(project, secret.name, secret.version)
    definition = validation.extend(task, Definition, name=task.name or task.task_id)
    return editing.Document(
        definition, [validation.extend(trigger, TriggerEntry) for trigger in task.triggers]
    )


def _references(kind: str, spec: Spec) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Each reference to a secret: its path, the object that holds it, and its key there."""
    if not commands.is_runnable(kind, spec.schema):
        return
    if "environmentBundleRef" in spec.config:
        yield "spec.config.environmentBundleRef", spec.config, "environmentBundleRef"
    environment = spec.config.get("environment")
    for index, variable in enumerate(environment if isinstance(environment, list) else ()):
        if isinstance(variable, dict) and variable.get("kind") == "secret" and "secretRef" in variable:
            yield f"spec.config.environment[{index}].secretRef", variable, "secretRef"


def _parse(content: bytes) -> Any:
    """The standard parser, since it knows lines and columns, byte order marks and repeated keys."""
    if len(content) > MAX_BYTES:
        raise Invalid("", f"it is larger than {MAX_BYTES >> 20} MiB; split it, or use more projects")
    if not content.strip():
        raise Invalid("", "it is empty; `edgeconsole export` writes what is expected")
    try:
        return json.loads(content, object_pairs_hook=_object, parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        raise Invalid("", f"line {error.lineno}, column {error.colno} is not JSON: {error.msg}") from None
    except UnicodeError:
        raise Invalid("", "it is not UTF-8 text; save it as that") from None
    except (RecursionError, ValueError):
        raise Invalid("", "it is nested too deeply, or holds a number that is too long") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any] | msgspec.Raw:
    """A task is packed as JSON again until its turn, since objects take several times the memory."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Invalid("", f"the key {key[:128]!r} stands twice in one object; keep one")
        found[key] = value
    return msgspec.Raw(msgspec.json.encode(found)) if "taskId" in found else found


def _unpacked(value: Any) -> Any:
    return validation.parse_json(bytes(value)) if isinstance(value, msgspec.Raw) else value


def _refuse_constant(word: str) -> None:
    raise Invalid("", f"{word} is not JSON")
