"""`edgeconsole doctor`: what is wrong with this installation, and what to do about it."""

import shlex

from edgeconsole.cli import options, output
from edgeconsole.cli.options import Args, Parser
from edgeconsole.health import doctor, doctor_kit
from edgeconsole.health.doctor import Finding, Findings
from edgeconsole.importers.crontab import doubles
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder


def register(parser: Parser) -> None:
    parser.epilog = (
        "It checks the kit's files, permissions, the database, free space, the clock, time zones,\n"
        "dozing, and jobs that cron runs as well. It changes nothing. The exit status is 1 if it\n"
        "finds a fault; a warning leaves it at 0."
    )
    options.runs(parser, _doctor, json=True)


def _doctor(args: Args) -> int:
    folder = Folder(options.named_data_path(args))
    store, database = doctor.open_database(folder)
    findings = [
        *doctor_kit.kit(),
        *doctor.permissions(folder),
        database,
        *doctor_kit.firmware_upgrade(folder),
    ]
    if store is not None:
        findings += doctor.examine(store)
        findings += doctor.unless_found(_cron(store), "cron", "it runs none of the scheduled tasks as well")
    if args.json:
        output.print_json(findings)
    else:
        output.say(*(f"{each.level:<8} {each.check:<12} {each.message}" for each in findings))
    return int(any(each.level == "fault" for each in findings))


def _cron(store: Store) -> Findings:
    for path in doubles.lent_crontabs(store):
        yield Finding("cron", "warning", f"cron runs the taken-over lines of {path} until the service starts")
    for path in doubles.taken_by_another_folder(store):
        advice = f"unless that has a server, run `edgeconsole import crontab {shlex.quote(path)} --take-over`"
        yield Finding("cron", "warning", f"lines of {path} were taken over by another data folder; {advice}")
    for double in doubles.find(store):
        place = f"line {double.line} of {double.path}"
        task = double.task_id + f" (project {double.project})" * (double.project != "default")
        if double.is_same_job:
            advice = "comment the line out, or disable the task"
            yield Finding("cron", "fault", f"task {task} runs twice, as it is also {place}; {advice}")
        else:
            yield Finding("cron", "warning", f"{place} runs the command of task {task} at other times")
