"""`edgeconsole notify`: alerts to ntfy, Gotify or a webhook."""

import argparse
import os
import sys
from contextlib import closing

from edgeconsole.alerts import delivery, wording
from edgeconsole.alerts.delivery import EXAMPLE_URLS, URL_VARIABLE
from edgeconsole.cli import options, output, private_input
from edgeconsole.errors import BadInput, NotFound


def register(parser: options.Parser) -> None:
    commands = options.subcommands(parser)
    add = commands.add_parser(
        "add",
        help="set up alerts, or change their URL",
        description="Send one message when a task starts failing, one when it recovers, and one when an\n"
        "order waits. The URL is asked for, or read from standard input, and kept as a secret.",
        epilog="URLs:\n" + "\n".join(f"  {service:8} {url}" for service, url in EXAMPLE_URLS.items()),
    )
    add.add_argument("service", choices=EXAMPLE_URLS, help="where to send them")
    add.add_argument("misplaced_url", nargs="?", help=argparse.SUPPRESS)
    add.add_argument("--id", help="the id of the task that sends them (default: notify-SERVICE)")
    options.runs(add, _add)

    test = commands.add_parser("test", help="send a test message now")
    test.add_argument("task_id", metavar="ID", nargs="?", help="one alert task (default: all of them)")
    options.runs(test, _test)

    send = commands.add_parser("send", help=f"what an alert task runs: post its event to ${URL_VARIABLE}")
    send.add_argument("service", choices=EXAMPLE_URLS, help="the format to use")
    options.runs(send, _send)


def _add(args: options.Args) -> None:
    from edgeconsole.alerts import destinations

    if args.misplaced_url:
        message = "an argument shows in the process list, so leave the URL out: it is asked for, or piped in"
        raise BadInput("invalid_input", message)
    if sys.stdin.isatty():
        prompt = f"URL, such as {EXAMPLE_URLS[args.service]} (not shown): "
        url = private_input.from_terminal("URL", prompt).strip()
    else:
        url = private_input.from_stdin("URL").strip()
    delivery.check_url(args.service, url)
    task_id = args.id or f"notify-{args.service}"
    with closing(options.open_store(args)) as store:
        is_new = destinations.add(store, options.owner(args), task_id, args.service, url)
    output.say(f"Added task {task_id}." if is_new else f"Changed the URL of task {task_id}.")
    where = f" --project {args.project}" if "project" in args else ""
    output.hint(f"Try it with `edgeconsole notify test{where}`.")


def _test(args: options.Args) -> int:
    from edgeconsole.alerts import destinations

    project, failures = options.project(args), 0
    with closing(options.open_store(args)) as store:
        tasks = [
            task
            for task in destinations.find_all(store, project)
            if args.task_id in (None, task.summary.task_id)
        ]
        if not tasks:
            missing = f"no alert task {args.task_id}" if args.task_id else "no alerts"
            message = f"project {project} has {missing}; see `edgeconsole notify add --help`"
            raise NotFound("task_not_found", message)
        for task in tasks:
            is_delivered, report = destinations.test(store, project, task)
            failures += not is_delivered
            show = output.say if is_delivered else output.hint
            show(f"{task.summary.task_id}: {report.removeprefix('edgeconsole: ')}")
            if not task.summary.enabled:
                output.hint(f"{task.summary.task_id} is disabled, so it sends no real alerts.")
        if not store.folder.is_served():
            output.hint("Real alerts are sent by `edgeconsole serve`, which is not running.")
    return 1 if failures else 0


def _send(args: options.Args) -> int:
    if URL_VARIABLE not in os.environ:
        message = f"{URL_VARIABLE} is not set; to try an alert by hand, use `edgeconsole notify test`"
        raise BadInput("invalid_input", message)
    alert = wording.compose(os.environ)
    try:
        delivery.send(args.service, os.environ[URL_VARIABLE].strip(), alert)
    except delivery.Undelivered as failure:
        output.hint(f"not delivered: {failure}")
        return os.EX_TEMPFAIL if failure.is_temporary else 1
    output.say(f'delivered "{alert.title}"')
    return 0
