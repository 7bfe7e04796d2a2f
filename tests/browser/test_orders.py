"""Purchases and their review beyond the main journey."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from edgeconsole.orders import inputs, views
from edgeconsole.orders.stages import SENTENCES
from tests.browser.driver import PHONE
from tests.browser.scenes import MARKUP, Purchase, offer
from tests.orders import stages
from tests.orders.actors import Deal, ServedSite
from tests.trials.sizes import FULL

AUTHORIZE = "Confirm product and authorize order"
CHANGED = "This purchase changed while you were looking, so your last step was not taken."
NO_REPLY = "No reply came, so this may have been carried out. It is safe to send it again unchanged."


@pytest.fixture
def site(server):
    made = ServedSite(server)
    yield made
    made.store.close()


def head(console):
    return console.page.locator(".standing")


def lose_next_reply(console):
    console.expected_failures.add("ERR_FAILED")
    console.page.route("**/form", lambda route: (route.fetch(), route.abort()), times=1)


def choose(console, index=0):
    console.page.get_by_role("radio").nth(index).check()
    console.field("SKU matches").check()


def review(console, purchase):
    return console.sign_in(purchase.box.token("reviewer"), f"order/{purchase.id}")


def test_a_purchase_is_filed_cancelled_and_copied(server, box, store, visit):
    console = visit(server.url, PHONE).sign_in(box.token("operator"), "orders")
    console.expected_failures.add("400")
    console.button("New purchase").click()
    for label, value in [
        ("Product", "Fuse"),
        ("SKU or variant", "5 A"),
        ("Budget for all (optional)", "19,999"),
    ]:
        console.field(label).fill(value)
    console.button("File the purchase").click()
    console.shows("“{0}” is unclear. Write {1}, or at most {2} decimal places.", "19,999", "19999", 2)
    console.check("new-purchase")

    console.field("Budget for all (optional)").fill("19,99")
    console.button("File the purchase").dblclick()
    console.shows("Waiting for a device")
    console.button("Cancel the purchase").click()
    console.shows("Cancel this purchase?")
    console.button("Cancel the purchase").click()

    console.button("Copy the purchase").click()
    console.button("File the purchase").click()

    console.shows("Waiting for a device")
    assert [(task.max_total_minor, task.status) for task in views.page(store, None, 9).tasks] == [
        (1999, "PENDING"),
        (1999, "CANCELED"),
    ]


def test_the_keys_go_through_the_queue_which_then_shows_what_was_ordered(console, box):
    oldest, older, newer = Purchase(box, "Oldest"), Purchase(box, "Older"), Purchase(box, "Newer")
    review(console, newer)
    for title, keys in (
        ("Newer", "n"),
        ("Older", "2 s Enter i Control+Enter"),
        ("Oldest", "1 p Control+Enter"),
    ):
        expect(console.page.locator("h1")).to_have_text(title)
        for key in keys.split():
            console.page.keyboard.press(key)
    expect(console.page.locator("h1")).to_have_text("Newer")
    assert (newer.statuses(), oldest.statuses()) == ([], ["PENDING_DELIVERY"])
    assert older.detail().reviews[0].items[1].reason_codes == ["SKU_MATCH", "IMAGE_MATCH"]

    older.order("A-1001")
    console.go("Orders")

    expect(console.page.locator(".name div")).to_have_text(["Newer", "Older", "Oldest"])
    expect(console.page.locator(".orders").first).to_contain_text("Deadline, in 24 hours")
    console.check("queue")
    console.page.get_by_role("searchbox").fill("a-1001")
    expect(console.page.locator(".name div")).to_have_text(["Older"])
    expect(console.page.locator(".orders")).to_contain_text("$7.98")


def test_the_page_says_what_the_server_says_at_every_stage_also_from_a_stale_view(console, site):
    admin = site.admin()
    console.expected_failures.add("404")
    console.sign_in(admin.token, "orders")
    one_of_each = {case[0]: case for case in stages.CASES}.values()
    for number, (stage, step, happenings) in enumerate(stages.CASES if FULL else one_of_each):
        deal = Deal(admin, site.robot(f"phone {number}")).reach(step)
        console.page.evaluate(f"location.hash = '#/order/{deal.id}'")
        expect(console.page.locator(".summary").last).to_contain_text("Filed")
        stages.let_happen(deal, happenings)

        console.button("Refresh").click()

        summary = deal.detail["summary"]
        expect(head(console).locator(".verdict p")).to_have_text(SENTENCES[stage])
        expect(head(console).locator(".chosen b")).to_have_text(
            [summary["item"]["title"]] if summary["item"] else []
        )
        expect(console.page.locator(":checked[type=radio]")).to_have_count(0)
        if deal.status == "PENDING":
            deal.cancel()
        console.page.evaluate("location.hash = '#/status'")
        expect(head(console)).to_have_count(0)


def test_a_choice_changed_too_late_stays_a_draft_below_what_was_ordered(any_console, site):
    console, deal = any_console, Deal(site.admin(), site.robot()).reach("GRANTED")
    console.expected_failures.add("409")
    console.sign_in(deal.admin.token, f"order/{deal.id}")
    console.button("Change choice").click()
    choose(console, 1)
    console.check("changing")
    deal.reach("ACKNOWLEDGED").begin(unit_price_minor=449)
    deal.result()

    console.button(AUTHORIZE).click()

    console.shows("Too late for your draft: the device went ahead with {0}.", "Page text a")
    for fact in ("Page text a", "https://shop.invalid/a", "8.98", "20.00", "A-1", "phone", deal.attempt_id):
        expect(head(console)).to_contain_text(fact)
    expect(console.page.locator(".draft")).to_contain_text("Page text b")
    expect(console.page.locator(".candidate:has(.badge.live) label b")).to_have_text(["Page text a"])
    console.page.get_by_text(console.t("History")).click()
    console.check("too-late")


def test_the_loser_of_a_race_keeps_their_own_pick_beside_the_winners(console, site):
    deal = Deal(site.admin(), site.robot()).reach("WAITING")
    console.expected_failures.add("409")
    console.sign_in(site.admin("reviewer").token, f"order/{deal.id}")
    choose(console, 1)
    console.field("Note (optional)").fill("b is longer")
    deal.authorize()

    console.button(AUTHORIZE).click()

    console.shows(CHANGED)
    console.shows("Your draft is not authorized: {0} is.", "Page text a")
    console.check("race-lost")
    console.button("Go on with my draft").click()
    console.button(AUTHORIZE).click()
    expect(head(console)).to_contain_text("b is longer")
    assert [each["candidate_key"] for each in deal.detail["order_authorizations"]] == deal.keys[:2]


def test_after_a_lost_reply_the_page_finds_out_what_happened(console, box):
    purchase = Purchase(box)
    review(console, purchase)
    lose_next_reply(console)
    choose(console)

    console.button(AUTHORIZE).click()

    console.shows(SENTENCES["authorized"])
    expect(console.page.locator(".draft, .problems *")).to_have_count(0)


@pytest.mark.parametrize("ticks_more", [False, True])
def test_confirming_again_after_a_lost_link_tells_the_truth(console, box, ticks_more):
    purchase = Purchase(box)
    review(console, purchase)
    console.expected_failures.add("409")
    lose_next_reply(console)
    console.page.route("**/v3/me", lambda route: route.abort())
    choose(console)
    console.button(AUTHORIZE).click()
    console.shows(NO_REPLY)
    console.page.unroute("**/v3/me")
    console.field("Picture matches").set_checked(ticks_more)

    console.button(AUTHORIZE).click()

    console.shows(SENTENCES["authorized"])
    expect(console.page.locator(".draft")).to_have_count(int(ticks_more))
    first, second = (request.headers["idempotency-key"] for request in console.sent("POST", "/form"))
    assert (first != second, purchase.statuses()) == (ticks_more, ["PENDING_DELIVERY"])


def test_a_draft_is_not_dropped_unasked(console, box):
    review(console, Purchase(box))
    choose(console, 1)

    for leave in (console.page.get_by_role("button", name="中文"), console.page.locator(".back")):
        leave.click()
        console.shows("Discard your changes?")
        console.button("Cancel").click()

    expect(console.page.get_by_role("radio").nth(1)).to_be_checked()
    assert console.page.evaluate("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")


def test_a_risen_price_is_shown_and_is_the_one_that_is_authorized(console, site):
    deal = Deal(site.admin(), site.robot()).reach("ACKNOWLEDGED")
    deal.begin(unit_price_minor=1200)
    console.sign_in(deal.admin.token, f"order/{deal.id}")
    expect(console.page.locator(".candidate").first).to_contain_text("rose to $12.00. It was $10.00.")
    choose(console)
    console.check("price-rose")

    console.button(AUTHORIZE).click()

    expect(head(console)).to_contain_text("$24.00")
    assert deal.detail["summary"]["authorization"]["unit_price_minor"] == 1200


def test_a_sheet_is_previewed_filed_once_and_exported(console, box, store):
    def choose_sheet(budget):
        text = f"\ufeffMarch\nTitle;SKU;Qty;Currency;Budget\nFuse;007;2;EUR;{budget}\n网线;2 m;1;CNY;\n"
        sheet = {"name": "wanted.csv", "mimeType": "text/csv", "buffer": text.encode()}
        console.field("CSV file").set_input_files(sheet)

    console.sign_in(box.token("operator"), "orders")
    console.check("no-purchases")
    console.button("Import").click()
    choose_sheet("1,250")
    console.shows("Row 3, column budget: “1,250” may mean 1250 or 1.25.")
    console.check("import-problems")
    choose_sheet("12,50")
    console.shows("€12.50")
    console.check("import")
    console.button("File the purchases").click()
    console.shows("Purchases filed: {0}.", 2)
    console.button("Import").click()
    choose_sheet("12,50")
    console.shows("To file: {0}. Already filed: {1}.", 0, 2)
    console.button("Cancel").click()

    console.button("Export").click()
    console.check("export")
    with console.page.expect_download() as download:
        console.button("Download CSV").click()

    assert Path(download.value.path()).read_bytes() == box.cli("order", "export", text=False).stdout
    assert len(views.page(store, None, 9).tasks) == 2


def test_with_no_eligible_candidate_all_can_be_rejected(console, box):
    blind = offer("No evidence", 100, fingerprints=inputs.CandidateFingerprints())
    purchase = Purchase(box, offers=[blind, offer("Too dear", 1001)])
    review(console, purchase)
    console.shows("No candidate can be chosen. Reject all and search again, or cancel the purchase.")
    expect(console.page.locator(".candidate .badge.bad")).to_have_text(["Evidence is missing", "Over budget"])
    expect(console.button(AUTHORIZE)).to_have_count(0)
    console.check("no-candidate")

    console.button("Reject all").click()
    console.field("Reason").select_option("PRICE_TOO_HIGH")
    console.button("Reject all").click()

    console.shows("Waiting for a device")
    detail = purchase.detail()
    assert (detail.task.status, detail.reviews[0].primary_reason_code) == ("PENDING", "PRICE_TOO_HIGH")


def test_a_purchase_that_needs_a_person_says_why_and_is_resolved(console, box):
    purchase = Purchase(box)
    purchase.give_up("The shop asks for a captcha")
    review(console, purchase)
    expect(console.page.get_by_role("alert").first).to_contain_text("The shop asks for a captcha")
    console.check("needs-a-person")

    console.button("Resolve").click()
    console.button("Save").click()
    console.shows("Fill this in.")
    console.field("What the shop's order list shows").select_option("order")
    console.field("Order reference").press("Enter")
    expect(console.field("Order reference")).to_have_attribute("aria-invalid", "true")
    assert purchase.detail().task.status == "MANUAL_REQUIRED"
    console.field("Order reference").fill(" B-7 ")
    console.field("Price of one (optional)").fill("4,49")
    console.check("resolve")
    console.button("Save").click()

    expect(head(console)).to_contain_text("$8.98")
    assert purchase.detail().task.order_reference == "B-7"


def test_a_devices_text_stays_text_and_its_address_is_never_asked_for(server, box, visit):
    address = f"{server.url}/never-asked-for"
    hostile = offer(MARKUP + "W" * 200, 450, f"{MARKUP}\u202e", model_reason=MARKUP, url=address)
    console = review(visit(server.url, PHONE), Purchase(box, MARKUP, [hostile], description=MARKUP))
    console.button("Product page").click()
    expect(console.page.locator(".zoom img")).to_have_js_property("naturalWidth", 360)
    console.check("enlarged")
    console.button("Close").click()
    choose(console)
    console.button(AUTHORIZE).click()
    console.button("Change choice").wait_for()
    console.page.get_by_text("History").click()

    expect(console.page.locator(".candidate b").first).to_have_text(hostile["title"])
    expect(head(console).locator(".chosen p")).to_have_text(f"{MARKUP}\ufffd")
    expect(console.page.locator("#injected")).to_have_count(0)
    console.check("hostile-review")
    expect(head(console).locator(".address")).to_have_text(address)
    expect(console.page.locator("[href*=never-asked-for], [src*=never-asked-for]")).to_have_count(0)
    assert console.sent("GET", "never-asked-for") == []
