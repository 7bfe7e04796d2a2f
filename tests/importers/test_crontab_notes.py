"""Lines that do something other than they seem to."""

import os

import pytest


def only_task(owner, crontab, text, dialect="busybox"):
    crontab.write_text(text + "\n")
    (task,) = owner.json("import", "crontab", crontab, "--dialect", dialect)["tasks"]
    return task


@pytest.mark.parametrize("dialect", ["busybox", "debian"])
@pytest.mark.parametrize(
    ("line", "note"),
    [
        ("0 4 * * * root /usr/bin/backup", "no user column, so 'root' is run"),
        ("0 4 * * * nobody\tbackup now", "no user column, so 'nobody' is run"),
        ("0 0 4 * * MON echo a", "'MON' is not part of it"),
        ("0 0 4 * * mon-fri,SUN echo a", "a seconds field"),
        ("0 0 4 * * 5L echo a", "a seconds field"),
        ("0 4 * * * go >>log 2>&1", "cannot say why it failed"),
        ("0 4 * * * cd /srv && go > /dev/null 2>&1", "cannot say why it failed"),
        ("0 4 * * * (one; two) >>log-$(date -I) 2>&1", "cannot say why it failed"),
        ("0 4 * * * go &>log", "cannot say why it failed"),
        ("0 4 * * * go 2>errors", "cannot say why it failed"),
        ("0 4 * * * go 2>&1 | logger -t go", "cannot say why it failed"),
        ("0 4 * * * go &", "succeeds at once"),
        ("@Daily go", "only in lower case"),
        ("0 4 * * * sync /srv", None),
        ("0 4 * * * monitor now", None),
        ("0 4 * * * go >report", None),
        ("0 4 * * * go 2>&1", None),
        ("0 4 * * * ping -c1 modem >/dev/null 2>&1 || ifup wan", None),
    ],
)
def test_a_misleading_line_gets_one_note_and_a_plain_one_none(owner, crontab, dialect, line, note):
    notes = only_task(owner, crontab, line, dialect)["notes"]

    assert [note in each for each in notes] == ([True] if note else [])


@pytest.mark.parametrize("value", ["$PATH:{}", "{}:${{PATH}}", '"$PATH:{}"', "{}"])
def test_a_busybox_job_finds_the_usual_programs_and_those_on_its_path(owner, crontab, tmp_path, value):
    (tmp_path / "mine").symlink_to("/bin/ls")
    crontab.write_text(f"PATH={value.format(tmp_path)}\n0 0 29 2 * ls -d / && mine -d /\n")

    assert "ignore PATH=" in owner.run("import", "crontab", crontab, "--take-over").out
    assert owner.run("task", "run", "ls", "--wait").out == "/\n/\n"


def test_debians_unexpanded_path_is_kept_and_pointed_out(owner, crontab):
    task = only_task(owner, crontab, "PATH=$PATH:/opt/bin\n@daily ls", "debian")

    assert task["config"]["environment"][0]["value"] == "$PATH:/opt/bin"
    assert "does not expand" in task["notes"][0]


@pytest.mark.skipif(os.geteuid() != 0, reason="it gives a folder away")
def test_a_job_is_not_ready_if_the_data_folders_account_cannot_act_as_its_user(owner, crontab):
    owner.data.mkdir()
    os.chown(owner.data, 65534, 65534)

    assert only_task(owner, crontab, "0 4 * * * go")["lacks"] == [
        "a server that runs as root, to act as root"
    ]


def test_only_the_command_holds_what_a_line_or_a_panels_job_said(owner, crontab, panel):
    crontab.write_text("0 4 * * * fetch --token hunter2 # was hunter1\n")
    panel.job("sign", "sign --token hunter2")
    owner.run("import", "crontab", crontab, "--apply")
    owner.run("import", "qinglong", panel.folder, "--apply")

    assert owner.run("export").out.count("hunter") == 2
