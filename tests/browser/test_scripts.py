"""The Scripts screen."""

from playwright.sync_api import expect

from edgeconsole.scripts import library, subscriptions, updates
from edgeconsole.scripts.sources import Source
from tests.browser.scenes import OWNER

CHECK = "#!/bin/sh\n# <b>签到</b>\nping -c 1 router\necho up\n"


def test_a_script_is_read_changed_and_saved_with_its_difference_shown(box, store, any_console):
    console = any_console
    library.save(store, OWNER, "net/check.sh", CHECK.encode(), None)
    (box.root / "sign.py").write_text("print(1)")
    subscriptions.add(
        store,
        OWNER,
        "daily",
        Source(str(box.root / "sign.py"), True, folder=f"daily/{'long_name_' * 9}.py", follows=True),
    )
    updates.update(store, OWNER, "daily", print)
    subscriptions.change(store, OWNER, "daily", {"follows": False}, None, None)
    (box.root / "sign.py").write_text("print(2)")
    updates.update(store, OWNER, "daily", print)

    console.sign_in(box.token()).go("Scripts")
    console.shows("An update of {0} waits for your yes.", "daily")
    console.check("scripts")
    console.button("Open {0}", "net/check.sh").click()
    console.approve()
    expect(console.field("Script")).to_have_value(CHECK)
    console.field("Script").fill(CHECK.replace("-c 1", "-c 3"))
    expect(console.page.locator(".diff :is(del, ins)")).to_have_text(
        ["− ping -c 1 router", "+ ping -c 3 router"]
    )
    console.check("script-editor")
    console.button("Save").click()
    assert "- ping -c 1 router\n+ ping -c 3 router" in console.approve()
    console.shows("Saved {0}.", "net/check.sh")
    assert library.get(store, "default", "net/check.sh").decode() == CHECK.replace("-c 1", "-c 3")


def test_a_draft_survives_a_bad_name_and_a_change_made_meanwhile(box, store, console):
    console.expected_failures |= {"400", "409"}
    console.sign_in(box.token(), "scripts").button("New script").click()
    console.field("Name").fill("../a.py")
    console.field("Script").fill("one\ntwo\nthree")
    console.button("Save").click()
    console.is_marked("Name", "Give a name such as net/check.sh.")
    console.field("Name").fill("a.py")
    console.button("Save").click()
    console.approve()
    console.shows("Saved {0}.", "a.py")

    library.save(store, OWNER, "a.py", b"one\r\ntwo\r\nthree\r\n", b"one\ntwo\nthree")
    console.button("Open {0}", "a.py").click()
    console.approve()
    console.field("Script").fill("one\ntwo\n")
    library.save(store, OWNER, "a.py", b"ONE\r\ntwo\r\nthree\r\n", b"one\r\ntwo\r\nthree\r\n")
    console.button("Save").click()
    console.button("Load the latest and keep my changes").click()
    console.approve()
    console.shows("Check your changes, then save.")
    console.button("Save").click()
    console.approve()
    expect(console.page.locator("dialog")).to_have_count(0)
    assert library.get(store, "default", "a.py") == b"ONE\r\ntwo\r\n"
