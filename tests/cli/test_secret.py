"""`secret set`, `list` and `delete`."""

import pytest

from edgeconsole.tasks.secrets import vault
from tests.cli.driving import add, on_terminal, refused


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
