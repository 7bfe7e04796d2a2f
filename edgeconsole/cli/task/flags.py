"""The flags that `task add` and `task edit` share, and what each does to a task."""

import os
import shutil
from collections.abc import Iterator
from itertools import count
from typing import Any

import msgspec

from edgeconsole import validation
from edgeconsole.cli import phrases
from edgeconsole.cli.options import Args, Parser
from edgeconsole.cron import zones
from edgeconsole.errors import Invalid
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, labels
from edgeconsole.tasks.definitions.editing import Document
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import trigger_specs, triggers
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry
from edgeconsole.tasks.secrets import refs

ONE_COMMAND = "give one command: either -- FILE ARG... at the end, or --shell TEXT"


class _Flag(msgspec.Struct):
    name: str
    # What follows it. A switch has nothing.
    value: str
    help: str
    # The key of spec.config that it sets, if it sets one whole.
    key: str = ""
    # What its value must be, with an example.
    rule: str = ""
    repeats: bool = False

    @property
    def dest(self) -> str:
        return self.name.replace("-", "_")


_WHEN = (
    _Flag("cron", "EXPR", "run on this schedule", repeats=True),
    _Flag("tz", "ZONE", "the schedules' time zone (default: the system's)"),
    _Flag("catch-up", "", "run once after a missed time, not skip it"),
    _Flag(
        "jitter",
        "S",
        "start up to S seconds after each scheduled time",
        key="jitterMs",
        rule="0 to 86400 seconds, such as --jitter 300 or --jitter 5m",
    ),
    _Flag("on", "EVENT", "run on an event, such as boot, run.failed or your own", repeats=True),
    _Flag("after", "TASK", "run when that task succeeds", repeats=True),
)
_HOW = (
    _Flag("env", "VAR=VALUE", "set a variable", repeats=True),
    _Flag("secret", "VAR=NAME", "set a variable to a stored secret", repeats=True),
    _Flag(
        "bundle",
        "NAME",
        "set a variable for each secret named NAME/VAR",
        key="environmentBundleRef",
        rule="a folder of secrets, such as --bundle shop for shop/TOKEN",
    ),
    _Flag(
        "workdir",
        "DIR",
        "where it runs (default: the home folder)",
        key="workingDirectory",
        rule="a folder, such as --workdir /srv/backup",
    ),
    _Flag(
        "timeout",
        "S",
        "stop a run after S seconds (default: never)",
        key="timeoutMs",
        rule="0.001 to 31536000 seconds, such as --timeout 90 or --timeout 2h",
    ),
    _Flag(
        "group",
        "NAME",
        "share this group's limit on runs at once; see `edgeconsole group`",
        key="group",
        rule="1 to 128 letters, digits, '.', '_', ':' or '-', such as --group backups",
    ),
    _Flag("allow-overlap", "", "let runs of this task overlap", key="overlap"),
)
_FAILURE = (
    _Flag(
        "ok-exit",
        "CODES",
        "the exit codes that count as success, such as 0,2 (default: 0)",
        key="okExit",
        rule="exit codes of 0 to 255 with commas between them, such as --ok-exit 0,2",
        repeats=True,
    ),
    _Flag(
        "fail-on",
        "TEXT",
        "fail if the output holds this text",
        key="failOn",
        rule="up to 16 texts of 1 to 256 characters, such as --fail-on 'ERROR:'",
        repeats=True,
    ),
    _Flag(
        "retries",
        "N",
        "try a failed run again, up to N times (0-10)",
        key="retries",
        rule="0 to 10, such as --retries 3",
    ),
    _Flag(
        "alert-after",
        "N",
        "raise run.failed only at the Nth failure in a row (default: 1)",
        key="alertAfter",
        rule="1 to 1000, such as --alert-after 3",
    ),
)
_ABOUT = (
    _Flag("name", "TEXT", "the name that lists show (default: the id)"),
    _Flag("description", "TEXT", "a note for whoever edits it next"),
    _Flag("label", "KEY=VALUE", "a label to choose tasks by; KEY alone means KEY=true", repeats=True),
)
_GROUPS = {"when it runs": _WHEN, "how it runs": _HOW, "when it has failed": _FAILURE, "about it": _ABOUT}
_FLAGS = (*_WHEN, *_HOW, *_FAILURE, *_ABOUT)
# These set or remove one item, and leave the others.
_BY_KEY = ("env", "secret", "label")
_TRIGGER_FLAGS = {"expression": "--cron", "timezone": "--tz", "event": "--on", "taskId": "--after"}
_FIELD_NAMES = {
    "name": "--name",
    "description": "--description",
    "labels": "--label",
    "triggers": "--cron, --on and --after together",
    "spec": "the task",
    "spec.config": "the task",
    "spec.config.command.command": "--shell",
    "spec.config.command.file": "the program",
    "spec.config.command.args": "the list of arguments",
    "spec.config.environment": "--env and --secret together",
}


def register(parser: Parser, *, with_removals: bool) -> None:
    parser.set_defaults(argv=())
    parser.add_argument("--shell", metavar="TEXT", help="run TEXT with /bin/sh, instead of -- FILE ARG...")
    switch = parser.add_mutually_exclusive_group()
    switch.add_argument("--disabled", action="store_true", help="store it, but do not let it run yet")
    for title, flags in _GROUPS.items():
        group = parser.add_argument_group(title)
        for flag in flags:
            if not flag.value:
                group.add_argument(f"--{flag.name}", action="store_const", const=True, help=flag.help)
            elif flag.repeats:
                summary = f"{flag.help}; may be repeated"
                group.add_argument(f"--{flag.name}", action="append", metavar=flag.value, help=summary)
            else:
                group.add_argument(f"--{flag.name}", metavar=flag.value, help=flag.help)
    if with_removals:
        switch.add_argument("--enabled", action="store_true", help="let it run")
        group = parser.add_argument_group("removing a value, or going back to its default")
        for flag in _FLAGS:
            if flag.name in _BY_KEY:
                group.add_argument(f"--no-{flag.name}", action="append", metavar=flag.value.partition("=")[0])
            else:
                group.add_argument(f"--no-{flag.name}", action="store_true")


def are_given(args: Args) -> bool:
    return _changes_command(args) or args.disabled or args.enabled or any(_is_used(args, f) for f in _FLAGS)


def apply(args: Args, document: Document, store: Store, project: str) -> None:
    """Change `document` as the flags say, and leave the rest of it alone."""
    for flag in _FLAGS:
        if flag.name not in _BY_KEY and getattr(args, flag.dest) is not None and _removed(args, flag.dest):
            raise Invalid(f"--{flag.name}", f"and --no-{flag.name} contradict each other; give one")
    definition = document.definition
    _set_about(args, definition)
    if _changes_command(args) or any(_is_used(args, f) for f in _FLAGS if f.key or f in _HOW):
        if not commands.is_runnable(definition.kind, definition.spec.schema):
            raise Invalid("", f"{args.id} is no command; change it with `edgeconsole task edit {args.id}`")
        _set_command(args, definition.spec.config)
        _set_variables(args, definition.spec.config, project)
        _set_settings(args, definition.spec.config, project)
    document.triggers = _triggers(args, document.triggers or [], store, project)


def blame(invalid: Invalid, document: Document) -> Invalid:
    """The same problem, under the name of the flag that caused it."""
    field, _, rest = invalid.field.partition("[")
    index, _, last = rest.partition("]")
    if field == "triggers" and rest:
        name = _TRIGGER_FLAGS.get(last.rpartition(".")[2], invalid.field)
    elif field == "spec.config.environment" and rest:
        is_secret = document.definition.spec.config["environment"][int(index)]["kind"] == "secret"
        name = f"{'the variable name in ' if last == '.name' else ''}{'--secret' if is_secret else '--env'}"
    elif field == "spec.config.command.args" and rest:
        name = "each argument"
    elif field.startswith("labels."):
        name = "the value in --label"
    else:
        names = _FIELD_NAMES | {f"spec.config.{flag.key}": f"--{flag.name}" for flag in _FLAGS}
        name = names.get(field, invalid.field)
    return Invalid(name, invalid.problem)


def _changes_command(args: Args) -> bool:
    return bool(args.argv) or args.shell is not None


def _removed(args: Args, dest: str) -> Any:
    """What --no-… was given. `task add` has no such flags."""
    return getattr(args, f"no_{dest}", None)


def _is_used(args: Args, flag: _Flag) -> bool:
    return getattr(args, flag.dest) is not None or bool(_removed(args, flag.dest))


def _set_about(args: Args, definition: Definition) -> None:
    if args.name is not None or _removed(args, "name"):
        definition.name = args.id if args.name is None else args.name
    if args.description is not None or _removed(args, "description"):
        definition.description = args.description or ""
    if args.disabled or getattr(args, "enabled", False):
        definition.enabled = not args.disabled
    for word in _removed(args, "label") or ():
        if not (keys := labels.keys_named(definition.labels, word)):
            raise _lacking("--no-label", word, labels.names(definition.labels))
        definition.labels = {key: value for key, value in definition.labels.items() if key not in keys}
    for word in args.label or ():
        labels.add(definition.labels, word)


def _set_command(args: Args, config: dict[str, Any]) -> None:
    if args.argv and args.shell is not None:
        raise Invalid("", ONE_COMMAND)
    if args.shell == "":
        raise Invalid("--shell", "is empty; give it a command, such as --shell 'echo hello'")
    if args.argv:
        command = {"kind": "argv", "file": _program(args.argv[0]), "args": args.argv[1:]}
    elif args.shell is not None:
        command = {"kind": "shell", "command": args.shell}
    else:
        return
    before = config.get("command", {})
    # A script that needs bash still needs it.
    config["command"] = before | command if before.get("kind") == command["kind"] else command


def _program(word: str) -> str:
    """The file that the user's shell would run for `word`. A task names it in full."""
    found = word if "/" in word else shutil.which(word)
    if found is None:
        raise Invalid(repr(word), "is not a program on your PATH; give its full path, or use --shell TEXT")
    return found if found.startswith("/") else os.path.abspath(found)


def _set_variables(args: Args, config: dict[str, Any], project: str) -> None:
    variables = {variable["name"]: variable for variable in config.get("environment", [])}
    for dest in ("env", "secret"):
        for name in _removed(args, dest) or ():
            if variables.pop(name, None) is None:
                raise _lacking(f"--no-{dest}", name.partition("=")[0], list(variables))
    given = [{"name": name, "kind": "public", "value": value} for name, value in _pairs("--env", args.env)]
    for name, secret in _pairs("--secret", args.secret):
        refs.check_name("the name in --secret", secret)
        given.append({"name": name, "kind": "secret", "secretRef": refs.spell(project, secret)})
    names = [variable["name"] for variable in given]
    for name in names:
        if names.count(name) > 1:
            raise Invalid("--env or --secret", f"repeats {name}; give each variable once")
    config["environment"] = list((variables | dict(zip(names, given, strict=True))).values())


def _pairs(flag: str, words: list[str] | None) -> Iterator[tuple[str, str]]:
    for name, equals, value in (word.partition("=") for word in words or ()):
        if not equals:
            # The word is not repeated, as it may be a secret's value, given by mistake.
            form = "VALUE, such as --env MODE=fast" if flag == "--env" else "NAME, such as --secret KEY=ddns"
            raise Invalid(flag, f"must have the form VAR={form}")
        yield name, value


def _lacking(flag: str, name: str, present: list[str]) -> Invalid:
    advice = f"give just one of these names: {phrases.listed(present)}" if present else "the task has none"
    return Invalid(flag, f"cannot remove {name!r}; {advice}")


def _set_settings(args: Args, config: dict[str, Any], project: str) -> None:
    for flag in _FLAGS:
        if not flag.key or not _is_used(args, flag):
            continue
        if _removed(args, flag.dest):
            config.pop(flag.key, None)
            continue
        try:
            config[flag.key] = _setting(flag.name, getattr(args, flag.dest), project)
            commands.parse({"command": config["command"], flag.key: config[flag.key]})
        except (ValueError, Invalid):
            raise Invalid(f"--{flag.name}", f"must be {flag.rule}") from None


def _setting(name: str, given: Any, project: str) -> object:
    """The stored form of a flag's value."""
    match name:
        case "timeout" | "jitter":
            return phrases.parse_duration(given)
        case "retries" | "alert-after":
            return int(given)
        case "ok-exit":
            return sorted({int(code) for codes in given for code in codes.split(",")})
        case "fail-on":
            return list(dict.fromkeys(given))
        case "group":
            return validation.check_id("", given)
        case "workdir":
            return given and os.path.abspath(given)
        case "bundle":
            refs.check_name("", given)
            return refs.spell(project, given)
    return "allow"


def _triggers(args: Args, stored: list[TriggerEntry], store: Store, project: str) -> list[TriggerEntry]:
    def of_kind(schema: str) -> list[TriggerEntry]:
        return [entry for entry in stored if entry.spec.schema == schema]

    schedules = of_kind(trigger_specs.CRON_SCHEMA)
    wanted = {
        trigger_specs.CRON_SCHEMA: _schedules(args, [entry.spec for entry in schedules]),
        trigger_specs.EVENT_SCHEMA: _replacement(
            args, "on", list(map(trigger_specs.on_event, args.on or ()))
        ),
        trigger_specs.AFTER_SCHEMA: _replacement(
            args, "after", list(map(trigger_specs.after, args.after or ()))
        ),
    }
    candidates = (f"{args.id[:120]}:{number}" for number in count(1))
    free_ids = (found for found in candidates if triggers.owner_of(store, project, found) is None)
    entries = []
    for schema, specs in wanted.items():
        entries += of_kind(schema) if specs is None else _matched(of_kind(schema), specs, free_ids)
    return entries


def _replacement(args: Args, dest: str, specs: list[Spec]) -> list[Spec] | None:
    """None if the flags leave this kind of trigger alone."""
    is_used = specs or _removed(args, dest)
    return [spec for place, spec in enumerate(specs) if spec not in specs[:place]] if is_used else None


def _schedules(args: Args, stored: list[Spec]) -> list[Spec] | None:
    settings = {}
    if args.tz is not None or _removed(args, "tz"):
        settings["timezone"] = zones.LOCAL if args.tz is None else args.tz
    if args.catch_up or _removed(args, "catch_up"):
        settings["misfirePolicy"] = "fire_once" if args.catch_up else "skip"
    specs = [] if _removed(args, "cron") else stored
    if args.cron:
        # A schedule that stays keeps its zone and policy, and a new one gets those of the first.
        known = {spec.config["expression"]: spec for spec in stored}
        first = stored[0] if stored else trigger_specs.cron("")
        specs = [
            known.get(expression) or Spec(first.schema, first.config | {"expression": expression})
            for expression in dict.fromkeys(" ".join(text.split()) for text in args.cron)
        ]
    if not specs and (args.tz is not None or args.catch_up):
        raise Invalid("--catch-up" if args.catch_up else "--tz", "applies to a schedule; add --cron EXPR")
    return [Spec(spec.schema, spec.config | settings) for spec in specs]


def _matched(stored: list[TriggerEntry], specs: list[Spec], free_ids: Iterator[str]) -> list[TriggerEntry]:
    """An unchanged trigger stays as it is, and a changed one takes the id and switch of one that goes."""
    kept, spare, changed = [], [], list(specs)
    for entry in stored:
        if entry.spec in changed:
            changed.remove(entry.spec)
            kept.append(entry)
        else:
            spare.append(entry)
    for spec in changed:
        before = spare.pop(0) if spare else TriggerEntry(next(free_ids), spec, True)
        kept.append(TriggerEntry(before.trigger_id, spec, before.enabled))
    return kept
