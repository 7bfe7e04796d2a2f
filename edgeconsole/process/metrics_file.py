"""The file for a textfile collector. It is written from what the runner has, so it needs no database."""

from __future__ import annotations

from edgeconsole.process.handover import Handover
from edgeconsole.runner import metrics
from edgeconsole.runner.concerns import Concern
from edgeconsole.runner.runner import Runner
from edgeconsole.store import files


def write(state: Handover, runner: Runner, further_concerns: list[Concern]) -> None:
    plan, results = runner.plan, runner.queue.results
    rows = [(key, key not in plan.disabled, results.get(key)) for key in sorted(plan.tasks)]
    pieces = [*metrics.pieces([rows], [*runner.raised.all.values(), *further_concerns])]
    pieces.append(metrics.orders_waiting(state.orders_waiting))
    if runner.scheduler is not None and (next_ms := runner.scheduler.times.next_ms) is not None:
        # A file cannot say that its writer has frozen, but this then falls into the past.
        pieces.append(
            metrics.gauge("edgeconsole_next_due_timestamp_seconds", "The next due time.", next_ms / 1000)
        )
    # The collector is usually another account.
    files.replace_file(state.metrics_file, b"".join(pieces), durable=False, mode=0o644)
