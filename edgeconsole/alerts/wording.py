"""What an alert says, worked out from the variables that the scheduler gives an event's task."""

import os
import re
import socket
import time
from collections.abc import Iterator, Mapping

import msgspec

from edgeconsole import clock, validation
from edgeconsole.alerts import phrases
from edgeconsole.text import visible

TEST = "test"
TAIL_BYTES = 2000
TAIL_LINES = 20
# Of a longer burst, only the names are listed.
MAX_EVENTS_IN_FULL = 8
_KINDS_IN_TITLE = 3
_NAME_CHARACTERS = 60
_COLOUR = "\x1b\\[[0-9;]*m"
_PREFIX = "EDGECONSOLE_EVENT_"

Facts = Mapping[str, str]


class WebhookEvent(validation.Record, kw_only=True):
    """As a webhook gets it."""

    event: str
    at_ms: int
    task_id: str | None = None
    run_id: str | None = None
    status: str | None = None
    exit_code: int | None = None
    order_id: str | None = None
    concern: str | None = None


class Alert(msgspec.Struct, kw_only=True):
    id: str
    host: str
    project_id: str
    title: str
    message: str
    tone: str
    events: list[WebhookEvent]

    @property
    def text(self) -> str:
        return f"{self.title}\n{self.message}"

    @property
    def is_urgent(self) -> bool:
        return self.tone in ("failure", "order")

    def webhook_body(self) -> dict[str, object]:
        return {
            "id": self.id,
            "host": self.host,
            "projectId": self.project_id,
            "title": self.title,
            "message": self.message,
            **msgspec.to_builtins(self.events[0]),
            "events": self.events,
        }


def versions(variables: Mapping[str, str], language: str = "en", *, with_log: bool = True) -> Iterator[Alert]:
    """One alert, told in ever fewer words, for services to take the first that fits."""
    events = _events_of(variables)
    project = variables.get("EDGECONSOLE_PROJECT_ID", "default")
    writer = _Writer(events, project, language, with_log)
    run_id = variables.get("EDGECONSOLE_RUN_ID", "")
    # Events may join between attempts, and a receiver that drops repeats must not drop those.
    alert_id = run_id if len(events) == 1 else f"{run_id}-{len(events)}"
    records = [_record(facts) for facts in events]
    for message in writer.messages():
        yield Alert(
            id=alert_id,
            host=writer.host,
            project_id=project,
            title=writer.title(),
            message=message,
            tone=writer.tone(),
            events=records,
        )


def _events_of(variables: Mapping[str, str]) -> list[Facts]:
    """A run that no event started sends a test."""
    burst = msgspec.json.decode(variables.get("EDGECONSOLE_EVENTS") or "[]", type=list[dict[str, str | int]])
    events = [{name: str(fact) for name, fact in event.items()} for event in burst] or [
        {name.removeprefix(_PREFIX): fact for name, fact in variables.items() if name.startswith(_PREFIX)}
    ]
    defaults = {"NAME": TEST, "AT_MS": str(clock.now_ms())}
    return [defaults | {name: fact for name, fact in event.items() if fact} for event in events]


def _record(facts: Facts) -> WebhookEvent:
    return WebhookEvent(
        event=facts["NAME"],
        at_ms=int(facts["AT_MS"]),
        task_id=facts.get("TASK_ID"),
        run_id=facts.get("RUN_ID"),
        status=facts.get("STATUS"),
        exit_code=int(facts["EXIT_CODE"]) if "EXIT_CODE" in facts else None,
        order_id=facts.get("ORDER_ID"),
        concern=facts.get("KIND"),
    )


class _Writer:
    def __init__(self, events: list[Facts], project: str, language: str, with_log: bool) -> None:
        self.host = visible(socket.gethostname())
        self._events = events
        self._project = project
        self._language = language
        self._with_log = with_log
        self._latest = _latest_by_name(events)

    def title(self) -> str:
        titles = [self._title_of(group) for group in self._latest]
        shown = titles[:_KINDS_IN_TITLE] + (["…"] if len(titles) > _KINDS_IN_TITLE else [])
        return f"{self.host}: {self._say(phrases.SEPARATOR).join(shown)}"

    def tone(self) -> str:
        return _phrases_of(self._latest[0][0]).tone

    def messages(self) -> Iterator[str]:
        count = len(self._events)
        if count <= MAX_EVENTS_IN_FULL:
            room = TAIL_BYTES // count
            for log_bytes in (room, room * 3 // 4, room // 2, room // 4, 0):
                yield "\n\n".join(self._account(facts, log_bytes) for facts in self._events)
        names = max(map(len, self._latest))
        while names:
            yield self._summary(names, with_cause=True)
            yield self._summary(names, with_cause=False)
            names = names * 3 // 4
        yield self._span()

    def _say(self, pair: phrases.Pair, **values: object) -> str:
        return pair[phrases.LANGUAGES.index(self._language)].format(**values)

    def _title_of(self, group: list[Facts]) -> str:
        words = _phrases_of(group[0])
        title = words.title if len(group) == 1 else words.title_of_many
        return self._say(title, subject=self._subject(group[0]), count=len(group))

    def _summary(self, most_names: int, with_cause: bool) -> str:
        lines = []
        for group in self._latest:
            names = [self._subject(facts) for facts in group[:most_names]]
            if len(group) > most_names:
                names.append(self._say(phrases.AND_MORE, count=len(group) - most_names))
            title, listed = self._title_of(group), self._say(phrases.SEPARATOR).join(names)
            lines.append(title if listed in title else f"{title}: {listed}")
        lines.append(self._span())
        # What goes wrong together mostly has one cause, so the first of each kind stands for the rest.
        for first, *_ in self._latest:
            if with_cause and _phrases_of(first).tone == "failure":
                lines += ["", self._account(first, TAIL_BYTES // 4)]
        return "\n".join(lines)

    def _span(self) -> str:
        first, last = _local_time(self._events[0]["AT_MS"]), _local_time(self._events[-1]["AT_MS"])
        return first if first == last else self._say(phrases.SPAN, first=first, last=last)

    def _subject(self, facts: Facts) -> str:
        task = facts.get("SUBSCRIPTION") or facts.get("TASK_ID", "")
        if task and self._project != "default":
            task = f"{self._project}/{task}"
        if "KIND" in facts:
            kind = facts["KIND"]
            title = self._say(phrases.CONCERN_TITLES[kind]) if kind in phrases.CONCERN_TITLES else kind
            # Times are mostly missed by many tasks, of which the facts name only one.
            return f"{title} ({task})" if task and kind != "missed" else title
        if "TITLE" in facts:
            title = " ".join(facts["TITLE"].split())
            title = title if len(title) <= _NAME_CHARACTERS else f"{title[:_NAME_CHARACTERS]}…"
            return f'"{visible(title)}" × {facts.get("QUANTITY", 1)}'
        return task or facts.get("ORDER_ID") or facts["NAME"]

    def _account(self, facts: Facts, log_bytes: int) -> str:
        name, subject = facts["NAME"], self._subject(facts)
        sentence = self._say(
            _phrases_of(facts).sentence,
            subject=subject,
            when=_local_time(facts["AT_MS"]),
            host=self.host,
            ending=self._ending(facts),
            what=f"{subject}。" if self._has_chinese_advice(facts) else facts.get("WHAT", subject),
        )
        details: list[str] = []
        if name == "concern.raised":
            details = self._advice(facts)
        elif name.startswith("order."):
            details = self._order_details(facts)
        elif name == "subscription.waiting":
            details = [
                self._say(phrases.UPDATE_SIZE, files=facts["FILES"], tasks=facts["TASKS"]),
                self._say(phrases.UPDATE_ADVICE, command=facts["COMMAND"]),
            ]
        elif name == "run.failed" and self._with_log and log_bytes:
            details = self._tail(facts.get("LOG", os.devnull), log_bytes)
        return "\n".join(map(visible, [sentence, *details]))

    def _ending(self, facts: Facts) -> str:
        error = facts.get("ERROR", "")
        if facts.get("STATUS") == "timed_out":
            return self._say(phrases.TIMED_OUT)
        if "EXIT_CODE" in facts and error != "fail_on":
            return self._say(phrases.EXITED, code=facts["EXIT_CODE"])
        reason = self._say(phrases.ERRORS[error]) if error in phrases.ERRORS else error.replace("_", " ")
        return self._say(phrases.FAILED, reason=reason)

    def _has_chinese_advice(self, facts: Facts) -> bool:
        return self._language == "zh" and facts.get("KIND") in phrases.CHINESE_CONCERN_ADVICE

    def _advice(self, facts: Facts) -> list[str]:
        if self._has_chinese_advice(facts):
            return [phrases.CHINESE_CONCERN_ADVICE[facts["KIND"]], phrases.CHINESE_SEE_STATUS]
        return [facts[name] for name in ("STOPS", "REMEDY") if name in facts]

    def _order_details(self, facts: Facts) -> list[str]:
        causes = [facts.get("REASON", ""), facts.get("OUTCOME", "")]
        lines = [
            self._say(phrases.ORDER_DETAILS[cause]) for cause in causes if cause in phrases.ORDER_DETAILS
        ]
        if "ORDER_REFERENCE" in facts:
            lines.append(self._say(phrases.ORDER_REFERENCE, reference=facts["ORDER_REFERENCE"]))
        if "NOTE" in facts:
            lines.append(self._say(phrases.NOTE, note=facts["NOTE"]))
        if "DEADLINE_MS" in facts:
            lines.append(self._say(phrases.DEADLINE, when=_local_time(facts["DEADLINE_MS"])))
        if facts["NAME"] == "order.late_report" and facts.get("STATUS") == "MANUAL_REQUIRED":
            lines.append(self._say(phrases.LOOK_AGAIN))
        if "TITLE" in facts and "ORDER_ID" in facts:
            lines.append(self._say(phrases.PURCHASE, id=facts["ORDER_ID"]))
        return lines

    def _tail(self, path: str, most_bytes: int) -> list[str]:
        """The end of a log. Secrets were masked as it was written."""
        try:
            with open(path, "rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - most_bytes))
                text = file.read(most_bytes).decode(errors="replace")
        except OSError:
            return [self._say(phrases.LOG_GONE)]
        lines = re.sub(_COLOUR, "", text).expandtabs(4).rstrip().splitlines()[-TAIL_LINES:]
        shown = "\n".join(map(visible, lines)).encode()[-most_bytes:].decode(errors="ignore")
        return ["", *shown.split("\n")] if shown else []


def _phrases_of(facts: Facts) -> phrases.EventPhrases:
    return phrases.EVENTS.get(facts["NAME"], phrases.OTHER_EVENT)


def _latest_by_name(events: list[Facts]) -> list[list[Facts]]:
    """The last event of each task, order or concern, grouped by name, with the most pressing first.

    So a task that failed and recovered while the line was down counts as recovered.
    """
    latest = {}
    for facts in events:
        subject = facts.get("KIND"), facts.get("TASK_ID"), facts.get("ORDER_ID")
        latest[subject if any(subject) else facts["NAME"]] = facts
    groups: dict[str, list[Facts]] = {name: [] for name in phrases.EVENTS}
    for facts in latest.values():
        groups.setdefault(facts["NAME"], []).append(facts)
    return [group for group in groups.values() if group]


def _local_time(at_ms: str) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(int(at_ms) // 1000))
