"""Prometheus' text format, for the route and for the file."""

from __future__ import annotations

from edgeconsole.runner.concerns import Concern
from edgeconsole.runner.records import Results, TaskKey

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

_TASK_GAUGES = {
    "edgeconsole_task_enabled": "Whether the task is enabled.",
    "edgeconsole_task_last_run_success": "Whether the task's last result was a success, and it is not stuck.",
    "edgeconsole_task_last_run_duration_seconds": "How long the attempt that gave that result took.",
    "edgeconsole_task_last_run_timestamp_seconds": "When that attempt ended.",
}
# A task, whether it is enabled, and its results if it has any.
TaskRow = tuple[TaskKey, bool, Results | None]


def pieces(batches: Iterable[list[TaskRow]], concerns: list[Concern]) -> Iterator[bytes]:
    """One piece for each batch, so that a server can do other things in between."""
    stuck = {(concern.project, concern.task_id) for concern in concerns if concern.kind == "stuck"}
    # A gauge's lines must stand together, and one pass over the tasks fills all of them.
    first, *later = _TASK_GAUGES
    held: dict[str, list[bytes]] = {name: [_heading(name, _TASK_GAUGES[name])] for name in later}
    yield _heading(first, _TASK_GAUGES[first])
    for batch in batches:
        lines: dict[str, list[str]] = {name: [] for name in _TASK_GAUGES}
        for key, is_enabled, results in batch:
            values: list[float] = [int(is_enabled)]
            if results is not None and results.last_ended_ms:
                is_well = not results.failures_in_a_row and key not in stuck
                values += [int(is_well), results.last_duration_ms / 1000, results.last_ended_ms / 1000]
            # An id holds no character that a label would have to escape.
            for name, value in zip(_TASK_GAUGES, values, strict=False):
                lines[name].append(f'{name}{{project="{key[0]}",task="{key[1]}"}} {value}\n')
        for name in later:
            held[name].append("".join(lines[name]).encode())
        yield "".join(lines[first]).encode()
    for name in later:
        yield from held[name]
    yield gauge("edgeconsole_concerns", "How many concerns `edgeconsole status` lists.", len(concerns))
    name = "edgeconsole_concern_since_timestamp_seconds"
    yield _heading(name, "When each concern began, or 0 if that is not known.")
    by_labels = {
        f'kind="{each.kind}",project="{each.project or ""}",task="{each.task_id or ""}"': each
        for each in concerns
    }
    for labels, concern in by_labels.items():
        yield f"{name}{{{labels}}} {(concern.since_ms or 0) / 1000}\n".encode()


def orders_waiting(count: int) -> bytes:
    return gauge("edgeconsole_orders_waiting", "Purchases that need a reviewer's decision.", count)


def gauge(name: str, meaning: str, value: float) -> bytes:
    return _heading(name, meaning) + f"{name} {value}\n".encode()


def _heading(name: str, meaning: str) -> bytes:
    return f"# HELP {name} {meaning}\n# TYPE {name} gauge\n".encode()
