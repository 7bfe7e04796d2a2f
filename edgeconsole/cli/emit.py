"""`edgeconsole emit`: raising an event from a script."""

from edgeconsole.cli import options, output, phrases
from edgeconsole.cli.options import Args, Parser
from edgeconsole.tasks.runs import control


def register(parser: Parser) -> None:
    parser.epilog = (
        "example, in /etc/hotplug.d/iface/90-edgeconsole:\n"
        '  [ "$ACTION $INTERFACE" = "ifup wan" ] && edgeconsole emit wan.up\n\n'
        "Tasks wait for an event with `task add --on EVENT`. An event that none waits for is no error."
    )
    parser.add_argument("event", metavar="EVENT", help="a name of your choice, such as wan.up")
    options.runs(parser, _emit)


def _emit(args: Args) -> None:
    store = options.open_store(args)
    queued = control.emit(store, options.owner(args), args.event)
    if not queued:
        output.say(f"No enabled task waits for {args.event}.")
        return
    output.say(f"Queued {phrases.counted(queued, 'run')} for {args.event}.")
    if not store.folder.is_served():
        output.hint(phrases.NO_SERVER)
