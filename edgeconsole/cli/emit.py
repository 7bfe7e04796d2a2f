"""`edgeconsole emit`: raising an event from a script."""

from edgeconsole.cli import options, output, phrases
from edgeconsole.cli.options import Args, Parser
from edgeconsole.tasks.runs import control, direct
from edgeconsole.tasks.schedules import trigger_specs


def register(parser: Parser) -> None:
    parser.epilog = (
        "example, in /etc/hotplug.d/iface/90-edgeconsole:\n"
        '  [ "$ACTION $INTERFACE" = "ifup wan" ] && edgeconsole emit wan.up\n\n'
        "Tasks wait for an event with `task add --on EVENT`. An event that none waits for is no error."
    )
    parser.add_argument("event", metavar="EVENT", help="a name of your choice, such as wan.up")
    options.runs(parser, _emit)


def _emit(args: Args) -> None:
    folder, owner = options.folder(args), options.owner(args)
    trigger_specs.check_event("the event", args.event, is_emitted=True)
    queued = direct.or_else(
        folder,
        lambda store: control.emit(store, owner, args.event),
        lambda: direct.emit(folder, owner, args.event),
    )
    if not queued:
        output.say(f"No enabled task waits for {args.event}.")
        return
    output.say(f"Queued {phrases.counted(queued, 'run')} for {args.event}.")
    if not folder.is_served():
        output.hint(phrases.NO_SERVER)
