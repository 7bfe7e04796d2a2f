"""Imported QingLong jobs, really run."""

import pytest

from edgeconsole.authority.access import local_owner
from edgeconsole.tasks.secrets import vault

SHOW = """import os, sys
line = " ".join([os.path.basename(os.getcwd()), repr(os.environ.get("COOKIE")), *sys.argv[1:]])
os.write(1, line.encode() + b"\\n")
"""
ACCOUNTS = ["pin=ana; key=1", "pin=ben $HOME *", "pin=chen'\"", "pin=dai"]


@pytest.fixture
def run(owner, panel):
    """Imports one job and runs it. Logs mask secrets, so what the job prints is read from a file."""

    def run(command, status=0, **columns):
        panel.job("job", f"{command} >> {panel.folder.parent}/printed", **columns)
        (task,) = owner.json("import", "qinglong", panel.folder, "--apply")["tasks"]
        assert task["lacks"] == []
        owner.run("task", "enable", "--all")
        result = owner.attempt("task", "run", "job", "--wait")
        assert result.status == status, result
        run.log = result.out
        return (panel.folder.parent / "printed").read_text().splitlines()

    # Entered out of order: pinned rows come first, then high positions, then early ones.
    panel.variable("COOKIE", ACCOUNTS[3], position=1, createdAt="2026-02-01")
    panel.variable("COOKIE", ACCOUNTS[1], position=9)
    panel.variable("COOKIE", "pin=off", position=5, status=1)
    panel.variable("COOKIE", ACCOUNTS[0], position=0, isPinned=1)
    panel.variable("COOKIE", ACCOUNTS[2], position=1, createdAt="2026-01-01")
    panel.write("scripts/shop/show.py", SHOW)
    return run


def shown(*numbers, folder="shop", arguments=()):
    return " ".join([folder, repr("&".join(ACCOUNTS[number - 1] for number in numbers)), *arguments])


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        ("task /ql/data/scripts/shop/show.py", [shown(1, 2, 3, 4)]),
        ("task -m 5m shop/show.py now -- a 'b c'", [shown(1, 2, 3, 4, arguments=["a", "b c"])]),
        ("task shop/show.py conc COOKIE 1 3_9", [shown(1), shown(3), shown(4)]),
        ("task shop/show.py >/dev/null && task shop/show.py desi COOKIE 2", [shown(2)]),
    ],
)
def test_each_command_form_runs_its_script_with_the_accounts_that_it_had(run, command, lines):
    assert sorted(run(command)) == sorted(lines)


def test_node_and_shell_scripts_get_their_variables_and_zone(run, panel):
    panel.variable("PADDED", " wide ")
    panel.write("config/config.sh", 'export FROM_CONFIG="set here"\nexport PADDED=loses\nPLAIN=seen\n')
    panel.write("scripts/a.js", "console.log(process.env.FROM_CONFIG, new Date().getTimezoneOffset())")
    panel.write("scripts/b.sh", 'words=(a b); echo "[$PADDED] [$PLAIN] ${words[1]} $1"')
    printed = panel.folder.parent / "printed"

    assert run(f"task a.js > {printed}; task b.sh -- one") == ["set here -480", "[wide] [seen] b one"]


def test_a_working_folder_replaces_the_scripts_own(run, panel):
    panel.write("scripts/elsewhere/show.py", SHOW)

    assert run("task show.py", work_dir="elsewhere") == [shown(1, 2, 3, 4, folder="elsewhere")]


def test_hooks_run_in_order_share_their_exports_and_follow_a_failure(run, panel):
    panel.write("config/task_before.sh", 'echo "all before $1"; export MOOD=calm\r\n')
    panel.write("config/task_after.sh", "echo all after")
    panel.write("scripts/fail.sh", 'echo "$MOOD $OWN"; exit 3')

    printed = run("task fail.sh", 3, task_before="echo before\nexport OWN=mine", task_after="echo after")

    assert printed == ["all before fail.sh", "before", "calm mine", "all after", "after"]


def test_the_time_limit_ends_a_script_and_its_after_hook_still_runs(run, panel):
    panel.write("scripts/slow.py", "import time\ntime.sleep(60)\nprint('too late')")

    assert run("task -m 1 slow.py", 124, task_after="echo tidied") == ["tidied"]


def test_a_concurrent_run_fails_if_one_account_does(run, panel):
    panel.write("scripts/picky.sh", "[[ $COOKIE != *ben* ]] || exit 7; echo fine")

    assert run("task picky.sh conc COOKIE", 7).count("fine") == 3


def test_one_account_is_renewed_alone_and_a_second_import_keeps_it(run, owner, panel):
    run("task shop/show.py desi COOKIE 1-2")
    vault.put(owner.store(), local_owner("default"), "qinglong/COOKIE/02", "pin=renewed")

    report = owner.json("import", "qinglong", panel.folder, "--apply")
    owner.run("task", "run", "job", "--wait")

    assert (panel.folder.parent / "printed").read_text().endswith("'pin=ana; key=1&pin=renewed'\n")
    assert [each["item"] for each in report["skipped"]] == ["variable COOKIE"]


def test_shell_jobs_keep_the_panels_folder_variables_and_unexported_settings(owner, panel):
    printed = panel.folder.parent / "printed"
    panel.write("config/config.sh", "Keep=week\nUnused=1\n")
    panel.write("scripts/tidy.sh", f'echo "$dir_log/* ${{Keep}} $dir_scripts" > {printed}\n')
    panel.write("scripts/own.sh", '# not $dir_db\nls "$dir_scripts"\n')
    panel.job("tidy", "task tidy.sh")
    panel.job("own", "task own.sh")
    panel.job("hooked", "task own.sh", task_after=f"echo ${{QL_DIR}}/x >> {printed}")

    report = owner.json("import", "qinglong", panel.folder, "--apply")
    owner.run("task", "enable", "--all")
    for task_id in ("tidy", "hooked"):
        owner.run("task", "run", task_id, "--wait")

    home = owner.data / "qinglong/default"
    assert printed.read_text() == f"{home}/log/* week {home}/scripts\n{home}/ql/x\n"
    assert all(task["ready"] for task in report["tasks"])
    assert [variable["name"] for variable in report["variables"]] == ["Keep"]


def test_a_lone_time_limit_is_the_tasks_own_and_the_owner_can_raise_it(owner, panel):
    panel.write("scripts/slow.py", "import time\ntime.sleep(0.8)")
    panel.job("job", "task -m 0.3 slow.py")
    owner.run("import", "qinglong", panel.folder, "--apply")
    owner.run("task", "enable", "--all")

    assert owner.attempt("task", "run", "job", "--wait").status == 124
    owner.run("task", "edit", "job", "--timeout", "60")
    owner.run("task", "run", "job", "--wait")


def test_the_code_in_config_sh_still_runs_and_the_panels_variables_outrank_it(run, panel):
    panel.write(
        "config/config.sh",
        'First=a\nexport COOKIE="$First"\nexport EMPTY=""\nexport ADDED=1\n'
        'if true; then\n  export ADDED="$ADDED$First"\nfi\nexport LONG="$First\nSecond=b\n"\n',
    )
    names = "[os.environ[name] for name in ('EMPTY', 'ADDED', 'LONG')]"
    panel.write("scripts/shop/more.py", f"{SHOW}print({names})")

    assert run("task shop/more.py") == [shown(1, 2, 3, 4), repr(["", "1a", "a\nSecond=b\n"])]


def test_settings_show_in_a_log_and_the_parts_of_a_cookie_do_not(owner, panel):
    stock = {"WE_PLUS_BOT_VERSION": "pro", "PUSH_PLUS_TEMPLATE": "html", "BARK_LEVEL": "active"}
    stock |= {"BARK_GROUP": "QingLong", "PUSH_PLUS_CHANNEL": "wechat"}
    panel.write("config/config.sh", "".join(f'export {name}="{value}"\n' for name, value in stock.items()))
    panel.variable("POINTS", "100")
    panel.variable("JD_COOKIE", "pt_key=AAJkx9Qw3rT7uZp1;pt_pin=ana;")
    line = "no problem: 100 points, html, active, QingLong, wechat"
    panel.write("scripts/a.sh", f'echo "{line}"; echo "${{JD_COOKIE%%;*}}"')
    panel.job("job", "task a.sh")
    owner.run("import", "qinglong", panel.folder, "--apply")
    owner.run("task", "enable", "--all")

    assert owner.run("task", "run", "job", "--wait").out.splitlines() == [line, "pt_key=***"]


def test_a_job_that_was_off_in_the_panel_runs_once_it_is_enabled_and_stays_on(owner, panel):
    def is_scheduled():
        return bool(owner.json("task", "list")[0].get("nextRunAtMs"))

    panel.job("job", "date", isDisabled=1)
    owner.run("import", "qinglong", panel.folder, "--apply")
    owner.run("task", "enable", "--all")
    assert not is_scheduled()
    owner.run("task", "enable", "job")
    panel.db.execute("UPDATE Crontabs SET command = 'date -u'")

    for status in ("updated", "unchanged"):
        assert owner.json("import", "qinglong", panel.folder, "--apply")["tasks"][0]["status"] == status
        assert is_scheduled()
