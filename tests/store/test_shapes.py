"""The small checks that stand between untrusted data and the store."""

import uuid

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from edgeconsole import ids, validation
from edgeconsole.errors import Invalid
from edgeconsole.faults import describe_fault
from edgeconsole.text import visible

quickly = settings(derandomize=True, database=None, deadline=None)


class Part(validation.Request):
    part_id: validation.Id


class Whole(validation.Request):
    parts: list[Part]
    count: validation.Version = 1


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({}, "parts is missing; add it"),
        ({"parts": [], "cuont": 1}, "cuont is not a known key"),
        ({"parts": [{"partId": "a\n"}]}, "parts[0].partId must be 1 to 128 letters"),
        ({"parts": [], "count": 0}, "count must be int >= 1"),
        ({"parts": [], "count": True}, "count must be int, got bool"),
    ],
)
def test_an_error_names_the_field(value, message):
    with pytest.raises(Invalid) as invalid:
        validation.convert(value, Whole)

    assert str(invalid.value).startswith(message)


@quickly
@given(st.text("aZ9._:-/ é\n", max_size=4))
@example("a" * 128)
@example("a" * 129)
def test_the_quick_id_check_agrees_with_the_pattern(text):
    try:
        matches = bool(validation.convert(text, validation.Id))
    except Invalid:
        matches = False

    assert validation.is_id(text) == matches


@pytest.mark.parametrize("data", [b"", b"{", b'"\xff"', b"[" * 100_000])
def test_bad_json_is_invalid_not_a_fault(data):
    with pytest.raises(Invalid):
        validation.parse_json(data)


def test_ids_are_version_4_uuids():
    for text in (ids.new_uuid() for _ in range(64)):
        assert str(uuid.UUID(text, version=4)) == text


@pytest.mark.parametrize("text", ["YQ==", "YR", "Y Q", "+/8", "é"])
def test_base64url_has_one_spelling(text):
    with pytest.raises(ValueError, match=r"base64|ASCII|padding"):
        ids.from_base64url(text)


@quickly
@given(st.text())
@example("\x1b[2J\u202e\x9b")
def test_any_text_can_be_made_printable(text):
    assert visible(text).isprintable()


def test_a_fault_is_reported_by_place_without_its_message():
    with pytest.raises(KeyError) as raised:
        {}["a-secret"]

    assert "KeyError at " in describe_fault(raised.value)
    assert "a-secret" not in describe_fault(raised.value)
