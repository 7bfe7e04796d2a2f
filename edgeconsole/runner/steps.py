"""The steps of a run, from queued to final. They change the record, and nothing else."""

from __future__ import annotations

import os
from binascii import crc32

from edgeconsole import ids
from edgeconsole.runner.records import Attempt, Event, Job, Plain, Run

LONGEST_RETRY_DELAY_MS = 3_600_000
# Hourly from the ninth on, which comes to a week.
MAX_ATTEMPTS = 177
# So that an alert leaves within five minutes of the line's return. These attempts come to a week too.
LONGEST_ALERT_DELAY_MS = 240_000
MAX_ALERT_ATTEMPTS = 2526
_ALERT_ATTEMPTS_LISTED = 11
LONGEST_WAIT_MS = 86_400_000


class Outcome(Plain):
    finished_at_ms: int
    exit_code: int | None = None
    signal: str | None = None
    error: str | None = None
    # Set if we ended it: user, timeout or shutdown.
    stop_reason: str | None = None
    stopped_at_ms: int = 0
    log_bytes: int = 0
    log_truncated: bool = False
    output_lost: bool = False
    # How long an alert's service asked to be left alone.
    retry_after_ms: int = 0


def new_run(job: Job, now_ms: int, trigger_id: str | None = None, event: Event | None = None) -> Run:
    run = Run(
        sequence=0,
        task_number=crc32(f"{job.project}/{job.task_id}".encode()),
        id=_new_id(now_ms),
        project=job.project,
        task_id=job.task_id,
        revision=job.revision,
        content_digest=job.content_digest,
        may_overlap=job.may_overlap,
        created_at_ms=now_ms,
        attempts=[Attempt(ids.new_uuid(), now_ms)],
        trigger_id=trigger_id,
        event=event,
    )
    for transition in ("run.created", "run.queued"):
        run.note(transition, "user" if trigger_id is None else "scheduler", now_ms)
    return run


def is_ready(run: Run, now_ms: int) -> bool:
    # A longer wait than any means that the clock has gone back since.
    return run.retry_at_ms is None or not 0 < run.retry_at_ms - now_ms <= LONGEST_WAIT_MS


def begin(run: Run, now_ms: int) -> None:
    if run.status == "retry_wait":
        run.attempts.append(Attempt(ids.new_uuid(), now_ms))
    run.status = run.attempt.status = "running"
    run.attempt.started_at_ms, run.retry_at_ms, run.waiting_for = now_ms, None, None
    run.note("run.dispatching", "scheduler", now_ms)
    run.note("attempt.starting", "worker", now_ms)
    run.note("attempt.running", "executor", now_ms)
    run.note("run.running", "executor", now_ms)


def drop_last_attempt(run: Run) -> Attempt | None:
    """Before an alert's retry, once it has a long list of them: a week of them would outgrow any reply."""
    if len(run.attempts) <= _ALERT_ATTEMPTS_LISTED:
        return None
    # Four to begin it, one for its end, and one for the wait.
    run.transitions, run.attempts_dropped = run.transitions[:-6], run.attempts_dropped + 1
    return run.attempts.pop()


def request_cancel(run: Run, reason: str, now_ms: int) -> None:
    """A waiting run ends here. A running one is stopped by the runner, which then calls `finish`."""
    _note_cancel(run, reason, now_ms)
    if run.status == "queued":
        run.attempt.status, run.attempt.finished_at_ms = "cancelled", now_ms
        run.note("attempt.cancelled", "reconciler", now_ms)
    if run.status != "running":
        _close(run, "cancelled", "reconciler", now_ms)


def close_unstarted(run: Run, status: str, cause: str, now_ms: int) -> None:
    """Make a queued run the entry for due times that were `missed`, or whose result is `unknown`."""
    run.attempt.status, run.attempt.error, run.attempt.finished_at_ms = status, cause, now_ms
    run.due_times = run.due_times or (1, run.created_at_ms, run.created_at_ms)
    _close(run, status, "reconciler", now_ms)


def finish(run: Run, job: Job, outcome: Outcome) -> None:
    """Record how the running attempt ended, and then either the wait for a retry or the run's end."""
    now_ms, attempt = outcome.finished_at_ms, run.attempt
    keeps_trying = _must_keep_trying(run, job, outcome)
    if outcome.stop_reason is not None and not keeps_trying:
        status = "timed_out" if outcome.stop_reason == "timeout" else "cancelled"
        if run.cancel_reason is None:
            _note_cancel(run, outcome.stop_reason, outcome.stopped_at_ms)
    elif outcome.error == "status_lost":
        status = "unknown"
    else:
        status = "succeeded" if outcome.exit_code in job.ok_exit and not outcome.error else "failed"
    actor = "reconciler" if outcome.stop_reason or outcome.error == "interrupted" else "executor"
    attempt.status, attempt.finished_at_ms, attempt.process = status, now_ms, None
    attempt.exit_code, attempt.signal, attempt.error = outcome.exit_code, outcome.signal, outcome.error
    attempt.log_bytes, attempt.log_truncated = outcome.log_bytes, outcome.log_truncated
    attempt.output_lost = outcome.output_lost
    run.note(f"attempt.{status}", actor, now_ms)
    # An interrupted run is not retried: it may be a reboot.
    may_retry = keeps_trying or (run.attempt_number <= job.retries and outcome.error != "interrupted")
    if status == "failed" and may_retry and run.cancel_reason is None:
        run.status, run.retry_at_ms = "retry_wait", now_ms + _retry_delay_ms(run, job, outcome)
        run.note("run.retry_wait", actor, now_ms)
    else:
        _close(run, status, actor, now_ms)


def _new_id(now_ms: int) -> str:
    """A UUID whose last group starts with the time, so an hour's runs share a few pages of their index."""
    uuid = ids.new_uuid()
    return f"{uuid[:24]}{now_ms // 1000 & 0xFFFFFFFF:08x}{uuid[32:]}"


def _must_keep_trying(run: Run, job: Job, outcome: Outcome) -> bool:
    """With keepTrying, an attempt that was cut short or asks for another is not limited by `retries`."""
    is_cut_short = outcome.stop_reason in ("timeout", "shutdown") or outcome.error == "interrupted"
    is_wanted = is_cut_short or (outcome.stop_reason is None and outcome.exit_code == os.EX_TEMPFAIL)
    limit = MAX_ALERT_ATTEMPTS if job.role == "alert" else MAX_ATTEMPTS
    return job.keeps_trying and is_wanted and run.cancel_reason is None and run.attempt_number < limit


def _retry_delay_ms(run: Run, job: Job, outcome: Outcome) -> int:
    longest_ms = LONGEST_ALERT_DELAY_MS if job.role == "alert" else LONGEST_RETRY_DELAY_MS
    delay_ms: int = min(1000 * 3 ** min(run.attempt_number - 1, 9), longest_ms)
    return max(delay_ms, min(outcome.retry_after_ms, LONGEST_WAIT_MS))


def _note_cancel(run: Run, reason: str, now_ms: int) -> None:
    run.cancel_reason, run.cancel_requested_at_ms = reason, now_ms
    run.note("run.cancel_requested", "user" if reason == "user" else "reconciler", now_ms)


def _close(run: Run, status: str, actor: str, now_ms: int) -> None:
    run.status, run.finished_at_ms, run.retry_at_ms, run.waiting_for = status, now_ms, None, None
    run.note(f"run.{status}", actor, now_ms)
