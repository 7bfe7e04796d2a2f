"""A task as the JSON that people read and write: in `task show`, `task edit`, `export` and `apply`."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from edgeconsole import validation
from edgeconsole.errors import Invalid
from edgeconsole.tasks.definitions import commands
from edgeconsole.tasks.definitions.editing import Document
from edgeconsole.tasks.definitions.revisions import Definition, Kind, Version
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from edgeconsole.tasks.secrets import refs


class Parsed(msgspec.Struct):
    task_id: str
    document: Document
    # The version that it was read at, if it says.
    version: Version | None


class _Trigger(validation.Request):
    trigger_id: validation.Id
    spec: Spec
    enabled: bool = True


class _Task(validation.Request):
    task_id: validation.Id
    spec: Spec
    revision: validation.Version = 0
    amendment: validation.Count = 0
    name: str = ""
    description: str = ""
    kind: Kind = "command"
    enabled: bool = True
    labels: dict[str, str] = {}
    triggers: list[_Trigger] = []


class _SecretName(validation.Request):
    """Stands for a reference, whose stored spelling is unreadable and tied to one project."""

    name: str
    version: validation.Version = 0


def to_json(task_id: str, document: Document, version: Version | None = None) -> dict[str, Any]:
    definition = document.definition
    spec = _in_order(definition.spec)
    for field, holder, key in _references(definition.kind, Spec(**spec)):
        ref = refs.parse(field, holder[key])
        holder[key] = _SecretName(ref.name, ref.version)
    written: dict[str, Any] = {"taskId": task_id}
    if version:
        written["revision"] = version.revision
        if version.amendment:
            written["amendment"] = version.amendment
    written["name"] = definition.name
    if definition.description:
        written["description"] = definition.description
    return written | {
        "kind": definition.kind,
        "enabled": definition.enabled,
        "labels": dict(sorted(definition.labels.items())),
        "triggers": [
            {"triggerId": entry.trigger_id, "enabled": entry.enabled, "spec": _in_order(entry.spec)}
            for entry in document.triggers or ()
        ],
        "spec": spec,
    }


def from_json(found: Any, project: str) -> Parsed:
    """A task that `parse` found, with only its shape checked."""
    task = validation.convert(unpacked(found), _Task)
    for field, holder, key in _references(task.kind, task.spec):
        holder[key] = _stored_reference(field, holder[key], project)
    definition = validation.extend(task, Definition, name=task.name or task.task_id)
    entries = [validation.extend(trigger, TriggerEntry) for trigger in task.triggers]
    version = Version(task.revision, task.amendment) if task.revision else None
    return Parsed(task.task_id, Document(definition, entries), version)


def parse(content: bytes) -> Any:
    """The standard parser, since it knows lines and columns, byte order marks and repeated keys.

    Each task stays packed as JSON until it is `unpacked`, since objects take several times the memory.
    """
    if not content or content.isspace():
        raise Invalid("", "it is empty")
    try:
        return json.loads(content, object_pairs_hook=_object, parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        raise Invalid("", f"line {error.lineno}, column {error.colno} is not JSON: {error.msg}") from None
    except UnicodeError:
        raise Invalid("", "it is not UTF-8 text; save it as that") from None
    except (RecursionError, ValueError):
        raise Invalid("", "it is nested too deeply, or holds a number that is too long") from None


def unpacked(value: Any) -> Any:
    return validation.parse_json(bytes(value)) if isinstance(value, msgspec.Raw) else value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any] | msgspec.Raw:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Invalid("", f"the key {key[:128]!r} stands twice in one object; keep one")
        found[key] = value
    return msgspec.Raw(msgspec.json.encode(found)) if "taskId" in found else found


def _refuse_constant(word: str) -> None:
    raise Invalid("", f"{word} is not JSON")


def _in_order(spec: Spec) -> dict[str, Any]:
    """A copy with its keys sorted, however they were typed."""
    return {"schema": spec.schema, "config": msgspec.to_builtins(spec.config, order="sorted")}


def _stored_reference(field: str, written: object, project: str) -> str:
    """Besides {"name": ...}, a file may hold a bare name, or a reference as the API spells it."""
    if isinstance(written, str) and refs.is_spelled(written):
        return written
    secret = validation.convert(
        {"name": written} if isinstance(written, str) else written, _SecretName, at=field
    )
    refs.check_name(field, secret.name)
    return refs.spell(project, secret.name, secret.version)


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
