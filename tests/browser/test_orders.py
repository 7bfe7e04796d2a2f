"""Purchases and their review beyond the main journey."""

from playwright.sync_api import expect

from edgeconsole.orders import inputs, views
from tests.browser.driver import PHONE
from tests.browser.scenes import MARKUP, Purchase, offer

AUTHORIZE = "Confirm product and authorize order"


def choose(console, index=0):
    console.page.get_by_role("radio").nth(index).check()
    console.field("SKU matches").check()


def review(console, purchase):
    return console.sign_in(purchase.box.token("reviewer"), f"order/{purchase.id}")


def test_a_purchase_is_filed_in_minor_units_and_cancelled(server, box, store, visit):
    console = visit(server.url, PHONE).sign_in(box.token("operator"), "orders")
    console.button("New purchase").click()
    for label, value in [
        ("Product", "Fuse"),
        ("SKU or variant", "5 A"),
        ("Budget for all (optional)", "19.999"),
    ]:
        console.field(label).fill(value)
    console.button("File the purchase").click()
    console.shows("{0} has {1} decimal places.", "USD", 2)
    console.check("new-purchase")

    console.field("Budget for all (optional)").fill("19.99")
    console.button("File the purchase").dblclick()
    console.shows("Waiting for a device")
    console.button("Cancel the purchase").click()
    console.shows("Cancel this purchase?")
    console.button("Cancel the purchase").click()

    console.shows("Cancelled")
    assert [(task.max_total_minor, task.status) for task in views.page(store, None, 9).tasks] == [
        (1999, "CANCELED")
    ]


def test_authorize_and_next_goes_through_the_queue_which_then_shows_references(console, box):
    older, newer = Purchase(box, "Older"), Purchase(box, "Newer")
    review(console, newer)
    for title in ("Newer", "Older"):
        expect(console.page.locator("h1")).to_have_text(title)
        choose(console)
        console.button("Authorize and next").click()
    expect(console.page.locator("h1")).to_have_text("Orders")
    assert older.statuses() == newer.statuses() == ["PENDING_DELIVERY"]

    Purchase(box, "Waits")
    older.order("A-1001")
    console.come_back()

    console.shows("Reference {0}", "A-1001")
    expect(console.page.locator(".name div")).to_have_text(["Waits", "Newer", "Older"])
    console.check("queue")


def test_a_retry_after_a_lost_reply_reuses_its_key(console, box):
    purchase = Purchase(box)
    console.expected_failures.add("ERR_FAILED")
    review(console, purchase)
    console.page.route("**/form", lambda route: (route.fetch(), route.abort()), times=1)
    choose(console)
    console.page.keyboard.press("Enter")
    assert console.sent("POST", "/form") == []

    console.button(AUTHORIZE).click()
    console.shows("The server did not answer. Check the connection and try again.")
    console.button(AUTHORIZE).click()

    console.button("Change choice").wait_for()
    first, second = console.sent("POST", "/form")
    assert first.headers["idempotency-key"] == second.headers["idempotency-key"]
    assert purchase.statuses() == ["PENDING_DELIVERY"]


def test_a_conflict_and_a_collected_authorization_each_block_and_offer_a_way_on(server, box, visit):
    purchase = Purchase(box)
    slow, quick = (review(visit(server.url), purchase) for _ in range(2))
    choose(slow, 1)
    choose(quick)
    quick.button(AUTHORIZE).click()
    quick.button("Change choice").wait_for()
    purchase.collect()
    slow.expected_failures.add("409")

    slow.button(AUTHORIZE).click()
    slow.shows("This purchase changed while you were looking, so nothing was authorized.")
    expect(slow.button(AUTHORIZE)).to_be_disabled()
    slow.check("review-conflict")
    slow.button("Load the latest").click()
    slow.shows("The device has collected the authorization. Revoke it to choose again.")
    expect(slow.button(AUTHORIZE)).to_be_disabled()
    expect(slow.button("Change choice")).to_have_count(0)
    assert purchase.statuses() == ["DELIVERED"]

    slow.button("Revoke").click()
    slow.shows("Revoke this authorization?")
    slow.button("Revoke").click()
    choose(slow, 1)
    slow.button(AUTHORIZE).click()
    slow.button("Change choice").wait_for()
    assert purchase.statuses() == ["REVOKED", "PENDING_DELIVERY"]


def test_with_no_eligible_candidate_all_can_be_rejected(console, box):
    blind = offer("No evidence", 100, fingerprints=inputs.CandidateFingerprints())
    purchase = Purchase(box, offers=[blind, offer("Too dear", 1001)])
    review(console, purchase)
    console.shows("No candidate can be chosen. Reject all and search again, or cancel the purchase.")
    expect(console.page.locator(".candidate .badge")).to_have_text(["Evidence is missing", "Over budget"])
    expect(console.button(AUTHORIZE)).to_be_disabled()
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
    console.field("Order reference").fill(" B-7 ")
    console.button("Save").click()

    console.shows("Order created")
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
    # With the override left in, the total would read backwards.
    expect(console.page.get_by_text(f"{MARKUP}\ufffd × 2 · $9.00")).to_be_visible()
    expect(console.page.locator("#injected")).to_have_count(0)
    console.check("hostile-review")
    assert "never-asked-for" not in console.page.content()
    assert console.sent("GET", "never-asked-for") == []
