"""`edgeconsole pause` and `resume`, for the box and for tasks."""

from contextlib import suppress

from edgeconsole import clock
from edgeconsole.cli import options, output, phrases
from edgeconsole.cli.options import Args, Parser
from edgeconsole.cli.task import selection
from edgeconsole.errors import Invalid
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog

_HELP = """\
No task's own switch is touched, and no time in the pause counts as missed. Runs by hand go on, and
so do runs that have begun. A pause outlasts a reboot."""


def register_pause(parser: Parser) -> None:
    parser.epilog = f"{_HELP} It covers all projects, but not alerts and heartbeats."
    selection.add_label_filter(parser)
    _add_length(parser)
    options.runs(parser, _pause)


def register_resume(parser: Parser) -> None:
    selection.add_label_filter(parser)
    options.runs(parser, _resume)


def register_task_pause(parser: Parser) -> None:
    parser.epilog = _HELP
    selection.add_arguments(parser)
    _add_length(parser)
    options.runs(parser, _pause)


def register_task_resume(parser: Parser) -> None:
    selection.add_arguments(parser, with_all=True)
    options.runs(parser, _resume)


def in_words(until_ms: int | None) -> str:
    """For the end of a pause as the catalog gives it. Empty if there is no pause."""
    return "" if until_ms is None else f"until {output.local_time(until_ms) if until_ms else 'resumed'}"


def _add_length(parser: Parser) -> None:
    length = parser.add_mutually_exclusive_group()
    length.add_argument(
        "--for", dest="length", metavar="2h", help="how long: 30m, 2h or 7d (default: until resumed)"
    )
    length.add_argument("--until", metavar="TIME", help="the box's time, such as 18:30 or '2027-08-15 08:00'")


def _pause(args: Args) -> None:
    from edgeconsole.tasks.schedules import pauses

    owner, store = options.owner(args), options.open_store(args)
    until_ms = _end_of(store, args)
    try:
        pauses.check(until_ms)
    except Invalid as invalid:
        raise Invalid("--for" if args.until is None else "--until", invalid.problem) from None
    with store.write():
        task_ids = _chosen(store, owner.project, args)
        for task_id in task_ids:
            pauses.pause(store, owner, task_id, until_ms)
    output.say(*(f"Paused {task_id or 'the box'} {in_words(until_ms or 0)}." for task_id in task_ids))


def _resume(args: Args) -> None:
    from edgeconsole.tasks.schedules import pauses

    owner, store = options.owner(args), options.open_store(args)
    with store.write():
        lifted = {
            task_id: pauses.resume(store, owner, task_id) for task_id in _chosen(store, owner.project, args)
        }
    for task_id, was_paused in lifted.items():
        idle = f"{task_id} has no pause of its own." if task_id else "The box is not paused."
        output.say(f"Resumed {task_id or 'the box'}." if was_paused else idle)
    if catalog.box_pause_end(store) is not None:
        output.hint("The whole box is paused; `edgeconsole resume` ends that.")
    elif None in lifted and (resting := catalog.page(store, owner.project, state="paused")):
        names = phrases.listed([item.task_id for item in resting])
        output.hint(f"Still paused by themselves: {names}. See `edgeconsole task resume`.")


def _chosen(store: Store, project: str, args: Args) -> list[str | None]:
    if "ids" not in args and not args.label:
        return [None]
    args.ids = getattr(args, "ids", [])
    return [*selection.task_ids(store, project, args)]


def _end_of(store: Store, args: Args) -> int | None:
    from datetime import datetime, time, timedelta

    from edgeconsole.cron import zones
    from edgeconsole.tasks.schedules import timetable

    if args.length is not None:
        # A bare 2 could be meant as hours, minutes or seconds.
        with suppress(ValueError):
            if args.length.strip()[-1:].isalpha():
                return clock.now_ms() + phrases.parse_duration(args.length)
        raise Invalid("--for", "must be a length of time with its unit, such as 30m, 2h or 7d")
    if args.until is None:
        return None
    text, zone = args.until.strip(), zones.load_zone(timetable.local_zone(store))
    now = datetime.fromtimestamp(clock.now_ms() / 1000, zone)
    try:
        if ":" in text[:3]:
            end = datetime.combine(now, time.fromisoformat(text.zfill(5)), zone)
            end += timedelta(days=end <= now)
        else:
            end = datetime.fromisoformat(text)
        return round((end if end.tzinfo else end.replace(tzinfo=zone)).timestamp() * 1000)
    except (ValueError, OverflowError):
        raise Invalid("--until", "must be a time, such as 18:30 or '2027-08-15 08:00'") from None
