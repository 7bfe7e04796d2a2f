"""`task add`, `list`, `show`, `enable`, `disable`, `delete`, `history` and `rollback`."""

import re
import shutil

from tests.cli.driving import add, refused


def test_every_flag_of_add_reaches_the_stored_task(box):
    for name in ("key", "shop/TOKEN"):
        box.cli("secret", "set", name, input="value")

    box.cli(
        *("task", "add", "job", "--name", "Nightly 备份", "--cron", "0  4 * * *", "--cron", "@weekly"),
        *("--tz", "cst-8", "--catch-up", "--on", "boot", "--env", "A=b=c", "--secret", "K=key"),
        *("--bundle", "shop", "--timeout", "1.5", "--retries", "2", "--workdir", ".", "--allow-overlap"),
        *("--disabled", "--", "/bin/echo", "--cron", "--", ""),
    )

    task = box.json("task", "show", "job")
    assert (task["name"], task["enabled"], task["revision"]) == ("Nightly 备份", False, 1)
    assert task["spec"]["config"] == {
        "command": {"kind": "argv", "file": "/bin/echo", "args": ["--cron", "--", ""]},
        "environment": [
            {"name": "A", "kind": "public", "value": "b=c"},
            {"name": "K", "kind": "secret", "secretRef": {"name": "key"}},
        ],
        "environmentBundleRef": {"name": "shop"},
        "workingDirectory": str(box.root),
        "timeoutMs": 1500,
        "retries": 2,
        "overlap": "allow",
    }
    assert [trigger["spec"]["config"] for trigger in task["triggers"]] == [
        {"expression": "0 4 * * *", "timezone": "cst-8", "misfirePolicy": "fire_once"},
        {"expression": "@weekly", "timezone": "cst-8", "misfirePolicy": "fire_once"},
        {"event": "boot"},
    ]


def test_a_program_is_stored_by_its_full_path_and_a_missing_one_is_pointed_out(box):
    found = box.cli("task", "add", "bare", "--cron", "@daily", "--", "env")
    missing = box.cli("task", "add", "relative", "--", "./later.sh")

    files = [
        box.json("task", "show", name)["spec"]["config"]["command"]["file"] for name in ("bare", "relative")
    ]
    assert files == [shutil.which("env"), f"{box.root}/later.sh"]
    assert "It runs next at" in found.stdout
    assert "No server is running" in found.stderr
    assert "later.sh does not exist" in missing.stderr


def test_a_bad_add_names_the_flag_and_stores_nothing(box):
    add(box, "taken", "true")
    flags = [
        (["--cron", "61 * * * *"], "--cron is not valid: the minute field cannot be '61'"),
        (["--cron", "@reboot"], "--on boot"),
        (["--cron", "@daily", "--tz", "Mars/Olympus"], "--tz is not valid"),
        (["--tz", "UTC"], "--tz applies to a schedule"),
        (["--on", "WAN"], "--on must be"),
        (["--env", "A"], "--env must have the form VAR=VALUE"),
        (["--env", "1A=b"], "the variable name in --env must be"),
        (["--env", "A=b", "--secret", "K=absent"], "--secret names 'absent'"),
        (["--bundle", "absent"], "--bundle names an empty bundle"),
        (["--secret", "K="], "the name in --secret must be"),
        (["--workdir", ""], "--workdir must be a folder"),
        (["--data", "/etc/passwd"], "/etc/passwd must be a real folder"),
        (["--timeout", "nan"], "--timeout must be"),
        (["--retries", "11"], "--retries must be 0 to 10"),
        (["--name", ""], "--name must be 1 to 255 bytes"),
        (["--name", "\udcff"], "not UTF-8"),
        (["--project", "a b"], "--project must be"),
        (["--shell", "true"], "give one command"),
    ]

    refused(
        box,
        [
            *((["task", "add", "job", *words, "--", "/bin/true"], message) for words, message in flags),
            (["task", "add", "job"], "give one command"),
            (["task", "add", "job", "/bin/true"], "put -- before the command"),
            (["task", "add", "job", "--", "echo hi"], "'echo hi' is not a program on your PATH"),
            (["task", "add", "my job", "--shell", "true"], "the task id must be"),
            (["task", "add", "taken", "--shell", "true"], "already exists"),
        ],
    )


def test_an_unknown_task_is_refused_by_every_command(box):
    add(box, "job", "true")
    commands = (
        "show",
        "edit",
        "enable",
        "disable",
        "delete",
        "history",
        "rollback",
        "run",
        "runs",
        "stop",
        "log",
    )

    refused(
        box,
        [
            *((["task", command, "absent"], "has no task") for command in commands),
            (["task", "disable", "job", "absent"], "has no task absent"),
            (["task", "show", "job", "--project", "lab"], "project lab has no task job"),
            (["task", "enable"], "the ids of the tasks, --label KEY=VALUE, or --all"),
            (["task", "rollback", "job"], "no earlier edit"),
            (["task", "rollback", "job", "7"], "has no revision 7"),
            (["task", "show", "job", "--revision", "9" * 30], "must be a revision's number"),
        ],
    )


def test_the_list_shows_what_is_next_and_how_the_last_run_went(box):
    assert box.json("task", "list") == []
    add(box, "b-off", "true", "--disabled", "--name", "two\nlines \u202eright")
    add(box, "a-daily", "exit 3", "--cron", "0 4 * * *")
    box.cli("task", "run", "a-daily", "--wait", check=False)

    _, daily, off = box.cli("task", "list").stdout.splitlines()

    assert re.match(r"a-daily +\S+ 04:00:00 UTC +failed \(exit 3\)", daily)
    assert re.match(r"b-off +disabled .* two\\nlines \\u202eright$", off)
    [item, _] = box.json("task", "list")
    assert (item["taskId"], item["lastRun"]["exitCode"], item["nextRunAtMs"] % 86_400_000) == (
        "a-daily",
        3,
        14_400_000,
    )


def test_listing_loads_none_of_the_heavy_modules(box):
    add(box, "job", "true", "--cron", "@daily")

    report = box.cli("task", "list", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr

    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "edgeconsole.tasks.definitions.catalog" in loaded
    assert not loaded & {
        "bottle",
        "cronsim",
        "nacl",
        "subprocess",
        "tempfile",
        "shutil",
        "edgeconsole.tasks.runs.history",
    }


def test_enabling_all_writes_a_revision_only_where_one_is_needed(box):
    add(box, "on", "true")
    add(box, "off", "true", "--disabled")

    assert box.cli("task", "enable", "--all").stdout == "Enabled off.\n"

    assert [(item["enabled"], item["revision"]) for item in box.json("task", "list")] == [
        (True, 2),
        (True, 1),
    ]


def test_disabling_says_that_waiting_runs_were_dropped_and_so_do_the_runs(box):
    add(box, "job", "true")
    box.cli("task", "run", "job")

    assert box.cli("task", "disable", "job").stdout == "Disabled job. Dropped 1 waiting run.\n"

    assert "cancelled (the task was disabled, paused or deleted)" in box.cli("task", "runs", "job").stdout
    refused(box, [(["task", "run", "job"], "is disabled")])


def test_history_shows_each_change_and_rollback_undoes_an_edit_or_a_delete(box):
    add(box, "job", "echo old", "--cron", "@daily")
    box.cli("task", "edit", "job", env={"EDITOR": "sed -i -e s/old/new/ -e s/@daily/@hourly/"})
    changes = box.cli("task", "history", "job").stdout.partition("revision 2")[2].splitlines()[1:]
    assert [line.split()[0] + line.split()[3] for line in changes] == ["-@daily", "+@hourly", "-old", "+new"]

    box.cli("task", "rollback", "job")
    box.cli("task", "delete", "job")
    assert "It is deleted now" in box.cli("task", "history", "job").stdout
    box.cli("task", "rollback", "job")

    first = box.json("task", "show", "job", "--revision", "1")
    assert box.json("task", "show", "job") == first | {"revision": 4}
    assert [saved["revision"] for saved in box.json("task", "history", "job")] == [1, 2, 3, 4]
    assert "| echo old" in box.cli("task", "show", "job").stdout
