import os
import shutil

import pytest

from edgeconsole.authority.access import local_owner
from edgeconsole.importers.qinglong.config import read_config
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.secrets import accounts, vault
from tests.importers.conftest import files_under


@pytest.fixture
def busy_panel(panel):
    panel.write("scripts/shop/sign.py", "print('signed')")
    panel.write("scripts/api.py", "QLAPI.getEnvs()")
    panel.job("每日签到", "task shop/sign.py", labels=["shop", "每日"], allow_multiple_instances=1)
    panel.job("Panel API", "task api.py", isDisabled=1)
    panel.job("Lost", "task lost.py conc NOTHING")
    panel.job("Exotic", "no-such-program --now")
    panel.job("Tidy logs", "ql rmlog 7")
    panel.variable("COOKIE", "hunter2-ana", position=2, remarks="Ana's phone")
    panel.variable("COOKIE", "hunter2-ben", position=1)
    panel.variable("COOKIE", "hunter2-old", status=1)
    panel.variable("not a name", "hunter2")
    panel.add("Subscriptions", name="Shop scripts", url="https://me:hunter2@example.org/shop.git")
    panel.add("Apps", name="system", client_secret="hunter2")
    panel.add("Apps", name="phone", client_id="Ab_1", client_secret="hunter2")
    panel.add(
        "Auths",
        type="notification",
        info={"type": "gotify", "gotifyUrl": "http://127.0.0.1:9/", "gotifyToken": "hunter2"},
    )
    panel.add("Dependences", name="jq", type=2)
    panel.add("Dependences", name="requests", type=1)
    panel.write(
        "config/config.sh",
        "export KEY=hunter2-key # was hunter2-old\n# export OLD=hunter2\nCpuWarn=80 # hunter2\n",
    )
    panel.write("config/task_before.js", "// Runs before each script")
    panel.write("config/task_before.py", "import os")
    panel.write("config/crontab.list", "0 9 * * * task api.py")
    panel.write("config/auth.json", "hunter2")
    panel.write("config/accounts.toml", "shop = 1")
    panel.write("config/extra.sh", "apk add jq")
    return panel


def test_the_preview_says_what_each_task_lacks_and_what_is_left_behind(owner, busy_panel):
    report = owner.json("import", "qinglong", busy_panel.folder)

    assert {task["taskId"]: (task["ready"], task["lacks"]) for task in report["tasks"]} == {
        "sign": (True, []),
        "panel-api": (False, ["QLAPI, which only the panel provides"]),
        "lost": (False, ["the script lost.py", "the variable NOTHING"]),
        "exotic": (False, ["the program no-such-program"]),
    }
    assert [each["item"] for each in report["skipped"]] == [
        "job Tidy logs",
        "variable not a name",
        "dependency jq",
        "config/extra.sh",
    ]
    assert [(each["kind"], each["name"]) for each in report["also"]] == [
        ("subscription", "shop-scripts"),
        ("application", "phone"),
        ("alert", "notify-gotify"),
    ]
    assert report["libraries"] == [{"installer": "pip", "name": "requests", "installed": False}]
    assert not owner.data.exists()


@pytest.mark.parametrize("words", [[], ["--json"], ["--apply"]])
def test_no_secret_value_is_shown_or_stored_in_the_clear(owner, busy_panel, words):
    shown = owner.run("import", "qinglong", busy_panel.folder, *words)

    assert "qinglong/COOKIE/01-Ana's-phone" in shown.out
    assert "hunter2" not in shown.out + shown.err
    assert not any(b"hunter2" in content for content in owner.stored().values())


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "data.tgz"])
def test_apply_stores_everything_once_and_leaves_the_source_alone(owner, busy_panel, packed):
    preview = owner.json("import", "qinglong", busy_panel.folder)
    source = busy_panel.backup() if packed else busy_panel.folder
    before = files_under(busy_panel.folder.parent)

    assert owner.json("import", "qinglong", source, "--apply") == preview

    disabled = ["sign", "panel-api", "lost", "exotic", "subscription-shop-scripts"]
    assert owner.enabled() == dict.fromkeys(disabled, False) | {"notify-gotify": True}
    store = owner.store()
    assert [
        (part.id, part.remark, part.enabled, vault.reveal(store, "default", part.name))
        for name in ("COOKIE", "KEY")
        for part in accounts.of_variable(store, "default", f"qinglong/{name}")
    ] == [
        (1, "Ana's phone", True, "hunter2-ana"),
        (2, "", True, "hunter2-ben"),
        (3, "", False, "hunter2-old"),
        (1_000_001, "", True, "hunter2-key"),
    ]
    assert sorted(os.listdir(owner.data / "qinglong/default/config")) == [
        "accounts.toml",
        "config.sh",
        "extra.sh",
        "task_before.py",
    ]
    assert (owner.data / "qinglong/default/scripts/shop/sign.py").read_text() == "print('signed')"
    stored = owner.stored()
    again = owner.json("import", "qinglong", source, "--apply")
    assert {each["status"] for each in again["tasks"] + again["variables"]} == {"unchanged"}
    assert (owner.stored(), files_under(busy_panel.folder.parent)) == (stored, before)


def test_a_backup_without_the_configuration_is_pointed_out_and_strips_no_imported_task(owner, panel):
    panel.write("config/config.sh", "CommandTimeoutTime=1h")
    panel.job("job", "task job.py")
    assert "no configuration" not in owner.run("import", "qinglong", panel.folder, "--apply").err
    shutil.rmtree(panel.folder / "config")

    assert "would lose their time limits" in owner.refusal("import", "qinglong", panel.backup(), "--apply")
    assert "no configuration" in owner.run("--project", "new", "import", "qinglong", panel.backup()).err


def test_a_data_folder_that_a_script_would_split_is_refused(owner, panel, tmp_path):
    panel.write("scripts/tidy.sh", "ls $dir_scripts/*.tmp")
    owner.data = tmp_path / "my data"

    assert "needs quoting" in owner.refusal("import", "qinglong", panel.folder, "--apply")


def test_a_job_keeps_its_name_labels_overlap_and_disabled_state(owner, busy_panel):
    owner.run("import", "qinglong", busy_panel.folder, "--apply")
    owner.run("task", "enable", "--all")

    sign = editing.get(owner.store(), "default", "sign").definition
    assert (sign.name, sign.labels["label-2"], sign.spec.config["overlap"]) == ("每日签到", "每日", "allow")
    scheduled = {task["taskId"] for task in owner.json("task", "list") if task.get("nextRunAtMs")}
    assert scheduled == {"sign", "lost", "exotic", "subscription-shop-scripts"}


@pytest.mark.parametrize(
    ("schedule", "extras", "stored"),
    [
        ("5 4 */5 * *", [], ["5 4 5-30/5 * *"]),
        ("5 4 */5 * *", ["@boot", "0 9 * * *"], ["5 4 */5 * *", "@reboot", "0 9 * * *"]),
        ("30 0 8 ? * mon", [], ["30 0 8 ? * mon"]),
        ("0 0 8 */2 * 1", [], ["0 0 8 1-31/2 * 1"]),
        ("/5 * * * *", [], ["*/5 * * * *"]),
        ("0 0 8 15 * 1-7", [], ["0 0 8 15 * *"]),
        ("@once", [], []),
        (None, [], []),
    ],
)
def test_schedules_are_read_by_the_scheduler_that_ran_them(owner, panel, schedule, extras, stored):
    panel.job("job", "date", schedule, extra_schedules=[{"schedule": each} for each in extras])

    assert owner.json("import", "qinglong", panel.folder, "--apply")["tasks"][0]["schedules"] == stored
    assert len(editing.get(owner.store(), "default", "job").triggers) == len(stored)


def test_where_the_two_images_differ_the_preview_offers_the_choice(owner, panel):
    panel.job("job", "date", "0 1/4 * * *")
    panel.job("alike", "date", "0 */4 * * *")

    differs, alike = owner.json("import", "qinglong", panel.folder)["tasks"]
    debian, _ = owner.json("import", "qinglong", panel.folder, "--image", "Debian")["tasks"]

    assert (differs["cron"], "--image debian" in differs["notes"][-1]) == ("0 1 * * *", True)
    assert (debian["cron"], debian["notes"], alike["notes"]) == ("0 1/4 * * *", [], [])


@pytest.mark.parametrize(
    ("command", "columns", "note"),
    [
        ("task a.py x -- y", {}, "words after -- are dropped"),
        ("task python3 a.py", {}, "gets the panel's variables"),
        ("task a.py desi A 2", {}, "no account after 1"),
        ("task a.js conc A", {}, "sees only the chosen accounts"),
        ("task a.sh", {"task_after": "date"}, "exits early"),
        ("task -m 5 a.sh", {}, "no time limit"),
        ("task a.py", {"task_before": "# first\ndate"}, "a comment hid"),
        ("task a.py", {"work_dir": "gone"}, "gone is missing"),
        ("task a.js", {}, "waits up to 9 s"),
        ("task $NAME.py", {}, "known only when it runs"),
    ],
)
def test_each_difference_that_stays_gets_a_note(owner, panel, command, columns, note):
    for name, text in {"a.py": "", "a.js": "", "a.sh": "exit 1"}.items():
        panel.write(f"scripts/{name}", text)
    panel.write("config/config.sh", "RandomDelay=9")
    panel.write("config/task_before.js", "process.env.B = 1")
    panel.variable("A", "1")
    panel.job("job", command, **columns)

    (task,) = owner.json("import", "qinglong", panel.folder)["tasks"]

    assert (task["ready"], [note in each for each in task["notes"]]) == (True, [True])


def test_a_schedule_that_is_never_due_is_named_and_the_job_kept(owner, panel):
    panel.job("job", "date", "0 0 31 2 *")

    (task,) = owner.json("import", "qinglong", panel.folder)["tasks"]

    assert (task["cron"], "'0 0 31 2 *' is left out" in task["notes"][0]) == (None, True)


def test_the_zone_is_the_panels_unless_another_is_given(owner, panel):
    def zone(*words):
        return owner.json("import", "qinglong", panel.folder, *words)["tasks"][0]["timezone"]

    panel.job("job", "date")
    assert zone() == "Asia/Shanghai"
    panel.add("Auths", type="systemConfig", info={"timezone": "Europe/Berlin"})
    assert (zone(), zone("--tz", "utc")) == ("Europe/Berlin", "UTC")


@pytest.mark.parametrize(
    ("command", "timeout_ms"),
    [("task a.py", 3_600_000), ("task -m 90 a.py", 90_000), ("task -m 5m a.sh", None)],
)
def test_the_time_limit_is_the_jobs_own_or_the_panels(owner, panel, command, timeout_ms):
    panel.write("config/config.sh", 'CommandTimeoutTime="1h"\n')
    panel.job("job", command)

    assert owner.json("import", "qinglong", panel.folder)["tasks"][0]["config"].get("timeoutMs") == timeout_ms


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"command": None}, "no command"),
        ({"command": "task a.py 'open"}, "unmatched '"),
        ({"command": "task a.py desi"}, "needs the name of a variable"),
        ({"command": "task a.py conc '$(reboot)'"}, "not the name of a variable"),
        ({"command": "task a.py desi A 0"}, "not an account number"),
        ({"command": "task -m soon a.py"}, "not a duration"),
        ({"command": "task > log"}, "nothing to run"),
        ({"command": "date", "labels": "[oops"}, "labels column is damaged"),
        ({"command": "echo " + "x" * 20_000}, "does not fit"),
    ],
)
def test_a_job_that_cannot_be_carried_over_is_named_and_the_rest_import(owner, panel, columns, reason):
    panel.add("Crontabs", name="odd", schedule="0 9 * * *", **columns)
    panel.job("fine", "date")

    (skipped,) = owner.json("import", "qinglong", panel.folder, "--apply")["skipped"]

    assert (skipped["item"], reason in skipped["reason"]) == ("job odd", True)
    assert owner.enabled() == {"fine": False}


@pytest.mark.parametrize("rows", [1, 2])
def test_a_variable_that_was_deleted_here_does_not_come_back(owner, panel, rows):
    for number in range(rows):
        panel.variable("COOKIE", f"hunter2-{number}")
    (variable,) = owner.json("import", "qinglong", panel.folder, "--apply")["variables"]
    for name in variable["secrets"]:
        vault.delete(owner.store(), local_owner(), name)

    report = owner.json("import", "qinglong", panel.folder, "--apply")

    assert "was deleted here" in report["skipped"][0]["reason"]
    assert accounts.listing(owner.store(), "default", "") == []


def test_the_preview_names_what_will_not_be_masked_and_the_owners_choice_stays(owner, panel):
    panel.variable("POINTS", "100")
    panel.variable("COOKIE", "hunter2")

    shown = owner.run("import", "qinglong", panel.folder, "--apply").out
    accounts.edit(owner.store(), local_owner(), "qinglong/POINTS", is_setting=False)
    again = owner.json("import", "qinglong", panel.folder, "--apply")

    assert [line.split()[0] for line in shown.splitlines() if "not masked" in line] == ["POINTS"]
    assert [each["notMasked"] for each in again["variables"]] == [[], []]


def test_a_variable_too_large_for_a_program_is_left_out_whole(owner, panel):
    for number in range(9):
        panel.variable("HUGE", str(number) * 16_000)

    report = owner.json("import", "qinglong", panel.folder, "--apply")

    assert (report["variables"], report["skipped"][0]["item"]) == ([], "variable HUGE")


def test_an_older_database_without_the_newer_columns_and_tables_imports(owner, panel):
    panel.job("job", "date")
    panel.variable("A", "1")
    for column in ("sub_id", "extra_schedules", "task_before", "task_after", "work_dir"):
        panel.db.execute(f"ALTER TABLE Crontabs DROP COLUMN {column}")
    panel.db.executescript(
        "ALTER TABLE Envs DROP COLUMN isPinned; DROP TABLE Subscriptions; DROP TABLE Auths"
    )

    report = owner.json("import", "qinglong", panel.folder, "--apply")

    assert (owner.enabled(), report["variables"][0]["secrets"]) == ({"job": False}, ["qinglong/A"])


def test_a_running_panels_latest_writes_are_read(owner, panel):
    panel.db.execute("PRAGMA journal_mode = WAL")
    panel.job("job", "date")

    assert len(owner.json("import", "qinglong", panel.folder)["tasks"]) == 1


def test_a_write_that_the_panel_never_committed_is_not_read(owner, panel):
    panel.job("kept", "date")
    panel.db.executescript("PRAGMA synchronous = FULL; PRAGMA cache_size = 1; BEGIN; DELETE FROM Crontabs")
    for number in range(200):
        panel.job(f"unsaved {number}", "date " * 200)

    assert [task["taskId"] for task in owner.json("import", "qinglong", panel.folder)["tasks"]] == ["kept"]


def test_config_sh_gives_only_literal_unconditional_assignments():
    config = read_config(
        'A="x y" # note\nexport B=\'$HOME\'\nexport C="$HOME"\nif true; then\nexport D=1\nfi\n'
        'export E="a\nb"\nexport F=caf\udce9\n'
    )

    assert config.variables({"A"}) == {"A": "x y", "B": "$HOME", "E": "a\nb"}
    assert [each.line for each in config.statements if not each.name] == [3, 4, 5, 6, 9]
