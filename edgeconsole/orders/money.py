"""Currencies, and the one reading of amounts as people write them."""

import re

from edgeconsole.errors import Invalid

MAX_MINOR = 10**15
# ISO 4217's currencies by their decimal places, without the codes for funds, metals and tests.
_NO_PLACES = "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF"
_THREE_PLACES = "BHD IQD JOD KWD LYD OMR TND"
_TWO_PLACES = """
    AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BMD BND BOB BRL BSD BTN BWP BYN BZD CAD CDF CHF
    CNY COP CRC CUP CVE CZK DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GTQ GYD HKD HNL HTG HUF
    IDR ILS INR IRR JMD KES KGS KHR KPW KYD KZT LAK LBP LKR LRD LSL MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR
    MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD PAB PEN PGK PHP PKR PLN QAR RON RSD RUB SAR SBD SCR SDG SEK SGD
    SHP SLE SOS SRD SSP STN SVC SYP SZL THB TJS TMT TOP TRY TTD TWD TZS UAH USD UYU UZS VED VES WST XCD XCG
    YER ZAR ZMW ZWG"""
_MEANT = {"RMB": "CNY", "YUAN": "CNY", "元": "CNY", "人民币": "CNY", "YEN": "JPY", "EURO": "EUR", "€": "EUR"}
# The signs that may stand beside an amount, in upper case, and the currencies that use them.
_SIGNS = {
    "$": "USD AUD CAD NZD HKD SGD TWD MXN ARS CLP COP UYU",
    "US$": "USD",
    "A$": "AUD",
    "CA$": "CAD",
    "CN¥": "CNY",
    "JP¥": "JPY",
    "HK$": "HKD",
    "NT$": "TWD",
    "R$": "BRL",
    "€": "EUR",
    "£": "GBP",
    "¥": "CNY JPY",
    "元": "CNY TWD",
    "円": "JPY",
    "₩": "KRW",
    "₹": "INR",
    "₽": "RUB",
    "₺": "TRY",
    "KR": "SEK NOK DKK ISK",
    "ZŁ": "PLN",
    "KČ": "CZK",
    "FT": "HUF",
    "LEI": "RON",
    "FR": "CHF",
    "R": "ZAR",
    "RM": "MYR",
    "RP": "IDR",
    "฿": "THB",
    "₫": "VND",
    "₪": "ILS",
    "₱": "PHP",
    "₴": "UAH",
}
_PLAIN_AMOUNT = re.compile("(?P<whole>[0-9]{1,12})(?:[.,](?P<fraction>[0-9]{1,2}))?")
# Digits, or groups of them with one mark throughout. India groups by two before the last three.
_WHOLE = r"[0-9]*|[1-9][0-9]{0,2}(?P<group>[., '’])(?:[0-9]{2,3}(?P=group))*[0-9]{3}"
_NUMBER = rf"(?P<whole>{_WHOLE})(?:(?P<point>[.,])(?P<fraction>[0-9]+))?"


def decimals(currency: str) -> int:
    return 0 if currency in _NO_PLACES else 3 if currency in _THREE_PLACES else 2


def check_currency(field: str, code: str) -> None:
    is_listed = code in _TWO_PLACES or code in _NO_PLACES or code in _THREE_PLACES
    if not (is_listed and len(code) == 3 and code.isalpha()):
        example = _MEANT.get(code, "USD, EUR or CNY")
        problem = f"must be an ISO 4217 code such as {example}, not {code[:20]!r}"
        raise Invalid(field, problem, reason="currency_unknown", example=example)


def to_decimal(minor: int, currency: str) -> str:
    """Such as 12.50: no groups, and a point."""
    places = decimals(currency)
    whole, fraction = divmod(minor, 10**places)
    return f"{whole}.{fraction:0{places}}" if places else str(whole)


def show(minor: int, currency: str) -> str:
    return f"{to_decimal(minor, currency)} {currency}"


def read_amount(field: str, text: str, currency: str) -> int:
    """In minor units. `12.50`, `12,50`, `1.250,00 €` and `USD 1,250.00` are clear; `1,250` is refused."""
    places = decimals(currency)
    # Nearly every amount of a long sheet is this plain.
    if (plain := _PLAIN_AMOUNT.fullmatch(text)) and len(plain["fraction"] or "") <= places:
        return int(plain["whole"] + (plain["fraction"] or "").ljust(places, "0"))
    # A sign may end in a point, as in "kr. 12,50". So "kr.50" may be 50 or 0.50, and is refused.
    text = re.sub(r"(?<=[A-Za-z])\.(?= |$)", "", _plain(text))
    parts = re.fullmatch(r"([^0-9.,]*)(?!(?<=[A-Za-z])\.)([0-9.,'’ ]*[0-9])(?:[.,]-)?([^0-9]*)", text)
    sign = "" if parts is None else (parts[1] + parts[3]).strip().upper()
    if parts is None or not (sign in ("", currency) or sign in _SIGNS or re.fullmatch("[A-Z]{3}", sign)):
        raise _not_a_number(field, text, "an amount such as 12.50")
    if sign not in ("", currency) and currency not in _SIGNS.get(sign, _MEANT.get(sign, "")):
        problem = f"is marked {sign}, but the currency is {currency}"
        raise Invalid(field, problem, reason="amount_currency", sign=sign, currency=currency)
    number = parts[2]
    if places == 0 and _is_ambiguous(number):
        # Nobody writes a fraction of a yen.
        number = re.sub("[.,]", "", number)
    whole, fraction = _split(field, number, places, "an amount such as 12.50")
    if len(fraction) > places:
        problem = f"has too many decimal places: {currency} has {places}"
        raise Invalid(field, problem, reason="amount_places", currency=currency, places=places)
    minor = int(whole + fraction.ljust(places, "0"))
    if minor > MAX_MINOR:
        raise Invalid(field, "is too large", reason="amount_too_large")
    return minor


def read_count(field: str, text: str) -> int:
    """A whole number, which a spreadsheet may have saved as `2.0` or `2,00`."""
    if text.isascii() and text.isdigit() and len(text) < 10:
        return int(text)
    expected, number = "a whole number such as 2", _plain(text)
    if _is_ambiguous(number) and not number.endswith("000"):
        # 1,200 cannot be 1.2 items, though 2.000 may be two.
        number = re.sub("[.,]", "", number)
    whole, fraction = _split(field, number, 0, expected)
    if fraction:
        raise _not_a_number(field, text, expected)
    return int(whole)


def _plain(text: str) -> str:
    """With ordinary digits, marks and spaces in place of full-width and non-breaking ones."""
    if text.isascii():
        return text.strip()
    # Its tables are large, and the server seldom needs them.
    import unicodedata

    return unicodedata.normalize("NFKC", text).strip()


def _is_ambiguous(number: str) -> bool:
    return re.fullmatch("[1-9][0-9]{0,2}[.,][0-9]{3}", number) is not None


def _split(field: str, number: str, places: int, expected: str) -> tuple[str, str]:
    """The digits before and after the decimal mark, the latter without trailing zeros."""
    if _is_ambiguous(number):
        raise _ambiguous(field, number, places)
    found = re.fullmatch(_NUMBER, number) if 0 < len(number) <= 40 else None
    if found is None or (found["point"] and found["point"] == found["group"]):
        raise _not_a_number(field, number, expected)
    return re.sub("[^0-9]", "", found["whole"]) or "0", (found["fraction"] or "").rstrip("0")


def _ambiguous(field: str, number: str, places: int) -> Invalid:
    whole, digits = re.split("[.,]", number)
    large, fraction = whole + digits, digits.rstrip("0")
    if len(fraction) > places:
        problem = f"is ambiguous: write {number} as {large}, or with at most {places} decimal places"
        return Invalid(field, problem, reason="amount_unclear", text=number, large=large, places=places)
    # A fourth decimal makes the small reading clear.
    small = f"{whole}.{fraction}0" if len(fraction) == 3 else f"{whole}.{fraction}".rstrip(".")
    problem = f"is ambiguous: {number} may mean {large} or {small}; write one of those"
    return Invalid(field, problem, reason="amount_ambiguous", text=number, large=large, small=small)


def _not_a_number(field: str, text: str, expected: str) -> Invalid:
    return Invalid(field, f"must be {expected}, not {text[:40]!r}", reason="not_a_number", text=text[:40])
