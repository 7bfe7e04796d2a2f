"""Whatever a command prints, and however it is cut, it can do nothing to a terminal but colour it."""

import re
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from edgeconsole.cli.task.log_printer import TerminalText

PARTS = [b"\x1b", b"[", b"]", b"31", b";", b"m", b"J", b"\r", b"\n", b"\x08", b"\xc2", b"\x9b", "红".encode()]
OUTPUT = st.lists(st.sampled_from(PARTS) | st.binary(max_size=2), max_size=16).map(b"".join)


def shown(pieces):
    text = TerminalText()
    return "".join(map(text.feed, pieces)) + text.feed(b"", is_last=True)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(OUTPUT)
def test_only_colours_tabs_and_line_ends_get_through_wherever_the_cuts_fall(output):
    whole = shown([output])

    rest = re.sub("\x1b\\[[0-9;]*m|[\t\n]", "", whole)
    assert not any(unicodedata.category(character) == "Cc" for character in rest)
    assert shown(bytes([byte]) for byte in output) == whole


def test_ordinary_text_in_any_script_is_unchanged():
    text = "签到\u3000成功\t👨\u200d👩\u200d👧 naïve\n"

    assert shown([text.encode()]) == text


def test_crlf_is_one_line_end_and_a_bidi_override_is_spelled_out():
    assert shown([b"a\r", b"\nb", "\u202e".encode()]) == "a\nb\\u202e\n"
