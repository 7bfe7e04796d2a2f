"""`edgeconsole script`."""

import os
import random
import subprocess

from edgeconsole.scripts import diffs, library
from tests.backup.backups import tree


def test_a_script_from_windows_is_added_scheduled_and_runs(owner):
    (owner.box.root / "check.sh").write_bytes(b"\xef\xbb\xbf#!/bin/sh\r\necho up\r\n")
    owner("script", "add", "./check.sh", "--cron", "*/5 * * * *")
    owner("script", "add", "net/who.py", input=b"import os; print(os.environ['WHO'])")
    owner("script", "schedule", "net/who.py", "--id", "greet", "--env", "WHO=ana", "--on", "boot")

    assert [owner("task", "run", name, "--wait").out for name in ("check", "greet")] == ["up\n", "ana\n"]
    listed = [(each["name"], each["taskIds"]) for each in owner.json("script", "list")]
    assert listed == [("check.sh", ["check"]), ("net/who.py", ["greet"])]
    assert owner("script", "show", "check.sh", "--path").out == f"{owner.scripts}/check.sh\n"


def test_scripts_whose_names_give_the_same_id_each_get_a_task(owner):
    for name in ("签到.sh", "备份.sh"):
        owner("script", "add", name, "--cron", "@daily", input=b"echo")
    assert owner.tasks() == {"script": ("签到.sh", "@daily"), "script-2": ("备份.sh", "@daily")}


def test_every_change_is_a_version_to_go_back_to_and_is_audited(owner, monkeypatch):
    owner("script", "add", "a.sh", input=b"echo one\n")
    (owner.scripts / "a.sh").write_text("echo by hand\n")
    assert owner("script", "history", "a.sh").out.startswith("now: changed by other means\n")
    monkeypatch.setenv("EDITOR", "sed -i s/hand/editor/")
    assert "  - echo by hand\n  + echo by editor\n" in owner("script", "edit", "a.sh").out
    assert owner("script", "edit", "a.sh").out == "Nothing changed.\n"
    owner("script", "remove", "a.sh")
    assert owner.json("script", "list") == []

    owner("script", "rollback", "a.sh")
    assert owner("script", "show", "a.sh").out == "echo by editor\n"
    owner("script", "rollback", "a.sh", "2")
    assert owner("script", "show", "a.sh").out == "echo by hand\n"
    assert ["savedBy" in each for each in owner.json("script", "history", "a.sh")] == [1, 1, 1, 1, 0, 1]
    actions = [action.removeprefix("script.") for action, _ in owner.audited("script.")]
    assert actions == ["add", "update", "remove", "add", "update"]


def test_an_edit_of_what_changed_meanwhile_is_refused_and_kept(owner, monkeypatch):
    owner("script", "add", "a.sh", input=b"echo one\n")
    monkeypatch.setenv("EDITOR", f"echo theirs >{owner.scripts}/a.sh; echo mine >")
    assert "changed meanwhile" in owner("script", "edit", "a.sh", status=1).err
    assert owner("script", "show", "a.sh").out == "theirs\n"

    [draft] = owner.box.data.glob("edit-*")
    owner("script", "edit", "a.sh", "--from", draft)
    assert (owner("script", "show", "a.sh").out, draft.exists()) == ("mine\n", False)


def test_no_name_or_link_leads_out_of_the_folder(owner):
    owner("script", "add", "net/a.sh", input=b"echo")
    (owner.scripts / "key").symlink_to(owner.box.data / "master.key")
    (owner.scripts / "up").symlink_to(owner.box.data)
    os.mkfifo(owner.scripts / "pipe")
    before = owner.box.contents(), tree(owner.box.root).keys()

    outside = (
        "../a",
        "net/../../a",
        f"{owner.box.root}/a",
        "key",
        "up/master.key",
        "up/new",
        "a\nb",
        "a" * 300,
    )
    for name in (*outside, "", "net", "net/a.sh/b", "pipe", ".git/config"):
        for words in (("add", name, "-"), ("show", name), ("edit", name, "--from=-"), ("remove", name)):
            assert "cannot be a script" in owner("script", *words, input=b"echo", status=1).err
    assert [each["name"] for each in owner.json("script", "list")] == ["net/a.sh"]
    assert (owner.box.contents(), tree(owner.box.root).keys()) == before


def test_slips_are_refused_and_change_nothing(owner):
    owner("script", "add", "a.sh", "--cron", "@daily", input=b"echo")
    before = owner.everything(), os.listdir(owner.home)
    for words, given, complaint in (
        (("add", "a.sh"), b"echo other", "script a.sh exists"),
        (("add", "b.sh", "--cron", "often"), b"echo", "--cron is not valid"),
        (("add", "b", "--cron", "@daily"), b"echo", "#!/bin/sh"),
        (("schedule", "a.sh", "--cron", "@weekly"), b"", "task a runs a.sh already"),
        (("add", "./typo.sh"), b"", "there is no file ./typo.sh"),
        (("add", "node_modules/a.js"), b"1", "for installed libraries"),
        (("add", "b.sh"), b"#" * (8 << 20 | 1), "over 8 MiB"),
        (("edit", "a.sh", "--from", "-"), b"", "standard input is empty"),
        (("remove", "a.sh"), b"", "task a runs a.sh"),
        (("rollback", "a.sh"), b"", "no earlier version"),
        (("show", "a.sh", "9" * 30), b"", "has no version"),
        (("history", "b.sh"), b"", "has no script b.sh"),
    ):
        assert complaint in owner("script", *words, input=given, status=1).err
    assert (owner.everything(), os.listdir(owner.home)) == before


def test_history_is_bounded(owner, monkeypatch):
    monkeypatch.setattr(library, "VERSIONS_KEPT", 3)
    monkeypatch.setattr(library, "REMOVED_KEPT", 1)
    for name, contents in (("a", [b"1", b"2", b"3", b"4"]), ("b", [os.urandom(600_000) for _ in range(4)])):
        for number, content in enumerate(contents):
            owner("script", "edit" if number else "add", name, "--from", "-", input=content)
    assert [[each["version"] for each in owner.json("script", "history", name)] for name in "ab"] == [
        [4, 3, 2],
        [4, 3],
    ]
    for name in "ab":
        owner("script", "remove", name)
    assert {row[1] for row in owner.box.contents()["script_versions"]} == {"b"}


def test_a_difference_holds_every_changed_line():
    chance = random.Random(1)
    for _ in range(300):
        before, after = ([chance.choice("abc") for _ in range(chance.randrange(30))] for _ in range(2))
        rebuilt, at = list(before), 0
        for line in diffs.lines(
            *("".join(f"{each}\n" for each in side).encode() for side in (before, after))
        ):
            if line.startswith("@"):
                at = int(line.split()[-1]) - 1
            elif line.startswith("-"):
                assert rebuilt.pop(at) == line[2:]
            else:
                rebuilt[at:at] = [line[2:]] if line.startswith("+") else []
                at += 1
        assert rebuilt == after


def test_a_nul_does_not_hide_a_script_from_its_reader():
    assert "+ echo hidden" in diffs.lines(b"", b"# \0\necho hidden\n")


def test_a_draft_that_could_not_be_written_whole_is_not_offered(owner):
    owner("script", "add", "a.sh", input=b"#" * 100_000)
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 8; exec "$@"', "sh", *owner.box.command]
    done = subprocess.run(
        [*limited, "script", "edit", "a.sh"],
        env=owner.box.env | {"EDITOR": "false"},
        capture_output=True,
        text=True,
    )
    assert "File too large" in done.stderr and "is kept" not in done.stderr
    assert list(owner.box.data.glob("edit-*")) == []
