"""The main journeys once more, in Firefox."""

from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.secrets import vault
from tests.browser import firefox

ENTER, ESCAPE = "\ue007", "\ue00c"


def test_a_task_is_made_run_and_edited_and_every_screen_opens(server, box, store):
    with firefox.launch(box.root / "firefox") as browser:

        def approve():
            command = browser.text_of("//*[@class = 'command']/code")
            box.cli(*command.split()[1:], "--yes")
            browser.click("I have approved it")

        browser.call("Navigate", url=server.url)
        browser.type("Access token", box.token() + ENTER)
        browser.click("New task")
        for label, keys in {"Name": "Hello", "Id": "hello", "Shell text": "echo from-$((1 + 1))"}.items():
            browser.type(label, keys)
        browser.click("Add a schedule")
        browser.click("Monthly")
        browser.shows("Monthly on day 1 at 04:00")
        browser.click("Save")
        approve()
        browser.click("Run: Hello")
        browser.shows("from-2")
        browser.shows("Exit code 0")
        browser.click("Close")

        browser.click("Hellohello")
        browser.click("Edit")
        approve()
        browser.type("Description", "A note" + ESCAPE)
        browser.shows("Discard your changes?")
        browser.click("Cancel")
        browser.click("Save")
        approve()
        browser.shows("Saved as revision 2.")

        browser.click("Secrets")
        browser.click("New secret")
        browser.type("Name", "key")
        browser.type("Value", "hunter2")
        browser.click("Save")
        approve()
        browser.shows("Version 1")
        for screen, words in {
            "Runs": "By hand",
            "Orders": "No purchases yet",
            "Audit": "Change a task",
            "Status": "MiB",
            "中文": "服务器时间",
        }.items():
            browser.click(screen)
            browser.shows(words)

    task = editing.get(store, "default", "hello")
    assert (task.definition.description, task.triggers[0].spec.config["expression"]) == (
        "A note",
        "0 4 1 * *",
    )
    assert vault.reveal(store, "default", "key") == "hunter2"
