"""Schedules and zones as Kubernetes reads them. Each function raises ValueError if it cannot say one."""

from datetime import UTC, datetime, timedelta, timezone

from cronsim import CronSim

from edgeconsole.cron import schedule, zones

_WEEK = set(range(7))
_MONTH = set(range(1, 32))


def expression_for(expression: str) -> tuple[str, int]:
    """Five fields that are due in the same minutes, and the second at which the original is."""
    fields = ["*" if field == "?" else field for field in schedule.NAMED.get(expression, expression).split()]
    parsed = CronSim(" ".join(fields), datetime.min)
    minute, hour, day, month, _ = fields[-5:]
    if len(parsed.seconds) > 1:
        raise ValueError("Kubernetes starts a job at most once a minute")
    weekdays = {item % 7 for item in parsed.weekdays if isinstance(item, int)}
    if not parsed.days <= _MONTH or any(isinstance(item, tuple) for item in parsed.weekdays):
        raise ValueError("Kubernetes has no L, W or # in a schedule")
    is_any_day, is_any_weekday = parsed.days == _MONTH, weekdays == _WEEK
    # Kubernetes takes either day field to be enough, unless one of them is a plain *.
    if not parsed.day_and and (is_any_day or is_any_weekday):
        is_any_day = is_any_weekday = True
    if parsed.day_and and not (is_any_day or is_any_weekday):
        raise ValueError("Kubernetes cannot require both a day of the month and a weekday")
    weekday = "*" if is_any_weekday else ",".join(map(str, sorted(weekdays)))
    return " ".join([minute, hour, "*" if is_any_day else day, month, weekday]), min(parsed.seconds)


def zone_for(name: str, stand_in: str | None) -> str:
    """An IANA name. `stand_in` serves for a POSIX TZ string."""
    zone = zones.load_zone(name)
    if zone is UTC:
        return "Etc/UTC"
    if not isinstance(zone, timezone) and "," not in name:
        return name
    if stand_in:
        return stand_in
    if isinstance(zone, timezone):
        hours, rest = divmod(zone.utcoffset(None), timedelta(hours=1))
        if not rest and -12 <= hours <= 14:
            # These names count westwards, as POSIX does.
            return f"Etc/GMT{-hours:+}"
    raise ValueError(f"Kubernetes takes no POSIX zone such as {name}; give its IANA name with --tz")
