"""`edgeconsole task`: its arguments. Each job has its own module, so that `task list` loads little."""

from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable
from typing import Any

from edgeconsole.cli import options
from edgeconsole.cli.options import Args, Parser

_ADD_HELP = """\
examples:
  edgeconsole task add ddns --cron '*/5 * * * *' --secret KEY=ddns-key -- /usr/bin/update-dns --quiet
  edgeconsole task add trim --cron @weekly --shell 'fstrim -a && logger trimmed'
  edgeconsole task add vpn --on boot --on wan.up --retries 3 -- /etc/init.d/openvpn restart

With neither --cron nor --on, the task runs only when it is started.
`edgeconsole schedule EXPR` shows when an expression is due."""
_EDIT_HELP = """\
The task opens as JSON in $EDITOR (default: vi), with secrets under their names. An edit that
cannot be saved is kept in a file, which you can correct and hand back with --from."""
_RUN_HELP = """\
With --wait, the exit status is the command's own; 124 after a timeout, 126 or 127 if it could not
start, and 128 + N if signal N ended it. Ctrl-C stops the run. If no server is running, --wait
executes this one run itself."""
_TASK_OR_RUN = "a task, or the start of a run's id as `task runs` shows it"


class _TaskParser(Parser):
    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        """Split off `-- FILE ARG...` here, since argparse would drop a `--` among the ARGs."""
        words = list(args or ())
        if self.get_default("argv") is None:
            return super().parse_known_args(words, namespace)
        end = words.index("--") if "--" in words else len(words)
        parsed, unknown = super().parse_known_args(words[:end], namespace)
        if unknown and not unknown[0].startswith("-"):
            self.error(f"unexpected {unknown[0]!r}: put -- before the command, and quote a schedule")
        parsed.argv = words[end + 1 :]
        return parsed, unknown


def register(parser: Parser) -> None:
    commands = parser.add_subparsers(
        title="commands", metavar="COMMAND", required=True, prog=parser.prog, parser_class=_TaskParser
    )

    def command(name: str, place: str, summary: str, *, json: bool = False, epilog: str = "") -> Parser:
        description = f"{summary[0].upper()}{summary[1:]}."
        added = commands.add_parser(name, help=summary, description=description, epilog=epilog)
        return options.runs(added, _on_first_use(place), json=json)

    def on_task(name: str, place: str, summary: str, *, about: str = "the task's id", **more: Any) -> Parser:
        added = command(name, place, summary, **more)
        added.add_argument("id", metavar="ID", help=about)
        return added

    about = "a short name of letters, digits, '.', '_', ':' or '-'"
    _add_options(on_task("add", "add.add", "add a task", about=about, epilog=_ADD_HELP))
    command("list", "listing.list_tasks", "list the tasks, with their next and last runs", json=True)

    show = on_task("show", "history.show", "show all of a task", json=True)
    show.add_argument("--revision", type=_revision, metavar="N", help="show it as it was at that revision")

    edit = on_task("edit", "edit.edit", "change a task in your editor", epilog=_EDIT_HELP)
    edit.add_argument("--from", dest="source", metavar="FILE", help="save this file, without an editor")

    for name, summary in (("enable", "let tasks run"), ("disable", "keep tasks from running")):
        switch = command(name, f"change.{name}", summary)
        switch.add_argument("ids", nargs="*", metavar="ID", help="the tasks' ids")
        switch.add_argument("--all", action="store_true", help="every task of the project")

    on_task("delete", "change.delete", "delete a task; `task rollback` can bring it back")
    on_task("history", "history.history", "show who changed a task, when, and how", json=True)
    rollback = on_task("rollback", "change.roll_back", "save an earlier revision as the next one")
    rollback.add_argument(
        "revision",
        nargs="?",
        type=_revision,
        metavar="REVISION",
        help="default: undo the last edit or delete",
    )

    run = on_task("run", "runs.run", "start a task now", epilog=_RUN_HELP)
    run.add_argument("--wait", action="store_true", help="print its output, and exit with its status")

    runs = command("runs", "runs.list_runs", "list the latest runs, newest first", json=True)
    runs.add_argument("id", nargs="?", metavar="ID", help="a task (default: all)")
    runs.add_argument("-n", type=int, default=20, metavar="N", help="how many (default: 20)")

    on_task("stop", "runs.stop", "stop a run, or all of a task's live runs", about=_TASK_OR_RUN)
    log = on_task("log", "runs.log", "print a run's output, or a task's latest", about=_TASK_OR_RUN)
    log.add_argument("-f", "--follow", action="store_true", help="keep printing until the run ends")


def _add_options(add: Parser) -> None:
    add.usage = "%(prog)s ID [OPTION...] (-- FILE [ARG...] | --shell TEXT)"
    add.set_defaults(argv=())
    for flag, value, summary in (
        ("--cron", "EXPR", "run on this schedule"),
        ("--on", "EVENT", "run on boot, run.failed, run.recovered, order.waiting or your own event"),
        ("--env", "VAR=VALUE", "set a variable"),
        ("--secret", "VAR=NAME", "set a variable to a stored secret"),
    ):
        add.add_argument(flag, action="append", default=[], metavar=value, help=f"{summary}; may be repeated")
    add.add_argument("--bundle", metavar="NAME", help="set a variable for each secret named NAME/VAR")
    add.add_argument("--shell", metavar="TEXT", help="run TEXT with /bin/sh, instead of -- FILE ARG...")
    add.add_argument("--name", metavar="TEXT", help="the name that lists show (default: the id)")
    add.add_argument("--tz", metavar="ZONE", help="the schedules' time zone (default: the system's)")
    add.add_argument("--catch-up", action="store_true", help="run once after a missed time, not skip it")
    add.add_argument("--timeout", type=float, metavar="S", help="stop a run after S seconds (default: never)")
    add.add_argument("--retries", type=int, metavar="N", help="try a failed run again, up to N times (0-10)")
    add.add_argument("--workdir", metavar="DIR", help="where it runs (default: the home folder)")
    add.add_argument("--allow-overlap", action="store_true", help="let runs of this task overlap")
    add.add_argument("--disabled", action="store_true", help="store it, but do not let it run yet")


def _revision(text: str) -> int:
    if not (text.isdecimal() and len(text) <= 10):
        raise ArgumentTypeError("must be a revision's number, as `edgeconsole task history ID` shows it")
    return int(text)


def _on_first_use(place: str) -> Callable[[Args], int | None]:
    def run(args: Args) -> int | None:
        module, function = place.split(".")
        status: int | None = getattr(__import__(f"edgeconsole.cli.task.{module}", fromlist=["_"]), function)(
            args
        )
        return status

    return run
