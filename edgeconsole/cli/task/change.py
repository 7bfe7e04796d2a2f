"""`edgeconsole task enable`, `disable`, `delete` and `rollback`, and saying what happens next."""

from edgeconsole.cli import options, output, pause, phrases
from edgeconsole.cli.options import Args, Parser
from edgeconsole.cli.task import selection
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog, commands, editing
from edgeconsole.tasks.runs import history
from edgeconsole.tasks.schedules import trigger_specs, triggers

_PAUSE_ADVICE = "For a break, `edgeconsole pause` and `resume` leave each task's own switch as it is."


def register_enable(parser: Parser) -> None:
    selection.add_arguments(parser, with_all=True)
    options.runs(parser, _enable)


def register_disable(parser: Parser) -> None:
    parser.epilog = f"Alerts and heartbeats are disabled only by their ids.\n{_PAUSE_ADVICE}"
    selection.add_arguments(parser, with_all=True)
    options.runs(parser, _disable)


def register_delete(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the task's id")
    options.runs(parser, _delete)


def register_rollback(parser: Parser) -> None:
    from edgeconsole.cli.task.history import version

    parser.add_argument("id", metavar="ID", help="the task's id")
    parser.add_argument(
        "revision", nargs="?", type=version, metavar="REVISION", help="default: undo the last edit or delete"
    )
    options.runs(parser, _roll_back)


def report(store: Store, project: str, task_id: str, done: str) -> None:
    """Say that a task was saved, and when it runs."""
    with store.read():
        task = editing.get(store, project, task_id)
        [item] = catalog.page(store, project, only_id=task_id)
    when = [f"next at {output.local_time(item.next_run_at_ms)}"] if item.next_run_at_ms else []
    for config in (trigger_specs.parse(entry.spec) for entry in task.triggers if entry.enabled):
        if isinstance(config, trigger_specs.OnEvent):
            when.append(f"on {config.event}")
        elif isinstance(config, trigger_specs.After):
            when.append(f"after {config.task_id} succeeds")
    if not commands.is_runnable(task.summary.kind, task.summary.spec_schema):
        output.say(f"{done}. It is listed, but only commands can run.")
    elif not task.summary.enabled:
        output.say(f"{done}. It is disabled until `edgeconsole task enable {task_id}`.")
    elif item.paused_until_ms is not None:
        output.say(f"{done}. It is paused {pause.in_words(item.paused_until_ms)}.")
    elif not when:
        output.say(f"{done}. It runs only when started: `edgeconsole task run {task_id} --wait`.")
    else:
        output.say(f"{done}. It runs {', and '.join(when)}.")
        if not store.folder.is_served():
            output.hint(phrases.NO_SERVER)


def _enable(args: Args) -> None:
    owner, store = options.owner(args), options.open_store(args)
    lines, hints, resting = [], [], []
    with store.write():
        chosen = selection.task_ids(store, owner.project, args)
        for task_id in chosen:
            task = editing.get(store, owner.project, task_id)
            # As a job is imported that was off in its panel. Only naming it starts it.
            are_triggers_off = bool(task.triggers) and not any(entry.enabled for entry in task.triggers)
            if are_triggers_off and args.ids:
                editing.save(store, owner, task_id, editing.switched_on(task.document), task.summary.revision)
                lines.append(f"Enabled {task_id} and its triggers.")
            elif not task.summary.enabled:
                editing.set_enabled(store, owner, task_id, True)
                lines.append(f"Enabled {task_id}.")
            elif args.ids:
                lines.append(f"{task_id} is already enabled.")
            if are_triggers_off and not args.ids:
                resting.append(task_id)
    output.say(*lines or ["There is no disabled task to enable."])
    if resting:
        hints.append(
            f"These tasks' triggers stay off until you enable them by id: {phrases.listed(resting)}."
        )
    paused = catalog.page(store, owner.project, state="paused")
    if (until_ms := catalog.box_pause_end(store)) is not None:
        hints.append(f"The box is paused {pause.in_words(until_ms)}; `edgeconsole resume` ends that.")
    elif names := [item.task_id for item in paused if item.task_id in chosen]:
        hints.append(f"Still paused: {phrases.listed(names)}. See `edgeconsole task resume`.")
    if args.all and lines:
        hints.append(f"--all also enables the tasks that you had disabled for good. {_PAUSE_ADVICE}")
    if lines and not store.folder.is_served():
        hints.append(phrases.NO_SERVER)
    output.hint(*hints)


def _disable(args: Args) -> None:
    owner, store = options.owner(args), options.open_store(args)
    project, lines, alerts = owner.project, [], []
    with store.write():
        chosen = selection.task_ids(store, project, args)
        for task_id in chosen:
            task = editing.get(store, project, task_id)
            config = commands.of_definition(task.definition)
            if not task.summary.enabled:
                lines += [f"{task_id} is already disabled."] if args.ids else []
            elif not args.ids and config and config.role:
                alerts.append(task_id)
            else:
                live = history.live_of_task(store, project, task_id)
                editing.set_enabled(store, owner, task_id, False)
                lines.append(f"Disabled {task_id}.{_fate_of(live)}")
        followers = {found for task_id in chosen for found in triggers.followers_of(store, project, task_id)}
    output.say(*lines or ["There is no enabled task to disable."])
    if alerts:
        output.say(f"Alerts and heartbeats stay on, unless you name them: {phrases.listed(alerts)}.")
    if waiting := sorted(followers.difference(chosen)):
        output.hint(f"These tasks start after a disabled one, so they will wait: {phrases.listed(waiting)}.")
    if args.all:
        output.hint(_PAUSE_ADVICE)


def _delete(args: Args) -> None:
    owner, store = options.owner(args), options.open_store(args)
    with store.write():
        live = history.live_of_task(store, owner.project, args.id)
        editing.delete(store, owner, args.id)
    output.say(f"Deleted {args.id}.{_fate_of(live)}")
    output.hint(f"`edgeconsole task rollback {args.id}` brings it back.")


def _roll_back(args: Args) -> None:
    owner, store = options.owner(args), options.open_store(args)
    with store.write():
        version = args.revision or editing.version_to_undo_to(store, owner.project, args.id)
        saved = editing.roll_back(store, owner, args.id, version.revision, version.amendment)
    done = f"Saved revision {version} of {args.id} as revision {saved.revision}"
    report(store, owner.project, args.id, done)


def _fate_of(live: list[history.Run]) -> str:
    running = [run for run in live if run.status == "running"]
    waiting = len(live) - len(running)
    dropped = f" Dropped {phrases.counted(waiting, 'waiting run')}." if waiting else ""
    if not running:
        return dropped
    return f"{dropped} It is still running; `edgeconsole task stop {running[0].task_id}` ends that."
