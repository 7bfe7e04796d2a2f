"""/open/crons and /open/logs: running tasks and reading their logs. Never a command or a schedule."""

import time
from collections import Counter
from typing import Annotated

from blake3 import blake3
from msgspec import Meta, Struct

from edgeconsole import validation
from edgeconsole.errors import NotFound
from edgeconsole.runner.launch import LAUNCHER
from edgeconsole.tasks.definitions import catalog, revisions
from edgeconsole.tasks.runs import control, history, logs
from edgeconsole.tasks.runs.history import Run
from edgeconsole.web.open import calls
from edgeconsole.web.open.calls import Call

MAX_LOG_BYTES = 1 << 20
_RUNNING, _IDLE, _QUEUED = 0, 1, 3
# Smaller numbers are the ids that jobs had in QingLong. All fit in 31 bits.
_FIRST_OWN_NUMBER = 10**9
_HIDDEN = "an application can never see or change a command, a schedule or a label"

_Count = Annotated[int, Meta(ge=0)]


class _ListQuery(Struct, rename="camel"):
    search_value: str = ""
    page: _Count = 0
    size: _Count = 0
    filters: str = "{}"
    query_string: str = "{}"


class _LogQuery(Struct):
    path: str
    file: str = ""


def handle(area: str, call: Call) -> object:
    if not call.app.may_run:
        advice = "the owner can allow that with `edgeconsole app grant NAME --run`"
        raise calls.forbidden(f"this application may not list or run tasks; {advice}")
    match call.method, area, *call.words:
        case "GET", "crons":
            return {"code": 200, "data": _list(call, calls.query(_ListQuery))}
        case "PUT", "crons", "run":
            for task_id in _task_ids(call, call.body(list[int])):
                control.start(call.store, call.caller, task_id)
        case "PUT", "crons", "stop":
            for task_id in _task_ids(call, call.body(list[int])):
                for run in history.live_of_task(call.store, call.app.project, task_id):
                    control.cancel(call.store, call.caller, run.id)
        case "GET", "crons", word if word.isdecimal():
            [item] = catalog.page(call.store, call.app.project, only_id=_task_id(call, word))
            return {"code": 200, "data": _row(call, int(word), item)}
        case "GET", "crons", word, "log":
            return _latest_log(call, _task_id(call, word))
        case "GET", "crons", word, "logs":
            runs = _started_runs(call, _task_id(call, word))
            files = [
                {"filename": _file_name(run), "directory": run.task_id, "time": run.created_at_ms}
                for run in runs
            ]
            return {"code": 200, "data": files}
        case "GET", "logs", word:
            given = calls.query(_LogQuery)
            return {"code": 200, "data": _named_log(call, given.path, given.file or word)}
        case _:
            raise calls.forbidden(f"{_HIDDEN}; it may list, run and stop tasks, and read their logs")
    return {"code": 200}


def _numbers(call: Call) -> dict[int, str]:
    """An imported job keeps its id. Any other task's number comes from its id, so that none is stored."""
    # Backups, subscriptions and alerts. By running a backup often, a tool would push the good ones out.
    hidden = revisions.ids_running(call.store, call.app.project, LAUNCHER)
    old_ids = {
        task_id: labels.get("import/key", "").partition(" ")[0]
        for task_id, labels in revisions.labels_by_task(call.store, call.app.project)
        if task_id not in hidden
    }
    # The jobs of two panels may share an id. Neither keeps it, or a tool could run the wrong one.
    claims = Counter(old_ids.values())
    numbers: dict[int, str] = {}
    for task_id, old_id in old_ids.items():
        if old_id.isdecimal() and len(old_id) < 10 and claims[old_id] == 1:
            number = int(old_id)
        else:
            number = _FIRST_OWN_NUMBER + int(blake3(task_id.encode()).hexdigest(8), 16) % _FIRST_OWN_NUMBER
        while number in numbers:
            number += 1
        numbers[number] = task_id
    return numbers


def _task_ids(call: Call, wanted: list[int]) -> list[str]:
    numbers = _numbers(call)
    for number in wanted:
        if number not in numbers:
            raise NotFound("unknown_id", f'Cron {{"id":{number}}} not found')
    return [numbers[number] for number in dict.fromkeys(wanted)]


def _task_id(call: Call, word: str) -> str:
    return _task_ids(call, [calls.number(word)])[0]


def _list(call: Call, given: _ListQuery) -> object:
    # To pass over a filter would hand all tasks to a tool that means to run a few.
    is_filtered = any(_object(given.filters).values()) or _object(given.query_string).get("filters")
    if is_filtered or given.search_value.startswith(("command:", "schedule:", "label:")):
        raise calls.forbidden(f"{_HIDDEN}; search by name, with no other filter")
    search = given.search_value.removeprefix("name:").replace("\0", " ") or None
    numbers = {task_id: number for number, task_id in _numbers(call).items()}
    items = catalog.page(call.store, call.app.project, search=search, among=list(numbers))
    shown = (
        items[(given.page - 1) * given.size : given.page * given.size] if given.page and given.size else items
    )
    return {"data": [_row(call, numbers[item.task_id], item) for item in shown], "total": len(items)}


def _object(text: str) -> dict[str, object]:
    return validation.convert(validation.parse_json(text.encode()) or {}, dict[str, object])


def _row(call: Call, number: int, item: catalog.Item) -> dict[str, object]:
    store, project = call.store, call.app.project
    last = _last_started(call, item.task_id) if item.last_run else None
    started_at_ms = (last and last.attempts[0].started_at_ms) or 0
    finished_at_ms = (last and last.finished_at_ms) or started_at_ms
    return {
        "id": number,
        "name": item.name,
        "command": "",
        "schedule": "",
        "extra_schedules": None,
        "labels": [],
        "status": _status(call, item.task_id) if item.last_run else _IDLE,
        "isDisabled": int(not item.enabled),
        "isPinned": 0,
        "isSystem": 0,
        "pid": None,
        "sub_id": None,
        "log_path": f"{item.task_id}/{_file_name(last)}" if last else "",
        "last_execution_time": started_at_ms // 1000,
        "last_running_time": round((finished_at_ms - started_at_ms) / 1000),
        "createdAt": calls.iso_time(catalog.get(store, project, item.task_id).created_at_ms),
        "updatedAt": calls.iso_time(item.updated_at_ms),
    }


def _status(call: Call, task_id: str) -> int:
    live = history.live_of_task(call.store, call.app.project, task_id)
    return _RUNNING if any(run.status == "running" for run in live) else _QUEUED if live else _IDLE


def _started_runs(call: Call, task_id: str, limit: int = -1) -> list[Run]:
    runs = history.latest_of_task(call.store, call.app.project, task_id, limit)
    return [run for run in runs if run.attempts[0].started_at_ms is not None]


def _last_started(call: Call, task_id: str) -> Run | None:
    # It is nearly always the latest, and reading a task's whole history for each row would be slow.
    return next(iter(_started_runs(call, task_id, 1) or _started_runs(call, task_id)), None)


def _file_name(run: Run) -> str:
    seconds, ms = divmod(run.created_at_ms, 1000)
    return f"{time.strftime('%Y-%m-%d-%H-%M-%S', time.localtime(seconds))}-{ms:03}.log"


def _latest_log(call: Call, task_id: str) -> object:
    run, status = _last_started(call, task_id), _status(call, task_id)
    # While a run waits, the last one's log would pass for its own.
    text = _log_text(call, run) if run and status != _QUEUED else None
    log_status = "running" if status != _IDLE else "notFound" if text is None else "completed"
    return {"code": 200, "data": text or "", "logStatus": log_status}


def _named_log(call: Call, task_id: str, file_name: str) -> str:
    for run in _started_runs(call, task_id) if task_id in _numbers(call).values() else ():
        if _file_name(run) == file_name and (text := _log_text(call, run)) is not None:
            return text
    raise NotFound("log_not_found", "there is no such log; GET /open/crons/ID/logs lists those of a task")


def _log_text(call: Call, run: Run) -> str | None:
    """None if it is no longer kept."""
    attempt = next(each for each in reversed(run.attempts) if each.started_at_ms is not None)
    found = logs.read(call.store.folder, run, attempt, 0, MAX_LOG_BYTES)
    if isinstance(found, logs.Slice) and found.total_bytes > MAX_LOG_BYTES:
        found = logs.read(call.store.folder, run, attempt, found.total_bytes - MAX_LOG_BYTES, MAX_LOG_BYTES)
    if isinstance(found, logs.Retired):
        return None
    opening = f"[the first {found.start} bytes are left out]\n" if found.start else ""
    return opening + found.content.decode(errors="replace")
