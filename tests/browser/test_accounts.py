"""Keeping accounts by hand, and filtering tasks by label."""

from playwright.sync_api import expect

from edgeconsole.tasks.secrets import accounts, vault
from tests.browser.scenes import OWNER, save_task

COOKIE = "qinglong/JD_COOKIE"


def test_an_account_is_added_labelled_switched_off_and_renewed(any_console, box, store):
    console, second = any_console, f"{COOKIE}/02"
    accounts.add(store, OWNER, COOKIE, "first-cookie", remark="妈妈的手机 <b>138****8000</b>")
    for name, value in {"qinglong/BARK_LEVEL": "active", "qinglong/TG_BOT_TOKEN": "a-token"}.items():
        vault.put(store, OWNER, name, value)
    console.sign_in(box.token(), "secrets")

    def save():
        console.button("Save").click()
        return console.approve()

    console.button("Add an account to {0}", COOKIE).click()
    console.field("Value").fill("second-cookie\n")
    console.field("Remark").fill("Ben")
    console.check("account-add")
    assert "with the remark 'Ben'" in save()
    console.button("Edit {0}", second).click()
    console.field("Remark").fill("Ben's tablet")
    console.check("account-edit")
    assert "mask" not in save()
    row = console.page.get_by_role("row").filter(has_text="Ben's tablet")
    expect(row).to_contain_text("#2")
    row.get_by_role("switch").click()
    assert "switch it off" in console.approve()
    expect(row.get_by_role("switch")).not_to_be_checked()
    console.shows("Not masked")
    console.check("accounts")

    console.button("Replace {0}", second).click()
    console.field("Value").fill("renewed")
    console.check("account-renew")
    assert "switch it on" in save()
    expect(row.get_by_role("switch")).to_be_checked()
    assert [vault.reveal(store, "default", second, version) for version in (1, 2)] == [
        "second-cookie",
        "renewed",
    ]


def test_one_approval_lets_the_list_be_filtered_by_any_label(any_console, box, store):
    console, names = any_console, any_console.page.locator("a.name > div")
    save_task(store, "a", "Sign in", labels={"label-1": "每日签到"})
    save_task(store, "b", "Prices", labels={"team": "net"})
    console.sign_in(box.token())

    console.button("Labels").click()
    console.approve()
    console.button("Any label").wait_for()
    console.check("labels")
    console.front.get_by_role("button", name="每日签到").click()
    expect(names).to_have_text(["Sign in"])
    console.check("labelled")
    console.go("Runs")
    console.page.go_back()
    console.front.get_by_role("button", name="每日签到").click()
    console.front.get_by_role("button", name="team=net").click()
    expect(names).to_have_text(["Prices"])
    console.front.get_by_role("button", name="team=net").click()
    console.button("Any label").click()

    expect(names).to_have_count(2)
    assert len(console.sent("POST", "/task-labels")) == 2


def test_a_long_list_of_accounts_is_shown_a_part_at_a_time(console, box, store):
    with store.write():
        for number in range(70):
            accounts.add(store, OWNER, COOKIE, f"cookie-{number}")
    console.sign_in(box.token(), "secrets")
    switches = console.page.get_by_role("switch")
    expect(switches).to_have_count(50)

    console.button("Show more").click()

    expect(switches).to_have_count(70)
    console.shows("#70")
