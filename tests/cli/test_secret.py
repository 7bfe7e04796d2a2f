"""`edgeconsole secret`."""

import pytest

from edgeconsole.authority.access import local_owner
from edgeconsole.tasks.secrets import vault
from tests.backup.backups import with_passphrase
from tests.cli.driving import add, in_process, on_terminal, refused


def value_of(box, name):
    with box.store() as store:
        return vault.reveal(store, "default", name)


@pytest.mark.parametrize(
    ("given", "flags", "stored"),
    [
        ("pä ss \n", [], "pä ss "),
        ("\ufeffpass\r\n", [], "pass"),
        ("two\nlines\n", [], "two\nlines"),
        ("x" * 16384 + "\r\n", [], "x" * 16384),
        ("pem\n", ["--exact"], "pem\n"),
        ("", ["--exact"], ""),
    ],
    ids=["echo", "notepad", "lines", "longest", "exact", "empty"],
)
def test_a_value_is_stored_without_what_echo_or_an_editor_adds(box, given, flags, stored):
    box.cli("secret", "set", "key", *flags, input=given.encode(), text=False)

    assert value_of(box, "key") == stored


def test_on_a_terminal_the_value_is_asked_for_and_not_shown(box):
    with on_terminal(box, "secret", "set", "key") as terminal:
        terminal.answer("Value of key", "hunter2\n")
        assert terminal.finish() == 0

    assert (value_of(box, "key"), b"hunter2" in terminal.shown) == ("hunter2", False)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (b"\n", "is empty"),
        (b"x" * 16385, "at most 16384 bytes"),
        (b"a\0b", "without NUL"),
        (b"\xff", "not UTF-8"),
    ],
    ids=["empty", "long", "nul", "binary"],
)
def test_a_bad_value_leaves_the_old_one(box, given, message):
    box.cli("secret", "set", "key", input="old")

    done = box.cli("secret", "set", "key", input=given, text=False, check=False)

    assert (done.returncode, message in done.stderr.decode(), value_of(box, "key")) == (1, True, "old")


def test_a_value_given_as_an_argument_is_refused_and_not_repeated(box):
    done = box.cli("secret", "set", "key", "hunter2", check=False)

    assert "standard input" in done.stderr
    assert "hunter2" not in done.stderr
    assert box.json("secret", "list") == []


def test_the_list_shows_versions_and_users_and_only_an_unused_secret_can_be_deleted(box):
    for value in ("first-value", "second-value"):
        box.cli("secret", "set", "key", input=value)
    add(box, "job", "echo $K", "--secret", "K=key")

    listed = box.cli("secret", "list").stdout

    assert listed.splitlines()[1].split()[:2] + listed.split()[-1:] == ["key", "2", "job"]
    assert "-value" not in listed + box.cli("secret", "list", "--json").stdout
    assert box.cli("task", "run", "job", "--wait").stdout == "***\n"
    refused(box, [(["secret", "delete", "key"], "task job"), (["secret", "delete", "absent"], "no secret")])
    box.cli("task", "delete", "job")
    box.cli("secret", "delete", "key")
    assert box.json("secret", "list") == []


def test_accounts_are_added_labelled_switched_and_moved_and_come_back_from_a_backup(box, other_box, capsys):
    run = in_process(box, capsys)
    for value, remark in (("a", "Ana"), ("b", "")):
        box.cli("secret", "add", "qinglong/COOKIE", "--remark", remark, input=f"{value}\n")
    run("task", "add", "job", "--bundle", "qinglong", "--cron", "@daily", "--shell", "true")
    run("app", "add", "sync", "--variable", "COOKIE")

    run("secret", "edit", "qinglong/COOKIE/02", "--remark", "本", "--place", "1")
    run("secret", "disable", "qinglong/COOKIE/01")

    rows = [line.split() for line in run("secret", "list", "qinglong/COOKIE").stdout.splitlines()[1:]]
    assert [(row[0][-2:], *row[-3:]) for row in rows] == [
        ("02", "#1", "本", "job"),
        ("01", "off", "Ana", "-"),
    ]
    assert "COOKIE: the value of qinglong/COOKIE/02\n" in run("export", "kubernetes", "--image", "any").stderr
    with_passphrase(box, "backup", box.root / "all.backup")
    with_passphrase(other_box, "restore", box.root / "all.backup")
    for command in ("secret", "app"):
        assert in_process(other_box, capsys)(command, "list").stdout == run(command, "list").stdout


def test_a_slip_with_accounts_is_refused_and_changes_nothing(box, capsys):
    box.cli("secret", "add", "qinglong/COOKIE", input="a")
    box.cli("secret", "set", "qinglong/LONE", input="b")
    before = box.contents(without=())

    for words, message in [
        (["set", "qinglong/COOKIE"], "set one of qinglong/COOKIE/01, or add an account"),
        (["set", "qinglong/COOKIE/1"], "has the number of the account 'qinglong/COOKIE/01'"),
        (["set", "qinglong/COOKIE/01-ana"], "has the number of the account 'qinglong/COOKIE/01'"),
        (["set", "qinglong/LONE/01"], "has the number of the account 'qinglong/LONE'"),
        (["edit", "qinglong/LONE", "--place", "2"], "not one of several accounts"),
        (["add", "COOKIE"], "such as qinglong/COOKIE"),
        (["add", "qinglong/COOKIE/02"], "such as qinglong/COOKIE"),
        (["add", "qinglong/COOKIE", "--remark", "x" * 513], "--remark must be"),
        (["disable", "qinglong/COOKIE/01", "qinglong/COOKIE/02"], "no secret 'qinglong/COOKIE/02'"),
        (["disable", "qinglong/COOKIE"], "name one of qinglong/COOKIE/01"),
        (["edit", "qinglong/COOKIE/01"], "give --remark"),
        (["edit", "qinglong/COOKIE/01", "--place", "0"], "--place 1"),
    ]:
        done = in_process(box, capsys)("secret", *words)
        assert (done.returncode, done.stdout, message in done.stderr) == (1, "", True), done
    assert "stored already" in box.cli("secret", "add", "qinglong/COOKIE", input="a", check=False).stderr

    assert box.contents(without=()) == before


def test_an_imported_account_is_named_by_its_number_and_placed_among_those_that_are_on(box, capsys):
    run = in_process(box, capsys)
    with box.store() as store:
        for part in ("01-妈妈", "02-ben", "03"):
            vault.put(store, local_owner(), f"qinglong/COOKIE/{part}", "stale")

    box.cli("secret", "set", "qinglong/COOKIE/02", input="fresh")
    assert "2 of 3" in run("secret", "disable", "qinglong/COOKIE/01").stdout
    run("secret", "edit", "qinglong/COOKIE/02", "--place", "2")

    rows = [line.split() for line in run("secret", "list").stdout.splitlines()[1:]]
    assert [(row[0][16:], row[-3]) for row in rows] == [("01-妈妈", "off"), ("03", "#1"), ("02-ben", "#2")]
    assert value_of(box, "qinglong/COOKIE/02-ben") == "fresh"
