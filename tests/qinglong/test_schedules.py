"""Schedules, against the scheduler in the versions that QingLong 2.21 locks."""

import json
import random
import subprocess

import pytest

from edgeconsole.cron.schedule import next_due
from edgeconsole.qinglong.schedules import node_schedule

LOCKED = ["node-schedule@2.1.1", "cron-parser@4.9.0", "luxon@3.5.0"]
START_MS, TIMES = 1_830_297_600_000, 14  # From 2028, a leap year.
# Each job is scheduled afresh at its own last due time, on a clock that stands still.
ORACLE = """
const { scheduleJob } = require("node-schedule");
const [texts, start, count] = JSON.parse(require("fs").readFileSync(0));
let now;
Date.now = require("luxon").Settings.now = () => now;
console.log(JSON.stringify(texts.map((text) => {
  const times = [];
  for (now = start; times.length < count; times.push(now)) {
    const job = scheduleJob(text, () => {});
    if (!job?.nextInvocation() || job.isOneTimeJob) return null;
    now = job.nextInvocation().getTime();
    job.cancel();
  }
  return times;
})));
process.exit();
"""
DAYS = ["*", "?", "15", "1-31", "*/1", "*/2", "1/10", "1-30", "2-30", "1-20,5-15", "L", "5,L", "31", "8-14"]
WEEKDAYS = ["*", "?", "1-7", "0-6", "0-7", "*/2", "2-7/2", "5/2", "7", "0,7", "1", "mon-fri", "5L", "1#2"]
WEEKDAYS += ["1-5,1-3", "0,1,2,3,4,5,6,7", "2,5L", "sun#5", "3-7"]


def due_times(expressions):
    times = [START_MS]
    while len(times) <= TIMES:
        times.append(min(next_due(expression, "UTC", times[-1]) for expression in expressions))
    return times[1:]


def test_schedules_fall_due_when_node_schedule_runs_them(tmp_path):
    install = ["npm", "install", "--silent", "--no-package-lock", "--no-audit", "--ignore-scripts", *LOCKED]
    subprocess.run([*install, "--prefix", tmp_path], check=True)
    choose = random.Random(18).choice
    texts = [
        f"{choose(['0 0 8', '30 9', '5 4 3'])} {day} {choose(['*', '*', '*/2', '2', 'apr', '1-4'])} {weekday}"
        for day in DAYS
        for weekday in WEEKDAYS
        if not ("L" in day and "#" in weekday)
    ][::3]
    texts += ["0 1/4 * * *", "7/20 5-5/2 * * *", "*/25 */45 */7 * * *", "0 0 0 1 3/5 *", "@weekly"]
    oracle = subprocess.run(
        ["node", "-e", ORACLE],
        input=json.dumps([texts, START_MS, TIMES]),
        cwd=tmp_path,
        env={"TZ": "UTC"},
        capture_output=True,
        text=True,
        check=True,
    )
    ran = {text: times for text, times in zip(texts, json.loads(oracle.stdout), strict=True) if times}

    assert len(ran) > 80
    assert [text for text, times in ran.items() if due_times(node_schedule(text)) != times] == []


@pytest.mark.parametrize(
    ("text", "expressions"),
    [
        ("0 0 8 15 * 1-7", ["0 0 8 15 * *"]),
        ("0 0 8 15 * 0-6", ["0 0 8 15 * 0-6"]),
        ("0 1/4 * * *", ["0 1/4 * * *"]),
        ("0 8 * * mon-fri", ["0 8 * * mon-fri"]),
        ("0 8 * * sat-sun", ["0 8 * * sat-7"]),
        ("0 8 1-30 * 1", ["0 8 1-30 1,3,5,7,8,10,12 1", "0 8 * 2,4,6,9,11 1"]),
    ],
)
def test_a_schedule_is_respelled_only_where_it_must_be(text, expressions):
    assert node_schedule(text) == expressions


@pytest.mark.parametrize(
    "text", ["", "0 8 * *", "0 8 32 * *", "0 8 */0 * *", "0 0 31 2 *", "0 8 * * 1#9", "0 8 L * 1#5"]
)
def test_a_schedule_that_never_ran_is_refused(text):
    with pytest.raises(ValueError, match=r"field|never due"):
        node_schedule(text)
