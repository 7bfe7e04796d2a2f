"""Concerns: what each kind says, and raising and clearing each once."""

from __future__ import annotations

from edgeconsole.runner.records import Event, Plain, TaskKey

# For each kind: what is wrong, what it stops, and what to do.
_WORDING = {
    "server_stopped": (
        "The server is not running.",
        "No schedule or event starts a task, and no alert is sent.",
        "Start the service, or run `edgeconsole serve`.",
    ),
    "overdue": (
        "Task {task} is overdue: the server has not started it.",
        "No task starts and no alert is sent while the server is frozen.",
        "Read the service's log, and restart it.",
    ),
    "missed": (
        "Due times of {tasks} were missed, since {detail}.",
        "Those runs did not happen.",
        "`edgeconsole task runs{project}` shows which. Run them by hand, or give them --catch-up.",
    ),
    "clock_step": (
        "The clock was stepped {detail}.",
        "Due times that it jumped over were missed, and those that come again are not repeated.",
        "Check NTP.",
    ),
    "clock_behind": (
        "The clock is {detail} behind the last thing recorded.",
        "Schedules may run at wrong times, or rest until it has caught up.",
        "Check NTP. If the clock is right and was wrong before, saving any task clears this.",
    ),
    "stuck": (
        "A run of {task} is stuck.",
        "Its schedule starts nothing until that run ends.",
        "Read `edgeconsole task log {task}{project}`, then `edgeconsole task stop {task}{project}`,"
        " and give it a --timeout.",
    ),
    "ceiling": (
        "Task {task} has reached the ceiling of {detail}.",
        "Further runs wait, or are missed.",
        "Find those that hang with `edgeconsole task runs{project}`, stop them, and give them a --timeout.",
    ),
    "database": (
        "The database cannot be used: {detail}.",
        "Changes are refused. Tasks and alerts go on, and their history is stored afterwards.",
        "`edgeconsole doctor` checks the data folder and its disk.",
    ),
    "claims": (
        "Due times cannot be recorded on the disk that holds the data folder.",
        "No schedule runs in the first ten minutes after a boot, since it may be the one that reboots.",
        "Free some space on that disk, or make it writable.",
    ),
    "runtime": (
        "The disk that holds the runtime folder takes no writes.",
        "Logs are lost, and approvals are refused. Tasks go on.",
        "Free some space on that disk, or make it writable.",
    ),
    "output_lost": (
        "Output of {task} was lost, since the disk for logs is full or read-only.",
        "Its log is incomplete. Tasks go on.",
        "Free some space on that disk, or make it writable.",
    ),
    "alerts_undelivered": (
        "Alerts through {task} are not being delivered.",
        "You are not told of failures there.",
        "`edgeconsole task log {task}{project}` says why, and `edgeconsole notify test{project}` tries it.",
    ),
    "zone": (
        "Task {task} cannot be scheduled: {detail}.",
        "Schedules in that zone start nothing.",
        "Install the zone's file, or choose another zone.",
    ),
    "runs_twice": (
        "Task {task} runs twice, as it is also {detail}.",
        "Cron and edgeconsole both start it.",
        "Comment the line out, or disable the task.",
    ),
    "evidence_full": ("There is no room for screenshots.", "Devices get no new purchases.", "{detail}"),
    "order_needs_person": (
        "The purchase {detail} needs a person.",
        "Whether it was ordered is not known.",
        "Look in the shop, then resolve the purchase in the console.",
    ),
}
MISS_REASONS = {
    "server_off": "the server was off",
    "stalled": "the server was stalled",
    "clock_step": "the clock was stepped",
    "waited_too_long": "a group had no room for an hour",
    "ceiling": "too many runs were under way",
    "no_claim": "nothing could be recorded, so soon after a boot",
    "power_cut": "a power cut or crash lost the result",
}
_PER_TASK = ("stuck", "ceiling", "alerts_undelivered")
LONGEST_HOLD_MS = 86_400_000


class Concern(Plain):
    kind: str
    # None for one that is seen from outside the server, where nothing tells when it began.
    since_ms: int | None = None
    # None for the whole box.
    project: str | None = None
    task_id: str | None = None
    run_id: str | None = None
    # How many tasks it is about, if more than the one named.
    count: int | None = None
    detail: str = ""
    # Set for something that happened, and is shown for a while. Any other lasts as long as its cause.
    until_ms: int | None = None

    @property
    def key(self) -> tuple[str, str | None, str | None]:
        return self.kind, self.project, self.task_id if self.kind in _PER_TASK else None

    def is_over(self, now_ms: int) -> bool:
        return self.until_ms is not None and not 0 < self.until_ms - now_ms <= LONGEST_HOLD_MS

    def sentences(self) -> list[str]:
        """What is wrong, what it stops, and what to do."""
        tasks = f"{self.task_id} and {self.count - 1} more" if self.count and self.count > 1 else self.task_id
        project = "" if self.project in (None, "default") else f" --project {self.project}"
        values = {"task": self.task_id, "project": project, "tasks": tasks, "detail": self.detail}
        return [text.format_map(values) for text in _WORDING[self.kind]]

    def event(self, name: str) -> Event:
        facts = dict(zip(("WHAT", "STOPS", "REMEDY"), self.sentences(), strict=True), KIND=self.kind)
        return name, facts | ({"TASK_ID": self.task_id} if self.task_id else {})


class Raised:
    """The concerns that have been alerted, and not yet cleared."""

    def __init__(self) -> None:
        self.all: dict[object, Concern] = {}
        self._happened: dict[object, Concern] = {}

    def hold(self, concern: Concern) -> None:
        """Note something that happened. It is raised by the next `update`."""
        self._happened[concern.key] = concern

    def release(self, kind: str, task: TaskKey | None = None) -> None:
        """With `task`, only a concern that is about it alone."""
        for concern in self.all.values():
            is_about_task = (concern.project, concern.task_id) == task and concern.count == 1
            if concern.kind == kind and (task is None or is_about_task):
                concern.until_ms = 0

    def update(self, lasting: list[Concern], now_ms: int) -> tuple[list[Concern], list[Concern]]:
        """Give those that are new, and those that have cleared."""
        before = self.all
        held = {key: old for key, old in before.items() if old.until_ms and not old.is_over(now_ms)}
        self.all = held | self._happened | {concern.key: concern for concern in lasting}
        self._happened = {}
        for key in self.all.keys() & before.keys():
            self.all[key].since_ms = before[key].since_ms
        return (
            [concern for key, concern in self.all.items() if key not in before],
            [concern for key, concern in before.items() if key not in self.all],
        )


def span(milliseconds: float) -> str:
    seconds = abs(milliseconds) / 1000
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.3g} s" if seconds >= 1 else f"{abs(milliseconds):.0f} ms"
