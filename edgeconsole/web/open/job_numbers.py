"""The numbers by which tools know tasks. An imported job keeps its own, and none is stored for the others."""

from binascii import crc32
from collections import Counter
from collections.abc import Generator, Iterable

from edgeconsole.errors import NotFound
from edgeconsole.runner.launch import LAUNCHER
from edgeconsole.tasks.definitions import editing, labels, revisions
from edgeconsole.web.open.calls import Call

# Smaller numbers are the ids that jobs had in QingLong. All fit in 31 bits.
_FIRST_OWN = 10**9
_KEY = "import/key"


def hidden_ids(call: Call) -> set[str]:
    """Backups, subscriptions and alerts. By running a backup often, a tool would push the good ones out."""
    return revisions.ids_running(call.store, call.app.project, LAUNCHER)


def _own(call: Call) -> dict[int, str]:
    numbers: dict[int, str] = {}
    for task_id in editing.task_ids(call.store, call.app.project):
        number = _FIRST_OWN + crc32(task_id.encode()) % _FIRST_OWN
        while number in numbers:
            number += 1
        numbers[number] = task_id
    return numbers


def _old_ids(labelled: Iterable[tuple[str, dict[str, str]]]) -> list[tuple[int, str]]:
    """Of the tasks that were imported from a panel: the job's id there, and the task's."""
    keys = ((found.get(_KEY, "").partition(" ")[0], task_id) for task_id, found in labelled)
    return [(int(key), task_id) for key, task_id in keys if key.isdecimal() and len(key) < 10]


def _unshared(claims: list[tuple[int, str]]) -> dict[int, str]:
    """The jobs of two panels may share an id. Neither keeps it, or a tool could run the wrong one."""
    counts = Counter(number for number, _ in claims)
    return {number: task_id for number, task_id in claims if counts[number] == 1}


def of_shown_tasks(call: Call) -> Generator[bytes, None, dict[str, int]]:
    """For `yield from` in a reply: it gives empty pieces while it works."""
    claims = []
    for step in labels.in_steps(call.store, call.app.project):
        claims += _old_ids(step)
        yield b""
    numbers = _own(call) | _unshared(claims)
    yield b""
    hidden = hidden_ids(call)
    # An imported job has two numbers, and is listed under the later.
    return {task_id: number for number, task_id in numbers.items() if task_id not in hidden}


def task_ids(call: Call, wanted: list[int]) -> list[str]:
    store, project = call.store, call.app.project
    numbers = _own(call) if max(wanted, default=0) >= _FIRST_OWN else {}
    if imported := [number for number in wanted if number < _FIRST_OWN]:
        # Tools poll one job's status and log, which should not take a reading of every task.
        text = f'"{_KEY}":"{imported[0]}' if len(imported) == 1 else f'"{_KEY}"'
        among = revisions.ids_mentioning(store, project, text)
        numbers |= _unshared(_old_ids(revisions.labels_by_task(store, project, among)))
    hidden = hidden_ids(call)
    for number in wanted:
        if number not in numbers or numbers[number] in hidden:
            raise NotFound("unknown_id", f'Cron {{"id":{number}}} not found')
    return list(dict.fromkeys(numbers[number] for number in wanted))
