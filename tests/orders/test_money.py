import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeconsole.errors import Invalid
from edgeconsole.orders import money
from tests.orders.actors import WANTED


@pytest.mark.parametrize(
    ("text", "currency", "minor"),
    [
        ("12.50", "USD", 1250),
        ("12,50", "EUR", 1250),
        (" 12,5 ", "EUR", 1250),
        ("12", "USD", 1200),
        (".5", "USD", 50),
        ("0.500", "USD", 50),
        ("12.5000", "USD", 1250),
        ("12,-", "EUR", 1200),
        ("1,250.00", "USD", 125_000),
        ("1.250,00 €", "EUR", 125_000),
        ("1\u202f250,00\xa0€", "EUR", 125_000),
        ("1 250", "EUR", 125_000),
        ("CHF 1'250.05", "CHF", 125_005),
        ("1,250,000", "USD", 125_000_000),
        ("₹1,25,000.00", "INR", 12_500_000),
        ("$19.99", "USD", 1999),
        ("19.99 usd", "USD", 1999),
        ("￥１２．５", "CNY", 1250),
        ("12元", "CNY", 1200),
        ("1.250,50 kr.", "DKK", 125_050),
        ("Fr. 12.50", "CHF", 1250),
        ("1 250,50 Ft", "HUF", 125_050),
        ("RMB 12", "CNY", 1200),
        ("1,250", "JPY", 1250),
        ("1250.00", "JPY", 1250),
        ("0.125", "KWD", 125),
        ("1.2550", "KWD", 1255),
    ],
)
def test_an_amount_is_read_as_it_was_meant(text, currency, minor):
    assert money.read_amount("budget", text, currency) == minor


@pytest.mark.parametrize(
    ("text", "currency", "reason"),
    [
        ("1,250", "USD", "amount_ambiguous"),
        ("1.250", "EUR", "amount_ambiguous"),
        ("1,250", "KWD", "amount_ambiguous"),
        ("19.999", "USD", "amount_unclear"),
        ("0.0000001", "USD", "amount_places"),
        ("12.5", "JPY", "amount_places"),
        ("€12", "USD", "amount_currency"),
        ("12 EUR", "USD", "amount_currency"),
        ("9" * 20, "USD", "amount_too_large"),
        *(
            (text, "USD", "not_a_number")
            for text in ("1e21", "-5", "5-", "(5)", "5k", "5%", "1,2,3", "1.250.00")
        ),
        *(
            (text, "USD", "not_a_number")
            for text in ("12 50", "kr.50", "10-20", "free", "$", ",", "9" * 5000)
        ),
    ],
    ids=lambda value: value[:20],
)
def test_an_unclear_amount_is_refused(text, currency, reason):
    with pytest.raises(Invalid) as caught:
        money.read_amount("budget", text, currency)

    assert (caught.value.field, caught.value.details["reason"]) == ("budget", reason)


@pytest.mark.parametrize(("text", "count"), [("2", 2), ("2,00", 2), ("1,200", 1200), ("1.200", 1200)])
def test_a_quantity_is_read_as_a_spreadsheet_saves_it(text, count):
    assert money.read_count("quantity", text) == count


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(0, money.MAX_MINOR), st.sampled_from(["USD", "JPY"]), st.sampled_from([",.", ".,", " ,"]))
def test_any_amount_reads_back_in_any_usual_spelling(minor, currency, marks):
    whole, point, fraction = money.to_decimal(minor, currency).partition(".")
    text = f"{int(whole):,}{point}{fraction}".translate(str.maketrans(",.", marks))

    assert money.read_amount("budget", text, currency) == minor


@pytest.mark.parametrize(("typed", "meant"), [("YEN", "JPY"), ("RMB", "CNY")])
def test_a_made_up_currency_is_refused_with_the_code_that_was_meant(site, admin, typed, meant):
    assert site.refusal(lambda: admin.post("", WANTED | {"currency": typed})) == (400, "invalid_request")
    assert meant in admin.post("", WANTED | {"currency": typed})["message"]


def test_the_form_reads_amounts_the_same_way(site, admin):
    typed = {"title": "Fuse", "sku": "5 A", "currency": "eur", "quantity": "3"}

    assert admin.post("/form", typed | {"budget": "12,50"})["max_total_minor"] == 1250
    assert site.refusal(lambda: admin.post("/form", typed | {"budget": "1e21"})) == (400, "invalid_request")
