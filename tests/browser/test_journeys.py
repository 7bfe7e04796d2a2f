"""The main jobs from start to end, on wide and narrow screens and in both languages."""

from playwright.sync_api import expect

from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.secrets import vault
from tests.browser.scenes import OWNER, add_household, save_task, shell
from tests.support.api import LEASE, PRESENCE

ARGUMENTS = ["two words", "", "line\nbreak", " ", '"quoted"', '""', "tab\t", "$HOME"]
HIDDEN = {
    "command": {"kind": "argv", "file": "/bin/echo", "args": ARGUMENTS, "x-why": "kept"},
    "environment": [{"name": "MOTD", "kind": "public", "value": "one\r\ntwo"}],
    "workingDirectory": "/tmp",
    "timeoutMs": 90_500,
    "x-notes": {"nested": [1, None, 2.5]},
}
LABELS = {"team": "net"}


def test_an_edit_takes_two_proofs_and_a_conflict_keeps_the_draft(any_console, box, store):
    console, page = any_console, any_console.page
    vault.put(store, OWNER, "shop/TOKEN", "hunter2")
    config = HIDDEN | {
        "environmentBundleRef": "qlsecret:v1:eyJwcm9qZWN0SWQiOiJkZWZhdWx0IiwibmFtZSI6InNob3AifQ"
    }
    save_task(store, "greet", "Say hello", config, cron="0 4 * * *", labels=LABELS)
    before = editing.get(store, "default", "greet")
    console.sign_in(box.token(), "task/greet")

    console.button("Edit").click()
    console.approval_code()
    console.check("approval")
    assert "/bin/echo" not in page.content()
    with page.expect_response(lambda reply: reply.url.endswith("/authoring") and reply.ok) as authoring:
        console.approve()
    expect(console.field("Id")).not_to_be_editable()
    console.shows("Every day at {0}", "04:00")
    expect(page.locator(".times span").first).to_contain_text("04:00")
    console.field("Name").fill("Say hi")
    console.check("editor")
    console.button("Save").click()
    printed = console.approve()
    console.shows("Saved as revision {0}.", 2)

    assert [line.strip() for line in printed.splitlines() if line.strip()[:2] in ("+ ", "- ")] == [
        '- name: "Say hello"',
        '+ name: "Say hi"',
    ]
    after = editing.get(store, "default", "greet")
    assert (after.summary.revision, after.definition.name) == (2, "Say hi")
    assert (after.definition.spec.config, after.definition.labels) == (config, LABELS)
    assert after.triggers == before.triggers
    puts = console.sent("PUT", "/tasks/greet")
    assert {put.headers[LEASE] for put in puts} == {authoring.value.json()["authoring"]["lease"]}
    assert PRESENCE not in puts[0].headers and PRESENCE in puts[-1].headers

    console.button("Edit").click()
    console.approve()
    console.field("Description").fill("Mine")
    save_task(store, "greet", "Theirs", config, labels={"team": "ops"})
    console.expected_failures.add("409")
    console.button("Save").click()
    console.shows("This task was changed meanwhile. Your draft is kept.")
    expect(console.field("Description")).to_have_value("Mine")
    console.check("conflict")
    assert editing.get(store, "default", "greet").definition.description == ""

    console.button("Load the latest and keep my changes").click()
    console.approve()
    expect(console.field("Name")).to_have_value("Theirs")
    console.button("Save").click()
    console.approve()
    console.shows("Saved as revision {0}.", 4)
    merged = editing.get(store, "default", "greet").definition
    assert (merged.name, merged.description, merged.labels) == ("Theirs", "Mine", {"team": "ops"})
    assert merged.spec.config == config


def test_every_other_screen_fits_and_is_accessible(any_console, box, store):
    console, page = any_console, any_console.page
    add_household(store)
    save_task(
        store, "ping", "Check the uplink", shell("seq -f 'reply %g from 192.0.2.1: time=11 ms' 80; exit 3")
    )
    vault.put(store, OWNER, "ddns-token", "hunter2")
    console.open()
    console.check("sign-in")
    console.sign_in(box.token("owner", "ana"))
    console.check("tasks")

    page.get_by_role("button", name=f"{console.t('Run')}: Check the uplink").click()
    console.shows("Exit code {0}", 3)
    expect(page.locator(".log")).to_contain_text("reply 80 ")
    console.check("log")
    console.button("Close").click()

    page.get_by_role("link", name="Back up settings").click()
    expect(page.locator(".chart i.good")).to_have_count(8)
    console.shows("Exit code {0}", 23)
    console.check("task")
    for screen, proof in [
        ("Secrets", "ddns-token"),
        ("Runs", "Check the uplink"),
        ("Audit", console.t("Start a run")),
        ("Status", "MiB"),
    ]:
        console.go(screen)
        expect(page.locator("main")).to_contain_text(proof)
        console.check(screen.lower())
