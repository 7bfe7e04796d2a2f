"""Secret values never reach a log, however the output is cut into pieces."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeconsole.runner.masking import Masker

# Two letters make overlapping and repeated matches common.
VALUES = st.lists(st.text("ab", min_size=3, max_size=7), min_size=1, max_size=3)
PIECES = st.lists(st.text("ab-", max_size=9).map(str.encode), max_size=8)
quickly = settings(derandomize=True, database=None, deadline=None, max_examples=400)


def masked(values, pieces):
    masker = Masker(values)
    return b"".join(map(masker.feed, pieces)) + masker.feed(b"", is_last=True)


@quickly
@given(VALUES, PIECES)
def test_exactly_the_bytes_that_belong_to_a_value_are_hidden(values, pieces):
    whole = b"".join(pieces)
    covered = {
        index
        for value in values
        for start in range(len(whole))
        if whole.startswith(value.encode(), start)
        for index in range(start, start + len(value))
    }

    result = masked(values, pieces)

    assert result.replace(b"*", b"") == bytes(
        byte for index, byte in enumerate(whole) if index not in covered
    )
    assert not any(value.encode() in result for value in values)


@quickly
@given(VALUES, PIECES)
def test_the_result_does_not_depend_on_where_the_output_was_cut(values, pieces):
    assert masked(values, pieces) == masked(values, [b"".join(pieces)])


def test_only_a_possible_start_of_a_value_is_held_back():
    masker = Masker(["hunter2"])

    assert [masker.feed(piece) for piece in (b"one\n", b"a hun", b"ch\n")] == [b"one\n", b"a ", b"hunch\n"]


def test_the_lines_of_a_value_are_hidden_even_when_a_shell_has_joined_them():
    assert masked(["first-line\r\nsecond-line\n"], [b"key: first-line second-line."]) == b"key: *** ***."


def test_a_value_too_short_to_hide_is_left_alone():
    assert masked(["", "1", "on"], [b"line 1 is on"]) == b"line 1 is on"


def test_a_switch_is_left_alone_but_a_value_that_holds_one_is_not():
    assert Masker(["True", "false-key"]).feed(b"True false-key", is_last=True) == b"True ***"


@pytest.mark.parametrize(
    ("value", "output", "shown"),
    [
        ("pt_key=AAJh7k; pt_pin=jd_5f0c1e9ab274;", "AAJh7k of jd_5f0c1e9ab274", "*** of jd_5f0c1e9ab274"),
        ("pin=%E5%BC%A0%E4%B8%89;wskey=abcdef", "%E5%BC%A0%E4%B8%89 abcdef", "%E5%BC%A0%E4%B8%89 ***"),
        ("a=0123abcd&lang=english", "0123abcd in english", "*** in english"),
        ("cookie_enabled=enabled; clickid=search", "search enabled", "search enabled"),
        ("13800138000#Passw0rd1", "13800138000 has Passw0rd1", "13800138000 has ***"),
        ("ana#long-password@other", "long-password, other", "***, other"),
        ('{"refresh_token": "r3fr3sh", "page":10}', "refresh_token r3fr3sh 10", "refresh_token *** 10"),
        (
            '{"type": "service_account", "token_uri": "https://oauth2.example.org/token"}',
            "service_account: POST https://oauth2.example.org/token",
            "service_account: POST https://oauth2.example.org/token",
        ),
        (
            "smtp://ana:hunter2pass@mail.example.org:587",
            "hunter2pass mail.example.org",
            "*** mail.example.org",
        ),
        ("https://push.example/AbCdEfGhIjKlMnOpQr/", "key AbCdEfGhIjKlMnOpQr", "key ***"),
        ("Bearer c2VjcmV0c2VjcmV0cw==", "Bearer: c2VjcmV0c2VjcmV0cw==", "Bearer: ***"),
    ],
)
def test_a_credentials_long_fields_are_hidden_alone_and_their_names_are_not(value, output, shown):
    assert masked([value], [output.encode()]) == shown.encode()


def test_a_value_of_several_lines_is_held_back_at_the_end_of_a_line():
    assert masked(["ab\ncd"], [b"ab\n", b"cd\n"]) == b"***\n"
