"""The kinds of trigger: a cron schedule, an event, and the success of another task."""

from typing import Literal

from msgspec import Struct

from edgeconsole import validation
from edgeconsole.cron import zones
from edgeconsole.errors import Invalid
from edgeconsole.store import events
from edgeconsole.tasks.definitions import specs
from edgeconsole.tasks.definitions.specs import Spec

CRON_SCHEMA = "qinglong/cron@v1"
EVENT_SCHEMA = "edgeconsole/event@v1"
AFTER_SCHEMA = "edgeconsole/after@v1"
OWN_EVENTS = (
    "boot",
    "run.failed",
    "run.recovered",
    "concern.raised",
    "concern.cleared",
    "order.waiting",
    "order.deadline",
    "order.failed",
    "order.no_match",
    "order.needs_person",
    "order.late_report",
    "subscription.waiting",
)
_OWN_PREFIXES = ("run.", "concern.", "order.")
_BOUNDS = specs.Bounds(values=512, depth=8, members=128, string_bytes=4096, total_bytes=16384)


class Cron(Struct, rename="camel"):
    expression: str
    timezone: str
    misfire_policy: Literal["skip", "fire_once"]


class OnEvent(Struct):
    event: str


class After(Struct, rename="camel"):
    task_id: str

    @property
    def event(self) -> str:
        """As the triggers table has it. No event that can be raised has a colon in its name."""
        return f"after:{self.task_id}"


class TriggerEntry(validation.Request):
    """A trigger, as it travels beside its task's definition."""

    trigger_id: validation.Id
    spec: Spec
    enabled: bool


def cron(expression: str, timezone: str = zones.LOCAL, misfire_policy: str = "skip") -> Spec:
    return Spec(
        CRON_SCHEMA, {"expression": expression, "timezone": timezone, "misfirePolicy": misfire_policy}
    )


def on_event(event: str) -> Spec:
    return Spec(EVENT_SCHEMA, {"event": event})


def after(task_id: str) -> Spec:
    return Spec(AFTER_SCHEMA, {"taskId": task_id})


def parse(spec: Spec) -> Cron | OnEvent | After:
    if spec.schema == CRON_SCHEMA:
        return validation.convert(spec.config, Cron, at="spec.config")
    if spec.schema == EVENT_SCHEMA:
        return validation.convert(spec.config, OnEvent, at="spec.config")
    if spec.schema == AFTER_SCHEMA:
        return validation.convert(spec.config, After, at="spec.config")
    raise Invalid("spec.schema", f"must be {CRON_SCHEMA}, {EVENT_SCHEMA} or {AFTER_SCHEMA}")


def normalize(spec: Spec) -> Spec:
    """Check a trigger's spec, and give the spelling to store."""
    specs.check_bounds(spec, _BOUNDS)
    config = parse(spec)
    for path in specs.foreign_keys("spec.config", spec.config, type(config)):
        raise specs.unknown_key(path)
    if isinstance(config, OnEvent):
        check_event("spec.config.event", config.event)
        return spec
    if isinstance(config, After):
        validation.check_id("spec.config.taskId", config.task_id)
        return spec
    try:
        expression, timezone = normalize_schedule(config.expression, config.timezone)
    except Invalid as invalid:
        raise invalid.within("spec.config") from None
    return Spec(spec.schema, spec.config | {"expression": expression, "timezone": timezone})


def check_event(field: str, name: str, *, is_emitted: bool = False) -> None:
    """Refuse a name that would wait for ever as a misspelling of ours, or that `emit` would forge."""
    events.check_name(field, name)
    dotted = name.replace("_", ".").replace("-", ".")
    is_reserved = name.startswith(_OWN_PREFIXES) or any(dotted == own.replace("_", ".") for own in OWN_EVENTS)
    if is_reserved and (is_emitted or name not in OWN_EVENTS):
        verdict = "is kept for edgeconsole's own events" if is_emitted else "is no event"
        problem = (
            f"{name} {verdict}. edgeconsole raises {', '.join(OWN_EVENTS)}; "
            "give your own events other names, such as wan.up"
        )
        raise Invalid(field, problem, reason="unknown_event", events=OWN_EVENTS)


def normalize_schedule(expression: str, timezone: str) -> tuple[str, str]:
    from edgeconsole.cron import schedule

    try:
        expression = schedule.normalize(expression)
    except ValueError as error:
        raise Invalid("expression", f"is not valid: {error}", reason="bad_schedule") from None
    try:
        return expression, zones.canonical_zone(timezone)
    except ValueError as error:
        raise Invalid("timezone", f"is not valid: {error}", reason="bad_zone") from None


def describe(spec: Spec) -> str:
    from edgeconsole.cron import schedule

    config = parse(spec)
    if isinstance(config, OnEvent):
        return f"on the event {config.event}"
    if isinstance(config, After):
        return f"after task {config.task_id} succeeds"
    catch_up = "; once more after a missed time" if config.misfire_policy == "fire_once" else ""
    return f"{config.expression} ({schedule.describe(config.expression)}; zone {config.timezone}{catch_up})"
