"""The LuCI app's files, with its translations compiled to the format that LuCI reads."""

import json
import re
import struct

from builder import PACKAGING, Files, read_tree

_ENTRY = re.compile(r'^msgid (".+")\nmsgstr (".+")$', re.MULTILINE)
_WORD = 0xFFFFFFFF


def files() -> Files:
    """By their paths on the box, without the first slash."""
    found = read_tree(PACKAGING / "luci")
    for path in [path for path in found if path.endswith(".po")]:
        found[path.removesuffix(".po") + ".lmo"] = compile_catalogue(messages(found.pop(path).decode()))
    return found


def messages(catalogue: str) -> dict[str, str]:
    """Of a .po file in which each message is one line, with no context or plural."""
    return {json.loads(english): json.loads(words) for english, words in _ENTRY.findall(catalogue)}


def compile_catalogue(translations: dict[str, str]) -> bytes:
    """The texts, each padded to four bytes; an index, sorted by key; and the place of that index."""
    texts, index = b"", []
    for english, words in translations.items():
        text = words.encode()
        index.append((key_of(english), 1, len(texts), len(text)))
        texts += text + bytes(-len(text) % 4)
    entries = b"".join(struct.pack(">4I", *entry) for entry in sorted(index))
    return texts + entries + struct.pack(">I", len(texts))


def key_of(english: str) -> int:
    """LuCI finds a message by its SuperFastHash."""
    data = english.encode()
    whole = len(data) - len(data) % 4

    def stir(value: int, left: int, right: int, extra: int = 0) -> int:
        value = (value ^ value << left ^ extra) & _WORD
        return (value + (value >> right)) & _WORD

    value = len(data)
    for low, high in struct.iter_unpack("<HH", data[:whole]):
        value = stir(value + low, 16, 11, high << 11)
    match len(data) - whole:
        case 3:
            pair, last = struct.unpack("<Hb", data[whole:])
            value = stir(value + pair, 16, 11, last << 18)
        case 2:
            value = stir(value + struct.unpack("<H", data[whole:])[0], 11, 17)
        case 1:
            value = stir(value + struct.unpack("b", data[whole:])[0], 10, 1)
    for left, right in ((3, 5), (4, 17), (25, 6)):
        value = stir(value, left, right)
    return value
