"""`edgeconsole task`: its arguments. Only the module of the command that was asked for is loaded."""

from collections.abc import Iterable
from typing import Any

from edgeconsole.cli.options import Parser

COMMANDS = {
    "add": "add a task",
    "list": "list the tasks, with their next and last runs",
    "show": "show all of a task",
    "edit": "change a task, with flags or in your editor",
    "enable": "let tasks run",
    "disable": "keep tasks from running",
    "pause": "let tasks' schedules and events rest, without disabling them",
    "resume": "end tasks' own pauses",
    "delete": "delete a task; `task rollback` can bring it back",
    "history": "show who changed a task, when, and how",
    "rollback": "save an earlier revision as the next one",
    "run": "start a task now",
    "runs": "list the latest runs, newest first",
    "stop": "stop a run, or all of a task's live runs",
    "log": "print a run's output, or a task's latest",
}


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


def register(parser: Parser, only: str | None = None) -> None:
    """If `only` names one of the commands, the others are left out."""
    commands = parser.add_subparsers(
        title="commands", metavar="COMMAND", required=True, prog=parser.prog, parser_class=_TaskParser
    )
    for name, summary in COMMANDS.items():
        if name == only or only not in COMMANDS:
            description = f"{summary[0].upper()}{summary[1:]}."
            _register(name, commands.add_parser(name, help=summary, description=description))


def _register(name: str, parser: Parser) -> None:
    match name:
        case "add":
            from edgeconsole.cli.task.edit import register_add as register
        case "edit":
            from edgeconsole.cli.task.edit import register_edit as register
        case "show":
            from edgeconsole.cli.task.history import register_show as register
        case "history":
            from edgeconsole.cli.task.history import register_history as register
        case "enable":
            from edgeconsole.cli.task.change import register_enable as register
        case "disable":
            from edgeconsole.cli.task.change import register_disable as register
        case "delete":
            from edgeconsole.cli.task.change import register_delete as register
        case "rollback":
            from edgeconsole.cli.task.change import register_rollback as register
        case "pause":
            from edgeconsole.cli.pause import register_task_pause as register
        case "resume":
            from edgeconsole.cli.pause import register_task_resume as register
        case "list":
            from edgeconsole.cli.task.listing import register
        case "run":
            from edgeconsole.cli.task.runs import register_run as register
        case "runs":
            from edgeconsole.cli.task.runs import register_runs as register
        case "stop":
            from edgeconsole.cli.task.runs import register_stop as register
        case "log":
            from edgeconsole.cli.task.runs import register_log as register
    register(parser)
