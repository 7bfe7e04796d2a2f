"""`task edit`: the editor's file is private, and an edit that cannot be saved is kept."""

import json
import shlex

import pytest

from tests.cli.driving import add, on_terminal, refused


@pytest.fixture(autouse=True)
def job(box):
    add(box, "job", "echo old", "--cron", "0 4 * * *")


def edit(box, script, **settings):
    """Edit with a shell script, which gets the file as $0."""
    return box.cli("task", "edit", "job", env={"EDITOR": f"sh -c {shlex.quote(script)}"}, **settings)


def drafts(box):
    return list(box.data.glob("edit-*"))


def command_of(box):
    return box.json("task", "show", "job")["spec"]["config"]["command"]["command"]


def test_an_edit_is_made_in_a_private_file_that_goes_once_it_is_saved(box):
    done = edit(box, 'stat -c %a "$0" "$(dirname "$0")"; sed -i s/old/新/ "$0"')

    assert done.stdout.startswith("600\n700\nSaved job as revision 2.")
    assert (command_of(box), drafts(box)) == ("echo 新", [])


def test_closing_the_editor_without_a_change_writes_nothing(box):
    before = box.contents(without=())

    assert edit(box, "true").stdout == "Nothing changed.\n"
    assert edit(box, "false", check=False).returncode == 1

    assert (box.contents(without=()), drafts(box)) == (before, [])


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ('"labels": {},', '"labels": {},,', "is not JSON: Expecting property name"),
        ("0 4 ", "0 44 ", "triggers[0].spec.config.expression is not valid"),
        ('"environment"', '"enviroment"', "spec.config.enviroment is not a known key"),
        ('"taskId": "job"', '"taskId": "other"', "taskId must stay job"),
    ],
)
def test_a_bad_edit_is_kept_and_can_be_corrected_and_handed_back(box, good, bad, message):
    before = box.contents(without=())

    done = edit(box, f"sed -i -e s/old/new/ -e 's/{good}/{bad}/' \"$0\"", check=False)

    [draft] = drafts(box)
    assert (done.returncode, box.contents(without=())) == (1, before)
    assert message in done.stderr
    draft.write_text(draft.read_text().replace(bad, good))
    box.cli(*shlex.split(done.stderr.splitlines()[-1])[1:])
    assert (command_of(box), drafts(box)) == ("echo new", [])


def test_a_change_made_meanwhile_is_not_overwritten_and_the_edit_is_kept(box):
    meanwhile = f"{shlex.join(box.command)} task disable job"

    done = edit(box, f'{meanwhile}; sed -i s/old/new/ "$0"', check=False)

    assert "job was changed meanwhile" in done.stderr
    assert command_of(box) == "echo old"
    assert "echo new" in drafts(box)[0].read_text()


def test_on_a_terminal_a_bad_edit_opens_again_as_it_was_left(box):
    script = "if grep -q 44 $0; then sed -i 's/0 44/0 5/' $0; else sed -i 's/0 4/0 44/; s/old/new/' $0; fi"
    box.env["EDITOR"] = f"sh -c {shlex.quote(script)}"

    with on_terminal(box, "task", "edit", "job") as terminal:
        terminal.answer("Edit it again? [Y/n]", "\n")
        assert terminal.finish() == 0

    assert b"05:00:00 UTC" in terminal.shown
    assert command_of(box) == "echo new"


def test_secrets_are_read_and_written_by_name(box):
    for name in ("first", "second"):
        box.cli("secret", "set", name, input="value")
    variable = '{"name": "K", "kind": "secret", "secretRef": "first"}'
    edit(box, f'sed -i \'s/"environment": \\[/&{variable}/\' "$0"')

    edit(box, 'sed -i s/first/second/ "$0"')

    [stored] = box.json("task", "show", "job")["spec"]["config"]["environment"]
    assert stored["secretRef"] == {"name": "second"}


def test_a_file_from_windows_is_taken_like_a_clean_one_and_is_left_in_place(box):
    path = box.root / "job.json"
    shown = box.cli("task", "show", "job", "--json").stdout
    path.write_text(shown.replace("old", "new"), encoding="utf-8-sig", newline="\r\n")

    box.cli("task", "edit", "job", "--from", path)

    assert (command_of(box), path.exists()) == ("echo new", True)


def test_a_file_that_is_no_task_is_refused(box):
    shown = box.json("task", "show", "job")
    contents = {
        "deep": "[" * 100_000,
        "list": "[]",
        "twice": json.dumps(shown).replace('"enabled": true', '"enabled": true, "enabled": false', 1),
        "gbk": json.dumps(shown | {"name": "备份"}, ensure_ascii=False),
        "unversioned": json.dumps({key: value for key, value in shown.items() if key != "revision"}),
        "odd": json.dumps(shown | {"spec": shown["spec"] | {"config": {"environment": [1]}}}),
    }
    for name, content in contents.items():
        (box.root / name).write_text(content, encoding="gbk")
    messages = {"deep": "nested too deeply", "list": "expected object", "odd": "spec.config.environment[0]"}
    messages |= {"twice": "'enabled' stands twice", "gbk": "not UTF-8", "unversioned": "revision is missing"}
    messages |= {"/dev/zero": "over 2 MiB", "absent": "No such file"}

    refused(box, [(["task", "edit", "job", "--from", name], message) for name, message in messages.items()])
