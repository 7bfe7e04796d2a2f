"""The main jobs from start to end, at both sizes and in both languages."""

from playwright.sync_api import expect

from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.secrets import vault
from tests.browser.scenes import OWNER, Purchase, add_household, save_task, shell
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
    console.shows("Someone else changed this task meanwhile. Your draft is kept.")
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


def test_a_review_authorizes_one_candidate_and_can_change_its_choice(any_console, box):
    console, page = any_console, any_console.page
    purchase = Purchase(box)
    keys = [seen.candidate_key for seen in purchase.detail().observations]
    label, scope = {
        "en": (
            "Confirm product and authorize order",
            "This only authorizes creating an unpaid order. It does not authorize payment.",
        ),
        "zh": ("确认商品并授权下单", "仅授权创建待付款订单，不授权付款"),
    }[console.language]
    submit = page.get_by_role("button", name=label, exact=True)
    console.sign_in(box.token("reviewer", "rui"))
    console.check("orders")

    page.get_by_role("link", name="Network cable").click()
    expect(page.locator(".shot img")).to_have_count(6)
    expect(submit).to_be_disabled()
    expect(submit).to_have_accessible_description(scope)
    expect(page.get_by_role("radio", name="Demo braided")).to_be_disabled()
    expect(page.locator(".candidate").first).to_contain_text("$9.00")
    page.get_by_role("radio", name="Example Cat 6").check()
    console.field("SKU matches").check()
    console.field("Picture matches").check()
    console.check("review")
    submit.dblclick()

    console.button("Change choice").wait_for()
    expect(submit).to_be_disabled()
    expect(page.get_by_text(scope)).to_be_visible()
    [review], [first] = purchase.detail().reviews, purchase.detail().order_authorizations
    assert (first.candidate_key, first.total_minor, first.created_by) == (keys[0], 900, "rui")
    assert [(item.label, item.reason_codes) for item in review.items] == [
        ("ACCEPT", ["SKU_MATCH", "IMAGE_MATCH"]),
        *[("REJECT", ["NOT_BEST_MATCH"])] * 2,
    ]

    console.button("Change choice").click()
    page.get_by_role("radio", name="Sample flat").check()
    console.field("Price is fine").check()
    console.field("Why this one").select_option("SELECTED_BEST_PRICE")
    submit.click()
    page.get_by_text(console.t("History")).click()
    console.shows("Replaced")
    console.check("authorized")
    second = purchase.detail().order_authorizations[1]
    assert purchase.statuses() == ["SUPERSEDED", "PENDING_DELIVERY"]
    assert (second.candidate_key, second.supersedes_authorization_id) == (keys[1], first.id)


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
    for screen, proof in [("Secrets", "ddns-token"), ("Audit", "run.start"), ("Status", "MiB")]:
        console.go(screen)
        expect(page.locator("main")).to_contain_text(proof)
        console.check(screen.lower())
