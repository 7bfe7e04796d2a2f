"""`edgeconsole notify`: alerts to a push service or a chat, and a heartbeat to a monitor."""

import argparse
import os
import sys
from contextlib import closing

from edgeconsole.alerts import heartbeat, services
from edgeconsole.alerts.delivery import URL_VARIABLE, Undelivered
from edgeconsole.cli import options, output, private_input
from edgeconsole.errors import BadInput, Invalid, NotFound

_EXAMPLE_URLS = services.EXAMPLE_URLS | {heartbeat.NAME: heartbeat.EXAMPLE_URL}


def register(parser: options.Parser) -> None:
    commands = options.subcommands(parser)
    add = commands.add_parser(
        "add",
        help="set up alerts or a heartbeat, or change one",
        description="Send a message when a task fails or recovers, the box has a concern, or an order or\n"
        "an update waits. `heartbeat` calls a Healthchecks or Uptime Kuma URL while the scheduler works.\n"
        "The URL is asked for, or read from standard input, and kept as a secret.",
        epilog="services and their URLs (secret= is only for a bot that signs):\n"
        + "\n".join(f"  {service:11} {url}" for service, url in _EXAMPLE_URLS.items()),
    )
    add.add_argument("service", metavar="SERVICE", type=str.lower, choices=_EXAMPLE_URLS, help="listed below")
    add.add_argument("misplaced_url", nargs="?", help=argparse.SUPPRESS)
    add.add_argument("--id", help="the id of the task that sends them (default: notify-SERVICE)")
    _add_message_options(add)
    add.add_argument(
        "--every", "--interval", metavar="TIME", help="for a heartbeat: such as 1m or 2h (default: 5m)"
    )
    options.runs(add, _add)

    test = commands.add_parser("test", help="send a test message now")
    test.add_argument("task_id", metavar="ID", nargs="?", help="one alert task (default: all of them)")
    options.runs(test, _test)

    send = commands.add_parser("send", help=f"what an alert task runs: post its events to ${URL_VARIABLE}")
    send.add_argument("service", metavar="SERVICE", choices=services.EXAMPLE_URLS, help="the format to use")
    _add_message_options(send)
    options.runs(send, _send)

    ping = commands.add_parser("heartbeat", help=f"what a heartbeat task runs: call ${URL_VARIABLE} once")
    options.runs(ping, _ping)


def _add_message_options(parser: options.Parser) -> None:
    parser.add_argument("--lang", choices=("en", "zh"), help="English or Chinese messages (default: en)")
    parser.add_argument(
        "--log",
        action=argparse.BooleanOptionalAction,
        help="whether a failure's message ends with the task's last output (default: it does)",
    )


def _add(args: options.Args) -> None:
    from edgeconsole.alerts import destinations

    if args.misplaced_url:
        message = "an argument shows in the process list, so leave the URL out: it is asked for, or piped in"
        raise BadInput("invalid_input", message)
    task_id, owner = args.id or f"notify-{args.service}", options.owner(args)
    if args.service == heartbeat.NAME:
        if args.lang or args.log is not None:
            raise Invalid("--lang" if args.lang else "--log", "is for alerts; a heartbeat sends no message")
        seconds = None if args.every is None else heartbeat.parse_interval(args.every)
        url = _read_url(args.service)
        heartbeat.check_url(url)
        with closing(options.open_store(args)) as store:
            is_new = destinations.add_heartbeat(store, owner, task_id, url, seconds)
    else:
        if args.every is not None:
            raise Invalid("--every", "is only for `notify add heartbeat`")
        url = _read_url(args.service)
        services.check_url(args.service, url)
        with closing(options.open_store(args)) as store:
            is_new = destinations.add(store, owner, task_id, args.service, url, args.lang, args.log)
    output.say(f"Added task {task_id}." if is_new else f"Changed the URL of task {task_id}.")
    if args.service == heartbeat.NAME and (is_new or args.every):
        output.hint(f"It calls every {args.every or '5m'}. Let the monitor wait about three times as long.")
    where = f" --project {args.project}" if "project" in args else ""
    output.hint(f"Try it with `edgeconsole notify test{where}`.")


def _read_url(service: str) -> str:
    if sys.stdin.isatty():
        return private_input.from_terminal(
            "URL", f"URL, such as {_EXAMPLE_URLS[service]} (not shown): "
        ).strip()
    return private_input.from_stdin("URL").strip()


def _test(args: options.Args) -> int:
    from edgeconsole.alerts import destinations
    from edgeconsole.health import concerns
    from edgeconsole.tasks.runs import control, trial

    project, failures = options.project(args), 0
    with closing(options.open_store(args)) as store:
        chosen = [
            found for found in destinations.listing(store, project) if args.task_id in (None, found.task_id)
        ]
        if not chosen:
            missing = f"no alert task {args.task_id}" if args.task_id else "no alerts"
            message = f"project {project} has {missing}; see `edgeconsole notify add --help`"
            raise NotFound("task_not_found", message)
        current, is_served = concerns.current(store), store.folder.is_served()
        kinds = sorted({concern.kind for concern in current}) if is_served else ["server_stopped"]
        # With no run left to retry, only a new one can show the scheduler that they work again.
        given_up = [concern.key for concern in current if concern.run_id is None]
        for task_id, _, enabled in chosen:
            is_delivered, report = trial.run(store, project, task_id, kinds)
            failures += not is_delivered
            show = output.say if is_delivered else output.hint
            show(*(f"{task_id}: {line.removeprefix('edgeconsole: ')}" for line in report.split("\n")))
            if not enabled:
                output.hint(f"{task_id} is disabled, so it sends no real alerts.")
            elif is_delivered and is_served and ("alerts_undelivered", project, task_id) in given_up:
                control.start(store, options.owner(args), task_id)
                output.hint(f"The scheduler now sends one more, which clears its concern about {task_id}.")
        if not is_served:
            output.hint("Real alerts are sent by `edgeconsole serve`, which is not running.")
    return 1 if failures else 0


def _send(args: options.Args) -> int:
    from edgeconsole.alerts import wording

    versions = wording.versions(os.environ, args.lang or "en", with_log=args.log is not False)
    try:
        alert = services.send(args.service, _variable(URL_VARIABLE), versions)
    except Undelivered as failure:
        output.hint(f"not delivered: {failure}")
        if failure.wait_seconds:
            # The scheduler reads the last line.
            output.say(f"retry-after: {failure.wait_seconds}")
        return os.EX_TEMPFAIL if failure.is_temporary else 1
    output.say(f'delivered "{alert.title}"')
    return 0


def _ping(args: options.Args) -> int:
    # Only the scheduler sets the concerns, so a call from elsewhere cannot vouch for it.
    url, faults = _variable(URL_VARIABLE), heartbeat.faults_among(_variable(heartbeat.CONCERNS_VARIABLE))
    try:
        heartbeat.ping(url, faults)
    except Undelivered as failure:
        output.hint(f"not delivered: {failure}")
        return 1
    output.say(f"reported the box as down: {', '.join(faults)}" if faults else "reported the box as up")
    return 0


def _variable(name: str) -> str:
    if name not in os.environ:
        raise BadInput(
            "invalid_input", f"{name} is not set; to try it by hand, use `edgeconsole notify test`"
        )
    return os.environ[name].strip()
