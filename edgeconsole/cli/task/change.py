"""`edgeconsole task enable`, `disable`, `delete` and `rollback`, and saying what happens next."""

from edgeconsole.cli import options, output, phrases
from edgeconsole.cli.options import Args
from edgeconsole.errors import Invalid
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog, commands, editing
from edgeconsole.tasks.runs import history
from edgeconsole.tasks.schedules import timetable, trigger_specs


def enable(args: Args) -> None:
    _switch(args, enabled=True)


def disable(args: Args) -> None:
    _switch(args, enabled=False)


def _switch(args: Args, *, enabled: bool) -> None:
    if bool(args.ids) == args.all:
        raise Invalid("", "give either the ids of the tasks or --all")
    owner, store = options.owner(args), options.open_store(args)
    word = "enabled" if enabled else "disabled"
    lines = []
    with store.write():
        for task_id in args.ids or [item.task_id for item in catalog.page(store, owner.project)]:
            if catalog.get(store, owner.project, task_id).enabled != enabled:
                live = [] if enabled else history.live_of_task(store, owner.project, task_id)
                editing.set_enabled(store, owner, task_id, enabled)
                lines.append(f"{word.capitalize()} {task_id}.{_fate_of(live)}")
            elif not args.all:
                lines.append(f"{task_id} is already {word}.")
    output.say(*lines or [f"Project {owner.project} has no task that is not {word}."])
    if enabled and lines and not store.folder.is_served():
        output.hint(phrases.NO_SERVER)


def delete(args: Args) -> None:
    owner, store = options.owner(args), options.open_store(args)
    with store.write():
        live = history.live_of_task(store, owner.project, args.id)
        editing.delete(store, owner, args.id)
    output.say(f"Deleted {args.id}.{_fate_of(live)}")
    output.hint(f"`edgeconsole task rollback {args.id}` brings it back.")


def roll_back(args: Args) -> None:
    owner, store = options.owner(args), options.open_store(args)
    with store.write():
        revision = args.revision
        if revision is None:
            revision = editing.revision_to_undo_to(store, owner.project, args.id)
        saved = editing.roll_back(store, owner, args.id, revision)
    done = f"Saved revision {revision} of {args.id} as revision {saved.revision}"
    report(store, owner.project, args.id, done)


def report(store: Store, project: str, task_id: str, done: str) -> None:
    """Say that a task was saved, and when it runs."""
    task = editing.get(store, project, task_id)
    configs = [trigger_specs.parse(entry.spec) for entry in task.triggers if entry.enabled]
    when = [f"on {config.event}" for config in configs if isinstance(config, trigger_specs.OnEvent)]
    if (due_ms := timetable.next_due_of_task(store, project, task_id)) is not None:
        when.insert(0, f"next at {output.local_time(due_ms)}")
    if not commands.is_runnable(task.summary.kind, task.summary.spec_schema):
        output.say(f"{done}. It is listed, but only commands can run.")
    elif not task.summary.enabled:
        output.say(f"{done}. It is disabled until `edgeconsole task enable {task_id}`.")
    elif not when:
        output.say(f"{done}. It runs only when started: `edgeconsole task run {task_id} --wait`.")
    else:
        output.say(f"{done}. It runs {', and '.join(when)}.")
        if not store.folder.is_served():
            output.hint(phrases.NO_SERVER)


def _fate_of(live: list[history.Run]) -> str:
    running = [run for run in live if run.status == "running"]
    waiting = len(live) - len(running)
    dropped = f" Dropped {phrases.counted(waiting, 'waiting run')}." if waiting else ""
    if not running:
        return dropped
    return f"{dropped} It is still running; `edgeconsole task stop {running[0].task_id}` ends that."
