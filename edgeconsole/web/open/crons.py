"""/open/crons and /open/logs: running tasks and reading their logs. Never a command or a schedule."""

import time
from collections.abc import Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from edgeconsole import validation
from edgeconsole.errors import NotFound
from edgeconsole.tasks.definitions import catalog
from edgeconsole.tasks.runs import control, history, logs
from edgeconsole.tasks.runs.history import Run
from edgeconsole.web.open import calls, job_numbers
from edgeconsole.web.open.calls import Call

MAX_LOG_BYTES = 1 << 20
_RUNNING, _IDLE, _QUEUED = 0, 1, 3
_STEP = 32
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
            return _list(call, calls.query(_ListQuery))
        case "PUT", "crons", "run":
            for task_id in job_numbers.task_ids(call, call.body(list[int])):
                control.start(call.store, call.caller, task_id)
        case "PUT", "crons", "stop":
            for task_id in job_numbers.task_ids(call, call.body(list[int])):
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


def _task_id(call: Call, word: str) -> str:
    return job_numbers.task_ids(call, [calls.number(word)])[0]


def _list(call: Call, given: _ListQuery) -> object:
    # To pass over a filter would hand all tasks to a tool that means to run a few.
    is_filtered = any(_object(given.filters).values()) or _object(given.query_string).get("filters")
    if is_filtered or given.search_value.startswith(("command:", "schedule:", "label:")):
        raise calls.forbidden(f"{_HIDDEN}; search by name, with no other filter")
    search = given.search_value.removeprefix("name:").replace("\0", " ") or None
    wanted = (
        range((given.page - 1) * given.size, given.page * given.size) if given.page and given.size else None
    )
    return _list_in_pieces(call, search, wanted)


def _list_in_pieces(call: Call, search: str | None, wanted: range | None) -> Iterator[bytes]:
    store, project = call.store, call.app.project
    yield b'{"code":200,"data":{"data":['
    numbers = yield from job_numbers.of_shown_tasks(call)
    total, after, separator = 0, "", b""
    while True:
        yield b""
        with store.read():
            items = catalog.page(store, project, after, _STEP, search=search)
            found = [item for item in items if item.task_id in numbers]
            rows = [
                _row(call, numbers[item.task_id], item)
                for place, item in enumerate(found, total)
                if wanted is None or place in wanted
            ]
        if not items:
            break
        total, after = total + len(found), items[-1].task_id
        if rows:
            yield separator + msgspec.json.encode(rows)[1:-1]
            separator = b","
    yield b'],"total":%d}}' % total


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
    is_shown = catalog.find(call.store, call.app.project, task_id) and task_id not in job_numbers.hidden_ids(
        call
    )
    for run in _started_runs(call, task_id) if is_shown else ():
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
