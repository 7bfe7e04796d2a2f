"""The assignments in QingLong's `config.sh`, read without running it."""

import re
import shlex

from msgspec import Struct

_STATEMENT = re.compile(
    r"""[ \t]*(?P<export>export[ \t]+)?(?P<name>[A-Za-z_]\w*)=
    (?P<value>(?:'[^']*'|"(?:\\["\\]|\\(?![$`\n])|[^"$`\\])*+"|[^\s'"$`\\;()&|<>~])*+)
    [ \t]*;?(?:[ \t]+\#.*)?[ \t]*$|.+""",
    re.VERBOSE | re.MULTILINE | re.ASCII,
)
_OPENS = re.compile(r"(?:^|;)\s*(?:if|case|for|while|until)\s|\{\s*$")
_CLOSES = re.compile(r"(?:^|;)\s*(?:fi|esac|done|\})(?=\s|;|$)")


class ConfigFile(Struct):
    settings: dict[str, str] = {}
    exported: dict[str, str] = {}
    unread_lines: list[int] = []


def read_config(text: str) -> ConfigFile:
    """Takes literal, unconditional assignments, and lists every other line that does something."""
    config = ConfigFile()
    depth, number, position = 0, 1, 0
    for match in _STATEMENT.finditer(text):
        number += text.count("\n", position, match.start())
        position = match.start()
        # U+FFFD stands for bytes that were not UTF-8.
        if match["name"] and depth == 0 and "\ufffd" not in match["value"]:
            name, value = match["name"], "".join(shlex.split(match["value"]))
            config.settings[name] = value
            if match["export"] or name in config.exported:
                config.exported[name] = value
        elif has_code(match[0]):
            config.unread_lines.append(number)
            depth = max(0, depth + len(_OPENS.findall(match[0])) - len(_CLOSES.findall(match[0])))
    return config


def has_code(script: str) -> bool:
    """False for a script that is all comments, like the hook files that QingLong starts with."""
    return any(line.strip() and not line.lstrip().startswith(("#", "//")) for line in script.splitlines())
