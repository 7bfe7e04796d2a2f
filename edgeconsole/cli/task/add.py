"""`edgeconsole task add`: turning flags into a task, with errors that name the flag."""

import os
import shutil
from itertools import count

from edgeconsole import validation
from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args
from edgeconsole.cli.task import change
from edgeconsole.cron import zones
from edgeconsole.errors import Invalid
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import trigger_specs, triggers
from edgeconsole.tasks.secrets import refs

_FLAGS = {
    "name": "--name",
    "triggers": "--cron and --on together",
    "spec": "the task",
    "spec.config": "the task",
    "spec.config.command.command": "--shell",
    "spec.config.command.file": "the program",
    "spec.config.command.args": "the list of arguments",
    "spec.config.environment": "--env and --secret together",
    "spec.config.environmentBundleRef": "--bundle",
    "spec.config.workingDirectory": "--workdir",
    "spec.config.retries": "--retries",
}


def add(args: Args) -> None:
    owner = options.owner(args)
    config = _config(args, owner.project)
    definition = Definition(
        name=args.id if args.name is None else args.name,
        kind="command",
        spec=Spec(commands.SCHEMA, config),
        labels={},
        enabled=not args.disabled,
    )
    specs = _trigger_specs(args)
    store = options.open_store(args)
    draft = editing.Document(definition, _entries(store, owner.project, args.id, specs))
    try:
        editing.save(store, owner, args.id, draft, None)
    except Invalid as invalid:
        raise Invalid(_flag_of(invalid.field, args), invalid.problem) from None
    change.report(store, owner.project, args.id, f"Added {args.id}")
    if args.argv and not shutil.which(program := _program(args.argv[0])):
        problem = "is not an executable file" if os.path.exists(program) else "does not exist"
        output.hint(f"{program} {problem}; runs will fail until that changes.")
    if args.workdir and not os.path.isdir(args.workdir):
        output.hint(f"{args.workdir} is not a folder; runs will fail until that changes.")


def _config(args: Args, project: str) -> dict[str, object]:
    if bool(args.argv) == (args.shell is not None):
        raise Invalid("", "give one command: either -- FILE ARG... at the end, or --shell TEXT")
    for name in ("shell", "bundle", "workdir"):
        if getattr(args, name) == "":
            raise Invalid(f"--{name}", "is empty; give it a value")
    if args.timeout is not None and not 0.001 <= args.timeout <= 31_536_000:
        raise Invalid("--timeout", "must be 0.001 to 31536000 seconds")
    if args.retries is not None and not 0 <= args.retries <= 10:
        raise Invalid("--retries", "must be 0 to 10")
    public = [{"name": name, "kind": "public", "value": value} for name, value in _pairs("--env", args.env)]
    hidden = [
        {"name": name, "kind": "secret", "secretRef": _ref("--secret", project, secret)}
        for name, secret in _pairs("--secret", args.secret)
    ]
    config = {
        "command": {"kind": "argv", "file": _program(args.argv[0]), "args": args.argv[1:]}
        if args.argv
        else {"kind": "shell", "command": args.shell},
        "environment": public + hidden,
        "environmentBundleRef": None if args.bundle is None else _ref("--bundle", project, args.bundle),
        "workingDirectory": args.workdir and os.path.abspath(args.workdir),
        "timeoutMs": args.timeout and round(args.timeout * 1000),
        "retries": args.retries,
        "overlap": "allow" if args.allow_overlap else None,
    }
    return {key: value for key, value in config.items() if value is not None}


def _program(word: str) -> str:
    """The file that the user's shell would run for `word`. A task names it in full."""
    found = word if "/" in word else shutil.which(word)
    if found is None:
        raise Invalid(repr(word), "is not a program on your PATH; give its full path, or use --shell TEXT")
    return found if found.startswith("/") else os.path.abspath(found)


def _ref(flag: str, project: str, name: str) -> str:
    validation.check_text(f"the name in {flag}", name, 128, allowed_controls="")
    return refs.spell(project, name)


def _pairs(flag: str, words: list[str]) -> list[tuple[str, str]]:
    if any("=" not in word for word in words):
        # The word is not repeated, as it may be a secret's value, given by mistake.
        raise Invalid(flag, f"must have the form VAR={'VALUE' if flag == '--env' else 'NAME'}")
    return [(name, value) for name, _, value in (word.partition("=") for word in words)]


def _trigger_specs(args: Args) -> list[Spec]:
    if not args.cron and (args.tz is not None or args.catch_up):
        raise Invalid("--catch-up" if args.catch_up else "--tz", "applies to a schedule; add --cron EXPR")
    zone = zones.LOCAL if args.tz is None else args.tz
    policy = "fire_once" if args.catch_up else "skip"
    wanted = [trigger_specs.cron(expression, zone, policy) for expression in args.cron]
    try:
        return list(map(trigger_specs.normalize, [*wanted, *map(trigger_specs.on_event, args.on)]))
    except Invalid as invalid:
        flag = {"expression": "--cron", "timezone": "--tz", "event": "--on"}[invalid.field.split(".")[-1]]
        raise Invalid(flag, invalid.problem) from None


def _entries(store: Store, project: str, task_id: str, specs: list[Spec]) -> list[trigger_specs.TriggerEntry]:
    candidates = (f"{task_id[:120]}:{number}" for number in count(1))
    free = (found for found in candidates if triggers.owner_of(store, project, found) is None)
    return [trigger_specs.TriggerEntry(next(free), spec, True) for spec in specs]


def _flag_of(field: str, args: Args) -> str:
    name, _, rest = field.partition("[")
    if name == "spec.config.environment" and rest:
        flag = "--env" if int(rest.partition("]")[0]) < len(args.env) else "--secret"
        return f"the variable name in {flag}" if rest.endswith(".name") else flag
    return "each argument" if rest and name.endswith(".args") else _FLAGS.get(field, field)
