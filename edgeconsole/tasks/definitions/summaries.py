"""Tasks and changes to them in words: what an owner reads before saying yes."""

from collections.abc import Callable
from typing import Any

import msgspec

from edgeconsole.tasks.definitions import commands
from edgeconsole.tasks.definitions.editing import Document, Task
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.schedules import trigger_specs
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from edgeconsole.tasks.secrets import refs

# Each halving of a changed stretch reads all of it. What is left after the last shows as replaced whole.
_MAX_SPLITS = 7
_SETTINGS: dict[str, Callable[[Any], str]] = {
    "alertAfter": lambda count: f"alert: at failure {count} in a row",
    "failOn": lambda texts: f"fails if it prints: {' or '.join(map(_quote, texts)) or 'nothing'}",
    "group": lambda name: f"group: {_quote(name)}",
    "jitterMs": lambda ms: f"jitter: up to {ms / 1000:.12g} s after each scheduled time",
    "okExit": lambda codes: f"exit codes that count as success: {', '.join(map(str, codes))}",
    "timeoutMs": lambda ms: f"timeout: {ms / 1000:.12g} s",
}


def describe(definition: Definition, triggers: list[TriggerEntry]) -> list[str]:
    """Every stored value, a line each, with the command last: nothing can scroll it out of sight."""
    lines = [f"name: {_quote(definition.name)}"]
    if definition.description:
        lines.append(f"description: {_quote(definition.description)}")
    lines += [f"label {key}: {_quote(value)}" for key, value in sorted(definition.labels.items())]
    lines.append(f"enabled: {'yes' if definition.enabled else 'no'}")
    lines += [describe_trigger(entry) for entry in triggers] or [
        "trigger: none, so it runs only when started"
    ]
    if commands.is_runnable(definition.kind, definition.spec.schema):
        return lines + _command(definition.spec.config)
    return [*lines, f"kind: {definition.kind} (listed, but never run)", f"spec: {_quote(definition.spec)}"]


def describe_trigger(entry: TriggerEntry) -> str:
    state = "" if entry.enabled else " [disabled]"
    own_keys = {key: value for key, value in entry.spec.config.items() if key.startswith("x-")}
    return f"trigger {entry.trigger_id}: {trigger_specs.describe(entry.spec)}{state}{_rest(own_keys)}"


def of_save(task_id: str, stored: Task | None, checked: Document) -> list[str]:
    """What an owner approves when a task is created or replaced."""
    lines = difference(_lines(stored.document if stored else None), _lines(checked))
    return [f"{'change' if stored else 'create'} task {task_id}", *lines]


def changes(before: Document | None, after: Document | None) -> list[str]:
    """Only the lines that go and come."""
    return [line for line in difference(_lines(before), _lines(after)) if not line.startswith(" ")]


def difference(before: list[str], after: list[str], splits: int = _MAX_SPLITS) -> list[str]:
    """All of `after`, with what it removes from and adds to `before` marked."""
    start = _common_start(before, after)
    end = _common_start(before[start:][::-1], after[start:][::-1])
    old, new = before[start : len(before) - end], after[start : len(after) - end]
    changed = _changed_stretch(old, new, splits)
    return _marked(" ", after[:start]) + changed + _marked(" ", after[len(after) - end :])


def _changed_stretch(old: list[str], new: list[str], splits: int) -> list[str]:
    in_new = set(new)
    shared = [place for place, line in enumerate(old) if line in in_new] if splits else []
    if not shared:
        return _marked("-", old) + _marked("+", new)
    # Split at the middle line that both have. difflib would hold up the server on a long script.
    old_place = shared[len(shared) // 2]
    new_place = _nearest(new, old[old_place], old_place * len(new) // len(old))
    return [
        *difference(old[:old_place], new[:new_place], splits - 1),
        *difference(old[old_place:], new[new_place:], splits - 1),
    ]


def _nearest(lines: list[str], line: str, place: int) -> int:
    later, earlier = lines[place:], lines[place::-1]
    found = [place + later.index(line)] if line in later else []
    found += [place - earlier.index(line)] if line in earlier else []
    return min(found, key=lambda each: abs(each - place))


def _common_start(one: list[str], other: list[str]) -> int:
    differing = (place for place, (line, twin) in enumerate(zip(one, other, strict=False)) if line != twin)
    return next(differing, min(len(one), len(other)))


def _marked(mark: str, lines: list[str]) -> list[str]:
    return [f"{mark} {line}" for line in lines]


def _lines(document: Document | None) -> list[str]:
    return describe(document.definition, document.triggers or []) if document else []


def _command(config: dict[str, Any]) -> list[str]:
    rest = dict(config)
    command, environment = dict(rest.pop("command")), rest.pop("environment", [])
    bundle = rest.pop("environmentBundleRef", None)
    lines = [
        _SETTINGS[key](value) if key in _SETTINGS else f"{key}: {_quote(value)}"
        for key, value in sorted(rest.items())
    ]
    if bundle:
        lines.append(f"variables: all secrets of bundle {_quote(refs.parse('', bundle).name)}")
    for variable in map(dict, environment):
        name = variable.pop("name")
        if variable.pop("kind") == "public":
            value = _quote(variable.pop("value"))
        else:
            ref = refs.parse("", variable.pop("secretRef"))
            value = f"secret {_quote(ref.name)}, version {ref.version or 'latest'}"
        lines.append(f"variable {name}: {value}{_rest(variable)}")
    if command.pop("kind") == "argv":
        words = " ".join(map(_word, [command.pop("file"), *command.pop("args")]))
        return [*lines, f"command: {words}{_rest(command)}"]
    script, shell = command.pop("command").split("\n"), command.pop("shell", "/bin/sh")
    size = f", {len(script)} lines" if len(script) > 1 else ""
    return [*lines, f"shell ({shell}{size}):{_rest(command)}", *(f"  | {line}" for line in script)]


def _word(word: str) -> str:
    """No shell reads it, so what looks like a quote or a comment must not seem to take in the next word."""
    is_plain = word and word.isprintable() and not any(character in word for character in " \"'#\\")
    return word if is_plain else _quote(word)


def _rest(keys: dict[str, Any]) -> str:
    return f" with {_quote(keys)}" if keys else ""


def _quote(value: object) -> str:
    return msgspec.json.encode(value).decode()
