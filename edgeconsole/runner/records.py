"""The runner's records. They are stored by position, so only ever append to their fields."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, dataclass_transform
else:

    def dataclass_transform():
        return lambda kind: kind


FAILURES = ("failed", "timed_out")
# Stored by position too.
TRANSITIONS = (
    "run.created",
    "run.queued",
    "run.dispatching",
    "attempt.starting",
    "attempt.running",
    "run.running",
    "run.cancel_requested",
    "run.retry_wait",
    "attempt.succeeded",
    "attempt.failed",
    "attempt.cancelled",
    "attempt.timed_out",
    "run.succeeded",
    "run.failed",
    "run.cancelled",
    "run.timed_out",
    "run.missed",
    "run.unknown",
    "attempt.unknown",
)
ACTORS = ("user", "scheduler", "worker", "executor", "reconciler")

# A project and a task's id.
TaskKey = tuple[str, str]
# A name, and facts that each become an EDGECONSOLE_EVENT_* variable.
Event = tuple[str, dict[str, str]]


@dataclass_transform()
class Plain:
    """Like a dataclass, whose module alone takes longer to load than a whole run may."""

    def __init__(self, *values: Any, **named: Any) -> None:
        vars(self).update(zip(type(self).__annotations__, values, strict=False), **named)

    def row(self) -> list[Any]:
        return [getattr(self, name) for name in type(self).__annotations__]


class Places(Plain):
    """The folders and limits that the runner works with."""

    data: str
    runtime: str
    database: str
    key: str
    plan: str
    claims: str
    logs: str
    # In the runtime folder, and then in a folder in RAM for when that takes no writes.
    notes: Sequence[str]
    log_head_bytes: int
    all_logs_bytes: int
    runs_kept_per_task: int


class Job(Plain):
    """One revision of a task, as the runner needs it. A task that cannot run here has no `argv`."""

    project: str
    task_id: str
    revision: int
    content_digest: str
    # Tells the task from a deleted one that had its id.
    created_at_ms: int
    is_enabled: bool
    argv: Sequence[str] = ()
    variables: Sequence[tuple[str, str]] = ()
    # A variable, a secret's name, and its version or 0 for the latest.
    secrets: Sequence[tuple[str, str, int]] = ()
    bundle: str = ""
    directory: str = ""
    user: str = ""
    stdin: str = ""
    timeout_ms: int = 0
    retries: int = 0
    keeps_trying: bool = False
    may_overlap: bool = False
    group: str = ""
    ok_exit: Sequence[int] = (0,)
    fail_on: Sequence[str] = ()
    alert_after: int = 1
    # "alert", "heartbeat", or empty. Neither of the two waits for a group or rests in a pause.
    role: str = ""
    paused_until_ms: int = 0
    # Each is a plan.Schedule, a trigger's id, since when it counts, and whether it catches up.
    schedules: Sequence[tuple[tuple[str, str, int], str, int, bool]] = ()
    # An event's name, and the id of the trigger that waits for it.
    events: Sequence[tuple[str, str]] = ()
    # When the box's last pause ended.
    resumed_at_ms: int = 0

    @property
    def key(self) -> TaskKey:
        return self.project, self.task_id


class Results(Plain):
    """How a task has fared lately."""

    created_at_ms: int
    failures_in_a_row: int = 0
    has_raised_failure: bool = False
    usual_ms: int | None = None
    last_duration_ms: int = 0
    last_ended_ms: int = 0


class Attempt(Plain):
    id: str
    created_at_ms: int
    status: str = "claimed"
    started_at_ms: int | None = None
    finished_at_ms: int | None = None
    exit_code: int | None = None
    signal: str | None = None
    error: str | None = None
    log_bytes: int = 0
    log_truncated: bool = False
    output_lost: bool = False
    # While it runs: the id of its process, and when that started, as `processes.identity` gives it.
    process: tuple[int, str] | None = None


class Run(Plain):
    # Its place in the database, once it is stored.
    sequence: int
    id: str
    project: str
    task_id: str
    revision: int
    content_digest: str
    may_overlap: bool
    created_at_ms: int
    attempts: list[Attempt]
    trigger_id: str | None = None
    event: Event | None = None
    status: str = "queued"
    finished_at_ms: int | None = None
    # Each is (type, actor, milliseconds since the run was created).
    transitions: Sequence[tuple[int, int, int]] = ()
    cancel_reason: str | None = None
    cancel_requested_at_ms: int | None = None
    # When a waiting run may start.
    retry_at_ms: int | None = None
    skipped_starts: int = 0
    waiting_for: str | None = None
    # For an entry that stands for due times: how many, the first, and the last unless counting stopped early.
    due_times: tuple[int, int, int | None] | None = None
    # Further events that an alert reports in the same message, each with its time.
    joined_events: Sequence[tuple[Event, int]] = ()
    # Attempts of a long-suffering alert that are no longer listed.
    attempts_dropped: int = 0
    # The same for all runs of a task. It starts the names of its logs.
    task_number: int | None = None

    @property
    def key(self) -> TaskKey:
        return self.project, self.task_id

    @property
    def log_prefix(self) -> int:
        return self.sequence if self.task_number is None else self.task_number

    @property
    def attempt(self) -> Attempt:
        return self.attempts[-1]

    @property
    def attempt_number(self) -> int:
        return len(self.attempts) + self.attempts_dropped

    @property
    def is_scheduled(self) -> bool:
        return self.trigger_id is not None and self.event is None

    def note(self, transition: str, actor: str, now_ms: int) -> None:
        step = (TRANSITIONS.index(transition), ACTORS.index(actor), now_ms - self.created_at_ms)
        self.transitions = [*self.transitions, step]

    def row(self) -> list[Any]:
        return [
            [each.row() for each in value] if value is self.attempts else value for value in super().row()
        ]


def run_from(row: Sequence[Any]) -> Run:
    run = Run(*row)
    run.attempts = [Attempt(*attempt) for attempt in vars(run)["attempts"]]
    return run


def boot_id() -> str:
    with open("/proc/sys/kernel/random/boot_id", "rb", buffering=0) as file:
        return os.fsdecode(file.read().strip())
