"""The flags of `task add` and `task edit`, chains, and choosing tasks by label."""

import json
import shlex

import pytest

from edgeconsole.cli import phrases
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.secrets import vault
from tests.cli.driving import in_process
from tests.support import sample

FULL = (
    "task add job --name Job --description Why --label team=net --label daily --cron '0 4 * * *'"
    " --cron @weekly --tz CST-8 --catch-up --jitter 5m --on boot --after first --env A=1 --secret K=key"
    " --bundle shop --workdir /tmp --timeout 90 --group slow --allow-overlap --ok-exit 2,0 --fail-on ERROR"
    " --fail-on 错误 --retries 2 --alert-after 3 --shell 'echo old'"
)


@pytest.fixture
def cli(box, capsys):
    with box.store() as store:
        for name in ("key", "other", "shop/TOKEN", "bank/TOKEN"):
            vault.put(store, sample.OWNER, name, "value")
        sample.add_task(store, "first")
        sample.add_task(store, "second")
    run = in_process(box, capsys)
    return lambda line: run(*shlex.split(line))


def flat(cli, task_id="job"):
    """A task as one level of keys, so that a test can name what changed."""
    task = json.loads(cli(f"task show {task_id} --json").stdout)
    config = task["spec"]["config"]
    variables = {
        f"${each['name']}": each.get("value") or each["secretRef"] for each in config.pop("environment")
    }
    triggers = {each["triggerId"]: " ".join(each["spec"]["config"].values()) for each in task["triggers"]}
    labels = {f"#{key}": value for key, value in task["labels"].items()}
    about = {key: task[key] for key in ("name", "description", "enabled") if key in task}
    return about | labels | triggers | variables | config


def enabled(cli):
    return [item["taskId"] for item in json.loads(cli("task list --json").stdout) if item["enabled"]]


def test_add_stores_every_flag_and_says_when_the_task_runs(cli):
    said = cli(FULL).stdout

    assert said.endswith(", and on boot, and after first succeeds.\n")
    assert flat(cli) == {
        "name": "Job",
        "description": "Why",
        "enabled": True,
        "#team": "net",
        "#daily": "true",
        "job:1": "0 4 * * * fire_once CST-8",
        "job:2": "@weekly fire_once CST-8",
        "job:3": "boot",
        "job:4": "first",
        "$A": "1",
        "$K": {"name": "key"},
        "command": {"kind": "shell", "command": "echo old", "shell": "/bin/sh"},
        "environmentBundleRef": {"name": "shop"},
        "workingDirectory": "/tmp",
        "timeoutMs": 90_000,
        "jitterMs": 300_000,
        "group": "slow",
        "overlap": "allow",
        "okExit": [0, 2],
        "failOn": ["ERROR", "错误"],
        "retries": 2,
        "alertAfter": 3,
    }
    assert "followed by: job" in cli("task show first").stdout


EDITS = {
    "--name New": {"name": "New"},
    "--no-name --no-description": {"name": "job", "description": None},
    "--disabled": {"enabled": False},
    "--label team=lab --label new=a=b --no-label daily": {"#team": "lab", "#new": "a=b", "#daily": None},
    "--cron @weekly": {"job:1": None},
    "--cron @weekly --cron '5  5 * * *'": {"job:1": "5 5 * * * fire_once CST-8"},
    "--cron @weekly --cron '0 4 * * *' --cron @daily": {"job:5": "@daily fire_once CST-8"},
    "--tz utc": {"job:1": "0 4 * * * fire_once UTC", "job:2": "@weekly fire_once UTC"},
    "--no-tz --no-catch-up": {"job:1": "0 4 * * * skip local", "job:2": "@weekly skip local"},
    "--no-cron": {"job:1": None, "job:2": None},
    "--on wan.up --on wan.up": {"job:3": "wan.up"},
    "--after second --after first": {"job:5": "second"},
    "--no-on --no-after": {"job:3": None, "job:4": None},
    "--env B=2 --secret A=other": {"$B": "2", "$A": {"name": "other"}},
    "--no-env A --no-secret K": {"$A": None, "$K": None},
    "--bundle bank --workdir /": {"environmentBundleRef": {"name": "bank"}, "workingDirectory": "/"},
    "--no-bundle --no-workdir": {"environmentBundleRef": None, "workingDirectory": None},
    "--timeout 2h --jitter 0.5 --retries 0": {"timeoutMs": 7_200_000, "jitterMs": 500, "retries": 0},
    "--no-timeout --no-jitter --no-retries": {"timeoutMs": None, "jitterMs": None, "retries": None},
    "--ok-exit '0, 1' --ok-exit 7 --fail-on oops": {"okExit": [0, 1, 7], "failOn": ["oops"]},
    "--no-ok-exit --no-fail-on --no-alert-after": {"okExit": None, "failOn": None, "alertAfter": None},
    "--group fast --no-allow-overlap": {"group": "fast", "overlap": None},
    "--no-group --alert-after 1": {"group": None, "alertAfter": 1},
    "-- /bin/echo --name": {"command": {"kind": "argv", "file": "/bin/echo", "args": ["--name"]}},
}


@pytest.mark.parametrize("flags", EDITS)
def test_an_edit_changes_what_its_flags_name_and_nothing_else(cli, flags):
    cli(FULL)
    before = flat(cli)

    done = cli(f"task edit job {flags}")

    after = flat(cli)
    assert done.stdout.startswith("Saved job as revision 2.")
    assert {key: after.get(key) for key in before | after if before.get(key) != after.get(key)} == EDITS[
        flags
    ]
    cli("task rollback job")
    assert flat(cli) == before | {"enabled": after["enabled"]}


def test_an_edit_keeps_what_no_flag_can_say_and_shows_what_it_changed(cli, box):
    own = {"command": {"kind": "shell", "command": "old", "shell": "/bin/bash"}, "stdin": "hi", "x-own": [1]}
    with box.store() as store:
        sample.add_task(store, "job", **own)

    said = cli("task edit job --shell new").stdout.splitlines()

    own["command"]["command"] = "new"
    assert flat(cli) == own | {"name": "job", "enabled": True}
    assert said[1:] == ["  -   | old", "  +   | new"]
    assert cli("task edit job --shell new --no-timeout --enabled").stdout == "Nothing changed.\n"


def test_a_bad_value_is_refused_with_its_flag_and_a_spelling_that_works(cli, box):
    cli(FULL)
    before = box.contents(without=())
    refusals = {
        "--ok-exit 0-2": "such as --ok-exit 0,2",
        "--ok-exit 256": "--ok-exit must be exit codes of 0 to 255",
        "--ok-exit ''": "such as --ok-exit 0,2",
        "--fail-on ''": "--fail-on must be up to 16 texts",
        f"--fail-on {'x' * 257}": "--fail-on must be",
        "--alert-after 0": "such as --alert-after 3",
        "--alert-after two": "such as --alert-after 3",
        "--jitter=-1": "such as --jitter 300",
        "--jitter 2d": "--jitter must be 0 to 86400 seconds",
        "--timeout 0": "such as --timeout 90",
        "--timeout 500ms": "such as --timeout 90",
        "--timeout inf": "such as --timeout 90",
        "--group 'a b'": "such as --group backups",
        "--label Team=net": "--label must have keys of lower-case",
        "--label team=": "the value in --label must be",
        "--on run.fail": "--on run.fail is no event. edgeconsole raises boot, run.failed, run.recovered",
        "--on run_failed": "is no event",
        "--on order.done": "order.waiting",
        "--on after:first": "--on must be",
        "--after absent": "--after makes job follow absent, which is no task",
        "--after 'a b'": "--after must be",
        "--after job": "--after would make a circle that never ends: job after job",
        "--cron '61 * * * *'": "--cron is not valid",
        "--no-cron --tz UTC": "--tz applies to a schedule",
        "--secret B=absent": "--secret names 'absent'",
        "--env B=1 --secret B=key": "repeats B",
        "--no-env B": "--no-env cannot remove 'B'; give just one of these names: A, K",
        "--no-label team=net": "give just one of these names: team, daily",
        "--timeout 5 --no-timeout": "contradict each other",
        "--enabled --disabled": "not allowed with",
        "--from job.json --retries 1": "goes with no other flag",
        "--shell a -- /bin/true": "give one command",
    }

    for flags, message in refusals.items():
        done = cli(f"task edit job {flags}")
        assert (done.returncode != 0, done.stdout) == (True, ""), flags
        assert message in done.stderr, flags
    assert box.contents(without=()) == before


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("1.5s", 1.5), ("2 H", 7200), ("1h30m", 5400), ("1d 12h", 129_600)]
)
def test_a_length_of_time_may_have_several_units(text, seconds):
    assert phrases.parse_duration(text) == seconds * 1000


def test_flags_that_are_probably_slips_are_pointed_out(cli):
    hints = cli("task add job --ok-exit 2 --jitter 5 --group slwo --on reboot --shell true").stderr

    assert "--ok-exit 0,2 would accept it too" in hints
    assert "this task has no --cron" in hints
    assert "Did you mean --on boot?" in hints
    assert "`edgeconsole group set slwo --limit 1`" in hints
    cli("group set slow --limit 1")
    assert cli("task edit job --group slow --no-on").stderr == ""


def test_a_chain_cannot_close_and_its_leader_is_not_deleted_or_disabled_unawares(cli, box):
    cli("task edit second --after first")
    cli("task add third --after second --shell true")
    before = box.contents(without=())

    assert "first after third after second after first" in cli("task edit first --after third").stderr
    assert "`edgeconsole task edit second --no-after`" in cli("task delete first").stderr
    assert box.contents(without=()) == before

    assert "so they will wait: second." in cli("task disable first").stderr
    cli("task edit second --no-after")
    assert cli("task delete first").stdout == "Deleted first.\n"
    assert "follow first, which is no task" in cli("task rollback second").stderr


def test_labels_choose_the_tasks_that_have_all_of_them(cli):
    cli("task edit first --label team=net --label site=a")
    cli("task edit second --label team=net")
    cli("task add third --label team=lab --shell true")

    assert cli("task disable --label team=net --label site").stdout == "Disabled first.\n"
    assert cli("task disable --label team").stdout == "Disabled second.\nDisabled third.\n"
    cli("task enable --label team=net")
    assert "no task of project default has team=nte" in cli("task disable --label team=nte").stderr
    assert "--label must be KEY=VALUE" in cli("task disable --label team=").stderr
    assert "give one of these" in cli("task disable first --label team").stderr
    assert enabled(cli) == ["first", "second"]


def test_running_by_label_leaves_a_follower_to_its_chain(cli):
    cli("task edit first --label nightly")
    cli("task edit second --label nightly --after first")

    done = cli("task run --label nightly")

    assert [line.rpartition(" of ")[2] for line in done.stdout.splitlines()] == ["first."]
    assert "second is left to start when first succeeds." in done.stderr


def test_disabling_many_leaves_alerts_on_and_points_to_pause(cli):
    cli("task add alert --label all -- /usr/bin/edgeconsole notify send ntfy")

    done = cli("task disable --all")
    cli("task disable --label all")

    assert enabled(cli) == ["alert"]
    assert "stay on, unless you name them: alert." in done.stdout
    assert "`edgeconsole pause`" in done.stderr
    assert "`edgeconsole pause`" in cli("task enable --all").stderr
    cli("task disable alert")
    assert enabled(cli) == ["first", "second"]


def test_a_task_whose_triggers_are_all_off_runs_once_it_is_enabled_by_its_id(cli, box):
    cli("task edit first --cron @daily --disabled")
    with box.store() as store:
        document = editing.get(store, "default", "first").document
        document.triggers[0].enabled = False
        editing.save(store, sample.OWNER, "first", document, 2)

    assert "stay off until you enable them by id: first." in cli("task enable --all").stderr
    assert "next run" not in cli("task show first").stdout

    assert cli("task enable first").stdout == "Enabled first and its triggers.\n"
    assert "next run" in cli("task show first").stdout


def test_a_paused_task_says_so_and_promises_no_run(cli):
    cli("task pause first")

    assert "It is paused until resumed." in cli("task edit first --cron @daily").stdout
    shown = cli("task show first").stdout
    assert ("paused until resumed" in shown, "next run" in shown) == (True, False)
    assert "Still paused: first." in cli("task enable first second").stderr
    cli("pause")
    assert "The box is paused until resumed" in cli("task enable second").stderr


def test_a_new_task_with_a_deleted_ones_id_has_never_run_but_a_rollback_keeps_the_runs(cli, box):
    with box.store() as store:
        for task_id in ("first", "second"):
            sample.record_run(store, task_id, 1)
            editing.delete(store, sample.OWNER, task_id)

    cli("task add first --shell true")
    cli("task rollback second")

    assert ["lastRun" in item for item in json.loads(cli("task list --json").stdout)] == [False, True]


def test_deleting_a_running_task_says_how_to_stop_it(cli, box):
    with box.store() as store:
        sample.record_run(store, "first", None)

    assert "still running; `edgeconsole task stop first` ends that" in cli("task delete first").stdout


def test_what_show_prints_is_what_export_writes_and_either_can_be_handed_back(cli, box):
    cli(FULL)
    shown = json.loads(cli("task show job --json").stdout)
    [exported] = [task for task in json.loads(cli("export").stdout)["tasks"] if task["taskId"] == "job"]
    assert shown == exported | {"revision": 1}

    with box.store() as store:
        stored = editing.get(store, "default", "job").definition.spec.config
    as_released = shown | {"spec": shown["spec"] | {"config": stored}}
    for task in (shown, as_released):
        (box.root / "job.json").write_text(json.dumps(task))
        (box.root / "all.json").write_text(json.dumps({"schema": "edgeconsole/fleet@v1", "tasks": [task]}))
        assert cli(f"task edit job --from {box.root}/job.json").stdout == "Nothing changed.\n"
        assert "Nothing to change" in cli(f"apply {box.root}/all.json").stdout
