import json
import re
import subprocess
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import kubernetes_validate
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeconsole.cron import schedule, zones
from edgeconsole.fleet import kubernetes_times
from edgeconsole.tasks.schedules import trigger_specs
from edgeconsole.tasks.schedules.trigger_specs import cron
from edgeconsole.tasks.secrets import refs, vault
from tests.support import sample


def export(box, *flags):
    """The CronJobs by name, each checked against Kubernetes' schema, and what the owner is told."""
    done = box.cli("export", "kubernetes", "--image", "jobs:1", *flags)
    items = json.loads(done.stdout)["items"]
    for item in items:
        kubernetes_validate.validate(item, "1.34", strict=True)
        assert re.fullmatch("[a-z0-9]([-a-z0-9]{0,50}[a-z0-9])?", item["metadata"]["name"])
    jobs = {item["metadata"]["name"]: item["spec"] for item in items}
    assert len(jobs) == len(items)
    return jobs, done.stderr


def pod_of(job):
    return job["jobTemplate"]["spec"]["template"]["spec"]


def as_kubernetes_expands(text):
    return re.sub(r"\$(\$|\([^)]*\))", lambda found: "$" if found[1] == "$" else "EXPANDED", text)


def test_zone_overlap_timeout_retries_and_secrets_are_carried_over(box):
    with box.store() as store:
        for name in ("token", "shop/COOKIE/a", "shop/COOKIE/b"):
            vault.put(store, sample.OWNER, name, sample.SECRET)
        sample.add_task(
            store,
            "sync",
            triggers=[cron("30 4 * * 7", "Europe/Berlin")],
            environment=[sample.secret_variable("TOKEN", "token")],
            environmentBundleRef=refs.spell("default", "shop"),
            timeoutMs=1500,
            workingDirectory="/srv",
        )
        late = [cron("@daily", "CST-8", "fire_once")]
        more = {"overlap": "allow", "retries": 3, "timeoutMs": 9000}
        sample.add_task(store, "poll", triggers=late, fields={"enabled": False}, **more)

    jobs, told = export(box)

    sync, poll = jobs["sync"], jobs["poll"]
    keys = ("schedule", "timeZone", "concurrencyPolicy", "suspend", "startingDeadlineSeconds")
    assert [sync.get(key) for key in keys] == ["30 4 * * 0", "Europe/Berlin", "Forbid", False, 60]
    assert [poll.get(key) for key in keys] == ["0 0 * * *", "Etc/GMT-8", "Allow", True, None]
    assert [job["jobTemplate"]["spec"]["backoffLimit"] for job in (sync, poll)] == [0, 3]
    assert (sync["jobTemplate"]["spec"]["activeDeadlineSeconds"], pod_of(poll)["activeDeadlineSeconds"]) == (
        2,
        9,
    )
    [container] = pod_of(sync)["containers"]
    assert (container["image"], container["workingDir"]) == ("jobs:1", "/srv")
    assert container["env"][-1]["valueFrom"]["secretKeyRef"] == {
        "name": "edgeconsole-default",
        "key": "token",
    }
    bundle = container["envFrom"][0]["secretRef"]["name"]
    assert f"{bundle}, with these keys:\n  COOKIE: the value of shop/COOKIE/a & shop/COOKIE/b" in told
    assert sample.SECRET not in told + json.dumps(jobs, ensure_ascii=False)


def test_the_command_does_there_what_it_does_here(box):
    script = 'echo "$(cat)" \'$(HOME) $$$ $\' $((1 + 1)); [ $$ -gt 0 ] && echo "$V"'
    variable = {"name": "V", "kind": "public", "value": "$(EDGECONSOLE_TASK_ID)"}
    with box.store() as store:
        sample.add_task(
            store, "t", script, triggers=[cron("@daily")], stdin="-n 5%s $(x)", environment=[variable]
        )

    [container] = pod_of(export(box)[0]["t"])["containers"]

    variables = {each["name"]: as_kubernetes_expands(each["value"]) for each in container["env"]}
    there = subprocess.check_output(list(map(as_kubernetes_expands, container["command"])), env=variables)
    assert there.decode() == box.cli("task", "run", "t", "--wait").stdout
    assert there == b"-n 5%s $(x) $(HOME) $$$ $ 2\n$(EDGECONSOLE_TASK_ID)\n"


def test_ids_that_kubernetes_would_refuse_or_confuse_get_names_of_their_own(box):
    with box.store() as store:
        for task_id in ("a-b", "a.b", "A-B", "a" * 100, "a" * 101):
            sample.add_task(store, task_id, triggers=[cron("@daily")])
        sample.add_task(store, "twice", triggers=[cron("@daily"), cron("@hourly")])

    jobs, told = export(box)

    assert len(jobs) == 7 and "a-b" in jobs and "twice: its 2 schedules" in told


def test_whatever_does_not_translate_is_named(box):
    posix = "CET-1CEST,M3.5.0,M10.5.0/3"
    left_out = {
        "manual": ([], "it has no schedule"),
        "event": ([trigger_specs.on_event("boot")], "the event boot"),
        "chained": ([trigger_specs.after("manual")], "the start after manual"),
        "seconds": ([cron("*/5 * * * * *")], "at most once a minute"),
        "last": ([cron("0 0 L * *")], "no L, W or #"),
        "second-monday": ([cron("0 0 * * 1#2")], "no L, W or #"),
        "both-days": ([cron("0 0 */2 * 1")], "both a day of the month and a weekday"),
        "posix": ([cron("@daily", posix)], "--tz"),
    }
    with box.store() as store:
        for task_id, (triggers, _) in left_out.items():
            sample.add_task(store, task_id, triggers=triggers)
        labels = {"labels": {"team": "net", "note": "two words"}}
        sample.add_task(store, "partly", triggers=[cron("15 0 4 * * *")], user="nobody", fields=labels)

    jobs, told = export(box)

    assert list(jobs) == ["partly"]
    reasons = [(task_id, reason) for task_id, (_, reason) in left_out.items()]
    for task_id, reason in [*reasons, ("partly", "not 15"), ("partly", "nobody"), ("partly", "label note")]:
        assert re.search(f"^  {task_id}: .*{reason}", told, re.MULTILINE), told
    assert export(box, "--tz", "Europe/Berlin")[0]["posix"]["timeZone"] == "Europe/Berlin"


def test_settings_and_labels_that_kubernetes_lacks_are_left_out_by_name(box):
    settings = {"group": "slow", "okExit": [0, 2], "failOn": ["ERROR"], "alertAfter": 3, "jitterMs": 1000}
    good, bad = ["a.b-c/y_z", "a..b", "x"], ["a..b/y", "a.-b/y", "a-.b/y", "a_b/y"]
    with box.store() as store:
        labels = {"labels": dict.fromkeys(good + bad, "v")}
        sample.add_task(store, "job", triggers=[cron("@daily")], fields=labels, **settings)

    done = box.cli("export", "kubernetes", "--image", "jobs")

    assert set(json.loads(done.stdout)["items"][0]["metadata"]["labels"]) == set(good)
    for name in (*settings, *(f"label {key}" for key in bad)):
        assert f" {name} " in done.stderr


@pytest.mark.parametrize("flags", [(), ("--image", ""), ("--image", "x", "--tz", "CST-8")])
def test_a_missing_image_or_an_unusable_zone_is_refused(box, flags):
    done = box.cli("export", "kubernetes", *flags, check=False)

    assert (done.returncode, done.stdout) == (1, "") and "must" in done.stderr


@pytest.mark.parametrize("name", ["UTC", "CST-8", "EST5", "<+14>-14", "<-12>12", "GMT0", "Asia/Kolkata"])
def test_a_translated_zone_has_the_same_offset(name):
    moment = datetime(2027, 7, 1)

    assert ZoneInfo(kubernetes_times.zone_for(name, None)).utcoffset(moment) == zones.load_zone(
        name
    ).utcoffset(moment)


def kubernetes_field(text, low, high):
    """The values of a field as robfig/cron v3 reads it, and whether it counts as a star."""
    values, is_star = set(), False
    for term in text.split(","):
        span, _, step = term.partition("/")
        first, _, last = (f"{low}-{high}" if span == "*" else span).partition("-")
        last = int(last or (high if step else first))
        assert low <= int(first) <= last <= high
        values.update(range(int(first), last + 1, int(step or 1)))
        is_star |= span == "*" and int(step or 1) == 1
    return values, is_star


DAYS = ["*", "?", "*/1", "*/2", "1", "15", "1-31", "2/7", "10-20/3", "1,*", "*/9,2"]
WEEKDAYS = ["*", "?", "*/2", "0", "7", "5-7", "0-6", "1-7", "mon-fri", "3/2", "1,*"]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.sampled_from(DAYS), st.sampled_from(WEEKDAYS))
def test_a_translated_schedule_is_due_on_the_same_days(day, weekday):
    expression = f"0 0 {day} * {weekday}"
    try:
        translated = kubernetes_times.expression_for(expression)[0].split()
    except ValueError:
        assert day.startswith("*/") or weekday.startswith("*/")
        return
    days, any_day = kubernetes_field(translated[2], 1, 31)
    weekdays, any_weekday = kubernetes_field(translated[4], 0, 6)
    for offset in range(70):
        today = date(2027, 1, 1) + timedelta(offset)
        at_ms = int(datetime(*today.timetuple()[:3], tzinfo=UTC).timestamp()) * 1000
        matches = (today.day in days, today.isoweekday() % 7 in weekdays)
        is_due_there = all(matches) if any_day or any_weekday else any(matches)
        assert is_due_there == (schedule.next_due(expression, "UTC", at_ms - 1000) == at_ms)
