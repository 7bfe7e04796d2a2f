"""The task editor beyond the main journey."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.secrets import vault
from tests.browser.driver import PHONE
from tests.browser.scenes import OWNER, save_task, shell
from tests.support.api import Api


def edit(console, token, task_id="hello"):
    console.sign_in(token, f"task/{task_id}").button("Edit").click()
    console.approve()
    console.field("Name").wait_for()


def save(console, revision):
    console.button("Save").click()
    console.approve()
    console.shows("Saved as revision {0}.", revision)


def test_a_new_task_gets_a_schedule_variables_and_a_secret(server, box, store, visit):
    vault.put(store, OWNER, "令牌", "hunter2")
    console = visit(server.url, PHONE).sign_in(box.token())
    console.expected_failures.add("400")
    console.button("New task").click()
    console.field("Name").fill("Hello")
    console.field("Id").fill("net:hello")
    console.field("Shell text").fill('echo "$WHO $TOKEN"')
    console.button("Add a schedule").click()
    console.field("Cron expression").fill("61 * * * *")
    expect(console.page.locator(".preview")).to_contain_text("minute")
    expect(console.page.locator(".preview .bad")).to_be_in_viewport()
    console.check("bad-schedule")
    console.field("Cron expression").fill("30 6 * * sat")
    console.shows("Every {0} at {1}", "Saturday", "06:30")
    for fold in ("Variables and secrets", "Timeout, retries and overlap"):
        console.page.get_by_text(fold).click()
    console.field("Timeout in seconds").fill("1.1")
    console.field("Retries").fill("2")
    console.button("Add a variable").click()
    console.field("Variable").fill("WHO")
    console.field("Value").fill("world")
    console.button("Add a secret").click()
    expect(console.field("Secret")).to_have_text("令牌")
    console.field("Variable").last.fill("TOKEN")
    console.check("variables")
    save(console, 1)

    task = editing.get(store, "default", "net:hello")
    config = task.definition.spec.config
    assert (config["timeoutMs"], config["retries"]) == (1100, 2)
    assert [entry.spec.config["expression"].lower() for entry in task.triggers] == ["30 6 * * sat"]
    console.page.get_by_role("button", name="Run: Hello").click()
    expect(console.page.locator(".log")).to_contain_text("world ")
    expect(console.page.locator(".log")).not_to_contain_text("hunter2")


def test_changing_how_a_task_runs_keeps_its_other_keys(console, box, store):
    config = shell("true", timeoutMs=5000, stdin="yes\r\n")
    config["command"] |= {"shell": "/bin/bash", "x-why": "kept"}
    save_task(store, "hello", "Two\nlines", config, description="a\r\nb")
    edit(console, box.token())

    console.field("What to run").select_option("argv")
    console.field("File").fill("/bin/echo")
    console.field("Arguments").fill('two words\n\n""\n"a\\nb"\n')
    console.field("Timeout in seconds").clear()
    save(console, 2)

    saved = editing.get(store, "default", "hello").definition
    command = {"kind": "argv", "file": "/bin/echo", "args": ["two words", "", "a\nb"], "x-why": "kept"}
    assert saved.spec.config == {"command": command, "environment": [], "stdin": "yes\r\n"}
    assert (saved.name, saved.description) == ("Two\nlines", "a\r\nb")


def test_any_arguments_survive_a_text_box_when_another_is_added(console):
    console.open()
    add_a_line = """async (args) => {
        const { BLANK, bodyOf, draftOf } = await import("./draft.js");
        const snapshot = structuredClone(BLANK);
        snapshot.task.spec.config.command = { kind: "argv", file: "/bin/echo", args };
        const draft = draftOf(snapshot);
        const box = document.createElement("textarea");
        box.value = `${draft.args}\\nnew`;
        draft.args = box.value;
        return bodyOf(snapshot, draft).spec.config.command.args;
    }"""

    @settings(derandomize=True, database=None, deadline=None, max_examples=150)
    @given(st.lists(st.text('"\\ \n\r\tna\u2028\ufeff\x1b界', max_size=6), max_size=5))
    def check(arguments):
        assert console.page.evaluate(add_a_line, arguments) == [*arguments, "new"]

    check()


def test_a_lost_lease_keeps_the_draft_and_closing_asks_first(console, server, store):
    save_task(store, "hello", "Hello")
    api = Api(server, server.box.token())
    edit(console, api.token)
    console.field("Name").fill("Draft")
    # A newer lease ends the page's, just as ten minutes would.
    assert api.proven("POST", "/tasks/hello/authoring").status == 200
    console.expected_failures.add("409")

    console.button("Save").click()
    console.shows("This editing session has expired, or the schedules were changed. Your draft is kept.")
    for _ in range(2):
        console.page.keyboard.press("Escape")
        console.shows("Discard your changes?")
        console.button("Cancel").click()
        expect(console.field("Name")).to_have_value("Draft")

    console.button("Load the latest and keep my changes").click()
    console.approve()
    console.shows("Your changes now sit on revision {0}. Check them, then save.", 1)
    save(console, 2)
    assert editing.get(store, "default", "hello").definition.name == "Draft"


@pytest.mark.parametrize(
    "task", [{"kind": "workflow"}, {"config": shell("true", **{"x-id": 2**53 + 1})}], ids=["kind", "number"]
)
def test_a_task_that_the_editor_would_damage_gets_the_command_instead(console, box, store, task):
    save_task(store, "hello", "Hello", **task)
    console.sign_in(box.token(), "task/hello").button("Edit").click()
    if "config" in task:
        console.approve()

    expect(console.page.locator("dialog code")).to_have_text("edgeconsole task edit hello")
    expect(console.button("Save")).to_have_count(0)


def test_every_setting_of_the_command_line_can_be_set_and_a_copy_keeps_them(console, box, store):
    vault.put(store, OWNER, "shop/TOKEN", "hunter2")
    flags = (
        "--workdir /tmp --timeout 90 --retries 2 --allow-overlap --group slow --ok-exit 0,2 --fail-on ERROR"
    )
    flags += " --alert-after 3 --jitter 30 --label team=net --bundle shop --cron @daily"
    box.cli("task", "add", "model", *flags.split(), "--shell", "true")
    save_task(store, "hello", "Hello", cron="@daily")
    edit(console, box.token())
    expect(console.field("Group")).to_be_hidden()

    for fold in console.front.locator("summary").all():
        fold.click()
    console.button("Add a label").click()
    for label, value in {
        "Bundle of secrets": "shop",
        "Timeout in seconds": "90",
        "Retries": "2",
        "Group": "slow",
        "Random delay in seconds": "30",
        "Exit codes that mean success": "0, 2",
        "Texts that mean failure": "ERROR\n",
        "Alert after this many failures": "3",
        "Working folder": "/tmp",
        "Label": "team",
        "Its value": "net",
    }.items():
        console.field(label).fill(value)
    console.field("If it is still running").select_option(label="Run beside it")
    console.check("all-settings")
    save(console, 2)
    console.button("Duplicate").click()
    console.approve()
    save(console, 1)

    expect(console.page.locator("h1")).to_have_text("Hello (copy)")
    model, *others = (editing.get(store, "default", name) for name in ("model", "hello", "hello-copy"))
    for task in others:
        assert (task.definition.spec, task.definition.labels) == (model.definition.spec, {"team": "net"})
        assert [trigger.spec for trigger in task.triggers] == [model.triggers[0].spec]


def test_a_wrong_field_is_marked_in_the_pages_words_and_nothing_is_saved(server, box, visit):
    console = visit(server.url, language="zh").sign_in(box.token())
    console.expected_failures.add("400")
    before = box.contents()
    console.button("New task").click()
    console.field("Name").fill("   ")
    console.field("Id").fill("a b")
    console.button("Save").click()
    console.is_marked("Name", "Fill this in.")
    console.is_marked("Id", "Use letters, digits and . _ : - only, starting with a letter or digit.")
    expect(console.field("Name")).to_be_focused()

    for label in ("Name", "Id", "Shell text"):
        console.field(label).fill("true")
    fold = console.page.get_by_text(console.t("Variables and secrets"))
    fold.click()
    for _ in range(2):
        console.button("Add a variable").click()
        console.field("Variable").last.fill("A")
    fold.click()
    console.button("Save").click()

    console.is_marked("Variable", "{0} is given twice.", "A")
    expect(console.field("Variable").last).to_be_focused()
    expect(console.front.locator("[aria-invalid]")).to_have_count(1)
    console.check("wrong-field")
    assert box.contents() == before

    console.button("Remove").last.click()
    console.field("Shell text").fill("echo 你好")
    box.cli("task", "add", "true", "--shell", "true")
    console.expected_failures.add("409")
    console.button("Save").click()
    console.is_marked("Id", "A task with this id exists. Choose another id.")
    console.field("Id").fill("other")
    console.button("Save").click()
    assert "echo 你好" in console.approve()
