import os
import pwd
import subprocess
import sys

import pytest

from edgeconsole.authority.access import local_owner
from edgeconsole.tasks.definitions import editing


def test_a_preview_lists_jobs_notes_and_bad_lines_and_makes_no_data_folder(owner, crontab):
    before = crontab.read_bytes()

    shown = owner.run("import", "crontab", crontab)

    assert "4     trim    new     root  5 4 5-30/5 * *  /srv/trim.sh   --quietly" in shown.out
    assert "line 4: BusyBox runs '5 4 */5 * *'" in shown.out
    assert "line 7: the minute field cannot be '61'" in shown.out
    assert "--skip 6" in shown.err
    assert (owner.data.exists(), crontab.read_bytes()) == (False, before)


def test_json_has_one_task_for_each_job_with_the_command_that_the_shell_gets(owner, crontab):
    report = owner.json("import", "crontab", crontab)

    assert [(task["taskId"], task["name"], task["cron"], task["command"]) for task in report["tasks"]] == [
        ("off", "Porch light", "0 22 * * *", "/srv/off.sh"),
        ("trim", "trim", "5 4 5-30/5 * *", "/srv/trim.sh   --quietly"),
        ("filter", "filter", "0 6 * * *", "/srv/filter.sh"),
    ]
    assert [(sorted(each), each["line"]) for each in report["skipped"]] == [(["line", "reason"], 7)]


def test_apply_stores_what_the_preview_showed_disabled_and_leaves_the_file(owner, crontab):
    before, preview = crontab.read_bytes(), owner.json("import", "crontab", crontab)

    assert owner.json("import", "crontab", crontab, "--apply") == preview

    assert owner.enabled() == {"off": False, "trim": False, "filter": False}
    assert crontab.read_bytes() == before
    task = editing.get(owner.store(), "default", "trim")
    assert task.definition.spec.config == preview["tasks"][1]["config"]
    assert task.triggers[0].spec.config["expression"] == "5 4 5-30/5 * *"


@pytest.mark.parametrize("action", ["--apply", "--take-over"])
def test_a_second_import_writes_nothing(owner, crontab, action):
    owner.run("import", "crontab", crontab, action)
    before = owner.stored(), crontab.read_bytes(), crontab.stat().st_ino

    report = owner.json("import", "crontab", crontab, action)

    assert {task["status"] for task in report["tasks"]} == {"unchanged"}
    assert (owner.stored(), crontab.read_bytes(), crontab.stat().st_ino) == before


def test_a_changed_file_adds_and_updates_but_spares_what_was_edited_here(owner, tmp_path):
    path = tmp_path / "jobs"
    words = ("import", "crontab", path, "--dialect", "debian", "--apply")
    path.write_text("A=1\n@daily one\n@daily two\n@daily gone\n")
    owner.run(*words)
    owner.run("task", "enable", "one")
    rename(owner, "two")
    path.write_text("A=2\n@daily three\n@daily two\n@daily   one\n")

    assert {task["taskId"]: task["status"] for task in owner.json(*words)["tasks"]} == {
        "one": "updated",
        "two": "edited",
        "three": "new",
    }

    assert owner.enabled() == {"one": True, "two": False, "three": False, "gone": False}
    configs = [editing.get(owner.store(), "default", name).definition.spec.config for name in ("one", "two")]
    assert [config["environment"][-1]["value"] for config in configs] == ["2", "1"]
    assert "dropped or changed their jobs: gone" in owner.run(*words).err


def rename(owner, task_id):
    store = owner.store()
    task = editing.get(store, "default", task_id)
    task.definition.name = "Mine now"
    draft = editing.Document(task.definition)
    editing.save(store, local_owner("default"), task_id, draft, task.summary.revision)


def test_an_import_never_replaces_a_task_of_the_same_name_and_keeps_repeated_lines(owner, crontab):
    owner.run("task", "add", "off", "--", "/bin/true")
    crontab.write_text("0 1 * * * /srv/off.sh\n" * 2)

    owner.run("import", "crontab", crontab, "--apply")

    assert owner.enabled() == {"off": True, "off-2": False, "off-3": False}


def test_a_job_that_both_schedulers_run_is_pointed_out(owner, crontab):
    owner.run("import", "crontab", crontab, "--apply")
    owner.run("task", "enable", "trim")

    assert "both cron and these tasks run the job: trim" in owner.run("import", "crontab", crontab).err


@pytest.mark.parametrize(
    "resave",
    [
        lambda clean: clean.replace(b"\n", b"\r\n"),
        lambda clean: clean.replace(b"\n", b"\r"),
        lambda clean: b"\xef\xbb\xbf" + clean,
        lambda clean: clean.replace(b"0 22 * * * ", b" \t0\t22  *\t* *\t"),
        lambda clean: clean.replace(b"off.sh\n\n", "off.sh \n# 重启\n\n".encode("gbk")).replace(
            b"\n\n5", b"\n5"
        ),
        lambda clean: clean.rstrip(),
    ],
    ids=["CRLF", "CR", "BOM", "tabs", "a GBK comment", "no last newline"],
)
def test_a_file_as_people_save_it_imports_like_a_clean_one_and_comes_back_as_it_was(owner, crontab, resave):
    clean = owner.json("import", "crontab", crontab)
    crontab.write_bytes(saved := resave(crontab.read_bytes()))

    assert owner.json("import", "crontab", crontab, "--take-over") == clean
    owner.run("import", "crontab", crontab, "--undo")
    assert crontab.read_bytes() == saved


@pytest.mark.parametrize(
    ("content", "words", "complaint"),
    [
        ("@daily go\n".encode("utf-16"), [], "save it as UTF-8"),
        (b"#" * (4 << 20) + b"\n", [], "over 4 MiB"),
        (b"<html>\n", [], "line 1: not a job"),
        (b"@daily caf\xe9\n", [], "line 1: this line is not UTF-8"),
        ("0 3 * * *\u00a0go now\n".encode(), [], r"the schedule holds '\xa0'"),
        (b"@daily echo " + b"x" * 20_000, [], "does not fit in a task"),
        (b"".join(b"V%d=1\n" % n for n in range(300)), ["--dialect", "debian"], "over 200 variables"),
        (b"# note\n@daily go\n", ["--skip", "2,1"], "line 1, which holds no job"),
        (b"@daily go\n", ["--skip", "one"], "such as 4,7-9"),
        (b"@daily go\n", ["--tz", "Mars/Olympus"], "not known here"),
    ],
    ids=range(10),
)
def test_bad_input_is_refused_by_its_cause(owner, crontab, content, words, complaint):
    owner.run("task", "add", "mine", "--", "/bin/true")
    crontab.write_bytes(content)

    assert complaint in owner.refusal("import", "crontab", crontab, "--take-over", *words)
    assert crontab.read_bytes() == content


@pytest.mark.parametrize(
    ("place", "command", "user"),
    [
        ("etc/crontabs/ana", "root a%b", "ana"),
        ("var/spool/cron/crontabs/ana", "root a", "ana"),
        ("etc/crontab", "a", "root"),
        ("etc/cron.d/jobs", "a", "root"),
    ],
)
def test_the_path_tells_the_dialect_and_the_account(owner, tmp_path, place, command, user):
    (tmp_path / place).parent.mkdir(parents=True)
    (tmp_path / place).write_text("1 2 * * * root a%b\n")

    (task,) = owner.json("import", "crontab", tmp_path / place)["tasks"]

    assert (task["command"], task["config"]["user"]) == (command, user)
    assert ("the account ana" in task["lacks"]) == (user == "ana")


def test_a_missing_account_is_named_even_where_the_file_sets_home(owner, crontab):
    crontab.write_text("HOME=/tmp\n1 2 * * * ana true\n")

    (task,) = owner.json("import", "crontab", crontab, "--dialect", "system")["tasks"]

    assert (task["lacks"], task["config"]["workingDirectory"]) == (["the account ana"], "/tmp")


@pytest.mark.parametrize(("login", "shell"), [("/bin/ash", "/bin/sh"), ("/bin/bash", "/bin/bash")])
def test_a_busybox_job_keeps_roots_login_shell(owner, crontab, monkeypatch, login, shell):
    root = pwd.struct_passwd(("root", "x", 0, 0, "", "/root", login))
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: root)

    assert owner.json("import", "crontab", crontab)["tasks"][0]["config"]["command"]["shell"] == shell


def test_the_dialect_is_never_guessed(owner, tmp_path):
    (tmp_path / "jobs.txt").write_text("1 2 * * * go\n")

    assert "--dialect busybox" in owner.refusal("import", "crontab", tmp_path / "jobs.txt", "--apply")


@pytest.mark.parametrize(
    ("command", "task_id"),
    [
        ("sleep 70 && touch /etc/banner && reboot", "reboot"),
        ("TOKEN=hunter2 flock /tmp/a.lock python3 /srv/Sync.py", "sync"),
        ("mysqldump -phunter2 shop", "mysqldump"),
        ("- 5 /srv/on.sh", "on"),
        ("/srv/重启", "job"),
    ],
)
def test_a_task_is_named_after_its_program_and_never_an_argument(owner, crontab, command, task_id):
    crontab.write_text(f"# 1 2 * * * old --password hunter2\n1 2 * * * {command}\n")

    (task,) = owner.json("import", "crontab", crontab)["tasks"]

    assert (task["taskId"], task["name"]) == (task_id, task_id)


def test_a_piped_crontab_imports_once_in_any_locale_and_cannot_be_taken_over(owner):
    def piped(name, action):
        words = ["--data", owner.data, "import", "crontab", name, "--dialect", "debian", action]
        return subprocess.run(
            [sys.executable, "-m", "edgeconsole", *words],
            input="@daily echo 早\n".encode(),
            capture_output=True,
            env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        )

    assert "echo 早" in piped("-", "--apply").stdout.decode()
    assert b"1 unchanged task" in piped("/dev/stdin", "--apply").stderr
    assert b"not a file that cron reads" in piped("-", "--take-over").stderr
    assert owner.enabled() == {"echo": False}


def test_a_crontab_cannot_drive_the_terminal(owner, crontab):
    crontab.write_text("1 2 * * * echo \x1b[2J\n\x1b[2J 2 * * * go\n")

    shown = owner.run("import", "crontab", crontab)

    assert r"echo \x1b[2J" in shown.out
    assert "\x1b" not in shown.out + shown.err


def test_a_debian_job_runs_with_its_variables_home_and_input(owner, tmp_path):
    path = tmp_path / "jobs"
    path.write_text(
        f"HOME={tmp_path}\nSHELL=/bin/bash\nGREETING = 'good day'\n"
        '@yearly echo "$GREETING $PATH $PWD ${BASH:+bash} 5\\%"; cat%one%two\n'
    )
    owner.run("import", "crontab", path, "--dialect", "debian", "--take-over")

    assert owner.run("task", "run", "echo", "--wait").out == (
        f"good day /usr/bin:/bin {tmp_path} bash 5%\none\ntwo\n"
    )
